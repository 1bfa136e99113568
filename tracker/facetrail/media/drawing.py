"""Draws boxes, names and landmarks, straight onto a frame's colour planes or onto a BGR picture."""

import colorsys
import functools
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import numpy as np

from facetrail.core.results import FrameResult, TrackedFace
from facetrail.media.text import put_text, text_width
from facetrail_models.arrays import Image

Colour = tuple[int, int, int]
Palette = Callable[[str | None], Colour]
"""Gives a name its light RGB colour, and an unknown face grey."""

HUE_STEP = 0.381966  # turns; the golden angle keeps each new hue far from all before it
UNKNOWN_COLOUR = (200, 204, 212)
TEXT_COLOUR = (16, 18, 24)
LONGEST_LABEL = 32  # characters; more would cover the faces nearby


class Numbered(Protocol):
    @property
    def id(self) -> int: ...
    @property
    def name(self) -> str: ...


def colour_of(name: str | None) -> Colour:
    """The palette for when no gallery is at hand. By chance, two names may look alike in it."""
    return UNKNOWN_COLOUR if name is None else _numbered_colour(zlib.crc32(name.encode()))


def palette_of(people: Iterable[Numbered]) -> Palette:
    """Colours by order of enrolment, so that no two of a household are alike."""
    numbers: dict[str | None, int] = {person.name: person.id for person in people}
    return lambda name: _numbered_colour(numbers[name]) if name in numbers else colour_of(name)


def annotate(result: FrameResult, palette: Palette = colour_of) -> Image:
    """The frame in BGR with its faces drawn on it."""
    picture = result.frame.bgr()
    for x, y, pixels in marks(result, palette):
        paste(picture, x, y, pixels)
    return picture


def marks(result: FrameResult, palette: Palette) -> Iterator[tuple[int, int, Image]]:
    """The opaque BGR rectangles that make up the drawing, with their left and top, all even."""
    scale = max(1.0, min(result.frame.width, result.frame.height) / 540)
    line = 2 * round(scale)
    for face in result.faces:
        left, top, width, height = (2 * round(value / 2) for value in face.box)
        edge = np.full((1, 1, 3), palette(face.name)[::-1], np.uint8)
        across = np.broadcast_to(edge, (line, width + 2 * line, 3))
        down = np.broadcast_to(edge, (height, line, 3))
        yield from [(left - line, top - line, across), (left - line, top + height, across)]
        yield from [(left - line, top, down), (left + width, top, down)]
        dot = np.broadcast_to(edge, (side := 2 + 2 * round(face.box.size / 100), side, 3))
        for x, y in face.landmarks.tolist() if result.with_landmarks and face.details else ():
            yield 2 * round((x - side / 2) / 2), 2 * round((y - side / 2) / 2), dot
    for face in result.faces:
        label = _label(numbered_caption(face, face.id), palette(face.name), round(15 * scale))
        yield *_label_corner(face, label, line, result.frame.width), label


def caption(face: TrackedFace) -> str | None:
    """Its name, with a warning if it is a print."""
    return f"Photo of {face.name or 'a face'}" if face.live is False else face.name


def numbered_caption(face: TrackedFace, number: int | None) -> str:
    """A face without a name goes by its number, as it does in lists and tables."""
    if face.name or number is None:
        return caption(face) or "Unknown"
    return f"{caption(face) or 'Unknown'} {number}"


def paste(canvas: Image, x: int, y: int, pixels: Image) -> None:
    """Copy the part of `pixels` that falls inside the canvas."""
    target = canvas[max(y, 0) : max(y + len(pixels), 0), max(x, 0) : max(x + pixels.shape[1], 0)]
    target[...] = pixels[max(-y, 0) :, max(-x, 0) :][: len(target), : target.shape[1]]


def _numbered_colour(number: int) -> Colour:
    shares = colorsys.hls_to_rgb((0.2 + number * HUE_STEP) % 1, 0.69, 0.85)
    red, green, blue = (round(255 * share) for share in shares)
    return red, green, blue


def _label_corner(face: TrackedFace, label: Image, line: int, limit: int) -> tuple[int, int]:
    """Above the box, or below it where the picture ends."""
    left, top, _, height = (2 * round(value / 2) for value in face.box)
    above = top - line - len(label)
    x = max(0, min(left - line, (limit - label.shape[1]) // 2 * 2))
    return x, above if above >= 0 else top + height + line


@functools.lru_cache(256)
def _label(text: str, colour: Colour, size: int) -> Image:
    if len(text) > LONGEST_LABEL:
        text = text[: LONGEST_LABEL - 1] + "…"
    width = text_width(text, size)
    label = np.empty((round(size * 0.72) * 2, (width + size * 2 // 3) // 2 * 2, 3), np.uint8)
    label[...] = colour[::-1]
    put_text(label, text, size // 3, round(size * 1.08), size, TEXT_COLOUR[::-1])
    return label
