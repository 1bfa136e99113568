"""How soon the window's grid of faces answers, with two hours of video.

The video is synthetic: the scenes' analyses follow one another again and again, over a blank
picture. Times are the interface thread's CPU time, from a key to the end of the grid's paint.
"""

import argparse
import itertools
import os
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
from PyQt6.QtCore import Qt
from PyQt6.QtTest import QTest

import facetrail
from common import data_folder, print_markdown
from facetrail.cameras.sources import Clip
from facetrail.core.threads import limit_threads
from facetrail.timelines.analysis import Analysis, Rows
from facetrail.timelines.timeline import Timeline
from facetrail_models.sets import ModelSet
from facetrail_ui.display import start_qt
from scene_scores import all_scenes

NAMED = 20  # people, the longest on screen
ASKED = 5  # of them, whose grids are answered


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=2.0)
    parser.add_argument("--models", default=str(data_folder() / "models"))
    arguments = parser.parse_args()
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    limit_threads(1)
    models = facetrail.load_models(arguments.models)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FACETRAIL_HOME"] = str(Path(scratch, "home"))
        video = Path(scratch, "long.mp4")
        write_blank(video, seconds := round(3600 * arguments.hours))
        store(video, long_analysis(models, seconds), models)
        size, times = answer(video, models)
    rows = [
        [what, *(f"{1000 * f(t):,.0f} ms" for f in (statistics.median, max))] for what, t in times
    ]
    print_markdown([size, "Median", "Longest"], rows)


def write_blank(path: Path, seconds: int) -> None:
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", rate=1, width=64, height=36)
        frame = av.VideoFrame.from_ndarray(np.zeros((36, 64, 3), np.uint8), format="bgr24")
        for frame.pts in range(seconds):
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def long_analysis(models: ModelSet, seconds: float) -> Analysis:
    scenes = (facetrail.timeline(each.video, models, threads=1).analysis for each in all_scenes())
    parts, start = [], 0.0
    for scene in itertools.cycle(scenes):
        parts.append(later(scene, start))
        if (start := float(parts[-1].frames["time"][-1]) + 0.04) >= seconds:
            break
    return Analysis.joined(parts)


def later(scene: Analysis, by: float) -> Analysis:
    """After a cut, and without its ids."""

    def moved(rows: Rows) -> Rows:
        rows = rows.copy()
        rows["time"] += by
        return rows

    trajectories = []
    for each in scene.trajectories:
        ends = each.tracklet.first, each.tracklet.last
        first, last = (replace(end, time=end.time + by, shot=end.shot + 1) for end in ends)
        tracklet = replace(each.tracklet, first=first, last=last, end=each.tracklet.end + by)
        portraits = tuple(replace(one, time=one.time + by) for one in each.portraits)
        boxes = moved(each.boxes)
        trajectories.append(
            replace(each, tracklet=tracklet, boxes=boxes, portraits=portraits, id=0)
        )
    return Analysis(moved(scene.frames), tuple(trajectories))


def store(video: Path, analysis: Analysis, models: ModelSet) -> None:
    with facetrail.Gallery() as gallery:
        enroller = facetrail.Enroller(models, gallery)
        timeline = Timeline.of(analysis, enroller.identifier)
        for subject in timeline.cast[:NAMED]:
            timeline = timeline.named(subject.id, f"Person {subject.id}")
        enroller.save(video, timeline, enrol=True)


def answer(video: Path, models: ModelSet) -> tuple[str, list[tuple[str, list[float]]]]:
    from facetrail_ui.app import open_window

    application, times = start_qt(), defaultdict(list)
    window = open_window([Clip(video)], lambda: models, 1)
    window.resize(1280, 800)
    session, seen = window.session, window.seen

    def settle() -> None:
        while not session.file.cast.settled:
            QTest.qWait(50)
        QTest.qWait(600)  # the lists catch up a few times a second
        if not session.file.cast.settled:
            settle()

    def timed(what: str, act: Callable[[], object]) -> None:
        start = time.thread_time()
        act()
        application.sendPostedEvents()
        seen.pane.repaint()
        times[what].append(time.thread_time() - start)

    session.file.play(False)
    window.tabs.setCurrentWidget(seen)
    settle()
    cast, grid = session.file.cast.timeline.cast, seen.pane.grid
    size = f"{sum(len(each.boxes) for each in cast):,} boxes in {len(cast):,} rows"
    for row in seen.list.rows[:ASKED]:
        timed(
            "Open a person's grid", lambda row=row: (seen.list.choose([row.key]), seen.more.click())
        )
        others = time.process_time() - time.thread_time()
        for key in [Qt.Key.Key_Y, Qt.Key.Key_N] * 2:
            timed("Answer for one face", lambda key=key: QTest.keyClick(grid, key))
        grid.selectAll()
        timed("Reject all on offer", lambda: QTest.keyClick(grid, Qt.Key.Key_N))
        settle()
        others = time.process_time() - time.thread_time() - others
        times["Storing five answers, on other threads"].append(others)
    window.close()
    return size, [*times.items()]


if __name__ == "__main__":
    main()
