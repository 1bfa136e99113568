"""Reads a person's sources, and decides which views are theirs and worth storing."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from facetrail.core.errors import InputError
from facetrail.core.faces import FaceView
from facetrail.core.geometry import Box
from facetrail.core.names import clean_name, name_key
from facetrail.core.picture import Picture
from facetrail.core.settings import Settings
from facetrail.library.enrolment.candidates import (
    REPEAT_DISTANCE,
    Candidate,
    EmbeddedView,
    Source,
    distances,
    varied,
)
from facetrail.library.enrolment.choosing import belonging, choose_subjects
from facetrail.library.enrolment.picking import face_at, only_face
from facetrail.library.enrolment.reading import ReadFile, SourceReader, check_whole
from facetrail.library.enrolment.report import Note, Place, Reason, Report
from facetrail.library.matching import embedded_photos
from facetrail.library.model_rank import model_rank
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.identifier import Identifier
from facetrail.storage.photos import PhotoStore
from facetrail_models.sets import ModelSet

MAX_FILES = 1000  # for one person at once; their faces are held in memory until all are read
MAX_NEW_VIEWS = 50  # kept from one enrolment; more add nothing to recognition
COMPARED = 20  # of a person's latest photos say what they look like
# The false-match rates, against a person's other photos, above which a photo is doubted and may be
# refused; chosen by the benchmark `naming_photos enrolling`. Sets without a CNN detector, the
# built-in and self-trained ones, have a small and weak embedder.
DOUBT_RATES, WEAK_DOUBT_RATES = (0.02, 0.05), (0.1, 0.2)


class Selection(NamedTuple):
    report: Report
    """Until the fresh views are stored, they count as known."""
    fresh: Mapping[EmbeddedView, str]
    """Those that the person does not have yet, each with its source's name."""


class Selector:
    """It stores nothing. Any thread may call."""

    def __init__(
        self,
        models: ModelSet,
        gallery: PhotoStore,
        settings: Settings,
        identifier: Identifier | None,
    ) -> None:
        self.gallery, self._models = gallery, models
        self.identifier = identifier or Identifier(models, gallery, settings)
        self.reader = SourceReader(models, settings, self.identifier)
        self.detector = self.reader.detector
        self._enrolments = 0
        self._refresh_at = math.inf if identifier else 0

    def from_files(self, name: str, files: Iterable[ReadFile]) -> Selection:
        read = list(files)
        sources = [source for source, _ in read if source]
        return self._select(name, sources, [note for _, note in read if note])

    def from_pictures(self, name: str, pictures: Mapping[str, Picture]) -> Selection:
        return self._select(name, [self.reader.picture(*pair) for pair in pictures.items()], [])

    def from_views(self, name: str, views: Sequence[FaceView], label: str) -> Selection:
        """Of a face that the user has pointed at, so nothing overrules them."""
        samples = tuple(map(self.reader.view, views))
        subjects = (Candidate(samples, 1.0, Place(views[0].face.box)),) if views else ()
        return self._select(name, [Source(label, subjects, picked=True)], [])

    def varied(self, views: Iterable[FaceView]) -> list[EmbeddedView]:
        return varied([*map(self.reader.view, views)], MAX_NEW_VIEWS)

    def picked(self, picture: Picture, box: Box | None, label: str) -> FaceView:
        """The face in the box, or the picture's only face."""
        check_whole(picture, label)
        faces = [face_at(picture, box, self.detector)] if box else self.detector.find_all(picture)
        return FaceView.of(picture, only_face(faces, label))

    def _select(self, name: str, sources: list[Source], notes: list[Note]) -> Selection:
        person = self.gallery.person(name)
        name = person.name if person else clean_name(name)
        latest = self.gallery.photo_ids(name)[-MAX_NEW_VIEWS:] if person else []
        faces = embedded_photos(self.gallery, latest, self.identifier)
        stored = [EmbeddedView(self.gallery.view(photo), face) for photo, face in faces.items()]
        self._catch_up()
        accepted = self._accepted(name, sources, stored, notes)

        offered = [sample for samples in accepted.values() for sample in samples]
        kept = varied(offered, MAX_NEW_VIEWS)
        fresh = [sample for sample in kept if (distances([sample], stored) > REPEAT_DISTANCE).all()]
        if len(offered) > len(kept) == MAX_NEW_VIEWS:
            text = f"the {len(kept)} most varied of {len(offered)} views of {name} were used"
            notes.append(Note(name, Reason.PARTLY_USED, text))
        for label, samples in accepted.items():
            new = [sample for sample in samples if sample in fresh]
            if other := self._someone_else(name, new):
                text = f"{label} was added to {name}, but looks like {other}"
                notes.append(Note(label, Reason.LOOKS_LIKE, text))
        labels = {each: Path(label).name for label, samples in accepted.items() for each in samples}
        report = Report(name, known=len(kept), notes=tuple(notes))
        return Selection(report, {sample: labels[sample] for sample in fresh})

    def _accepted(
        self, name: str, sources: list[Source], stored: list[EmbeddedView], notes: list[Note]
    ) -> dict[str, list[EmbeddedView]]:
        """The usable views of the person in each source. The other sources get a note."""
        known = [sample.embedding for sample in stored[-COMPARED:]]
        chosen = choose_subjects([s for s in sources if s.subjects], known, self.identifier)
        usable: dict[Source, list[EmbeddedView]] = {}
        for source in sources:
            label = source.label
            if not source.subjects:
                notes.append(Note(label, Reason.NO_FACE, f"no face was found in {label}"))
            elif source not in chosen:
                places = tuple(subject.place for subject in source.ranked())
                text = f"{label} shows {len(places)} faces, and nothing tells which is {name}"
                notes.append(Note(label, Reason.SEVERAL_FACES, text, places))
            elif samples := [sample for sample in chosen[source].samples if not sample.flaw()]:
                usable[source] = samples
            else:
                text = f"the face in {label} is {chosen[source].samples[0].flaw()}"
                notes.append(Note(label, Reason.POOR_VIEW, text))

        for source, reason, text in self._doubts(name, usable, known):
            note = Note(source.label, reason, text)
            if note.skipped:
                del usable[source]
                note = replace(note, choices=(chosen[source].place,))
            notes.append(note)
        return {source.label: samples for source, samples in usable.items()}

    def _doubts(
        self, name: str, usable: Mapping[Source, list[EmbeddedView]], known: list[Embedding]
    ) -> Iterator[tuple[Source, Reason, str]]:
        """What is to be said of each source that may show someone else."""
        weak = model_rank(self._models) < 2
        faces = [[sample.embedding for sample in samples] for samples in usable.values()]
        fits, may_fit = (
            dict(zip(usable, belonging(faces, known, self.identifier, rate), strict=True))
            for rate in (WEAK_DOUBT_RATES if weak else DOUBT_RATES)
        )
        doubted = [source for source in usable if not fits[source]]
        # A weak embedder doubts true photos too often to refuse one, but seldom doubts most.
        sure = not weak or len(doubted) > max(2, (len(faces) + len(known)) / 2)
        nobody = not known and not any(may_fit.values())
        own = [sample for source in usable if fits[source] for sample in usable[source]]
        # If the other photos match someone too, that is one person under two names.
        alias = self._someone_else(name, own[:COMPARED]) if doubted else None
        for source in doubted:
            label, other = source.label, self._someone_else(name, usable[source])
            other = None if other == alias else other
            if source.picked or not (other or (sure and not may_fit[source])):
                text = f"{label} was added to {name}, but does not look like their other photos"
                yield source, Reason.UNLIKE, text
            elif nobody and not other:
                text = f"{label} and the other photos of {name} show different people"
                yield source, Reason.DIFFERENT_PEOPLE, text
            else:
                text = f"{label} looks like {other or 'someone else'}"
                yield source, Reason.ODD_ONE_OUT, f"{text}, and not like the other photos of {name}"

    def _someone_else(self, name: str, samples: Sequence[EmbeddedView]) -> str | None:
        names = (self.identifier.identify(sample.embedding).name for sample in samples)
        return next((other for other in names if other and name_key(other) != name_key(name)), None)

    def _catch_up(self) -> None:
        """Let the identifier see the people enrolled so far.

        That costs more the more there are, so a long run does it once per 1% of growth. A shared
        identifier is left to its recogniser, which must be the one to notice a change.
        """
        if self._enrolments >= self._refresh_at:
            self.identifier.refresh()
            self._refresh_at = self._enrolments + 1 + self._enrolments // 100
        self._enrolments += 1


def check_file_count(name: str, paths: Sequence[object]) -> None:
    if len(paths) > MAX_FILES:
        raise InputError(f"{name} has {len(paths)} files; give at most {MAX_FILES} at a time")
