"""What `compare` says of pairs of photos: the same person, different people, or cannot tell."""

import argparse
import itertools
import math
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import facetrail
from common import data_folder, print_markdown
from facetrail.media.photos import read_photo
from footage import unpacked

PEOPLE, PHOTOS = 150, 3  # of a set, and of each person


def albums(folder: Path) -> Iterator[tuple[str, list[list[Path]]]]:
    """LFW's are from the half that nothing was trained or fitted on."""
    lfw = (sorted(person.iterdir()) for person in unpacked("lfw", folder)[1::2])
    yield "LFW", [photos[:PHOTOS] for photos in lfw if len(photos) >= PHOTOS][:PEOPLE]
    lives = (sorted(person.iterdir()) for person in unpacked("fgnet", folder))
    yield "FG-NET, years apart", [photos[:: math.ceil(len(photos) / PHOTOS)] for photos in lives]
    turns = (sorted(person.iterdir()) for person in unpacked("pointing04", folder))
    yield "Pointing'04, 0° to 90°", [[photos[i] for i in (6, 16, 25)] for photos in turns]


def embeddings(photos: facetrail.PhotoIdentifier, paths: list[Path]) -> Iterator[np.ndarray]:
    """Of the face in the middle of each."""
    for photo in map(read_photo, paths):
        if faces := photos.identify(photo):
            yield min(faces, key=lambda f: math.dist(f.box.centre, photo.bounds.centre)).embedding


def rows(photos: facetrail.PhotoIdentifier, folder: Path) -> Iterator[list[str]]:
    for label, people in albums(folder):
        known = [list(embeddings(photos, paths)) for paths in people]
        same = [pair for own in known for pair in itertools.combinations(own, 2)]
        different = [(a[0], b[-1]) for a, b in itertools.combinations(filter(None, known), 2)]
        for kind, pairs in ("one person", same), ("two people", different):
            answers = Counter(photos.compare(*pair).same for pair in pairs)
            shares = (f"{answers[answer] / len(pairs):.2%}" for answer in (True, None, False))
            yield [f"{label}: {kind}", f"{len(pairs):,}", *shares]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default=data_folder() / "models")
    photos = facetrail.PhotoIdentifier(facetrail.load_models(parser.parse_args().models))
    with tempfile.TemporaryDirectory() as folder:
        headings = "Pairs of", "Count", "Same", "Cannot tell", "Different"
        print_markdown(headings, rows(photos, Path(folder)))


if __name__ == "__main__":
    main()
