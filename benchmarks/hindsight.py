"""What the timeline costs beside the live answer: CPU time, memory, and growth with length."""

import argparse
import copy
import itertools
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import facetrail
from common import data_folder, print_markdown, video_of
from contenders import peak_megabytes
from facetrail.cli.options import open_models
from facetrail.timelines.analysis import Analysis, TrackletRecorder, Trajectory
from facetrail.timelines.timeline import Timeline

HOURS = 2


def analyse(recogniser: facetrail.Recogniser, path: Path) -> tuple[Analysis, float]:
    """The analysis, and the share of CPU time that recording it and the timeline add."""
    recorder, pipeline = TrackletRecorder(), facetrail.Pipeline(recogniser)
    with facetrail.VideoFile(path, 1) as video:
        frames, added = iter(video), 0.0
        recorder.add(pipeline.process(next(frames)))
        start = time.process_time()
        for result in map(pipeline.process, frames):
            before = time.thread_time()
            recorder.add(result)
            added += time.thread_time() - before
    live = time.process_time() - start - added
    analysis = recorder.analysis()
    return analysis, (added + seconds_to_resolve(recogniser, analysis)) / live


def seconds_to_resolve(recogniser: facetrail.Recogniser, analysis: Analysis) -> float:
    start = time.process_time()
    for _ in Timeline.of(analysis, recogniser.identifier).frames():
        pass
    return time.process_time() - start


def repeated(analysis: Analysis, hours: float, *, pictures: bool) -> Analysis:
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


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    sofa, models = data_folder() / "scenes" / "sofa", open_models(str(data_folder() / "models"), 1)
    with tempfile.TemporaryDirectory() as home, facetrail.Gallery(home) as gallery:
        facetrail.Enroller(models, gallery).enrol_folder(sofa / "people")
        with facetrail.Recogniser(models, gallery) as recogniser:
            clips = {"sofa": sofa / "video.mp4", "chokepoint": video_of("chokepoint")}
            found = {name: analyse(recogniser, path) for name, path in clips.items()}
            rows = ([f"`{name}`", f"{share:+.1%}"] for name, (_, share) in found.items())
            print_markdown(["Clip", "CPU time that hindsight adds"], rows)

            def row(hours: int) -> list[object]:
                long = repeated(found["sofa"][0], hours, pictures=hours == HOURS)
                seconds = seconds_to_resolve(recogniser, long)
                peak = f"{peak_megabytes():.0f}" if hours == HOURS else ""
                return [hours, len(long.trajectories), f"{seconds:.1f}", peak]

            headings = ["Hours of `sofa`", "Tracklets", "CPU seconds", "Peak MB"]
            print_markdown(headings, map(row, (HOURS, 10 * HOURS)))


if __name__ == "__main__":
    main()
