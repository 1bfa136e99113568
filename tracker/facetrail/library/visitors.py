"""Returning strangers: unknown sightings that show one person, and naming them all at once."""

import contextlib
import threading
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from facetrail.core.errors import InputError
from facetrail.core.settings import Settings
from facetrail.core.threads import Thread
from facetrail.library.enroller import Enroller
from facetrail.library.enrolment.report import Report
from facetrail.library.matching import History, Progress
from facetrail.storage.sightings import Sighting, Sightings
from facetrail.storage.strangers import Strangers

_regrouping = threading.Lock()


class NoVisitorError(InputError, LookupError):
    """It has been named or has expired, or has turned out to be an earlier visitor."""


@dataclass(frozen=True)
class Visitor:
    number: int
    """Stays the same as sightings are added. If two turn out to be one, the smaller stays."""
    sightings: tuple[Sighting, ...]
    """The one stored last comes first."""

    @property
    def sources(self) -> list[str]:
        """The cameras and files that showed it."""
        return list(dict.fromkeys(sighting.source for sighting in self.sightings))

    def to_json(self) -> dict[str, Any]:
        return {"visitor": self.number, "sightings": [each.to_json() for each in self.sightings]}


class Visitors:
    """Any thread may call, but not a UI's: new sightings take a moment to group."""

    def __init__(
        self,
        enroller: Enroller,
        settings: Settings | None = None,
        progress: Progress = lambda _: None,
    ) -> None:
        self._enroller, self._settings = enroller, settings or Settings()
        database = enroller.gallery.database
        self._thread: Thread | None = None
        self._starting, self._closed = threading.Lock(), False

        def report(share: float) -> None:
            self._check_open()
            progress(share)

        self._history = History(database, enroller.identifier, report)
        self._strangers, self._sightings = Strangers(database), Sightings(database)

    @property
    def grouping(self) -> bool:
        """Whether sightings are being grouped in the background, so that more may be listed."""
        return self._thread is not None and self._thread.is_alive()

    def find(
        self, min_sightings: int = 2, limit: int | None = None, patience: float | None = None
    ) -> list[Visitor]:
        """Group the sightings that are new, and give the visitors, the most often seen first.

        That can take minutes. With `patience` it goes on in the background after this many
        seconds, and the visitors so far are given. A later call raises what it has failed of.
        """
        if patience is None:
            self._group()
        else:
            with self._starting:
                if not self.grouping:
                    self._raise_failure()
                    self._thread = Thread("grouping", self._group)
                    self._thread.start()
                thread = self._thread
            if thread:
                thread.join(patience)
        found = []
        for number in self._strangers.visitors(min_sightings)[:limit]:
            with contextlib.suppress(NoVisitorError):
                found.append(self.get(number))
        return found

    def get(self, number: int) -> Visitor:
        sightings = self._sightings.of_visitor(number) if 0 < number < 2**63 else ()
        if not sightings:
            raise NoVisitorError(f"there is no visitor {number}; list the visitors again")
        return Visitor(number, tuple(sightings))

    def name(
        self,
        number: int,
        name: str,
        without: Collection[int] = (),
        shown: Collection[int] | None = None,
    ) -> Report:
        """Give the visitor's sightings the name, and enrol their best views.

        `shown` are the ids of those that the user has seen, by default all. The group may have
        grown since, and the others get the name only if they are recognised. Those `without` show
        someone else, and stay unknown.
        """
        ids = [sighting.id for sighting in self.get(number).sightings]
        if stray := set(without) - set(ids):
            raise InputError(f"sighting {min(stray)} is not one of visitor {number}'s")
        named = set(ids if shown is None else shown) - set(without)
        ids = [sighting for sighting in ids if sighting in named]
        if not ids:
            raise InputError(f"that leaves out every sighting of visitor {number}")
        ids = self._history.best_first(ids)
        return self._enroller.name_sightings(name, ids, without, f"visitor {number}")

    def close(self) -> None:
        """Stop grouping after the batch that is under way. What is done stays."""
        self._closed = True
        if thread := self._thread:
            thread.join()

    def _group(self) -> None:
        # scikit-learn takes a second to import, which a program that never asks should not pay.
        from facetrail.library.grouping import regroup

        identifier, rate = self._enroller.identifier, self._settings.false_name_rate
        with _regrouping, contextlib.suppress(_ClosedError):
            for _ in regroup(
                self._strangers, self._history, identifier, rate, self._enroller.timelines.rank
            ):
                self._check_open()

    def _check_open(self) -> None:
        if self._closed:
            raise _ClosedError

    def _raise_failure(self) -> None:
        thread, self._thread = self._thread, None
        if thread:
            thread.check()


class _ClosedError(Exception):
    """Ends the grouping from within."""
