"""What a timeline loses by leaving frames out, and how its cost grows with length."""

import argparse
import copy
import itertools
import logging
import statistics
import tempfile
import time
from dataclasses import replace

import numpy as np

import facetrail
from common import data_folder, print_markdown
from contenders import peak_megabytes
from facetrail.cli.options import open_models
from facetrail.evaluation.scorer import Scorer
from facetrail.timelines.analysis import Analysis, Trajectory
from facetrail.timelines.timeline import Timeline
from facetrail_models.sets import ModelSet
from fit_naming import identifier_of
from scene_scores import Score, all_scenes, score_ids, score_names, summary

HOURS = 2


def scored(models: ModelSet, **how: object) -> list[str]:
    """On the scenes, with the fit that is shipped."""
    names, ids, idf1, spent = [], [], [], 0.0
    for scene in all_scenes():
        started = time.process_time()
        timeline = facetrail.timeline(scene.video, models, threads=1, **how)
        spent += time.process_time() - started
        ids.append(score_ids(scene, timeline.frames()))
        idf1.append(Scorer(scene.truth).final(timeline).tracking.idf1)
        names.append(Score(0, 0, 0))
        for half in filter(None, map(scene.half, (0, 1))):
            named = Timeline.of(timeline.analysis, identifier_of(models, half))
            names[-1] += score_names(scene, half, named.frames())
    shares = ("{:.1%}; {:.2%}".format(*summary(scores)) for scores in (names, ids))
    return [*shares, f"{statistics.mean(idf1):.1%}", f"{spent:.0f}"]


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true", help="time long timelines instead")
    long = parser.parse_args().long
    logging.basicConfig(level=logging.ERROR)
    sofa, models = data_folder() / "scenes" / "sofa", open_models(str(data_folder() / "models"), 1)
    if not long:
        ways = {"The live pass, of every frame": {"watch": lambda result: None}, "`replay`": {}}
        headings = ["Timeline from", "Named; wrong", "Under one id; mixed", "IDF1", "CPU seconds"]
        print_markdown(headings, ([way, *scored(models, **how)] for way, how in ways.items()))
        return
    with tempfile.TemporaryDirectory() as home, facetrail.Gallery(home) as gallery:
        facetrail.Enroller(models, gallery).enrol_folder(sofa / "people")
        with facetrail.Recogniser(models, gallery) as recogniser:
            found = facetrail.timeline(sofa / "video.mp4", models, threads=1).analysis

            def row(hours: int) -> list[object]:
                long = repeated(found, hours, pictures=hours == HOURS)
                seconds = seconds_to_resolve(recogniser, long)
                peak = f"{peak_megabytes():.0f}" if hours == HOURS else ""
                return [hours, len(long.trajectories), f"{seconds:.1f}", peak]

            headings = ["Hours of `sofa`", "Tracklets", "CPU seconds", "Peak MB"]
            print_markdown(headings, map(row, (HOURS, 10 * HOURS)))


if __name__ == "__main__":
    main()
