"""How alike rows are by distance, as smooth learners see them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ateam.compiled.bits import lowest_bit, unsigned
from ateam.compiled.jit import kernel, step
from ateam.compiled.vectors import as_bits, load, spread, store
from ateam.dataset import Floats, Ints, Singles
from ateam.teaching.binning import categories_of
from ateam.teaching.kernel_regression import unit_codes

Shorts = NDArray[np.int16]

ALIKE = 960  # the similarity of a row to itself
TILE = 64  # Rows are compared with so many others at once.
_MOST_FEATURES = 128
_MOST_INDICATORS = 48  # A column of more categories gives each a random code of this length.


class Tiles(NamedTuple):
    """Rows side by side, padded to whole tiles, for `similarity_of`."""

    features: Singles  # (tiles, features, TILE)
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
        categories = categories_of(values[:, column], arity[column])
        codes = unit_codes(arity[column] + 1, _MOST_INDICATORS, rng)
        parts.append(codes[:, codes[categories[:fitted]].any(axis=0)][categories])
    return np.hstack(parts, dtype=np.float32)


def distance_features(values: Floats, arity: Ints, rng: np.random.Generator) -> Singles:
    """Points of which two random ones are about 1 apart."""
    widths = np.clip(arity + (arity > 0), 1, _MOST_INDICATORS)
    if widths.sum() <= _MOST_FEATURES:
        features = standardise(values, arity, len(values), rng)
    else:  # A random projection keeps distances, roughly. It takes a few columns at a time.
        features = np.zeros((len(values), _MOST_FEATURES), np.float32)
        groups = np.cumsum(widths) // (2 * _MOST_FEATURES)
        for group in np.unique(groups):
            own = standardise(values[:, groups == group], arity[groups == group], len(values), rng)
            codes = unit_codes(_MOST_FEATURES + 1 + own.shape[1], _MOST_FEATURES, rng)
            features += own @ codes[: own.shape[1]]
    features -= features.mean(axis=0)
    return features / np.float32(np.sqrt(2 * features.var(axis=0).sum()) + 1e-9)


def tile(features: Singles, scales: np.ndarray) -> Tiles:
    padding = (0, -len(scales) % TILE)
    padded = np.pad(features, (padding, (0, 0))).reshape(-1, TILE, features.shape[1])
    return Tiles(padded.transpose(0, 2, 1).copy(), np.pad(scales.astype(np.float32), padding))


class Similarity(NamedTuple):
    """How alike some rows are to others."""

    similarities: Shorts  # (rows, others): up to ALIKE
    nearest: Ints  # (others, count): the nearest rows, in order
    distances: Singles  # likewise


def similarity_of(rows: Singles, others: Tiles, count: int = 0) -> Similarity:
    """Compare each row with each of the others, and list the `count` nearest rows of those."""
    size = len(others.scales)
    found = Similarity(
        np.empty((len(rows), size), np.int16),
        np.zeros((size, count), np.int32),
        np.full((size, count), np.inf, np.float32),
    )
    _fill_similarity(rows, others, found, np.empty((2, TILE), np.float32))
    return found


@kernel
def _fill_similarity(rows: Singles, others: Tiles, found: Similarity, scratch: Singles) -> None:
    n_features, count, one = rows.shape[1], found.nearest.shape[1], np.float32(1)
    squares, reach = scratch[0], scratch[1]
    for block in range(len(others.features)):
        first = block * TILE
        scales = others.scales[first : first + TILE]
        for lane in range(TILE):
            reach[lane] = np.inf if count else -1
        for row in range(len(rows)):
            total = spread(np.float32(0), TILE)
            for feature in range(n_features):
                at = (block * n_features + feature) * TILE
                gap = load(others.features, at, TILE) - rows[row, feature]
                total += gap * gap
            store(squares, 0, total)
            by_distance = found.similarities[row, first : first + TILE]
            for lane in range(TILE):
                # Nearly exp(-2 * distance), Laplace's kernel.
                near = one / (one + np.sqrt(squares[lane]) * np.float32(2 / 8))
                near *= near
                near *= near
                scale = scales[lane] * np.float32(ALIKE)
                by_distance[lane] = np.int32(near * near * scale + np.float32(0.5))
            closer = as_bits(total < load(reach, 0, TILE))
            while closer:
                lane = lowest_bit(closer)
                closer &= closer - 1
                reach[lane] = _insert(found, first + lane, row, squares[lane])


@step
def _insert(found: Similarity, other: int, row: int, distance: float) -> float:
    """Put a row into the other's list, and return the distance of the last one there."""
    nearest, distances = found.nearest[other], found.distances[other]
    place = len(nearest) - 1
    while place and distances[unsigned(place - 1)] > distance:
        at, before = unsigned(place), unsigned(place - 1)
        nearest[at], distances[at], place = nearest[before], distances[before], place - 1
    nearest[place], distances[place] = row, distance
    return distances[len(nearest) - 1]
