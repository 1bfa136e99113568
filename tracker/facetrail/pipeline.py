"""The loop that the window, the service and replay all run: one frame in, named faces out."""

from collections.abc import Callable

from facetrail.detection.base import make_detector
from facetrail.detection.scene import Scene
from facetrail.geometry import Box
from facetrail.recognition.naming import Namer
from facetrail.recognition.recogniser import Recogniser
from facetrail.results import FrameResult
from facetrail.settings import Settings
from facetrail.tracking.tracker import Tracker
from facetrail.video.frame import Frame


class Pipeline:
    """Follows the faces of one source. One thread at a time may call it.

    A `live` pipeline never waits for the recogniser. Any other may, and gives the same results
    on every run. `zones` says whether a new face at a box counts.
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
        self._tracker = Tracker(zones)
        self._namer = Namer(recogniser, live=live)
        self.configure(settings or Settings())

    def configure(self, settings: Settings) -> None:
        """Apply settings from the next frame on. Tracks carry on."""
        self._detector = make_detector(self._models, settings.detector)
        self._scene = Scene(settings, self._detector)
        self._tracker.settings = settings

    def process(self, frame: Frame) -> FrameResult:
        detector, tracker = self._detector, self._tracker
        plan = self._scene.plan(frame, [track.box for track in tracker.visible], busy=tracker.busy)
        tracker.follow(frame, cut=plan.cut is not None)

        swept = detector.sweep(frame, plan.regions, plan.min_face) if plan.regions else []
        tracker.detect(frame, detector, swept)
        faces = self._namer.update(frame, tracker.tracks, detector, plan.cut)
        return FrameResult(frame, faces, plan.regions)
