"""CPU time and memory: beside the loop and other trackers, and as inputs grow."""

import contextlib
import copy
import itertools
import math
import multiprocessing
import os
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

import facetrail
import stores
from common import (
    Table,
    cpu_seconds,
    data_folder,
    enrol_six,
    gallery_of,
    models_of,
    photos_in,
    run_part,
    scratch_folder,
    video_of,
)
from contenders import Job, measure, peak_megabytes
from embedders import model_folder, sface_shape
from facetrail.core import samples
from facetrail.recognition.identifier import Identifier
from facetrail.timelines.analysis import Analysis, Trajectory
from facetrail_models.arrays import Image
from facetrail_models.runtime import Network
from facetrail_models.sets import WEIGHTS
from peers import PEERS, run_peer
from servers import ffmpeg
from synthetic import Head, wall, write_video

CLIPS = "chokepoint,street,closeup,stage,room,sofa"
SAMPLE = 11  # the loop is timed on one frame in so many
SLOW_FRAMES = {"face_recognition": 8, "viola-jones": 60}  # these cost the same on every frame
FRAMES = 100  # of a synthetic clip
PICTURES = [(1920, 1080, faces) for faces in (1, 5, 20, 50)]
PICTURES += [(854, 480, 5), (1280, 720, 5), (3840, 2160, 5)]
BATCHES, CALLERS, CALLS = (1, 2, 4, 8), 8, 15


@contextlib.contextmanager
def _job(models: str = "test") -> Iterator[Job]:
    with scratch_folder() as home:
        folder = model_folder(models)
        yield Job("live", "", folder, enrol_six(home, folder), sample=SAMPLE)


def loop(clips: str = CLIPS, models: str = "test", rounds: int = 3) -> Table:
    """CPU ms a frame, in the median round. --models sface_shape stands in for SFace's cost."""
    yield "Clip", "Decoding", "Live", "`replay`", "Loop", "Loop/`replay`", "MB"
    rows, ways = [], ("decoding", "live", "hindsight", "loop")
    with _job(models) as job:
        for clip in clips.split(","):
            jobs = [replace(job, contender=way, video=str(video_of(clip))) for way in ways]
            tries = [measure(jobs) for _ in range(rounds)]
            costs = sorted(tries, key=lambda costs: costs[3].cpu / costs[2].cpu)[rounds // 2]
            rows.append([cost.cpu for cost in costs])
            yield f"`{clip}`", *_times(*rows[-1]), f"{costs[2].megabytes:.0f}"
    yield "Geometric mean", *_times(*map(statistics.geometric_mean, zip(*rows, strict=True))), ""


def _times(*cpu: float) -> list[str]:
    return [*(f"{each:.1f}" for each in cpu), f"{cpu[3] / cpu[2]:.1f}×"]


def peers(clips: str = CLIPS) -> Table:
    """CPU ms a frame of the live answer, and of ways that search every frame."""
    ours = "Live", "`--detect-every 1`", "Built-in models"
    yield "Clip", *ours, "Viola-Jones", *PEERS
    with _job() as test, _job("builtin") as builtin, scratch_folder() as scratch:
        cascade = replace(builtin, contender="viola-jones", frames=SLOW_FRAMES["viola-jones"])
        jobs = test, replace(test, detect_every=1), builtin, cascade
        for clip in clips.split(","):
            video, detector = video_of(clip), Path(test.models, "detector.onnx")
            times = [cost.cpu for cost in measure([replace(j, video=str(video)) for j in jobs])]
            for peer in PEERS:
                run = run_peer(peer, video, detector, scratch / "mot.txt", SLOW_FRAMES.get(peer))
                times.append(run.cpu_seconds / run.frames * 1000)
            yield f"`{clip}`", *(f"{each:.1f}" for each in times)


def growth() -> Table:
    """CPU ms a frame as faces, pixels and length grow. All but `street` is synthetic."""
    yield "Video", "Decoding", "Live", "MB"
    heads = [Head.of(path, models_of()) for path in sorted(samples.PEOPLE.glob("*/1.jpg"))]
    with _job() as job, scratch_folder() as scratch:
        job = replace(job, video=str(video := scratch / "video.mp4"))

        def costs() -> tuple[str, ...]:
            decoding, ours = measure([replace(job, contender="decoding"), job])
            video.unlink()
            return f"{decoding.cpu:.1f}", f"{ours.cpu:.1f}", f"{ours.megabytes:.0f}"

        for width, height, faces in PICTURES:
            write_video(video, _crowd(heads, width, height, faces))
            yield f"{width}×{height}, faces: {faces}", *costs()
        for times in 1, 10, 30:
            ffmpeg("-stream_loop", str(times - 1), "-i", video_of("street"), "-c", "copy", video)
            yield f"`street` × {times}", *costs()


def _crowd(heads: list[Head], width: int, height: int, faces: int) -> Iterator[Image]:
    """Faces a fifteenth of the picture's height, each circling its own place in a grid."""
    background, size = wall(width, height), height / 15
    for index in range(FRAMES):
        pixels = background.copy()
        for face in range(faces):
            row, column = divmod(face * 7 % 50, 10)
            angle = index / 8 + face
            x = (column + 0.5) * width / 10 + size / 2 * math.cos(angle)
            y = (row + 0.5) * height / 5 + size / 3 * math.sin(angle)
            heads[face % len(heads)].draw(pixels, x, y, size)
        yield pixels


def gallery(people: int = 10_000, rounds: int = 5) -> Table:
    """What a large gallery adds to one of ten people. Synthetic: each has three random vectors."""
    yield f"With {people:,} enrolled", "CPU time"
    models, view = models_of(), stores.sample_view()
    identifier, specks = Identifier(models), [replace(view, crop=view.crop[::16, ::16].copy())] * 3
    vectors = stores.vectors(identifier)

    def replaying(clip: str, known: facetrail.Gallery) -> float:
        next(results := facetrail.replay(video_of(clip), models, known))
        return cpu_seconds(results)

    with gallery_of(models, {}) as few, gallery_of(models, {}) as many:
        for known, size in (few, 10), (many, people):
            for person in range(size):
                known.add(str(person), specks, {identifier.tag: [next(vectors) for _ in specks]})
        short, long = (cpu_seconds(map(Identifier, [models], [known])) for known in (few, many))
        yield "Start-up", f"{long - short:+.2f} s"
        for clip in "chokepoint", "closeup":
            ratios = [replaying(clip, many) / replaying(clip, few) for _ in range(rounds)]
            yield f"`{clip}`, live", f"{statistics.median(ratios) - 1:+.0%}"


def timelines() -> Table:
    """Giving ids and names to hours of tracklets. Synthetic: the analysis of `sofa`, repeated."""
    yield "Hours", "Tracklets", "CPU seconds", "Peak MB"
    models, video = models_of(), video_of("sofa")
    with gallery_of(models, photos_in(video.with_name("people"))) as known:
        identifier = Identifier(models, known)
    found = facetrail.timeline(video, models, threads=1).analysis
    for hours, pictures in (2, True), (20, False):
        long, start = _repeated(found, hours, pictures=pictures), time.process_time()
        for _ in facetrail.Timeline.of(long, identifier).frames():
            pass
        peak = f"{peak_megabytes():.0f}" if pictures else ""
        yield hours, len(long.trajectories), f"{time.process_time() - start:.1f}", peak


def _repeated(analysis: Analysis, hours: float, *, pictures: bool) -> Analysis:
    """The clip over and over, with nothing shared in memory."""
    length = analysis.frames["time"][-1] + 1

    def later(rows: np.ndarray, shift: float) -> np.ndarray:
        rows = rows.copy()
        rows["time"] += shift
        return rows

    def moved(each: Trajectory, shift: float) -> Trajectory:
        old = each.tracklet
        tracklet = replace(
            old,
            first=replace(old.first, time=old.first.time + shift),
            last=replace(old.last, time=old.last.time + shift),
            end=old.end + shift,
            appearance=copy.deepcopy(old.appearance),
        )
        portraits = [replace(p, packed=p.packed + b"\0") for p in each.portraits if pictures]
        return Trajectory(tracklet, later(each.boxes, shift), tuple(portraits))

    shifts = itertools.takewhile(lambda shift: shift < hours * 3600, itertools.count(0, length))
    return Analysis.joined(
        [
            Analysis(
                later(analysis.frames, shift),
                tuple(moved(each, shift) for each in analysis.trajectories),
            )
            for shift in shifts
        ]
    )


def embedders() -> Table:
    """CPU ms a crop by runtime and batch, and the cost of eight callers that overlap."""
    batches = (f"OpenVINO, batch of {count}" for count in BATCHES)
    yield "Embedder", "ONNX Runtime", *batches, f"{CALLERS} callers share it", "A copy each"
    folders = {
        "Test": data_folder() / "models",
        "SFace's shape": sface_shape(),
        "Built-in": WEIGHTS,
    }
    with scratch_folder() as scratch:
        os.environ["XDG_CACHE_HOME"] = str(scratch)
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            for name, folder in folders.items():
                times = _milliseconds(path := folder / "embedder.onnx")
                yield name, *times, *(pool.apply(_overlapping, (path, c)) for c in (False, True))


def _crops(path: Path, count: int) -> np.ndarray:
    shape = (3, 96, 96) if path.parent == WEIGHTS else (3, 112, 112)
    return np.random.default_rng(0).uniform(0, 255, (count, *shape)).astype(np.float32)


def _milliseconds(path: Path) -> list[str]:
    """Of CPU for one crop: in ONNX Runtime, then in OpenVINO by batch. They are timed in turn."""
    counts = (1,) if path.parent == WEIGHTS else BATCHES  # its graph takes one face
    batches = [_crops(path, count) for count in counts]
    ways = [(Network(path, batches[0].shape, light=True), batches[0])]
    ways += [(Network(path, batch.shape), batch) for batch in batches]

    def spent(network: Network, batch: np.ndarray) -> float:
        before = time.process_time()
        network(batch)
        return 1000 * (time.process_time() - before) / len(batch)

    rounds = [[spent(*way) for way in ways] for _ in range(CALLS)]
    medians = [f"{statistics.median(each):.1f}" for each in zip(*rounds, strict=True)]
    return medians + ["–"] * (len(BATCHES) - len(counts))


def _overlapping(path: Path, copies: bool) -> str:
    """The memory that the network adds to a new process, and the CPU time of a crop."""
    import openvino  # noqa: F401

    memory, batch = psutil.Process().memory_info().rss, _crops(path, 1)
    network = Network(path, batch.shape, parallel=copies)
    with ThreadPoolExecutor(CALLERS) as pool:
        list(pool.map(network, [batch] * 2 * CALLERS))
        before = time.process_time()
        calls = len(list(pool.map(network, [batch] * CALLS * CALLERS)))
    spent = 1000 * (time.process_time() - before) / calls
    return f"{(psutil.Process().memory_info().rss - memory) / 1e6:.0f} MB, {spent:.1f} ms"


if __name__ == "__main__":
    run_part(__doc__, loop, peers, growth, gallery, timelines, embedders)
