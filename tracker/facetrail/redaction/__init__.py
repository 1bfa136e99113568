"""Hides faces in videos and photos.

`survey` finds everything that may be a face. A `Redaction` decides what of that is covered, from
the video's timeline, the user's `Choice` and their edits. A `Painter` gives them a `Look`.
"""

from facetrail.core.look import Look, Shape, Style
from facetrail.redaction.choice import Choice
from facetrail.redaction.covers import Cover, DetectedFaces
from facetrail.redaction.detect import survey
from facetrail.redaction.live import LiveCovers
from facetrail.redaction.painting import Painter, matte
from facetrail.redaction.photos import PhotoRedactor
from facetrail.redaction.plan import Doubt, Redaction
from facetrail.redaction.writing import write_video

__all__ = [
    "Choice",
    "Cover",
    "DetectedFaces",
    "Doubt",
    "LiveCovers",
    "Look",
    "Painter",
    "PhotoRedactor",
    "Redaction",
    "Shape",
    "Style",
    "matte",
    "survey",
    "write_video",
]
