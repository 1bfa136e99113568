"""Checks the faces that would stay visible against views of them from the thorough search.

A timeline gives each box to one person, and takes two faces at once for two people. A dissolve
shows two people in one box, and a mirror one person in two.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from facetrail.core.errors import InputError
from facetrail.core.faces import FaceView
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box, iou_matrix
from facetrail.detection.thorough import thorough_detector
from facetrail.recognition.fusion import CNN, Embedding, FusedEmbedder
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.template import Template
from facetrail.redaction.choice import CLEAR_MATCH, SEEN_WELL, UNLIKE_LOG_RATIO, Choice
from facetrail.redaction.covers import DetectedFaces
from facetrail.redaction.tracks import Mask
from facetrail.timelines.analysis import Rows
from facetrail.timelines.decisions import Indices
from facetrail.timelines.subjects import Subject
from facetrail_models.arrays import Floats
from facetrail_models.sets import ModelSet

SAME_TIME = 0.5  # s; each face has some views within this of another's
POOLED = 3  # views in a row that are judged together, since one alone can be far off
FAIR_VIEW = 0.5  # the quality below which a face is often unlike its own better views
OTHER_COLOURS = 0.3  # mean difference in ln; a turn of the head changes hair and clothes by less
LONGEST = 2.0  # s of a dissolve; views that are further apart are not of the same one
RECENT = 20  # groups of views: about ten seconds
MISSING = 0.8  # s for which a detector may find neither face in the midst of a dissolve
NEARBY = 3.0  # s on each side of a change of face in which the two faces are compared
SAME_PLACE = 0.1  # IoU
SAME_FACE = -UNLIKE_LOG_RATIO  # from this ratio on, nothing has changed but the timeline's id
EASING = 0.25  # of a dissolve's fitted length; embeddings hardly show its first and last part
CELLS = 4  # across and down the grid of colours around a face


class FaceSampler:
    """Takes a view of a face: its embedding, and a grid of colours from its hair to its chest."""

    def __init__(self, models: ModelSet) -> None:
        self._detector, self._embedder = thorough_detector(models), FusedEmbedder(models)
        values = "values", "<f2", self._embedder.length
        self.none = np.empty(0, [("colours", "u1", (CELLS, CELLS, 3)), values])

    def view(self, frame: Frame, observation: np.void) -> Rows:
        """Its values are NaN if a close look finds no face."""
        box = Box(*observation["box"].tolist())
        (x, y), side = box.centre, box.height
        bust = frame.bgr(frame.snap(Box(x - side, y - 0.9 * side, 2 * side, 2.9 * side)), (24, 24))
        colours = cv2.resize(bust, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
        face = self._detector.examine(frame, box, float(observation["roll"]))
        values = self._embedder.embed(FaceView.of(frame, face)).values if face else np.nan
        return np.array([(colours, values)], self.none.dtype)


class Likeness:
    """A view is counted in order of time. Masks and `ids` are of `DetectedFaces.rows`."""

    def __init__(self, detected: DetectedFaces, identifier: Identifier, ids: Indices) -> None:
        if detected.views is None:
            raise InputError("to tell people apart, survey the video with embed=True")
        self._identifier, self._ids, self._rows = identifier, ids, detected.rows
        (at,) = np.nonzero(self._rows["view"] >= 0)
        at = at[np.isfinite(detected.views["values"][self._rows["view"][at], 0])]
        self._at = at = at[np.argsort(self._rows["time"][at], kind="stable")]
        self._views, self._times = detected.views[self._rows["view"][at]], self._rows["time"][at]
        self._step = np.median(np.diff(detected.times)) if len(detected.times) > 1 else 0.0
        self._shots = detected.shots[self._rows["number"] - 1]

    def doubles(self, choice: Choice, chosen: Sequence[Subject], candidates: Mask) -> Mask:
        """The candidates that clearly match one of the chosen, each in all its run."""
        tracklets, ids, at = self._rows["tracklet"], self._ids, self._at
        theirs = np.isin(ids, [each.id for each in chosen])
        known = [each.template for each in chosen if each.template]
        found = np.zeros(len(tracklets), bool)
        for rows in _runs(candidates, tracklets, ids):
            if len(views := self._views_in(rows)):
                # A mirror shows what the face itself does at that time, pose and all.
                then = self._during(rows, SAME_TIME)
                then = then[theirs[at[then]]]
                own = [
                    self._pooled(then[tracklets[at[then]] == p]) for p in set(tracklets[at[then]])
                ]
                found[rows] = choice.matches(self._pooled(views), known + own, self._identifier)
        return found

    def blends(self, shown: Mask, covered: Mask, subjects: Mapping[int, Subject]) -> Mask:
        """The shown rows in which another face has taken the place, or has begun to."""
        found, tracklets = np.zeros(len(shown), bool), self._rows["tracklet"]
        for id in np.unique(self._ids[shown]).tolist():
            rows = np.flatnonzero(shown & (self._ids == id))
            rows = rows[np.argsort(self._rows["time"][rows], kind="stable")]
            breaks = (np.diff(self._rows["time"][rows]) > NEARBY) | (np.diff(self._shots[rows]) > 0)
            for stay in np.split(rows, np.flatnonzero(breaks) + 1):
                found[self._strangers(stay, subjects[id])] = True
        shown, covered = shown & ~found, covered | found
        for rows in _runs(shown, tracklets, self._shots):
            for towards_end in rows, rows[::-1]:
                found[self._blended(towards_end, covered)] = True
        return found

    def _strangers(self, rows: Indices, subject: Subject) -> Indices:
        """Those of one stay in one shot that are unlike the part which is surest to be them."""
        views = self._views_in(rows)
        if len(views) < 2 * POOLED:
            return rows[:0]
        groups = np.array_split(views, len(views) // POOLED)
        faces = [self._pooled(group) for group in groups]
        surest = int(np.argmax(self._evidence(faces, subject)))
        times, unlike = self._times[[group[0] for group in groups]], np.zeros(len(groups), bool)
        for way in range(surest, len(groups)), range(surest, -1, -1):
            own, earlier = [surest], [surest]
            for before, group in itertools.pairwise(way):
                # A head turns by degrees, so a profile is held against the views that led to it.
                if not unlike[before]:
                    past = (e for e in own[-RECENT:] if abs(times[e] - times[group]) > LONGEST)
                    earlier = [surest, *past]
                face, known = faces[group], [faces[each] for each in earlier]
                ratio = self._identifier.log_ratios([face], known).max()
                if unlike[before]:  # the place is the stranger's until the subject is seen there
                    unlike[group] = ratio < CLEAR_MATCH
                elif face.embedding.quality >= FAIR_VIEW:
                    changed = self._colours_differ(groups[group], groups[earlier[-1]])
                    telling = changed or _seen_well(face, faces[surest])
                    unlike[group] = ratio <= (0 if telling else UNLIKE_LOG_RATIO)
                own += [] if unlike[group] else [group]
        return rows.compress(unlike[times[1:].searchsorted(self._rows["time"][rows], "right")])

    def _evidence(self, faces: Sequence[Template], subject: Subject) -> Sequence[float]:
        """The subject's own template may hold both people, and so photos come first."""
        verdicts = [self._identifier.identify(face) for face in faces if subject.name]
        if any(verdict.name == subject.name for verdict in verdicts):
            return [v.log_ratio if v.closest == subject.name else -math.inf for v in verdicts]
        own = subject.template or Template.joined(faces)
        return list(self._identifier.log_ratios(faces, [own])[:, 0])

    def _blended(self, rows: Indices, covered: Mask) -> Indices:
        """If these rows lead into a covered face: the last of them, as far as it shows there."""
        last, at, times = self._rows[rows[-1]], self._at, self._times
        forwards = 1 if rows[0] <= rows[-1] else -1
        near = self._during(rows[-1:], NEARBY)[::forwards]
        own = near[(at[near] >= rows.min()) & (at[near] <= rows.max())]
        after = near[forwards * (times[near] - last["time"]) > 0]
        after = after[covered[at[after]] & (self._shots[at[after]] == self._shots[rows[-1]])]
        after = after[iou_matrix(self._rows["box"][at[after]], last["box"])[:, 0] > SAME_PLACE]
        if not len(after) or not len(own) or abs(times[after[0]] - last["time"]) > MISSING:
            return rows[:0]
        after = after[self._rows["tracklet"][at[after]] == self._rows["tracklet"][at[after[0]]]]
        if not self._are_two(own[:POOLED], after[-POOLED:]):  # the purest views of each
            return rows[:0]
        views = np.append(own, after)
        looks = self._views["colours"][views], self._views["values"][views][:, CNN]
        start, end = _ramp(forwards * times[views], *looks)
        eased = start - EASING * max(end - start - self._step, 0)  # from frame to frame is no blend
        return rows.compress(forwards * self._rows["time"][rows] > eased + 1e-6)

    def _are_two(self, views: Indices, others: Indices) -> bool:
        """Otherwise one face may have turned away, or the timeline may have lost it."""
        one, other = self._pooled(views), self._pooled(others)
        ratio = self._identifier.log_ratios([one], [other]).item()
        if not self._ids[self._at[others]].any() and other.embedding.quality < FAIR_VIEW:
            return False
        if self._colours_differ(views, others):
            return bool(ratio < SAME_FACE)
        two_ids = self._ids[self._at[others[-1]]] not in (0, self._ids[self._at[views[0]]])
        return bool(ratio <= (0 if two_ids or _seen_well(one, other) else UNLIKE_LOG_RATIO / 2))

    def _colours_differ(self, views: Indices, others: Indices) -> bool:
        # Darker levels than those added are noise.
        one, other = (np.median(self._views["colours"][each], 0) + 16 for each in (views, others))
        return bool(abs(np.log(one / other)).mean() > OTHER_COLOURS)

    def _views_in(self, rows: Indices) -> Indices:
        views = self._during(rows, 0.0)
        return views.compress(np.isin(self._at[views], rows))

    def _during(self, rows: Indices, margin: float) -> Indices:
        """The views of all faces from the first of these rows to the last, and around them."""
        start, end = self._rows["time"][rows[[0, -1]]] + (-margin, margin)
        return np.arange(self._times.searchsorted(start), self._times.searchsorted(end, "right"))

    def _embeddings(self, views: Indices) -> list[Embedding]:
        return list(map(Embedding, self._views["values"][views].astype(np.float32)))

    def _pooled(self, views: Indices) -> Template:
        return Template.joined(map(Template.of, self._embeddings(views)))


def _seen_well(*faces: Template) -> bool:
    return all(face.embedding.quality >= SEEN_WELL for face in faces)


def _ramp(times: Floats, *series: NDArray[np.generic]) -> tuple[float, float]:
    """The start and end of the steady change from one level to another that fits all series best.

    Each has an array for each time, and counts by the share of its variance that is explained.
    """
    starts, ends = (times[each, None] for each in np.triu_indices(len(times), 1))
    ramps = ((times - starts) / (ends - starts)).clip(0, 1)
    ramps -= ramps.mean(axis=1, keepdims=True)
    ramps /= np.linalg.norm(ramps, axis=1, keepdims=True)
    explained = np.zeros(len(ramps))
    for values in (each.reshape(len(times), -1).astype(float) for each in series):
        changes = values - values.mean(axis=0)
        explained += ((ramps @ changes) ** 2).sum(axis=1) / max((changes**2).sum(), 1e-9)
    return starts[explained.argmax()].item(), ends[explained.argmax()].item()


def _runs(mask: Mask, *keys: Indices) -> Iterator[Indices]:
    """The mask's unbroken runs, split wherever a key changes."""
    (rows,) = np.nonzero(mask)
    breaks = np.any([np.diff(rows) > 1, *(np.diff(key[rows]) != 0 for key in keys)], axis=0)
    return filter(len, np.split(rows, np.flatnonzero(breaks) + 1))
