"""The charts of a run's page that show what its model goes by."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from ateam.models.model import Model
from ateam_launch.reports.page import BLUE, amounts_on, percent_tick, plot, short
from ateam_launch.runs.records.results import Effect, Figures, Summary
from ateam_launch.settings import NUMERIC_METRICS

_MOST_COLUMNS = 15
_MOST_TICKS = 6


def column_charts(summary: Summary, figures: Figures, model: Model | None) -> Iterator[str]:
    if model:
        caption = f"Each one's share of {model.ensemble.importance_measure}."
        yield plot("The columns that matter", caption, partial(_importances, model))
    heights = [y for effect in figures.effects for curve in effect.curves for y in curve.y]
    for effect in figures.effects:
        caption = "The commonest categories." if effect.nominal else "Values are spaced by rank."
        caption += " The classes that it moves most." * (
            1 < len(effect.curves) < len(figures.classes)
        )
        draw = partial(
            _effect, effect, (min(heights), max(heights)), summary.headline in NUMERIC_METRICS
        )
        yield plot(f"The effect of {short(effect.column, 60)}", caption, draw)


def _importances(model: Model, axes: Axes) -> None:
    columns = model.schema.features
    importances = model.ensemble.column_importances(len(columns))
    top = np.argsort(-importances, kind="stable")[:_MOST_COLUMNS]
    axes.bar_label(
        axes.barh(range(len(top)), importances[top], color=BLUE), fmt="{:.1%}", padding=3
    )
    axes.set_yticks(range(len(top)), [short(columns[at].name, 26) for at in top])
    axes.set(xticks=[], xlim=(0, 1.18 * importances.max() or 1), ylim=(len(top) - 0.4, -0.6))
    axes.spines["bottom"].set_visible(False)


def _effect(effect: Effect, span: tuple[float, float], numeric: bool, axes: Axes) -> None:
    """Probabilities begin at 0 and predictions share one `span`, so a small effect looks small."""
    style, count = "o" if effect.nominal else ".-", len(effect.values)
    lines = [axes.plot(curve.x, curve.y, style)[0] for curve in effect.curves]
    names = [short(curve.name, 20) for curve in effect.curves]
    places = np.unique(np.linspace(0, count - 1, count if effect.nominal else _MOST_TICKS).round())
    ticks = [short(effect.values[int(place)], 16) for place in places]
    slanted = len(ticks) * max(map(len, ticks)) > 45
    axes.set_xticks(places, ticks, rotation=35 * slanted, ha="right" if slanted else "center")
    axes.update_datalim([(-0.3, span[0]), (count - 0.7, span[1])] if numeric else [(-0.3, 0)])
    axes.autoscale_view()
    axes.grid(axis="x" if effect.nominal else "y", alpha=0.3)
    if numeric:
        axes.set_ylabel(names[0])
        amounts_on(axes.yaxis)
        return
    axes.set_ylabel("probability" + f" of {names[0]}" * (len(names) == 1))
    axes.yaxis.set_major_formatter(percent_tick)
    if len(lines) > 1:
        axes.legend(lines, names, handlelength=1, loc="center left", bbox_to_anchor=(1, 0.5))
