"""Cuts one pipeline's tracks into tracklets, and has the recogniser thread embed their views."""

import itertools
from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

from facetrail.core.faces import FaceView
from facetrail.core.frame import Frame
from facetrail.detection.cuts import Cut
from facetrail.detection.detector import Detector
from facetrail.identity.recogniser import InlineRecogniser, Recogniser
from facetrail.identity.sampling import Answer, OpenTracklet, examine
from facetrail.identity.tracklets import Appearance, Row, Tracklet
from facetrail.tracking.track import Track, TrackState

BUDGET = 40.0  # embeddings a second for one source; a tenth of a second's may be spent at once
LEAD_IN = 60  # frames from before a track was confirmed that hindsight adds to it, at most


class Follower:
    """It knows no names, so its tracklets are the same whoever is enrolled.

    Live, it takes answers as they come. Otherwise it takes each one a frame after it asked, or at
    once where an id or a name may depend on it, so that every run gives the same results.
    The recogniser thread calls `prepare` with each view that it has embedded.
    """

    def __init__(
        self,
        recogniser: Recogniser | InlineRecogniser,
        prepare: Callable[[Appearance], object],
        *,
        live: bool,
        hindsight: bool = False,
    ) -> None:
        self.open: dict[Track, OpenTracklet] = {}
        self.ended: list[Tracklet] = []
        """Those that the last frame ended, or brought a late answer for."""
        self.lead_ins: dict[int, list[Row]] = {}
        self._unconfirmed: dict[tuple[Track, int], list[Row]] = {}
        """By track and its breaks so far."""
        self._recogniser, self._prepare, self._live = recogniser, prepare, live
        self._hindsight = hindsight
        self._origins = WeakKeyDictionary[Track, int]()
        self._late: list[OpenTracklet] = []
        self._numbers = itertools.count(1)
        self.shot, self._time, self._credit = 0, -1.0, 0.0

    def update(
        self,
        frame: Frame,
        tracks: Sequence[Track],
        detector: Detector,
        cut: Cut | None,
        *,
        hurried: bool,
    ) -> None:
        self._recogniser.check()
        self.ended, self.lead_ins = [], {}
        self._collect_late()
        for entry in list(self.open.values()):
            self._collect(entry)
        self.shot += cut in (Cut.SHOT, Cut.LEAP)
        self._follow(frame, [t for t in tracks if t.state is TrackState.VISIBLE], cut, detector)
        self._unconfirmed = {
            (t, t.breaks): [
                *self._unconfirmed.get((t, t.breaks), [])[-LEAD_IN:],
                (frame.number, frame.time, t.box, bool(t.detection)),
            ]
            for t in tracks
            if t.state is TrackState.TENTATIVE
        }
        if self.open and not frame.damaged:
            self._sample(frame, detector, cut, hurried=hurried)

    def finish(self, detector: Detector) -> None:
        """No frame will follow the last one."""
        for track in list(self.open):
            self._collect(self.open[track])
            self._check_end(self.open[track], detector)

    def _check_end(self, entry: OpenTracklet, detector: Detector) -> None:
        if view := entry.last_view(detector):
            self._ask(entry, view)
            self._collect(entry)

    def _follow(
        self, frame: Frame, visible: Sequence[Track], cut: Cut | None, detector: Detector
    ) -> None:
        ended = {
            track: entry
            for track, entry in self.open.items()
            if track not in visible or not entry.goes_on(frame, cut)
        }
        for track, entry in ended.items():
            if not self._live:
                self._check_end(entry, detector)
            entry = self.open.pop(track)
            self.ended.append(entry.tracklet)
            self._late += [entry] * bool(entry.pending)
        for track in visible:
            if track not in self.open:
                number, before = next(self._numbers), None if cut is Cut.SHOT else ended.get(track)
                origin = self._origins.setdefault(track, number)
                self.open[track] = OpenTracklet(number, track, origin, before, self._hindsight)
                self.lead_ins[number] = self._unconfirmed.get((track, track.breaks), [])
            self.open[track].follow(frame, self.shot)

    def _sample(self, frame: Frame, detector: Detector, cut: Cut | None, *, hurried: bool) -> None:
        """After a cut each face is embedded at once, since its id rests on that view.

        After a leap in time a face may last one frame, so each is also waited for.
        """
        leapt = cut is Cut.LEAP
        recogniser, earned = self._recogniser, max(frame.time - self._time, 0) * BUDGET
        self._credit = min(self._credit + earned / (1 + hurried), BUDGET / 10)
        self._credit = max(self._credit, len(self.open) * (leapt or cut is Cut.SHOT))
        self._time, awaited = frame.time, []
        urgencies = {entry: entry.urgency() for entry in self.open.values()}
        for entry in sorted(urgencies, key=lambda entry: -urgencies[entry]):
            if urgencies[entry] < 1 or self._credit < 1 or (self._live and recogniser.busy):
                break
            decisive = entry.shaken or not entry.appearance.template
            if view := entry.sample(frame, detector, leapt=leapt):
                self._credit -= 1
                self._ask(entry, view)
                awaited += [entry] * decisive
        for entry in awaited:
            self._collect(entry, wait=leapt)

    def _ask(self, entry: OpenTracklet, view: FaceView) -> None:
        references, still = entry.references, entry.is_still

        def job() -> Answer:
            answer = examine(self._recogniser.identifier, view, references, still=still)
            self._prepare(answer.seen)
            return answer

        entry.pending = self._recogniser.submit(job)

    def _collect(self, entry: OpenTracklet, *, wait: bool = False) -> None:
        if answer := self._answer(entry, wait=wait):
            if answer.contradicts:
                rest = entry.split(next(self._numbers))
                self.ended.append(entry.tracklet)
                entry = self.open[entry.track] = rest
            entry.learn(answer)

    def _collect_late(self) -> None:
        """An answer goes to the tracklet that asked, even if that has ended since."""
        for entry in self._late:
            if (answer := self._answer(entry)) and not answer.contradicts:
                entry.learn(answer)
                self.ended.append(entry.tracklet)
        self._late = [entry for entry in self._late if entry.pending]

    def _answer(self, entry: OpenTracklet, *, wait: bool = False) -> Answer | None:
        if not entry.pending or (self._live and not wait and not entry.pending.done()):
            return None
        pending, entry.pending = entry.pending, None
        return self._recogniser.result(pending)
