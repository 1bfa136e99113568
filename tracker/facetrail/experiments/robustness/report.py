"""The robustness study as tables, plots and a page."""

from pathlib import Path

from facetrail.experiments.choices import Experiment
from facetrail.experiments.robustness.study import FEATURES, RobustnessResult, RobustnessStudy
from facetrail.experiments.workbench import Workbench
from facetrail.media.reports import COLOURS, figure_uri, keep_to_percent, percent, plot
from facetrail.media.tables import Table

_LABELS = {"cnn": "CNN", "hog+lbp": "HOG + LBP", "fusion": "Fusion"}
_DASHES = ("-", ":", "--", "-.")

_NOTES = {
    Experiment.ILLUMINATION: (
        "The paper found that deep features bear mild changes of light, fail in hard light, and "
        "gain from preprocessing. The variants change the CNN's input only: HOG and LBP always "
        "follow Tan-Triggs. The default enhances contrast as far as the light calls for."
    ),
    Experiment.POSE: (
        "The paper found that VGG-Face bears up to 67.5° of yaw, and fails in profile. Five "
        "points is the recogniser's own alignment. In Pointing'04, left and right count together."
    ),
    Experiment.OCCLUSION: (
        "The paper found that sunglasses harm deep features far more than a scarf. Synthetic "
        "covers are drawn on after the face has been found."
    ),
    Experiment.MISALIGNMENT: (
        "The paper found that deep features bear an error of 10% of the distance between the "
        "eyes. Each eye of a probe moves to a random point within the given share of it."
    ),
    Experiment.CROP: (
        "The paper found that the whole head is better than a tight crop for VGG-Face, which was "
        "trained on whole heads. The crops are 0.75, 1 and 1.4 times each feature's usual one."
    ),
    Experiment.CONDITIONS: (
        "The table's own conditions. The variants change the CNN's input only."
    ),
}


def score_tables(study: RobustnessStudy) -> list[Table]:
    return [_table(results) for results in _by_experiment(study).values()]


def write(study: RobustnessStudy, bench: Workbench, out: Path) -> None:
    sections = [
        (experiment, _NOTES[experiment], _chart(results), _table(results))
        for experiment, results in _by_experiment(study).items()
    ]
    rows = [result.to_json() for result in study.results]
    bench.write_study(out, "robustness", rows, study=study, sections=sections)


def _by_experiment(study: RobustnessStudy) -> dict[Experiment, list[RobustnessResult]]:
    groups = {kind: [r for r in study.results if r.experiment == kind] for kind in Experiment}
    return {kind: group for kind, group in groups.items() if group}


def _series(results: list[RobustnessResult]) -> dict[str, list[RobustnessResult]]:
    """By label, a result for each condition."""
    varied = len({result.variant for result in results}) > 1
    series: dict[str, list[RobustnessResult]] = {}
    for result in sorted(results, key=lambda result: FEATURES.index(result.features)):
        label = _LABELS[result.features] + f", {result.variant}" * varied
        series.setdefault(label, []).append(result)
    return series


def _condition(result: RobustnessResult) -> str:
    return result.condition + " (synthetic)" * result.synthetic


def _table(results: list[RobustnessResult]) -> Table:
    series = _series(results)
    first = next(iter(series.values()))
    rows = [[label, *(percent(r.accuracy) for r in row)] for label, row in series.items()]
    rows.append(["Probes", *(str(result.probes) for result in first)])
    if any(result.missed for result in first):
        rows.append(["No face found", *(str(result.missed) for result in first)])
    return [f"{first[0].experiment.capitalize()}: rank-1, %", *map(_condition, first)], rows


def _chart(results: list[RobustnessResult]) -> str:
    variants = sorted(dict.fromkeys(r.variant for r in results), key=lambda name: name != "default")
    with plot(8, 3.6) as figure:
        axes = figure.subplots()
        for label, row in _series(results).items():
            axes.plot(
                [_condition(result) for result in row],
                [100 * result.accuracy for result in row],
                color=COLOURS[FEATURES.index(row[0].features)],
                linestyle=_DASHES[variants.index(row[0].variant)],
                marker="o",
                markersize=3,
                label=label,
            )
        keep_to_percent(axes)
        axes.set_ylabel("Rank-1, %")
        figure.legend(loc="outside right upper")
        return figure_uri(figure)
