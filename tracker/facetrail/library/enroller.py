"""Enrols people and takes the user's decisions, and brings the history into line with both."""

import contextlib
import functools
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from facetrail.core.decisions import Verb
from facetrail.core.errors import InputError
from facetrail.core.faces import FaceView
from facetrail.core.geometry import Box
from facetrail.core.names import clean_name
from facetrail.core.picture import Picture
from facetrail.core.settings import Settings
from facetrail.core.workers import Workers
from facetrail.identity.tracklets import KEPT_VIEWS
from facetrail.library.deciding import Views, Writer, writing
from facetrail.library.enrolment.folders import sources_by_person
from facetrail.library.enrolment.reading import to_read
from facetrail.library.enrolment.report import Note, Report
from facetrail.library.enrolment.selection import Selection, Selector, check_file_count
from facetrail.library.gallery import Gallery
from facetrail.library.naming import Rematcher
from facetrail.library.repository import TimelineRepository
from facetrail.media.photos import AnyPicture
from facetrail.recognition.identifier import Identifier
from facetrail.storage.decisions import LogEntry, NoDecisionError, Target, kind_of
from facetrail.storage.photos import Origin
from facetrail.storage.recordings import Recording
from facetrail.storage.sightings import NoSightingError
from facetrail.storage.views import unpack_view
from facetrail.timelines.analysis import Rows
from facetrail.timelines.decisions import Decision, hits
from facetrail.timelines.timeline import Timeline
from facetrail_models.sets import ModelSet


class Enroller:
    """Each call is stored whole or not at all. Any thread may call.

    An enrolment also names the unknown sightings that match it. What the user says of a face that
    they point at is a decision, which `undo` takes back with the names that it has spread.

    A source that cannot be used raises nothing: the report has a note on it. Pass a running
    recogniser's `identifier` to spare loading the gallery again.
    """

    def __init__(
        self,
        models: ModelSet,
        gallery: Gallery,
        settings: Settings | None = None,
        identifier: Identifier | None = None,
    ) -> None:
        self.models, self.gallery, self._log = models, gallery, gallery.decisions
        self.selector = Selector(models, gallery, settings or Settings(), identifier)
        self.identifier = self.selector.identifier
        self.timelines = TimelineRepository(models, gallery, settings, self.identifier)
        rematcher = Rematcher(gallery, self.timelines)
        self._writing = functools.partial(writing, gallery, self.selector, rematcher)

    def enrol_folder(self, folder: str | Path, threads: int | None = None) -> list[Report]:
        """One person for each subfolder or file. What is left out of the folder is logged."""
        return list(self.enrol_people(sources_by_person(folder), threads=threads))

    def enrol_files(
        self,
        name: str,
        paths: AnyPicture | Iterable[AnyPicture],
        progress: Callable[[], object] = lambda: None,
        threads: int | None = None,
    ) -> Report:
        """From one or more photos and videos of one person. `progress` is called after each."""
        one = isinstance(paths, str | bytes | np.ndarray) or not isinstance(paths, Iterable)
        files = list(cast(Iterable[AnyPicture], [paths] if one else paths))
        (report,) = self.enrol_people({name: files}, progress, threads)
        return report

    def enrol_people(
        self,
        people: Mapping[str, Sequence[AnyPicture]],
        progress: Callable[[], object] = lambda: None,
        threads: int | None = None,
    ) -> Generator[Report, None, None]:
        """Each report comes once its person is stored. Files are read on `threads` cores or all."""
        for name, paths in people.items():
            check_file_count(clean_name(name), paths)
        with Workers(self.selector.reader.file, threads) as workers:
            results = workers.map([item for paths in people.values() for item in to_read(paths)])
            for name, paths in people.items():
                files = []
                for _ in paths:
                    files.append(next(results))
                    progress()
                yield self._enrol(self.selector.from_files(name, files))

    def enrol_photos(self, name: str, pictures: Mapping[str, Picture]) -> Report:
        """From pictures in memory, each under a label for the notes."""
        return self._enrol(self.selector.from_pictures(name, pictures))

    def enrol_face(
        self, name: str, picture: Picture, box: Box, label: str = "the picture"
    ) -> Report:
        """From the face that the user has marked in a picture."""
        return self.enrol_views(name, [self.selector.picked(picture, box, label)], label)

    def enrol_views(
        self, name: str, views: Sequence[FaceView], label: str = "the picture"
    ) -> Report:
        """From views of a face that the user has pointed at, such as a track's."""
        return self._decide(name, None, dict.fromkeys(views, Origin(Path(label).name)), label)

    def correct(self, name: str, views: FaceView | Sequence[FaceView]) -> Report:
        """It is not the person's face. Their photos that show it go, with the names they gave."""
        views = [views] if isinstance(views, FaceView) else views
        return self._decide(None, self.gallery.enrolled(name).name, dict.fromkeys(views, Origin()))

    def correct_to(
        self, wrong: str, name: str, views: Sequence[FaceView], label: str = "the picture"
    ) -> Report:
        """The face is not `wrong`'s but `name`'s. Refused if no view is good enough to enrol."""
        origins = dict.fromkeys(views, Origin(Path(label).name))
        return self._decide(name, self.gallery.enrolled(wrong).name, origins, label)

    def name_sighting(self, sighting_id: int, name: str | None) -> Report:
        """Its view joins the right person, and counts against the wrong one. None is "nobody"."""
        wrong, label = self.gallery.sightings.get(sighting_id).name, f"sighting {sighting_id}"
        return self._decide(name, wrong, self._views([sighting_id]), label, [sighting_id])

    def name_sightings(
        self, name: str, ids: Sequence[int], without: Collection[int], label: str
    ) -> Report:
        """Name them, and enrol the first few. Those `without` only do not get the name.

        They do not count against the person: one may be a true picture that the user was unsure of.
        """
        report = self._decide(name, None, self._views(ids[:KEPT_VIEWS]), label, ids, [*without])
        return replace(report, named_sightings=report.named_sightings + len(ids))

    def refuse_sightings(self, name: str, ids: Sequence[int]) -> Report:
        """These unknown sightings are not the person. No picture of them joins the gallery."""
        name, verb = self.gallery.enrolled(name).name, Verb.NOT_THIS_PERSON
        with self._writing() as writer:
            key = self._log.append(kind_of(verb), name, self._log.on_sightings(verb, name, ids))
            writer.settle(key)
        return Report(name, lesson=key)

    def save(
        self,
        path: str | Path,
        timeline: Timeline,
        *,
        enrol: bool = False,
        notes: list[Note] | None = None,
    ) -> Timeline:
        """Keep a whole video's analysis, append its new decisions, and give it as it now stands.

        With `enrol`, the faces that have been named by hand are enrolled. `notes` is told of photos
        that are in the way of a correction.
        """
        recording, notes = (
            self.timelines.keep(Path(path), timeline.analysis),
            [] if notes is None else notes,
        )
        with self._writing() as writer:
            store, saved = self.gallery.database.path, self.timelines.keys(recording)
            last = {each.key: each for each in timeline.log}  # what a decision is listed as
            for decision in timeline.unsaved(store):
                if (key := decision.key) in saved:
                    writer.set_undone(key, decision.undone)
                elif not decision.is_from(store):  # or else it has been erased since
                    self._log.append(kind_of(last[key].verb), last[key].name, key=key)
                    notes += self._append(writer, decision, timeline, recording, enrol)
            for subject in timeline.subjects if enrol else ():
                if (said := subject.named_by) and said.name and self._lacks_photos(said.key):
                    # What has joined the subject since may leave it again, by an undo.
                    named = [each.anchors for each in timeline.log if each.key == said.key]
                    own = subject.boxes[hits(np.concatenate(named), subject.boxes)]
                    views = _portraits(timeline, own, recording)
                    name = self._log.standing([said.key])[0].name or said.name
                    selection = self.selector.from_views(name, [*views], recording.path.name)
                    writer.add_photos(selection, views, said.key)
        return self.timelines.current(recording.path, timeline)

    def remove_photos(self, ids: Collection[int]) -> None:
        """Photos or counter-examples, and with them the names that rest on them."""
        with self._writing(erasing=True) as writer:
            writer.remove_photos([*ids])

    def undo(self, lesson_id: str | None = None) -> LogEntry:
        """Take back a `Report.lesson`, or the latest decision, with all that followed from it."""
        with self._writing() as writer:
            found = self._log.standing([lesson_id]) if lesson_id else self._log.latest(1)
            if not found:
                raise NoDecisionError(
                    "that can no longer be undone" if lesson_id else "there is nothing to undo"
                )
            writer.set_undone(found[0].id, True)
        return found[0]

    def _enrol(self, selection: Selection) -> Report:
        before = self.gallery.sightings.count(selection.report.name)
        with self._writing() as writer:
            report = writer.add_photos(selection, {})
        return self._counted(report, before)

    def _decide(
        self,
        name: str | None,
        wrong: str | None,
        views: Views,
        label: str = "",
        sightings: Sequence[int] = (),
        without: Sequence[int] = (),
    ) -> Report:
        """These views and sightings show `name`, or else nobody, and had the name `wrong`."""
        selection = name is not None and self.selector.from_views(clean_name(name), [*views], label)
        if selection and not (report := selection.report).enrolled:
            if sightings and not self.gallery.person(report.name):
                raise InputError(
                    f"{report.notes[0].text}; enrol {report.name} from a better one first"
                )
            if not sightings and wrong:
                raise InputError(f"{report.notes[0].text}, so nothing was changed")
            if not sightings:
                return report
        name, verb = (selection.report.name, Verb.NAME) if selection else (None, Verb.UNKNOWN)
        with self._writing() as writer:
            targets = self._log.on_sightings(verb, name, sightings)
            struck = self._log.on_sightings(Verb.NOT_THIS_PERSON, name, without)
            key = self._log.append(kind_of(verb), name or wrong, [*targets, *struck])
            for target in targets:
                writer.withdraw_contradicted(key, target, against=True)
            report = writer.add_photos(selection, views, key) if selection else Report(wrong or "")
            target = next(iter(targets), Target(verb, name))
            against = writer.rule_out(key, wrong, views, target) if wrong else Report("")
            writer.settle(key)
            before = self.gallery.sightings.count(name) if name else 0
        notes = report.notes + against.notes
        report = replace(report, notes=notes, lesson=key, obstacles=against.obstacles)
        return self._counted(report, before)

    def _append(
        self, writer: Writer, said: Decision, timeline: Timeline, recording: Recording, enrol: bool
    ) -> tuple[Note, ...]:
        target = Target(
            said.verb, said.name, (), recording.id, said.anchors.tobytes(), said.subject
        )
        self._log.append(None, None, [target], said.key)
        writer.withdraw_contradicted(said.key, target, against=enrol)
        wrong = (enrol or said.verb is Verb.NOT_THIS_PERSON) and said.replaces
        views = _portraits(timeline, said.anchors, recording) if wrong else {}
        notes = writer.rule_out(said.key, wrong, views, target).notes if wrong else ()
        self._log.set_undone(said.key, said.undone)
        writer.settle(said.key)
        return notes

    def _lacks_photos(self, key: str) -> bool:
        photos = self.gallery.photos_among(made := self._log.photos(key))
        return bool(self._log.standing([key])) and len(made) == sum(
            p.counter_example for p in photos
        )

    def _counted(self, report: Report, before: int) -> Report:
        after = self.gallery.sightings.count(report.name) if report.enrolled else 0
        return replace(report, named_sightings=max(after - before, 0))

    def _views(self, ids: Iterable[int]) -> Views:
        views, sightings = {}, self.gallery.sightings
        for key in ids:
            with contextlib.suppress(NoSightingError):
                views[sightings.view(key)] = sightings.origin(key)
        return views


def _portraits(timeline: Timeline, anchors: Rows, recording: Recording) -> Views:
    """The best under these boxes. Each remembers its own."""
    return {
        unpack_view(portrait.packed): Origin(recording.path.name, None, recording.id, box.tobytes())
        for portrait, box in timeline.portraits_under(anchors)[:KEPT_VIEWS]
    }
