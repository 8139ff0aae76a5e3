"""The effect of each important column: the mean prediction when all rows are given one value."""

import numpy as np

from ateam.dataset import Floats
from ateam.models.model import Model
from ateam.sampling import plain_sample
from ateam.tables.columns import Column
from ateam_launch.runs.records.results import Effect
from ateam_launch.scoring.records import Curve

_MOST_COLUMNS = 8
_LEAST_IMPORTANCE = 0.02
_ROWS, _GRID_ROWS = 256, 5000  # that are predicted; whose values make the grid
_QUANTILES = np.linspace(0.02, 0.98, 25)
_MOST_CATEGORIES = 12  # the commonest
_MOST_LINES = 4  # for the classes that the column moves most


def effects_of(
    model: Model, values: Floats, focus: int | None, rng: np.random.Generator
) -> list[Effect]:
    """Partial dependence on training `values`: of the prediction, or of classes' probabilities."""
    columns, found = model.schema.features, []
    importances = model.ensemble.column_importances(len(columns))
    names = [str(label) for label in model.classes] or [model.target]
    some, more = (plain_sample(len(values), count, rng) for count in (_ROWS, _GRID_ROWS))
    for at in np.argsort(-importances, kind="stable")[:_MOST_COLUMNS]:
        column, cells, rows = columns[at], values[more, at], values[some]
        grid = _grid(column, cells[np.isfinite(cells)])
        if importances[at] < _LEAST_IMPORTANCE or len(grid) < 2:
            continue
        means = np.empty((len(grid), len(names)))
        for place, rows[:, at] in enumerate(grid):
            means[place] = model.ensemble.outputs(rows).mean(axis=0)
        moved = np.sort(np.argsort(-np.ptp(means, axis=0), kind="stable")[:_MOST_LINES])
        curves = [
            Curve(
                names[output], np.arange(len(grid), dtype=float).tolist(), means[:, output].tolist()
            )
            for output in (moved if focus is None else [focus])
        ]
        ticks = [column.spell(value) for value in _rounded(column, grid)]
        found.append(Effect(column.name, column.type == "nominal", ticks, curves))
    return found


def _grid(column: Column, cells: Floats) -> Floats:
    distinct, counts = np.unique(cells, return_counts=True)
    if column.type == "nominal":
        return distinct[np.sort(np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES])]
    if len(distinct) <= len(_QUANTILES):
        return distinct
    grid = np.unique(np.quantile(cells, _QUANTILES, method="inverted_cdf"))
    # A column with one value in nearly all rows has its effect among the others.
    return grid if len(grid) > 2 else np.quantile(distinct, _QUANTILES, method="inverted_cdf")


def _rounded(column: Column, grid: Floats) -> Floats:
    """For the axis: with two digits of the typical step between values, or to whole numbers."""
    if not column.holds_numbers:
        return grid
    return grid.round(max(0, 1 - int(np.floor(np.log10(np.median(np.diff(np.unique(grid))))))))
