"""The fusion study as tables, a plot and a page."""

from pathlib import Path

from matplotlib.axes import Axes

from facetrail.experiments.fusion.classifiers import MEASURES
from facetrail.experiments.fusion.study import OURS, FusionStudy
from facetrail.experiments.workbench import Workbench
from facetrail.media.reports import COLOURS, figure_uri, percent, plot
from facetrail.media.tables import Table


def score_table(study: FusionStudy) -> Table:
    headings = "Features", "Classifier", *(name.capitalize() for name in MEASURES)
    rows = [
        [r.features, r.classifier, *(percent(r.mean(name), r.deviation(name)) for name in MEASURES)]
        for r in study.results
    ]
    return headings, rows


def write(study: FusionStudy, bench: Workbench, out: Path) -> None:
    by_name = {(result.features, result.classifier): result for result in study.results}
    headlines = {
        "Paper's method, 4 × 4": by_name["hog4+lbp+cnn", "svm"],
        "Paper's method, 8 × 8": by_name["hog8+lbp+cnn", "svm"],
        "Our recogniser": by_name[OURS, "default"],
    }
    with plot(7, 5.5) as figure:
        _draw(figure.subplots(), study)
        chart = figure_uri(figure)
    bench.write_study(
        out,
        "fusion",
        [result.to_json() for result in study.results],
        study=study,
        headlines={label: f"{r.mean('accuracy'):.1%}" for label, r in headlines.items()},
        scores=score_table(study),
        chosen=_chosen_table(study),
        chart=chart,
    )


def _chosen_table(study: FusionStudy) -> Table:
    splits = (f"Split {number}" for number, _ in enumerate(study.results[0].splits, 1))
    rows = [[f"{r.features}, {r.classifier}", *r.chosen] for r in study.results if r.chosen]
    return ["Method", *splits], rows


def _draw(axes: Axes, study: FusionStudy) -> None:
    names = list(dict.fromkeys(result.features for result in study.results))
    kinds = {
        "svm": ("SVM", -0.15),
        "knn": ("KNN", 0.15),
        "nearest": ("Baseline", 0),
        "default": ("Ours", 0),
    }
    for colour, (kind, (label, offset)) in zip(COLOURS, kinds.items(), strict=False):
        results = [result for result in study.results if result.classifier == kind]
        axes.errorbar(
            [100 * result.mean("accuracy") for result in results],
            [names.index(result.features) + offset for result in results],
            xerr=[100 * (result.deviation("accuracy") or 0) for result in results],
            fmt="o",
            color=colour,
            label=label,
        )
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.set_xlabel("Accuracy, %")
    axes.legend(loc="lower left")
