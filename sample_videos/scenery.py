"""Paints the room of the sample clips, and the framed portraits that glide through it.

Pictures are float RGB from 0 to 1. A layer has a fourth, premultiplied alpha channel. Lengths
are pixels of a 960 × 540 stage.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw

Pixels = NDArray[Any]

WIDTH, HEIGHT = 960, 540
RAIL, SKIRTING, FLOOR = 14, 446, 464  # heights from the top
MOULDING, MAT = 10, 13  # widths around a photo
DETAIL = 2  # cards are painted at twice their size, so that they stay sharp when they come near

_Y, _X = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)


def colour(code: str) -> Pixels:
    return np.array(ImageColor.getrgb(code), np.float32) / 255


@dataclass(frozen=True)
class Room:
    wall: str
    lamps: tuple[int, ...]
    """Where spotlights hang, from the left."""
    column: int | None = None
    """The middle of a column that stands in front of the portraits."""

    def light(self) -> Pixels:
        """Pools of warm light under the lamps."""
        pools = np.zeros((HEIGHT, WIDTH), np.float32)
        for lamp in self.lamps:
            depth = _Y - 34 - (_X - lamp) ** 2 / 95
            edge = 1 / (1 + np.exp(np.clip(-depth / 22, -30, 30)))
            pools += edge * np.exp(-(((_X - lamp) / 150) ** 2) - np.maximum(_Y - 70, 0) / 250)
        return 0.55 + pools[..., None] * np.array([1.5, 1.15, 0.9], np.float32)

    def backdrop(self) -> Pixels:
        rng = np.random.default_rng(0)
        plaster = cv2.GaussianBlur(rng.normal(1, 0.06, (HEIGHT, WIDTH)).astype("f"), (0, 0), 1.6)
        picture = colour(self.wall) * self.light() * plaster[..., None]
        picture[:RAIL] = colour("#14171a")
        picture[RAIL - 2 : RAIL] = colour("#9c8350")
        profile = np.interp(np.arange(FLOOR - SKIRTING), (0, 2, 4, 6, 17), (1.1, 1, 0.7, 0.92, 0.7))
        picture[SKIRTING:FLOOR] = colour("#d9d2c2") * profile[:, None, None]

        near = (_Y[FLOOR:] - 250) / (FLOOR - 250)
        across = (_X[FLOOR:] - WIDTH / 2) / near / 38 + 40
        boards = rng.uniform(0.86, 1.1, 80)[across.astype(int)]
        joints = 1 - 0.3 * np.exp(-(((across % 1 - 0.5) ** 2 - 0.25) ** 2) / 0.002)
        pools = sum(np.exp(-(((_X[FLOOR:] - lamp) / 120) ** 2)) for lamp in self.lamps)
        shade = boards * joints * (0.62 + 0.4 * pools) * (1 - 0.45 * np.exp((1 - near) * 22))
        picture[FLOOR:] = colour("#9a6a40") * shade[..., None]
        for lamp in self.lamps:
            glow = np.exp(-(((_X - lamp) / 13) ** 2) - ((_Y - RAIL - 5) / 5) ** 2)
            picture += glow[..., None] * colour("#ffe9c0") * (_Y >= RAIL)[..., None]
        return picture.clip(0, 1).astype(np.float32)

    def foreground(self) -> Pixels:
        layer = _rope_barrier()
        if self.column is not None:
            layer = over(_column(self.column), layer)
        return layer


def over(front: Pixels, back: Pixels) -> Pixels:
    return front[..., : back.shape[2]] + back * (1 - front[..., 3:])


def framed(photo: Image.Image, size: tuple[int, int], metal: str) -> Pixels:
    """A photo of this width and height in a mat and a moulded frame, `DETAIL` times as large."""
    border = (MOULDING + MAT) * DETAIL
    inner = np.asarray(photo.resize((size[0] * DETAIL, size[1] * DETAIL), Image.Resampling.LANCZOS))
    height, width = inner.shape[0] + 2 * border, inner.shape[1] + 2 * border
    y, x = np.mgrid[:height, :width]
    distances = np.stack([y, x, width - 1 - x, height - 1 - y]) / DETAIL
    depth = distances.min(axis=0)
    facing = np.array([1.15, 1.02, 0.85, 0.72])[distances.argmin(axis=0)]
    ridges = np.interp(depth / MOULDING, (0, 0.2, 0.45, 0.75, 1), (0.6, 1.2, 0.75, 1.1, 0.6))
    moulding = colour(metal) * (ridges * facing)[..., None]
    bevel = np.interp(depth - MOULDING, (0, 3, MAT - 2, MAT - 1.5), (0.72, 1, 1, 0.84))
    card = np.where((depth < MOULDING)[..., None], moulding, colour("#f2ecdf") * bevel[..., None])
    card[border:-border, border:-border] = inner / 255
    return np.dstack([card.clip(0, 1), np.ones((height, width))]).astype(np.float32)


def placed(card: Pixels, x: float, y: float, scale: float, tilt: float) -> Pixels:
    """The card as a layer: its middle at x, y, and turned by `tilt` degrees."""
    middle = (card.shape[1] - 1) / 2, (card.shape[0] - 1) / 2
    matrix = cv2.getRotationMatrix2D(middle, tilt, scale / DETAIL)
    matrix[:, 2] += x - middle[0], y - middle[1]
    smooth = cv2.GaussianBlur(card, (0, 0), 0.3 * DETAIL / scale)
    return cv2.warpAffine(smooth, matrix, (WIDTH, HEIGHT))


def hang(picture: Pixels, layer: Pixels, x: float, y: float, scale: float) -> None:
    """Paint in a placed card, its two wires, and a shadow that falls further as it comes near."""
    small = cv2.resize(layer[..., 3], None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    shift = np.array([[4, 0, 9 * scale**2], [0, 4, 15 * scale**2]], np.float32)
    shadow = cv2.warpAffine(cv2.GaussianBlur(small, (0, 0), 2.4 * scale), shift, (WIDTH, HEIGHT))
    left, top, width, height = cv2.boundingRect(np.uint8((shadow > 1e-3) | (layer[..., 3] > 0)))
    area = np.s_[top : top + height, left : left + width]
    picture[area] *= 1 - 0.55 * shadow[area][..., None]
    for wire in x - 44 * scale, x + 44 * scale:
        cover = 0.4 * np.maximum(0, 1 - np.abs(_X[0] - wire) / 1.1)
        part = picture[RAIL : max(RAIL, round(y))]
        part[:, cover > 0] += (colour("#d8c9a0") - part[:, cover > 0]) * cover[cover > 0, None]
    picture[area] = over(layer[area], picture[area])


def _column(middle: int) -> Pixels:
    radius = np.interp(
        _Y,
        (0, 16, 17, 24, 32, 34, 470, 474, 482, 490, 494, 502, 503, 526),
        (62, 62, 55, 56, 49, 45, 49, 54, 57, 53, 59, 60, 66, 66),
    )
    across = ((_X - middle) / radius).clip(-1, 1)
    angle = np.arcsin(across)
    flutes = np.where((_Y > 40) & (_Y < 464), 1 - 0.09 * np.cos(angle * 16), 1)
    square = (_Y < 17) | (_Y >= 503)
    shade = np.where(square, 0.8 - 0.08 * across, (0.42 + 0.54 * np.cos(angle + 0.45)) * flutes)
    ledges = 1 - 0.07 * np.abs(np.gradient(radius, axis=0)).clip(0, 4)
    alpha = (radius - np.abs(_X - middle)).clip(0, 1) * (_Y < 526)
    stone = colour("#efe7d6") * (shade * ledges * alpha * (1 - _Y / 4000))[..., None]
    shadow = 0.45 * cv2.GaussianBlur(np.roll(alpha, (3, 10), (0, 1)), (0, 0), 7)
    return np.dstack([stone, np.maximum(alpha, shadow)]).astype(np.float32)


def _rope_barrier() -> Pixels:
    zoom, posts = 4, range(-160, WIDTH + 300, 250)
    image = Image.new("RGBA", (WIDTH * zoom, HEIGHT * zoom))
    pen = ImageDraw.Draw(image)
    along = np.linspace(0, 1, 80)
    for post in posts:
        for lift, width, code in (0, 7, "#5c0f1a"), (1, 4, "#9b1f2e"), (2, 1, "#c9525c"):
            rope = np.c_[post + 250 * along, 470 - lift + 130 * along * (1 - along)] * zoom
            pen.line(rope.ravel().tolist(), code, width * zoom, joint="curve")
    for post in posts:
        for inset, code in (0, "#6f5520"), (1, "#c09a45"), (2.4, "#f3dd9a"):
            for shape, half, top, bottom in (
                (pen.ellipse, 19, 522, 531),
                (pen.rectangle, 3, 464, 526),
                (pen.ellipse, 6.5, 455, 468),
            ):
                corners = (
                    post - half + inset,
                    top + inset,
                    post + half - inset,
                    bottom - 1.5 * inset,
                )
                shape([value * zoom for value in corners], code)
    return np.asarray(image.convert("RGBa").reduce(zoom), np.float32) / 255
