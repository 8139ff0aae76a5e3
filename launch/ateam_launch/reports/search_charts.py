"""The charts of a run's page that show the kept rows, and the search that chose them."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ateam.protocol.progress import gain_of
from ateam_launch.folder.log_lines import entries
from ateam_launch.folder.run_folder import RunFolder
from ateam_launch.reports.page import (
    BLUE,
    GREY,
    amounts_on,
    largest_classes,
    percent_tick,
    plot,
    short,
)
from ateam_launch.runs.outputs.wording import TITLES
from ateam_launch.runs.records.results import Figures, SizeCurve, Summary
from ateam_launch.settings import NUMERIC_METRICS

_MOST_MACHINES = 12
_MOST_STEPS = 500  # of one team's line
_MOST_LARGE_POINTS = 400  # More kept rows are drawn small, so that they do not hide each other.


def row_charts(summary: Summary, figures: Figures) -> Iterator[str]:
    if curve := summary.within:
        caption = f"{curve.learner}, on {curve.validation_rows:,} validation rows."
        yield plot("Score against size", caption, partial(_sizes, curve))
    shown, some = largest_classes(figures.counts_before)
    caption = "On the first two principal components, over a sample of the training rows."
    numeric = summary.headline in NUMERIC_METRICS
    yield plot("Where they lie", caption, partial(_projection, figures, shown, numeric))
    title, each = ("Targets", "range") if numeric else ("Classes", "class")
    caption = f"Each {each}'s share of the rows, and its count.{some}"
    yield plot(f"{title} before and after", caption, partial(_classes, figures, shown))


def search_charts(run: RunFolder, figures: Figures) -> Iterator[str]:
    log = list(entries([run.log.read_bytes()] if run.log.exists() else []))
    keys, fitness = ["team", "epoch", "job"], ["from", "to", "total"]
    losses = _logged(log, keys, ["seconds", "to", "loss"], ["stage"])
    if len(losses := losses[losses["to"] > 0]):  # A start that broke the rules has no loss.
        caption = "Each team's, on the rows that it fits. Models grow until the folds stop gaining."
        yield plot("Loss over time", caption, partial(_losses, losses))
    if len(scores := _logged(log, ["epoch"], ["score"])) > 1:
        last = [entry for entry in log if "score" in entry][-1]
        caption = f"The {last.get('name')} after each epoch. These are not the held-out rows."
        yield plot(
            "Progress", caption, partial(_progress, scores, bool(last.get("lower_is_better")))
        )
    elif not len(losses) and len(steps := _logged(log, keys, ["seconds", "to", "total"])):
        caption = "One line per team. It ranks choices within an epoch, and is no accuracy."
        yield plot("Fitness over time", caption, partial(_fitness, steps))
    jobs = _logged(log, keys, fitness, ["job_kind", "host"])
    jobs["gain"] = [gain_of(*own) for own in jobs[fitness].to_numpy(float)]
    if len(jobs := jobs[jobs["gain"] > 0]):
        caption = "Its share of all that the teams gained, and the count of its jobs that gained."
        yield plot("What each kind of agent added", caption, partial(_gains, jobs, "job_kind"))
        yield plot("What each machine added", caption, partial(_gains, jobs, "host"))
    if figures.pairs:
        caption = "A point for each pair of trees. Low and to the left is accurate and diverse."
        yield plot("Kappa-error diagram", caption, partial(_kappa_error, figures))


def _sizes(curve: SizeCurve, axes: Axes) -> None:
    rows = [score.rows for score in curve.sizes]
    axes.plot(rows, [score.chosen for score in curve.sizes], "o-", color=BLUE, label="chosen")
    axes.plot(rows, [score.random for score in curve.sizes], "s-", color=GREY, label="random")
    axes.axhline(curve.all_rows, color="black", linewidth=1, label="all rows")
    axes.axhline(curve.enough, color="black", linewidth=1, linestyle=":", label="enough")
    axes.set(xscale="log", xlabel="rows", ylabel=TITLES[curve.metric])
    if curve.metric not in NUMERIC_METRICS:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False)


def _projection(figures: Figures, shown: np.ndarray, numeric: bool, axes: Axes) -> None:
    view, count = figures.projection, len(figures.classes)
    palette = (
        colormaps["viridis"](np.linspace(0, 1, count))
        if numeric
        else [f"C{n % 10}" for n in range(count)]
    )
    few = len(view.kept.x) <= _MOST_LARGE_POINTS
    kept = (view.kept, 16, 1, 0.5) if few else (view.kept, 5, 1, 0.2)
    for points, size, alpha, edge in ((view.sample, 5, 0.25, 0), kept):
        colours = [palette[label] for label in points.labels]
        axes.scatter(points.x, points.y, size, colours, alpha=alpha, lw=edge, edgecolors="black")
    if len(figures.classes) <= 10:
        marks = [axes.scatter([], [], 16, color=palette[label]) for label in shown]
        names = [short(figures.classes[label], 22 if numeric else 12) for label in shown]
        axes.legend(marks, names, loc="center left", bbox_to_anchor=(1, 0.5), handletextpad=0)
    across, up = (f"{share:.0%} of the variance" for share in view.explained)
    axes.set(xlabel=across, ylabel=up, xticks=[], yticks=[])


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
    axes.set_yticks(places, [short(figures.classes[label], 22) for label in shown])
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.margins(x=0.12, y=0.02)
    axes.invert_yaxis()
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 0.98), ncols=2)


def _logged(
    log: list[dict[str, Any]], keys: list[str], numbers: list[str], texts: Sequence[str] = ()
) -> pd.DataFrame:
    """The entries that have these fields. Of work that a crash repeated, the later entry counts."""
    frame = pd.DataFrame(log, columns=[*keys, *numbers, *texts])
    frame[keys + numbers] = frame[keys + numbers].apply(pd.to_numeric, errors="coerce")
    frame = frame.dropna().astype(dict.fromkeys(texts, str))
    return frame.drop_duplicates(keys, keep="last").sort_values(keys)


def _losses(steps: pd.DataFrame, axes: Axes) -> None:
    for at, (stage, of_stage) in enumerate(steps.groupby("stage", sort=False)):
        for _, own in of_stage.groupby("team"):
            own = own.iloc[:: 1 + len(own) // _MOST_STEPS]
            axes.step(own["seconds"], own["loss"], ".-", where="post", c=f"C{at}", lw=0.9, ms=2)
        axes.plot([], [], c=f"C{at}", label=short(str(stage)))
    # The loss of the first, empty models would flatten all the rest.
    low, high = steps["loss"].min(), steps["loss"].quantile(0.9)
    axes.set(
        xlabel="seconds", ylabel="loss", ylim=(1.05 * low - 0.05 * high, 1.2 * high - 0.2 * low)
    )
    amounts_on(axes.yaxis)
    axes.legend()


def _progress(scores: pd.DataFrame, loss: bool, axes: Axes) -> None:
    axes.plot(scores["epoch"] + 1, scores["score"], ".-", color=BLUE)
    axes.set_xlabel("epoch")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if loss:
        amounts_on(axes.yaxis)
    else:
        axes.yaxis.set_major_formatter(percent_tick)


def _fitness(steps: pd.DataFrame, axes: Axes) -> None:
    for (team, _), own in steps.groupby(["team", "epoch"]):
        own = own.iloc[:: 1 + len(own) // _MOST_STEPS]
        shares = own["to"] / own["total"].clip(lower=1)
        axes.plot(own["seconds"], shares, ".-", c=f"C{int(team) % 10}", lw=0.9, markersize=2)
    axes.set(xlabel="seconds", ylabel="best fitness")
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _gains(jobs: pd.DataFrame, field: str, axes: Axes) -> None:
    groups = jobs.groupby(field)["gain"].agg(["sum", "count"]).nlargest(_MOST_MACHINES, "sum")
    shares, places = groups["sum"] / jobs["gain"].sum(), range(len(groups))
    texts = [f"{share:.0%} ({n:,})" for share, n in zip(shares, groups["count"], strict=True)]
    axes.bar_label(axes.barh(places, shares, color=BLUE), texts, padding=3)
    axes.set_yticks(places, [short(name, 24) for name in groups.index])
    axes.set(xticks=[], xlim=(0, 1.35 * shares.max()), ylim=(max(len(groups), 4) - 0.4, -0.6))
    axes.spines["bottom"].set_visible(False)


def _kappa_error(figures: Figures, axes: Axes) -> None:
    kappas, errors = zip(*((pair.kappa, pair.error) for pair in figures.pairs), strict=True)
    axes.scatter(kappas, errors, 8, BLUE, alpha=0.5, lw=0)
    axes.set(xlabel="kappa", ylabel="mean error")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
