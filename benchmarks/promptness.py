"""How long a new face waits for its box. Synthetic: LFW heads pasted into frames of `room`."""

import argparse
import random
import statistics
import tempfile
import zipfile
from itertools import islice
from pathlib import Path

import cv2

from common import data_folder, print_markdown, video_of
from facetrail import Pipeline, Recogniser, VideoFile
from facetrail.cli.options import open_models
from synthetic import Head, frame_of

TARGET = 0.3  # s
PATIENCE = 0.6  # s
CASES = [(640, 480, 30, 24), (768, 432, 10, 24), (640, 480, 30, 300), (1920, 1080, 25, 40)]
"""Width, height, frames a second, and the face's width."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default=str(data_folder() / "models"))
    parser.add_argument("--faces", type=int, default=100)
    arguments = parser.parse_args()
    heads = _heads(arguments.faces)
    with Recogniser(open_models(arguments.models, 1)) as recogniser:
        print_markdown(
            ["Picture", "Face", f"Boxed within {TARGET} s", "Median wait"],
            (_row(recogniser, heads, *case) for case in CASES),
        )


def _heads(count: int) -> list[Head]:
    models = open_models(str(data_folder() / "models"), 1)
    with (
        zipfile.ZipFile(data_folder() / "faces" / "lfw.zip") as archive,
        tempfile.TemporaryDirectory() as scratch,
    ):
        firsts = sorted(name for name in archive.namelist() if name.endswith("_0001.webp"))
        people = sorted(name.split("/")[1] for name in firsts)[1::2]  # nothing is trained on these
        chosen = random.Random(0).sample(people, count)
        paths = [archive.extract(f"lfw/{name}/{name}_0001.webp", scratch) for name in chosen]
        return [Head.of(Path(path), models) for path in paths]


def _row(
    recogniser: Recogniser, heads: list[Head], width: int, height: int, rate: int, face: int
) -> list[str]:
    with VideoFile(video_of("room")) as video:
        room = [cv2.resize(frame.bgr(), (width, height)) for frame in islice(video, 8)]
    chance, waits = random.Random(1), []
    for head in heads:
        # Half of the faces touch an edge of the picture.
        x, y = (min(max(chance.uniform(-0.2, 1.2), 0), 1) for _ in "xy")
        tall = face * head.face.height / head.face.width
        x, y = face / 2 + x * (width - face), tall / 2 + y * (height - tall)
        pipeline, arrival = Pipeline(recogniser), chance.randint(1, 8)
        for index in range(arrival + round(PATIENCE * rate) + 1):
            pixels = room[index % len(room)].copy()
            box = head.draw(pixels, x, y, face) if index >= arrival else None
            faces = pipeline.process(frame_of(pixels, index + 1, index / rate)).faces
            if box and any(found.box.iou(box) >= 0.5 for found in faces):
                waits.append((index - arrival) / rate)
                break
    in_time = f"{sum(wait <= TARGET for wait in waits)} of {len(heads)}"
    return [
        f"{width}×{height}, {rate} fps",
        f"{face} px",
        in_time,
        f"{statistics.median(waits):.2f} s",
    ]


if __name__ == "__main__":
    main()
