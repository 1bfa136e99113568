"""Enrolment from dropped photos and folders, with the user's pick in each group photo."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from facetrail.core.errors import InputError
from facetrail.core.faces import FaceView
from facetrail.core.geometry import Box
from facetrail.library.enrolment.folders import is_source, person_in
from facetrail.library.enrolment.report import Report
from facetrail.media.folders import find_files, is_photo, people_in
from facetrail.media.photos import read_photo
from facetrail_models.arrays import Image
from facetrail_ui.core.pixels import fitted, portrait, square
from facetrail_ui.core.roster import Roster, summarise
from facetrail_ui.core.signals import Notice, Signal
from facetrail_ui.core.wording import sentence
from facetrail_ui.core.workers import Job, Jobs, Worker

MAX_PHOTOS = 200  # of one person at a time; their faces are held in memory
PREVIEW = 1400, 900  # px; sharp in the picker on a high-DPI screen


@dataclass(frozen=True)
class Drop:
    """Files and folders from the user, sorted by what can be done with them."""

    videos: list[Path]
    photos: list[Path]
    left_out: list[str]
    """A line for each other file in the folders."""
    name: str = ""
    """If it is one folder: its name, as a guess at whose photos they are."""
    people: dict[str, list[Path]] = field(default_factory=dict)
    """If that folder can also be read as a subfolder or a photo for each person: those."""
    left_out_of_people: list[str] = field(default_factory=list)


def sort_drop(paths: Sequence[Path]) -> Drop:
    """Reads folders, so it is for the worker. What is not a photo is taken for a video."""
    videos = [path for path in paths if not is_photo(path) and not path.is_dir()]
    left_out: list[str] = []
    photos = find_files((path for path in paths if path not in videos), left_out=left_out.append)
    if len(paths) > 1 or not paths[0].is_dir():
        return Drop(videos, photos, left_out)
    folder, unused = paths[0], list[str]()
    people = people_in(folder, is_source, unused.append, person_in)
    placed = {file for files in people.values() for file in files}
    if any(photo.parent == folder and photo not in placed for photo in photos):
        people = {}  # names such as IMG_0012.jpg: more likely all of one person
    return Drop(videos, photos, left_out, folder.name, people, unused)


def enrol_people(
    roster: Roster, people: Mapping[str, Sequence[Path]], left_out: Sequence[str], job: Job
) -> Notice:
    """A job's work. Each person is added whole or not at all, also if it is cancelled."""
    reports = []
    for done, (name, paths) in enumerate(people.items()):
        reports.append(roster.ready.enrol_files(name, paths, partial(job.step, done, len(people))))
    return summarise(reports, left_out)


@dataclass(eq=False)
class PendingPhoto:
    """One photo, as far as it has been read."""

    path: Path
    read: bool = False
    problem: str = ""
    size: tuple[int, int] = (1, 1)
    preview: bytes = b""
    thumbnail: Image | None = None
    boxes: list[Box] = field(default_factory=list)
    """From left to right."""
    views: list[FaceView] = field(default_factory=list)
    portraits: list[Image] = field(default_factory=list)
    chosen: int | None = None
    named: dict[int, str] = field(default_factory=dict)
    """Faces that have been added already, by index."""

    @property
    def portrait(self) -> Image | None:
        return self.thumbnail if self.chosen is None else self.portraits[self.chosen]


class PhotoImport:
    """Reads the photos in the background. Nothing is stored until `add`."""

    def __init__(self, paths: Sequence[Path], roster: Roster, worker: Worker, jobs: Jobs) -> None:
        if len(paths) > MAX_PHOTOS:
            raise InputError(f"add at most {MAX_PHOTOS} photos at a time, not {len(paths)}")
        self.candidates = [PendingPhoto(path) for path in paths]
        self.changed = Signal[()]()
        self._roster, self._worker, self._jobs = roster, worker, jobs
        self._reading = jobs.start("Reading photos", self._read_all)

    @property
    def chosen(self) -> list[PendingPhoto]:
        return [one for one in self.candidates if one.chosen is not None]

    @property
    def read(self) -> bool:
        return all(one.read for one in self.candidates)

    def choose(self, candidate: PendingPhoto, face: int) -> None:
        """Choosing a face again leaves it out."""
        candidate.chosen = None if candidate.chosen == face else face
        self.changed.emit()

    def show(self, candidate: PendingPhoto, done: Callable[[Image], object]) -> None:
        """Fetch a photo's preview."""

        def decode() -> Image:
            pixels = cv2.imdecode(np.frombuffer(candidate.preview, np.uint8), cv2.IMREAD_COLOR)
            assert pixels is not None
            return cv2.cvtColor(pixels, cv2.COLOR_BGR2BGRA)

        if candidate.preview:
            self._worker.run(decode, done)

    def add(self, name: str) -> None:
        """Enrol the chosen faces. Among several lone faces, the engine still spots a stray one."""
        chosen = self.chosen
        lone = [one for one in chosen if len(one.views) == 1]
        checked = lone if len(lone) > 1 else []
        picked = [(one.path, one.views[one.chosen or 0]) for one in chosen if one not in checked]

        def enrol(job: Job) -> Notice:
            enroller, reports = self._roster.ready, list[Report]()
            for done, (path, view) in enumerate(picked):
                job.step(done, len(chosen))
                reports.append(enroller.enrol_views(name, [view], path.name))
            if checked:
                paths = [one.path for one in checked]
                reports.append(enroller.enrol_files(name, paths, partial(job.step, 0, None)))
            return summarise(reports)

        self._jobs.start("Adding photos", enrol)
        for one in chosen:
            one.named[one.chosen or 0], one.chosen = name, None
        self.changed.emit()

    def stop(self) -> None:
        self._reading.cancel()

    def _read_all(self, job: Job) -> None:
        count = len(self.candidates)
        try:
            for index in range(count):
                job.step(index, count)
                self._worker.post(
                    partial(self._take, index, self._read(self.candidates[index].path))
                )
        finally:
            self._worker.post(self._leave_unread)

    def _read(self, path: Path) -> PendingPhoto:
        try:
            photo = read_photo(path)
        except InputError as error:
            return PendingPhoto(path, True, sentence(str(error).replace(str(path), "this file")))
        faces = sorted(
            self._roster.ready.selector.detector.find_all(photo), key=lambda face: face.box.left
        )
        views = [FaceView.of(photo, face) for face in faces]
        preview = fitted(photo, (min(PREVIEW[0], photo.width), min(PREVIEW[1], photo.height)))
        _, jpeg = cv2.imencode(".jpg", preview[..., :3], (cv2.IMWRITE_JPEG_QUALITY, 88))
        return PendingPhoto(
            path,
            read=True,
            problem="" if faces else "No face was found in this photo.",
            size=(photo.width, photo.height),
            preview=jpeg.tobytes(),
            thumbnail=square(photo, photo.bounds),
            boxes=[face.box for face in faces],
            views=views,
            portraits=[*map(portrait, views)],
            chosen=0 if len(faces) == 1 else None,
        )

    def _take(self, index: int, candidate: PendingPhoto) -> None:
        self.candidates[index] = candidate
        self.changed.emit()

    def _leave_unread(self) -> None:
        for one in self.candidates:
            if not one.read:
                one.read, one.problem = True, "This photo was not read."
        self.changed.emit()
