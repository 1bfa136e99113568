"""How often strangers are named, and enrolled people, at default settings.

In brackets is the every-frame loop: the same embeddings' CNN part, named at a cosine of 0.363.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import naming_camera as camera
import naming_embedders
import naming_photos as photos
from common import data_folder, print_markdown
from facetrail.cli.options import open_models
from naming_sets import Bench

TESTS = {
    "groups": photos.groups,
    "galleries": photos.galleries,
    "unseen": photos.unseen_groups,
    "large": photos.large_gallery,
    "pairs": photos.pairs,
    "light": photos.hard_light,
    "door": camera.one_door,
    "links": camera.links,
    "crowd": camera.crowd,
}
SETS = "test", "builtin", "skewed", "untrained"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=["test"], help=f"of {SETS}, or folders")
    parser.add_argument("--tests", nargs="+", choices=TESTS, default=["groups", "galleries"])
    parser.add_argument("--cache", type=Path, help="keeps detections and embeddings for a rerun")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.cache or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for label in arguments.sets:
            bench = Bench(open_models(_models(label, folder), threads=1), folder)
            print(f"\n## {label}")
            for test in arguments.tests:
                rows = TESTS[test](bench)
                print_markdown(next(rows), rows)


def _models(label: str, folder: Path) -> str:
    test = data_folder() / "models"
    if label in ("skewed", "untrained"):
        return str(getattr(naming_embedders, label)(test, folder / label))
    return str(test) if label == "test" else label


if __name__ == "__main__":
    main()
