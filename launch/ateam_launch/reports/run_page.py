"""The page of a run."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ateam.models.describe import tree_lines
from ateam.models.files import read_model
from ateam.protocol.jobs import KINDS
from ateam_launch.reports.page import (
    BLUE,
    GREY,
    folded,
    grid,
    page,
    paragraph,
    plot,
    section,
    short,
)
from ateam_launch.runs.closing import facts
from ateam_launch.runs.log_lines import entries
from ateam_launch.runs.results import Figures, Summary, read_figures, read_summary
from ateam_launch.runs.run_folder import RunFolder

_MOST_CLASSES = 20  # the largest are drawn
_MOST_TREES = 100
_MOST_STEPS = 500  # of one team's line


def run_page(run: RunFolder) -> str:
    summary, figures = read_summary(run), read_figures(run)
    title = f"{', '.join(summary.data[:3])}{', ...' * (len(summary.data) > 3)}: {summary.target}"
    words = paragraph(" ".join(facts(summary)))
    return page(title, words, grid(_charts(run, summary, figures)), _trees(run))


def _charts(run: RunFolder, summary: Summary, figures: Figures) -> Iterator[str]:
    shown = np.sort(np.argsort(-np.array(figures.counts_before), kind="stable")[:_MOST_CLASSES])
    some = f" These are the {len(shown)} largest classes." * (len(shown) < len(figures.classes))
    if figures.scores:
        caption = f"Accuracy on {summary.test_rows:,} held-out rows, beside the baselines."
        yield plot("Was it worth it?", caption, partial(_baselines, figures))
    caption = "On the first two principal components, over a sample of the training rows."
    yield plot("The kept rows", caption, partial(_projection, figures, shown))
    if len(steps := _steps(run)):
        caption = "One line per team. Each epoch scores on other, often harder rows."
        yield plot("Fitness over time", caption, partial(_fitness, steps))
        caption = "Jobs that raised a team's best fitness, by their kind."
        yield plot("What each kind of agent contributed", caption, partial(_kinds, summary))
    caption = f"Each class's share of the rows, and its count.{some}"
    yield plot("Classes before and after", caption, partial(_classes, figures, shown))
    if figures.confusion:
        caption = f"Held-out rows, shaded by their share of the true class.{some}"
        yield plot("Confusion matrix", caption, partial(_confusion, figures, shown))
    if figures.pairs:
        caption = "A point for each pair of trees. Low and to the left is accurate and diverse."
        yield plot("Kappa-error diagram", caption, partial(_kappa_error, figures))


def _baselines(figures: Figures, axes: Axes) -> None:
    places = 1.6 * np.arange(len(figures.scores))
    colours = [BLUE if score.kind == "kept" else GREY for score in figures.scores]
    bars = axes.barh(places, [score.accuracy for score in figures.scores], color=colours)
    axes.bar_label(bars, fmt="{:.1%}", padding=3)
    for place, score in zip(places, figures.scores, strict=True):
        axes.text(0.01, place - 0.5, f"{short(score.name, 44)} ({score.rows:,} rows)")
    axes.set(yticks=[], xlim=(0, 1.12), ylim=(places[-1] + 0.7, -1))
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _projection(figures: Figures, shown: np.ndarray, axes: Axes) -> None:
    view = figures.projection
    for points, size, alpha, edge in ((view.sample, 5, 0.25, 0), (view.kept, 16, 1, 0.5)):
        colours = [f"C{label % 10}" for label in points.labels]
        axes.scatter(points.x, points.y, size, colours, alpha=alpha, lw=edge, edgecolors="black")
    if len(figures.classes) <= 10:
        marks = [axes.scatter([], [], 16, f"C{label}") for label in shown]
        names = [short(figures.classes[label], 12) for label in shown]
        axes.legend(marks, names, loc="center left", bbox_to_anchor=(1, 0.5), handletextpad=0)
    across, up = (f"{share:.0%} of the variance" for share in view.explained)
    axes.set(xlabel=across, ylabel=up, xticks=[], yticks=[])


def _steps(run: RunFolder) -> pd.DataFrame:
    """The log's fitnesses. Of a job that was done again after a crash, the later one counts."""
    columns = ["team", "epoch", "job", "seconds", "to", "total"]
    log = entries([run.log.read_bytes()] if run.log.exists() else [])
    frame = pd.DataFrame([entry for entry in log if "to" in entry], columns=columns)
    frame = frame.apply(pd.to_numeric, errors="coerce").dropna()
    return frame.drop_duplicates(columns[:3], keep="last").sort_values(columns[:3])


def _fitness(steps: pd.DataFrame, axes: Axes) -> None:
    for (team, _), own in steps.groupby(["team", "epoch"]):
        own = own.iloc[:: 1 + len(own) // _MOST_STEPS]
        shares = own["to"] / own["total"].clip(lower=1)
        axes.plot(own["seconds"], shares, ".-", c=f"C{int(team) % 10}", lw=0.9, markersize=2)
    axes.set(xlabel="seconds", ylabel="best fitness")
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _kinds(summary: Summary, axes: Axes) -> None:
    counts = [summary.improvements.get(kind, 0) for kind in KINDS]
    axes.bar_label(axes.bar(KINDS, counts, color=BLUE), padding=2)
    axes.set_ylabel("improvements")


def _classes(figures: Figures, shown: np.ndarray, axes: Axes) -> None:
    places = np.arange(len(shown))
    sides = (
        ("training", figures.counts_before, GREY, -0.2),
        ("kept", figures.counts_after, BLUE, 0.2),
    )
    for name, counts, colour, shift in sides:
        own = np.array(counts)[shown]
        bars = axes.barh(places + shift, own / max(1, sum(counts)), 0.4, color=colour, label=name)
        axes.bar_label(bars, [f"{n:,}" for n in own], padding=2, size=min(9, 70 / len(shown)))
    axes.set_yticks(places, [short(figures.classes[label]) for label in shown])
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.margins(x=0.12, y=0.02)
    axes.invert_yaxis()
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 0.98), ncols=2)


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


def _kappa_error(figures: Figures, axes: Axes) -> None:
    kappas, errors = zip(*((pair.kappa, pair.error) for pair in figures.pairs), strict=True)
    axes.scatter(kappas, errors, 8, BLUE, alpha=0.5, lw=0)
    axes.set(xlabel="kappa", ylabel="mean error")
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _trees(run: RunFolder) -> str:
    if not run.model.exists():
        return ""
    model = read_model(run.model)
    count = model.ensemble.n_trees
    lines = tree_lines(model, range(min(count, _MOST_TREES)))
    head, *trees = (list(block) for filled, block in groupby(lines, bool) if filled)
    head += [f"These are the first {_MOST_TREES}; `ateam show` prints all."] * (count > _MOST_TREES)
    parts = (folded(tree[0], tree[1:], shown=at == 0) for at, tree in enumerate(trees))
    return section("The trees", " ".join(head), *parts)
