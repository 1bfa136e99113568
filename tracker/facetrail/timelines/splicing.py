"""Makes one analysis of every frame out of those of some frames, and of several pieces."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from facetrail.core.geometry import Box
from facetrail.media.clock import LEAST_STEP
from facetrail.timelines.analysis import (
    BOX,
    FRAME,
    MOST_PICTURES,
    Analysis,
    Rows,
    Trajectory,
    renumbered,
)
from facetrail.tracking.association import assign

REACH = 0.11  # s for which a box is held at a tracklet's ends, at most: idle video lies beyond
SAME_FACE = 0.5  # IoU of two pieces' boxes in the frame that they share


def filled_in(analysis: Analysis, skipped: Rows) -> Analysis:
    """With the `skipped` frames too, in which boxes are interpolated.

    At a tracklet's ends, a skipped frame is like the nearer of its analysed neighbours.
    """
    if not len(skipped) or not len(analysis.frames):
        return analysis
    frames = np.sort(np.concatenate([analysis.frames, skipped]), order="time")
    seen, times = np.ascontiguousarray(analysis.frames["time"]), frames["time"].copy()
    halfway = np.concatenate([[-np.inf], (seen[1:] + seen[:-1]) / 2 + LEAST_STEP / 2, [np.inf]])
    lows, highs = np.maximum(halfway[:-1], seen - REACH), np.minimum(halfway[1:], seen + REACH)

    def filled(trajectory: Trajectory) -> Trajectory:
        known, tracklet = trajectory.boxes, trajectory.tracklet
        first, last = seen.searchsorted(known["time"][[0, -1]])
        covered = frames[slice(*times.searchsorted([lows[first], highs[last]]))]
        boxes = np.zeros(len(covered), BOX)
        boxes["number"], boxes["time"] = covered["number"], covered["time"]
        sides = [np.interp(covered["time"], known["time"], side) for side in known["box"].T]
        boxes["box"] = np.transpose(sides)
        boxes["detected"] = np.isin(covered["time"], known["time"][known["detected"]])
        start, end = covered["time"][[0, -1]].tolist()
        tracklet = replace(tracklet, first=replace(tracklet.first, time=start), end=end)
        return Trajectory(tracklet, boxes, trajectory.portraits)

    return Analysis(frames, tuple(map(filled, analysis.trajectories)), analysis.landmarks)


def spliced(pieces: Iterable[tuple[Analysis, float, int]]) -> Analysis:
    """Each comes with its end and its last shot, and goes on through the next one's first frame.

    Two tracklets that have one box in that frame become one.
    """
    frames, trajectories = [np.empty(0, FRAME)], list[Trajectory]()
    running: dict[int, Box] = {}
    """By their places in `trajectories`: the boxes in the first frame of the next piece."""
    shots = tracks = number = 0
    for analysis, end, last_shot in pieces:
        kept = analysis.frames[analysis.frames["time"] < end - LEAST_STEP / 2]
        if not len(kept):
            continue
        first, last = kept["number"][[0, -1]].tolist()
        shift = number + 1 - first if number else 0
        frames.append(renumbered(kept, shift))
        own = [each for each in analysis.trajectories if each.boxes["number"][0] <= last]
        starters = [each for each in own if each.boxes["number"][0] == first]
        pairs = assign([*running.values()], [_box(each.boxes[0]) for each in starters], SAME_FACE)
        goes_on = {starters[starter]: [*running][place] for place, starter in pairs}
        origins = {
            each.tracklet.first.track: trajectories[place].tracklet.last.track
            for each, place in goes_on.items()
        }
        running = {}
        for each in own:
            place, track = goes_on.get(each, len(trajectories)), each.tracklet.first.track
            new = _until(each, last).moved(place, shift, shots, origins.get(track, track + tracks))
            if each in goes_on:
                trajectories[place] = _continued(trajectories[place], new)
            else:
                trajectories.append(new)
            if len(beyond := each.boxes[len(new.boxes) :]):
                running[place] = _box(beyond[0])
        tracks += max((each.tracklet.first.track for each in own), default=0)
        shots, number = shots + last_shot, last + shift
    return Analysis(np.concatenate(frames), tuple(trajectories))


def _box(row: np.void) -> Box:
    return Box(*row["box"].tolist())


def _until(trajectory: Trajectory, number: int) -> Trajectory:
    boxes, tracklet = trajectory.boxes[trajectory.boxes["number"] <= number], trajectory.tracklet
    if len(boxes) == len(trajectory.boxes):
        return trajectory
    end = float(boxes["time"][-1])
    last = replace(tracklet.last, time=min(tracklet.last.time, end))
    portraits = tuple(replace(each, time=min(each.time, end)) for each in trajectory.portraits)
    return Trajectory(replace(tracklet, last=last, end=end), boxes, portraits)


def _continued(before: Trajectory, after: Trajectory) -> Trajectory:
    appearance = before.tracklet.appearance.merged(after.tracklet.appearance)
    tracklet = replace(after.tracklet, first=before.tracklet.first, appearance=appearance)
    portraits = sorted(before.portraits + after.portraits, key=lambda each: -each.quality)
    boxes = np.concatenate([before.boxes, after.boxes])
    return Trajectory(tracklet, boxes, tuple(portraits[:MOST_PICTURES]))
