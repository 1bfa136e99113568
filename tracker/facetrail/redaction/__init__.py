"""Hides faces in videos and photos.

`survey` finds everything that may be a face. A `Redaction` decides what of that is covered, from
the video's timeline, the user's `Choice` and their edits. `painting` draws the covers.
"""

from facetrail.redaction.choice import Choice
from facetrail.redaction.covers import Cover, Footage
from facetrail.redaction.painting import Style, covered
from facetrail.redaction.photos import PhotoRedactor
from facetrail.redaction.plan import Doubt, Redaction, write_video
from facetrail.redaction.surveying import survey, survey_once

__all__ = [
    "Choice",
    "Cover",
    "Doubt",
    "Footage",
    "PhotoRedactor",
    "Redaction",
    "Style",
    "covered",
    "survey",
    "survey_once",
    "write_video",
]
