"""The charts of a run's page that show how good its model is, and what it goes by."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from ateam_launch.reports.page import (
    BLUE,
    GREY,
    amounts_on,
    largest_classes,
    percent_tick,
    plot,
    short,
)
from ateam_launch.runs.outputs.wording import TITLES, spelled
from ateam_launch.runs.records.results import Figures, Summary
from ateam_launch.scoring.records import Curve, Score

_FEW_CLASSES = 12  # A confusion matrix of more gets four times the room.
_SKEWED = 8  # the largest value as a multiple of the median


def model_charts(summary: Summary, figures: Figures) -> Iterator[str]:
    rare = summary.headline == "log_loss"
    for measure in ["auc", "log_loss"] if rare else [summary.headline]:
        if scores := [score for score in figures.scores if score.figure(measure) is not None]:
            better = "Higher" if measure in ("accuracy", "balanced", "auc") else "Lower"
            title = f"{TITLES[measure][0].upper()}{TITLES[measure][1:]} beside the baselines"
            caption = f"On the held-out rows. {better} is better."
            yield plot(title, caption, partial(_baselines, scores, measure))
    if points := figures.predictions:
        caption = "Held-out rows. On the diagonal, a prediction is exact."
        yield plot("Predicted against true", caption, partial(_predictions, points))
        caption = "True less predicted. The line is their mean in each tenth of the predictions."
        yield plot("Residuals", caption, partial(_residuals, points))
    if curves := figures.curves:
        some = f" These are the {len(curves.roc)} weakest classes."
        some *= 1 < len(curves.roc) < len(figures.classes)
        caption = (
            f"A class against the rest, as its threshold falls. High and left is better.{some}"
        )
        names = "share of the other rows flagged", "recall"
        yield plot("ROC curve", caption, partial(_curves, curves.roc, names, "-", True))
        caption = f"How many of the flagged rows are right, as more of a class is found.{some}"
        draw = partial(_curves, curves.precision, ("recall", "precision"), "-", False)
        yield plot("Precision against recall", caption, draw)
        caption = "Bins of rows. On the diagonal, a probability of 5% comes true 5% of the time."
        yield plot("Calibration", caption, partial(_calibration, curves.calibration, rare))
    if figures.confusion:
        shown, some = largest_classes(figures.counts_before)
        caption = f"Held-out rows, shaded by their share of the true class.{some}"
        yield plot(
            "Confusion matrix",
            caption,
            partial(_confusion, figures, shown),
            len(shown) > _FEW_CLASSES,
        )


def _baselines(scores: list[Score], measure: str, axes: Axes) -> None:
    places = 1.7 * np.arange(len(scores))
    colours = [BLUE if score.kind == "kept" else GREY for score in scores]
    widths = [score.figure(measure) or 0 for score in scores]
    texts = [spelled(measure, width) for width in widths]
    axes.bar_label(axes.barh(places, widths, color=colours), texts, padding=3)
    for place, score in zip(places, scores, strict=True):
        axes.text(0, place - 0.55, short(score.name, 60), size=min(9, 55 / len(scores)))
    axes.set(xlim=(0, 1.2 * max(widths) or 1), ylim=(places[-1] + 0.7, -1.2))
    axes.set_axis_off()


def _predictions(points: Curve, axes: Axes) -> None:
    values = np.array(points.x + points.y)
    ends = [values.min(), values.max()]
    axes.plot(ends, ends, ":", color="black", lw=1)
    axes.scatter(points.x, points.y, 6, BLUE, alpha=0.4, lw=0)
    scale = _scale(values)
    axes.set(xlabel="predicted", ylabel="true", xscale=scale, yscale=scale)
    amounts_on(axes.xaxis, axes.yaxis)


def _residuals(points: Curve, axes: Axes) -> None:
    predicted, errors = np.array(points.x), np.subtract(points.y, points.x)
    axes.axhline(0, ls=":", color="black", lw=1)
    axes.scatter(predicted, errors, 6, BLUE, alpha=0.4, lw=0)
    tenths = np.array_split(np.argsort(predicted), min(10, len(predicted)))
    axes.plot(*([own[rows].mean() for rows in tenths] for own in (predicted, errors)), color="C1")
    axes.set(xlabel="predicted", ylabel="residual", xscale=_scale(predicted))
    amounts_on(axes.xaxis, axes.yaxis)


def _scale(values: np.ndarray) -> str:
    """A logarithmic axis for values whose tail would press the rest into a corner."""
    return "log" if values.min() > 0 and values.max() > _SKEWED * np.median(values) else "linear"


def _calibration(curves: list[Curve], rare: bool, axes: Axes) -> None:
    _curves(curves, ("probability", "share that came true"), "o-", True, axes)
    shares = [share for curve in curves for share in curve.x + curve.y if share > 0]
    if rare and shares:
        # A bin in which nothing came true lies on the axis, where the scale turns linear.
        least, limits = 10 ** np.floor(np.log10(min(shares))), (0, min(1.1, 2 * max(shares)))
        axes.set_xscale("symlog", linthresh=least, linscale=0.3)
        axes.set_yscale("symlog", linthresh=least, linscale=0.3)
        axes.set(xlim=limits, ylim=limits)
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_formatter(percent_tick)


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
        axes.legend(lines, [f"for {label}" for label in labels], handlelength=1)
    top = 1 if diagonal else max((y for curve in curves for y in curve.y), default=0) or 1
    axes.set(xlabel=names[0], ylabel=names[1], xlim=(-0.02, 1.02), ylim=(-0.02 * top, 1.02 * top))
    axes.xaxis.set_major_formatter(percent_tick)
    axes.yaxis.set_major_formatter(percent_tick)


def _confusion(figures: Figures, shown: np.ndarray, axes: Axes) -> None:
    counts = np.array(figures.confusion)
    shares = (counts / counts.sum(axis=1, keepdims=True).clip(1))[np.ix_(shown, shown)]
    axes.pcolormesh(shares, cmap="Blues", norm=PowerNorm(0.6, 0, 1))
    for (row, column), count in np.ndenumerate(counts[np.ix_(shown, shown)]):
        if count:
            colour = "white" if shares[row, column] > 0.4 else "black"
            size = min(10, (90 if len(shown) <= _FEW_CLASSES else 220) / len(shown))
            axes.text(
                column + 0.5, row + 0.5, str(count), c=colour, size=size, ha="center", va="center"
            )
    names = [short(figures.classes[label], 12) for label in shown]
    places = np.arange(len(shown)) + 0.5
    axes.set_xticks(places, names, rotation=90 * (len("".join(names)) > 40))
    axes.set_yticks(places, names)
    axes.set(xlabel="predicted", ylabel="true", ylim=(len(shown), 0))
