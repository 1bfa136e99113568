"""Labelling many faces at once: which rows are marked, and the faces to confirm for one person."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import PurePath
from typing import Protocol

from facetrail.core.decisions import Verb
from facetrail.core.errors import InputError
from facetrail.core.results import FrameResult, TrackedFace
from facetrail.core.wording import counted
from facetrail.identity.tracklets import KEPT_VIEWS
from facetrail.library.matching import photos_of
from facetrail.library.ranking import UNLIKELY, Confirmation
from facetrail.library.suggestions import Suggestions
from facetrail.recognition.fusion import Embedding
from facetrail.storage.browsing import Browser
from facetrail.storage.sightings import Sighting
from facetrail.storage.views import unpack_view
from facetrail.timelines.timeline import Timeline, check_apart
from facetrail_models.arrays import Image
from facetrail_ui.core.camera import CameraFeed
from facetrail_ui.core.cast import same_face
from facetrail_ui.core.feed import Feed, FeedOwner
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.roster import summarise
from facetrail_ui.core.seen import Seen
from facetrail_ui.core.signals import Notice, Signal
from facetrail_ui.core.wording import describe_error


class LabellingHost(FeedOwner, Protocol):
    feeds: list[Feed]


class Labelling:
    """All of it runs on the interface thread. An answer counts at once, and is stored later."""

    def __init__(self, host: LabellingHost) -> None:
        self.feed: Feed | None = None
        """None is the history: all stored sightings."""
        self.looking = False
        """The history is being searched."""
        self.person: str | None = None
        """Whose faces in that feed are on offer. None while the grid is closed."""
        self.faces: list[tuple[Seen, float]] = []
        """With their log-odds, the likeliest first."""
        self.changed = Signal[()]()
        self.marks_changed = Signal[()]()
        self._host = host
        self._marked: set[tuple[Feed, object]] = set()
        self._state: object = None
        self._photos: dict[str, list[Embedding]] = {}
        self._photos_of: object = None
        self._said: list[tuple[str, Sequence[Seen], bool]] = []
        """Of cameras' rows and stored sightings, until it is stored."""
        self._search: object = None

    def mark(self, rows: Sequence[tuple[Feed, Seen]]) -> None:
        """Have these rows' boxes stand out."""
        self._marked = {(feed, seen.key) for feed, seen in rows}
        self.marks_changed.emit()

    def is_marked(self, feed: Feed, face: TrackedFace, number: int | None) -> bool:
        return (feed, face.name or number) in self._marked

    def numbers(self, feed: Feed, result: FrameResult) -> dict[int, int]:
        """By their ids, the numbers of the faces' rows. An analysis may not have come so far."""
        if isinstance(feed, CameraFeed):
            return {face.id: feed.seen.number_of(face.id) for face in result.faces}
        shown = feed.cast.shown if isinstance(feed, FileFeed) else None
        known = shown.faces_at(result.frame.time) if shown else ()
        pairs = ((face, same_face(known, face.box)) for face in result.faces)
        return {face.id: same.id for face, same in pairs if same}

    def open(self, feed: Feed | None, person: str) -> None:
        self.feed, self.person, self.faces = feed, person, []
        self._rank()

    def close(self) -> None:
        self.feed, self.person, self.faces, self._search = None, None, [], None
        self.changed.emit()

    def follow(self) -> None:
        """Catch up with the feed and the gallery. Call it often."""
        if self.feed and (self.feed not in self._host.feeds or self.feed.covering):
            self.close()
        elif self.person and self._state != self._state_now():
            if self.person in self.people():
                self._rank(keep_order=True)
            else:
                self.close()

    def people(self) -> list[str]:
        """Those whose faces can be on offer: who is in the feed, and who else is like someone."""
        if not self.feed:
            return [each.name for each in self._host.roster.people]
        rows = self.feed.seen.rows()
        names = [*(row.name for row in rows), *(row.closest for row in rows)]
        names += [self.person] if self._host.roster.find(self.person or "") else []
        return [name for name in dict.fromkeys(names) if name]

    def picture(self, seen: Seen) -> Image | None:
        roster = self._host.roster
        return (
            roster.sighting(seen.number)
            if seen.where
            else roster.thumbnails.of_packed(seen.pictures)
        )

    def answer(self, rows: Sequence[Seen], *, accepted: bool) -> bool:
        """These faces on offer are the person, or are not: one decision. False if it cannot be."""
        feed, name = self.feed, self.person or ""
        if feed:
            return self._answer(feed, _timeline_of(feed), rows, name, accepted=accepted)

        def store() -> Notice:
            report = Suggestions(self._host.roster.ready).answer(
                name, [r.number for r in rows], accepted
            )
            said = f"{'Named' if accepted else 'Left unknown:'} {counted(len(rows), 'sighting')}"
            more = report.named_sightings - len(rows)
            return Notice(f"{said}, and {more:,} more by recognition." if more > 0 else f"{said}.")

        self._store(store, (name, rows, accepted))
        gone, self.looking = {row.number for row in rows}, True
        self._offer([each for each in self.faces if each[0].number not in gone])
        return True

    def namer(self, feed: Feed, rows: Sequence[Seen]) -> Callable[[str], object]:
        """Names these rows as they are now, whatever happens while the name is typed."""
        return partial(self._answer, feed, _timeline_of(feed), rows, accepted=True)

    def merge(self, feed: Feed, rows: Sequence[Seen]) -> None:
        """If several have names, the first one's holds."""
        shown, numbers = _timeline_of(feed), [row.number for row in rows]
        outcome = f"{_listed(rows)} are now one person."
        if not self._can_be_one(feed, shown, rows):
            return
        if isinstance(feed, FileFeed) and shown:
            feed.cast.edit(shown, lambda timeline: timeline.merged(*numbers), outcome)
        elif name := next((row.name for row in rows if row.name), None):
            self.namer(feed, [row for row in rows if row.name != name])(name)
        elif isinstance(feed, CameraFeed):
            feed.seen.merge(rows)
            feed.changed.emit()
            self._host.notices.emit(Notice(outcome))

    def _answer(
        self, feed: Feed, shown: Timeline | None, rows: Sequence[Seen], name: str, *, accepted: bool
    ) -> bool:
        known = self._host.roster.find(name)
        name = known.name if known else name.strip()
        if accepted and not self._can_be_one(feed, shown, rows):
            return False
        outcome = f"{_listed(rows)} {'are' if rows[1:] else 'is'}{' not' * (not accepted)} {name}."
        if isinstance(feed, CameraFeed):
            self._answer_for_camera(feed, rows, name, accepted, outcome)
        elif isinstance(feed, FileFeed) and shown:
            numbers, decide = (
                [r.number for r in rows],
                Timeline.named if accepted else Timeline.refused,
            )
            said = Confirmation(name, [*map(shown.subject, numbers)], accepted)
            feed.cast.edit(shown, lambda timeline: decide(timeline, numbers, name), outcome, said)
        if feed is self.feed:
            self._rank()
        return True

    def _answer_for_camera(
        self, feed: CameraFeed, rows: Sequence[Seen], name: str, accepted: bool, outcome: str
    ) -> None:
        """Its visits are not stored, so the log gets only the photos and the word itself."""
        host, roster = self._host, self._host.roster

        def store() -> Notice:
            key, added, details = None, tuple[int, ...](), tuple[str, ...]()
            if accepted:
                views = [*map(unpack_view, _best_pictures(rows))]
                wrong = next((row.name for row in rows if row.name not in (None, name)), None)
                enrol = (
                    partial(roster.ready.correct_to, wrong) if wrong else roster.ready.enrol_views
                )
                report = enrol(name, views)
                if not (report.lesson or roster.ready.gallery.person(name)):
                    return summarise([report])
                key, added, details = report.lesson, report.added, summarise([report]).details
            key = key or roster.note(Verb.NAME if accepted else Verb.NOT_THIS_PERSON, name)
            feed.seen.attach(rows, key, added)
            if recogniser := host.recogniser:
                feed.seen.judge(recogniser, roster.ready.gallery)
            return Notice(outcome, details=details)

        self._store(store, (name, rows, accepted))

    def _store(self, store: Callable[[], Notice], said: tuple[str, Sequence[Seen], bool]) -> None:
        def done(notice: Notice) -> None:
            self._said.remove(said)
            self._host.notices.emit(notice)
            if self.person:
                self._rank(keep_order=self.feed is not None)

        self._said.append(said)
        self._host.worker.run(store, done, lambda text: done(Notice(text, problem=True)))

    def _can_be_one(self, feed: Feed, shown: Timeline | None, rows: Sequence[Seen]) -> bool:
        try:
            if isinstance(feed, CameraFeed):
                feed.seen.check_apart(rows)
            elif shown:
                check_apart([shown.subject(row.number) for row in rows])
        except InputError as error:
            self._host.notices.emit(Notice(describe_error(error), problem=True))
            return False
        return True

    def _state_now(self) -> object:
        version = self.feed and self.feed.seen.version
        return version, self._host.roster.revision, id(self._photos)

    def _rank(self, *, keep_order: bool = False) -> None:
        """Faces should not move under the user's hand, unless they answer or new ones come."""
        feed, person, self._state = self.feed, self.person or "", self._state_now()
        self.looking, self._search = False, None
        if isinstance(feed, CameraFeed):
            self._offer(self._faces_at_camera(feed, person), keep_order=keep_order)
        elif isinstance(feed, FileFeed):
            self._offer(feed.cast.faces_like(person), keep_order=keep_order)
        else:
            self._search_history(person, keep_order=keep_order)

    def _search_history(self, person: str, *, keep_order: bool) -> None:
        def search() -> list[tuple[Seen, float]]:
            enroller = self._host.roster.ready
            found = dict(Suggestions(enroller).likely(person))
            stored = Browser(enroller.gallery.database).these([*found])
            rows = {each.sighting.id: _stored(each.sighting) for each in stored}
            return [(rows[id], odds) for id, odds in found.items() if id in rows]

        def take(faces: list[tuple[Seen, float]]) -> None:
            if self._search is search and not self._said:
                self.looking = False
                self._offer(faces, keep_order=keep_order)

        def fail(text: str) -> None:
            if self._search is search:
                take([])
                self._host.notices.emit(Notice(text, problem=True))

        self.looking, self._search = True, search
        self._host.worker.run(search, take, fail)
        self.changed.emit()

    def _offer(self, faces: list[tuple[Seen, float]], *, keep_order: bool = False) -> None:
        places = {seen.number: place for place, (seen, _) in enumerate(self.faces)}
        if keep_order and all(seen.number in places for seen, odds in faces if odds > UNLIKELY):
            faces.sort(key=lambda each: places.get(each[0].number, len(places)))
        self.faces = faces
        self.changed.emit()

    def _faces_at_camera(self, feed: CameraFeed, person: str) -> list[tuple[Seen, float]]:
        def take(photos: list[Embedding]) -> None:
            self._photos = {person: photos}
            self.follow()

        if not (enroller := self._host.roster.enroller):
            return []
        if self._photos_of != (wanted := (person, self._host.roster.revision)):
            read = partial(photos_of, enroller.gallery, person, enroller.identifier)
            self._photos_of = wanted
            self._host.worker.run(read, take, lambda _: None)
        yes, no = (
            [row for name, rows, said in self._said if (name, said) == (person, it) for row in rows]
            for it in (True, False)
        )
        photos = self._photos.get(person, [])
        return feed.seen.faces_like(person, enroller.identifier, photos, yes, no)


def _stored(sighting: Sighting) -> Seen:
    source = PurePath(sighting.source).name
    day = time.strftime("%d %b", time.localtime(sighting.started))
    where = source if sighting.recording_id else f"{day} · {sighting.source}"
    return Seen(sighting.id, None, ((sighting.started, sighting.ended),), (), where=where)


def _timeline_of(feed: Feed) -> Timeline | None:
    return feed.cast.timeline if isinstance(feed, FileFeed) else None


def _best_pictures(rows: Sequence[Seen]) -> list[bytes]:
    """Each row's best comes before any row's second best."""
    ranked = sorted((rank, each) for row in rows for rank, each in enumerate(row.pictures))
    return [picture for _, picture in ranked[:KEPT_VIEWS]]


def _listed(rows: Sequence[Seen]) -> str:
    return f"{len(rows)} faces" if rows[2:] else " and ".join(row.label for row in rows)
