"""Who a viewer saw on screen when, with the ids and names that each frame had at the time."""

from collections import defaultdict

import numpy as np

from facetrail.core.results import FaceState, FrameResult
from facetrail.timelines.analysis import BOX
from facetrail.timelines.subjects import Subject
from facetrail.timelines.timeline import Timeline


class AsLive:
    """Give it each result in order. A face that gets its name late is two subjects."""

    def __init__(self) -> None:
        self._rows: defaultdict[tuple[int, str | None], list[object]] = defaultdict(list)
        self._tracklets: defaultdict[tuple[int, str | None], set[int]] = defaultdict(set)

    def add(self, result: FrameResult) -> None:
        frame = result.frame
        for face in result.faces:
            row = frame.number, frame.time, face.box, face.state is FaceState.DETECTED
            self._rows[face.id, face.name].append(row)
            self._tracklets[face.id, face.name].add(face.tracklet)

    def subjects(self, timeline: Timeline) -> list[Subject]:
        """`timeline` is of the same pass, and lends its frames' times and its pictures."""
        times = timeline.analysis.frames["time"]
        edges = np.append(times, timeline.end)
        trajectories = {each.tracklet.number: each for each in timeline.analysis.trajectories}
        subjects = []
        for (id, name), rows in self._rows.items():
            boxes = np.array(rows, BOX)
            frames = times.searchsorted(boxes["time"])
            runs = np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1)
            spans = tuple((float(edges[run[0]]), float(edges[run[-1] + 1])) for run in runs)
            own = tuple(trajectories[number] for number in sorted(self._tracklets[id, name]))
            subjects.append(Subject(id, name, None, boxes, spans, own))
        return subjects
