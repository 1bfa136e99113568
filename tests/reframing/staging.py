"""Timelines in which made-up faces go where a test wants them."""

import numpy as np

from facetrail import Timeline
from facetrail.core.geometry import Box
from facetrail.identity.clustering import Cluster
from facetrail.identity.tracklets import Position, Tracklet
from facetrail.timelines.analysis import BOX, FRAME, Analysis, Trajectory


def face(times, x, y=300.0, size=100.0, during=(0, np.inf)):
    """Its boxes. `x`, `y` and `size` are numbers, arrays, or dicts from time to value."""

    def along(value):
        return np.interp(times, [*value], [*value.values()]) if isinstance(value, dict) else value

    x, y, size, _ = np.broadcast_arrays(along(x), along(y), along(size), times)
    rows = np.zeros(len(times), BOX)
    rows["number"], rows["time"] = np.arange(len(times)) + 1, times
    rows["box"] = np.column_stack([x - size / 2, y - size / 2, size, size])
    return rows[(during[0] <= times) & (times < during[1])]


def timeline_of(times, *faces):
    """The faces have ids from 1, and the names A, B and so on."""
    trajectories, clusters = [], []
    for number, rows in enumerate(faces):
        first, last = (Position(Box(*row["box"]), row["time"]) for row in rows[[0, -1]])
        tracklet = Tracklet(number, first, last, last.time)
        trajectories.append(Trajectory(tracklet, rows, (), number + 1))
        clusters.append(Cluster((number,), chr(ord("A") + number), None))
    frames = np.array(list(enumerate(times, 1)), FRAME)
    return Timeline(Analysis(frames, tuple(trajectories)), tuple(clusters))
