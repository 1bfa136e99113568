"""What a viewer goes by besides the face: hair, clothes, and the shot that they are in.

A context is one array of colour histograms and two thumbnails of a few dozen pixels. It links
tracklets within a video, and never enters the gallery.
"""

import cmath
import functools
import itertools
import math
from collections.abc import Sequence

import cv2
import numpy as np

from facetrail.core.faces import Detection
from facetrail.core.geometry import Box
from facetrail.core.picture import Picture, corrected
from facetrail_models.arrays import Floats, Image

FACE = 16  # px, in a bust that is three faces wide and four high
BINS = 8  # along each of log luma, redness and blueness
ADAPTATION = 0.7  # the share of the skin's colour that is put down to the light

PARTS = {"hair": BINS**3, "collar": BINS**3, "torso": BINS**3, "head": 192, "scene": 96}
"""Their lengths. After them come the skin's colour and the number of views."""

_CENTRE = 1.5, 1.25  # of the face, in face sizes from the bust's corner
_HEAD = np.s_[4:36, 8:40]
_LOG = np.log(np.arange(256, dtype=np.float32) + 16)  # darker levels are noise
_AXES = np.array([[0.15, 0.55, 0.3], [0, -1, 1], [1, -1, 0]]) / [[0.3], [0.11], [0.11]]
_MIDDLE, _USUAL_SKIN = np.array([[14.3, 0.9, -0.5], [16.0, 2.3, -1.4]], np.float32)
_BLUR = np.exp(-(np.subtract.outer(*[np.arange(BINS)] * 2) ** 2) / 0.7)
_SLICES = [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(PARTS.values())])]
_UNSEEN = np.zeros(_SLICES[-1].stop + 4, np.float32)


def context_of(picture: Picture, box: Box, face: Detection, *, leapt: bool = False) -> Floats:
    """Of the face at `box`, as it was last detected. Contexts pool by adding.

    A part that lies mostly outside the picture is all zeros. So is the scene if the frame has
    `leapt` in time: that it comes back then says nothing.
    """
    scene = cv2.resize(picture.glimpse, (12, 8), interpolation=cv2.INTER_AREA)
    if view := corrected(picture, face.turn):
        picture, box = view, view.box_in_view(box)
    bust, inside = _bust(picture, box)
    # The features of a turned head lie off its middle, and the body on the other side.
    offset = complex(*face.landmarks.mean(axis=0)) - complex(*face.box.centre)
    facing = (offset / cmath.rect(face.box.size, math.radians(face.turn))).real
    skin, *regions = _regions(round(min(max(facing, -0.3), 0.3), 1)) * inside.ravel()
    colours = cv2.transform(cv2.LUT(bust, _LOG), _AXES).reshape(-1, 3)
    tone = skin @ colours / max(skin.sum(), 1e-6)
    colours -= _MIDDLE + ADAPTATION * (tone - _USUAL_SKIN) - BINS / 2
    bins = colours.clip(0, BINS - 1).astype(np.intp) @ (BINS**2, BINS, 1)
    counts = np.array([np.bincount(bins, each, BINS**3) * (each.sum() > 0.2) for each in regions])
    counts = _BLUR @ counts.reshape(-1, BINS, BINS) @ _BLUR
    hair, collar, torso, backdrop = (_BLUR @ counts.reshape(-1, BINS, BINS**2)).reshape(4, -1)
    hair *= hair / (hair + 2 * backdrop + 1e-9)  # much of what is around a head is background
    head = cv2.resize(bust[_HEAD], (8, 8), interpolation=cv2.INTER_AREA)
    thumbnails = ((each.ravel() - each.mean()) / 255 for each in (head, scene * (not leapt)))
    return np.concatenate([hair, collar, torso, *thumbnails, tone, [1]], dtype=np.float32)


def similarities(contexts: Sequence[Floats | None]) -> Floats:
    """A matrix for each of `PARTS` and for the skin: higher is more alike, and NaN is unseen."""
    rows = np.array([_UNSEEN if each is None else each for each in contexts], np.float32)
    histograms = rows[:, : _SLICES[2].stop]
    np.sqrt(histograms, out=histograms)  # their cosine is then the Bhattacharyya coefficient
    products = np.array([rows[:, part] @ rows[:, part].T for part in _SLICES])
    lengths = np.sqrt(products.diagonal(0, 1, 2))
    lengths[lengths == 0] = np.nan
    tones = rows[:, -4:-1] / np.where(rows[:, -1:], rows[:, -1:], np.nan)
    distances = 1 - products / lengths[:, None] / lengths[..., None]
    skin = np.linalg.norm(tones[:, None] - tones, axis=-1) / 10
    return np.asarray(-np.log(0.02 + np.array([*distances, skin])))


def _bust(picture: Picture, face: Box) -> tuple[Image, Image]:
    """Head and shoulders, and which of those pixels lie in the picture."""
    (x, y), side = face.centre, face.size
    whole = Box(x - _CENTRE[0] * side, y - _CENTRE[1] * side, 3 * side, 4 * side)
    region, zoom = picture.snap(whole), FACE / side
    seen = picture.bgr(region, (math.ceil(region.width * zoom), math.ceil(region.height * zoom)))
    shift = np.array([[1, 0, region.left - whole.left], [0, 1, region.top - whole.top]], float)
    shift[:, 2] *= zoom
    size, nearest = (3 * FACE, 4 * FACE), cv2.INTER_NEAREST
    return (
        cv2.warpAffine(seen, shift, size, None, nearest, cv2.BORDER_REPLICATE),
        cv2.warpAffine(np.ones(seen.shape[:2], np.uint8), shift, size, None, nearest),
    )


@functools.cache
def _regions(facing: float) -> Floats:
    """Each pixel's weight in the skin, the hair, the collar, the torso and the background."""
    y, x = (np.indices((4 * FACE, 3 * FACE)) + 0.5) / FACE - np.reshape(_CENTRE[::-1], (2, 1, 1))
    outside = (x / 0.42) ** 2 + (y / 0.55) ** 2  # 1 on the face's outline

    def blob(back: float, down: float, width: float, height: float) -> Floats:
        across, along = (x + back * facing) / width, (y - down) / height
        return np.asarray(np.exp(-(across**2 + along**2) / 2))

    weights = np.array(
        [
            blob(0, 0.05, 0.2, 0.25),
            blob(1, -0.45, 0.32, 0.25) * (outside > 0.85),
            blob(3, 0.9, 0.45, 0.2) * (outside > 1.1),
            blob(3, 1.5, 0.4, 0.45) * (outside > 1.2),
            (outside > 4) * (y < 0.5),
        ],
        np.float32,
    ).reshape(5, -1)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
