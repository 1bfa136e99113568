"""Learn the projection of HOG and LBP histograms, from every second person of LFW.

    python scripts/fit_texture.py LFW_FOLDER pretrained

The second argument is a model set with the YuNet detector; its embedder plays no part. The people
at odd places in sorted order are never read, so they can serve for tests.
"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import scipy.linalg
from sklearn.utils.extmath import randomized_svd

from facetrail.detection.base import make_detector
from facetrail.faces import FaceView
from facetrail.photos import read_photo
from facetrail.recognition.alignment import TEMPLATE, align, aligned_view, inner_face
from facetrail.recognition.strangers import distant, shadowed
from facetrail.recognition.texture import PROJECTION_FILE, TEXTURE_DIMENSIONS, histograms
from facetrail_models.arrays import Floats
from facetrail_models.sets import load_models

MOST_PHOTOS = 25  # of one person, so that a few politicians do not set the tone
COMPONENTS = 900  # principal components that the discriminants are chosen from
SHRINKAGE = 0.1  # of the mean variance within a person, added in every direction


def training_views(folder: Path, models: str) -> Iterator[tuple[int, FaceView]]:
    detector = make_detector(load_models(models))
    people = sorted(path.name for path in folder.iterdir() if path.is_dir())[::2]
    for person, name in enumerate(people):
        for path in sorted((folder / name).iterdir())[:MOST_PHOTOS]:
            photo = read_photo(path)
            faces = [f for f in detector.find_all(photo) if f.box.contains(*photo.bounds.centre)]
            if faces:
                yield person, FaceView.of(photo, faces[0])


def variations(view: FaceView, random: np.random.Generator) -> list[FaceView]:
    """What must not change the result: mirroring, distance and the light."""
    plain = aligned_view(align(view, 128, margin=0.05), (TEMPLATE + 0.05) / 1.1)
    mirrored = aligned_view(plain.crop[:, ::-1].copy(), (TEMPLATE + 0.05) / 1.1)
    return [view, mirrored, distant(mirrored, random), shadowed(plain, random)]


def discriminants(rows: Floats, people: Floats) -> Floats:
    """Fisher's directions in centred rows, scaled so that one person varies alike along each."""
    _, _, components = randomized_svd(rows[::3], COMPONENTS, n_iter=2, random_state=0)
    reduced = rows @ components.T
    _, starts, counts = np.unique(people, return_index=True, return_counts=True)
    means = np.add.reduceat(reduced, starts) / counts[:, None]
    within = np.cov(reduced - np.repeat(means, counts, axis=0), rowvar=False)
    within += SHRINKAGE * np.diag(within).mean() * np.eye(COMPONENTS)
    _, directions = scipy.linalg.eigh(np.cov(reduced, rowvar=False), within)
    return directions[:, -TEXTURE_DIMENSIONS:].T @ components


def fit(views: Iterable[tuple[int, FaceView]]) -> None:
    random = np.random.default_rng(0)
    people, samples = [], []
    for person, view in views:
        for variation in variations(view, random):
            people.append(person)
            samples.append(histograms(inner_face(variation)))
    rows = np.array(samples)
    matrix = discriminants(rows - rows.mean(axis=0), np.array(people))
    step_sizes = (np.abs(matrix).max(axis=1, keepdims=True) / 127).astype(np.float32)
    steps = np.round(matrix / step_sizes).astype(np.int8)
    offset = (steps * step_sizes) @ rows.mean(axis=0)
    np.savez_compressed(PROJECTION_FILE, steps=steps, step_sizes=step_sizes, offset=offset)


if __name__ == "__main__":
    fit(training_views(Path(sys.argv[1]), sys.argv[2]))
