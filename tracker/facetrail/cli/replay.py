"""`facetrail replay`"""

import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facetrail.cli import options
from facetrail.cli.console import print_table, print_tables, progress_bar
from facetrail.core.settings import MatcherKind, Settings
from facetrail.core.times import clock_time
from facetrail.media.outputs import check_outputs, text_output
from facetrail_models.devices import Device

if TYPE_CHECKING:
    from facetrail import FrameResult, Gallery, VideoFile
    from facetrail.evaluation.scorer import Scorer
    from facetrail_models.sets import ModelSet

log = logging.getLogger(__name__)

Sink = Callable[["FrameResult"], object]


def replay(
    video: Annotated[Path, typer.Argument(help="A video file.")],
    out: Annotated[Path | None, typer.Option(help="Write the annotated video here.")] = None,
    mot: Annotated[Path | None, typer.Option(help="Write tracks as MOTChallenge text.")] = None,
    jsonl: Annotated[Path | None, typer.Option(help="Write a JSON line per frame.")] = None,
    truth: Annotated[Path | None, typer.Option(help="Score the tracks against this file.")] = None,
    models: options.Models = None,
    detector: options.Detector = None,
    detect_every: options.DetectEvery = None,
    min_face: options.MinFace = None,
    flow: options.Flow = True,
    kalman: options.Kalman = True,
    false_name_rate: options.FalseNameRate = Settings.false_name_rate,
    matcher: options.Matcher = MatcherKind.NEAREST,
    threads: options.Threads = options.DEFAULT_THREADS,
    device: options.DeviceChoice = Device.CPU,
) -> None:
    """Track and name the faces in a video, and say who was seen when."""
    from facetrail import Gallery, VideoFile, VideoWriter
    from facetrail.evaluation.table import score_tables
    from facetrail.evaluation.truth import names_file
    from facetrail.media.drawing import palette_of
    from facetrail.media.exports import json_line, mot_rows

    settings = Settings(detector, detect_every, min_face, flow, kalman, false_name_rate, matcher)
    with contextlib.ExitStack() as stack:
        source = stack.enter_context(VideoFile(video, threads))
        gallery = stack.enter_context(Gallery())
        scorer = truth and _scorer(truth, gallery)
        inputs = [video, truth, truth and names_file(truth), gallery.database.path]
        check_outputs([out, mot, jsonl], inputs)
        sinks: list[Sink] = [scorer.add] if scorer else []
        if mot:
            sinks.append(stack.enter_context(_text_sink(mot, mot_rows)))
        if jsonl:
            sinks.append(stack.enter_context(_text_sink(jsonl, json_line)))
        if out:
            sinks.append(
                stack.enter_context(
                    VideoWriter(out, source, threads, palette=palette_of(gallery.people()))
                ).write
            )
        rows = play(source, options.open_models(models, threads, device), gallery, settings, sinks)
    print_seen(rows)
    if scorer:
        print()
        print_tables(score_tables({video.name: scorer.scores()}))


def play(
    source: "VideoFile",
    models: "ModelSet",
    gallery: "Gallery",
    settings: Settings,
    sinks: Sequence[Sink],
) -> list[tuple[str, str]]:
    """Replay with a progress bar, hand each result to the sinks, and return who was seen when."""
    import facetrail
    from facetrail.history.summary import Summary

    summary = Summary()
    with progress_bar() as progress:
        task = progress.add_task("Replaying", total=source.duration)
        for result in facetrail.replay(source, models, gallery, settings):
            for sink in (summary.add, *sinks):
                sink(result)
            progress.update(task, completed=result.frame.time)
    if source.problem:
        log.warning("%s", source.problem)
    return [
        (
            presence.name or f"unknown (id {presence.id})",
            ", ".join(f"{clock_time(start)}-{clock_time(end)}" for start, end in presence.spans),
        )
        for presence in summary.presences()
    ]


def print_seen(rows: Sequence[tuple[str, str]]) -> None:
    if rows:
        print_table(["Who", "When"], rows)
    else:
        print("No face was seen.")


def _scorer(path: Path, gallery: "Gallery") -> "Scorer":
    from facetrail.evaluation.scorer import Scorer
    from facetrail.evaluation.truth import read_truth

    truth, enrolled = read_truth(path), [person.name for person in gallery.people()]
    if absent := truth.not_among(enrolled):
        log.warning("Not enrolled, so scored as strangers: %s", ", ".join(absent))
    return Scorer(truth, enrolled)


@contextlib.contextmanager
def _text_sink(path: Path, text: Callable[["FrameResult"], str]) -> Iterator[Sink]:
    with text_output(path) as file:
        yield lambda result: file.write(text(result))
