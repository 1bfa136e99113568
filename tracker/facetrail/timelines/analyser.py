"""From a video to its `Analysis`, on all cores. `replay`, `index` and the window all come here."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facetrail.core.errors import SourceError
from facetrail.core.frame import Frame
from facetrail.core.settings import Settings
from facetrail.core.threads import cores
from facetrail.core.workers import WorkerCrashError, Workers, report
from facetrail.identity.tracklets import TrackedFrame
from facetrail.media.clock import LEAST_STEP
from facetrail.media.decoding import read_ahead
from facetrail.media.files import Damage, VideoFile
from facetrail.media.images import ImageFolder
from facetrail.pipeline.driver import Driver
from facetrail.pipeline.hindsight import Hindsight, Reading
from facetrail.timelines.analysis import FRAME, Analysis, TrackletRecorder
from facetrail.timelines.pieces import Piece, count_parts, is_one_piece, parts_in, pieces_of
from facetrail.timelines.splicing import filled_in, spliced
from facetrail_models.sets import ModelSet

Progress = Callable[[float, Callable[[], Analysis]], object]
"""Gets the seconds of video that are done, and a way to ask for the analysis of its start."""


class Analysed(NamedTuple):
    """A piece, with the first frame of the next."""

    piece: Piece
    analysis: Analysis
    last_shot: int
    damage: Damage


def analyse(
    video: Iterable[Frame],
    models: ModelSet,
    settings: Settings | None = None,
    *,
    reading: Reading = Reading.ACTIVE,
    threads: int | None = None,
    progress: Progress = lambda seconds, so_far: None,
    landmarks: bool = False,
) -> Analysis:
    """The same on any number of `threads`, whose default is one for each core.

    Frames that cannot be read twice, such as a pipe's, are analysed in one piece. A `VideoFile`
    has its `problem` afterwards. `progress` may raise, to stop.
    """
    settings, overlap = settings or Settings(), (threads or cores()) > 1

    def in_one_piece() -> Analysis:
        hindsight = Hindsight(models, settings, reading)
        found = _follow(hindsight, video, None, overlap, progress, landmarks)
        return replace(spliced([(found, math.inf, 0)]), landmarks=found.landmarks)

    if not isinstance(video, VideoFile) or not _can_be_divided(video):
        return in_one_piece()
    path, parts, done = video.path.resolve(), parts_in(video), list[Analysed]()
    pieces = (piece for n in range(parts) for piece in pieces_of(path, n, parts, reading))
    if (first := next(pieces)).end == math.inf:
        return in_one_piece()
    work = functools.partial(
        analyse_piece,
        models=models,
        settings=settings,
        reading=reading,
        overlap=overlap,
        landmarks=landmarks,
    )
    with Workers(work, threads) as workers:
        results = workers.map(
            itertools.chain([first], pieces),
            lambda seconds: progress(seconds, lambda: _whole(done)),
            lambda piece: piece.seconds,
        )
        for result in results:
            done.append(result)  # `progress` reads it meanwhile
    video.damage = Damage.of(each.damage for each in done)
    return _with_landmarks(done)


def analyse_files(
    paths: Sequence[Path],
    models: ModelSet,
    settings: Settings,
    *,
    reading: Reading = Reading.ACTIVE,
    threads: int | None = None,
    progress: Callable[[float], object] = lambda files: None,
    landmarks: bool = False,
) -> Iterator[tuple[Path, Analysis | None, str | None]]:
    """Each file with what `analyse` gives it, unless it cannot be read, and with any problem.

    The pieces of all files share the cores, so short ones keep them busy too.
    """
    work = functools.partial(
        analyse_piece, models=models, settings=settings, reading=reading, landmarks=landmarks
    )
    shares: dict[Piece, float] = {}

    def pieces(path: Path) -> list[Piece]:
        parts = 1
        with contextlib.suppress(SourceError):  # the work on its only piece will say why
            parts = count_parts(path)
        own = [piece for n in range(parts) for piece in pieces_of(path, n, parts, reading)]
        shares.update(dict.fromkeys(own, 1 / len(own)))
        return own

    with Workers(work, threads) as workers:
        every = itertools.chain.from_iterable(map(pieces, paths))
        jobs = workers.jobs(every, progress, shares.__getitem__)
        for path, own in itertools.groupby(jobs, lambda job: job.item.path):
            try:
                done = [job.result() for job in own]
            except SourceError as error:
                yield path, None, str(error)
            except WorkerCrashError as error:
                yield path, None, f"{path}: {error}"
            else:
                damage = Damage.of(each.damage for each in done)
                yield path, _with_landmarks(done), damage.problem(path)


def analyse_live(
    video: Iterable[Frame],
    driver: Driver,
    watch: Callable[[TrackedFrame], object],
    threads: int | None = None,
    landmarks: bool = False,
) -> Analysis:
    """From the live answer for every frame, which `watch` gets. It takes two cores at most."""
    recorder = TrackletRecorder(landmarks=landmarks)
    with contextlib.ExitStack() as stack:
        if isinstance(video, VideoFile | ImageFolder) and (threads or cores()) > 1:
            video = stack.enter_context(contextlib.closing(read_ahead(video, overlap=True)))
        for result in driver.run(video):
            recorder.add(result)
            watch(result)
    return recorder.analysis()


def analyse_piece(
    piece: Piece,
    models: ModelSet,
    settings: Settings,
    reading: Reading = Reading.ACTIVE,
    overlap: bool = False,
    landmarks: bool = False,
) -> Analysed:
    def tell(time: float, _: object) -> None:
        report(min((time - piece.start) / piece.seconds, 1.0))

    hindsight = Hindsight(models, settings, reading)
    with VideoFile(piece.path) as video:
        analysis = _follow(hindsight, video, piece, overlap, tell, landmarks)
    return Analysed(piece, analysis, hindsight.shot, video.damage)


def part_of(pieces: Sequence[Analysed]) -> Analysis:
    """From one part's pieces, in order."""
    return spliced((each.analysis, each.piece.end, each.last_shot) for each in pieces)


def _can_be_divided(video: VideoFile) -> bool:
    return video.at_start and video.path.resolve().is_file() and not is_one_piece(video)


def _whole(pieces: Sequence[Analysed]) -> Analysis:
    parts = itertools.groupby(pieces, lambda each: each.piece.part)
    return Analysis.joined([part_of(list(group)) for _, group in parts])


def _with_landmarks(pieces: Sequence[Analysed]) -> Analysis:
    samples = [each.analysis.landmarks for each in pieces if each.analysis.landmarks is not None]
    return replace(_whole(pieces), landmarks=np.concatenate(samples) if samples else None)


def _follow(
    hindsight: Hindsight,
    frames: Iterable[Frame],
    piece: Piece | None,
    overlap: bool,
    progress: Progress,
    landmarks: bool,
) -> Analysis:
    start, end = (piece.start, piece.end) if piece else (0.0, math.inf)
    recorder = TrackletRecorder(landmarks=landmarks)

    def so_far() -> Analysis:
        skipped = np.array(hindsight.skipped[:], FRAME)  # the decoder may be adding to it
        return filled_in(recorder.analysis(), skipped[skipped["time"] >= start - LEAST_STEP / 2])

    with contextlib.closing(hindsight.run(frames, start, end, overlap=overlap)) as results:
        for result in results:
            recorder.add(result)
            progress(result.frame.time, so_far)
    return so_far()
