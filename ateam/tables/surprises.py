"""Columns of new rows that do not look like the training rows."""

from collections.abc import Sequence

import numpy as np

from ateam.dataset import Flags, Floats
from ateam.tables.columns import Column
from ateam.text import quoted

_FEWEST_NEAR = 5  # Fewer values just outside a range may be chance.


class Surprises:
    """Counts the values that lie outside what training saw, batch after batch."""

    def __init__(self, features: Sequence[Column]) -> None:
        self._features = features
        ends = [
            (0, len(c.categories) - 1) if c.categories else c.span or (-np.inf, np.inf)
            for c in features
        ]
        self._low, self._high = np.array(ends, np.float64).T
        with np.errstate(over="ignore"):
            self._width = self._high - self._low

    def outside(self, values: Floats) -> Flags:
        """Which cells of encoded rows are unseen categories, or beyond their column's range."""
        return (values < self._low) | (values > self._high)

    def count(self, values: Floats) -> np.ndarray:
        """For each column its values, those outside, and those far outside, (3, columns)."""
        with np.errstate(over="ignore"):
            far = (values < self._low - self._width) | (values > self._high + self._width)
        return np.array([x.sum(axis=0) for x in (~np.isnan(values), self.outside(values), far)])

    def lines(self, counts: np.ndarray) -> dict[int, str]:
        """A line for each column whose counted values are mostly strange, by its place."""
        filled, outside, far = counts
        return {
            at: _line(column)
            for at in np.flatnonzero(2 * outside > filled).tolist()
            if (column := self._features[at]).categories or far[at] or outside[at] >= _FEWEST_NEAR
        }


def without_unit(column: Column, unit: str) -> str:
    """The line for a column whose new cells have another `unit` than in training, or else none."""
    name = quoted(column.name)
    if column.unit == "%" and not unit:
        return f"Column {name} lacks the percent sign that it had in training, so 1 counts as 100%."
    if unit == "%" != column.unit and column.span:
        return f"Column {name} has a percent sign that it lacked in training, so 100% counts as 1."
    if unit and column.unit and unit != column.unit:
        return f"Column {name} is in {quoted(unit)}, but was in {quoted(column.unit)} in training."
    return ""


def _line(column: Column) -> str:
    name = quoted(column.name)
    if column.span is None:
        return f"Column {name} holds mostly categories that training never saw."
    low, high = (column.spell(x) if column.temporal else f"{x:.6g}" for x in column.span)
    hint = " Does it lack its percent sign?" * (column.unit == "%")
    return f"Column {name} lies mostly outside its training range, {low} to {high}.{hint}"
