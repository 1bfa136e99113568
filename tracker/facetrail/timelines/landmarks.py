"""Landmarks for a timeline's boxes, from those of the frames that were analysed. None is stored."""

import numpy as np
from numpy.typing import NDArray

from facetrail.core.faces import Detection
from facetrail.core.geometry import Box
from facetrail.core.results import TrackedFace
from facetrail.media.clock import LEAST_STEP
from facetrail_models.arrays import Floats

SAMPLE = np.dtype([("time", "<f8"), ("centre", "<f4", 2), ("points", "<f4", 12), ("roll", "<f4")])
"""One face in one frame: the middle of its box; its landmarks and the middle of theirs."""

COLUMNS = 13  # the points and the roll
NEAR = 0.4  # face sizes between the boxes that two analyses give one face


def sample_of(time: float, face: TrackedFace) -> bytes:
    assert face.details
    found = face.details.face
    points = *found.landmarks.ravel().tolist(), *found.box.centre
    return np.array((time, face.box.centre, points, found.roll), SAMPLE).tobytes()


def along(samples: NDArray[np.void], boxes: NDArray[np.void]) -> Floats:
    """For each box of one face, its points and its roll. All NaN if no sample is of that face.

    `samples` are in order of time. Between them, and past the ends, points move with the box.
    """
    times, sides = boxes["time"], boxes["box"].astype(float)
    places = np.column_stack([sides[:, :2] + sides[:, 2:] / 2, np.sqrt(sides[:, 2] * sides[:, 3])])
    ends = times[0] - LEAST_STEP / 2, times[-1] + LEAST_STEP / 2
    samples = samples[slice(*samples["time"].searchsorted(ends))]
    then = _interpolated(samples["time"], times, places)
    distances = np.hypot(*(samples["centre"] - then[:, :2]).T) / then[:, 2]
    order = distances.argsort()[: np.count_nonzero(distances < NEAR)]
    known, firsts = np.unique(samples["time"][order], return_index=True)
    if not len(known):
        return np.full((len(boxes), COLUMNS), np.nan)
    samples, then = samples[order[firsts]], then[order[firsts]]
    shapes = (samples["points"] - np.tile(then[:, :2], 6)) / then[:, 2:]
    rows = np.column_stack([shapes, np.unwrap(samples["roll"], period=360)])
    rows = _interpolated(times, known, rows)
    rows[:, :12] = rows[:, :12] * places[:, 2:] + np.tile(places[:, :2], 6)
    return rows


def face_of(row: Floats, box: Box) -> Detection:
    """From a row of `along`."""
    x, y, roll = row[10:].tolist()
    return Detection(Box.around(x, y, *box[2:]), 1.0, row[:10].reshape(5, 2), roll=roll % 360)


def _interpolated(times: Floats, known: Floats, rows: Floats) -> Floats:
    return np.column_stack([np.interp(times, known, column) for column in rows.T])
