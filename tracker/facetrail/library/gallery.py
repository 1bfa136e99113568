"""The people in a data folder, and what can be done to them without recognising anyone."""

import contextlib
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from facetrail.core.decisions import Verb
from facetrail.core.errors import InputError, StoreError
from facetrail.core.names import clean_name
from facetrail.storage import erasing, people
from facetrail.storage.cameras import POSTERS
from facetrail.storage.decisions import DecisionLog
from facetrail.storage.photos import PhotoStore
from facetrail.storage.retention import expire
from facetrail.storage.sightings import Sightings

if TYPE_CHECKING:
    from facetrail.library.repository import TimelineRepository
    from facetrail_models.sets import ModelSet

log = logging.getLogger(__name__)


class NameTakenError(InputError):
    """A rename would make two people one."""


class Gallery(PhotoStore):
    """The people in a data folder: by default `FACETRAIL_HOME`, or the platform's.

    Any thread may call. Close it, or use it in a `with` block. Names are matched whatever their
    letter case, Unicode form, spaces, and kind of apostrophe or hyphen. Opening it erases the
    sightings that have expired, unless the caller sees to their `expiry`.
    """

    def __init__(self, folder: str | Path | None = None, *, expiry: bool = True) -> None:
        super().__init__(folder)
        self.decisions, self.sightings = DecisionLog(self.database), Sightings(self.database)
        if expiry:
            expire(self.database)

    def rename(
        self, old: str, new: str, merge: bool = False, timelines: "TimelineRepository | None" = None
    ) -> str | None:
        """Give a person another name. If someone has it, `merge` makes the two one person.

        That is a decision, whose id is returned for `Enroller.undo`. The saved videos that show
        them are judged again by `timelines`, or else with the models on this machine.
        """
        new = clean_name(new)
        with self.changing() as db:
            person, other = self.enrolled(old), self.person(new)
            if other is None or other.id == person.id:
                people.set_name(db, person.id, new)
                return None
            if not merge:
                raise NameTakenError(f"'{other.name}' is already enrolled")
            key = self.decisions.append(Verb.MERGE, other.name, merged=person.id)
            people.follow_merges(db)
            self.drop_twins(other.id, key)
            self.sightings.drop_strangers(self.decisions.settle(key))
        self._refresh(timelines)
        return key

    def erase_sighting(
        self, sighting_id: int, timelines: "TimelineRepository | None" = None
    ) -> None:
        """With the photos that were made of it. The rest of its visit is not stored either."""
        from facetrail.library.packing import is_under  # timelines are slow to import

        with self.changing(self.database.writing(erasing=True)) as db:
            photos = erasing.cut_from(db, self.sightings.get(sighting_id).id, is_under)
            erasing.erase_sightings(db, [sighting_id])
            self.sightings.drop_strangers(erasing.erase_photos(db, photos, keep_people=False))
        self._refresh(timelines)

    def forget(self, name: str, models: "ModelSet | None" = None) -> str:
        """Erase a person from the files: photos, vectors, decisions, sightings and events.

        Their name goes last, so if it is interrupted it can be run again. It is returned as it
        was spelled. The models, by default those on this machine, look for their face in other
        people's corrections. Nothing tells whom a poster shows, so all are unlearnt.
        """
        with self.database.reading() as db:
            person = people.existing_id(db, name, "people")
            name, of_others = (
                people.name_of(db, person) or name,
                erasing.corrections_of_others(db, person),
            )
        theirs = [photo for photo, surely in of_others.items() if surely]
        if unsure := sorted(of_others.keys() - theirs):
            from facetrail.library.matching import photos_showing  # these are slow to import
            from facetrail_models.sets import load_models

            theirs += photos_showing(self, name, unsure, models or load_models(download=False))
        for transaction in self.database.erasing():
            with self.changing(transaction) as db:
                if erasing.forget_some(db, person, theirs):
                    db.execute("DELETE FROM settings WHERE key = ?", (POSTERS,))
                    break
        try:
            if not self.database.scrub():
                log.warning("The store is written anew once the disk has room for that.")
        except OSError as error:
            raise StoreError(
                f"'{name}' is forgotten, but traces may stay in the files until "
                f"facetrail next opens them ({error})"
            ) from error
        return name

    def _refresh(self, timelines: "TimelineRepository | None") -> None:
        """Only a video's timeline can tell how a change of names parts or joins its sightings."""
        from facetrail.storage.recordings import Recordings  # these are slow to import

        if Recordings(self.database).stale():
            from facetrail.library.repository import TimelineRepository
            from facetrail_models.sets import load_models

            with contextlib.suppress(StoreError):  # they stay marked, and are only a cache
                (timelines or TimelineRepository(load_models(download=False), self)).refresh_stale()
