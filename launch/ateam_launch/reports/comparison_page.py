"""The page of a comparison."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter, MaxNLocator, PercentFormatter

from ateam.errors import InputError
from ateam_launch.comparison.records import ComparisonFolder
from ateam_launch.comparison.standings import grouped_trials, standings
from ateam_launch.comparison.wording import notes, tables
from ateam_launch.reports.page import grid, page, paragraph, plot, section, short, table

_SCORES = {"accuracy": ("accuracy", "High"), "rmse": ("RMSE", "Low")}
_MARKERS = "os^Dv"
_LEGEND = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "fontsize": 8}


def comparison_page(folder: ComparisonFolder) -> str:
    experiment, lines = folder.experiment(), standings(folder)
    if not lines:
        raise InputError(f"{folder.path} has no trial yet. Repeat its `ateam compare` command.")
    wanted = experiment.repeats * experiment.splits
    words = f"{experiment.repeats} x {experiment.splits} cross-validation, seed {experiment.seed}."
    if any(line["splits"] < wanted for line in lines):
        words += " Some methods have fewer splits than that."
    results = section("Results", " ".join(notes(lines)), "<br>".join(map(table, tables(lines))))
    charts = grid(_charts(folder, pd.DataFrame(lines).dropna(subset="kept")))
    return page("Comparison of methods", paragraph(words), results, charts)


def _charts(folder: ComparisonFolder, frame: pd.DataFrame) -> Iterator[str]:
    trials, frame = grouped_trials(folder), frame.assign(place=frame["method"].factorize()[0])
    for dataset, own in frame.groupby("dataset", sort=False):
        score = _score(own)
        title, best = _SCORES[score]
        caption = f"{best} and to the left is better. Bars show one standard deviation."
        if len(sized := own.dropna(subset="size")):
            yield plot(
                f"{dataset}: {title} against size", caption, partial(_against, "size", sized)
            )
        yield plot(f"{dataset}: {title} against rows kept", caption, partial(_against, "kept", own))
        if own["folds"].nunique() > 1:
            caption = "Each fold has a team of its own."
            yield plot(f"{dataset}: {title} against folds", caption, partial(_against_folds, own))
        curves = {
            method: found
            for (name, method, _), group in trials.items()
            if name == dataset
            and (
                found := [m.errors_by_size for t in group if (m := t.measures) and m.errors_by_size]
            )
        }
        if curves:
            caption = "Test error, as forward search adds trees. It chose them on training rows."
            yield plot(f"{dataset}: error against forest size", caption, partial(_by_size, curves))


def _score(frame: pd.DataFrame) -> str:
    return "accuracy" if frame["accuracy"].notna().any() else "rmse"


def _against(measure: str, frame: pd.DataFrame, axes: Axes) -> None:
    """The score against `size` or `kept`. A method has the same mark in both charts."""
    score = _score(frame)
    for _, own in frame.groupby("method", sort=False):
        at, name = own["place"].iloc[0], own["label" if len(own) == 1 else "method"].iloc[0]
        spread, mark = own[f"{score}_sd"].astype(float), f"C{at % 10}{_MARKERS[at % len(_MARKERS)]}"
        axes.errorbar(own[measure], own[score], spread, fmt=mark, lw=0.7, label=short(name, 28))
    if measure == "size":
        axes.set(xlabel="numbers in the model", xscale="log")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_formatter(LogFormatter())
    else:
        axes.set(xlabel="rows kept", xlim=(0, 1.05))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    _finish(axes, _SCORES[score][0])


def _against_folds(frame: pd.DataFrame, axes: Axes) -> None:
    for method, own in frame.dropna(subset="folds").groupby("method", sort=False):
        axes.plot(own["folds"], own[_score(frame)], "o-", label=short(method, 28))
    axes.set(xlabel="stacking folds")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _finish(axes, _SCORES[_score(frame)][0])


def _by_size(curves: dict[str, list[list[float]]], axes: Axes) -> None:
    for method, errors in curves.items():
        mean = pd.DataFrame(errors).mean().to_numpy()
        axes.plot(np.arange(1, len(mean) + 1), mean, label=short(method, 28))
    axes.set(xlabel="trees")
    _finish(axes, "error")


def _finish(axes: Axes, title: str) -> None:
    axes.set(ylabel=title)
    if title != "RMSE":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(**_LEGEND)
