"""Synthetic video for benchmarks and tests: portraits pasted on a background."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.picture import Picture, resize
from facetrail.detection.factory import make_detector
from facetrail.media.drawing import paste
from facetrail.media.photos import read_photo
from facetrail_models.arrays import Image
from facetrail_models.sets import ModelSet


@dataclass(frozen=True)
class Head:
    """A head cut out of a photo, and its face's box in the cut-out."""

    pixels: Image
    face: Box

    @classmethod
    def of(cls, path: Path, models: ModelSet) -> "Head":
        """The head nearest to the photo's middle."""
        photo = read_photo(path)
        boxes = [face.box for face in make_detector(models).find_all(photo)]
        return cls.around(photo, min(boxes, key=lambda b: math.dist(b.centre, photo.bounds.centre)))

    @classmethod
    def around(cls, picture: Picture, face: Box) -> "Head":
        region = picture.snap(face.grown(1.6))
        inside = face._replace(left=face.left - region.left, top=face.top - region.top)
        return cls(picture.bgr(region).copy(), inside)

    def draw(self, canvas: Image, x: float, y: float, width: float) -> Box:
        """Paste it with the face centred on x and y at this width, and return the face's box."""
        zoom = width / self.face.width
        rows, columns = (round(side * zoom) for side in self.pixels.shape[:2])
        left, top = round(x - self.face.centre[0] * zoom), round(y - self.face.centre[1] * zoom)
        paste(canvas, left, top, resize(self.pixels, (columns, rows)))
        return Box.around(x, y, width, self.face.height * zoom)


def wall(width: int, height: int, seed: int = 0) -> Image:
    """A mottled background, which has corners for flow to be misled by."""
    blotches = np.random.default_rng(seed).integers(60, 190, (height // 24, width // 24, 3))
    return cv2.resize(blotches.astype(np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)


def frame_of(pixels: Image, number: int, time: float, *, damaged: bool = False) -> Frame:
    planes = av.VideoFrame.from_ndarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2YUV_I420), "yuv420p")
    return Frame(planes, number, time, damaged=damaged)


def frames_of(pictures: Iterable[Image], rate: float = 25) -> Iterator[Frame]:
    for index, pixels in enumerate(pictures):
        yield frame_of(pixels, index + 1, index / rate)


def write_video(path: Path, pictures: Iterable[Image], rate: int = 25) -> Path:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "veryfast", "crf": "20"})
        stream.thread_count = 1  # more threads would give other bytes on other machines
        for pixels in pictures:
            if not stream.codec_context.is_open:
                stream.height, stream.width = pixels.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        container.mux(stream.encode(None))
    return path
