"""Hides faces in videos and photos.

`survey` finds everything that may be a face. A `Redaction` decides what of that is covered, from
the video's timeline, the user's `Choice` and their edits. `painting` draws the covers.
"""

from facetrail.redaction.choice import Choice
from facetrail.redaction.covers import Cover, DetectedFaces
from facetrail.redaction.detect import survey
from facetrail.redaction.painting import Style, covered
from facetrail.redaction.photos import PhotoRedactor
from facetrail.redaction.plan import Doubt, Redaction, write_video

__all__ = [
    "Choice",
    "Cover",
    "DetectedFaces",
    "Doubt",
    "PhotoRedactor",
    "Redaction",
    "Style",
    "covered",
    "survey",
    "write_video",
]
