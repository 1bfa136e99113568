"""Scores as rows of text, for the terminal and for reports."""

from collections.abc import Mapping

from facetrail.evaluation.scorer import Scores

Table = tuple[list[str], list[list[str]]]
"""Headings and rows."""

TOTAL = "(all clips)"

_TRACKING = ["HOTA", "IDF1", "MOTA", "Recall", "Precision", "Switches", "Fragments"]
_NAMING = ["Right", "Wrong", "Missed", "Stray", "Time to name"]


def score_tables(live: Mapping[str, Scores], final: Mapping[str, Scores]) -> list[Table]:
    """Tables for the tracks and, where some truth has names, for the names. All clips come last."""
    tables = []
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
