"""How alike rows are by distance, as smooth learners see them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ateam.compiled.bits import lowest_bit, unsigned
from ateam.compiled.jit import kernel, step
from ateam.compiled.vectors import as_bits, load, spread, store
from ateam.dataset import Ints, Singles

Shorts = NDArray[np.int16]

ALIKE = 960  # the similarity of a row to itself
TILE = 64  # Rows are compared with so many others at once.


class Tiles(NamedTuple):
    """Rows side by side, padded to whole tiles, for `similarity_of`."""

    features: Singles  # (tiles, features, TILE)
    scales: Singles  # (tiles * TILE,): multiply each row's similarities; 0 in the padding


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
