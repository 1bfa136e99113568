"""A contact sheet: sightings' best views in a grid, each with where and when."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from facetrail.core.errors import StoreError
from facetrail.core.picture import resize
from facetrail.library.wording import short_source, span
from facetrail.media.outputs import check_suffix, replacing
from facetrail.media.text import fitted, put_text
from facetrail.storage.sightings import NoSightingError, Sighting, Sightings
from facetrail_models.arrays import Image

SHEET_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")
COLUMNS = 8
MAX_ROWS = 50
SIDE, GAP, LINE, TEXT = 160, 10, 18, 13  # px: a picture, around it, a line of text, its letters
PAPER, INK, FAINT_INK = (36, 32, 30), (240, 240, 240), (175, 170, 165)


@dataclass(frozen=True)
class Tile:
    sighting: Sighting
    title: str


def wrapped(tiles: Sequence[Tile]) -> list[Sequence[Tile]]:
    """As many full rows as these need."""
    return [tiles[start : start + COLUMNS] for start in range(0, len(tiles), COLUMNS)]


def write_sheet(path: Path, rows: Sequence[Sequence[Tile]], sightings: Sightings) -> None:
    """Of each row the first `COLUMNS` tiles are drawn, and of the rows the first `MAX_ROWS`."""
    check_suffix(path, SHEET_SUFFIXES)
    rows = [row[:COLUMNS] for row in rows[:MAX_ROWS]]
    width, height = SIDE + GAP, SIDE + 3 * LINE + GAP
    sheet = np.full((len(rows) * height + GAP, max(map(len, rows)) * width + GAP, 3), PAPER, "u1")
    for y, row in enumerate(rows):
        for x, tile in enumerate(row):
            top, left = GAP + y * height, GAP + x * width
            sheet[top : top + height - GAP, left : left + SIDE] = _draw(tile, sightings)
    with replacing(path) as scratch:
        scratch.write_bytes(cv2.imencode(path.suffix.lower(), sheet)[1].tobytes())


def _draw(tile: Tile, sightings: Sightings) -> Image:
    canvas = np.full((SIDE + 3 * LINE, SIDE, 3), PAPER, np.uint8)
    with contextlib.suppress(NoSightingError, StoreError):
        crop = sightings.view(tile.sighting.id).crop
        width, height = (max(round(n * SIDE / max(crop.shape)), 1) for n in crop.shape[1::-1])
        top, left = (SIDE - height) // 2, (SIDE - width) // 2
        canvas[top : top + height, left : left + width] = resize(crop, (width, height))
    lines = tile.title, short_source(tile.sighting), span(tile.sighting)[0]
    for number, text in enumerate(lines, 1):
        shown, ink = fitted(text, TEXT, SIDE, keep_end=True), FAINT_INK if number > 1 else INK
        put_text(canvas, shown, 0, SIDE + number * LINE - 3, TEXT, ink)
    return canvas
