"""Scores a replay as it runs, and gives the scores as JSON and as tables."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from facetrail.core.geometry import iou_matrix
from facetrail.core.results import FrameResult, TrackedFace
from facetrail.evaluation.naming import FaceOutcome, NamingScores, NamingTally
from facetrail.evaluation.tracking import TrackingScores, TrackingTally, overlapping_pairs
from facetrail.evaluation.truth import Truth, TruthBox
from facetrail.media.tables import Table
from facetrail.timelines.timeline import Timeline

log = logging.getLogger(__name__)

TOTAL = "(all clips)"

_TRACKING = ["HOTA", "IDF1", "MOTA", "Recall", "Precision", "Switches", "Fragments"]
_NAMING = ["Right", "Wrong", "Missed", "Stray", "Time to name"]


@dataclass(frozen=True)
class Scores:
    tracking: TrackingScores
    naming: NamingScores | None
    """None where the truth has no names."""

    @classmethod
    def total(cls, clips: Sequence[Self]) -> Self:
        named = [clip.naming for clip in clips if clip.naming]
        return cls(
            TrackingScores.total([clip.tracking for clip in clips]),
            NamingScores.total(named) if named else None,
        )

    def to_json(self) -> dict[str, Any]:
        """Shares are given in percent, as papers print them."""
        tracking, naming = self.tracking, self.naming
        shares = ("hota", "idf1", "mota", "recall", "precision")
        wait = naming.time_to_name if naming else None
        return {
            **{name: round(100 * getattr(tracking, name), 2) for name in shares},
            "id_switches": tracking.switches,
            "fragmentations": tracking.fragmentations,
            "truth_boxes": tracking.truth_boxes,
            "boxes": tracking.boxes,
            "names": naming
            and {
                "right": naming.right,
                "wrong": naming.wrong,
                "missed": naming.missed,
                "stray": naming.stray,
                "never_named": naming.never_named,
                "time_to_name": None if wait is None else round(wait, 3),
            },
        }


@dataclass(frozen=True)
class Finding:
    """One face of one frame, as the truth has it and as it was reported."""

    outcome: FaceOutcome
    truth: TruthBox | None
    face: TrackedFace | None
    switched_from: int | None = None
    """The id that last followed this face, if it was another."""


class Scorer:
    """Give it each frame's result in order, then ask for the scores. It keeps no picture.

    `enrolled` holds the gallery's names. Without it, everyone the truth names is due a name.
    """

    def __init__(self, truth: Truth, enrolled: Collection[str] | None = None) -> None:
        self._truth, self._enrolled = truth, enrolled
        self._tracking = TrackingTally()
        self._naming = None if truth.names is None else NamingTally(truth.names, enrolled)
        self._last_frame = 0

    def add(self, result: FrameResult) -> list[Finding]:
        return self.add_faces(result.frame.number, result.frame.time, result.faces)

    def add_faces(self, number: int, time: float, faces: Sequence[TrackedFace]) -> list[Finding]:
        """Like `add`, for faces that come without a picture, such as another tracker's."""
        self._last_frame = number
        boxes = self._truth.frames.get(number, ())
        iou = iou_matrix([box.box for box in boxes], [face.box for face in faces])
        if not all(box.counts for box in boxes):
            excused = {column for row, column in overlapping_pairs(iou) if boxes[row].excuses}
            rows = [row for row, box in enumerate(boxes) if box.counts]
            columns = [column for column in range(len(faces)) if column not in excused]
            boxes, faces = [boxes[row] for row in rows], [faces[column] for column in columns]
            iou = iou[rows][:, columns]

        matches = self._tracking.add([box.id for box in boxes], [face.id for face in faces], iou)
        by_truth = {match.truth: match for match in matches}
        findings = []
        for row, box in enumerate(boxes):
            match = by_truth.get(row)
            name = faces[match.track].name if match else None
            outcome = self._naming.add(box.id, name, time) if self._naming else FaceOutcome.TRACKED
            findings.append(
                Finding(outcome, box, faces[match.track], match.switched_from)
                if match
                else Finding(FaceOutcome.MISSED_FACE, box, None)
            )
        matched = {match.track for match in matches}
        for column, face in enumerate(faces):
            if column not in matched:
                findings.append(Finding(FaceOutcome.FALSE_BOX, None, face))
                if self._naming and face.name is not None:
                    self._naming.add_stray()
        return findings

    def final(self, timeline: Timeline) -> Scores:
        """The scores of a timeline against the same truth, whatever has been added here."""
        scorer = Scorer(self._truth, self._enrolled)
        for frame in timeline.frames():
            scorer.add_faces(*frame)
        return scorer.scores(partial=True)

    def scores(self, *, partial: bool = False) -> Scores:
        """Of the frames so far. Unless `partial`, warns if the truth goes on after them."""
        end = max(self._truth.frames, default=0)
        if end > self._last_frame and not partial:
            log.warning(
                "The truth goes on to frame %d, but the video ended at frame %d. "
                "The scores leave out the rest.",
                end,
                self._last_frame,
            )
        return Scores(self._tracking.scores(), self._naming.scores() if self._naming else None)


def score_tables(live: Mapping[str, Scores], final: Mapping[str, Scores]) -> list[Table]:
    """Tables for the tracks and, where some truth has names, for the names. All clips come last."""
    tables: list[Table] = []
    for clips, mark in (live, ""), (final, ", final"):
        total = {TOTAL: Scores.total(list(clips.values()))} if len(clips) > 1 else {}
        rows = {**clips, **total}.items()
        tracks = [[label, *_tracking_cells(scores)] for label, scores in rows]
        names = [[label, *_naming_cells(scores)] for label, scores in rows if scores.naming]
        tables += [([f"Tracks{mark}", *_TRACKING], tracks), ([f"Names{mark}", *_NAMING], names)]
    return [table for table in tables if table[1]]


def _tracking_cells(scores: Scores) -> list[str]:
    tracking = scores.tracking
    shares = tracking.hota, tracking.idf1, tracking.mota, tracking.recall, tracking.precision
    counts = tracking.switches, tracking.fragmentations
    return [*(f"{100 * share:.1f}" for share in shares), *map(str, counts)]


def _naming_cells(scores: Scores) -> list[str]:
    naming = scores.naming
    assert naming
    waits = [] if naming.time_to_name is None else [f"{naming.time_to_name:.2f} s"]
    if naming.never_named:
        waits.append(f"{naming.never_named} never")
    counts = naming.right, naming.wrong, naming.missed, naming.stray
    return [*map(str, counts), ", ".join(waits) or "-"]
