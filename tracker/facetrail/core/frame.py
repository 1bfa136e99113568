"""A decoded frame, kept in the decoder's own planes."""

import functools
import math
import struct
import time as clock
from numbers import Real
from typing import Self, cast

import av
import cv2
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import ColorRange

from facetrail.core.errors import InputError
from facetrail.core.geometry import Box
from facetrail.core.interlacing import Fields, deinterlaced
from facetrail.core.picture import Picture, as_bgr, cut, interpolate
from facetrail_models.arrays import Floats, Image

DEEP = "yuv420p10le"
_PLANAR_420 = ("yuv420p", "yuvj420p")
# The red and blue shares of luma, by FFmpeg's AVColorSpace: BT.709 and BT.2020. Others are BT.601.
_LUMA_SHARES = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}


class Frame(Picture):
    """One upright, progressive picture of a video. Colour is converted only where it is read."""

    _is_array = False

    def __init__(
        self,
        decoded: av.VideoFrame,
        number: int,
        time: float,
        pixel_aspect: float = 1.0,
        *,
        damaged: bool = False,
        fields: Fields | None = None,
    ) -> None:
        """It is deinterlaced if it has `fields`, or is tagged as interlaced."""
        self.number = number
        """Counted from 1."""
        self.time = time
        """Seconds since the first frame, from timestamps."""
        self.decoded_at = clock.monotonic()
        self.damaged = damaged
        """The decoder had to guess at parts of it, or a flash has washed it out. Nobody is named
        or enrolled from it."""
        self._fields = fields or (Fields() if decoded.interlaced_frame else None)
        self.decoded = decoded
        """As the decoder gave it."""
        self._transposed, self._flip = _orientation(decoded)
        self._unturned = round(decoded.width * pixel_aspect), decoded.height
        self.width, self.height = self._unturned[:: -1 if self._transposed else 1]

    @classmethod
    def from_array(cls, pixels: Image, number: int, time: float) -> Self:
        """From 8-bit BGR, BGRA or grey, as OpenCV has them. The pixels are copied."""
        if not isinstance(time, Real) or not math.isfinite(time):
            raise InputError("a frame's time is a number of seconds")
        frame = cls(av.VideoFrame.from_ndarray(as_bgr(pixels), "bgr24"), number, float(time))
        frame._is_array = True
        return frame

    @property
    def duration(self) -> float:
        """Seconds for which the file shows this frame; 0 if it does not say."""
        return float((self.decoded.duration or 0) * (self.decoded.time_base or 0))

    @property
    def is_key(self) -> bool:
        """Decoding can start here. Intra refresh marks key frames at which it cannot."""
        return is_whole(self.decoded)

    @functools.cached_property
    def _progressive(self) -> av.VideoFrame:
        return deinterlaced(self.decoded, self._fields) if self._fields else self.decoded

    @functools.cached_property
    def planar(self) -> av.VideoFrame:
        """8-bit 4:2:0 with square pixels, not yet upright. Usually the decoded frame itself."""
        decoded = self._progressive
        if decoded.format.name in _PLANAR_420 and decoded.width == self._unturned[0]:
            return decoded
        return decoded.reformat(*self._unturned, "yuv420p", dst_color_range=ColorRange.MPEG)

    @functools.cached_property
    def luma(self) -> Image:
        return self._plane(self.planar, 0)

    @functools.cached_property
    def chroma(self) -> tuple[Image, Image]:
        """The half-size U and V planes."""
        return self._plane(self.planar, 1), self._plane(self.planar, 2)

    @property
    def is_deep(self) -> bool:
        """It was decoded with more than 8 bits a sample."""
        return self.decoded.format.components[0].bits > 8

    @property
    def is_turned(self) -> bool:
        """It is stored on its side, upside down or mirrored."""
        return self._transposed or self._flip is not None

    def planes_as(self, form: str, *, woven: bool = False, width: int = 0) -> list[Image]:
        """In a planar YUV format of FFmpeg's, with square pixels or at this `width`.

        YUV keeps its range, and if `woven` both its fields.
        """
        picture = self.decoded if woven else self._progressive
        size = width or self._unturned[0], picture.height
        limited = ColorRange.MPEG if picture.format.is_rgb else None
        picture = picture.reformat(*size, form, dst_color_range=limited)
        return [self._plane(picture, index) for index in range(len(picture.planes))]

    def planes(self, *, deep: bool = False) -> list[Image]:
        """Y, U and V. If `deep` they have 10 bits, in uint16 and always in limited range."""
        if not deep:
            return [self.luma, *self.chroma]
        picture = self._progressive.reformat(*self._unturned, DEEP, dst_color_range=ColorRange.MPEG)
        return [self._plane(picture, index) for index in range(3)]

    @functools.cached_property
    def to_bgr(self) -> Floats:
        """The 3 × 4 matrix from this frame's Y, U, V and 1 to BGR."""
        planar = self.planar
        full_range = planar.format.name == "yuvj420p" or planar.color_range == ColorRange.JPEG
        return _colour_matrix(planar.colorspace, full_range)

    def bgr(self, region: Box | None = None, size: tuple[int, int] | None = None) -> Image:
        if self._is_array and not (region or size):  # the very pixels that were given
            return self.decoded.to_ndarray().copy()
        region = region or self.bounds
        luma = cut(self.luma, region, size)
        half = Box(region.left // 2, region.top // 2, *(-(-side // 2) for side in region[2:]))
        u, v = (interpolate(cut(plane, half, None), luma.shape[::-1]) for plane in self.chroma)
        return cv2.transform(cv2.merge([luma, u, v]), self.to_bgr)

    def grey(self, region: Box | None = None, size: tuple[int, int] | None = None) -> Image:
        return cut(self.luma, region or self.bounds, size)

    def _plane(self, picture: av.VideoFrame, index: int) -> Image:
        pixels = plane_pixels(picture, index)
        if self._transposed:
            pixels = cv2.transpose(pixels)
        return pixels if self._flip is None else cv2.flip(pixels, self._flip)


def is_whole(picture: av.VideoFrame) -> bool:
    return picture.key_frame and picture.pict_type == PictureType.I and not picture.is_corrupt


def _orientation(frame: av.VideoFrame) -> tuple[bool, int | None]:
    """Whether to transpose, and then which `cv2.flip`: one of a display matrix's eight ways."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, None
    a, b, _, c, d = struct.unpack_from("5i", cast(bytes, matrix))  # x' = ax + cy, y' = bx + dy
    transposed = abs(b) > abs(a)
    x, y = (c, b) if transposed else (a, d)
    return transposed, {(True, False): 1, (False, True): 0, (True, True): -1}.get((x < 0, y < 0))


def plane_pixels(frame: av.VideoFrame, index: int) -> Image:
    """A plane as an array over the frame's own memory."""
    plane = frame.planes[index]
    buffer = cast(bytes, plane)  # PyAV's stubs do not declare its buffer
    kind = np.dtype("<u2" if frame.format.components[0].bits > 8 else "u1")
    shape, strides = (plane.height, plane.width), (plane.line_size, kind.itemsize)
    return np.ndarray(shape, kind, buffer, 0, strides)


@functools.cache
def _colour_matrix(colour_space: int, full_range: bool) -> Floats:
    red, blue = _LUMA_SHARES.get(colour_space, (0.299, 0.114))
    green = 1 - red - blue
    from_u, from_v = 2 * (1 - blue), 2 * (1 - red)
    matrix = np.array(
        [[1, from_u, 0], [1, -from_u * blue / green, -from_v * red / green], [1, 0, from_v]]
    )
    if not full_range:
        matrix *= (255 / 219, 255 / 224, 255 / 224)
    offset = -matrix @ (0 if full_range else 16, 128, 128)
    return np.column_stack([matrix, offset]).astype(np.float32)
