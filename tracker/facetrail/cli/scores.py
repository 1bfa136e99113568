"""Prints scores, for the commands that compare a replay with the truth."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from facetrail.cli.console import print_table

if TYPE_CHECKING:
    from facetrail.evaluation.scorer import Scores


def print_scores(clips: Mapping[str, "Scores"]) -> None:
    """A row for each label: the tracks, then the names if the truth has any."""
    from facetrail.evaluation.table import score_tables

    for index, (headings, rows) in enumerate(score_tables(clips)):
        if index:
            print()
        print_table(headings, rows)
