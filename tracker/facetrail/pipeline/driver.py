"""Feeds a pipeline from a source: for live answers in replay, the window and the service."""

import itertools
import math
from collections.abc import Callable, Generator, Iterable, Iterator

from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.settings import Settings
from facetrail.detection.scene import default_min_face
from facetrail.identity.recogniser import Recogniser
from facetrail.identity.tracklets import TrackedFrame
from facetrail.media.decoding import in_bursts
from facetrail.media.files import VideoFile
from facetrail.pipeline.inputs import Input, camera_of, open_input
from facetrail.pipeline.loop import Pipeline
from facetrail.recognition.loading import PhotoSource
from facetrail_models.sets import ModelSet


class Driver:
    """Owns one source's pipeline: makes it, reconfigures it, and replaces it when it must.

    `run` plays a source through. Whoever sets the pace, as a player or a scheduler of cameras
    does, calls `step` instead. One thread at a time may call. `live` and `zones` are `Pipeline`'s.
    """

    def __init__(
        self,
        recogniser: Recogniser,
        settings: Settings | None = None,
        *,
        live: bool = False,
        zones: Callable[[Box, Frame], bool] | None = None,
    ) -> None:
        self.settings = self._applied = settings or Settings()
        """Any thread may change them. They apply from the next frame on, and tracks carry on."""
        self._recogniser, self._live, self._zones = recogniser, live, zones
        self._pipeline: Pipeline | None = None
        self._time = -math.inf

    def run(
        self, frames: Iterable[Frame], start: float = 0.0, end: float = math.inf
    ) -> Iterator[TrackedFrame]:
        """A result for each frame from `start` up to, but not including, `end` seconds.

        A file is entered at `start` and decoded ahead. Any other source gives each frame only
        when it is due, so it may be a camera, or reuse its memory.
        """
        if isinstance(frames, VideoFile):
            frames = in_bursts(frames.entered(start))
        return map(self.step, _between(frames, start, end))

    @property
    def following(self) -> int:
        """How many tracks may be faces, shown or not. While there is one, every frame matters."""
        return self._pipeline.following if self._pipeline else 0

    def min_face(self, frame: Frame) -> float:
        """Any thread may ask."""
        return self.settings.min_face or default_min_face(frame)

    def step(self, frame: Frame) -> TrackedFrame:
        """Tracking starts afresh if time has run back, or if the last step raised.

        The same frame may come again, as it does while a video is paused.
        """
        # It is put back only after success: an error may leave its tracks half updated.
        pipeline, self._pipeline, settings = self._pipeline, None, self.settings
        if pipeline is None or frame.time < self._time:
            pipeline = Pipeline(self._recogniser, settings, live=self._live, zones=self._zones)
        elif settings != self._applied:
            pipeline.configure(settings)
        result = pipeline.process(frame)
        self._pipeline, self._applied, self._time = pipeline, settings, frame.time
        return result


def _between(frames: Iterable[Frame], start: float, end: float) -> Iterator[Frame]:
    before_end = itertools.takewhile(lambda frame: frame.time < end, frames)
    return (frame for frame in before_end if frame.time >= start)


def replay(
    video: Input,
    models: ModelSet,
    gallery: PhotoSource | None = None,
    settings: Settings | None = None,
) -> Generator[TrackedFrame, None, None]:
    """Track and name the faces in every frame. One machine gives the same results on every run.

    `video` is a file, a folder of numbered images, or any frames in order of time. For a webcam or
    an address it gives the newest frame each time, for as long as it is asked.
    """
    with open_input(video) as frames, Recogniser(models, gallery, settings) as recogniser:
        yield from Driver(recogniser, settings, live=bool(camera_of(video))).run(frames)
