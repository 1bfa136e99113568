"""What the two studies share: their faces and models, their cache, and their report's files."""

import functools
import json
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facetrail.core.faces import Detection, FaceView
from facetrail.core.geometry import Box
from facetrail.detection.factory import make_detector
from facetrail.experiments.face_sets import FaceSet, digest, subject, view_of
from facetrail.experiments.progress import ShowProgress
from facetrail.media.outputs import replacing
from facetrail.media.photos import read_photo
from facetrail.media.reports import write_report
from facetrail.recognition.identifier import Identifier
from facetrail_models.arrays import Floats
from facetrail_models.sets import ModelSet

RECIPE = 1
"""Raise it with any change to how the studies compute what they keep."""

PROBED_PHOTOS = 12

REPORT, RESULTS = "report.html", "results.json"


class Cache:
    """Keeps arrays that were slow to compute, under a key that names all they were made from."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def arrays(
        self, key: tuple[object, ...], compute: Callable[[], Mapping[str, Floats]]
    ) -> Mapping[str, Floats]:
        path = self._folder / f"{key[0]}-{digest([RECIPE, *key])}.npz"
        try:
            with np.load(path) as file:
                return dict(file)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            arrays = compute()
        self._folder.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            np.savez(scratch, allow_pickle=False, **arrays)
        return arrays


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

    def write_study(
        self, out: Path, kind: str, rows: Iterable[Mapping[str, object]], **values: object
    ) -> None:
        """Write `results.json`, and `report.html` from the template of this kind of study."""
        with replacing(out / RESULTS) as scratch:
            lines = ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
            scratch.write_text(f"[\n{lines}\n]\n", encoding="utf-8")
        write_report(
            out / REPORT,
            "facetrail.experiments",
            f"{kind}.html",
            title=f"{kind.capitalize()} study of {self.faces.source.resolve().name}",
            faces=self.faces,
            people=len({sample.person for sample in self.faces.samples}),
            models=Path(self.models.name).name,
            misses=int((~self.found).sum()),
            **values,
        )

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
