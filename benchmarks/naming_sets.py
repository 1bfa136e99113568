"""The face sets as the naming benchmark needs them: detected, described, and cached."""

import zipfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from common import data_folder, video_of
from facetrail import VideoFile
from facetrail.core.faces import Detection, FaceView
from facetrail.core.geometry import Box
from facetrail.detection.base import make_detector
from facetrail.evaluation.truth import read_truth
from facetrail.experiments.cache import Cache, digest
from facetrail.experiments.face_sets import subject, view_of
from facetrail.media.photos import read_photo
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.snapshot import Snapshot
from facetrail.storage.gallery import Entry
from facetrail_models.sets import ModelSet

MOST_PHOTOS = 8  # of a person in LFW, so that a few politicians do not decide the figures
ENROLLED_FROM = 3
STRIDE = 5  # frames between views of `chokepoint`; about as often as a pipeline ever looks

People = dict[str, list[Embedding | None]]
"""Each person's photos; None for one in which no face was found."""


@dataclass(frozen=True, eq=False)
class Bench:
    models: ModelSet
    folder: Path
    """For the unpacked sets and the cache."""

    @cached_property
    def identifier(self) -> Identifier:
        return Identifier(self.models)

    @cached_property
    def unseen(self) -> People:
        """The half of LFW that nothing was trained or calibrated on."""
        return self.people(self.folders("lfw")[1::2], MOST_PHOTOS)

    def folders(self, name: str) -> list[Path]:
        if not (self.folder / name).exists():
            with zipfile.ZipFile(data_folder() / "faces" / f"{name}.zip") as archive:
                archive.extractall(self.folder)
        folders = (path for path in (self.folder / name).iterdir() if path.is_dir())
        return sorted(folders, key=lambda path: path.name)

    def people(self, folders: Sequence[Path], most: int | None = None) -> People:
        paths = [path for folder in folders for path in sorted(folder.iterdir())[:most]]
        people: People = {}
        for path, embedding in zip(paths, self.embed(paths), strict=True):
            people.setdefault(path.parent.name, []).append(embedding)
        return people

    def embed(self, paths: Sequence[Path], *, cropped: bool = False) -> list[Embedding | None]:
        names = [path.name for path in paths]
        faces = [None] * len(paths) if cropped else self._faces(paths)

        def compute() -> dict[str, np.ndarray]:
            rows = np.zeros((len(paths), self.identifier.embedder.length), np.float32)
            for row, path, face in zip(rows, paths, faces, strict=True):
                if face or cropped:
                    row[:] = self.identifier.embed(view_of(read_photo(path), face)).values
            return {"rows": rows}

        key = "described", self.identifier.tag, names, digest(face and face.box for face in faces)
        rows = Cache(self.folder).arrays(key, compute)["rows"]
        return [Embedding(row) if row.any() else None for row in rows]

    def gallery(self, people: People, most: int | None = ENROLLED_FROM) -> Snapshot:
        """In memory, with each person's first photos."""
        entries = []
        for person, (name, photos) in enumerate(people.items()):
            for photo in filter(None, photos[:most]):
                entries.append(Entry(len(entries) + 1, person, name, False, photo.to_bytes()))
        return Snapshot(1, self.identifier.tag, tuple(entries))

    def passers_by(self, start: int) -> dict[int, list[FaceView]]:
        """Each person of `chokepoint`, in every fifth frame from this one."""
        truth = read_truth(video_of("chokepoint").with_name("gt.txt"))
        detector, views = make_detector(self.models), defaultdict(list)
        with VideoFile(video_of("chokepoint")) as video:
            for frame in islice(video, start, None, STRIDE):
                for box in truth.frames.get(frame.number, ()):
                    if (face := detector.examine(frame, box.box)) and face.box.iou(box.box) > 0.5:
                        views[box.id].append(FaceView.of(frame, face))
        return views

    def _faces(self, paths: Sequence[Path]) -> list[Detection | None]:
        detector = make_detector(self.models)

        def detect(some: Sequence[Path]) -> np.ndarray:
            rows = np.zeros((len(some), 15))
            for row, path in zip(rows, some, strict=True):
                if face := subject(read_photo(path), detector):
                    row[:] = *face.box, face.score, *face.landmarks.ravel()
            return rows

        # The detector is known by its answers on the first photos.
        key = "faces", [path.name for path in paths], detect(paths[:8]).round(1).tolist()
        rows = Cache(self.folder).arrays(key, lambda: {"rows": detect(paths)})["rows"]
        return [
            Detection(Box(*row[:4].tolist()), row[4], row[5:].reshape(5, 2)) if row[4] else None
            for row in rows
        ]
