"""Keeps what the thorough tracker sees in each frame, and adds what only hindsight can."""

import itertools
import math
import zlib
from collections import defaultdict, deque
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from facetrail.core.exposure import UNCHANGED
from facetrail.core.faces import Detection
from facetrail.core.frame import Frame
from facetrail.detection.cuts import Cut, Cuts
from facetrail.detection.merging import same_face
from facetrail.detection.thorough import thorough_detector
from facetrail.redaction.covers import SEARCHED, DetectedFaces
from facetrail.redaction.entrances import Entrances
from facetrail.redaction.likeness import FaceSampler
from facetrail.redaction.tracks import OBSERVATION, Observation
from facetrail.timelines.analysis import Rows
from facetrail.tracking.thorough import START_SCORE, ThoroughTracker
from facetrail.tracking.track import Track
from facetrail_models.sets import ModelSet
from facetrail_models.yunet import YuNet

EDGE = 1.3  # a box that leaves the picture when grown this much may hold only part of a face
HELD, MOST_HELD = 0.6, 24  # s and frames through which a face is traced back from where it is found
CLEARER = 0.2  # by which it must then outscore what was seen in its place, at another angle
VIEW_INTERVAL = 0.15  # s; a change of face is placed to within this, and covered from before


class _Searched(NamedTuple):
    number: int
    frame: Frame
    cut: Cut | None
    seen: dict[int, Observation]


def observation(
    tracker: ThoroughTracker, track: Track, face: Detection | None, frame: Frame, index: int
) -> Observation:
    """Of a track in the frame with this index. `face` is its detection there, if it has one."""
    standing = 0.0 if track in tracker.sought else track.last_detection.score
    box, score = (face.box, face.score) if face else (track.box, standing)
    marks = not frame.bounds.holds(box.grown(EDGE)), frame.levels != UNCHANGED, not face
    return Observation(0, index, box, track.roll, score, track.breaks, *marks)


class ObservationRecorder:
    """Give each frame to `search` or to `watch`, in order."""

    def __init__(self, models: ModelSet, min_face: float | None, *, embed: bool) -> None:
        # What a network has compiled changes its last digits, so it must have no history.
        own = replace(models, yunet=models.yunet and YuNet(models.yunet.path, models.device))
        self._tracker = ThoroughTracker(thorough_detector(own), min_face)
        self._sampler = FaceSampler(models) if embed else None
        self._numbers, self._count = WeakKeyDictionary[Track, int](), itertools.count()
        self._tracks = defaultdict[int, bytearray](bytearray)
        self._entrances, self._held = Entrances(self._tracks), deque[_Searched]()
        self._cuts = Cuts()
        """For the frames that are only watched."""
        self._frames: list[tuple[object, ...]] = []
        self._sampled_at: dict[int, float] = {}
        self._views = defaultdict[int, list[Rows]](list)

    def search(self, frame: Frame) -> None:
        tracker, held = self._tracker, self._held
        cut = tracker.update(frame).cut
        self._cuts.before(frame)
        held.append(now := _Searched(len(self._frames), frame, cut, {}))
        crowded = frame.bounds[2:] if tracker.crowded else (0, 0)
        marks = cut is Cut.SHOT, cut is Cut.LEAP, frame.stretch, crowded
        self._frames.append((frame.time, *marks, zlib.crc32(frame.glimpse.data)))
        for track in tracker.visible:
            if track not in self._numbers:
                self._numbers[track] = next(self._count)
            self._observe(now, track, track.detection)
        for track in tracker.visible:
            self._trace_back(track)
        while frame.time - held[0].frame.time > HELD or len(held) > MOST_HELD:
            self._release()

    def watch(self, frame: Frame) -> bool:
        """Only follow faces on their way in or out through it. Says whether any still shows."""
        while self._held:
            self._release()
        if (cut := self._cuts.before(frame)) is not Cut.FLASH:
            self._entrances.add(len(self._frames), frame, None, cut=cut is Cut.SHOT)
        self._frames.append((frame.time, False, False, 1.0, (0, 0), 0))
        return self._entrances.is_following

    def finish(self) -> DetectedFaces:
        while self._held:
            self._release()
        self._entrances.finish()
        observations = np.frombuffer(bytearray().join(self._tracks.values()), OBSERVATION)
        views = [view for track in self._tracks for view in self._views[track]]
        frames = np.array(self._frames, SEARCHED)
        return DetectedFaces(
            frames,
            observations,
            np.concatenate([self._sampler.none, *views]) if self._sampler else None,
        )

    def _observe(self, at: _Searched, track: Track, face: Detection | None) -> None:
        number = self._numbers[track]
        seen = observation(self._tracker, track, face, at.frame, at.number)
        at.seen[number] = seen._replace(track=number)

    def _trace_back(self, track: Track) -> None:
        """A face that came slowly, or at a new angle, was there some frames before it was found."""
        number = self._numbers[track]
        for later, at in itertools.pairwise(reversed(self._held)):
            last, own = later.seen[number], at.seen.get(number)
            if later.cut or (own and (own.is_sure or not last.is_sure)):
                return
            found = self._tracker.detector.redetect(at.frame, [last.box], [track.roll])
            face = next((face for face in found if same_face(face.box, last.box)), None)
            if not face or face.score < START_SCORE:
                return
            rivals = (o for o in at.seen.values() if o is own or same_face(o.box, face.box))
            if any(face.score < rival.score + CLEARER for rival in rivals):
                return
            self._observe(at, track, face)

    def _release(self) -> None:
        number, frame, cut, seen = self._held.popleft()
        for track, each in seen.items():
            waited = frame.time - self._sampled_at.get(track, -math.inf)
            due = cut is not Cut.FLASH and (cut is Cut.LEAP or waited >= VIEW_INTERVAL)
            row = np.array([each._replace(sampled=due and each.score > 0)], OBSERVATION)
            self._tracks[track] += row.tobytes()
            if row["sampled"]:
                self._sampled_at[track] = frame.time
                self._views[track] += [self._sampler.view(frame, row[0])] if self._sampler else []
        if cut is not Cut.FLASH:
            self._entrances.add(number, frame, seen, cut=cut in (Cut.SHOT, Cut.LEAP))
