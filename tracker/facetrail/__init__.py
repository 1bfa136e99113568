"""Finds, follows and names faces in live video on an ordinary CPU."""

import importlib
from typing import TYPE_CHECKING

# This import also turns off the telemetry of the libraries that are loaded after it.
from facetrail.errors import FacetrailError as FacetrailError

if TYPE_CHECKING:
    from facetrail.enrolment import Enroller as Enroller
    from facetrail.identification import PhotoIdentifier as PhotoIdentifier
    from facetrail.pipeline import Pipeline as Pipeline
    from facetrail.recognition.recogniser import Recogniser as Recogniser
    from facetrail.replaying import replay as replay
    from facetrail.results import FrameResult as FrameResult
    from facetrail.results import TrackedFace as TrackedFace
    from facetrail.settings import Settings as Settings
    from facetrail.storage.gallery import Gallery as Gallery
    from facetrail.video.files import VideoFile as VideoFile
    from facetrail.video.writer import VideoWriter as VideoWriter
    from facetrail_models.sets import load_models as load_models

# Each name is imported on first use, so that `facetrail --help` loads no numerical library.
_HOMES = {
    "Enroller": "facetrail.enrolment",
    "FrameResult": "facetrail.results",
    "Gallery": "facetrail.storage.gallery",
    "PhotoIdentifier": "facetrail.identification",
    "Pipeline": "facetrail.pipeline",
    "Recogniser": "facetrail.recognition.recogniser",
    "Settings": "facetrail.settings",
    "TrackedFace": "facetrail.results",
    "VideoFile": "facetrail.video.files",
    "VideoWriter": "facetrail.video.writer",
    "load_models": "facetrail_models.sets",
    "replay": "facetrail.replaying",
}
__all__ = ["FacetrailError", *_HOMES]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'facetrail' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)
