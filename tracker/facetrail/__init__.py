"""Finds, follows and names faces in live video on an ordinary CPU."""

import importlib
from typing import TYPE_CHECKING

# This import also turns off the telemetry of the libraries that are loaded after it.
from facetrail.core.errors import FacetrailError as FacetrailError

if TYPE_CHECKING:
    from facetrail.core.frame import Frame as Frame
    from facetrail.core.pose import HeadPose as HeadPose
    from facetrail.core.results import Face as Face
    from facetrail.core.results import FrameResult as FrameResult
    from facetrail.core.results import TrackedFace as TrackedFace
    from facetrail.core.settings import Settings as Settings
    from facetrail.identity.recogniser import Recogniser as Recogniser
    from facetrail.library.enroller import Enroller as Enroller
    from facetrail.library.face_tracker import FaceTracker as FaceTracker
    from facetrail.library.gallery import Gallery as Gallery
    from facetrail.library.videos import save_timeline as save_timeline
    from facetrail.library.videos import timeline as timeline
    from facetrail.media.files import VideoFile as VideoFile
    from facetrail.media.images import ImageFolder as ImageFolder
    from facetrail.media.writer import VideoWriter as VideoWriter
    from facetrail.pipeline.driver import replay as replay
    from facetrail.pipeline.loop import Pipeline as Pipeline
    from facetrail.pipeline.photos import PhotoIdentifier as PhotoIdentifier
    from facetrail.pipeline.photos import compare as compare
    from facetrail.reframing.video import reframe as reframe
    from facetrail.timelines.exports import export as export
    from facetrail.timelines.exports import export_video as export_video
    from facetrail.timelines.subjects import Subject as Subject
    from facetrail.timelines.timeline import Timeline as Timeline
    from facetrail_models.sets import load_models as load_models

# Each name is imported on first use, so that `facetrail --help` loads no numerical library.
_HOMES = {
    "Enroller": "facetrail.library.enroller",
    "Face": "facetrail.core.results",
    "FaceTracker": "facetrail.library.face_tracker",
    "Frame": "facetrail.core.frame",
    "FrameResult": "facetrail.core.results",
    "Gallery": "facetrail.library.gallery",
    "HeadPose": "facetrail.core.pose",
    "ImageFolder": "facetrail.media.images",
    "PhotoIdentifier": "facetrail.pipeline.photos",
    "Pipeline": "facetrail.pipeline.loop",
    "Recogniser": "facetrail.identity.recogniser",
    "Settings": "facetrail.core.settings",
    "Subject": "facetrail.timelines.subjects",
    "Timeline": "facetrail.timelines.timeline",
    "TrackedFace": "facetrail.core.results",
    "VideoFile": "facetrail.media.files",
    "VideoWriter": "facetrail.media.writer",
    "compare": "facetrail.pipeline.photos",
    "export": "facetrail.timelines.exports",
    "export_video": "facetrail.timelines.exports",
    "load_models": "facetrail_models.sets",
    "reframe": "facetrail.reframing.video",
    "replay": "facetrail.pipeline.driver",
    "save_timeline": "facetrail.library.videos",
    "timeline": "facetrail.library.videos",
}
__all__ = ["FacetrailError", *_HOMES]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'facetrail' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)
