"""Keeps the set of tracks: follows them, finds them again, starts and ends them."""

import itertools
from collections.abc import Callable, Sequence

from facetrail.core.faces import Detection
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.settings import Settings
from facetrail.detection.base import Detector
from facetrail.detection.merging import MAX_FACES, SURE_SCORE, distinct, same_face
from facetrail.tracking.association import assign
from facetrail.tracking.track import CERTAIN_SCORE, TOUCHING_IOU, Track, TrackState

MATCH_IOU = 0.3  # overlap at which a detection continues a track
REACH, REACH_IOU = 2.0, 0.25  # for a face that flow has lost, both boxes are first grown this much
DARTING_TIME, DARTING_REACH = 0.25, 4.0  # s, and reach, for a face too fast and blurred for flow
KNOWN_IOU = 0.5  # overlap at which a candidate needs no crop of its own
FAIR_SCORE, FAIR_SIZE = 0.55, 24  # a known face swept at this many px gains nothing by a crop
NEARLY_DUE = 0.5  # share of its wait from which a track joins another's call
BUSY = 2  # moving faces
BEHIND = 0.6  # a hidden face with this share of its box inside another's is not looked for
COVERED_IOU = 0.45  # an undetected track that overlaps a detected one this much is behind it


class Tracker:
    def __init__(self, zones: Callable[[Box, Frame], bool] | None = None) -> None:
        self.settings = Settings()
        self._zones = zones
        self._bounds: Box | None = None
        self.tracks: list[Track] = []

    @property
    def visible(self) -> list[Track]:
        return [track for track in self.tracks if track.state is TrackState.VISIBLE]

    @property
    def busy(self) -> bool:
        """Where several faces move, more come out from behind them."""
        return sum(track.moving for track in self.tracks) >= BUSY

    def follow(self, frame: Frame, *, cut: bool) -> None:
        """Move every track into this frame. Only a face that flow holds outlasts a cut."""
        before, self._bounds = self._bounds or frame.bounds, frame.bounds
        for track in self.tracks:
            track.settings = self.settings
            if before != self._bounds:
                track.rescale(frame.width / before.width, frame.height / before.height)
            track.advance(frame)
            track.breaks += cut
        if cut:
            self.tracks = [track for track in self.tracks if track.patch]
        for track in self.tracks:
            track.overlap = 0.0
        for one, other in itertools.combinations(self.visible, 2):
            if overlap := one.box.iou(other.box):
                one.overlap, other.overlap = max(one.overlap, overlap), max(other.overlap, overlap)

    def detect(
        self, frame: Frame, detector: Detector, swept: Sequence[Detection], *, hurried: bool
    ) -> None:
        """Update the tracks from a sweep's candidates and from small crops.

        In a hurry, hidden faces are left to the sweeps, and no crop is taken early.
        """
        # Crops share one call, so tracks that are nearly due join in whenever there is one.
        known = [track.box for track in self.visible]
        due = [t for t in self.tracks if t.dueness >= NEARLY_DUE and not _is_behind(t, known)]
        if hurried:
            due = [t for t in due if t.state is not TrackState.HIDDEN and (swept or t.dueness >= 1)]
        if not swept and all(track.dueness < 1 for track in due):
            self._expire(frame)
            return
        trusted, boxes = [], []
        for face in swept:
            expected = any(face.box.iou(box) >= KNOWN_IOU for box in known)
            fair = face.score >= FAIR_SCORE and face.box.size >= FAIR_SIZE * face.grain
            if (fair or face.score >= SURE_SCORE) if expected else face.score >= CERTAIN_SCORE:
                trusted.append(face)
            elif not expected:
                boxes.append(face.box)
        settled = [face.box for face in trusted] + boxes
        boxes += [t.box for t in due if not any(t.box.iou(box) >= KNOWN_IOU for box in settled)]
        refound = detector.redetect(frame, boxes, [0] * len(boxes)) if boxes else []
        self._associate(frame, distinct([*trusted, *refound]), due)

    def _associate(self, frame: Frame, faces: Sequence[Detection], sought: Sequence[Track]) -> None:
        """Give detections to tracks, and start tracks on the sure ones left."""
        free = list(faces)
        if free:
            followed = [track for track in self.tracks if track.state is TrackState.VISIBLE]
            free = _match(frame, followed, free, 1.0, MATCH_IOU)
            others = [track for track in self.tracks if track.state is TrackState.TENTATIVE]
            free = _match(frame, others, free, 1.0, MATCH_IOU)
            # A faint detection may continue a track, but is too little to start or restart one.
            free = [face for face in free if face.score >= SURE_SCORE]
            lost = [t for t in self.tracks if not t.detection and not t.patch]
            free = _match(frame, lost, free, REACH, REACH_IOU)
            if len(self.tracks) == 1:  # with nobody to mistake it for, a face may have darted
                just_lost = [t for t in lost if 0 < frame.time - t.detected_at <= DARTING_TIME]
                free = _match(frame, just_lost, free, DARTING_REACH, REACH_IOU)
        detected = [track for track in self.tracks if track.detection]
        for track in self.tracks:
            if not track.detection:
                _hide_if_covered(track, detected)
                if track in sought and _touches(track, self.visible):
                    track.hide()  # flow would carry it off with the face in front
                if track in sought:
                    track.miss(frame)
        self._expire(frame)
        for face in free:
            taken = any(same_face(face.box, track.box) for track in self.visible)
            counts = self._zones is None or self._zones(face.box, frame)
            if counts and not taken and len(self.tracks) < MAX_FACES:
                self.tracks.append(Track(frame, face, self.settings))

    def _expire(self, frame: Frame) -> None:
        for track in self.tracks:
            track.expire(frame)
        self.tracks = [track for track in self.tracks if track.state is not TrackState.ENDED]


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


def _match(
    frame: Frame, tracks: list[Track], faces: list[Detection], reach: float, min_iou: float
) -> list[Detection]:
    """Update the tracks that match, and return the detections left over."""
    if not tracks or not faces:
        return faces
    pairs = assign(
        [track.box.grown(reach) for track in tracks],
        [face.box.grown(reach) for face in faces],
        min_iou,
    )
    for track, face in pairs:
        tracks[track].see(frame, faces[face])
    used = {face for _, face in pairs}
    return [face for index, face in enumerate(faces) if index not in used]
