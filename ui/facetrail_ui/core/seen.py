"""Who has been seen in a source, as the window lists it, and a camera's visits so far."""

import functools
import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from facetrail.core.faces import FaceView
from facetrail.identity.recogniser import Recogniser
from facetrail.recognition.template import Template
from facetrail.storage.views import pack_view, unpack_view
from facetrail.timelines.subjects import Span
from facetrail.timelines.visits import EventKind, Visit, VisitChange
from facetrail_ui.core.signals import Post

MAX_VISITS = 1000  # per camera, at up to 150 KB each; the oldest make room
JUDGED_AT_ONCE = 20  # visits; about a tenth of a second, for which the user's own tasks wait
ROUNDING = 0.0005  # s; frames are at least twice this far apart


@dataclass(frozen=True, eq=False)
class Seen:
    """A person with all their appearances, or one unknown face."""

    number: int
    """In a file, the subject's id."""
    name: str | None
    spans: tuple[Span, ...]
    """In seconds into a file, or since 1970 for a camera."""
    pictures: tuple[bytes, ...]
    """Packed views, the best first."""
    here: bool = False
    """Their visit to a camera goes on."""
    origin: Hashable = None
    """In a file, its first box. Ids move when the gallery changes, and this does not."""

    @property
    def key(self) -> Hashable:
        return self.name or self.origin or self.number

    @property
    def label(self) -> str:
        return self.name or f"Unknown {self.number}"

    @property
    def seconds(self) -> float:
        return sum(end - start for start, end in self.spans)

    def views(self) -> list[FaceView]:
        return [*map(unpack_view, self.pictures)]

    def next_start(self, after: float) -> float:
        """When they next appear, or else when they first did."""
        starts = [start for start, _ in self.spans]
        return next((start for start in starts if start > after + ROUNDING), starts[0])


@dataclass(eq=False)
class _Entry:
    number: int
    visit: Visit
    name: str | None = None
    by_hand: bool = False
    here: bool = True
    pictures: tuple[bytes, ...] = ()
    template: Template | None = None
    judged_by: object = None


class VisitLog:
    """A camera's visits, cut as the service cuts them, but held in memory only."""

    def __init__(self, post: Post) -> None:
        self.version = 0
        """Rises with every change."""
        self._post = post
        self._entries: dict[str, _Entry] = {}
        self._numbers = itertools.count(1)

    def rows(self) -> list[Seen]:
        """People first, then unknown faces, each in the order in which they came."""
        groups: dict[Hashable, list[_Entry]] = {}
        for entry in self._entries.values():
            groups.setdefault(entry.name or entry.number, []).append(entry)
        rows = [
            Seen(
                group[0].number,
                group[0].name,
                tuple((entry.visit.started, entry.visit.ended) for entry in group),
                group[-1].pictures,
                any(entry.here for entry in group),
            )
            for group in groups.values()
        ]
        return sorted(rows, key=lambda row: row.name is None)

    def relabel(self, seen: Seen, name: str | None) -> None:
        """The user's word on the visit whose pictures the row shows. It holds from then on."""
        for entry in self._entries.values():
            if entry.visit.started == seen.spans[-1][0] and seen.key in (entry.name, entry.number):
                entry.name, entry.by_hand = name, True
        self.version += 1

    def rename(self, old: str, new: str) -> None:
        for entry in self._entries.values():
            entry.name = new if entry.name == old else entry.name
        self.version += 1

    def forget(self, name: str) -> None:
        self._entries = {key: one for key, one in self._entries.items() if one.name != name}
        self.version += 1

    def add(self, changes: Sequence[VisitChange]) -> None:
        """On the feed's thread."""
        for change in changes:
            best, others = (
                tuple(pack_view(view, exact=False) for view in views if view)
                for views in ([change.view], change.others)
            )
            self._post(functools.partial(self._take, change.kind, change.visit, best, others))

    def judge(self, recogniser: Recogniser, enrolled: frozenset[str]) -> None:
        """On the worker's thread: name the past visits by the gallery as it is now."""
        judge, identifier = (recogniser, recogniser.generation, enrolled), recogniser.identifier
        entries = reversed(list(self._entries.values()))
        due = (one for one in entries if not one.here and one.judged_by != judge)
        for entry in itertools.islice(due, JUDGED_AT_ONCE):
            first, entry.judged_by = entry.judged_by is None, judge
            held = entry.name if entry.name in enrolled else None
            if (held and first) or (entry.by_hand and held == entry.name):
                continue
            if entry.template is None and entry.pictures:
                embeddings = (identifier.embed(unpack_view(each)) for each in entry.pictures)
                entry.template = functools.reduce(Template.merged, map(Template.of, embeddings))
            name = None
            if entry.template:
                verdict = identifier.identify(entry.template)
                still = verdict.closest == held and verdict.log_ratio > 0
                name = verdict.name or (held if still else None)
            self._post(functools.partial(self._take_verdict, entry, entry.name, name))

    def _take(
        self,
        kind: EventKind | None,
        visit: Visit,
        best: tuple[bytes, ...],
        others: tuple[bytes, ...],
    ) -> None:
        if visit.id not in self._entries:
            if kind is EventKind.LEFT:  # it has been forgotten
                return
            self._entries[visit.id] = _Entry(next(self._numbers), visit)
        entry = self._entries[visit.id]
        if not entry.by_hand and (visit.name or kind is EventKind.STRANGER):
            entry.name = visit.name
        entry.visit, entry.pictures = visit, (best or entry.pictures[:1]) + others
        entry.here = kind is not EventKind.LEFT
        if len(self._entries) > MAX_VISITS:
            del self._entries[min(self._entries, key=lambda key: self._entries[key].here)]
        self.version += 1

    def _take_verdict(self, entry: _Entry, before: str | None, name: str | None) -> None:
        if entry.name == before != name:
            entry.name, entry.by_hand = name, False
            self.version += 1
