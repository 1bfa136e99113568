"""A picture of a video's cast: for each a portrait, their screen time, and a lane of when."""

import itertools
import math
from collections.abc import Sequence

import cv2
import numpy as np

from facetrail.core.picture import resize
from facetrail.core.times import clock_time
from facetrail.media.drawing import Palette, paste
from facetrail.media.text import fitted, put_text, text_width
from facetrail.storage.views import unpack_view
from facetrail.timelines.subjects import Subject
from facetrail_models.arrays import Image

CAST_SUFFIXES = ".png", ".jpg", ".jpeg", ".webp"
MAX_LANES = 100
SIDE, GAP, LABEL, LANE, AXIS = 64, 12, 240, 900, 28  # px
PAPER, TROUGH, INK, FAINT_INK = (36, 32, 30), (56, 51, 48), (240, 240, 240), (175, 170, 165)
TICKS = 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400  # s apart


def cast_picture(subjects: Sequence[Subject], end: float, suffix: str, palette: Palette) -> bytes:
    """Encoded as the suffix says. The named come first, each kind by screen time."""
    cast = sorted(subjects, key=lambda each: (not each.name, -each.seconds))
    shown, left, scale = cast[:MAX_LANES], SIDE + LABEL + 3 * GAP, LANE / max(end, 0.001)
    bottom = AXIS + len(shown) * (SIDE + GAP)
    more = len(cast) - len(shown)
    note = f"and {more} more" if more else "" if cast else "No face was seen."
    canvas = np.full((bottom + AXIS * bool(note), left + LANE + 2 * GAP, 3), PAPER, np.uint8)
    step = next((step for step in TICKS if end / step <= 10), max(end / 10, 1))
    for time in itertools.takewhile(lambda time: time <= end, itertools.count(0, step)):
        x = left + round(time * scale)
        canvas[AXIS - 6 : bottom - GAP, x] = TROUGH
        label = clock_time(time).removesuffix(".0")
        _write(canvas, label, x - text_width(label, 12) // 2, AXIS - 10, 12, FAINT_INK)
    for top, subject in zip(itertools.count(AXIS, SIDE + GAP), shown):
        paste(canvas, GAP, top, _portrait(subject))
        _write(canvas, subject.label, SIDE + 2 * GAP, top + 28, 17, INK)
        time_and_share = f"{clock_time(subject.seconds)}, {subject.seconds * scale / LANE:.0%}"
        _write(canvas, f"{time_and_share} of the video", SIDE + 2 * GAP, top + 49, 13, FAINT_INK)
        lane = canvas[top + SIDE // 4 : top + 3 * SIDE // 4, left : left + LANE]
        lane[...] = TROUGH
        for start, stop in subject.spans:
            x = min(round(start * scale), LANE - 1)
            lane[:, x : max(round(stop * scale), x + 1)] = palette(subject.name)[::-1]
    _write(canvas, note, GAP, bottom + AXIS // 2, 14, FAINT_INK)
    return cv2.imencode(suffix.lower(), canvas)[1].tobytes()


def _portrait(subject: Subject) -> Image:
    if not subject.portraits:
        return np.full((SIDE, SIDE, 3), TROUGH, np.uint8)
    view = unpack_view(subject.portraits[0].packed)
    box = view.face.box
    side = max(2, round(1.3 * max(box.width, box.height)))
    centre = box.left + box.width / 2, box.top + box.height / 2
    square = np.asarray(cv2.getRectSubPix(view.crop, (side, side), centre), np.uint8)
    across, down = view.face.landmarks[3:].mean(0) - view.face.landmarks[:2].mean(0)
    return np.rot90(resize(square, (SIDE, SIDE)), round(math.atan2(-across, down) * 2 / math.pi))


def _write(canvas: Image, text: str, x: int, y: int, size: int, ink: tuple[int, int, int]) -> None:
    put_text(canvas, fitted(text, size, LABEL), x, y, size, ink)
