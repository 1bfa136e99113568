"""Makes the scenes and clips of one camera's visits."""

import logging
from collections.abc import Iterable

import av
import cv2
import numpy as np

from facetrail.cameras.idle.decoder import MOST_HELD
from facetrail.core.picture import resize
from facetrail.core.results import FrameResult, TrackedFace
from facetrail.media.packet_buffer import MAX_BYTES, PacketBuffer
from facetrail.storage.snapshots import LONGEST, Kind, Snapshot
from facetrail.timelines.visits import EventKind, Visit, VisitChange
from facetrail_models.arrays import Image

log = logging.getLogger(__name__)

SCENE_SIDE = 1920  # px at most
LEAST_SIDE = 160  # px; a smaller scene tells nothing
BEFORE, AFTER = 3.0, 2.0  # s that a clip shows around its visit
MAX_CLIP = 60.0  # s of a visit
COVER = 1.8  # times a face's box, so that a cover takes in the whole head


def to_jpeg(picture: Image, width: int | None = None) -> bytes:
    rows, columns = picture.shape[:2]
    if width and columns > width:
        picture = resize(picture, (width, max(1, round(rows * width / columns))))
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def shrunk(jpeg: bytes, most: float) -> bytes:
    """Scaled down to at most this many bytes, or empty if it cannot be."""
    if len(jpeg) <= most or not jpeg:
        return jpeg
    picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    width = 0 if picture is None else picture.shape[1]
    while picture is not None and (width := width * 3 // 4) >= LEAST_SIDE:
        if len(smaller := to_jpeg(picture, width)) <= most:
            return smaller
    return b""


class SnapshotMaker:
    """One thread calls `follow` after every step of the visits, and then `footage` for each change.

    Unless `strangers` may be stored, a scene has every nameless face covered, and a clip that shows
    one is not stored, since copied packets cannot be edited.
    """

    def __init__(self, camera: str, packets: PacketBuffer | None, *, strangers: bool) -> None:
        self._camera, self._packets, self._strangers = camera, packets, strangers
        self._recent: dict[str, Visit] = {}
        """Every visit that a clip could yet show, announced or not."""
        self._stored: set[str] = set()
        """Those of them that have been reported as a sighting."""
        self._last_seen: dict[str, FrameResult] = {}
        self._open: set[str] = set()
        self._early_clips: dict[str, Snapshot | None] = {}
        """Of open visits that have outlasted their clip, until the next change carries it."""
        self._scene: tuple[FrameResult, bytes] | None = None
        """The last that was made in this step, for the visits that share it."""
        self._small: dict[int, tuple[float, float]] = {}
        """By id: from when until when a face was in view that is too small to have a visit."""
        self._named: dict[int, float] = {}
        """By id: when a face that has had a name was last seen."""
        self._warned = False

    def note_small(self, faces: Iterable[TrackedFace], least: float, now: float) -> None:
        """A stranger under `least` pixels has no visit, but shows in other people's clips."""
        if self._strangers or not self._packets:
            return
        self._small = {k: v for k, v in self._small.items() if now - v[1] < LONGEST}
        self._named = {k: v for k, v in self._named.items() if now - v < LONGEST}
        for face in faces:
            if face.name or face.id in self._named:
                self._named |= dict.fromkeys((face.id, *face.former_ids), now)
            if face.box.size < least:
                self._small[face.id] = self._small.get(face.id, (now, now))[0], now

    def follow(self, visits: list[Visit], result: FrameResult | None, now: float) -> None:
        """`visits` are those that are open, and `result` is the frame of `now`, if there is one."""
        before, self._open = self._open, {visit.id for visit in visits}
        self._scene = None
        # Those that have just ended still get their footage.
        self._last_seen = {k: v for k, v in self._last_seen.items() if k in before}
        self._early_clips = {k: v for k, v in self._early_clips.items() if k in before}
        self._recent = {k: v for k, v in self._recent.items() if now - v.ended < LONGEST}
        self._stored &= self._recent.keys()
        for visit in visits:
            self._recent[visit.id] = visit
            if visit.follows in self._stored:  # if that was forgotten, no picture may show this
                self._stored.add(visit.id)
            if result and visit.ended == now:
                self._last_seen[visit.id] = result
        if packets := self._packets:
            uncut = [self._recent[k] for k in (self._open | before) - self._early_clips.keys()]
            for visit in uncut:
                if now - visit.started > MAX_CLIP or packets.size > 1.5 * MAX_BYTES:
                    self._early_clips[visit.id] = self._clip(visit)
            # A visit may yet be found among packets that have not been decoded.
            packets.keep_from(min([now - MOST_HELD, *(visit.started for visit in uncut)]) - BEFORE)

    def footage(self, change: VisitChange) -> tuple[Snapshot, ...]:
        visit, made = change.visit, list[Snapshot | None]()
        if not (self._strangers or visit.known_as):
            self._stored.discard(visit.id)
            return ()
        self._stored.add(visit.id)
        if change.kind is not EventKind.LEFT and (change.kind or change.view):
            made.append(self._scene_of(visit))
        if visit.id in self._early_clips:
            made.append(self._early_clips[visit.id])
            self._early_clips[visit.id] = None
        elif change.kind is EventKind.LEFT:
            made.append(self._clip(visit))
        return tuple(each for each in made if each)

    def _scene_of(self, visit: Visit) -> Snapshot | None:
        if (result := self._last_seen.get(visit.id)) is None:
            return None
        frame = result.frame
        if self._scene is None or self._scene[0] is not result:
            zoom = min(1.0, SCENE_SIDE / max(frame.width, frame.height))
            size = max(1, round(frame.width * zoom)), max(1, round(frame.height * zoom))
            pixels = frame.bgr(None, size if zoom < 1 else None)
            for face in () if self._strangers else result.faces:
                box = face.box.grown(COVER)
                corners = [round(v * zoom) for v in (box.left, box.top, box.right, box.bottom)]
                if not face.name:
                    cv2.rectangle(pixels, corners[:2], corners[2:], (64, 64, 64), cv2.FILLED)
            self._scene = result, to_jpeg(pixels)
        shows = self._seen_during(visit.ended, visit.ended) & self._stored
        return Snapshot(Kind.SCENE, visit.ended, visit.ended, shows, self._scene[1])

    def _clip(self, visit: Visit) -> Snapshot | None:
        if not (packets := self._packets):
            return None
        end = min(visit.ended + AFTER, visit.started + MAX_CLIP)
        cause = packets.refused and f"MP4 cannot hold its {packets.refused} video"
        try:
            clip = packets.cut(visit.started - BEFORE, visit.started, end)
        except av.FFmpegError as error:
            clip, cause = None, f"its packets cannot be copied ({error.strerror})"
        if clip is None or clip.ended - clip.started > LONGEST:
            if not self._warned:
                cause = cause or "its key frames are too far apart"
                log.warning("Camera %s: a visit has no clip, as %s.", self._camera, cause)
            self._warned = True
            return None
        nameless = (span for face, span in self._small.items() if face not in self._named)
        if any(first <= clip.ended and last >= clip.started for first, last in nameless):
            return None
        shows = self._seen_during(clip.started, clip.ended)
        # A glimpse never gets a sighting, and must not keep the clip from being stored.
        shows = shows & self._stored if self._strangers else shows
        return Snapshot(Kind.CLIP, clip.started, clip.ended, shows, clip.mp4)

    def _seen_during(self, start: float, end: float) -> frozenset[str]:
        recent = self._recent.values()
        return frozenset(each.id for each in recent if each.started <= end and each.ended >= start)
