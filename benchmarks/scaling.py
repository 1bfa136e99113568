"""How cost grows with faces, pixels and length."""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import av

from common import data_folder, enrol_six, print_markdown, video_of
from contenders import Job, measure
from facetrail import load_models
from facetrail.core import samples
from facetrail_models.arrays import Image
from synthetic import Head, wall, write_video

FRAMES = 100
CROWDS = [(1920, 1080, faces) for faces in (1, 5, 20, 50)]
SIZES = [(854, 480, 5), (1280, 720, 5), (3840, 2160, 5)]


def main() -> None:
    models = str(data_folder() / "models")
    loaded = load_models(models)
    heads = [Head.of(path, loaded) for path in sorted(samples.PEOPLE.glob("*/1.jpg"))]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        base = Job("live", "", models, enrol_six(scratch / "home", models))

        def synthetic(width: int, height: int, faces: int) -> list[object]:
            video = write_video(scratch / "crowd.mp4", _crowd(heads, width, height, faces))
            job = replace(base, video=str(video))
            decoding, ours = measure([replace(job, contender="decoding"), job])
            costs = f"{decoding.cpu:.1f}", f"{ours.cpu:.1f}", f"{ours.megabytes:.0f}"
            return [f"{width}×{height}", faces, *costs]

        def length(times: int) -> list[str]:
            video = _repeated(video_of("street"), scratch / "long.mp4", times)
            (cost,) = measure([replace(base, video=str(video))])
            return [f"street × {times}", f"{cost.cpu:.1f}", f"{cost.megabytes:.0f}"]

        headings = ["Synthetic picture", "Faces", "Decoding", "facetrail", "MB"]
        print_markdown(headings, (synthetic(*case) for case in CROWDS + SIZES))
        print_markdown(["Clip", "facetrail", "MB"], map(length, (1, 10, 30)))


def _crowd(heads: list[Head], width: int, height: int, faces: int) -> Iterator[Image]:
    """Faces a fifteenth of the picture's height, each circling its own place in a grid."""
    background, size = wall(width, height), height / 15
    for index in range(FRAMES):
        pixels = background.copy()
        for face in range(faces):
            row, column = divmod(face * 7 % 50, 10)
            angle = index / 8 + face
            x = (column + 0.5) * width / 10 + size / 2 * math.cos(angle)
            y = (row + 0.5) * height / 5 + size / 3 * math.sin(angle)
            heads[face % len(heads)].draw(pixels, x, y, size)
        yield pixels


def _repeated(video: Path, path: Path, times: int) -> Path:
    with av.open(str(path), "w") as output:
        for turn in range(times):
            with av.open(str(video)) as source:
                stream = source.streams.video[0]
                if not turn:
                    copy = output.add_stream_from_template(stream)
                for packet in source.demux(stream):
                    if packet.size:
                        packet.pts += turn * stream.duration
                        packet.dts += turn * stream.duration
                        packet.stream = copy
                        output.mux(packet)
    return path


if __name__ == "__main__":
    main()
