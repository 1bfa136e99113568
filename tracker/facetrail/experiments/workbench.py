"""A set of faces together with the models, the cache and the progress bar that a study uses."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facetrail.core.faces import Detection, FaceView
from facetrail.core.geometry import Box
from facetrail.detection.factory import make_detector
from facetrail.experiments.cache import Cache, digest
from facetrail.experiments.face_sets import FaceSet, subject, view_of
from facetrail.experiments.progress import ShowProgress
from facetrail.media.photos import read_photo
from facetrail.recognition.identifier import Identifier
from facetrail_models.arrays import Floats
from facetrail_models.sets import ModelSet

PROBED_PHOTOS = 12


@dataclass(frozen=True, eq=False)
class Workbench:
    faces: FaceSet
    models: ModelSet
    cache: Cache
    progress: ShowProgress

    @functools.cached_property
    def identifier(self) -> Identifier:
        return Identifier(self.models)

    @functools.cached_property
    def found(self) -> Floats:
        """For each sample, whether it has a face that the model set's detector finds."""
        if self.faces.cropped:
            return np.ones(len(self.faces.samples), bool)
        return np.asarray(self._detections[:, 4] > 0)

    def embed(
        self, chosen: Floats, method: object, embed: Callable[[FaceView, int], Floats]
    ) -> Floats:
        """A row of values for each of the `chosen` samples, all of them `found`.

        `embed` gets the view and the sample's number. `method` names it in the cache.
        """
        embedder = self.identifier.embedder

        def compute() -> dict[str, Floats]:
            numbers = self.progress(chosen.tolist(), "Embedding faces")
            rows = [embed(self._view(number), number) for number in numbers]
            return {"rows": np.array(rows, np.float32).reshape(-1, embedder.length)}

        key = "features", self.faces.key, self._detector_tag, embedder.tag, method, chosen.tolist()
        return self.cache.arrays(key, compute)["rows"]

    def _view(self, number: int) -> FaceView:
        photo = read_photo(self.faces.samples[number].path)
        if self.faces.cropped:
            return view_of(photo, None)
        row = self._detections[number]
        return view_of(photo, Detection(Box(*row[:4].tolist()), row[4], row[5:].reshape(5, 2)))

    @functools.cached_property
    def _detector_tag(self) -> str:
        """The detector is known by its answers on the first photos, whatever it is made of."""
        if self.faces.cropped:
            return ""
        first = [sample.path for sample in self.faces.samples[:PROBED_PHOTOS]]
        return digest(self._detect(first).round(1).tolist())

    @functools.cached_property
    def _detections(self) -> Floats:
        paths = [sample.path for sample in self.faces.samples]
        key = "faces", self.faces.key, self._detector_tag
        return self.cache.arrays(key, lambda: {"rows": self._detect(paths)})["rows"]

    def _detect(self, paths: Sequence[Path]) -> Floats:
        """A row per photo: box, score and landmarks, or zeros."""
        detector = make_detector(self.models)
        rows = np.zeros((len(paths), 15))
        for number, path in enumerate(self.progress(paths, "Finding faces")):
            if face := subject(read_photo(path), detector):
                rows[number] = *face.box, face.score, *face.landmarks.ravel()
        return rows
