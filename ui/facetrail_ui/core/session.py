"""Everything that one window has open: the store, the models, the sources and the jobs."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from facetrail.cameras.certificates import KnownCertificates
from facetrail.cameras.sources import Clip, Source
from facetrail.cameras.webcams import Webcam
from facetrail.core import samples
from facetrail.core.decisions import Verb
from facetrail.core.errors import FacetrailError
from facetrail.core.home import data_folder
from facetrail.core.threads import Thread, cores
from facetrail.identity.recogniser import Recogniser
from facetrail.library.enroller import Enroller
from facetrail.library.gallery import Gallery
from facetrail.media.address import Address
from facetrail.media.folders import people_in
from facetrail.media.outputs import check_outputs
from facetrail.storage.folder import OWN_FILES
from facetrail_models.sets import ModelSet
from facetrail_ui.core.camera import CameraFeed, attached_webcams
from facetrail_ui.core.feed import Feed
from facetrail_ui.core.labelling import Labelling
from facetrail_ui.core.photo_import import enrol_people
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.preferences import change_preferences, read_preferences
from facetrail_ui.core.roster import Roster
from facetrail_ui.core.signals import Notice, Post, Signal
from facetrail_ui.core.wording import describe_error
from facetrail_ui.core.workers import Job, Jobs, Worker

MAX_SOURCES = 16
RECENT_ADDRESSES = 8
CLOSE_WAIT = 0.9  # s


class Session:
    """`load_models` and `find_webcams` are called on other threads. Close it when done."""

    def __init__(
        self,
        post: Post,
        load_models: Callable[[], ModelSet],
        threads: int | None = None,
        find_webcams: Callable[[], list[Webcam]] = attached_webcams,
    ) -> None:
        self.post: Post = lambda call: post(lambda: self.closed or call())
        self.closed = False
        self.threads, self.cores = threads or 1, threads or cores()
        self.folder = data_folder()
        self.preferences = read_preferences(self.folder)
        self.recogniser: Recogniser | None = None
        self.failure: str | None = None
        """Why the store or the models could not be opened."""
        self.feeds: list[Feed] = []
        self.selected: Feed | None = None
        self.webcams: list[Webcam] | None = None
        """None until the first search has ended."""
        self.notices = Signal[Notice]()
        self.engine_changed = Signal[()]()
        self.feeds_changed = Signal[()]()
        """Which are open, which is selected, or the state of any."""
        self.preferences_changed = Signal[()]()
        self.webcams_changed = Signal[()]()
        self.ticked = Signal[()]()
        """The window emits it a few times a second, for what changes too often to announce."""
        self.worker = Worker(self.post, self.notices)
        self.jobs = Jobs(self.post, self.notices)
        self._reader = Worker(self.post, self.notices)
        self.roster = Roster(self.worker, self._reader, self.notices)
        self.labelling = Labelling(self)
        self._load_models, self._find_webcams = load_models, find_webcams
        self._last_file: FileFeed | None = None
        self._retired: list[Feed] = []
        self._writers: list[threading.Thread] = []
        self._helpers: dict[str, Thread] = {}
        self._loaded: Recogniser | None = None
        self._sample_people = people_in(samples.PEOPLE)
        self.ticked.connect(self._check_recogniser)
        for signal in (self.ticked, self.feeds_changed, self.engine_changed):
            signal.connect(self._follow_files)
        for signal in (self.ticked, self.feeds_changed, self.roster.changed):
            signal.connect(self.labelling.follow)
        self.worker.polls.append(self._judge_visits)
        self.roster.changed.connect(self._drop_forgotten)
        self.start_engine()

    @property
    def file(self) -> FileFeed | None:
        """The one that playback acts on: the file selected last."""
        files = [feed for feed in self.feeds if isinstance(feed, FileFeed)]
        return self._last_file if self._last_file in files else next(reversed(files), None)

    @property
    def camera(self) -> CameraFeed | None:
        """The one to enrol from: the selected camera, or else an open webcam, or else any."""
        cameras = self._cameras()
        cameras.sort(key=lambda feed: (feed is not self.selected, isinstance(feed.source, Address)))
        return cameras[0] if cameras else None

    @property
    def usual_webcam(self) -> Webcam | None:
        """The one used last, or else the first."""
        webcams = sorted(self.webcams or [], key=lambda one: one.name != self.preferences.webcam)
        return webcams[0] if webcams else None

    @property
    def sample_people_missing(self) -> bool:
        """The sample clip is on show, and none of its people is enrolled."""
        on_show = self.file is not None and self.file.path == samples.CLIP
        return on_show and not any(map(self.roster.find, self._sample_people))

    @property
    def undoable(self) -> str | None:
        """The latest decision since the window opened, by any program, or else the file's."""
        own = self.file and self.file.cast.timeline and self.file.cast.timeline.undoable
        recent = self.roster.recent
        if self._merged_last():
            return Verb.MERGE
        return own.verb if own and (not recent or recent.id == own.key) else recent and recent.kind

    def undo(self) -> None:
        if camera := self._merged_last():
            camera.seen.undo_merge()
            self.notices.emit(Notice("Undid the merge."))
            camera.changed.emit()
        elif self.file and self.file.cast.timeline:
            self.file.cast.undo()
        else:
            self.worker.change(lambda: self.roster.undo_recent() or "There is nothing to undo.")

    def start_engine(self) -> None:
        """Open the store and load the models, in the background. It may be tried again."""
        self.failure = None
        self.engine_changed.emit()
        self._help("loader", self._load)

    def look_for_webcams(self, *, start: bool = False) -> None:
        """With `start`, one is opened if nothing else is open by then."""

        def found(webcams: list[Webcam]) -> None:
            if webcams != self.webcams:
                self.webcams = webcams
                self.webcams_changed.emit()
            if start and not self.feeds and (webcam := self.usual_webcam):
                self.open(webcam)

        def search() -> None:
            try:
                self.post(partial(found, self._find_webcams()))
            except BaseException as error:
                if self.webcams is None:  # said once, though the search is repeated
                    text = f"Webcams cannot be listed. {describe_error(error)}"
                    self.post(partial(self.notices.emit, Notice(text, problem=True)))
                self.post(partial(found, []))

        self._help("webcams", search)

    def open(self, source: Source, *, instead_of: Feed | None = None) -> None:
        """Add a source to the grid, or select it if it is there."""
        if instead_of:
            self.close_feed(instead_of)
        if feed := next((feed for feed in self.feeds if feed.source == source), None):
            self.select(feed)
            return
        if len(self.feeds) >= MAX_SOURCES:
            text = f"At most {MAX_SOURCES} sources can be open. Close one first."
            self.notices.emit(Notice(text, problem=True))
            return
        feed = FileFeed(self, source) if isinstance(source, Clip) else CameraFeed(self, source)
        feed.changed.connect(self.feeds_changed.emit)
        self.feeds.append(feed)
        self.select(feed)
        feed.thread.start()
        if isinstance(source, Webcam):
            self.prefer(webcam=source.name)
        elif isinstance(source, Address) and "…" not in source.shown:
            recent = dict.fromkeys([source.shown, *self.preferences.addresses])
            self.prefer(addresses=tuple(recent)[:RECENT_ADDRESSES])

    def trust(self, address: Address) -> None:
        """Accept the certificate that a camera was refused for. Its feed then connects."""

        def accept() -> str:
            KnownCertificates(self.folder).accept(address)
            return f"Accepted the new certificate of {address.host}."

        self.worker.change(accept)

    def add_sample_people(self) -> None:
        self.add_people(self._sample_people)

    def add_people(self, people: dict[str, list[Path]], left_out: Sequence[str] = ()) -> None:
        self.jobs.start("Adding people", partial(enrol_people, self.roster, people, left_out))

    def select(self, feed: Feed | None) -> None:
        if feed is not self.selected:
            self.selected = feed
            self._last_file = feed if isinstance(feed, FileFeed) else self._last_file
            self.feeds_changed.emit()

    def close_feed(self, feed: Feed) -> None:
        if feed in self.feeds:
            self.feeds.remove(feed)
            if feed is self.selected:
                self.selected = self.feeds[-1] if self.feeds else None
            feed.stop()
            self._retired = [old for old in self._retired if old.running] + [feed]
            self.feeds_changed.emit()

    def prefer(self, **changes: object) -> None:
        """Change preferences. They apply at once, and are saved."""
        before, after = self.preferences, self.preferences.model_copy(update=changes)
        if after == before:
            return
        self.preferences = after
        if self.recogniser and after.tracking != before.tracking:
            self.worker.run(partial(self._configure, self.recogniser))
        if self.roster.gallery or not self.failure:
            self.worker.run(partial(change_preferences, self.folder, changes))
        self.preferences_changed.emit()

    def save(self, title: str, path: Path, work: Callable[[Path, Job], Notice]) -> None:
        """Start a job that writes a file."""
        if self.may_write(path):
            job = self.jobs.start(title, partial(work, path))
            self._writers = [*filter(threading.Thread.is_alive, self._writers), job.thread]

    def may_write(self, path: Path) -> bool:
        """False, with a notice, for a file that is being played or recorded, or is our own data."""
        recorded = [feed.recording.path for feed in self.feeds if feed.recording]
        inputs = [feed.path for feed in self.feeds if isinstance(feed, FileFeed)]
        try:
            check_outputs([*recorded, path], [*inputs, *map(self.folder.joinpath, OWN_FILES)])
        except FacetrailError as error:
            self.notices.emit(Notice(describe_error(error), problem=True))
            return False
        return True

    def close(self) -> None:
        """End every thread. Only those that write files or the store are awaited however long."""
        if self.closed:
            return
        self.closed, deadline = True, time.monotonic() + CLOSE_WAIT
        feeds, jobs = [*self.feeds, *self._retired], self.jobs.running
        for feed in feeds:
            feed.stop()
        for job in jobs:
            job.cancel()
        self.roster.thumbnails.clear()
        self.worker.stop()
        self._reader.stop()
        threads = [feed.thread for feed in feeds] + [job.thread for job in jobs]
        for helper in (*threads, *self._helpers.values()):
            helper.join_by(deadline)
        encoders = [thread for feed in feeds for thread in feed.encoders]
        for thread in [self.worker.thread, self._reader.thread, *self._writers, *encoders]:
            thread.join()
        if self._loaded:
            self._loaded.close()
        if self.roster.gallery:
            self.roster.gallery.close()

    def _help(self, name: str, work: Callable[[], object]) -> None:
        """Start a thread for work that cannot be interrupted, unless the last one still runs."""
        if name not in self._helpers or not self._helpers[name].is_alive():
            self._helpers[name] = Thread(name, work)
            self._helpers[name].start()

    def _load(self) -> None:
        """On the loader's thread."""
        try:
            if self._loaded:  # it has failed
                self._loaded.close()
            gallery = self.roster.gallery = self.roster.gallery or Gallery(self.folder)
            models = self._load_models()
            if self.closed:
                return
            recogniser = self._loaded = Recogniser(models, gallery, self.preferences.tracking)
            self._configure(recogniser)
        except BaseException as error:
            self.post(partial(self._fail, describe_error(error)))
        else:
            if self.closed:
                recogniser.close()
            self.post(partial(self._begin, recogniser))

    def _configure(self, recogniser: Recogniser) -> None:
        """Naming and enrolment both follow the preferences. Not for the interface thread."""
        settings, gallery = self.preferences.tracking, self.roster.gallery
        assert gallery
        recogniser.configure(settings)
        self.roster.enroller = Enroller(recogniser.models, gallery, settings, recogniser.identifier)

    def _cameras(self) -> list[CameraFeed]:
        return [feed for feed in self.feeds if isinstance(feed, CameraFeed)]

    def _merged_last(self) -> CameraFeed | None:
        """The camera whose rows were merged after the log's latest decision, which lacks that."""
        since = self.roster.recent.time if self.roster.recent else 0.0
        merged = [(e.seen.merges[-1][0], e) for e in self._cameras() if e.seen.merges]
        when, camera = max(merged, key=lambda each: each[0], default=(0.0, None))
        return camera if when > since else None

    def _follow_files(self) -> None:
        for feed in self.feeds:
            if isinstance(feed, FileFeed) and feed.opened_as:
                feed.cast.follow(feed.opened_as)

    def _judge_visits(self) -> None:
        """On the worker's thread."""
        if (recogniser := self.recogniser) and (gallery := self.roster.gallery):
            for camera in self._cameras():
                camera.seen.judge(recogniser, gallery)

    def _drop_forgotten(self) -> None:
        for camera in self._cameras():
            self.worker.run(camera.tracks)

    def _check_recogniser(self) -> None:
        """Nothing else would notice its death while no video plays."""
        try:
            if self.recogniser:
                self.recogniser.check()
        except FacetrailError as error:
            self._fail(describe_error(error))

    def _fail(self, message: str) -> None:
        self.failure, self.recogniser = message, None
        for camera in self._cameras():
            camera.seen.start_afresh()
        self.engine_changed.emit()

    def _begin(self, recogniser: Recogniser) -> None:
        self.worker.run(partial(self._configure, recogniser))  # they may have changed meanwhile
        self.recogniser = recogniser
        self.engine_changed.emit()
