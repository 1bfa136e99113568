"""The shipped pictures that show how an embedder scores faces.

The cohort holds composites, each of eight people of FairFace (Kärkkäinen and Joo; CC BY 4.0), which
`scripts/make_cohort.py` makes. The calibration set is 32 people of the ORL Database of Faces
(Olivetti Research Laboratory, Cambridge; Samaria and Harter), which
`scripts/make_calibration_set.py` packs. Only they have several photos each.
"""

from pathlib import Path

import cv2
import numpy as np

from facetrail.core.faces import FaceView
from facetrail.recognition.alignment import aligned_view
from facetrail_models.arrays import Floats, Image

COHORT_FILE = Path(__file__).parent / "data" / "cohort.npz"
CALIBRATION_SET_FILE = COHORT_FILE.with_name("calibration_set.npz")
INFANTS, ADULTS = 0, 1
"""The cohort's rows that hold plain, frontal faces of these ages."""

DISTANT_SIZES = (16, 26)  # px; the smallest faces that are still embedded
NOISE = 1.5  # grey levels; that of an ordinary sensor


def load_sheet(path: Path) -> list[list[FaceView]]:
    """The rows of a sheet of faces. The calibration set has a row for each person."""
    with np.load(path) as file:
        sheet = np.asarray(cv2.imdecode(file["sheet"], cv2.IMREAD_COLOR))
        landmarks = file["landmarks"]
    return [
        list(map(aligned_view, np.hsplit(row, len(points)), points))
        for row, points in zip(np.vsplit(sheet, len(landmarks)), landmarks, strict=True)
    ]


def distant(view: FaceView, random: np.random.Generator) -> FaceView:
    """The view as a camera far away would give it: small, noisy, its landmarks a little off."""
    zoom = random.uniform(*DISTANT_SIZES) / view.face.box.size
    small = cv2.resize(view.crop, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    points = view.face.landmarks / view.crop.shape[1::-1] + random.normal(0, 0.015, (5, 2))
    return aligned_view(_noisy(small, random), points)


def shadowed(view: FaceView, random: np.random.Generator) -> FaceView:
    """The view under one low lamp, with the face taken for an ellipsoid that has a nose."""
    (x, y), size = view.face.box.centre, view.face.box.size
    rows, columns = np.indices(view.crop.shape[:2], np.float32) / size
    across, down = columns - x / size, rows - y / size
    nose_x, nose_y = view.face.landmarks[2] / size
    nose = np.exp(-(((columns - nose_x) / 0.08) ** 2) - ((rows - nose_y + 0.04) / 0.15) ** 2)
    depth = 0.5 * np.sqrt(np.maximum(1 - (across / 0.55) ** 2 - (down / 0.8) ** 2, 0)) + 0.1 * nose
    slope_y, slope_x = np.gradient(depth * size)
    azimuth, height = random.choice((-1, 1)) * random.uniform(0.9, 1.7), random.uniform(-0.5, 0.8)
    facing = np.cos(azimuth) - slope_x * np.sin(azimuth) + slope_y * height
    ambient = random.uniform(0.04, 0.15)
    light = np.maximum(facing / np.sqrt(1 + slope_x**2 + slope_y**2), 0) + ambient
    return FaceView(_noisy(view.crop * light[..., None], random), view.face)


def _noisy(pixels: Floats, random: np.random.Generator) -> Image:
    noise = random.normal(0, NOISE, (*pixels.shape[:2], 1))
    return np.clip(pixels + noise, 0, 255).astype(np.uint8)
