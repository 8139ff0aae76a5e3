"""A table as small whole numbers, on which the quick forest and the booster split."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ateam.compiled.jit import kernel
from ateam.dataset import Dataset, Floats, Ints, Rows

Bytes = NDArray[np.uint8]

BINS = 256  # of a column, at most. Bin 0 holds the gaps.
_FEW_BINS = 64  # are as good on a short table, and quicker
_SAMPLED_ROWS = 20_000  # from which the edges of the bins are taken
_PRIOR_ROWS = 5  # A category with few rows is placed near the average one.


class Binned(NamedTuple):
    """Every column is ordered: categories stand in the order of their class shares."""

    codes: Bytes  # (rows, columns), each below BINS
    labels: Ints  # (rows,)
    n_classes: int

    def take(self, rows: Rows) -> "Binned":
        """A copy with the given rows, in the given order."""
        return Binned(self.codes.take(rows, axis=0), self.labels[rows], self.n_classes)


def bin_table(data: Dataset, rng: np.random.Generator) -> Binned:
    """Cut each column into bins, by the ranks of its values."""
    rows, columns = data.values.shape
    bins = BINS if rows > _SAMPLED_ROWS else _FEW_BINS
    sample = data.values[rng.permutation(rows)[:_SAMPLED_ROWS]]
    edges = np.full((columns, BINS), np.inf)
    for column in np.flatnonzero(data.arity == 0):
        found = _edges(sample[:, column], bins)
        edges[column, : len(found)] = found
    codes = np.empty((rows, columns), np.uint8)
    _find_bins(data.values, edges, codes)
    for column in np.flatnonzero(data.arity):
        categories = np.nan_to_num(data.values[:, column], nan=data.arity[column]).astype(np.intp)
        places = _category_places(categories, data.labels, rng)[categories]
        codes[:, column] = np.searchsorted(_edges(places, bins), places, side="right")
    return Binned(codes, data.labels, data.n_classes)


def _edges(cells: Floats, bins: int) -> Floats:
    """The least value of each bin. A value that fills most rows leaves bins for the others.

    The bins narrow towards both ends, where a rare class often lies.
    """
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    if len(values) < bins:
        return values
    mass, steps = np.cumsum(np.sqrt(counts)), np.arange(bins - 1) / (bins - 1)
    return values[np.unique(np.searchsorted(mass, mass[-1] * steps * steps * (3 - 2 * steps)))]


def _category_places(categories: Rows, labels: Ints, rng: np.random.Generator) -> Floats:
    """A number for each category, along the line on which their class shares differ most."""
    sizes, class_sizes = np.bincount(categories) + _PRIOR_ROWS, np.bincount(labels).clip(1)
    scores = rng.random(len(class_sizes))
    for _ in range(3):  # Reciprocal averaging, as in correspondence analysis.
        of_rows = scores[labels]
        places = np.bincount(categories, of_rows - of_rows.mean()) / sizes
        scores = np.bincount(labels, places[categories]) / class_sizes
    # Categories with equal shares may still differ beside another column, so ties are broken.
    return np.argsort(np.argsort(places, kind="stable")).astype(np.float64)


@kernel
def _find_bins(values: Floats, edges: Floats, codes: Bytes) -> None:
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value, code, stride = values[row, column], 0, BINS // 2
            while stride:
                code += stride * (edges[column, np.uint64(code + stride - 1)] <= value)
                stride //= 2
            codes[row, column] = max(code, 1 if value == value else 0)
