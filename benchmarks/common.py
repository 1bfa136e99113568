"""What the benchmarks share: the research data, a gallery, and Markdown tables."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import facetrail
from facetrail.core import samples
from facetrail.library.enroller import Enroller


def data_folder() -> Path:
    if not os.environ.get("FACETRAIL_TEST_DATA"):
        sys.exit("Set FACETRAIL_TEST_DATA to the folder of research data: see docs/contributing.md")
    return Path(os.environ["FACETRAIL_TEST_DATA"])


def video_of(clip: str) -> Path:
    return next(data_folder().glob(f"*/{clip}/video.*"))


def frames_in(path: Path) -> Iterator[facetrail.Frame]:
    with facetrail.VideoFile(path) as video:
        yield from video


def enrol_six(home: Path, models: str) -> str:
    """A gallery of the four sample people and the two of `stage`, so that naming has work to do."""
    loaded = facetrail.load_models(models)
    with facetrail.Gallery(home) as gallery:
        for folder in samples.PEOPLE, video_of("stage").with_name("people"):
            Enroller(loaded, gallery).enrol_folder(folder)
    return str(home)


def print_markdown(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is there."""
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
