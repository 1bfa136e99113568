"""The tracker's preset for blur: all that may be a face, however small, faint, turned or brief."""

import math
from collections.abc import Sequence

from facetrail.core.faces import Detection
from facetrail.core.frame import Frame
from facetrail.core.settings import Settings
from facetrail.detection.cnn import LEAST_FACE
from facetrail.detection.cuts import Cut
from facetrail.detection.detector import Detector
from facetrail.detection.merging import (
    CLEAR_SCORE,
    MAX_FACES,
    PLAIN_SCORE,
    SURE_SCORE,
    distinct,
    same_face,
    surest_first,
)
from facetrail.detection.orientation import Orientation
from facetrail.detection.scene import ROUNDING, DetectionPlan
from facetrail.detection.thorough import SCALE_STEP, SuddenChanges, detect_all
from facetrail.tracking.track import Track, TrackState
from facetrail.tracking.tracker import CERTAIN_SCORE, FAIR_SCORE, Tracker

START_SCORE = 0.4  # enough to start a track, which is then judged as a whole
FULL_DETAIL = 1080  # px; a video with a longer short side is searched at this size
SMALL_FACE = 48  # px, below which a real face scores less
WHOLE_INTERVAL = 0.2  # s between searches of all of a frame


class ThoroughTracker(Tracker):
    """Every track is visible from its start: it is for hindsight to judge which are faces.

    In each frame, new faces are looked for wherever the picture has suddenly changed.
    """

    def __init__(self, detector: Detector, min_face: float | None = None) -> None:
        super().__init__(detector, Settings(min_face=min_face), sure_score=START_SCORE)
        self.sought: list[Track] = []
        """Those that were looked for in the last frame. Flow has vouched for the others."""
        self.crowded = False
        """The last frame had more faces than can be followed."""
        self._orientation, self._changes = Orientation(detector, thorough=True), SuddenChanges()
        self._whole_at = -math.inf

    def update(
        self, frame: Frame, given: Sequence[Detection] | None = None, *, hurried: bool = False
    ) -> DetectionPlan:
        side = min(frame.width, frame.height)
        size = self._settings.min_face or LEAST_FACE * max(1.0, side / FULL_DETAIL)
        self.detector.prepare(frame, size)
        self._orientation.prepare(frame)
        breaks = {track: track.breaks for track in self.visible}
        clear = [track for track in breaks if track.last_detection.score >= CLEAR_SCORE]
        if (cut := self._cuts.before(frame)) is not Cut.FLASH:
            self._follow(frame, cut=cut is not None)
        held = [track.box for track in self.visible if track.proven and track.patch]
        regions = self._changes.regions(frame, size, held)
        due = frame.time - self._whole_at > WHOLE_INTERVAL - ROUNDING
        if whole := bool(cut or due or self.crowded or self._pace.may_leap):
            regions, self._whole_at = (frame.bounds,), frame.time
        self.sought = [t for t in self.tracks if whole or _is_due(t, t.breaks != breaks.get(t))]
        faces = self._find(frame, DetectionPlan(size, regions, cut, changed=whole))
        faces += given or ()
        if cut is Cut.FLASH:
            for track in self.tracks:
                track.pause()
            self._start(frame, [face for face in faces if face.score >= START_SCORE])
        else:
            self._associate(frame, faces, self.sought)
        for track in self.tracks:
            if track.detection:
                track.state = TrackState.VISIBLE
                track.proven |= track.detection.score >= PLAIN_SCORE
                self._measure_roll(frame, track, track.detection)
                self._orientation.note(track.detection)
        self.crowded = max(len(faces), len(self.tracks)) >= MAX_FACES
        lost = [(t in self.sought and not t.detection) or t.breaks > breaks[t] for t in clear]
        self._pace.update(frame.time, [] if cut else lost, self._cuts.is_choppy)
        leap = self._pace.leaps and cut in (None, Cut.JUMP)
        return DetectionPlan(size, regions, Cut.LEAP if leap else cut)

    def _find(self, frame: Frame, plan: DetectionPlan) -> list[Detection]:
        size, whole, found, visible = plan.min_face, plan.changed, [], self.visible
        if plan.regions:
            known = [track.box for track in visible if track.proven]
            found = self._orientation.detect(
                frame, plan.regions, size, known, changed=whole, cut=plan.cut is not None
            )
        places = []
        if not whole:  # a region may hold only part of a face, which then scores little
            found = [f for f in found if f.score >= FAIR_SCORE or not _is_on(f, visible)]
            new = (face for face in found if not _is_on(face, visible))
            places = [(face.box, face.roll) for face in new if face.score >= START_SCORE]
            self.sought += [t for t in visible if any(same_face(f.box, t.box) for f in found)]
        places += [(track.box, track.roll) for track in visible if track in self.sought]
        # A blurred or turned face shows better when it is smaller, and a crop can wander off it.
        if whole or any(map(_is_slipping, self.tracks)):
            for turn in self._orientation.turns:
                found += detect_all(self.detector, frame, size * SCALE_STEP, turn)
        # A crop that is stood up and brightened finds tilted and dark faces that the frame hides.
        plain = [face.box for face in found if face.score >= PLAIN_SCORE]
        weak = [each for each in places if not any(same_face(each[0], box) for box in plain)]
        crops = self.detector.redetect(frame, *zip(*weak, strict=True)) if weak else []
        return [
            face
            for face in distinct(surest_first([*found, *crops]))
            # A faint new face can wait for the next whole search, and be traced back from there.
            if whole or _cannot_wait(face) or _is_on(face, self.tracks)
        ]


def _cannot_wait(face: Detection) -> bool:
    return face.score >= (FAIR_SCORE if face.box.size < SMALL_FACE else SURE_SCORE)


def _is_on(face: Detection, tracks: Sequence[Track]) -> bool:
    return any(same_face(face.box, track.box) for track in tracks)


def _is_due(track: Track, broken: bool) -> bool:
    """Between whole searches. A track that has kept scoring little is most likely no face."""
    if not track.settled or _is_slipping(track):
        return True
    likely = track.proven or track.last_detection.score >= FAIR_SCORE
    return likely and (broken or track.dueness >= 1 or track.moving)


def _is_slipping(track: Track) -> bool:
    return track.proven and (track.last_detection.score < CERTAIN_SCORE or not track.patch)
