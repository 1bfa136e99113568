"""Keeps the set of tracks: follows them, finds them again, starts and ends them."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from facetrail.core.exposure import UNCHANGED
from facetrail.core.faces import Detection
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.settings import Settings
from facetrail.detection.cuts import Cut, Cuts
from facetrail.detection.detector import Detector, in_steps
from facetrail.detection.merging import CLEAR_SCORE, MAX_FACES, SURE_SCORE, distinct, same_face
from facetrail.detection.orientation import Orientation
from facetrail.detection.scene import DetectionPlan, Scene, default_min_face
from facetrail.tracking import flow
from facetrail.tracking.association import assign, assign_lost
from facetrail.tracking.pace import Pace
from facetrail.tracking.track import TOUCHING_IOU, Track, TrackState

MATCH_IOU = 0.3  # overlap at which a detection continues a track
CERTAIN_SCORE = 0.8  # a new candidate with this score needs no crop to start a track
KNOWN_IOU = 0.5  # overlap at which a candidate needs no crop of its own
FAIR_SCORE, FAIR_SIZE = 0.55, 24  # a known face found at this many px gains nothing by a crop
NEARLY_DUE = 0.5  # share of its wait from which a track joins another's call
ROLL_INTERVAL = 1.0  # s for which flow alone may carry the roll of a level face
EXPOSURE_INTERVAL = 0.5  # s between looks at the levels of a video that needs no stretch
BUSY = 2  # moving faces
BEHIND = 0.6  # a hidden face with this share of its box inside another's is not looked for
COVERED_IOU = 0.45  # an undetected track that overlaps a detected one this much is behind it


class Tracker:
    """Call `update` for every frame, and then read `tracks`.

    `zones` says where a new face counts, and `sure_score` which detections may start a track.
    `patience` is `Scene`'s.
    `search` finds all the faces of a frame in the detector's place, and is believed.
    """

    def __init__(
        self,
        detector: Detector,
        settings: Settings,
        zones: Callable[[Box, Frame], bool] | None = None,
        sure_score: float = SURE_SCORE,
        patience: float = 1.0,
        search: Callable[[Frame], Sequence[Detection]] | None = None,
    ) -> None:
        self._sure_score, self._patience, self._search = sure_score, patience, search
        self.tracks: list[Track] = []
        self._zones = zones
        self._bounds: Box | None = None
        self._cuts, self._pace = Cuts(), Pace()
        self._well_exposed_until = -math.inf
        self.configure(detector, settings)

    @property
    def visible(self) -> list[Track]:
        return [track for track in self.tracks if track.state is TrackState.VISIBLE]

    def configure(self, detector: Detector, settings: Settings) -> None:
        """Use these from the next frame on. Tracks carry on."""
        self.detector, self._settings = detector, settings
        self._scene = Scene(settings, detector, self._patience)
        self._orientation = Orientation(detector)

    def update(
        self, frame: Frame, given: Sequence[Detection] | None = None, *, hurried: bool = False
    ) -> DetectionPlan:
        """Bring the tracks up to this frame. The plan says what was searched, and any cut.

        If all of the frame's faces are `given`, they are believed, and no other is looked for.
        """
        self._orientation.prepare(frame)
        if (cut := self._cut_before(frame)) is Cut.FLASH:
            frame.damaged = True
            for track in self.tracks:
                track.pause()
            return DetectionPlan(self._settings.min_face or default_min_face(frame), cut=cut)
        # Where several faces move, more come out from behind them.
        busy = not hurried and sum(track.moving for track in self.tracks) >= BUSY
        faces, patches = [t.box for t in self.visible], {t: t.patch for t in self.tracks}
        held = [track for track in self.visible if track.patch]
        self._follow(frame, cut=cut is not None)
        lost = [] if cut is Cut.SHOT else [not track.patch for track in held]
        self._pace.update(frame.time, lost, self._cuts.is_choppy)
        if leap := self._pace.leaps:
            for track in self.tracks:
                track.leap(patches[track])
            self.tracks = [track for track in self.tracks if track.state is not TrackState.ENDED]
        eager = leap or (self._pace.may_leap and not hurried)
        plan = self._scene.plan(frame, faces, cut, busy=busy, eager=eager)
        if leap:
            # A face that has just lost its track need not have changed its place.
            regions = plan.regions + tuple(box.grown(2).intersection(frame.bounds) for box in faces)
            cut = cut if cut is Cut.SHOT else Cut.LEAP
            plan = replace(plan, regions=tuple(r for r in regions if r.area), cut=cut)
        if given is None and self._search:
            if not plan.regions and all(track.dueness < 1 for track in self.tracks):
                self._expire(frame)
                return plan
            given = self._search(frame)
        if given is not None:
            self._believe(frame, given)
            return replace(plan, regions=(frame.bounds,))
        candidates = []
        if plan.regions:
            known = [track.box for track in self.visible if track.proven]
            candidates = self._orientation.detect(
                frame, plan.regions, plan.min_face, known, changed=plan.changed
            )
        self._detect(frame, candidates, hurried=hurried and not leap, leap=leap)
        return plan

    def _cut_before(self, frame: Frame) -> Cut | None:
        """A well-exposed video is taken to stay so for a while, or up to a cut."""
        if frame.bounds != self._bounds:
            self._cuts = Cuts()
        if assumed := frame.time < self._well_exposed_until:
            frame.levels = UNCHANGED
        cut = self._cuts.before(frame)
        if assumed and cut:
            del frame.levels
        if cut or not assumed:
            self._well_exposed_until = frame.time + EXPOSURE_INTERVAL * (frame.levels == UNCHANGED)
        return cut

    def _follow(self, frame: Frame, *, cut: bool) -> None:
        """Move every track into this frame. Only a face that flow holds outlasts a cut."""
        before, self._bounds = self._bounds or frame.bounds, frame.bounds
        for track in self.tracks:
            track.settings = self._settings
            if before != self._bounds:
                track.rescale(frame.width / before.width, frame.height / before.height)
            track.breaks += cut
        moves = {track: move for track in self.tracks if (move := track.predict(frame))}
        flows = flow.follow(frame.luma, list(moves.values())) if moves else []
        for (track, move), carried in zip(moves.items(), flows, strict=True):
            track.carry(move, carried)
        if cut:
            self.tracks = [track for track in self.tracks if track.patch]
        for track in self.tracks:
            track.overlap = 0.0
        for one, other in itertools.combinations(self.visible, 2):
            if overlap := one.box.iou(other.box):
                one.overlap, other.overlap = max(one.overlap, overlap), max(other.overlap, overlap)

    def _detect(
        self, frame: Frame, candidates: Sequence[Detection], *, hurried: bool, leap: bool
    ) -> None:
        """Update the tracks from a full-frame detection's candidates and from small crops.

        In a hurry, hidden faces are left to full-frame detection, and no crop is taken early.
        """
        # Crops share one call, so tracks that are nearly due join in whenever there is one.
        known = [track.box for track in self.visible]
        due = [t for t in self.tracks if t.dueness >= NEARLY_DUE and not _is_behind(t, known)]
        if hurried:
            due = [
                t
                for t in due
                if t.state is not TrackState.HIDDEN and (candidates or t.dueness >= 1)
            ]
        if not candidates and all(track.dueness < 1 for track in due):
            self._expire(frame)
            return
        trusted, crops = [], []
        for face in candidates:
            track = next((t for t in self.visible if face.box.iou(t.box) >= KNOWN_IOU), None)
            if _is_trusted(face, track):
                trusted.append(face)
            elif not track:
                crops.append((face.box, face.roll))
        settled = [face.box for face in trusted] + [box for box, _ in crops]
        crops += [(t.box, t.roll) for t in due if all(t.box.iou(b) < KNOWN_IOU for b in settled)]
        found = self.detector.redetect(frame, *zip(*crops, strict=True)) if crops else []
        self._associate(frame, distinct([*trusted, *found]), due)
        for track in self.tracks:
            if track.detection:
                self._measure_roll(frame, track, track.detection)
                self._judge(frame, track, track.detection, last=leap)

    def _believe(self, frame: Frame, faces: Sequence[Detection]) -> None:
        self._associate(frame, faces, list(self.tracks))
        for track in self.tracks:
            if face := track.detection:
                track.weigh(face.score)
                self._measure_roll(frame, track, face)

    def _measure_roll(self, frame: Frame, track: Track, face: Detection) -> None:
        """A clear face that flow has not seen turning is as the detector saw it."""
        level = not face.roll % 90 and in_steps(track.roll) == face.roll
        if level and face.score >= CLEAR_SCORE:
            track.roll = face.roll
        elif not level or frame.time - track.roll_measured_at >= ROLL_INTERVAL:
            measured = self.detector.measure_roll(frame, face.box, face.roll)
            track.roll = face.roll if measured is None else measured
            track.roll_measured_at = frame.time

    def _judge(self, frame: Frame, track: Track, face: Detection, *, last: bool) -> None:
        """Add a detection to the evidence on whether its track is a face at all."""
        scores = [face.score]
        if track.state is TrackState.TENTATIVE and SURE_SCORE <= face.score < CLEAR_SCORE:
            close = track.close_look = self.detector.close_look(frame, face.box, track.roll)
            scores.append(close.score if close else 0.0)
        track.weigh(*scores, last=last)
        self._orientation.note(face)

    def _associate(self, frame: Frame, faces: Sequence[Detection], sought: Sequence[Track]) -> None:
        """Give detections to tracks, and start tracks on the sure ones left."""
        free = list(faces)
        if free:
            for state in TrackState.VISIBLE, TrackState.TENTATIVE:
                tracks = [track for track in self.tracks if track.state is state]
                pairs = assign([t.box for t in tracks], [face.box for face in free], MATCH_IOU)
                free = _continue(frame, tracks, free, pairs)
            # A faint detection may continue a track, but is too little to start or restart one.
            free = [face for face in free if face.score >= self._sure_score]
            lost = [t for t in self.tracks if not t.detection and not t.patch]
            expected = [(track.box, track.deviation) for track in lost]
            free = _continue(frame, lost, free, assign_lost(expected, [face.box for face in free]))
        detected = [track for track in self.tracks if track.detection]
        for track in self.tracks:
            if not track.detection:
                _hide_if_covered(track, detected)
                if track in sought and _touches(track, self.visible):
                    track.hide()  # flow would carry it off with the face in front
                if track in sought:
                    track.miss(frame)
        self._expire(frame)
        self._start(frame, free)

    def _start(self, frame: Frame, faces: Sequence[Detection]) -> None:
        for face in faces:
            taken = any(same_face(face.box, track.box) for track in self.visible)
            counts = self._zones is None or self._zones(face.box, frame)
            if counts and not taken and len(self.tracks) < MAX_FACES:
                self.tracks.append(Track(frame, face, self._settings, self._sure_score))

    def _expire(self, frame: Frame) -> None:
        for track in self.tracks:
            track.expire(frame)
        self.tracks = [track for track in self.tracks if track.state is not TrackState.ENDED]


def _is_trusted(face: Detection, track: Track | None) -> bool:
    """Whether a candidate needs no crop, given the visible track that it lies on."""
    if track is None:
        return face.score >= CERTAIN_SCORE
    if in_steps(track.roll) != face.roll:
        return face.score >= CLEAR_SCORE
    return face.score >= (FAIR_SCORE if face.box.size >= FAIR_SIZE * face.grain else SURE_SCORE)


def _is_behind(track: Track, boxes: Sequence[Box]) -> bool:
    hidden = track.state is TrackState.HIDDEN
    return hidden and any(track.box.shared(box) > BEHIND * track.box.area for box in boxes)


def _hide_if_covered(track: Track, detected: list[Track]) -> None:
    if track.state is not TrackState.HIDDEN:
        front = next((t for t in detected if track.box.iou(t.box) > COVERED_IOU), None)
        if front:
            front.breaks += track.state is TrackState.VISIBLE  # it may have the other's face
            track.hide()


def _touches(track: Track, visible: list[Track]) -> bool:
    near = (other for other in visible if other is not track)
    return track in visible and any(track.box.iou(other.box) > TOUCHING_IOU for other in near)


def _continue(
    frame: Frame, tracks: list[Track], faces: list[Detection], pairs: list[tuple[int, int]]
) -> list[Detection]:
    """Update the tracks that are paired with a detection, and return the detections left over."""
    for track, face in pairs:
        tracks[track].see(frame, faces[face])
    used = {face for _, face in pairs}
    return [face for index, face in enumerate(faces) if index not in used]
