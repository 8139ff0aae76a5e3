"""A table as small whole numbers, on which the quick forest and the booster split.

The other trees need no bins: C4.5 cuts between any two values, and the default model's splits move.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ateam.compiled.jit import kernel
from ateam.dataset import Dataset, Floats, Ints, Rows
from ateam.sampling import ranks_in_groups

Bytes = NDArray[np.uint8]

BINS = 256  # of a column, at most. Bin 0 holds the gaps.
_SAMPLED_ROWS = 20_000  # from which the edges of the bins are taken
_COMMON_SHARE = 1 / 50  # of the rows, from which a category's own labels may place it


class Binned(NamedTuple):
    """Every column is ordered: categories stand in the order of their rows' labels."""

    codes: Bytes  # (rows, columns), each below BINS
    labels: Ints  # (rows,)
    n_classes: int
    targets: Floats | None = None  # (rows,), if the target is numeric

    def take(self, rows: Rows) -> "Binned":
        """A copy with the given rows, in the given order."""
        targets = None if self.targets is None else self.targets[rows]
        return Binned(self.codes.take(rows, axis=0), self.labels[rows], self.n_classes, targets)


class Binning:
    """The bins of some rows, by default all. `table` holds those rows, and `codes` bins others."""

    def __init__(self, data: Dataset, rng: np.random.Generator, rows: Rows | None = None) -> None:
        data = data.take(np.arange(len(data.labels)) if rows is None else rows)
        cells, (count, columns) = data.values, data.values.shape
        self._places: dict[int, Floats] = {}
        for column in np.flatnonzero(data.arity).tolist():
            categories = categories_of(cells[:, column], data.arity[column])
            self._places[column], cells[:, column] = _place_categories(
                categories, data.arity[column] + 1, data, rng
            )
        bins = int(np.clip(1.5 * np.sqrt(count), 32, BINS))
        sample = cells[rng.permutation(count)[:_SAMPLED_ROWS]].T.copy()
        self._edges = np.full((columns, BINS), np.inf)
        for edges, own in zip(self._edges, sample, strict=True):
            found = _edges(own, bins)
            edges[: len(found)] = found
        # Where training has no gap, no split knows bin 0, so a gap goes with the median.
        medians = (self._edges <= np.median(sample, axis=1)[:, None]).sum(axis=1)
        self._gap_codes = (medians * ~np.isnan(cells).any(axis=0)).astype(np.uint8)
        self.table = Binned(self._bin(cells), data.labels, data.n_classes, data.targets)

    def codes(self, values: Floats) -> Bytes:
        cells = values.copy() if self._places else values
        for column, places in self._places.items():
            cells[:, column] = places[categories_of(cells[:, column], len(places) - 1)]
        return self._bin(cells)

    def _bin(self, cells: Floats) -> Bytes:
        codes = np.empty(cells.shape, np.uint8)
        _find_bins(np.require(cells, np.float64, ["C", "W"]), self._edges, self._gap_codes, codes)
        return codes


def categories_of(cells: Floats, arity: int) -> Rows:
    """A nominal column as indices. Gaps share the last one, `arity`, with unseen categories."""
    return np.fmin(cells, arity).astype(np.intp)


def _edges(cells: Floats, bins: int) -> Floats:
    """The least value of each bin. A value that fills most rows leaves bins for the others.

    The bins narrow towards both ends, where a rare class often lies.
    """
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    if len(values) < bins:
        return values
    mass, steps = np.cumsum(np.sqrt(counts)), np.arange(bins - 1) / (bins - 1)
    return values[np.unique(np.searchsorted(mass, mass[-1] * steps * steps * (3 - 2 * steps)))]


def _place_categories(
    categories: Rows, count: int, data: Dataset, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A number for each category, and one for each row: the mean score of the category's labels.

    A row of a small category is placed by the rows before it in a random order, as in CatBoost.
    Otherwise trees would read its own label from its place.
    """
    sizes, scores = np.bincount(categories, minlength=count), data.targets
    if scores is None:  # The line on which class shares differ most, by reciprocal averaging.
        scores, class_sizes = rng.random(data.n_classes)[data.labels], np.bincount(data.labels)
        for _ in range(3 * (data.n_classes > 2)):
            means = np.bincount(categories, scores - scores.mean(), count) / (sizes + 5)
            of_classes = np.bincount(data.labels, means[categories]) / class_sizes.clip(1)
            scores = of_classes[data.labels]
    scores = scores - scores.mean()
    # Categories with equal means may still differ beside another column, so ties are broken.
    ties = np.arange(count) * (1e-9 * scores.std() + 1e-100)
    places = np.bincount(categories, scores, count) / (sizes + 1) + ties
    of_rows = places[categories]
    small = rng.permutation(np.flatnonzero(sizes[categories] < _COMMON_SHARE * len(categories)))
    small = small[np.argsort(categories[small], kind="stable")]
    earlier, sums = ranks_in_groups(categories[small]), np.cumsum(scores[small]) - scores[small]
    of_rows[small] = (sums - sums[np.arange(len(small)) - earlier]) / (earlier + 1)
    return places, of_rows


@kernel
def _find_bins(values: Floats, edges: Floats, gap_codes: Bytes, codes: Bytes) -> None:
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value, code, stride = values[row, column], 0, BINS // 2
            while stride:
                code += stride * (edges[column, np.uint64(code + stride - 1)] <= value)
                stride //= 2
            codes[row, column] = max(code, 1) if value == value else gap_codes[column]
