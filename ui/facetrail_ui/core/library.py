"""The videos that the store knows or that were open lately, and where a person appears."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from facetrail.core import samples
from facetrail.core.errors import InputError
from facetrail.core.wording import counted
from facetrail.library.gallery import Gallery
from facetrail.media.fingerprints import sampled
from facetrail.storage.recordings import Recording, Recordings
from facetrail.storage.sightings import Sighting
from facetrail.storage.snapshots import Kind, Snapshots
from facetrail_models.arrays import Image
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.session import Session
from facetrail_ui.core.signals import Signal
from facetrail_ui.core.wording import clock, time_of_day

PAGE = 50  # entries read at a time; several screens full
RECENT_FILES = 10
NAMES_SHOWN = 2

MISSING = "Moved or deleted"
CHANGED = "Changed since it was kept"


@dataclass(frozen=True)
class LibraryEntry:
    """A video, or one appearance in a video or before a camera."""

    title: str
    detail: str
    path: Path | None
    """None for a camera's sighting."""
    recording: Recording | None = None
    sighting: int | None = None
    """Whose picture stands for it."""
    moment: float | None = None
    """Seconds into the video at which it opens."""
    problem: str = ""

    @property
    def key(self) -> object:
        return self.path if self.moment is None else self.sighting


class Library:
    """It reads the store on the worker's thread, a page at a time, and only while it is active."""

    def __init__(self, session: Session) -> None:
        self.entries: list[LibraryEntry] = []
        self.person: str | None = None
        """Whose appearances are listed. None lists the videos."""
        self.typed = ""
        self.loading = False
        self.changed = Signal[()]()
        self._session = session
        self._rest: Iterator[LibraryEntry] | None = None
        self._active = False
        self._noted: set[FileFeed] = set()
        self._state: object = None
        session.feeds_changed.connect(self._note_recent)
        session.worker.polls.append(self._poll)

    def activate(self, active: bool) -> None:
        self._active = active
        self.reload()

    def show(self, person: str | None, typed: str = "") -> None:
        """Only what has every typed word in its path, or in its camera's name."""
        self.person, self.typed = person, typed
        self._start(PAGE)

    def reload(self) -> None:
        self._start(max(len(self.entries), PAGE))

    def load_more(self) -> None:
        if self._rest and not self.loading:
            self._read(self._rest, PAGE, self.entries)

    def picture(self, entry: LibraryEntry) -> Image | None:
        roster, key = self._session.roster, entry.sighting
        if key is None or roster.gallery is None:
            return None
        return roster.thumbnails.get(("sighting", key), partial(roster.gallery.sightings.view, key))

    def find_file(self, entry: LibraryEntry, done: Callable[[Path | None, str], object]) -> None:
        """`done` gets what there is to play now, if anything, and what is wrong with it."""
        gallery = self._session.roster.gallery

        def find() -> tuple[Path | None, str]:
            if entry.path is None:
                clips = gallery and Snapshots(gallery.database)
                return clips.path(entry.sighting or 0, Kind.CLIP) if clips else None, ""
            if _is_missing(entry.path, entry.recording):
                return None, MISSING
            same = not entry.recording or entry.recording.fingerprint.startswith(
                sampled(entry.path)
            )
            return entry.path, "" if same else CHANGED

        self._session.worker.run(find, lambda found: done(*found))

    def relink(self, entry: LibraryEntry, path: Path, done: Callable[[], object]) -> None:
        """Say where a missing video is now. Another video is refused."""
        session, recording = self._session, entry.recording

        def move(_: object) -> None:
            if recording:  # this reads the whole file
                if not recording.is_in(path):
                    raise InputError(f"{path.name} is not the video that was kept as {entry.title}")
                session.roster.ready.timelines.register(path, lambda _: recording.parts)
            session.post(partial(self._forget_recent, entry.path))
            session.post(done)

        session.jobs.start(f"Checking {path.name}", move)

    def remove(self, entry: LibraryEntry) -> None:
        """From the recent files and, with its faces and edits, from the store."""
        session, gallery, path = self._session, self._session.roster.gallery, entry.path
        self._forget_recent(path)
        if entry.recording and gallery and path:
            for feed in list(session.feeds):
                if isinstance(feed, FileFeed) and feed.path.resolve() == path:
                    session.close_feed(feed)

            def erase() -> str:
                Recordings(gallery.database).remove([path])
                return f"Removed {path.name} from the library."

            session.worker.change(erase)

    def _note_recent(self) -> None:
        """Once a file has turned out to be a video."""
        session = self._session
        playing = [feed for feed in session.feeds if isinstance(feed, FileFeed) and feed.opened_as]
        new, self._noted = [feed for feed in playing if feed not in self._noted], set(playing)
        for path in (feed.path.resolve() for feed in new):
            ours = path == samples.CLIP.resolve() or path.is_relative_to(session.folder.resolve())
            with contextlib.suppress(UnicodeError):  # a name that is not text cannot be saved
                if not ours and str(path).encode():
                    recent = dict.fromkeys([str(path), *session.preferences.recent_files])
                    session.prefer(recent_files=tuple(recent)[:RECENT_FILES])

    def _forget_recent(self, path: Path | None) -> None:
        recent = self._session.preferences.recent_files
        self._session.prefer(recent_files=tuple(each for each in recent if Path(each) != path))

    def _start(self, count: int) -> None:
        session, gallery = self._session, self._session.roster.gallery
        if gallery and self._active:
            words, recent = tuple(self.typed.casefold().split()), session.preferences.recent_files
            if self.person is None:
                self._read(videos(gallery, [*map(Path, recent)], words), count, [])
            else:
                self._read(appearances(gallery, self.person, words), count, [])

    def _read(self, source: Iterator[LibraryEntry], count: int, before: list[LibraryEntry]) -> None:
        def read() -> list[LibraryEntry]:
            return list(itertools.islice(source, count)) if source is self._rest else []

        def take(page: list[LibraryEntry]) -> None:
            if source is self._rest:
                self.entries, self.loading = before + page, False
                self._rest = source if len(page) == count else None
                self.changed.emit()

        self._rest, self.loading = source, True
        self._session.worker.run(read, take)

    def _poll(self) -> None:
        """On the worker's thread. Other programs index and name too."""
        session, gallery = self._session, self._session.roster.gallery
        if gallery and self._active:
            stored = gallery.revision(), Recordings(gallery.database).progress()
            if (state := (stored, session.preferences.recent_files)) != self._state:
                self._state = state
                session.post(self.reload)


def videos(
    gallery: Gallery, recent: Sequence[Path], words: tuple[str, ...]
) -> Iterator[LibraryEntry]:
    """The recent ones first, and then the others that the store has, the latest first."""
    recordings = Recordings(gallery.database)
    for path in dict.fromkeys([*recent, *recordings.paths()]):
        if not _has_words(str(path), words):
            continue
        recording, detail, cover = recordings.at(path), "Opened lately, and not kept", None
        if recording:
            cast = recordings.cast(recording.id)
            names, cover = [name for name, _ in cast if name], cast[0][1] if cast else None
            detail = ", ".join(names[:NAMES_SHOWN]) or ("Nobody named" if cast else "No faces")
            if len(names) > NAMES_SHOWN:
                detail += f" and {counted(len(names) - NAMES_SHOWN, 'other')}"
            if len(recording.done) < recording.parts:
                detail = "Only partly indexed"
        problem = MISSING if _is_missing(path, recording) else ""
        yield LibraryEntry(path.name, detail, path, recording, cover, problem=problem)


def appearances(gallery: Gallery, name: str, words: tuple[str, ...]) -> Iterator[LibraryEntry]:
    """In videos by file and time, and then before cameras, the latest first."""
    recordings = Recordings(gallery.database)
    stored = gallery.sightings.recorded(person=name), gallery.sightings.find(person=name)
    wanted = (each for each in itertools.chain(*stored) if _has_words(each.source, words))
    for key, sightings in itertools.groupby(wanted, lambda each: each.recording_id):
        recording = recordings.get(key) if key else None
        missing = recording and _is_missing(recording.path, recording)
        for sighting in sightings:
            yield _appearance(sighting, recording, MISSING if missing else "")


def _appearance(sighting: Sighting, recording: Recording | None, problem: str) -> LibraryEntry:
    if recording is None:
        detail = f"Camera  ·  {time_of_day(sighting.started)}"
        return LibraryEntry(sighting.source, detail, None, None, sighting.id, 0.0)
    path, span = recording.path, f"{clock(sighting.started)} – {clock(sighting.ended)}"
    return LibraryEntry(path.name, span, path, recording, sighting.id, sighting.started, problem)


def _is_missing(path: Path, recording: Recording | None) -> bool:
    return bool(recording and recording.replaced) or not os.path.isfile(path)  # noqa: PTH113


@lru_cache(1)  # a source's sightings come in a row
def _has_words(text: str, words: tuple[str, ...]) -> bool:
    return all(word in text.casefold() for word in words)
