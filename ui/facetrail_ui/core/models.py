"""Which model set the window uses. One that the user chooses is loaded before it takes over."""

from collections.abc import Callable
from functools import partial

from facetrail.core.home import data_folder
from facetrail.recognition.calibration import calibration_for
from facetrail.recognition.fusion import FusedEmbedder
from facetrail_models.errors import DownloadError
from facetrail_models.sets import ModelSet
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.preferences import read_preferences
from facetrail_ui.core.session import Session
from facetrail_ui.core.signals import Notice, Signal
from facetrail_ui.core.workers import Job

PRETRAINED, BUILTIN = "pretrained", "builtin"


class ModelChoice:
    """`load_set` loads a set by its name or folder. `given` loads the one for this run, if any."""

    def __init__(
        self, load_set: Callable[[str], ModelSet], given: Callable[[], ModelSet] | None = None
    ) -> None:
        self.pending: str | None = None
        """The set that is being downloaded or loaded."""
        self.fallen_back = False
        """No set was chosen, and the pretrained one could not be downloaded."""
        self.changed = Signal[()]()
        self._load_set, self._given = load_set, given

    def load(self) -> ModelSet:
        """For a session to call on its loader's thread."""
        if self._given:
            return self._given()
        if chosen := read_preferences(data_folder()).models:
            return self._load_set(chosen)
        try:
            return self._load_set(PRETRAINED)
        except DownloadError:
            self.fallen_back = True
            return self._load_set(BUILTIN)

    def choose(self, session: Session, name: str) -> None:
        """If it cannot be had, or the job is cancelled, the present set stays."""

        def fetch(job: Job) -> None:
            try:
                models = self._load_set(name)
                job.step(1, 1)
                calibration_for(FusedEmbedder(models))  # refuses an embedder that cannot work
                session.post(partial(self._take_over, session, name, models))
            finally:
                session.post(partial(self._set_pending, None))

        if session.recogniser and session.recogniser.models.name == name:
            session.prefer(models=name)
        elif self.pending is None:
            self._set_pending(name)
            verb = "Downloading" if name == PRETRAINED else "Loading"
            session.jobs.start(f"{verb} the models", fetch)

    def _set_pending(self, name: str | None) -> None:
        self.pending = name
        self.changed.emit()

    def _take_over(self, session: Session, name: str, models: ModelSet) -> None:
        """Sources are opened anew, as nothing that one set has seen means anything to another."""
        session.prefer(models=name)
        feeds = list(session.feeds)
        if any(feed.recording or (isinstance(feed, FileFeed) and feed.unsaved) for feed in feeds):
            text = "The models are ready. Choose them again once your recording or edits are saved."
            session.notices.emit(Notice(text))
            return
        for feed in feeds:
            session.close_feed(feed)
        self._given, session.recogniser = lambda: models, None
        session.start_engine()
        for feed in feeds:
            session.open(feed.source)
            if isinstance(feed, FileFeed) and (file := session.file):
                file.play(feed.playing)
                file.seek(feed.position)
