"""Decides which covers are painted, and takes the user's edits of that."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facetrail.core.decisions import Verb
from facetrail.core.errors import InputError
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.media.files import VideoFile
from facetrail.recognition.identifier import Identifier
from facetrail.redaction.choice import Choice
from facetrail.redaction.covers import DOUBT, Cover, DetectedFaces
from facetrail.redaction.drawn import followed, retimed, shares, standing
from facetrail.redaction.likeness import Likeness
from facetrail.redaction.tracks import Mask
from facetrail.timelines.analysis import BOX, FRAME, Analysis, Rows
from facetrail.timelines.decisions import SAME_TIME, Decision, Indices, hits
from facetrail.timelines.timeline import Timeline

LONG_GAP = 0.5  # s; over a longer gap, a face may well have left the straight way

_NOBODY = Timeline(Analysis(np.empty(0, FRAME), ()), ())

SHOWING = Verb.SHOW, Verb.UNCOVER, Verb.NOT_A_FACE
"""The edits that can leave a face visible."""


@dataclass(frozen=True)
class Doubt:
    time: float
    box: Box
    reason: str


class Redaction:
    """The covers of one video. An edit returns the new timeline, from which to make the next.

    Without a timeline, and an identifier to judge its people by, every face is hidden. With a
    choice, or without `edits_show`, edits can hide more but show nobody.
    """

    def __init__(
        self,
        detected: DetectedFaces,
        timeline: Timeline = _NOBODY,
        identifier: Identifier | None = None,
        choice: Choice | None = None,
        *,
        edits_show: bool = True,
    ) -> None:
        self.detected, self.timeline, self._choice = detected, timeline, choice or Choice()
        self._rows = rows = detected.rows
        self._chosen = self._choice.chosen(timeline)
        self._by_time = np.argsort(rows["time"], kind="stable")
        self._sorted = rows[self._by_time]
        self._times = np.ascontiguousarray(self._sorted["time"])
        self._ids = self._attribute()
        # A piece is covered or not as a whole: one stretch, as far as it shows one subject.
        changes = (np.diff(rows["stretch"]) != 0) | (np.diff(self._ids) != 0)
        self._pieces = np.cumsum(np.append(0, changes))[: len(rows)]
        self.shown = self._choice.shown(timeline, identifier) if identifier else set[int]()
        """The ids that the choice leaves visible, before any edit."""
        self._likeness = Likeness(detected, identifier, self._ids) if identifier else None
        obeyed = Verb.HIDE, *(SHOWING if edits_show and self._choice == Choice() else ())
        made = [edit.anchors for edit in timeline.decisions if edit.verb is Verb.COVER]
        self._edits = [
            edit
            for edit in timeline.decisions
            # Taking a drawn cover away does not bare a face that lay under it.
            if edit.verb in obeyed and not any(shares(edit.anchors, each) for each in made)
        ]
        self._hidden = self._decide(self._edits)
        self.drawn = standing(timeline.decisions)
        """The boxes of each cover that the user has drawn, in order of time."""
        drawn = np.concatenate([np.empty(0, BOX), *self.drawn])
        self._drawn = drawn[np.argsort(drawn["time"], kind="stable")]
        self._drawn_times = np.ascontiguousarray(self._drawn["time"])

    def covers_at(self, time: float) -> list[Cover]:
        """Of the frame that is on screen at this time."""
        number, time = self._frame_at(time)
        if (size := self.detected.frames["crowded"][number - 1 : number]).any():
            return [Cover.whole(Box(0, 0, *size[0].tolist()))]
        rows = self._by_time[_at(self._times, time)]
        found = self._rows["cover"][rows[self._hidden[rows]]].tolist()
        drawn = self._drawn["box"][_at(self._drawn_times, time)].tolist()
        return [*(Cover(*each) for each in found), *(Cover.over(Box(*each)) for each in drawn)]

    def is_hidden(self, id: int) -> bool:
        """For most of the subject's time on screen."""
        own = self._hidden[self._ids == id]
        return bool(2 * own.sum() > len(own))

    def uncovered(self) -> list[tuple[str, float, float]]:
        """What only edits leave visible: whose face each is, and its first and last time."""
        if not self._edits:
            return []
        rows, ids = self._rows, self._ids
        bare = self._decide([]) & ~self._hidden & rows["seen"]
        keys, found = np.where(ids > 0, ids, -1 - rows["tracklet"]), []
        for key in set(keys[bare].tolist()):
            times = rows["time"][bare & (keys == key)]
            label = (
                self.timeline.subject(key).label if key > 0 else "a face, or what was taken for one"
            )
            found.append((label, float(times.min()), float(times.max())))
        return sorted(found, key=lambda each: each[1])

    def doubts(self) -> list[Doubt]:
        """The moments at which it is least sure, in order of time."""
        rows, found = self._rows, []
        for piece in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(self._pieces)) + 1):
            if len(piece) and (reason := self._doubt(piece)):
                middle = rows[piece[len(piece) // 2]]
                found.append((middle["tracklet"], reason, middle["time"], middle["box"].tolist()))
        once = {(which, why): Doubt(float(time), Box(*box), why) for which, why, time, box in found}
        return sorted(once.values(), key=lambda doubt: doubt.time)

    def with_person(self, id: int, *, hidden: bool) -> Timeline:
        kind = Verb.HIDE if hidden else Verb.SHOW
        return self.timeline.decided(kind, self.timeline.subject(id).boxes)

    def without_cover(self, time: float, x: float, y: float) -> Timeline:
        """Take away the smallest cover at this point, for as long as it follows the same thing."""
        _, time = self._frame_at(time)
        for number, boxes in enumerate(self.drawn):
            now = boxes["box"][_at(boxes["time"], time)].tolist()
            if now and Cover.over(Box(*now[0])).contains(x, y):
                return self.without_drawn(number)
        rows = self._by_time[_at(self._times, time)]
        covers = ((row, Cover(*self._rows["cover"][row].tolist())) for row in rows)
        there = [(c.width, row) for row, c in covers if self._hidden[row] and c.contains(x, y)]
        if not there:
            raise InputError("there is no cover at that point")
        row = min(there)[1]
        # A tracklet that is someone's face in another stretch keeps its cover there.
        tracklets = self._rows["tracklet"]
        same = (tracklets == tracklets[row]) & (self._ids == self._ids[row])
        return self.timeline.decided(Verb.UNCOVER, _anchors(self._rows[same]))

    def with_cover(self, frames: Iterable[Frame], box: Box) -> Timeline:
        """Cover a box in the first of these frames, and follow what is under it while it shows."""
        if not box.area > 0:
            raise InputError("a cover needs a width and a height")
        return self.timeline.decided(Verb.COVER, np.array(list(followed(frames, box)), BOX))

    def with_span(
        self,
        number: int,
        start: float,
        end: float,
        video: VideoFile,
        watch: Callable[[Frame], object] = lambda frame: None,
    ) -> Timeline:
        """Let one of `drawn` last from one time through another. `watch` gets each frame read."""
        times = self.detected.times
        first, last = times.searchsorted(np.subtract([start, end], SAME_TIME)).clip(
            max=len(times) - 1
        )
        boxes = retimed(self.drawn[number], times, range(first, last + 1), video, watch)
        return self.timeline.decided(Verb.COVER, boxes)

    def without_drawn(self, number: int) -> Timeline:
        """Take one of `drawn` away."""
        return self.timeline.decided(Verb.UNCOVER, self.drawn[number])

    def _frame_at(self, time: float) -> tuple[int, float]:
        number = max(int(self.detected.times.searchsorted(time + SAME_TIME)), 1)
        return number, float(self.detected.times[number - 1]) if len(self.detected.times) else time

    def _under(self, anchors: Rows) -> Indices:
        return self._by_time[hits(anchors, self._sorted)]

    def _attribute(self) -> Indices:
        """Each row's subject, or 0. A subject reaches on through a stretch that it was seen in."""
        ids, stretch = np.zeros(len(self._rows), np.intp), self._rows["stretch"]
        for subject in self.timeline.subjects:
            rows = self._under(subject.boxes)
            ids[rows] = np.where(ids[rows] == 0, subject.id, -1)  # two faces may share one box
        ids[~self._rows["seen"]] = 0
        before, after = _neighbours(ids != 0, stretch)
        one, other = np.where(before >= 0, ids[before], 0), np.where(after >= 0, ids[after], 0)
        agreed = (one == other) | (one == 0) | (other == 0)
        return np.where(agreed, np.where(one == 0, other, one), 0).clip(0)

    def _decide(self, edits: Sequence[Decision]) -> Mask:
        rows, ids, chosen = self._rows, self._ids, self._chosen
        hidden = ~np.isin(ids, list(self.shown))
        if self._choice.only and self._choice.all_found(chosen):
            # A face without a subject is none of the chosen if it is on screen beside each.
            beside = [self._spread(np.isin(rows["time"], s.boxes["time"])) for s in chosen]
            touching = [self._spread(_overlaps(rows, each.boxes)) for each in chosen]
            hidden &= (ids != 0) | ~np.all(beside, axis=0) | np.any(touching, axis=0)
        for subject in chosen if self._choice.only else ():
            # What the tracker took for the chosen face is hidden, however unlike it looks.
            own = np.isin(rows["tracklet"], rows["tracklet"][ids == subject.id])
            apart = [s.id for s in self.timeline.subjects if s.name and s.id != subject.id]
            hidden |= own & ~np.isin(ids, apart)
        faces = rows["margin"] >= 0
        faces |= np.isin(rows["tracklet"], rows["tracklet"][ids != 0])
        if self._likeness and self._choice.only:
            sure = [s.id for s in self.timeline.subjects if s.name and s.id in self.shown]
            hidden |= self._likeness.doubles(self._choice, chosen, ~hidden & ~np.isin(ids, sure))
        for edit in edits:
            under = np.zeros(len(rows), bool)
            under[self._under(edit.anchors)] = True
            # Hiding reaches every piece that it touches, and showing those that it fills.
            hide = edit.verb is Verb.HIDE
            reached = self._spread(under, 0.0 if hide else 0.5)
            hidden[reached] = hide
            if edit.verb is Verb.UNCOVER:
                faces[reached] = False
            faces[reached] |= hide
        if self._likeness:
            subjects = {subject.id: subject for subject in self.timeline.subjects}
            hidden |= self._likeness.blends(faces & ~hidden & (ids > 0), faces & hidden, subjects)
        # A gap, or the way in or out, is covered if the face on either side of it is.
        before, after = _neighbours(rows["seen"], rows["tracklet"])
        hidden = hidden[before] & (before >= 0) | hidden[after] & (after >= 0)
        return np.asarray(faces & hidden)

    def _spread(self, mask: Mask, share: float = 0.0) -> Mask:
        """The whole of each piece of which more than `share` is in the mask."""
        counts = np.bincount(self._pieces)
        reached = np.bincount(self._pieces, mask, len(counts)) > share * counts
        return np.asarray(reached[self._pieces])

    def _doubt(self, piece: Indices) -> str | None:
        rows, hidden = self._rows[piece], self._hidden[piece[0]]
        margin = rows["margin"][0]
        if not rows["seen"][0]:
            lost = hidden and rows["time"][-1] - rows["time"][0] > LONG_GAP
            return "the face was lost here, and its cover is a guess" if lost else None
        if hidden:
            return "this may be no face" if margin < DOUBT else None
        if margin < 0:
            return "this may be a face, and is not covered"
        previous = piece[0] - 1
        turns = previous >= 0 and self._rows["tracklet"][previous] == rows["tracklet"][0]
        return (
            "this face is shown again after a cover" if turns and self._hidden[previous] else None
        )


def _at(times: NDArray[np.float64], time: float) -> slice:
    return slice(*times.searchsorted([time - SAME_TIME, time + SAME_TIME]))


def _neighbours(mask: Mask, groups: Indices) -> tuple[Indices, Indices]:
    """For each row, the nearest in the mask and in its group: before and after it, or -1."""
    order = np.arange(len(mask))
    before = np.maximum.accumulate(np.where(mask, order, -1))
    after = np.minimum.accumulate(np.where(mask, order, len(mask))[::-1])[::-1]
    after[after == len(mask)] = -1
    return np.where(groups[before] == groups, before, -1), np.where(
        groups[after] == groups, after, -1
    )


def _overlaps(rows: Rows, boxes: Rows) -> Mask:
    """Whether each row's box touches the one of `boxes` that is nearest after it in time."""
    a = rows["box"]
    b = boxes["box"][boxes["time"].searchsorted(rows["time"] - SAME_TIME).clip(max=len(boxes) - 1)]
    near, far = np.maximum(a, b)[:, :2], np.minimum(a[:, :2] + a[:, 2:], b[:, :2] + b[:, 2:])
    return np.asarray((far > near).all(axis=1))


def _anchors(rows: Rows) -> Rows:
    anchors = np.zeros(len(rows), BOX)
    for field in "number", "time", "box":
        anchors[field] = rows[field]
    return anchors
