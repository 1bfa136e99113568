"""What the two studies' reports have in common."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from facetrail.experiments.workbench import Workbench
from facetrail.media.outputs import replacing
from facetrail.media.reports.page import write_report

REPORT, RESULTS = "report.html", "results.json"


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def percent(share: float, deviation: float | None = None) -> str:
    return f"{100 * share:.1f}" + ("" if deviation is None else f" ± {100 * deviation:.1f}")


def write_study(
    out: Path,
    bench: Workbench,
    study: str,
    rows: Iterable[Mapping[str, object]],
    **values: object,
) -> None:
    """Write `results.json`, and `report.html` from the template that is named after the study."""
    with replacing(out / RESULTS) as scratch:
        lines = ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
        scratch.write_text(f"[\n{lines}\n]\n", encoding="utf-8")
    write_report(
        out / REPORT,
        "facetrail.experiments",
        f"{study}.html",
        title=f"{study.capitalize()} study of {bench.faces.source.resolve().name}",
        faces=bench.faces,
        people=len({sample.person for sample in bench.faces.samples}),
        models=Path(bench.models.name).name,
        misses=int((~bench.found).sum()),
        **values,
    )
