"""What the benchmarks share: the research data, galleries, tables and a command line."""

import contextlib
import logging
import os
import re
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import platformdirs
import typer

import facetrail
from facetrail.core import samples
from facetrail.core.faces import FaceView
from facetrail.core.threads import limit_threads
from facetrail.library.enroller import Enroller
from facetrail_models.sets import ModelSet

Table = Iterator[Sequence[object]]
"""Its headings, and then its rows."""
People = Mapping[str, Sequence[Path | FaceView]]


def data_folder() -> Path:
    if not os.environ.get("FACETRAIL_TEST_DATA"):
        sys.exit("Set FACETRAIL_TEST_DATA to the folder of research data: see docs/contributing.md")
    return Path(os.environ["FACETRAIL_TEST_DATA"])


def cache_folder() -> Path:
    """Keeps unpacked face sets and synthetic video for the next run. It can be deleted."""
    return platformdirs.user_cache_path("facetrail-benchmarks", ensure_exists=True)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def models_of(choice: str = "test") -> ModelSet:
    """The test models, or what `--models` takes."""
    return facetrail.load_models(data_folder() / "models" if choice == "test" else choice)


def unpacked(name: str) -> list[Path]:
    """The folders of a face set's people."""
    if not (folder := cache_folder() / name).exists():
        with (
            tempfile.TemporaryDirectory(dir=folder.parent) as part,
            zipfile.ZipFile(data_folder() / "faces" / f"{name}.zip") as archive,
        ):
            archive.extractall(part)
            Path(part, name).rename(folder)
    return sorted(path for path in folder.iterdir() if path.is_dir())


def video_of(clip: str) -> Path:
    return next(data_folder().glob(f"*/{clip}/video.*"))


def frames_in(path: Path) -> Iterator[facetrail.Frame]:
    with facetrail.VideoFile(path) as video:
        yield from video


@contextlib.contextmanager
def gallery_of(models: ModelSet, people: People) -> Iterator[facetrail.Gallery]:
    """Whoever has no usable photo is not enrolled, and all their boxes count as missed."""
    with scratch_folder() as folder, facetrail.Gallery(folder) as gallery:
        enroller = Enroller(models, gallery)
        for name, sources in people.items():
            enrol = enroller.enrol_files if isinstance(sources[0], Path) else enroller.enrol_views
            with contextlib.suppress(facetrail.FacetrailError):
                enrol(name, sources)
        yield gallery


def photos_in(folder: Path) -> People:
    return {person.name: sorted(person.iterdir()) for person in sorted(folder.iterdir())}


def enrol_six(home: Path, models: str) -> str:
    """A gallery of the four sample people and the two of `stage`, so that naming has work to do."""
    loaded = models_of(models)
    with facetrail.Gallery(home) as gallery:
        for folder in samples.PEOPLE, video_of("stage").with_name("people"):
            Enroller(loaded, gallery).enrol_folder(folder)
    return str(home)


def cpu_seconds(work: Iterable[object]) -> float:
    start = time.process_time()
    for _ in work:
        pass
    return time.process_time() - start


def chosen(names: Iterable[str], only: str) -> list[str]:
    """`--only` is a regular expression."""
    return [name for name in names if re.search(only, name)]


def run_part(description: str, *parts: Callable[..., Table], one_thread: bool = True) -> None:
    """A benchmark's command line. A part's parameters are its options; the first is the default."""

    def show(table: Table) -> None:
        print_markdown(next(table), table)

    app = typer.Typer(result_callback=show, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help=description)(lambda: None)
    for part in parts:
        app.command(part.__name__)(part)
    words = sys.argv[1:]
    lists_parts = words == ["--help"] and len(parts) > 1
    if not words or (words[0].startswith("-") and not lists_parts):
        words.insert(0, parts[0].__name__)
    if one_thread:
        limit_threads(1)
    logging.basicConfig(level=logging.ERROR)
    app(words, prog_name=f"python -m benchmarks {Path(sys.argv[0]).stem}")


def print_markdown(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is there."""
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
