"""Who has been seen in a source, as the window lists it, and a camera's visits so far."""

import functools
import itertools
import time
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from facetrail.core.decisions import Ruling, Verb
from facetrail.core.errors import InputError
from facetrail.core.faces import FaceView
from facetrail.identity.recogniser import Recogniser
from facetrail.library.gallery import Gallery
from facetrail.library.matching import MAY_SHOW
from facetrail.library.ranking import OFFERED, closest_enrolled, rank_faces
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.identifier import Identifier, Verdict
from facetrail.recognition.template import Template
from facetrail.storage.decisions import NAMING
from facetrail.storage.views import pack_view, unpack_view
from facetrail.timelines.subjects import Span
from facetrail.timelines.visits import ABSENCE, EventKind, Visit, VisitChange
from facetrail_ui.core.signals import Post

MAX_VISITS = 1000  # per camera, at up to 150 KB each; the oldest make room
JUDGED_AT_ONCE = 20  # visits; about a tenth of a second, for which the user's own tasks wait
COMPARED = 20  # of a person's visits, the latest, say what they look like today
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
    visits: tuple[str, ...] = ()
    """The ids of those."""
    closest: str | None = None
    """Whom an unknown face is most like."""
    moment: float | None = None
    """When a file shows it best."""
    where: str = ""
    """For a stored sighting, whose id is its number: the day and camera, or the file."""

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

    @property
    def best_moment(self) -> float:
        return self.spans[0][0] if self.moment is None else self.moment

    def is_at(self, moment: float) -> bool:
        return any(start <= moment + ROUNDING < end for start, end in self.spans)

    def next_start(self, after: float) -> float:
        """When they next appear, or else when they first did."""
        starts = [start for start, _ in self.spans]
        return next((start for start in starts if start > after + ROUNDING), starts[0])


@dataclass(eq=False)
class _Entry:
    tracked: int
    """The number of the tracker's face, which may come back for several visits."""
    visit: Visit
    name: str | None = None
    """As it was last derived, like the next two."""
    closest: str | None = None
    refused: frozenset[str] = frozenset()
    decisions: tuple[str, ...] = ()
    """The ids of the user's on it."""
    photos: set[int] = field(default_factory=set)
    """All that a name for it has rested on."""
    here: bool = True
    pictures: tuple[bytes, ...] = ()
    template: Template | None = None
    embedded: tuple[bytes, ...] = ()
    """The pictures that the template was made of."""
    same_as: "_Entry | None" = None
    """Another visit that surely shows this face, though the tracker had forgotten it."""
    apart: int | None = None
    """A number of its own, if it does not look like the face whose id it has taken over."""
    judged_by: object = None

    @property
    def number(self) -> int:
        return self.apart or self.tracked


class VisitLog:
    """A camera's visits, cut as the service cuts them, but held in memory only."""

    def __init__(self, post: Post) -> None:
        self.version = 0
        """Rises with every change."""
        self.merges: list[tuple[float, list[int]]] = []
        """When the user made one of the rows with these numbers. Only this list knows of it."""
        self._post = post
        self._entries: dict[str, _Entry] = {}
        self._forgotten: set[str] = set()
        self._numbers: dict[int, int] = {}
        """By the tracker's ids. Each is that id, unless it has been given before."""
        self._given: set[int] = set()
        self._rows: tuple[int, list[Seen]] = 0, []
        self._row_numbers: dict[int, int] = {}

    def rows(self) -> list[Seen]:
        """Those who are here, in the order in which they came. Then the last to have left."""
        if self._rows[0] != self.version:
            self._row_numbers, groups = self._joined(), dict[Hashable, list[_Entry]]()
            for entry in self._entries.values():
                groups.setdefault(entry.name or self._row_numbers[entry.number], []).append(entry)
            rows = [_row(self._row_numbers[group[0].number], group) for group in groups.values()]
            rows.sort(key=lambda r: (0, r.spans[-1][0]) if r.here else (1, -r.spans[-1][1]))
            self._rows = self.version, rows
        return self._rows[1]

    def number_of(self, face: int) -> int:
        """That of the row which the tracker's face has, or is about to get."""
        self.rows()
        if face not in self._numbers:
            self._numbers[face] = self._fresh(face)
        own = (
            e.number for e in self._entries.values() if e.here and e.tracked == self._numbers[face]
        )
        number = max(own, default=self._numbers[face])
        return self._row_numbers.get(number, number)

    def start_afresh(self) -> None:
        """The tracker is about to give its ids again."""
        self._numbers.clear()

    def attach(self, rows: Iterable[Seen], decision: str, photos: Collection[int] = ()) -> None:
        """A decision in the log is about these rows' visits, and has made these photos."""
        for entry in self._entries_of(rows):
            entry.decisions += (decision,)
            entry.photos.update(photos)

    def merge(self, rows: Sequence[Seen]) -> None:
        self.merges.append((time.time(), [row.number for row in rows]))
        self.version += 1

    def undo_merge(self) -> None:
        self.merges.pop()
        self.version += 1

    def check_apart(self, rows: Sequence[Seen]) -> None:
        """Raise unless they can all be one person."""
        for one, other in itertools.combinations(rows, 2):
            if _together(self._entries_of([one]), self._entries_of([other])):
                raise InputError(
                    f"{one.label} and {other.label} cannot be one person: they were here together"
                )

    def faces_like(
        self,
        name: str,
        identifier: Identifier,
        photos: Sequence[Embedding],
        accepted: Sequence[Seen],
        rejected: Sequence[Seen],
    ) -> list[tuple[Seen, float]]:
        """As `CastRanking.faces_like`, but by the face alone: a camera may run for days."""
        entries = self._entries.values()
        own = [each for each in entries if each.name == name][-COMPARED:]
        own += self._entries_of(accepted)
        others = [each for each in entries if name in each.refused] + self._entries_of(rejected)
        settled, faces = {*own, *others}, {}
        for row in (row for row in self.rows() if not row.name):
            group = self._entries_of([row])
            templates = [each.template for each in group if each.template]
            if templates and settled.isdisjoint(group) and not _together(group, own):
                faces[row] = Template.joined(templates).embedding
        odds = rank_faces(
            identifier, [*faces.values()], [*photos, *_faces(own)], _faces(others[-COMPARED:])
        )
        return sorted(zip(faces, odds.tolist(), strict=True), key=lambda e: -e[1])[:OFFERED]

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
        identifier, entries = recogniser.identifier, list(self._entries.values())
        for entry in sorted(entries, key=lambda each: (not each.decisions, -each.visit.started)):
            state = basis, entry.visit.known_as, entry.here, entry.decisions, entry.pictures
            if entry.judged_by != state and judged < JUDGED_AT_ONCE:
                entry.judged_by, judged = state, judged + 1
                if (pictures := entry.pictures) != entry.embedded:
                    faces = (Template.of(identifier.embed(unpack_view(each))) for each in pictures)
                    entry.template = Template.joined(faces)
                    entry.embedded, found = pictures, _earlier(entry, entries, identifier)
                    self._post(functools.partial(self._take_earlier, entry, *found))
                now = _resolved(entry, identifier, gallery)
                forgotten = not now.name and bool(gallery.forgotten(entry.photos.copy()))
                self._post(functools.partial(self._take_name, entry, now, forgotten))

    def _fresh(self, wish: int) -> int:
        self._given.add(number := max(self._given) + 1 if wish in self._given else wish)
        return number

    def _entries_of(self, rows: Iterable[Seen]) -> list[_Entry]:
        return [self._entries[id] for row in rows for id in row.visits if id in self._entries]

    def _joined(self) -> dict[int, int]:
        """For each number, the least of all those that are one face."""
        groups = {each.number: {each.number} for each in self._entries.values()}
        alike = [[e.number, e.same_as.number] for e in self._entries.values() if e.same_as]
        for numbers in (*alike, *(numbers for _, numbers in self.merges)):
            whole = set[int]().union(*(groups.get(number, ()) for number in numbers))
            groups |= dict.fromkeys(whole, whole)
        return {number: min(group) for number, group in groups.items()}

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
        entry = self._entries.setdefault(visit.id, _Entry(0, visit))
        if not entry.tracked or visit.face != entry.visit.face:
            self._numbers[visit.face] = self._numbers.get(visit.face) or self._fresh(visit.face)
            entry.tracked = self._numbers[visit.face]
        if visit.name and kind in _NAMING and not entry.decisions:  # sooner than `judge` can say
            entry.name, entry.judged_by = visit.name, None
        entry.photos.update(
            [visit.known_as.photo] if visit.known_as and visit.known_as.photo else []
        )
        entry.visit, entry.pictures = visit, (best or entry.pictures[:1]) + others
        entry.here = kind is not EventKind.LEFT
        if len(self._entries) > MAX_VISITS:
            self._drop(min(self._entries.values(), key=lambda each: each.here))
        self.version += 1

    def _take_earlier(self, entry: _Entry, same: _Entry | None, mistaken: bool) -> None:
        entry.same_as = same if same and same.visit.id in self._entries else None
        entry.apart = (entry.apart or self._fresh(entry.tracked)) if mistaken else None
        self.version += 1

    def _take_name(self, entry: _Entry, now: _Entry, forgotten: bool) -> None:
        if forgotten:
            self._drop(entry)
            self._forgotten.add(entry.visit.id)
        entry.name, entry.closest, entry.refused = now.name, now.closest, now.refused
        self.version += 1

    def _drop(self, entry: _Entry) -> None:
        self._entries.pop(entry.visit.id, None)
        for each in self._entries.values():
            each.same_as = None if each.same_as is entry else each.same_as


def _row(number: int, group: Sequence[_Entry]) -> Seen:
    group = sorted(group, key=lambda entry: (entry.here, entry.visit.started))
    # A person's pictures are of their latest visit, since a correction is about that one.
    best = group[-1] if group[-1].name else max(group, key=_quality)
    refused = any(best.closest in each.refused for each in group)
    return Seen(
        number,
        best.name,
        tuple((entry.visit.started, entry.visit.ended) for entry in group),
        best.pictures or group[-1].pictures,
        group[-1].here,
        tuple(entry.visit.id for entry in group),
        None if best.name or refused else best.closest,
    )


def _quality(entry: _Entry) -> float:
    return entry.template.embedding.quality if entry.template else -1.0


def _faces(entries: Iterable[_Entry]) -> list[Embedding]:
    return [each.template.embedding for each in entries if each.template]


def _together(some: Sequence[_Entry], others: Sequence[_Entry]) -> bool:
    """An open visit is seldom reported, but its face cannot have been gone for long."""
    lately = time.time() - ABSENCE

    def end(entry: _Entry) -> float:
        return max(entry.visit.ended, lately) if entry.here else entry.visit.ended

    pairs = itertools.product(some, others)
    return any(max(a.visit.started, b.visit.started) < min(end(a), end(b)) for a, b in pairs)


def _earlier(
    entry: _Entry, entries: Sequence[_Entry], identifier: Identifier
) -> tuple[_Entry | None, bool]:
    """The unknown visit that surely shows this face, and whether its id is another face's."""
    since = entry.visit.started
    there = {e.number for e in entries if e is not entry and (e.here or e.visit.ended >= since)}
    gone = [e for e in entries if e.template and not e.name and e.number not in there]
    if entry.name or not (gone := [each for each in gone if each is not entry]):
        return None, False
    (rates,) = identifier.false_match_rates(_faces([entry]), _faces(gone))
    sure = rates.min() * len(gone) <= identifier.settings.false_name_rate
    lenders = rates[[each.number == entry.tracked for each in gone]]
    mistaken = entry.visit.unsure and len(lenders) > 0 and lenders.min() > MAY_SHOW
    return gone[int(rates.argmin())] if sure else None, bool(mistaken)


def _resolved(entry: _Entry, identifier: Identifier, gallery: Gallery) -> _Entry:
    """As a stored sighting is named: by the user, by its track, or once over by its pictures."""
    verdict = identifier.identify(entry.template) if entry.template else Verdict()
    known, by_pictures = entry.visit.known_as, verdict.name and not entry.here and verdict.photo
    matched = [each for each in (known and known.photo, by_pictures) if each]
    entry.photos.update(matched)
    owners = {p.id: p.name for p in gallery.photos_among(matched) if not p.counter_example}
    said = gallery.decisions.standing(entry.decisions)
    ruling = Ruling[str].of(
        (Verb.NAME if each.kind == NAMING else Verb.NOT_THIS_PERSON, each.name) for each in said
    )
    name = ruling.resolve(
        owners[p] for p in matched if p in owners and owners[p] not in verdict.ruled_out
    )
    return replace(entry, name=name, closest=closest_enrolled(verdict), refused=ruling.refused)
