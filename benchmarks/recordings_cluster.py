"""The costs from which docs/cluster.md works out what 1,000 cameras need.

They are CPU time and memory, so a busy machine hardly changes them. It starts a cluster of two
nodes in a network namespace, and so needs root or `unshare -rn`.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

import facetrail
from common import data_folder, enrol_six, print_markdown, video_of
from facetrail.core.threads import limit_threads
from facetrail.library.matching import vector_of
from facetrail.recognition.identifier import Identifier
from facetrail.timelines.analyser import analyse
from facetrail.timelines.timeline import Timeline

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from cluster.nodes import two_nodes
from servers import wait_for
from serving import Served

CLIPS = "room", "chokepoint", "street"
CAMERAS = 2, 8
WATCHED = 15.0  # s


def frame_costs(models: str) -> Iterator[tuple[object, ...]]:
    loaded = facetrail.load_models(models)
    identifier = Identifier(loaded)
    for clip in CLIPS:
        path = video_of(clip)
        with facetrail.VideoFile(path) as video:
            seconds = video.duration or 0
        for _ in range(1 + (seconds < 10)):  # a short clip would mostly pay for warming up
            started = time.process_time()
            with facetrail.VideoFile(path) as video:
                analysis = analyse(video, loaded, threads=1)
        cores = (time.process_time() - started) / seconds
        stays = Timeline.of(analysis, identifier).visits
        found = [[portrait.packed for portrait in stay.portraits] for stay in stays]
        size = sum(len(view) for views in found for view in views) / max(len(found), 1)
        started = time.process_time()
        for views in found:
            vector_of(identifier, views)
        embedding = (time.process_time() - started) / max(len(found), 1)
        rounded = len(found) / seconds * 3600, size / 1000, embedding * 1000
        yield clip, f"{cores:.3f}", *(f"{value:.0f}" for value in rounded)


def head_costs(models: str) -> Iterator[tuple[object, ...]]:
    with two_nodes() as cluster:
        node = cluster.second_node()
        for count in CAMERAS:
            sources = [video_of("room")] * count
            served = Served(*sources, "--ray", cluster.address, "--models", models)
            try:
                wait_for(lambda s=served, n=count: len(s.events) >= n, 240)
                head = psutil.Process(served.process.pid)
                before = sum(head.cpu_times()[:2])
                time.sleep(WATCHED)
                cores = (sum(head.cpu_times()[:2]) - before) / WATCHED
                actor = node.runs("ray::CameraHost")
                memory = (f"{p.memory_info().rss / 1e6:.0f}" for p in (head, actor))
                yield count, f"{cores:.4f}", *memory
            finally:
                served.end()


if __name__ == "__main__":
    limit_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        test_models = str(data_folder() / "models")
        os.environ["FACETRAIL_HOME"] = enrol_six(Path(scratch), test_models)
        headings = ["Clip", "Cores", "Sightings an hour", "kB each", "ms to embed each"]
        print_markdown(headings, frame_costs(test_models))
        headings = ["Cameras on 2 actors", "Head's cores", "Head's MB", "An actor's MB"]
        print_markdown(headings, head_costs(test_models))
