"""The fusion study as tables, a plot and a page."""

from pathlib import Path

from matplotlib.axes import Axes

from facetrail.experiments.fusion.scores import MEASURES
from facetrail.experiments.fusion.study import OURS, FusionStudy
from facetrail.experiments.reporting import Table, percent, write_study
from facetrail.experiments.workbench import Workbench
from facetrail.media.reports.plots import COLOURS, figure_uri, plot

PUBLISHED = Table(
    "The paper's accuracy for HOG + LBP + CNN under an SVM, %",
    ("Set", "4 × 4 cells", "8 × 8 cells"),
    (
        ("ORL", "98.48", "98.12"),
        ("Extended Yale B", "97.33", "96.95"),
        ("CMU-PIE", "97.28", "96.74"),
    ),
)


def score_table(study: FusionStudy) -> Table:
    headings = "Features", "Classifier", *(name.capitalize() for name in MEASURES)
    rows = [
        [r.features, r.classifier, *(percent(r.mean(name), r.deviation(name)) for name in MEASURES)]
        for r in study.results
    ]
    return Table("Scores, %", headings, rows)


def write(study: FusionStudy, bench: Workbench, out: Path) -> None:
    by_name = {(result.features, result.classifier): result for result in study.results}
    headlines = {
        "Paper's method, 4 × 4": by_name["hog4+lbp+cnn", "svm"],
        "Paper's method, 8 × 8": by_name["hog8+lbp+cnn", "svm"],
        "Our recogniser": by_name[OURS, "default"],
    }
    splits = range(1, len(study.results[0].splits) + 1)
    chosen = Table(
        "Chosen on the training images",
        ["Method", *(f"Split {number}" for number in splits)],
        [[f"{r.features}, {r.classifier}", *r.chosen] for r in study.results if r.chosen],
    )
    with plot(7, 5.5) as figure:
        _draw(figure.subplots(), study)
        chart = figure_uri(figure)
    write_study(
        out,
        bench,
        "fusion",
        [result.to_json() for result in study.results],
        headlines={label: f"{r.mean('accuracy'):.1%}" for label, r in headlines.items()},
        scores=score_table(study),
        chosen=chosen,
        published=PUBLISHED,
        chart=chart,
        splits=len(splits),
        tested=study.tested,
        cascade_misses=study.cascade_misses,
    )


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
