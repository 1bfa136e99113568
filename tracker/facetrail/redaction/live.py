"""Covers the faces of a live picture, which is held back so that none shows before it is found."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from facetrail.core.frame import Frame
from facetrail.detection.cuts import Cut
from facetrail.detection.thorough import thorough_detector
from facetrail.redaction.covers import Cover, cover_rows
from facetrail.redaction.recorder import observation
from facetrail.redaction.tracks import MAX_GAP, OBSERVATION, Observation, margin, tracklets
from facetrail.tracking.thorough import ThoroughTracker
from facetrail.tracking.track import Track
from facetrail_models.sets import ModelSet

DELAY = 0.5  # s; time for two searches of the whole picture, and for a new face to be confirmed


class _Arrival(NamedTuple):
    time: float
    shot: int


class LiveCovers:
    """Give it a camera's frames as they come. Each comes back `DELAY` later, with its covers.

    It searches as `survey` does, but hides everyone, and its hindsight reaches only that far.
    """

    def __init__(self, models: ModelSet, min_face: float | None = None) -> None:
        self._tracker = ThoroughTracker(thorough_detector(models), min_face)
        self._held = deque[tuple[Frame, bool]]()
        """Each with whether it has more faces than can be followed."""
        self._arrivals = deque[_Arrival]()
        """Of the held frames, and of those that came shortly before."""
        self._count = self._shots = 0
        self._tracks: dict[Track, deque[Observation]] = {}
        self._faces = set[Track]()
        """Those that have once scored enough."""

    def update(self, frame: Frame) -> list[tuple[Frame, list[Cover]]]:
        """The frames that are due, oldest first."""
        tracker = self._tracker
        self._shots += tracker.update(frame).cut is Cut.SHOT
        for track in tracker.visible:
            seen = observation(tracker, track, track.detection, frame, self._count)
            self._tracks.setdefault(track, deque()).append(seen)
        self._count += 1
        self._arrivals.append(_Arrival(frame.time, self._shots))
        self._held.append((frame, tracker.crowded))
        return list(self._released(frame.time - DELAY))

    def flush(self) -> list[tuple[Frame, list[Cover]]]:
        """Those that are still held, when no more will come."""
        return list(self._released(np.inf))

    def _released(self, until: float) -> Iterator[tuple[Frame, list[Cover]]]:
        while self._held and self._held[0][0].time <= until:
            frame, crowded = self._held[0]
            self._forget(frame.time - MAX_GAP)
            covers = list(self._covers(len(self._arrivals) - len(self._held)))
            self._held.popleft()
            yield frame, [Cover.whole(frame.bounds)] if crowded else covers

    def _forget(self, before: float) -> None:
        while self._arrivals[0].time < before:
            self._arrivals.popleft()
        for track, seen in list(self._tracks.items()):
            while seen and seen[0].frame < self._count - len(self._arrivals):
                seen.popleft()
            if not seen:
                del self._tracks[track]
                self._faces.discard(track)

    def _covers(self, index: int) -> Iterator[Cover]:
        """Of the frame at this place among the arrivals."""
        times, shots = (np.array(column) for column in zip(*self._arrivals, strict=True))
        for track, seen in self._tracks.items():
            recent = np.array(list(seen), OBSERVATION)
            recent["frame"] -= self._count - len(times)
            if track in self._faces or margin(recent) >= 0:
                self._faces.add(track)
                for tracklet in tracklets(recent, times) if recent["score"].any() else ():
                    rows = cover_rows(tracklet, times, shots, DELAY)
                    yield from (
                        Cover(*c) for c in rows["cover"][rows["number"] == index + 1].tolist()
                    )
