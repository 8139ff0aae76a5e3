"""Operations on a block of 64 rows side by side, which are also the bits of one word, a *mask*.

numba's loops over so few values spend more on their set-up than on the work. These have none.
Places are offsets into a C-contiguous array's flat data.
"""

import math
from typing import Any

import numpy as np

from ateam.compiled.bits import unsigned
from ateam.compiled.jit import step
from ateam.compiled.vectors import as_bits, from_bits, load, spread, store, where
from ateam.dataset import Floats, Ints, Rows, Singles

BLOCK = 64
RUN = 4  # values that `add_run` adds
_LINE = 64  # bytes; a vector that straddles two cache lines takes twice as long to load


def aligned(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line."""
    size = math.prod(shape)
    spare = np.zeros(size + _LINE // 8)
    start = -spare.ctypes.data % _LINE // 8
    return spare[start : start + size].reshape(shape)


@step
def mask_below(cells: np.ndarray, at: int, bound: Any) -> int:
    """The mask whose bit i says that `cells[at + i] < bound`. The next three are alike."""
    return as_bits(load(cells, at, BLOCK) < bound)


@step
def mask_up_to(cells: np.ndarray, at: int, bound: Any) -> int:
    return as_bits(load(cells, at, BLOCK) <= bound)


@step
def mask_equal(cells: np.ndarray, at: int, value: Any) -> int:
    return as_bits(load(cells, at, BLOCK) == value)


@step
def mask_above(cells: np.ndarray, at: int, bound: Any) -> int:
    return as_bits(load(cells, at, BLOCK) > bound)


@step
def mask_within(cells: Singles, at: int, bounds: Singles) -> int:
    """Like `mask_up_to`, with a bound for each cell."""
    return as_bits(load(cells, at, BLOCK) <= load(bounds, at, BLOCK))


@step
def weighted_sum(
    lanes: Floats, at: int, places: Rows, weights: Floats, begin: int, end: int
) -> None:
    """Write the sum, over the terms from `begin` to `end`, of a weight times a place's lanes."""
    total = spread(0.0, BLOCK)
    for term in range(begin, end):
        total += load(lanes, places[unsigned(term)], BLOCK) * weights[unsigned(term)]
    store(lanes, at, total)


@step
def increment_where(target: Ints, mask: int) -> None:
    """Add 1 to the lanes whose bits are set in the mask."""
    ones = where(from_bits(mask), spread(np.int32(1), BLOCK), 0)
    store(target, 0, load(target, 0, BLOCK) + ones)


@step
def put_where(target: Ints, mask: int, value: int) -> None:
    """Write a value to the lanes whose bits are set in the mask."""
    values = spread(np.int32(value), BLOCK)
    store(target, 0, where(from_bits(mask), values, load(target, 0, BLOCK)))


@step
def add_run(sums: Floats, at: int, values: Floats, start: int) -> None:
    """Add RUN neighbouring values to as many sums."""
    store(sums, at, load(sums, at, RUN) + load(values, start, RUN))
