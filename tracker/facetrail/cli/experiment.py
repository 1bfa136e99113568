"""`facetrail experiment`"""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facetrail.cli import options, study_options
from facetrail.cli.console import print_table, print_tables, progress_bar
from facetrail.experiments.choices import Experiment
from facetrail.media.outputs import check_outputs, make_folder

if TYPE_CHECKING:
    from facetrail.experiments.samples import FaceSample
    from facetrail.experiments.workbench import Workbench

MAX_SPLITS = 100

app = typer.Typer(
    help="Rerun the two papers' studies.", no_args_is_help=True, rich_markup_mode=None
)

Out = Annotated[
    Path, typer.Option(metavar="DIR", help="Gets report.html, results.json and a cache.")
]


@app.command()
def fusion(
    folder: Annotated[Path, typer.Argument(help="A subfolder of photos for each person.")],
    out: Out,
    splits: Annotated[int, typer.Option(min=1, max=MAX_SPLITS, help="Random 70/30 splits.")] = 5,
    models: options.Models = None,
    half: study_options.HalfChoice = None,
    people: study_options.People = None,
    photos: study_options.Photos = None,
    cropped: study_options.Cropped = None,
    seed: study_options.Seed = 0,
    threads: study_options.Threads = options.DEFAULT_THREADS,
) -> None:
    """HOG, LBP and a small CNN under an SVM or KNN, beside baselines and our recogniser."""
    study_options.start_torch("experiment fusion", threads)
    from facetrail.experiments.fusion import report, study
    from facetrail.experiments.samples import Subset, read_samples

    samples = read_samples(folder, Subset(half, people, photos), 2)
    study.check_size(samples)
    with _workbench(folder, samples, cropped, out, models, threads) as bench:
        outcome = study.run_study(bench, splits, seed)
        report.write(outcome, bench, out)
    print_table(*report.score_table(outcome))


@app.command()
def robustness(
    source: Annotated[
        Path,
        typer.Argument(help="A subfolder for each person, or a CSV of path, person and condition."),
    ],
    out: Out,
    only: Annotated[
        list[Experiment] | None,
        typer.Option(help="Run this one; may be repeated. Default: all that the photos allow."),
    ] = None,
    models: options.Models = None,
    half: study_options.HalfChoice = None,
    people: study_options.People = None,
    photos: study_options.Photos = None,
    cropped: study_options.Cropped = None,
    seed: study_options.Seed = 0,
    threads: options.Threads = options.DEFAULT_THREADS,
) -> None:
    """The CNN, HOG + LBP and their fusion under light, pose, occlusion and bad alignment."""
    from facetrail.experiments.robustness import report, study
    from facetrail.experiments.samples import Subset, read_samples

    samples = read_samples(source, Subset(half, people, photos), 2)
    with _workbench(source, samples, cropped, out, models, threads) as bench:
        outcome = study.run_study(bench, only or (), seed)
        report.write(outcome, bench, out)
    print_tables(report.score_tables(outcome))


@contextlib.contextmanager
def _workbench(
    source: Path,
    samples: Sequence["FaceSample"],
    cropped: bool | None,
    out: Path,
    models: str | None,
    threads: int,
) -> Iterator["Workbench"]:
    from facetrail.experiments.face_sets import open_set
    from facetrail.experiments.progress import progress_in
    from facetrail.experiments.workbench import REPORT, RESULTS, Cache, Workbench

    check_outputs([out / REPORT, out / RESULTS], [source])
    model_set = options.open_models(models, threads)
    make_folder(out)
    with progress_bar() as bar:
        progress = progress_in(bar)
        faces = open_set(source, samples, cropped, 2, progress)
        yield Workbench(faces, model_set, Cache(out / "cache"), progress)
    typer.echo(f"The report is {out / REPORT}", err=True)
