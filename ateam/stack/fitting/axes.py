"""A table as the default ensemble's trees see it: standardised axes, and codes of categories."""

from typing import NamedTuple

import numpy as np

from ateam.dataset import Dataset, Flags, Floats, Ints, Singles
from ateam.published.spaces.basis import MAX_INDICATORS
from ateam.stack.model.gaps import Fills, filled
from ateam.stack.model.records import GAP, NUMBER

_INDICATOR_SCALE = 2.0  # It gives an even split a spread of 1, and does not blow up a rare one.
_FAR = 1e12  # Axes are clipped to this, so that their sums and squares fit in float32.
_WIDEST_SCALE = 1e15  # Beyond this or its inverse, a ratio of two weights might not.


class Cells(NamedTuple):
    """Rows on their axes."""

    axes: Singles  # (axes, rows)
    codes: Ints  # (nominal columns, rows), with gaps filled


class Axes(NamedTuple):
    """Axis a is `(x - centres[a]) * scales[a]`, where x is as in a term of a `SparseEnsemble`."""

    columns: Ints
    categories: Ints  # a category, NUMBER or GAP
    centres: Floats
    scales: Floats
    nominal: Ints  # the columns that have codes
    arity: Ints  # of the table
    fills: Fills

    @property
    def mixable(self) -> Flags:
        """The axes that may be terms of a sum."""
        return (self.scales < _WIDEST_SCALE) & (self.scales > 1 / _WIDEST_SCALE)

    def place(self, values: Floats) -> Cells:
        """Some rows of the table on these axes."""
        cells = filled(self.fills, self.arity, values).T
        axes = np.empty((len(self.columns), len(values)), np.float32)
        with np.errstate(over="ignore"):
            for axis, (column, category) in enumerate(
                zip(self.columns, self.categories, strict=True)
            ):
                if category == NUMBER:
                    x = cells[column] - self.centres[axis]
                else:
                    x = (
                        np.isnan(values[:, column])
                        if category == GAP
                        else cells[column] == category
                    )
                axes[axis] = np.clip(x * self.scales[axis], -_FAR, _FAR)
        return Cells(axes, np.ascontiguousarray(cells[self.nominal], np.int32))


def fit_axes(data: Dataset) -> Axes:
    """Axes for the columns that vary, with a constant to fill each column's gaps."""
    constants, found, nominal = data.arity.astype(np.float64), [], []
    for column in range(len(data.arity)):
        cells, arity = data.values[:, column], data.arity[column]
        known = cells[~np.isnan(cells)]
        has_gaps = 0 < len(known) < len(cells)
        if arity:
            counts = np.bincount(np.nan_to_num(cells, nan=arity).astype(np.intp))
            present = np.flatnonzero(counts).tolist()
            # Of many categories, the commonest says little about one that is unknown.
            if not has_gaps and arity <= MAX_INDICATORS:
                constants[column] = counts.argmax()
            nominal += [column] * (len(present) > 1)
            if arity <= MAX_INDICATORS:
                named = present[len(present) <= 2 :]  # Two categories need only one indicator.
                found += [(column, category, 0, _INDICATOR_SCALE) for category in named]
        elif len(known):
            constants[column] = centre = np.partition(known, len(known) // 2)[len(known) // 2]
            if known.min() < known.max():
                found.append((column, NUMBER, centre, _scale(known)))
            found += [(column, GAP, 0, _INDICATOR_SCALE)] * has_gaps
    parts = np.array(found, np.float64).reshape(-1, 4).T
    return Axes(
        parts[0].astype(np.int32),
        parts[1].astype(np.int32),
        parts[2],
        parts[3],
        np.array(nominal, np.int32),
        data.arity,
        Fills.constant(constants),
    )


def _scale(cells: Floats) -> float:
    """The inverse of a column's spread, which a few wild values do not change."""
    low, high = np.quantile(cells[:: 1 + len(cells) // 20_000], [0.002, 0.998], method="nearest")
    cells = cells.clip(low, high) if low < high else cells
    unit = max(np.abs(cells).max(), 1e-290)  # so that squares neither overflow nor vanish
    return 1 / (max((cells / unit).std(), 1e-16) * unit)
