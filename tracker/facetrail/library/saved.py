"""Saves a video's timeline with the user's edits, and opens it again, also after a move."""

import uuid
import weakref
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from facetrail.core.settings import Settings
from facetrail.identity.clustering import Cluster
from facetrail.library.archive import Archive, as_edit, continued, digest
from facetrail.library.enroller import Enroller
from facetrail.library.model_rank import grade
from facetrail.library.packing import unpack_boxes
from facetrail.library.projection import Stays
from facetrail.media.fingerprints import packet_checksums
from facetrail.recognition.identifier import Identifier
from facetrail.storage.gallery import Gallery, drop_if_unused, person_id
from facetrail.storage.recordings import Recording, Recordings
from facetrail.storage.timelines import StoredEdit, TimelineRows
from facetrail.timelines.analysis import Analysis
from facetrail.timelines.decisions import Edit
from facetrail.timelines.timeline import Timeline
from facetrail_models.sets import ModelSet

# Another program may edit a timeline, or forget someone in it, while this one holds it. So `save`
# has to know which stored edits its caller has seen, and under which id.
_Place = tuple[Path, int]  # a store, and a recording in it
_ids = weakref.WeakKeyDictionary[Edit, tuple[_Place, str]]()
_seen = defaultdict[_Place, set[str]](set)


def saved_edits(gallery: Gallery, path: str | Path) -> tuple[Edit, ...]:
    """Those of this video, wherever it was then, and also if it has grown since."""
    recordings, path = Recordings(gallery.database), Path(path).resolve()
    found = recordings.holding(path)
    if found is None and recordings.any_edited():
        found = next(iter(continued(recordings, path, packet_checksums(path))), None)
    return _edits(gallery, found)[0] if found else ()


class SavedTimelines:
    """Any thread may call, but not a UI's. `identifier` spares enrolment loading the gallery.

    Only `save` writes. A saved video counts as indexed: `index --remove` erases it.
    """

    def __init__(
        self,
        models: ModelSet,
        gallery: Gallery,
        identifier: Identifier,
        settings: Settings | None = None,
    ) -> None:
        self._models, self._gallery, self._identifier = models, gallery, identifier
        self._settings = settings or Settings()
        self._archive = Archive(models, gallery, settings)
        self._judged = weakref.WeakKeyDictionary[Analysis, tuple[str, tuple[Cluster, ...]]]()

    def open(self, path: str | Path) -> Timeline | None:
        """None unless all of the video has been analysed with these models and settings."""
        path = Path(path).resolve()
        found = self._archive.recordings.holding(path)
        if not found or found.recipe != self._archive.recipe or len(found.done) < found.parts:
            return None
        named_by, timeline = self._archive.named_by, self._archive.timeline(found)
        self._judged[timeline.analysis] = named_by, timeline.clusters
        return self._edited(timeline, found)

    def edits(self, path: str | Path) -> tuple[Edit, ...]:
        return saved_edits(self._gallery, path)

    def with_edits(self, path: str | Path, timeline: Timeline) -> Timeline:
        """A fresh analysis of the video with its saved edits, and those that can be redone."""
        path = Path(path).resolve()
        found = self._archive.recordings.holding(path)
        return self._edited(timeline, found) if found else replace(timeline, edits=self.edits(path))

    def save(self, path: str | Path, timeline: Timeline, *, enrol: bool = False) -> Timeline:
        """Store a whole video's timeline and its sightings, and give it as the store has it now.

        With `enrol`, a face that has been named by hand is enrolled. Its photos go again when it
        loses the name, and so do the names that they have spread. An analysis by better models
        stays, and takes only the edits.
        """
        archive, ours = self._archive, grade(self._models, self._settings.detector)
        recording = archive.register(Path(path), lambda _: 1)
        named_by, timeline = self._current(timeline)
        with self._gallery.database.writing():
            changed, released = self._put_edits(recording, timeline)
            if as_good := ours >= recording.grade:
                now = archive.recordings.get(recording.id) or recording
                if (now.analysis, now.recipe) != (digest(timeline.analysis), archive.recipe):
                    archive.replace_analysis(recording, timeline.analysis, ours)
                archive.show(recording, timeline, named_by)
        if not as_good:
            archive.refresh(recording.id)
        if changed:
            self._teach(recording, self._edited(timeline, recording), enrol)
            with self._gallery.database.writing() as db:
                for name in released:
                    drop_if_unused(db, name)
        if changed and named_by != archive.named_by:  # it has named or enrolled someone
            return self.save(path, self._edited(timeline, recording))
        return self._edited(timeline, recording)

    def _current(self, timeline: Timeline) -> tuple[str, Timeline]:
        """It is linked and named again only if the gallery has changed."""
        analysis, named_by = timeline.analysis, self._archive.named_by
        if self._judged.get(analysis, (None,))[0] != named_by:
            self._judged[analysis] = named_by, self._archive.judged(analysis).clusters
        return named_by, replace(timeline, clusters=self._judged[analysis][1])

    def _edited(self, timeline: Timeline, recording: Recording) -> Timeline:
        edits, undone = _edits(self._gallery, recording)
        return replace(timeline, edits=edits, undone_edits=undone)

    def _put_edits(self, recording: Recording, timeline: Timeline) -> tuple[bool, set[str]]:
        """Says whether the edits have changed, and which names they held before."""
        place = self._gallery.database.path, recording.id
        with self._gallery.database.writing() as db:
            rows = TimelineRows(db, recording.id)
            stored = {each.id: each for each in rows.edits()}
            wanted = []
            for undone, edits in (False, timeline.edits), (True, timeline.undone_edits):
                for edit in edits:
                    where, key = _ids.get(edit, (None, ""))
                    if where != place:
                        key, anchors = uuid.uuid4().hex, edit.anchors.tobytes()
                        wanted.append(StoredEdit(key, undone, edit.kind, anchors, edit.name))
                    elif key in stored:
                        wanted.append(stored[key]._replace(undone=undone))
            unseen = [each for each in stored.values() if each.id not in _seen[place]]
            wanted = unseen + wanted
            if wanted == list(stored.values()):
                return False, set()
            lessons = {key: rows.remove_edit(key) for key in stored}
            for each in wanted:
                rows.add_edit(each, person_id(db, each.name), lessons.get(each.id))
        return True, {each.name for each in stored.values() if each.name}

    def _teach(self, recording: Recording, timeline: Timeline, enrol: bool) -> None:
        """Keep the photos that were enrolled from this video true to its names."""
        with self._gallery.database.reading() as db:
            photos = TimelineRows(db, recording.id).taught_photos()
        if not photos and not enrol:
            return
        stays, wrong, taught = Stays(timeline), [], set()
        for photo, name, anchor in photos:
            stay = stays.at(unpack_boxes(anchor))
            if stay and stay.subject.by_hand and stay.subject.name == name:
                taught.add(stay.subject)
            else:
                wrong.append(photo)
        enroller = Enroller(self._models, self._gallery, self._settings, self._identifier)
        enroller.remove_photos(wrong)
        for subject in timeline.subjects if enrol else ():
            if subject.by_hand and subject not in taught:
                enroller.enrol_subject(subject, recording)


def _edits(gallery: Gallery, recording: Recording) -> tuple[tuple[Edit, ...], tuple[Edit, ...]]:
    """Those in force, and those that have been undone."""
    place = gallery.database.path, recording.id
    with gallery.database.reading() as db:
        stored = TimelineRows(db, recording.id).edits()
    edits = {as_edit(each): each for each in stored}
    _ids.update({edit: (place, each.id) for edit, each in edits.items()})
    _seen[place].update(each.id for each in stored)
    return (
        tuple(edit for edit, each in edits.items() if not each.undone),
        tuple(edit for edit, each in edits.items() if each.undone),
    )
