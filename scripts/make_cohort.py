"""Make the cohort: composite faces that cover ages, sexes, skin tones, profiles and disguises.

    python scripts/make_cohort.py FAIRFACE_FOLDER pretrained

The last argument is a model set with the YuNet detector; its embedder plays no part. Each picture
is the mean of eight people. Only every second face of each age band and sex of FairFace is read,
so that the others can serve for tests.
"""

import csv
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from facetrail.core.faces import FaceView
from facetrail.detection.detector import Detector
from facetrail.detection.factory import make_detector
from facetrail.experiments.face_sets import subject
from facetrail.media.photos import read_photo
from facetrail.recognition.alignment import TEMPLATE, align, aligned_view, similarity
from facetrail.recognition.cohort import COHORT_FILE, shadowed
from facetrail_models.arrays import Floats, Image
from facetrail_models.sets import load_models

PEOPLE_EACH = 8
ROW = 24  # pictures
SIDE, MARGIN = 128, 0.12  # px, and the share of an embedder's crop that is added all round
INNER = np.s_[35:105, 35:93]  # brows to chin
BANDS = ("0-2", "3-9", "10-19", "20-29", "30-39", "40-49", "50-59", "60-69", "70+")

random = np.random.default_rng(0)


class Face(NamedTuple):
    pixels: Image
    landmarks: Floats

    @property
    def yaw(self) -> float:
        return float(self.landmarks[2, 0] - self.landmarks[[0, 1, 3, 4], 0].mean())

    def mirrored(self) -> "Face":
        points = self.landmarks * (-1, 1) + (SIDE - 1, 0)
        return Face(self.pixels[:, ::-1].copy(), points[[1, 0, 2, 4, 3]])

    def showing(self, pixels: Floats) -> "Face":
        return Face(np.clip(pixels, 0, 255).astype(np.uint8), self.landmarks)


def read_face(path: Path, detector: Detector) -> Face:
    photo = read_photo(path)
    view = FaceView.of(photo, subject(photo, detector))
    matrix = similarity(view.face.landmarks, (TEMPLATE + MARGIN) / (1 + 2 * MARGIN) * SIDE)
    points = view.face.landmarks @ matrix[:, :2].T + matrix[:, 2]
    return Face(align(view, SIDE, margin=MARGIN), points)


def composite(faces: Sequence[Face]) -> Face:
    """The mean, after optical flow has moved each face onto it, so that it stays sharp.

    All get one brightness and contrast first, so that nobody's features show through.
    """
    assert len(faces) >= PEOPLE_EACH
    levels = np.array([(face.pixels[INNER].mean(), face.pixels[INNER].std()) for face in faces])
    level, contrast = levels.mean(axis=0)
    pictures = [
        face.showing((face.pixels - own) * contrast / spread + level).pixels
        for face, (own, spread) in zip(faces, levels, strict=True)
    ]
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow.setFinestScale(0)
    grid, mean = np.indices((SIDE, SIDE), np.float32).T, np.mean(pictures, axis=0)
    for _ in range(2):
        moves = [flow.calc(_grey(mean), _grey(picture), None) for picture in pictures]
        moves = np.array([cv2.GaussianBlur(move, (0, 0), 3) for move in moves])
        moved = (
            cv2.remap(picture, grid + move, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            for picture, move in zip(pictures, moves - moves.mean(axis=0), strict=True)
        )
        mean = np.mean(list(moved), axis=0)
    face = Face(pictures[0], np.mean([face.landmarks for face in faces], axis=0))
    return face.showing(mean + 0.7 * (mean - cv2.GaussianBlur(mean, (0, 0), 2)))


def from_fairface(folder: Path, detector: Detector) -> tuple[list[Face], list[Face]]:
    """Five rows of frontal faces: infants, adults, children, youths and adults. Then profiles."""
    cells = defaultdict(list)
    with (folder / "labels.csv").open() as file:
        for name, band, sex in sorted(list(csv.reader(file))[1:]):
            cells[BANDS.index(band), sex == "Male"].append(folder / name)
    chosen = [(*cell, path) for cell, paths in cells.items() for path in paths[::2]]
    age, sex = np.array([row[:2] for row in chosen]).T
    faces = [read_face(path, detector) for *_, path in chosen]
    faces = [face.mirrored() if face.yaw < 0 else face for face in faces]
    yaw, tone = np.array([(face.yaw, face.pixels[INNER].mean()) for face in faces]).T

    def around(bands: Sequence[int]) -> Iterator[Face]:
        """Each from near-frontal people who are like one of them in age, sex and skin tone."""
        for band in np.resize(bands, ROW):
            seed = random.choice(np.flatnonzero(age == band))
            distance = np.abs(age - band) * (2 if band < 3 else 0.5) + yaw / yaw.std()
            distance += np.abs(sex - sex[seed]) * min(band, 3)
            distance += np.abs(tone - tone[seed]) / tone.std() * 0.7
            group = np.argsort(distance + random.uniform(0, 2, len(faces)))[:PEOPLE_EACH]
            yield composite([faces[i].mirrored() if i % 2 else faces[i] for i in group])

    rows = [0], range(3, 9), [1], [2, 2, 3], range(3, 9)
    turned = np.argsort(-yaw)
    groups = (random.choice(turned[: 12 + n], PEOPLE_EACH, replace=False) for n in range(ROW))
    profiles = [composite([faces[index] for index in group]) for group in groups]
    frontal = [face for bands in rows for face in around(bands)]
    return frontal, [*profiles[::2], *(face.mirrored() for face in profiles[1::2])]


def in_dark_glasses(face: Face) -> Face:
    pixels, shade = face.pixels.copy(), [random.uniform(5, 45)] * 3
    size = random.uniform(0.85, 1.1) * np.ptp(face.landmarks[:2, 0])
    axes = size * 0.9, size * random.uniform(0.55, 0.8)
    for x, y in face.landmarks[:2].tolist():
        cv2.ellipse(pixels, ((x, y + 1), axes, 0), shade, -1, cv2.LINE_AA)
    cv2.line(pixels, *_outline(face, [(-1.1, -0.05), (1.1, -0.05)]), shade, 2)
    return face.showing(pixels)


def masked(face: Face) -> Face:
    top = random.uniform(0.15, 0.35)
    half = [(0, top), (0.5, top + 0.15), (1, top + 0.15), (0.9, 1.2), (0.4, 1.65)]
    outline = _outline(face, [*half, *((-x, y) for x, y in half[:0:-1])])
    colour = [(230, 230, 230), (220, 190, 140), (30, 30, 30)][random.integers(3)]
    return face.showing(cv2.fillPoly(face.pixels.copy(), [outline], colour, cv2.LINE_AA))


def far_away(face: Face, side: int | None = None) -> Face:
    """Blurred, shrunk, noisy and compressed, and then enlarged as alignment would enlarge it."""
    side = side or int(random.integers(26, 64))
    soft = cv2.GaussianBlur(face.pixels, (0, 0), random.uniform(0.2, 0.8) * SIDE / side)
    small = cv2.resize(soft, (side, side), interpolation=cv2.INTER_AREA)
    small = face.showing(small * random.uniform(0.6, 1) + random.normal(0, 2, small.shape)).pixels
    _, data = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(40, 85))])
    pixels = cv2.resize(cv2.imdecode(data, cv2.IMREAD_COLOR), (SIDE, SIDE))
    return Face(pixels, face.landmarks + random.normal(0, 1.5, (5, 2)))


def colourless(face: Face) -> Face:
    return face.showing(cv2.cvtColor(_grey(face.pixels), cv2.COLOR_GRAY2BGR))


def in_shadow(face: Face) -> Face:
    return face.showing(shadowed(aligned_view(face.pixels, face.landmarks / SIDE), random).crop)


def cut_off(face: Face) -> Face:
    """Nothing but brows to chin, as at a picture's edge or in a tight crop."""
    (top, bottom), (left, right) = random.integers((40, 96), (50, 106)), random.integers(30, 40, 2)
    edges = (top, SIDE - bottom), (left, right), (0, 0)
    return face.showing(np.pad(face.pixels[top:bottom, left:-right], edges, "edge"))


def _outline(face: Face, points: Sequence[tuple[float, float]]) -> Floats:
    """From the eyes' middle, in distances between the eyes and from them to the mouth."""
    eyes, mouth = face.landmarks[:2].mean(axis=0), face.landmarks[3:].mean(axis=0)
    axes = face.landmarks[1] - face.landmarks[0], mouth - eyes
    return np.rint(eyes + np.array(points) @ axes).astype(np.int32)


def _grey(pixels: Floats) -> Image:
    return cv2.cvtColor(pixels.astype(np.uint8), cv2.COLOR_BGR2GRAY)


def main(fairface: str, models: str) -> None:
    detector = make_detector(load_models(models))
    frontal, profiles = from_fairface(Path(fairface), detector)

    def some(count: int = ROW) -> list[Face]:
        return [frontal[index] for index in random.permutation(range(ROW, len(frontal)))[:count]]

    hard = [in_shadow(face) for face in some()]
    tight = [cut_off(face) for face in (*hard[:8], *some(16))]
    faces = [
        *frontal,
        *profiles,
        *map(in_dark_glasses, some()),
        *map(masked, some()),
        *map(far_away, [*some(36), *frontal[:4], *profiles[::3]]),
        *map(colourless, [*hard[8:], *frontal[4:8], *some(4)]),
        *(colourless(far_away(face, 64) if n % 2 else face) for n, face in enumerate(tight)),
    ]
    rows = [faces[start : start + ROW] for start in range(0, len(faces), ROW)]
    pixels = np.vstack([np.hstack([face.pixels for face in row]) for row in rows])
    _, sheet = cv2.imencode(".webp", pixels, [cv2.IMWRITE_WEBP_QUALITY, 80])
    shares = np.array([[face.landmarks for face in row] for row in rows], np.float32) / SIDE
    np.savez(COHORT_FILE, sheet=sheet, landmarks=shares)


if __name__ == "__main__":
    main(*sys.argv[1:])
