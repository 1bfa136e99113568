"""How well faces are followed: beside other trackers, in spoilt clips, and on arrival."""

import contextlib
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import fmean, median
from time import process_time

import cv2

from common import (
    Table,
    chosen,
    data_folder,
    enrol_six,
    frames_in,
    gallery_of,
    models_of,
    photos_in,
    run_part,
    scratch_folder,
    unpacked,
    video_of,
)
from facetrail import Gallery, Pipeline, Recogniser, Settings
from facetrail.evaluation.tracking import TrackingScores
from peers import run_peer, score_mot
from synthetic import Head, frame_of
from variations import CLIPS, FAULTS, OTB, count, score, spoil

STARTS = 6  # runs of each clip, which start 0 to 5 frames in
TRACKERS = {
    "facetrail": ("test", Settings()),
    "… with the built-in models": ("builtin", Settings()),
    "… detecting in every frame": ("test", Settings(detect_every=1)),
    "… without flow": ("test", Settings(flow=False)),
    "… without Kalman filter": ("test", Settings(kalman=False)),
    "… without either": ("test", Settings(flow=False, kalman=False)),
}
PEERS = {"ByteTrack": "bytetrack", "OC-SORT": "ocsort"}
SCENES = "couch,costume,dialogue,nanny,newspanel,tradeshow"
KINDS = {
    "None": "clean",
    "Squeezed": "x",
    "Turned": "degrees",
    "Dim, glare, flashes": "dim|glare|flashes",
    "Interlaced": "interlaced|combed",
    "Time-lapse": "lapse|fps",
}
PROMPT, PATIENCE = 0.3, 0.6  # s from a face's arrival to its box
ARRIVALS = [(640, 480, 30, 24), (768, 432, 10, 24), (640, 480, 30, 300), (1920, 1080, 25, 40)]
"""Width, height, frames a second, and the face's width."""


def trackers(only: str = "facetrail|built-in|without (flow|Kalman)|Byte|SORT") -> Table:
    """IDF1 and id switches, with parts turned off and for other trackers. --only . gives all."""

    def cells(runs: dict[str, list[TrackingScores]]) -> Iterator[str]:
        for group in ["chokepoint"], OTB:
            some = [run for clip in group for run in runs[clip]]
            yield f"{fmean(r.idf1 for r in some):.1%} ({fmean(r.switches for r in some):.1f})"

    yield "IDF1 (id switches)", "`chokepoint`", "Four OTB clips"
    for name in chosen(TRACKERS, only):
        yield name, *cells(dict(_runs(("chokepoint", *OTB), *TRACKERS[name])))
    for name in chosen(PEERS, only):
        yield name, *cells({clip: [_peer(PEERS[name], clip)] for clip in ("chokepoint", *OTB)})


def clips(only: str = "", models: str = "test") -> Table:
    """All scores of each clip, and of `chokepoint` mirrored, reversed, turned and at 10 fps."""
    shares = "IDF1", "HOTA", "MOTA", "Recall", "Precision"
    yield "Clip", *shares, "Id switches", "IDF1, range"
    for clip, runs in _runs(chosen(CLIPS, only), models, Settings()):
        switches, idf1 = [run.switches for run in runs], [run.idf1 for run in runs]
        yield (
            clip,
            *(f"{fmean(getattr(run, name.lower()) for run in runs):.1%}" for name in shares),
            f"{fmean(switches):.1f} (at most {max(switches)})",
            f"{min(idf1):.1%}–{max(idf1):.1%}",
        )


def _runs(
    names: Sequence[str], models: str, settings: Settings
) -> Iterator[tuple[str, list[TrackingScores]]]:
    with (
        scratch_folder() as home,
        Gallery(enrol_six(home, models)) as gallery,
        Recogniser(models_of(models), gallery) as ours,
    ):
        for clip in names:
            yield clip, [score(data_folder(), clip, ours, settings, n) for n in range(STARTS)]


def _peer(peer: str, clip: str) -> TrackingScores:
    with scratch_folder() as scratch:
        video, mot = video_of(clip), scratch / "mot.txt"
        run = run_peer(peer, video, data_folder() / "models" / "detector.onnx", mot)
        return score_mot(mot, video.with_name("gt.txt"), run.frames)


def spoilt(only: str = "", scenes: str = SCENES, each: bool = False) -> Table:
    """Faces found and named live in scenes that FFmpeg has spoilt. --each gives every fault.

    Every second person is enrolled from the clean photos, and then the others.
    """
    yield "Fault", "Found", "Named (wrongly)", *("False boxes", "CPU s") * each
    models, faults = models_of(), chosen(FAULTS, only)
    kinds = {kind: chosen(faults, pattern) for kind, pattern in KINDS.items()}
    with contextlib.ExitStack() as stack:
        scratch, galleries = stack.enter_context(scratch_folder()), {}
        for folder in (video_of(scene).parent for scene in scenes.split(",")):
            people = list(photos_in(folder / "people").items())
            halves = (gallery_of(models, dict(people[half::2])) for half in (0, 1))
            galleries[folder] = list(map(stack.enter_context, halves))
        for kind, names in ({name: [name] for name in faults} if each else kinds).items():
            total, started = Counter[str](), process_time()
            for name in names:
                for folder, halves in galleries.items():
                    video = scratch / f"{folder.name} {name}.mp4"
                    truth = spoil(folder, FAULTS[name], video)
                    for gallery in halves:
                        total += count(video, truth, models, gallery)
            if boxes := total["boxes"]:  # each was counted twice, and enrolled once
                named = f"{2 * total['named'] / boxes:.1%} ({2 * total['wrong'] / boxes:.2%})"
                more = f"{total['false'] / boxes:.1%}", f"{process_time() - started:.1f}"
                yield kind, f"{total['found'] / boxes:.1%}", named, *more * each


def arrivals(models: str = "test", faces: int = 100) -> Table:
    """How long a new face waits for its box. Synthetic: LFW's heads in frames of `room`."""
    people, test = random.Random(0).sample(unpacked("lfw")[1::2], faces), models_of()
    heads = [Head.of(min(person.iterdir()), test) for person in people]
    yield "Picture", "Face", f"Boxed within {PROMPT} s", "Median wait"
    with Recogniser(models_of(models)) as recogniser:
        yield from (_arrivals(recogniser, heads, *case) for case in ARRIVALS)


def _arrivals(
    recogniser: Recogniser, heads: list[Head], width: int, height: int, rate: int, face: int
) -> list[str]:
    room = [cv2.resize(f.bgr(), (width, height)) for f in islice(frames_in(video_of("room")), 8)]
    chance, waits = random.Random(1), []
    for head in heads:
        # Half of the faces touch an edge of the picture.
        x, y = (min(max(chance.uniform(-0.2, 1.2), 0), 1) for _ in "xy")
        tall = face * head.face.height / head.face.width
        x, y = face / 2 + x * (width - face), tall / 2 + y * (height - tall)
        pipeline, arrival = Pipeline(recogniser), chance.randint(1, 8)
        for index in range(arrival + round(PATIENCE * rate) + 1):
            pixels = room[index % len(room)].copy()
            box = head.draw(pixels, x, y, face) if index >= arrival else None
            faces = pipeline.process(frame_of(pixels, index + 1, index / rate)).faces
            if box and any(found.box.iou(box) >= 0.5 for found in faces):
                waits.append((index - arrival) / rate)
                break
    in_time = f"{sum(wait <= PROMPT for wait in waits)} of {len(heads)}"
    return [
        f"{width}×{height}, {rate} fps",
        f"{face} px",
        in_time,
        f"{median(waits):.2f} s",
    ]


if __name__ == "__main__":
    run_part(__doc__, trackers, clips, spoilt, arrivals)
