"""Strangers who return in the stored sightings, which `serve` and `index` collect."""

from collections.abc import Collection

from facetrail.core.wording import counted
from facetrail.library.matching import Progress
from facetrail.library.visitors import Visitor, Visitors
from facetrail.storage.sightings import Sighting
from facetrail.storage.strangers import Strangers
from facetrail_models.arrays import Image
from facetrail_ui.core.session import Session
from facetrail_ui.core.signals import Notice, Signal
from facetrail_ui.core.workers import Job

LISTED = 200  # the most often seen


class VisitorList:
    def __init__(self, session: Session) -> None:
        self.visitors: list[Visitor] | None = None
        """None until the first search has ended."""
        self.changed = Signal[()]()
        self._session = session
        self._search: Job | None = None

    def refresh(self) -> None:
        session = self._session

        def find(job: Job) -> None:
            any_stored = Strangers(session.roster.ready.gallery.database).exist()
            engine = self._engine(lambda share: job.step(share, 1))
            found = engine.find(limit=LISTED) if any_stored else []
            session.post(lambda: self._take(found))

        if session.recogniser and self._search not in session.jobs.running:
            self._search = session.jobs.start("Looking for visitors", find)

    def portrait(self, sighting: Sighting) -> Image | None:
        return self._session.roster.sighting(sighting.id)

    def name(self, visitor: Visitor, typed: str, without: Collection[Sighting] = ()) -> None:
        """`without` are the visitor's sightings that show someone else."""

        def enrol() -> Notice:
            struck, shown = [one.id for one in without], [one.id for one in visitor.sightings]
            report = self._engine().name(visitor.number, typed, struck, shown=shown)
            self._session.post(self.refresh)
            named = counted(len(visitor.sightings) - len(without), "sighting")
            text = f"Visitor {visitor.number} is now {report.name}, in {named}."
            return Notice(text, details=tuple(note.text for note in report.notes))

        self._session.worker.run(enrol, self._session.notices.emit)

    def _engine(self, progress: Progress = lambda _: None) -> Visitors:
        return Visitors(self._session.roster.ready, self._session.preferences.tracking, progress)

    def _take(self, visitors: list[Visitor]) -> None:
        self.visitors = visitors
        self.changed.emit()


def typical_sighting(visitor: Visitor) -> Sighting:
    """The longest, which has had the most chances of a good view."""
    return max(visitor.sightings, key=lambda sighting: sighting.ended - sighting.started)
