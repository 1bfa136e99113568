"""Gives one pipeline's tracks their ids and names as the frames come."""

from collections.abc import Sequence

from facetrail.core.frame import Frame
from facetrail.core.results import FaceState, TrackedFace
from facetrail.core.settings import Settings
from facetrail.detection.detector import Detector
from facetrail.detection.scene import DetectionPlan
from facetrail.identity.following import Follower
from facetrail.identity.linking import Linker
from facetrail.identity.live import LiveIdentities
from facetrail.identity.naming import Namer
from facetrail.identity.recogniser import Recogniser
from facetrail.identity.sampling import PAUSE
from facetrail.identity.tracklets import Appearance, TrackedFrame
from facetrail.recognition.closeup import Closeup
from facetrail.tracking.track import Track


class Labeller:
    def __init__(self, recogniser: Recogniser, settings: Settings, *, live: bool) -> None:
        self.settings = settings
        self._recogniser, identifier = recogniser, recogniser.identifier
        self._basis = recogniser.generation, settings
        self._identities = LiveIdentities(Linker(identifier), Namer(identifier, settings))
        self._follower = Follower(recogniser, self._prepare, live=live)

    def update(
        self,
        frame: Frame,
        tracks: Sequence[Track],
        detector: Detector,
        plan: DetectionPlan,
        *,
        hurried: bool,
    ) -> TrackedFrame:
        follower = self._follower
        before, self._basis = self._basis, (self._recogniser.generation, self.settings)
        if before != self._basis:
            self._identities.rename(Namer(self._recogniser.identifier, self.settings))
        follower.update(frame, tracks, detector, plan.cut, hurried=hurried)
        shown = {track: entry.tracklet for track, entry in follower.open.items()}
        waiting = [
            each.number
            for track, each in shown.items()
            if follower.open[track].pending and not each.appearance.template
            if each.end - each.first.time < PAUSE
        ]
        labels = self._identities.update(frame.time, list(shown.values()), follower.ended, waiting)
        faces = (
            TrackedFace(
                label.id,
                track.box,
                FaceState.DETECTED if track.detection else FaceState.FOLLOWED,
                label.verdict.name,
                label.verdict.score,
                label.verdict.stranger and track.clear,
                label.views,
                track.predicted,
                track.patch.points if track.patch else None,
                label.former_ids,
                label.in_doubt,
                tracklet.number,
                photo=label.verdict.photo if label.verdict.name else None,
                details=Closeup(frame, track.locator(detector), tracklet.appearance.template),
            )
            for track, tracklet in shown.items()
            if (label := labels.get(tracklet.number))
        )
        in_order, tracklets = (
            sorted(faces, key=lambda face: face.id),
            (*follower.ended, *shown.values()),
        )
        return TrackedFrame(frame, tuple(in_order), plan.regions, tracklets, follower.lead_ins)

    def _prepare(self, seen: Appearance) -> None:
        """On the recogniser thread, so that a large gallery holds up no frame."""
        for single in seen.singles:
            self._identities.namer.identify(single)
