"""The loop that the window, the service and replay all run: one frame in, named faces out."""

import time
from collections.abc import Callable
from dataclasses import replace

from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.settings import Settings
from facetrail.detection.factory import make_detector
from facetrail.identity.labelling import Labeller
from facetrail.identity.recogniser import Recogniser
from facetrail.identity.tracklets import TrackedFrame
from facetrail.recognition.liveness import Liveness
from facetrail.tracking.tracker import Tracker

LATE = 0.06  # s after decoding; a live frame that starts later shows that time is short
HURRY = 1.0  # s for which work that can wait is then put off


class Pipeline:
    """Follows the faces of one source. One thread at a time may call it.

    A `live` pipeline never waits for the recogniser, and does less while its frames come late or
    with gaps. Any other gives the same results on every run. `zones` says whether a new face at a
    box counts.
    """

    def __init__(
        self,
        recogniser: Recogniser,
        settings: Settings | None = None,
        *,
        live: bool = False,
        zones: Callable[[Box, Frame], bool] | None = None,
    ) -> None:
        self._models = recogniser.models
        settings = settings or Settings()
        self._tracker = Tracker(make_detector(self._models, settings.detector), settings, zones)
        self._labeller = Labeller(recogniser, settings, live=live)
        self._live = live
        self._number, self._hurried_until = 0, 0.0
        self._liveness = Liveness(self._models.liveness) if settings.liveness else None

    def configure(self, settings: Settings) -> None:
        """Apply settings from the next frame on. Tracks carry on."""
        self._tracker.configure(make_detector(self._models, settings.detector), settings)
        self._labeller.settings = settings
        if settings.liveness != bool(self._liveness):
            self._liveness = Liveness(self._models.liveness) if settings.liveness else None

    @property
    def following(self) -> int:
        """How many tracks may be faces, shown or not."""
        return sum(not track.is_thing for track in self._tracker.tracks)

    def process(self, frame: Frame) -> TrackedFrame:
        tracker, detector = self._tracker, self._tracker.detector
        hurried = self._live and self._is_hurried(frame)
        plan = tracker.update(frame, hurried=hurried)
        result = self._labeller.update(frame, tracker.tracks, detector, plan, hurried=hurried)
        if self._liveness:
            return replace(result, faces=self._liveness.judged(frame, result.faces), liveness=True)
        return result

    def _is_hurried(self, frame: Frame) -> bool:
        before, self._number = self._number, frame.number
        if (before and frame.number > before + 1) or time.monotonic() - frame.decoded_at > LATE:
            self._hurried_until = frame.time + HURRY
        return frame.time < self._hurried_until
