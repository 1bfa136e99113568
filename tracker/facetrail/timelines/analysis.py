"""What one pass over a video found: its tracklets, with their boxes, templates and pictures.

It holds no name, so it stays valid when the gallery changes.
"""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from facetrail.core.faces import FaceView
from facetrail.core.geometry import Box
from facetrail.core.picture import resize
from facetrail.core.results import FaceState
from facetrail.identity.tracklets import Row, TrackedFrame, Tracklet
from facetrail.storage.views import pack_compactly
from facetrail.timelines.landmarks import SAMPLE, sample_of

FRAME = np.dtype([("number", "<i4"), ("time", "<f8")])
BOX = np.dtype([("number", "<i4"), ("time", "<f8"), ("box", "<f4", 4), ("detected", "?")])
Rows = NDArray[np.void]

PICTURE_SIDE, THUMBNAIL_SIDE = 224, 64  # px; the face in a picture is then as an embedder reads it
MOST_PICTURES, PICTURE_EVERY = 3, 2.0  # of one tracklet, and the seconds of it that earn one more
RECENT = 5.0  # s for which a face's better picture makes a thumbnail enough


@dataclass(frozen=True)
class Portrait:
    time: float
    quality: float
    packed: bytes
    """As `storage.views.unpack_view` reads it."""


@dataclass(frozen=True, eq=False)
class Trajectory:
    tracklet: Tracklet
    """With its template and context, but without views."""
    boxes: Rows
    """A `BOX` for each frame."""
    portraits: tuple[Portrait, ...]
    id: int = 0
    """Of its face in the timeline. It is given once, by `Timeline.of`."""

    def moved(self, number: int, frames: int, shots: int, track: int) -> Self:
        """Under another number and track, and later by so many frames and shots."""
        first, last = (
            replace(position, shot=position.shot + shots, track=track)
            for position in (self.tracklet.first, self.tracklet.last)
        )
        tracklet = replace(self.tracklet, number=number, first=first, last=last)
        return replace(self, tracklet=tracklet, boxes=renumbered(self.boxes, frames))


@dataclass(frozen=True, eq=False)
class Analysis:
    frames: Rows
    """A `FRAME` for each, with or without faces."""
    trajectories: tuple[Trajectory, ...]
    landmarks: Rows | None = None
    """If they were asked for: a `landmarks.SAMPLE` for each face of each analysed frame."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Of a video whose parts were analysed apart. A face that spans two is linked by place."""
        frames, trajectories = [np.empty(0, FRAME)], list[Trajectory]()
        for part in (part for part in parts if len(part.frames)):
            shift = sum(map(len, frames)) + 1 - part.frames["number"][0]
            frames.append(renumbered(part.frames, shift))
            shots = max((each.tracklet.last.shot for each in trajectories), default=0)
            tracks = max((each.tracklet.last.track for each in trajectories), default=0)
            for each in part.trajectories:
                track = each.tracklet.first.track + tracks
                trajectories.append(each.moved(len(trajectories), shift, shots, track))
        return cls(np.concatenate(frames), tuple(trajectories))


@dataclass
class _Growing:
    tracklet: Tracklet
    id: int = 0
    rows: list[Row] = field(default_factory=list)
    seen_at: dict[FaceView, float] = field(default_factory=dict)


class TrackletRecorder:
    """Give it each result of one pipeline, in order. It keeps no frame."""

    def __init__(self, *, landmarks: bool = False) -> None:
        self._samples = bytearray() if landmarks else None
        self._numbers, self._times = array("i"), array("d")
        self._growing: dict[int, _Growing] = {}
        self._done: dict[int, Trajectory] = {}
        self._best: dict[int, tuple[float, float]] = {}
        """By id: the quality of its best recent picture, and when it was last seen."""

    def add(self, result: TrackedFrame) -> None:
        number, time = result.frame.number, result.frame.time
        current = {tracklet.number: tracklet for tracklet in result.tracklets}
        for gone in [each for each in self._growing if each not in current]:
            self._finish(self._growing.pop(gone))
        for tracklet in current.values():
            if done := self._done.get(tracklet.number):  # a late answer
                late = replace(_bare(tracklet), first=done.tracklet.first)
                self._done[tracklet.number] = replace(done, tracklet=late)
                continue
            growing = self._growing.setdefault(tracklet.number, _Growing(tracklet))
            growing.rows += result.lead_ins.get(tracklet.number, ())
            views, seen_at = tracklet.appearance.views, growing.seen_at
            if views is not growing.tracklet.appearance.views or not seen_at:
                # All answers but the first come a frame later.
                when = growing.rows[-1][1] if seen_at and growing.rows else time
                growing.seen_at = {view: seen_at.get(view, when) for _, view in views}
            growing.tracklet = tracklet
        for growing in self._growing.values():
            self._hand_on(growing)
        for face in result.faces:
            growing = self._growing[face.tracklet]
            growing.id = face.id
            growing.rows.append((number, time, face.box, face.state is FaceState.DETECTED))
            if self._samples is not None:
                self._samples += sample_of(time, face)
        self._numbers.append(number)
        self._times.append(time)

    def analysis(self) -> Analysis:
        """Of the frames so far. More may be added afterwards."""
        frames = np.empty(len(self._numbers), FRAME)
        frames["number"], frames["time"] = self._numbers, self._times
        growing = [self._trajectory(each) for each in self._growing.values() if each.rows]
        samples = None if self._samples is None else np.frombuffer(bytes(self._samples), SAMPLE)
        return Analysis(frames, (*self._done.values(), *growing), samples)

    def _hand_on(self, growing: _Growing) -> None:
        """Boxes from after a change of faces that was noticed late go to the next tracklet."""
        while growing.rows and growing.rows[-1][1] > growing.tracklet.end:
            row, track = growing.rows.pop(), growing.tracklet.first.track
            for other in (each for each in self._growing.values() if each is not growing):
                first, end = other.tracklet.first, other.tracklet.end
                if first.track == track and first.time <= row[1] <= end:
                    other.rows.insert(0, row)
                    break

    def _finish(self, growing: _Growing) -> None:
        if growing.rows:
            done = self._done[growing.tracklet.number] = self._trajectory(growing)
            quality = max((portrait.quality for portrait in done.portraits), default=0.0)
            self._best[growing.id] = max(quality, self._to_beat(growing)), growing.tracklet.end

    def _to_beat(self, growing: _Growing) -> float:
        quality, when = self._best.get(growing.id, (0.0, 0.0))
        return quality if growing.tracklet.first.time - when < RECENT else 0.0

    def _trajectory(self, growing: _Growing) -> Trajectory:
        tracklet, portraits, (_, start, box, _) = growing.tracklet, [], growing.rows[0]
        if start < tracklet.first.time:
            tracklet = replace(tracklet, first=replace(tracklet.first, box=box, time=start))
        count = min(1 + int((tracklet.end - tracklet.first.time) / PICTURE_EVERY), MOST_PICTURES)
        for quality, view in tracklet.appearance.views[:count]:
            worth = count > 1 or quality >= self._to_beat(growing)
            small = _shrunk(view, PICTURE_SIDE if worth else THUMBNAIL_SIDE)
            when = min(max(growing.seen_at[view], growing.rows[0][1]), growing.rows[-1][1])
            portraits.append(Portrait(when, quality * worth, pack_compactly(small)))
        return Trajectory(_bare(tracklet), np.array(growing.rows, BOX), tuple(portraits))


def _bare(tracklet: Tracklet) -> Tracklet:
    known = tracklet.appearance
    context = None if known.context is None else known.context.astype(np.float16)
    return replace(tracklet, appearance=replace(known, context=context, views=()))


def renumbered(rows: Rows, shift: int) -> Rows:
    rows = rows.copy()
    rows["number"] += shift
    return rows


def _shrunk(view: FaceView, side: int) -> FaceView:
    rows, columns = view.crop.shape[:2]
    zoom = side / max(rows, columns)
    if zoom >= 1:
        return view
    crop = resize(view.crop, (max(2, round(columns * zoom)), max(2, round(rows * zoom))))
    box = Box(*(value * zoom for value in view.face.box))
    return FaceView(crop, replace(view.face, box=box, landmarks=view.face.landmarks * zoom))
