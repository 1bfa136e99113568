"""Trains the built-in `landmarks.onnx` on every second person of LFW, labelled by YuNet.

python scripts/train_landmarks.py LFW_FOLDER YUNET.onnx models/facetrail_models/weights
"""

from pathlib import Path

import torch
import typer

from facetrail.cli.console import progress_bar
from facetrail.core.threads import limit_threads
from facetrail.detection.landmarks import SIDE
from facetrail.experiments.landmarks import LandmarkLabeller, train_landmarks
from facetrail.experiments.progress import progress_in
from facetrail.media.folders import people_in
from facetrail.media.outputs import replacing
from facetrail.media.photos import read_photo
from facetrail_models.networks.export import export_onnx
from facetrail_models.yunet import YuNet


def main(lfw: Path, yunet: Path, out: Path, steps: int = 14_000, seed: int = 0) -> None:
    limit_threads(1)
    torch.set_num_threads(1)
    people = sorted(people_in(lfw).values(), key=lambda photos: photos[0].parent.name)
    paths = [path for photos in people[::2] for path in photos]
    label = LandmarkLabeller(YuNet(yunet))
    with progress_bar() as bar:
        progress = progress_in(bar)
        photos = [label(read_photo(path)) for path in progress(paths, "Labelling")]
        network = train_landmarks(photos, steps, seed, progress)
    with replacing(out / "landmarks.onnx") as scratch:
        export_onnx(network, (1, 1, SIDE, SIDE), scratch, bits=16)


if __name__ == "__main__":
    typer.run(main)
