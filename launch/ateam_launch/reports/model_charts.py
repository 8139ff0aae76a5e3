"""The charts of a run's page that show how good its model is, and what it goes by."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ateam.models.model import Model
from ateam_launch.reports.page import BLUE, GREY, largest_classes, plot, short
from ateam_launch.runs.records.results import Figures, Summary
from ateam_launch.scoring.records import Curve

_MOST_COLUMNS = 15


def model_charts(summary: Summary, figures: Figures, model: Model | None) -> Iterator[str]:
    if figures.scores:
        balanced = summary.settings.get("metric") == "balanced"
        caption = f"{'Balanced accuracy' if balanced else 'Accuracy'} on the held-out rows."
        yield plot("Beside the baselines", caption, partial(_baselines, figures, balanced))
    if model:
        caption = f"Each one's share of {model.ensemble.importance_measure}."
        yield plot("The columns that matter", caption, partial(_importances, model))
    if figures.confusion:
        shown, some = largest_classes(figures.counts_before)
        caption = f"Held-out rows, shaded by their share of the true class.{some}"
        yield plot("Confusion matrix", caption, partial(_confusion, figures, shown))
    if curves := figures.curves:
        caption = "A class against the rest, as its threshold falls. High and left is better."
        names = "share of the other rows flagged", "recall"
        yield plot("ROC curve", caption, partial(_curves, curves.roc, names, "-", True))
        caption = "How many of the flagged rows are right, as more of a class is found."
        draw = partial(_curves, curves.precision, ("recall", "precision"), "-", False)
        yield plot("Precision against recall", caption, draw)
        caption = "On the diagonal, a probability of 80% comes true 80% of the time."
        names = "probability", "share that came true"
        yield plot("Calibration", caption, partial(_curves, curves.calibration, names, "o-", True))


def _baselines(figures: Figures, balanced: bool, axes: Axes) -> None:
    scores = figures.scores
    places = 1.7 * np.arange(len(scores))
    colours = [BLUE if score.kind == "kept" else GREY for score in scores]
    widths = [score.balanced_accuracy if balanced else score.accuracy for score in scores]
    axes.bar_label(axes.barh(places, widths, color=colours), fmt="{:.1%}", padding=3)
    for place, score in zip(places, scores, strict=True):
        axes.text(0.01, place - 0.55, short(score.name, 60), size=min(9, 55 / len(scores)))
    axes.set(yticks=[], xlim=(0, 1.12), ylim=(places[-1] + 0.7, -1.2))
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _importances(model: Model, axes: Axes) -> None:
    columns = model.schema.features
    shares = model.ensemble.column_importances(len(columns))
    top = np.argsort(-shares, kind="stable")[:_MOST_COLUMNS]
    axes.bar_label(axes.barh(range(len(top)), shares[top], color=BLUE), fmt="{:.1%}", padding=3)
    axes.set_yticks(range(len(top)), [short(columns[at].name, 24) for at in top])
    axes.set(xticks=[], xlim=(0, 1.18 * shares.max() or 1), ylim=(len(top) - 0.4, -0.6))
    axes.spines["bottom"].set_visible(False)


def _curves(
    curves: list[Curve], names: tuple[str, str], style: str, diagonal: bool, axes: Axes
) -> None:
    if diagonal:
        axes.plot([0, 1], [0, 1], ":", color=GREY)
    lines = [axes.plot(curve.x, curve.y, style, lw=1.2, markersize=4)[0] for curve in curves]
    labels = [short(curve.name, 20) for curve in curves]
    if len(curves) > 1:
        axes.legend(lines, labels, handlelength=1, loc="center left", bbox_to_anchor=(1, 0.5))
    else:
        axes.legend(lines, labels, handlelength=1)
    axes.set(xlabel=names[0], ylabel=names[1], xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _confusion(figures: Figures, shown: np.ndarray, axes: Axes) -> None:
    counts = np.array(figures.confusion)
    shares = (counts / counts.sum(axis=1, keepdims=True).clip(1))[np.ix_(shown, shown)]
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts[np.ix_(shown, shown)]):
        if count:
            colour, size = (
                "white" if shares[row, column] > 0.5 else "black",
                min(10, 90 / len(shown)),
            )
            axes.text(
                column + 0.5, row + 0.5, str(count), c=colour, size=size, ha="center", va="center"
            )
    names, places = (
        [short(figures.classes[label], 12) for label in shown],
        np.arange(len(shown)) + 0.5,
    )
    axes.set_xticks(places, names, rotation=90 * (len("".join(names)) > 40))
    axes.set_yticks(places, names)
    axes.set(xlabel="predicted", ylabel="true", ylim=(len(shown), 0))
