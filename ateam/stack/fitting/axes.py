"""A table as a draft sees it: standardised numbers, marks of gaps, and codes of categories."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.lanes import LANES
from ateam.dataset import Dataset, Flags, Floats, Ints, Records, Singles
from ateam.stack.fitting.task import INPUT
from ateam.stack.model.gaps import Fills, filled

_FAR = 1e12  # Axes are clipped to this, so that their sums and squares fit in float32.
_WIDEST_SCALE = 1e100  # Beyond this or its inverse, a ratio of two weights might not fit a float.
_FENCE = 3  # widths of the middle 80% of a column's distinct values, beyond which a cell is wild
_SAMPLE = 20_000
_TAIL = 0.02  # the share of rows on each side whose cells a sum sees clipped, which tames skew


class Axes(NamedTuple):
    """Axis a is `(x - centres[a]) * scales[a]`. x is the filled cell, or 1 for a gap if `gaps`."""

    columns: Ints
    gaps: Flags
    centres: Floats
    scales: Floats
    arity: Ints  # of the table's columns
    fills: Fills
    bounds: Floats  # (columns, 2): the range of each column's ordinary values
    ranges: Floats  # (columns, 2): that of the values which a split on it alone sees

    def place(self, values: Floats) -> Singles:
        """Whole blocks of rows on these axes: (blocks, axes, LANES)."""
        cells = filled(self.fills, self.arity, values)[:, self.columns]
        numeric = self.arity[self.columns] == 0
        cells = cells.clip(*np.where(numeric, self.ranges[self.columns].T, [[0.0], [np.inf]]))
        cells[:, self.gaps] = np.isnan(values[:, self.columns[self.gaps]])
        with np.errstate(over="ignore"):
            cells = ((cells - self.centres) * self.scales).clip(-_FAR, _FAR)
        return in_blocks(cells)

    def inputs(self, odds: Floats, directions: Ints) -> Records:
        """One for each numeric axis and for each category. The arguments are by column."""
        counts = np.where(self.arity[self.columns], self.arity[self.columns] + 1, 1)
        axes = np.repeat(np.arange(len(counts)), counts)
        inputs, columns = np.zeros(len(axes), INPUT), self.columns[axes]
        nominal, numeric = self.arity[columns] > 0, (self.arity[columns] == 0) & ~self.gaps[axes]
        inputs["axis"], inputs["column"] = axes, columns
        inputs["category"] = np.where(
            nominal, np.arange(len(axes)) - np.searchsorted(axes, axes), -1
        )
        inputs["direction"] = directions[columns] * numeric
        inputs["odds"] = odds[columns] / counts[axes]
        scales = self.scales[axes]
        low, high = (self.bounds[columns].T - self.centres[axes]) * scales
        mixable = (scales < _WIDEST_SCALE) & (scales > 1 / _WIDEST_SCALE)
        inputs["low"] = np.where(numeric, low * mixable, 0)
        inputs["high"] = np.where(numeric, high * mixable, 1)
        with np.errstate(over="ignore"):
            ranges = ((self.ranges[columns].T - self.centres[axes]) * scales).clip(-_FAR, _FAR)
        inputs["least"], inputs["most"] = np.where(numeric, ranges, [[-_FAR], [_FAR]])
        return inputs


def in_blocks(rows: np.ndarray) -> Singles:
    """From (rows, n), with a multiple of LANES rows, to (blocks, n, LANES)."""
    blocks = rows.reshape(len(rows) // LANES, LANES, rows.shape[1])
    return np.ascontiguousarray(blocks.swapaxes(1, 2), np.float32)


def in_rows(blocks: Singles) -> Floats:
    return blocks.swapaxes(1, 2).reshape(len(blocks) * LANES, blocks.shape[1]).astype(np.float64)


def fit_axes(data: Dataset, saturating: bool = False) -> Axes:
    """Axes for the columns that vary, with a constant to fill each column's gaps.

    If `saturating`, as in an integer model, every split sees the same range of a column.
    """
    constants = data.arity.astype(np.float64)
    found: list[tuple[int, bool, float, float]] = []
    bounds, ranges = np.zeros((2, len(data.arity), 2))
    for column, arity in enumerate(data.arity):
        cells = data.values[:, column]
        known = cells[~np.isnan(cells)]
        has_gaps = 0 < len(known) < len(cells)
        if arity:
            counts = np.bincount(np.nan_to_num(cells, nan=arity).astype(np.intp))
            # Where some category came only once, the commonest says little about a new one.
            if not has_gaps and not (counts == 1).any():
                constants[column] = counts.argmax()
            found += [(column, False, 0, 1)] * (int(np.count_nonzero(counts)) > 1)
        elif len(known):
            constants[column] = centre = np.partition(known, len(known) // 2)[len(known) // 2]
            ranges[column] = bounds[column] = known.min(), known.max()
            if known.min() < known.max():
                bounds[column] = _ordinary_range(known, 0 if saturating else _TAIL)
                ranges[column] = bounds[column] if saturating else ranges[column]
                found.append((column, False, centre, _scale(known.clip(*bounds[column]))))
            found += [(column, True, 0, 1)] * has_gaps
    columns, gaps, centres, scales = np.array(found, np.float64).reshape(-1, 4).T
    fills = Fills.constant(constants)
    return Axes(
        columns.astype(np.int32), gaps > 0, centres, scales, data.arity, fills, bounds, ranges
    )


def _ordinary_range(cells: Floats, tail: float) -> tuple[float, float]:
    """A code for "unknown" is a single value, however common, so the fences go by distinct ones."""
    sample = cells[:: 1 + len(cells) // _SAMPLE]
    distinct = np.unique(np.append(sample, [cells.min(), cells.max()]))
    low, high = distinct[-(-len(distinct) // 10)], distinct[-1 - -(-len(distinct) // 10)]
    if not low < high:
        return distinct[0], distinct[-1]
    with np.errstate(over="ignore"):
        reach = _FENCE * (high - low)
        inside = cells[(cells >= low - reach) & (cells <= high + reach)]
    low, high = np.quantile(
        inside[:: 1 + len(inside) // _SAMPLE], [tail, 1 - tail], method="nearest"
    )
    return (low, high) if low < high else (inside.min(), inside.max())


def _scale(cells: Floats) -> float:
    unit = max(np.abs(cells).max(), 1e-290)  # so that squares neither overflow nor vanish
    return 1 / (max((cells / unit).std(), 1e-16) * unit)
