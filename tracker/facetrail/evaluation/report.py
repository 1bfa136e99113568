"""Writes an evaluation as one HTML page."""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator

from facetrail.core.settings import Settings
from facetrail.evaluation.naming import FaceOutcome
from facetrail.evaluation.review import Mistake, MistakeKind, MistakeLog, TruthTimeline
from facetrail.evaluation.runs import Run
from facetrail.evaluation.scorer import Scores, score_tables
from facetrail.evaluation.truth import Truth
from facetrail.media.reports import percent, picture_uri, write_report

MAX_PICTURES = 480  # mistakes in a report, at about 10 kB each
MAX_TIMELINES = 480  # people in a report, at 3 to 12 kB each
MAX_CLIP_TIMELINES = 60
COLUMNS = 800  # steps in a timeline, however long the clip
# Where one step holds several outcomes, the latest in this order shows.
COLOURS = {
    FaceOutcome.TRACKED: "#6fb1dc",
    FaceOutcome.RIGHT_NAME: "#1a9e77",
    FaceOutcome.MISSED_NAME: "#f0c244",
    FaceOutcome.MISSED_FACE: "#4a535c",
    FaceOutcome.WRONG_NAME: "#d62839",
}


@dataclass(frozen=True)
class Reviewed:
    truth: Truth
    run: Run
    review: MistakeLog


def pictures_per_clip(clips: int) -> int:
    return MAX_PICTURES // clips


def write_evaluation(
    path: Path, subject: str, models: str, settings: Settings, clips: Mapping[str, Reviewed]
) -> None:
    changed = [
        f"{name.replace('_', ' ')} {'off' if value is False else value}"
        for name, value in asdict(settings).items()
        if value != getattr(Settings, name)
    ]
    scores = {name: clip.run.scores for name, clip in clips.items()}
    final = {name: clip.run.final.scores for name, clip in clips.items() if clip.run.final}
    people = min(MAX_CLIP_TIMELINES, MAX_TIMELINES // len(clips))
    write_report(
        path,
        "facetrail.evaluation",
        "evaluation.html",
        title=f"Evaluation of {subject}",
        method=f"Models: {Path(models).name}. Settings: {', '.join(changed) or 'the defaults'}.",
        tiles=_tiles(Scores.total(list(scores.values()))),
        tables=score_tables(scores, final),
        clips=[_section(name, clip, people) for name, clip in clips.items()],
        columns=COLUMNS,
    )


def _tiles(total: Scores) -> dict[str, str]:
    tracking, naming = total.tracking, total.naming
    tiles = {
        "HOTA": percent(tracking.hota),
        "IDF1": percent(tracking.idf1),
        "Faces found": f"{tracking.recall:.1%}",
        "Id switches": str(tracking.switches),
    }
    if naming:
        wait = naming.time_to_name
        tiles["Wrong names"] = str(naming.wrong)
        tiles["Time to a name"] = "–" if wait is None else f"{wait:.2f} s"
    return tiles


def _section(name: str, clip: Reviewed, limit: int) -> dict[str, object]:
    review, duration = clip.review, max(clip.review.duration, 1e-3)
    troubled = sorted(review.timelines, key=lambda id: -len(review.timelines[id].spans))
    shown = {id: review.timelines[id] for id in sorted(troubled[:limit])}
    seen = {span.outcome for timeline in shown.values() for span in timeline.spans}
    ticks = MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(0, duration)
    return {
        "name": name,
        "run": clip.run,
        "duration": duration,
        "ticks": [(f"{tick:g} s", 100 * tick / duration) for tick in ticks if tick < duration],
        "people": [
            {
                "label": _label(clip.truth, id),
                "portrait": "" if timeline.portrait is None else picture_uri(timeline.portrait),
                "paths": _paths(timeline, duration),
                "switches": sorted({int(time / duration * COLUMNS) for time in timeline.switches}),
            }
            for id, timeline in shown.items()
        ],
        "key": {outcome: colour for outcome, colour in COLOURS.items() if outcome in seen},
        "people_left_out": len(review.timelines) - len(shown),
        "counts": {kind.value: count for kind, count in review.counts.items() if count},
        "mistakes": [_card(clip.truth, mistake) for mistake in review.mistakes],
    }


def _label(truth: Truth, id: int) -> str:
    return f"Person {id}" if truth.names is None else truth.names.get(id, f"Stranger {id}")


def _paths(timeline: TruthTimeline, duration: float) -> dict[str, str]:
    """An SVG path for each colour."""
    outcomes: Sequence[FaceOutcome] = list(COLOURS)
    steps = np.full(COLUMNS, -1)
    for span in timeline.spans:
        first = min(int(span.start / duration * COLUMNS), COLUMNS - 1)
        covered = steps[first : max(first + 1, math.floor(span.end / duration * COLUMNS + 1e-6))]
        np.maximum(covered, outcomes.index(span.outcome), out=covered)
    paths: defaultdict[str, str] = defaultdict(str)
    column = 0
    for rank, run in itertools.groupby(steps.tolist()):
        length = len(list(run))
        if rank >= 0:
            paths[COLOURS[outcomes[rank]]] += f"M{column} 12h{length}"
        column += length
    return paths


def _card(truth: Truth, mistake: Mistake) -> dict[str, str]:
    finding, face = mistake.finding, mistake.finding.face
    who = _label(truth, finding.truth.id) if finding.truth else f"Track {face and face.id}"
    if face and mistake.kind is MistakeKind.SWITCH:
        who += f": track {finding.switched_from} became {face.id}"
    elif face and face.name is not None:
        who += f", called {face.name}"
    when = f"{mistake.start:.1f} s, frame {mistake.pictured_frame}"
    if mistake.frames > 1:
        when = f"{mistake.frames} frames from {when} shown"
    assert mistake.picture is not None
    return {
        "kind": mistake.kind.value,
        "who": who,
        "when": when,
        "picture": picture_uri(mistake.picture),
    }
