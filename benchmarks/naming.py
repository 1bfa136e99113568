"""How often strangers are named, and enrolled people, at default settings."""

import argparse
import functools
import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import naming_camera as camera
import naming_embedders
import naming_photos as photos
import naming_video as video
from common import data_folder, print_markdown
from facetrail.cli.options import open_models
from naming_sets import Bench

ANY_SET = {"galleries": photos.galleries, "tracks": photos.tracks, "camera": camera.one_chair}
REAL_SET = ANY_SET | {
    "matchers": photos.matchers,
    "light": photos.hard_light,
    "chokepoint": video.chokepoint,
    "door": camera.one_door,
    "crops": camera.tight_crops,
    "swaps": camera.swaps,
    "nobody": video.nobody,
    "second": video.first_second,
    "stage": video.stage,
}
TESTS = {
    "test": REAL_SET
    | {
        "pairs": functools.partial(photos.pairs, unseen_only=False),
        "large": photos.large_gallery,
        "crowd": video.crowd,
    },
    "builtin": REAL_SET | {"pairs": functools.partial(photos.pairs, unseen_only=True)},
    "skewed": ANY_SET,
    "untrained": ANY_SET,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=TESTS, default=list(TESTS))
    parser.add_argument("--tests", nargs="+", choices=TESTS["test"], default=list(TESTS["test"]))
    parser.add_argument("--cache", type=Path, help="keeps detections and descriptions for a rerun")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.cache or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for label in arguments.sets:
            bench = Bench(open_models(_models(label, folder), threads=1), folder)
            print_markdown(["Test", label], _rows(bench, label, arguments.tests))


def _models(label: str, folder: Path) -> str:
    test = data_folder() / "models"
    if label in ("skewed", "untrained"):
        return str(getattr(naming_embedders, label)(test, folder / label))
    return str(test) if label == "test" else label


def _rows(bench: Bench, label: str, wanted: Sequence[str]) -> Iterator[tuple[str, str]]:
    for name, test in TESTS[label].items():
        if name in wanted:
            yield from test(bench)


if __name__ == "__main__":
    main()
