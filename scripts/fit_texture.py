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

from facetrail.core.faces import FaceView
from facetrail.detection.factory import make_detector
from facetrail.media.photos import read_photo
from facetrail.recognition.alignment import TEMPLATE, align, aligned_view, inner_face
from facetrail.recognition.cohort import distant, shadowed
from facetrail.recognition.texture import PROJECTION_FILE, TEXTURE_DIMENSIONS, histograms
from facetrail_models.arrays import Floats
from facetrail_models.sets import load_models

MOST_PHOTOS = 25  # of one person, so that a few politicians do not set the tone
COMPONENTS = 800  # principal components that the discriminants are chosen from
# How much each kind of change is to be ignored; chosen on a quarter of these people, held out.
OTHER_PHOTO, MIRROR, FAR, SHADOW = 0.4, 0.5, 0.1, 0.3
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
    """The view as it is, mirrored, mirrored and far away, and in shadow."""
    plain = aligned_view(align(view, 128, margin=0.05), (TEMPLATE + 0.05) / 1.1)
    mirrored = aligned_view(plain.crop[:, ::-1].copy(), (TEMPLATE + 0.05) / 1.1)
    return [view, mirrored, distant(mirrored, random), shadowed(plain, random)]


def discriminants(samples: Floats, people: Floats) -> Floats:
    """Fisher's directions, scaled so that one person varies alike along each.

    `samples` is photos × variations × values, centred.
    """
    some = samples[:, [0, 1, 3]].reshape(-1, samples.shape[2])[::2]
    _, _, components = randomized_svd(some, COMPONENTS, n_iter=2, random_state=0)
    plain, mirrored, far, shadow = (samples[:, kind] @ components.T for kind in range(4))
    symmetric = (plain + mirrored) / 2
    _, starts, counts = np.unique(people, return_index=True, return_counts=True)
    means = np.add.reduceat(symmetric, starts) / counts[:, None]
    others = symmetric - np.repeat(means, counts, axis=0)
    within = OTHER_PHOTO * others.T @ others / (len(people) - len(counts))
    for weight, change in (
        (MIRROR, plain - mirrored),
        (FAR, far - mirrored),
        (SHADOW, shadow - plain),
    ):
        within += weight * change.T @ change / len(people)
    within += SHRINKAGE * np.diag(within).mean() * np.eye(COMPONENTS)
    _, directions = scipy.linalg.eigh(np.cov(np.vstack([plain, mirrored]).T), within)
    return directions[:, -TEXTURE_DIMENSIONS:].T @ components


def fit(views: Iterable[tuple[int, FaceView]]) -> None:
    random = np.random.default_rng(0)
    people, rows = [], []
    for person, view in views:
        people.append(person)
        rows.append([histograms(inner_face(variation)) for variation in variations(view, random)])
    samples = np.array(rows)
    mean = samples[:, :2].mean(axis=(0, 1))
    matrix = discriminants(samples - mean, np.array(people))
    step_sizes = (np.abs(matrix).max(axis=1, keepdims=True) / 127).astype(np.float32)
    steps = np.round(matrix / step_sizes).astype(np.int8)
    offset = (steps * step_sizes) @ mean
    np.savez_compressed(PROJECTION_FILE, steps=steps, step_sizes=step_sizes, offset=offset)


if __name__ == "__main__":
    fit(training_views(Path(sys.argv[1]), sys.argv[2]))
