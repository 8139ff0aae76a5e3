"""Two views of how alike rows are: by distance, as smooth learners see them, and by trees."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ateam.compiled.bits import lowest_bit, unsigned
from ateam.compiled.jit import kernel, step
from ateam.compiled.vectors import as_bits, load, spread, store, where
from ateam.dataset import Flags, Floats, Ints, Rows, Singles
from ateam.teaching.binning import Binned
from ateam.teaching.forest import grow_trees
from ateam.teaching.kernel_regression import unit_codes
from ateam.teaching.trees import leaf_values

Shorts = NDArray[np.int16]

TREES = 64
ALIKE = 15 * TREES  # the similarity of a row to itself
TILE = 64  # Rows are compared with so many others at once.
_MOST_FEATURES = 128
_MOST_INDICATORS = 48  # A column of more categories gives each a random code of this length.


class Geometry(NamedTuple):
    """Where rows stand. Two random rows are about 1 apart."""

    features: Singles  # (rows, features)
    leaves: Shorts  # (rows, TREES)

    def take(self, rows: Rows) -> "Geometry":
        """A copy with the given rows, in the given order."""
        return Geometry(self.features.take(rows, axis=0), self.leaves.take(rows, axis=0))


class Tiles(NamedTuple):
    """Rows side by side, padded to whole tiles, for `compare`."""

    features: Singles  # (tiles, features, TILE)
    leaves: Shorts  # (tiles, TREES, TILE)
    scales: Singles  # (tiles * TILE,): multiply each row's similarities; 0 in the padding


def standardise(values: Floats, arity: Ints, fitted: int, rng: np.random.Generator) -> Singles:
    """Numbers scaled by the first `fitted` rows, and indicators. A gap stands at the mean."""
    numbers = values[:, arity == 0]
    numbers /= np.fmax.reduce(np.abs(numbers[:fitted]), axis=0, initial=1e-30)  # Squares must fit.
    gaps = np.isnan(numbers)
    counts, numbers[gaps] = (fitted - gaps[:fitted].sum(axis=0)).clip(1), 0
    numbers -= numbers[:fitted].sum(axis=0) / counts
    numbers[gaps] = 0
    spreads = np.sqrt(np.square(numbers[:fitted]).sum(axis=0) / counts)
    parts = [(numbers / np.where(spreads > 1e-12, spreads, np.inf)).clip(-1e6, 1e6)]
    for column in np.flatnonzero(arity):
        categories = np.nan_to_num(values[:, column], nan=arity[column]).astype(np.intp)
        codes = unit_codes(arity[column] + 1, _MOST_INDICATORS, rng)
        parts.append(codes[:, codes[categories[:fitted]].any(axis=0)][categories])
    return np.hstack(parts, dtype=np.float32)


def distance_features(
    values: Floats, arity: Ints, fitted: int, rng: np.random.Generator
) -> Singles:
    """The `features` of a geometry, scaled by the first `fitted` rows."""
    features = standardise(values, arity, fitted, rng)
    if features.shape[1] > _MOST_FEATURES:  # A random projection keeps distances, roughly.
        features = features @ unit_codes(features.shape[1], _MOST_FEATURES, rng)
    features -= features[:fitted].mean(axis=0)
    return features / np.float32(np.sqrt(2 * features[:fitted].var(axis=0).sum()) + 1e-9)


def forest_leaves(table: Binned, odds: Floats, size: int, rng: np.random.Generator) -> Shorts:
    """Each row's leaf in trees that are grown on `size` rows, as the user's trees will be."""
    ends = np.cumsum(odds)
    samples = np.searchsorted(ends, rng.random((TREES, size)) * ends[-1])
    trees = grow_trees(table, samples, rng)
    trees["value"] = np.arange(trees.shape[1])
    return leaf_values(trees, table.codes).T.astype(np.int16, order="C")


def divide(features: Singles, marked: Flags, count: int) -> Ints:
    """Each row's region, of `count` that share the marked rows evenly.

    Each cut is across the direction in which the rows spread most, so it parts few neighbours.
    """
    regions = np.zeros(len(marked), np.int32)
    if count > 1:
        centred = features - features.mean(axis=0)
        direction = np.linalg.eigh(centred.T @ centred)[1][:, -1]
        order, lower = np.argsort(centred @ direction, kind="stable"), count // 2
        low, high = np.split(order, [np.flatnonzero(marked[order])[marked.sum() * lower // count]])
        regions[low] = divide(features[low], marked[low], lower)
        regions[high] = lower + divide(features[high], marked[high], count - lower)
    return regions


def tile(geometry: Geometry, scales: np.ndarray) -> Tiles:
    padding = (0, -len(scales) % TILE)
    features, leaves = (
        np.pad(part, (padding, (0, 0))).reshape(-1, TILE, part.shape[1]).transpose(0, 2, 1).copy()
        for part in map(np.asarray, geometry)
    )
    return Tiles(features, leaves, np.pad(scales.astype(np.float32), padding))


class Comparison(NamedTuple):
    """How alike some rows are to others."""

    similarities: Shorts  # (2, rows, others): by shared leaves, then by distance; up to ALIKE
    nearest: Ints  # (others, count): the nearest rows, in order
    distances: Singles  # likewise


def compare(rows: Geometry, others: Tiles, count: int = 0) -> Comparison:
    """Compare each row with each of the others, and list the `count` nearest rows of those."""
    size = len(others.scales)
    found = Comparison(
        np.empty((2, len(rows.leaves), size), np.int16),
        np.zeros((size, count), np.int32),
        np.full((size, count), np.inf, np.float32),
    )
    _compare(rows, others, found, np.empty((2, TILE), np.float32), np.empty(TILE, np.int16))
    return found


@kernel
def _compare(
    rows: Geometry, others: Tiles, found: Comparison, scratch: Singles, shared: Shorts
) -> None:
    n_features, count, one = rows.features.shape[1], found.nearest.shape[1], np.float32(1)
    squares, reach = scratch[0], scratch[1]
    for block in range(len(others.features)):
        first = block * TILE
        scales = others.scales[first : first + TILE]
        for lane in range(TILE):
            reach[lane] = np.inf if count else -1
        for row in range(len(rows.features)):
            total, same = spread(np.float32(0), TILE), spread(np.int16(0), TILE)
            for feature in range(n_features):
                at = (block * n_features + feature) * TILE
                gap = load(others.features, at, TILE) - rows.features[row, feature]
                total += gap * gap
            store(squares, 0, total)
            for tree in range(TREES):
                leaves = load(others.leaves, (block * TREES + tree) * TILE, TILE)
                same = where(leaves == rows.leaves[row, tree], same + 1, same)
            store(shared, 0, same)
            by_leaves = found.similarities[0, row, first : first + TILE]
            by_distance = found.similarities[1, row, first : first + TILE]
            for lane in range(TILE):
                # Nearly exp(-distance), Laplace's kernel.
                near = one / (one + np.sqrt(squares[lane]) * np.float32(1 / 8))
                near *= near
                near *= near
                scale = scales[lane] * np.float32(ALIKE)
                by_distance[lane] = np.int32(near * near * scale + np.float32(0.5))
                share = np.float32(shared[lane]) * np.float32(1 / TREES)
                by_leaves[lane] = np.int32(share * scale + np.float32(0.5))
            closer = as_bits(total < load(reach, 0, TILE))
            while closer:
                lane = lowest_bit(closer)
                closer &= closer - 1
                reach[lane] = _insert(found, first + lane, row, squares[lane])


@step
def _insert(found: Comparison, other: int, row: int, distance: float) -> float:
    """Put a row into the other's list, and return the distance of the last one there."""
    nearest, distances = found.nearest[other], found.distances[other]
    place = len(nearest) - 1
    while place and distances[unsigned(place - 1)] > distance:
        at, before = unsigned(place), unsigned(place - 1)
        nearest[at], distances[at], place = nearest[before], distances[before], place - 1
    nearest[place], distances[place] = row, distance
    return distances[len(nearest) - 1]
