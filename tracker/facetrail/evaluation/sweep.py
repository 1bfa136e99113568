"""Quality against cost over a grid of settings: its points, their table and their plot."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from facetrail.core.settings import Settings
from facetrail.evaluation.runs import Run
from facetrail.media.outputs import replacing
from facetrail.media.reports import COLOURS, keep_to_percent, percent, plot
from facetrail.media.tables import Table

PLOT_DPI = 150
_PARTS = {
    (True, True): "flow and Kalman",
    (True, False): "flow only",
    (False, True): "Kalman only",
    (False, False): "neither",
}


@dataclass(frozen=True)
class Point:
    settings: Settings
    run: Run
    """All clips together."""

    @property
    def every(self) -> str:
        return str(self.settings.detect_every or "auto")

    def to_json(self) -> dict[str, Any]:
        chosen = "detector", "detect_every", "flow", "kalman"
        return {name: getattr(self.settings, name) for name in chosen} | self.run.to_json()


def unbeaten(points: Sequence[Point]) -> list[Point]:
    """Those that score a higher HOTA than every cheaper one, cheapest first."""
    front: list[Point] = []
    for point in sorted(points, key=lambda point: point.run.cpu_ms_per_frame):
        if not front or point.run.scores.tracking.hota > front[-1].run.scores.tracking.hota:
            front.append(point)
    return front


def sweep_table(points: Sequence[Point]) -> Table:
    best = unbeaten(points)
    rows = []
    for point in points:
        settings, scores = point.settings, point.run.scores
        shares = scores.tracking.hota, scores.tracking.idf1, scores.tracking.recall
        rows.append([
            str(settings.detector),
            *("on" if part else "off" for part in (settings.flow, settings.kalman)),
            point.every,
            f"{point.run.cpu_ms_per_frame:.2f}",
            *map(percent, shares),
            str(scores.tracking.switches),
            str(scores.naming.wrong) if scores.naming else "-",
            "*" if point in best else "",
        ])  # fmt: skip
    headings = ["Detector", "Flow", "Kalman", "N", "CPU ms", "HOTA", "IDF1", "Recall", "Switches"]
    return [*headings, "Wrong names", "Best for its cost"], rows


def write_plot(path: Path, title: str, points: Sequence[Point]) -> None:
    """HOTA and IDF1 against cost, with a row for each detector. The suffix gives the format."""
    detectors = list(dict.fromkeys(point.settings.detector for point in points))
    with plot(10, 0.8 + 3.4 * len(detectors)) as figure, replacing(path) as scratch:
        grid = figure.subplots(len(detectors), 2, squeeze=False)
        for axes, (detector, score) in zip(
            grid.flat, itertools.product(detectors, ("hota", "idf1")), strict=True
        ):
            _draw(axes, [point for point in points if point.settings.detector == detector], score)
            axes.set_title(f"{score.upper()} with {detector}")
        figure.suptitle(f"{title}: quality against cost. Labels give N; a star is auto.")
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
        figure.savefig(scratch, dpi=PLOT_DPI)


def _draw(axes: Axes, points: Sequence[Point], score: str) -> None:
    for (parts, label), colour in zip(_PARTS.items(), COLOURS, strict=False):
        places = {
            point.settings.detect_every or 0: (
                point.run.cpu_ms_per_frame,
                100 * getattr(point.run.scores.tracking, score),
            )
            for point in points
            if (point.settings.flow, point.settings.kalman) == parts
        }
        if not places:
            continue
        if auto := places.pop(0, None):
            axes.plot(*auto, "*", color=colour, markersize=14, markeredgecolor="white", zorder=3)
        line = [places[every] for every in sorted(places)]
        costs, values = [x for x, _ in line], [y for _, y in line]
        axes.plot(costs, values, "o-", color=colour, markersize=4, linewidth=1.3, label=label)
        for every, place in places.items():
            axes.annotate(str(every), place, (3, 4), textcoords="offset points", color=colour)
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.margins(0.08)
    keep_to_percent(axes)
    axes.set_xlabel("CPU ms a frame")
