"""Two views of how alike rows are: by distance, as smooth learners see them, and by trees."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ateam.compiled.bits import lowest_bit, unsigned
from ateam.compiled.jit import kernel, step
from ateam.compiled.vectors import as_bits, load, spread, store, where
from ateam.dataset import Dataset, Floats, Ints, Rows, Singles
from ateam.reduction.binning import Binned
from ateam.reduction.forest import QuickForest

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


def standard_features(data: Dataset, rng: np.random.Generator) -> Singles:
    """Standardised numbers and indicators of categories. A gap stands at its column's mean."""
    numbers = data.values[:, data.arity == 0]
    numbers = numbers / np.fmax.reduce(np.abs(numbers), axis=0, initial=1e-300)  # Squares must fit.
    known = ~np.isnan(numbers)
    counts = known.sum(axis=0).clip(1)
    numbers = np.where(known, numbers - np.nansum(numbers, axis=0) / counts, 0)
    parts = [numbers / np.sqrt((numbers * numbers).sum(axis=0) / counts + 1e-24)]
    for column in np.flatnonzero(data.arity):
        arity = data.arity[column]
        categories = np.nan_to_num(data.values[:, column], nan=arity).astype(np.intp)
        parts.append(unit_codes(arity + 1, _MOST_INDICATORS, rng)[categories])
    features = np.hstack(parts, dtype=np.float32)
    if features.shape[1] > _MOST_FEATURES:  # A random projection keeps distances, roughly.
        features = features @ unit_codes(features.shape[1], _MOST_FEATURES, rng)
    features -= features.mean(axis=0)
    return features / np.float32(np.sqrt(2 * features.var(axis=0).sum()) + 1e-9)


def unit_codes(count: int, most: int, rng: np.random.Generator) -> Singles:
    """`count` vectors of length 1: at right angles, or nearly so if they outnumber `most`."""
    if count <= most:
        return np.eye(count, dtype=np.float32)
    return ((2 * rng.integers(2, size=(count, most)) - 1) / np.sqrt(most)).astype(np.float32)


def forest_leaves(table: Binned, odds: Floats, size: int, rng: np.random.Generator) -> Shorts:
    """Each row's leaf in trees that are grown on `size` rows, as the user's trees will be."""
    forest, rows, ends = QuickForest(table), np.arange(len(odds)), np.cumsum(odds)
    samples = np.searchsorted(ends, rng.random((TREES, size)) * ends[-1])
    return np.column_stack([forest.tree(some, rows, rng)[0].astype(np.int16) for some in samples])


def divide(features: Singles, masses: Floats, count: int) -> Ints:
    """Each row's region, of `count` with equal mass. Each cut is across the widest direction."""
    regions = np.zeros(len(masses), np.int32)
    if count > 1 and len(masses) > 1:
        centred = features - features.mean(axis=0)
        direction = np.linalg.eigh(centred.T @ centred)[1][:, -1]
        order, lower = np.argsort(centred @ direction, kind="stable"), count // 2
        cut = np.searchsorted(np.cumsum(masses[order]), masses.sum() * lower / count)
        low, high = np.split(order, [np.clip(cut, 1, len(masses) - 1)])
        regions[low] = divide(features[low], masses[low], lower)
        regions[high] = lower + divide(features[high], masses[high], count - lower)
    return regions


def tile(geometry: Geometry, scales: np.ndarray) -> Tiles:
    padding = (0, -len(scales) % TILE)
    features, leaves = (
        np.pad(part, (padding, (0, 0))).reshape(-1, TILE, part.shape[1]).transpose(0, 2, 1).copy()
        for part in geometry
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
