"""Who has been seen in a source, as the window lists it, and a camera's visits so far."""

import functools
import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from facetrail.core.decisions import Ruling, Verb
from facetrail.core.faces import FaceView
from facetrail.identity.recogniser import Recogniser
from facetrail.library.enrolment.report import Report
from facetrail.library.gallery import Gallery
from facetrail.recognition.identifier import Identifier, Verdict
from facetrail.recognition.template import Template
from facetrail.storage.decisions import NAMING
from facetrail.storage.views import pack_view, unpack_view
from facetrail.timelines.subjects import Span
from facetrail.timelines.visits import EventKind, Visit, VisitChange
from facetrail_ui.core.signals import Post

MAX_VISITS = 1000  # per camera, at up to 150 KB each; the oldest make room
JUDGED_AT_ONCE = 20  # visits; about a tenth of a second, for which the user's own tasks wait
ROUNDING = 0.0005  # s; frames are at least twice this far apart

_NAMING = EventKind.IDENTIFIED, EventKind.NAME_CHANGED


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
    visit: str | None = None
    """The one that the pictures are of."""

    @property
    def key(self) -> Hashable:
        return self.name or self.number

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
    """As it was last derived."""
    decisions: tuple[str, ...] = ()
    """The ids of the user's on it."""
    photos: set[int] = field(default_factory=set)
    """All that a name for it has rested on."""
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
        self._forgotten: set[str] = set()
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
                group[-1].visit.id,
            )
            for group in groups.values()
        ]
        return sorted(rows, key=lambda row: row.name is None)

    def attach(self, seen: Seen, report: Report) -> None:
        """A decision is about the visit whose pictures the row shows."""
        for entry in self._entries.values():
            if report.lesson and entry.visit.id == seen.visit:
                entry.decisions += (report.lesson,)
                entry.photos.update(report.added)

    def add(self, changes: Sequence[VisitChange]) -> None:
        """On the feed's thread."""
        for change in changes:
            best, others = (
                tuple(pack_view(view, exact=False) for view in views if view)
                for views in ([change.view], change.others)
            )
            self._post(functools.partial(self._take, change.kind, change.visit, best, others))

    def judge(self, recogniser: Recogniser, gallery: Gallery) -> None:
        """On the worker's thread: derive the names, by the gallery and the log as they are now."""
        basis, judged = (recogniser, recogniser.generation, gallery.revision()), 0
        for entry in reversed(list(self._entries.values())):
            state = basis, entry.visit.known_as, entry.here, entry.decisions
            if entry.judged_by != state and judged < JUDGED_AT_ONCE:
                entry.judged_by, judged = state, judged + 1
                name = _resolve(entry, recogniser.identifier, gallery)
                forgotten = not name and bool(gallery.forgotten(entry.photos.copy()))
                self._post(functools.partial(self._take_name, entry, name, forgotten))

    def _take(
        self,
        kind: EventKind | None,
        visit: Visit,
        best: tuple[bytes, ...],
        others: tuple[bytes, ...],
    ) -> None:
        if visit.id in self._forgotten or visit.follows in self._forgotten:
            self._forgotten.add(visit.id)
            return
        if visit.id not in self._entries:
            self._entries[visit.id] = _Entry(next(self._numbers), visit)
        entry = self._entries[visit.id]
        if visit.name and kind in _NAMING and not entry.decisions:  # sooner than `judge` can say
            entry.name, entry.judged_by = visit.name, None
        entry.photos.update(
            [visit.known_as.photo] if visit.known_as and visit.known_as.photo else []
        )
        entry.visit, entry.pictures = visit, (best or entry.pictures[:1]) + others
        entry.here = kind is not EventKind.LEFT
        if len(self._entries) > MAX_VISITS:
            del self._entries[min(self._entries, key=lambda key: self._entries[key].here)]
        self.version += 1

    def _take_name(self, entry: _Entry, name: str | None, forgotten: bool) -> None:
        if forgotten:
            self._entries.pop(entry.visit.id, None)
            self._forgotten.add(entry.visit.id)
        self.version += forgotten or name != entry.name
        entry.name = name


def _resolve(entry: _Entry, identifier: Identifier, gallery: Gallery) -> str | None:
    """As a stored sighting is named: by the user, by its track, or else by its pictures."""
    if entry.template is None and entry.pictures and not entry.here:
        embeddings = (identifier.embed(unpack_view(each)) for each in entry.pictures)
        entry.template = functools.reduce(Template.merged, map(Template.of, embeddings))
    verdict = identifier.identify(entry.template) if entry.template else Verdict()
    known = entry.visit.known_as
    matched = [each for each in (known and known.photo, verdict.name and verdict.photo) if each]
    entry.photos.update(matched)
    owners = {p.id: p.name for p in gallery.photos_among(matched) if not p.counter_example}
    said = gallery.decisions.standing(entry.decisions)
    ruling = Ruling[str].of((Verb.NAME if e.kind == NAMING else Verb.UNKNOWN, e.name) for e in said)
    return ruling.resolve(
        owners[p] for p in matched if p in owners and owners[p] not in verdict.ruled_out
    )
