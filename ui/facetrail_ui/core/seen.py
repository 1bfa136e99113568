"""Who has appeared in one source, and when. It lives in memory only."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from facetrail.core.geometry import Box
from facetrail.history.summary import SHORT_GAP
from facetrail_ui.core.sampling import SLOT, Glimpse, Sample, Views

Span = tuple[float, float]

MAX_APPEARANCES = 1000  # per source, at up to 150 KB each; the oldest make room
MAX_SPANS = 500  # per appearance before a camera, which may run for weeks
SAME_PLACE = 0.6  # IoU at which two runs over one frame have found the same face


@dataclass(eq=False)
class Appearance:
    """One face, across all the tracks that are known to show it."""

    number: int
    name: str | None = None
    views: Views | None = None
    spans: list[Span] = field(default_factory=list)
    merged_into: "Appearance | None" = None
    dropped: bool = False

    @property
    def current(self) -> "Appearance":
        return self.merged_into.current if self.merged_into else self


@dataclass(frozen=True, eq=False)
class Seen:
    """A person with all their appearances, or one unknown face."""

    name: str | None
    number: int
    views: Views | None
    spans: tuple[Span, ...]

    @property
    def label(self) -> str:
        return self.name or f"Unknown {self.number}"

    def next_start(self, after: float) -> float:
        """When they next appear, or else when they first did."""
        starts = [start for start, _ in self.spans]
        return next((start for start in starts if start > after + SLOT), starts[0])

    def nearest(self, moment: float) -> float:
        """The closest time at which they are in view."""
        inside = (min(max(moment, start), end - SLOT) for start, end in self.spans)
        return min(inside, key=lambda time: abs(time - moment))


class SeenLog:
    """A file can be watched in any order and more than once: each face is still listed once."""

    def __init__(self, *, live: bool) -> None:
        self.live = live
        self.covered: list[Span] = []
        """The parts of a file that have been looked at."""
        self.version = 0
        """Rises with every change."""
        self._appearances: dict[int, Appearance] = {}
        self._tracks: dict[tuple[object, int], Appearance] = {}
        self._places: dict[float, list[tuple[Box, Appearance]]] = {}
        self._numbers = itertools.count(1)

    @property
    def appearances(self) -> list[Appearance]:
        return list(self._appearances.values())

    def add(self, sample: Sample) -> None:
        span = sample.time, sample.time + SLOT
        moment = round(sample.time, 2)
        earlier = self._places.get(moment, [])
        places = []
        for glimpse in sample.glimpses:
            appearance = self._find(sample.run, glimpse, earlier)
            add_span(appearance.spans, span)
            if self.live:
                del appearance.spans[:-MAX_SPANS]
            if glimpse.name or glimpse.stranger:
                appearance.name = glimpse.name
            if appearance.views is None or glimpse.name or not glimpse.in_doubt:
                appearance.views = _better(appearance.views, glimpse.views)
            places.append((glimpse.box, appearance))
        if not self.live:
            add_span(self.covered, span)
            if places:
                self._places[moment] = places
        self.version += bool(places) or not self.live
        if len(self._appearances) > MAX_APPEARANCES:
            self._make_room()

    def rows(self) -> list[Seen]:
        """People first, then unknown faces, each in the order in which they appeared."""
        groups: dict[str | int, list[Appearance]] = {}
        for appearance in self._appearances.values():
            groups.setdefault(appearance.name or appearance.number, []).append(appearance)
        rows = [row for row in map(_row, groups.values()) if row.name or _is_more_than_glimpse(row)]
        return sorted(rows, key=lambda row: (row.name is None, row.spans[0][0], row.number))

    def relabel(self, appearance: Appearance, name: str | None) -> None:
        appearance.current.name = name
        self.version += 1

    def rename(self, old: str, new: str) -> None:
        for appearance in self.appearances:
            if appearance.name == old:
                self.relabel(appearance, new)

    def forget(self, name: str) -> None:
        self._drop([one for one in self.appearances if one.name == name])

    def _find(
        self, run: object, glimpse: Glimpse, earlier: list[tuple[Box, Appearance]]
    ) -> Appearance:
        own = self._tracks.get((run, glimpse.track))
        own = own and own.current
        decided = glimpse.name or glimpse.stranger
        if own and own.name and glimpse.in_doubt and decided and glimpse.name != own.name:
            own = None  # the track has passed to another face
        box, there = max(earlier, key=lambda at: at[0].iou(glimpse.box), default=(None, None))
        if box and there and box.iou(glimpse.box) >= SAME_PLACE and not there.current.dropped:
            own = self._merge(own, there.current) if own else there.current
        if own is None:
            own = Appearance(next(self._numbers))
            self._appearances[own.number] = own
        self._tracks[run, glimpse.track] = own
        return own

    def _merge(self, own: Appearance, other: Appearance) -> Appearance:
        if own is other or (own.name and other.name and own.name != other.name):
            return own
        kept, gone = sorted((own, other), key=lambda one: one.number)
        for span in gone.spans:
            add_span(kept.spans, span)
        kept.name, kept.views = kept.name or gone.name, _better(gone.views, kept.views)
        gone.merged_into, gone.views = kept, None
        del self._appearances[gone.number]
        return kept

    def _make_room(self) -> None:
        """The oldest appearance joins another of that person. An unknown face is given up."""
        by_age = sorted(self.appearances, key=lambda one: one.spans[-1][1])
        counts = Counter(one.name for one in by_age)
        oldest = next((one for one in by_age if not one.name or counts[one.name] > 1), by_age[0])
        twins = [one for one in by_age if one.name and one.name == oldest.name]
        for span in oldest.spans if len(twins) > 1 else ():
            add_span(twins[1].spans, span)
        if self.live and len(twins) > 1:
            del twins[1].spans[:-MAX_SPANS]
        self._drop([oldest])

    def _drop(self, appearances: Iterable[Appearance]) -> None:
        for appearance in appearances:
            appearance.dropped, appearance.views, appearance.name = True, None, None
            del self._appearances[appearance.number]
        self._tracks = {key: one for key, one in self._tracks.items() if not one.current.dropped}
        self.version += 1


def add_span(spans: list[Span], span: Span) -> None:
    """Insert into sorted spans, and join those that it touches or nearly does."""
    start, end = span
    first = bisect.bisect_right(spans, start - SHORT_GAP, key=lambda other: other[1])
    last = bisect.bisect_left(spans, end + SHORT_GAP, key=lambda other: other[0])
    if first < last:
        start, end = min(start, spans[first][0]), max(end, spans[last - 1][1])
    spans[first:last] = [(start, end)]


def _is_more_than_glimpse(row: Seen) -> bool:
    """A nameless face in a single sample is more often a detector's slip, or half hidden."""
    return bool(row.views) and sum(end - start for start, end in row.spans) > 1.5 * SLOT


def _better(old: Views | None, new: Views | None) -> Views | None:
    """Later views are a track's better ones, unless they come from a run that saw it far away."""
    return new if new and (old is None or new.size >= 0.8 * old.size) else old


def _row(appearances: list[Appearance]) -> Seen:
    spans: list[Span] = []
    for span in sorted(span for one in appearances for span in one.spans):
        add_span(spans, span)
    kept = (one.views for one in appearances if one.views)
    views = max(kept, key=lambda views: views.size, default=None)
    return Seen(appearances[0].name, appearances[0].number, views, tuple(spans))
