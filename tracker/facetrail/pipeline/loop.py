"""The loop that the window, the service and replay all run: one frame in, named faces out."""

from collections.abc import Callable
from dataclasses import replace
from time import monotonic

from facetrail.core.faces import Detection
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.settings import Settings
from facetrail.detection.factory import make_detector
from facetrail.identity.labelling import Labeller
from facetrail.identity.recogniser import Recogniser
from facetrail.identity.tracklets import TrackedFrame
from facetrail.media.photos import AnyPicture
from facetrail.pipeline.detections import Boxes, OwnDetector, given_faces
from facetrail.pipeline.inputs import frame_after
from facetrail.recognition.liveness import Liveness
from facetrail.tracking import association
from facetrail.tracking.tracker import Tracker

LATE = 0.06  # s after decoding; a live frame that starts later shows that time is short
HURRY = 1.0  # s for which work that can wait is then put off


class Pipeline:
    """Follows the faces of one source. One thread at a time may call it.

    A `live` pipeline never waits for the recogniser, and does less while its frames come late or
    with gaps. Any other gives the same results on every run. `zones` says whether a new face at a
    box counts. A `detector` is called in place of the models' own when a detection is due.
    """

    def __init__(
        self,
        recogniser: Recogniser,
        settings: Settings | None = None,
        *,
        live: bool = False,
        zones: Callable[[Box, Frame], bool] | None = None,
        detector: OwnDetector | None = None,
    ) -> None:
        def search(frame: Frame) -> list[Detection]:
            assert detector
            boxes = detector(frame.bgr())
            return given_faces(() if boxes is None else boxes, frame, ours)

        self._models = recogniser.models
        settings = settings or Settings()
        ours = make_detector(self._models, settings.detector)
        self._tracker = Tracker(ours, settings, zones, search=search if detector else None)
        self._labeller = Labeller(recogniser, settings, live=live)
        self._live = live
        association.solver()  # now, since it would hold up a frame
        self._last: tuple[int, float] | None = None
        self._hurried_until = 0.0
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

    def process(
        self, frame: AnyPicture, time: float | None = None, detections: Boxes | None = None
    ) -> TrackedFrame:
        """A `Frame` has its own `time`. Any other picture without one comes at 30 a second.

        `detections` are all of the frame's faces, by the caller's own detector.
        """
        tracker, detector = self._tracker, self._tracker.detector
        frame = frame if isinstance(frame, Frame) else frame_after(self._last, frame, time)
        given = None if detections is None else given_faces(detections, frame, detector)
        hurried, self._last = self._live and self._is_hurried(frame), (frame.number, frame.time)
        plan = tracker.update(frame, given, hurried=hurried)
        result = self._labeller.update(frame, tracker.tracks, detector, plan, hurried=hurried)
        if self._liveness:
            return replace(result, faces=self._liveness.judged(frame, result.faces), liveness=True)
        return result

    def _is_hurried(self, frame: Frame) -> bool:
        gap = self._last and frame.number > self._last[0] + 1
        if gap or monotonic() - frame.decoded_at > LATE:
            self._hurried_until = frame.time + HURRY
        return frame.time < self._hurried_until
