"""Paints covers.

Blurred or pixelated faces can be recognised, so no style filters the face's own pixels. What lies
under a cover is first replaced by a few mean colours, which are rounded and held steady from frame
to frame. Only that, and the picture around it, is blurred.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import av
import cv2
import numpy as np

from facetrail.core.frame import Frame, plane_pixels
from facetrail.core.look import Look, Shape, Style
from facetrail.redaction.covers import MARGIN, Cover
from facetrail_models.arrays import Floats, Image

FEATHER = {Style.BLUR: 0.14, Style.MOSAIC: 0.1, Style.SOLID: 0.04}  # radii; the soft edge's width
# Six zones' mean colours are kept: the face's two sides, which show where the light comes from,
# and the four sides around it.
FACE_RADII, FACE_DROP = (0.68, 0.7), 0.06  # of the face's zones, in a cover's radii
ZONE_EDGE = 0.2  # of the face's radii, over which one zone gives way to the next
STEPS = np.array([4, 2, 2])  # of 255, to which a colour is rounded; more in U and V would show
SLACK = 2  # steps by which a held colour may be off; in a fade or at a cut it is pulled along
SETTLING = 1.0  # s in which a held colour creeps most of the way to the present one
CELLS = 24  # across the miniature in which a cover is made
AROUND = 1.4  # radii that the miniature spans
SOFTNESS = 1.5  # cells; the blur's standard deviation
ZONE_WEIGHT = 0.1  # against that of the surroundings, which is 0.3 at a cover's outline
TILES = 8  # across a mosaic
DEFAULT = Look()


class _Layer(NamedTuple):
    """A plane of a frame, or a channel of a photo."""

    pixels: Image
    step: tuple[int, int] = (1, 1)
    """The picture's pixels to one of its own, across and down."""
    gain: int = 1
    """Its levels to one of 255."""


class Painter:
    """Paints one video's frames. Give them in order, since it keeps each cover's colours steady."""

    def __init__(self, look: Look | Style = DEFAULT) -> None:
        self.look = Look.of(look)
        self._held: list[tuple[Cover, Floats]] = []
        self._time = -math.inf

    def planes(self, frame: Frame, planes: Sequence[Image], covers: Sequence[Cover]) -> list[Image]:
        """Covered copies of Y, U, V and any alpha plane, of 8 or 10 bits and any subsampling."""
        (rows, columns), gain = planes[0].shape, 1 if planes[0].dtype == np.uint8 else 4
        steps = ((1 + (p.shape[1] < columns), 1 + (p.shape[0] < rows)) for p in planes)
        layers = [_Layer(p.copy(), step, gain) for p, step in zip(planes, steps, strict=True)]
        solid = np.linalg.solve(frame.to_bgr[:, :3], self.look.rgb[::-1] - frame.to_bgr[:, 3])
        elapsed, self._time = frame.time - self._time, frame.time
        held = self._held if 0 <= elapsed < SETTLING else []
        self._held = _paint(layers, covers, self.look, solid, held, elapsed)
        return [layer.pixels for layer in layers]

    def frame(self, frame: Frame, covers: Sequence[Cover]) -> Frame:
        """The frame as it will be written."""
        picture, planar = av.VideoFrame(frame.width, frame.height, "yuv420p"), frame.planar
        picture.colorspace, picture.color_range = planar.colorspace, planar.color_range
        for index, plane in enumerate(self.planes(frame, frame.planes(), covers)):
            plane_pixels(picture, index)[...] = plane
        result = Frame(picture, frame.number, frame.time)
        result.decoded_at = frame.decoded_at
        return result


def covered_pixels(pixels: Image, covers: Sequence[Cover], look: Look | Style = DEFAULT) -> Image:
    """A copy of a BGR or BGRA photo with the covers painted on, which are opaque."""
    look = Look.of(look)
    layers = [_Layer(plane) for plane in cv2.split(pixels)]
    _paint(layers, covers, look, np.array(look.rgb[::-1]))
    return cv2.merge([layer.pixels for layer in layers])


def matte(size: tuple[int, ...], covers: Sequence[Cover], look: Look | Style = DEFAULT) -> Floats:
    """How much of each pixel the covers replace, from 0 to 1, at this width and height."""
    look, result = Look.of(look), np.zeros(size[::-1], np.float32)
    for cover in _sized(covers, look):
        part, x, y = _part(_Layer(result), _region(cover, look, 1 + FEATHER[look.style], size))
        part += (1 - part) * _opacity(cover, look, x, y)
    return result


def _paint(
    layers: Sequence[_Layer],
    covers: Sequence[Cover],
    look: Look,
    solid: Floats,
    held: Sequence[tuple[Cover, Floats]] = (),
    elapsed: float = 0.0,
) -> list[tuple[Cover, Floats]]:
    """In place. Returns each cover with its zones' colours, which are `held` in the next frame."""
    size, covers = layers[0].pixels.shape[::-1], _sized(covers, look)
    fills, colours = [], []
    extents = np.reshape([_region(cover, look, 1, size) for cover in covers], (-1, 4))
    for cover in covers:  # all are made before any is painted, since they may overlap
        region = _region(cover, look, AROUND, size)
        if region[0] == region[2] or region[1] == region[3]:
            continue
        if look.style == Style.SOLID:
            fills.append(
                (cover, region, solid.round().clip(0, 255).astype(np.float32).reshape(1, 1, -1))
            )
            continue
        meet = ((extents[:, :2] < region[2:]) & (extents[:, 2:] > region[:2])).all(axis=1)
        miniature = _Miniature(layers[:3], region, cover, compress(covers, meet.flat), look)
        tones = _steadied(miniature.tones(), cover, held, elapsed)
        fills.append((cover, region, miniature.blurred(tones)))
        colours.append((cover, tones))
    for cover, region, fill in fills:
        edges: dict[tuple[int, int], Floats] = {}
        soft = _region(cover, look, 1 + FEATHER[look.style], size)
        for index, layer in enumerate(layers):
            part, x, y = _part(layer, soft)
            if not part.size:
                continue
            if layer.step not in edges:
                edges[layer.step] = _opacity(_reaching(cover, layer), look, x, y)
            if look.style == Style.MOSAIC:
                side = math.sqrt(cover.width * cover.height) / TILES
                x = (np.floor((x - cover.x) / side) + 0.5) * side + cover.x
                y = (np.floor((y - cover.y) / side) + 0.5) * side + cover.y
            opaque = 256 * layer.gain - 1
            new = _sampled(fill[..., index] * layer.gain, region, x, y) if index < 3 else opaque
            part[...] = np.rint(new * edges[layer.step] + part * (1 - edges[layer.step]))
    return colours


_Region = tuple[int, int, int, int]
"""Left, top, right and bottom."""


class _Miniature:
    """A cover and its surroundings, in a few cells."""

    def __init__(
        self,
        layers: Sequence[_Layer],
        region: _Region,
        cover: Cover,
        covers: Iterable[Cover],
        look: Look,
    ) -> None:
        """`covers` are all that reach into the region, its own included."""
        left, top, right, bottom = region
        spans, reach = np.array([right - left, bottom - top]), 2 * _reach(cover, look, AROUND)
        size = np.ceil(spans * CELLS / reach).clip(1, np.minimum(spans, CELLS)).astype(int)
        parts = (_part(layer, region)[0].astype(np.float32) / layer.gain for layer in layers)
        self._cells = np.dstack([cv2.resize(p, size, interpolation=cv2.INTER_AREA) for p in parts])
        width, height = (spans / size).tolist()
        self._softness = (SOFTNESS * reach / CELLS / (width, height)).tolist()
        x = left + (np.arange(size[0], dtype=np.float32)[None] + 0.5) * width
        y = top + (np.arange(size[1], dtype=np.float32)[:, None] + 0.5) * height

        # A cell may hold a little of a face if it comes within a colour sample of any cover.
        near = width / 2 + 2, height / 2 + 2
        self._hidden = np.zeros(size[::-1], bool)
        for each in covers:
            self._hidden |= _touches(each, look.shape, x, y, *near)

        self._shares = _zones(*_offsets(cover, x, y))
        radii = _radii(cover, look.shape, x, y)
        self._inside, self._rim = radii <= 1, ((radii - 1 / MARGIN) / (1 - 1 / MARGIN)).clip(0, 1)

    def tones(self) -> Floats:
        """Each zone's mean colour. One that is out of the picture gets that of the rest."""
        # The power keeps a zone's neighbours out of it, or hair would darken the skin.
        weights = (self._shares**4 * self._inside[..., None]).reshape(self._inside.size, -1) + 1e-4
        means = weights.T @ self._cells.reshape(len(weights), -1) / weights.sum(axis=0)[:, None]
        return np.asarray(np.round(means / STEPS) * STEPS).clip(max=255)

    def blurred(self, tones: Floats) -> Floats:
        """The surroundings reach in as far as the face's box, where the zones take over."""
        seen = (~self._hidden[..., None]).astype(np.float32)
        around, near = self._soft(self._cells * seen), self._soft(seen).reshape(seen.shape)
        zones, outer = self._shares @ tones.astype(np.float32), self._rim[..., None]
        inner = ZONE_WEIGHT * (1 - outer) + 1e-4
        inside = (around * outer + zones * inner) / (near * outer + inner)
        return self._soft(np.where(seen, self._cells, inside))

    def _soft(self, cells: Floats) -> Floats:
        across, down = self._softness
        return cv2.GaussianBlur(cells, (0, 0), across, sigmaY=down)


def _zones(across: Floats, down: Floats) -> Floats:
    """The share of each zone at these offsets in radii, along a new last axis."""
    across, down = across / FACE_RADII[0], (down - FACE_DROP) / FACE_RADII[1]
    squared = across * across + down * down + 1e-6
    face = 0.5 - 0.5 * np.tanh((np.sqrt(squared) - 1) / ZONE_EDGE)
    right = 0.5 + 0.5 * np.tanh(across / (2 * ZONE_EDGE))
    sides = ((1 - face) * way.clip(0) ** 2 / squared for way in (across, -across, down, -down))
    return np.dstack([face * right, face * (1 - right), *sides])


def _steadied(
    tones: Floats, cover: Cover, held: Sequence[tuple[Cover, Floats]], elapsed: float
) -> Floats:
    """The colours of the cover that was here a frame ago, moved a little towards these."""

    def distance(other: Cover) -> float:
        return math.dist(other[:4], cover[:4]) / min(cover.width, cover.height)

    before = min(held, key=lambda each: distance(each[0]), default=None)
    if before is None or distance(before[0]) > 0.5:
        return tones
    lag = (before[1] - tones) * math.exp(-elapsed / SETTLING)
    return np.asarray(tones + lag.clip(-SLACK * STEPS, SLACK * STEPS))


def _sized(covers: Sequence[Cover], look: Look) -> list[Cover]:
    """The nearest head, which is the largest, comes last."""
    sized = (c._replace(width=c.width * look.size, height=c.height * look.size) for c in covers)
    return sorted(sized, key=lambda cover: cover.width * cover.height)


def _reaching(cover: Cover, layer: _Layer) -> Cover:
    """Grown to each sample that it touches, where one stands for several pixels."""
    more = 3 * (max(layer.step) - 1)
    return cover._replace(width=cover.width + more, height=cover.height + more)


def _reach(cover: Cover, look: Look, radii: float) -> Floats:
    """How far across and down from its centre it extends, when grown this much."""
    cos, sin = abs(math.cos(math.radians(cover.roll))), abs(math.sin(math.radians(cover.roll)))
    a, b = radii * cover.width / 2, radii * cover.height / 2
    if look.shape == Shape.RECTANGLE:
        return np.array([a * cos + b * sin, a * sin + b * cos])
    return np.array([math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)])


def _region(cover: Cover, look: Look, radii: float, size: Sequence[int]) -> _Region:
    """All of the picture within so many radii, from an even pixel on."""
    across, down = _reach(cover, look, radii).tolist()

    def ends(middle: float, far: float, side: int) -> list[int]:
        pairs = math.floor((middle - far) / 2) - 1, math.ceil((middle + far) / 2) + 1
        return [min(max(2 * each, 0), side) for each in pairs]

    (left, right), (top, bottom) = ends(cover.x, across, size[0]), ends(cover.y, down, size[1])
    return left, top, right, bottom


def _part(layer: _Layer, region: _Region) -> tuple[Image, Floats, Floats]:
    """A view of a region, and where the middles of its columns and rows lie in the picture."""
    across, down = layer.step
    left, top, right, bottom = (-(-at // by) for at, by in zip(region, layer.step * 2, strict=True))
    x = (np.arange(left, right, dtype=np.float32)[None] + 0.5) * across
    y = (np.arange(top, bottom, dtype=np.float32)[:, None] + 0.5) * down
    return layer.pixels[top:bottom, left:right], x, y


def _sampled(cells: Floats, region: _Region, x: Floats, y: Floats) -> Floats:
    """The values at these columns and rows of the picture, of cells that fill a region."""

    def weights(places: Floats, start: int, stop: int, count: int) -> Floats:
        at = ((places.reshape(-1, 1) - start) * (count / (stop - start)) - 0.5).clip(0, count - 1)
        return np.asarray((1 - abs(at - np.arange(count, dtype=np.float32))).clip(0))

    if cells.size == 1:
        return cells
    rows, columns = cells.shape
    return np.asarray(weights(y, *region[1::2], rows) @ cells @ weights(x, *region[::2], columns).T)


def _opacity(cover: Cover, look: Look, x: Floats, y: Floats) -> Floats:
    feather = FEATHER[look.style]
    return np.asarray((1 + feather - _radii(cover, look.shape, x, y)) / feather).clip(0, 1)


def _touches(cover: Cover, shape: Shape, x: Floats, y: Floats, wide: float, tall: float) -> Image:
    """Whether it may come within so many pixels across and down of these points."""
    cos, sin = abs(math.cos(math.radians(cover.roll))), abs(math.sin(math.radians(cover.roll)))
    a, b = cover.width / 2, cover.height / 2
    slack = (wide * cos + tall * sin) / a, (wide * sin + tall * cos) / b
    across, down = ((abs(o) - s).clip(0) for o, s in zip(_offsets(cover, x, y), slack, strict=True))
    return np.asarray(_norm(shape, across, down) <= 1)


def _radii(cover: Cover, shape: Shape, x: Floats, y: Floats) -> Floats:
    """How far out points of the picture lie: 1 on the cover's outline."""
    return _norm(shape, *_offsets(cover, x, y))


def _norm(shape: Shape, across: Floats, down: Floats) -> Floats:
    if shape == Shape.RECTANGLE:
        return np.asarray(np.maximum(abs(across), abs(down)))
    return np.asarray(np.sqrt(across * across + down * down))


def _offsets(cover: Cover, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Of points of the picture from its centre, in radii along its own axes."""
    cos, sin = math.cos(math.radians(cover.roll)), math.sin(math.radians(cover.roll))
    a, b, x, y = cover.width / 2, cover.height / 2, x - cover.x, y - cover.y
    return x * (cos / a) + y * (sin / a), y * (cos / b) - x * (sin / b)
