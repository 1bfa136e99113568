"""Synthetic fixed cameras: a still, noisy scene into which heads come, encoded as cameras do."""

import contextlib
import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import av
import cv2
import numpy as np

from facetrail_models.arrays import Image

if TYPE_CHECKING:
    from synthetic import Head

LIGHT, HEAVY = 2.0, 8.0  # grey levels, as a standard deviation
ENTRIES = ("cut", "walk", "fade")


@dataclass(frozen=True)
class Camera:
    codec: str = "h264"
    size: tuple[int, int] = (640, 360)
    rate: int = 25
    noise: float = LIGHT
    kbits: int | None = None
    """A constant bit rate. None is a constant quality, and so a variable rate."""
    quality: int = 23
    key_interval: float = 2.0
    clock: bool = False
    """The time is burnt into the picture."""
    tuning: str = ""
    """More of x264's or x265's parameters, with colons between them."""


@dataclass(frozen=True)
class Call:
    """One visit. The head is there at once, walks in from the edge and out again, or fades."""

    start: float
    seconds: float
    person: int
    width: float
    place: tuple[float, float]
    """In shares of the room that the picture leaves it."""
    entry: str = "walk"

    def draw(self, canvas: Image, head: "Head", time: float) -> None:
        rows, columns = canvas.shape[:2]
        x, y = (
            self.width * 0.6 + share * (side - self.width * 1.2)
            for share, side in zip(self.place, (columns, rows), strict=True)
        )
        inside = min(time - self.start, self.start + self.seconds - time)
        there = min(1.0, inside / (self.seconds / 3))
        if self.entry == "walk":
            x = -self.width + there * (1.7 + self.place[0]) * self.width
            y += self.width * 0.03 * math.sin(6 * time)
        behind = canvas.copy() if self.entry == "fade" else None
        head.draw(canvas, x, y, self.width)
        if behind is not None:
            cv2.addWeighted(canvas, there, behind, 1 - there, 0, canvas)


def random_calls(count: int, people: int, seed: int, first: float, group: float) -> list[Call]:
    """Of 0.7 to 5 s and 40 to 300 px, most of them short and small. No two share a `group`."""
    random, calls = np.random.default_rng(seed), []
    for number in range(count):
        seconds, width = (a * (b / a) ** random.random() ** 1.5 for a, b in ((0.7, 5), (40, 300)))
        start, place = first + group * random.random(), (random.random(), random.random())
        calls.append(Call(start, seconds, number % people, width, place, ENTRIES[number % 3]))
        first = group * math.ceil((start + seconds + 0.1) / group)
    return calls


def scenery(size: tuple[int, int], seed: int) -> Image:
    """A mottled wall with some sharp-edged furniture before it."""
    random = np.random.default_rng(seed)
    blotches = random.integers(100, 144, (size[1] // 24, size[0] // 24, 3), np.uint8)
    picture = cv2.resize(blotches, size, interpolation=cv2.INTER_CUBIC)
    for _ in range(30):
        corner = random.integers(0, size)
        far, colour = corner + random.integers(4, size[1] // 4, 2), random.integers(40, 210, 3)
        cv2.rectangle(picture, corner.tolist(), far.tolist(), colour.tolist(), cv2.FILLED)
    return picture


def pictures(
    camera: Camera,
    background: Image,
    seconds: float,
    calls: Sequence[Call] = (),
    heads: Sequence["Head"] = (),
    seed: int = 0,
) -> Iterator[Image]:
    """In I420. The scene is drawn at the background's size, and then scaled to the camera's."""
    random, (width, height) = np.random.default_rng(seed), camera.size
    grain = np.rint(random.normal(0, camera.noise, 3 * width * height)).astype(np.int8)

    def planes(canvas: Image) -> Image:
        scaled = cv2.resize(canvas, camera.size, interpolation=cv2.INTER_AREA)
        return cv2.cvtColor(scaled, cv2.COLOR_BGR2YUV_I420)

    empty = planes(background)
    for time in np.arange(round(seconds * camera.rate)) / camera.rate:
        present = [call for call in calls if 0 <= time - call.start < call.seconds]
        canvas = background.copy() if present else background
        for call in present:
            call.draw(canvas, heads[call.person], time)
        picture, offset = (
            planes(canvas) if present else empty.copy(),
            random.integers(len(grain) // 2),
        )
        luma = picture[:height]
        noise = grain[offset : offset + luma.size].reshape(luma.shape)
        cv2.add(luma, noise, luma, dtype=cv2.CV_8U)
        if camera.clock:
            text = "12:{:02}:{:02}".format(*divmod(int(time + 0.3), 60))
            corner, scale = (width * 3 // 4, height // 16), height / 800
            cv2.putText(luma, text, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, 235, 2)
        yield picture


def encode(path: Path, camera: Camera, frames: Iterable[Image]) -> Path:
    """On one thread, so that every machine makes the same bytes."""
    keys = round(camera.key_interval * camera.rate)
    tuning = [f"keyint={keys}:min-keyint={keys}:scenecut=0:bframes=0"]
    if kbits := camera.kbits:
        tuning.append(f"bitrate={kbits}:vbv-maxrate={kbits}:vbv-bufsize={kbits}")
    else:
        tuning.append(f"crf={camera.quality}")
    if camera.codec == "hevc":
        tuning.append("open-gop=0:pools=none:frame-threads=1:log-level=none:info=0")
    tuning += filter(None, [camera.tuning])
    fast = {"tune": "zerolatency", "preset": "veryfast"}
    name, options = {
        "h264": ("libx264", fast | {"x264-params": ":".join(tuning)}),
        "hevc": ("libx265", fast | {"x265-params": ":".join(tuning), "preset": "ultrafast"}),
        "mjpeg": ("mjpeg", {"qmin": "5", "qmax": "5", "color_range": "pc", "huffman": "default"}),
    }[camera.codec]
    with av.open(str(path), "w") as container:
        stream = container.add_stream(name, camera.rate, options)
        (stream.width, stream.height), stream.thread_count = camera.size, 1
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "yuv420p")))
        container.mux(stream.encode(None))
    return path


def join(path: Path, pieces: Iterable[tuple[Path, float, float]]) -> Path:
    """Copy stretches of videos of one format, from key frame to key frame, without encoding."""
    with contextlib.ExitStack() as stack:
        joined, stream, time = stack.enter_context(av.open(str(path), "w")), None, 0.0
        opened = functools.cache(lambda piece: stack.enter_context(av.open(str(piece))))
        for piece, start, end in pieces:
            video = (part := opened(piece)).streams.video[0]
            stream = stream or joined.add_stream_from_template(video)
            first, last, now = (round(t / video.time_base) for t in (start, end, time))
            part.seek(first, stream=video)
            for packet in part.demux(video):
                if not packet.size or packet.pts >= last:
                    break
                packet.pts, packet.dts = packet.pts - first + now, packet.dts - first + now
                packet.stream = stream
                joined.mux(packet)
            time += end - start
    return path
