"""The CPU time of `facetrail identify` on one photo, from the process's start to its end."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import sface_shape
from common import data_folder, print_markdown
from facetrail.core import samples

ROOTS = "tracker", "ui", "models"


def spent(checkout: Path, scratch: Path, *arguments: object) -> float:
    """Python keeps its bytecode, as in an installed copy."""
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(str(checkout / root) for root in ROOTS),
        "PYTHONDONTWRITEBYTECODE": "",
        "FACETRAIL_HOME": str(scratch / "home"),
        "XDG_CACHE_HOME": str(scratch / "cache"),
    }
    before, command = os.times(), [sys.executable, "-m", "facetrail", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=environment)
    return sum(os.times()[2:4]) - sum(before[2:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", nargs="?", type=Path, help="another checkout to time in turn")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    checkouts = [Path(__file__).parents[1], *filter(None, [arguments.other])]
    photo = samples.PEOPLE / "Grace Hopper" / "1.jpg"
    with tempfile.TemporaryDirectory() as name:
        shaped = Path(name, "shaped")
        shaped.mkdir()
        shutil.copy(data_folder() / "models" / "detector.onnx", shaped)
        sface_shape.write(shaped / "embedder.onnx")

        def row(label: str, models: object) -> list[str]:
            places = [(each, Path(name, str(index))) for index, each in enumerate(checkouts)]
            for place in places:
                spent(*place, "enroll", photo, "--name", "Grace", "--models", models)
            runs = [
                [spent(*place, "identify", photo, "--models", models) for place in places]
                for _ in range(arguments.runs)
            ]
            ours, *other = map(statistics.median, zip(*runs, strict=True))
            return [label, f"{ours:.2f}", *(f"{each:.2f} ({ours / each:.2f})" for each in other)]

        sets = {"Test": data_folder() / "models", "SFace's shape": shaped, "Built-in": "builtin"}
        headings = ["Models", "This checkout, s", "The other, s (ratio)"][: 1 + len(checkouts)]
        print_markdown(headings, (row(*each) for each in sets.items()))


if __name__ == "__main__":
    main()
