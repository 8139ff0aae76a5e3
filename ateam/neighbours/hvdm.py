"""The one distance of the project: HVDM, of Wilson and Martinez.

The squared distance between two rows is a sum over the columns. A numeric column adds
(|x - y| / 4 sigma)^2. A nominal one adds the squared Euclidean distance between the two
categories' class-frequency vectors; a category that training never saw has the frequencies of
the whole column. A gap on either side adds 1, and a constant or empty column adds nothing.
Without classes (`n_classes` is 1) there are no frequencies, and two categories are 1 apart.

Each category is given a point in as few dimensions as keep those distances. Every column then
becomes a few numeric *features*, and one loop serves all tables.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ateam.compiled.jit import kernel, step
from ateam.dataset import Dataset, Floats, Ints, Rows, Singles
from ateam.errors import ProtocolError

_FAR = 1e15  # Features are clipped to this, so that sums of their squares fit in float32.
_MAX_CORNERS = 32


class Hvdm(NamedTuple):
    """What the distance has learned from the training rows."""

    arity: Ints  # (columns,)
    widths: Ints  # (columns,): the count of features that each column becomes
    centres: Floats  # (columns,): a numeric column's mean
    sigmas: Floats  # (columns,): its standard deviation, or 1 where that is not used
    points: Floats  # flat: an (arity + 1, width) table for each nominal column in turn


class Embedding(NamedTuple):
    """A set of rows, ready for `distances_from`."""

    features: Singles  # (features, rows), NaN at a gap
    gap_costs: Singles  # (features,): 1 for the first feature of a column, else 0

    def take(self, rows: Rows) -> "Embedding":
        """A copy with the given rows, in the given order."""
        return Embedding(self.features.take(rows, axis=1), self.gap_costs)


def fit_hvdm(dataset: Dataset) -> Hvdm:
    """Learn the scale of each numeric column and the point of each category."""
    n_columns = len(dataset.arity)
    widths = np.zeros(n_columns, np.int32)
    centres, sigmas = np.zeros(n_columns), np.ones(n_columns)
    _measure_numeric(dataset.values, widths, centres, sigmas, np.zeros((4, n_columns)))
    points = [np.empty(0)]
    for column in np.flatnonzero(dataset.arity):
        centres[column], sigmas[column] = 0.0, 1.0
        if widths[column]:
            describe = _class_frequencies if dataset.n_classes > 1 else _indicators
            table = _coordinates(describe(dataset, int(column)))
            widths[column] = table.shape[1]
            points.append(table.ravel())
    return Hvdm(dataset.arity.copy(), widths, centres, sigmas, np.concatenate(points))


def check_hvdm(hvdm: Hvdm, arity: Ints) -> None:
    """Raise ProtocolError unless `hvdm` is safe to use on a table with this `arity`."""
    for name, array in hvdm._asdict().items():
        dtype = np.int32 if name in ("arity", "widths") else np.float64
        fits = array.ndim == 1 and (name == "points" or len(array) == len(arity))
        if array.dtype != dtype or not fits or not np.isfinite(array).all():
            raise ProtocolError(f"the HVDM's {name} have the wrong type, shape or values")
    if not np.array_equal(hvdm.arity, arity):
        raise ProtocolError("the HVDM was fitted on other columns")
    if (hvdm.widths < 0).any() or (hvdm.widths > np.maximum(arity, 1)).any():
        raise ProtocolError("the HVDM's widths do not suit the columns")
    if (hvdm.sigmas <= 0).any() or len(hvdm.points) != _table_sizes(hvdm).sum(dtype=object):
        raise ProtocolError("the HVDM's sigmas or points do not suit the columns")


def embed(hvdm: Hvdm, values: Floats) -> Embedding:
    """The features of `values` (rows, columns). A code out of range counts as never seen."""
    if values.ndim != 2 or values.shape[1] != len(hvdm.arity):
        raise ValueError(f"expected rows of {len(hvdm.arity)} columns, not {values.shape}")
    features = np.empty((hvdm.widths.sum(), len(values)), np.float32)
    _fill_features(hvdm, np.require(values, np.float64, ["C", "W"]), features)
    gap_costs = np.zeros(len(features), np.float32)
    gap_costs[(hvdm.widths.cumsum() - hvdm.widths)[hvdm.widths > 0]] = 1
    return Embedding(features, gap_costs)


def squared_distances(left: Embedding, right: Embedding) -> Singles:
    """The whole matrix (left rows, right rows), for small sets."""
    matrix = np.empty((left.features.shape[1], right.features.shape[1]), np.float32)
    _fill_distances(left, right, matrix)
    return matrix


@step
def distances_from(source: Embedding, row: int, target: Embedding, out: Singles) -> None:
    """Put the squared distance from a row of `source` to each row of `target` into `out`.

    The bits depend on the two rows alone: not on their order, position or the machine.
    """
    distances_to_span(source, row, target, 0, target.features.shape[1], out)


@step
def distances_to_span(
    source: Embedding, row: int, target: Embedding, start: int, count: int, out: Singles
) -> None:
    """The same for `count` rows of `target` from `start` on, into the front of `out`."""
    mine, theirs, gaps = source.features, target.features, target.gap_costs
    for i in range(count):
        out[i] = 0
    # Four features to a pass spare loads and stores of `out`. Slices let the loops count from
    # zero, without which numba's test for a negative index would stop the use of SIMD.
    grouped = len(gaps) - len(gaps) % 4
    for f in range(0, grouped, 4):
        a, b, c, d = mine[f, row], mine[f + 1, row], mine[f + 2, row], mine[f + 3, row]
        gap_a, gap_b, gap_c, gap_d = gaps[f], gaps[f + 1], gaps[f + 2], gaps[f + 3]
        all_a, all_b = theirs[f][start:], theirs[f + 1][start:]
        all_c, all_d = theirs[f + 2][start:], theirs[f + 3][start:]
        for i in range(count):
            out[i] += (_square(a - all_a[i], gap_a) + _square(b - all_b[i], gap_b)) + (
                _square(c - all_c[i], gap_c) + _square(d - all_d[i], gap_d)
            )
    for f in range(grouped, len(gaps)):
        a, gap_a, all_a = mine[f, row], gaps[f], theirs[f][start:]
        for i in range(count):
            out[i] += _square(a - all_a[i], gap_a)


@step
def copy_row(source: Embedding, row: int, target: Embedding, slot: int) -> None:
    """Write a row of `source` over row `slot` of `target`."""
    for f in range(len(source.gap_costs)):
        target.features[f, slot] = source.features[f, row]


@step
def _square(difference: float, gap_cost: float) -> float:
    return difference * difference if difference == difference else gap_cost


@kernel
def _fill_distances(left: Embedding, right: Embedding, matrix: Singles) -> None:
    for row in range(len(matrix)):
        distances_from(left, row, right, matrix[row])


@kernel
def _measure_numeric(
    values: Floats, varies: Ints, means: Floats, sigmas: Floats, scratch: Floats
) -> None:
    """Each column's mean and deviation, in units of its largest value so that none overflows."""
    counts, units, firsts, squares = scratch[0], scratch[1], scratch[2], scratch[3]
    for cells in values:
        for j, x in enumerate(cells):
            if np.isfinite(x):
                if counts[j] == 0:
                    firsts[j] = x
                varies[j] |= x != firsts[j]
                counts[j] += 1
                units[j] = max(units[j], abs(x))
    for cells in values:
        for j, x in enumerate(cells):
            if varies[j] and np.isfinite(x):
                means[j] += x / units[j]
    for j in range(len(means)):
        means[j] /= max(counts[j], 1.0)
    for cells in values:
        for j, x in enumerate(cells):
            if varies[j] and np.isfinite(x):
                squares[j] += (x / units[j] - means[j]) ** 2
    for j in range(len(means)):
        if varies[j]:
            means[j] *= units[j]
            sigmas[j] = max(np.sqrt(squares[j] / counts[j]) * units[j], 5e-324)


def _class_frequencies(dataset: Dataset, column: int) -> Floats:
    """(arity + 1, classes): each category's class frequencies, less those of the whole column."""
    cells, shape = dataset.values[:, column], (dataset.arity[column] + 1, dataset.n_classes)
    known = ~np.isnan(cells)
    pairs = cells[known].astype(np.intp) * dataset.n_classes + dataset.labels[known]
    counts = np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)
    totals = counts.sum(axis=1, keepdims=True)
    return np.where(totals, counts / np.maximum(totals, 1) - counts.sum(axis=0) / len(pairs), 0.0)


def _indicators(dataset: Dataset, column: int) -> Floats:
    """(arity + 1, common categories): centred corners of a simplex, which the rare ones share."""
    cells = dataset.values[:, column]
    counts = np.bincount(cells[~np.isnan(cells)].astype(int), minlength=dataset.arity[column] + 1)
    places = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), _MAX_CORNERS - 1)
    corners = np.eye(_MAX_CORNERS)[places] / np.sqrt(2)
    return np.where(counts[:, None], corners - np.average(corners, 0, counts), 0.0)


def _coordinates(vectors: Floats) -> Floats:
    """The vectors in an orthonormal basis of their span, by Gram-Schmidt, as BLAS varies."""
    axes: list[Floats] = []
    while True:
        squares = (vectors * vectors).sum(axis=1)
        longest = squares.argmax()
        if squares[longest] < 1e-18:
            return np.column_stack(axes or [np.zeros(len(vectors))])
        direction = vectors[longest] / np.sqrt(squares[longest])
        axes.append((vectors * direction).sum(axis=1))
        vectors = vectors - axes[-1][:, None] * direction


def _table_sizes(hvdm: Hvdm) -> NDArray[np.int64]:
    return np.where(hvdm.arity > 0, (hvdm.arity.astype(np.int64) + 1) * hvdm.widths, 0)


@kernel
def _fill_features(hvdm: Hvdm, values: Floats, features: Singles) -> None:
    for row in range(len(values)):
        feature = table = 0
        for column in range(len(hvdm.arity)):
            x, arity, width = values[row, column], hvdm.arity[column], hvdm.widths[column]
            for axis in range(width):
                if np.isnan(x):
                    value = x
                elif arity:
                    code = int(x) if 0 <= x < arity else arity
                    value = hvdm.points[table + code * width + axis]
                else:
                    value = (x / 4 - hvdm.centres[column] / 4) / hvdm.sigmas[column]
                    value = min(max(value, -_FAR), _FAR)
                features[feature + axis, row] = value
            feature += width
            if arity:
                table += (arity + 1) * width
