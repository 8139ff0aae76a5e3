"""The search of a neighbour index, in three sieves.

It skips the boxes that are too far away, then the rows whose sketches are, and measures the rest
exactly. A sketch is a row's features in 16 bits, which are several times quicker to compare.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ateam.compiled.bits import lowest_bit, signed, unsigned
from ateam.compiled.jit import kernel, step
from ateam.compiled.simd import BLOCK
from ateam.compiled.vectors import (
    Vector,
    add_high_squares,
    as_bits,
    least,
    load,
    spread,
    store,
    where,
)
from ateam.dataset import Ints, Singles, Words
from ateam.neighbours.hvdm import Embedding

PART = 8  # rows of a leaf that are measured exactly at once
_SORTED_LEAVES = 8  # Later leaves are taken in any order, which is quicker than choosing.
_SLACK = 0.999  # A bound is summed in another order than a distance, so it may round higher.
_SKETCH_UNIT = 16_383  # A feature of 1 is four deviations out. Differences must fit in int16.
_LARGEST_SKETCH_SUM = 32_767
_FARTHEST: Any = np.finfo(np.float32).max  # Only the boxes that pad a block are farther.


class Neighbours(NamedTuple):
    """Each query's neighbours, nearest first. Among equals the lower row comes first."""

    rows: Ints  # (queries, k), padded with -1 where there are fewer than k
    distances: Singles  # (queries, k), squared; infinite at the padding

    @classmethod
    def sized(cls, n_queries: int, k: int) -> "Neighbours":
        """Empty lists."""
        shape = n_queries, k
        return cls(np.full(shape, -1, np.int32), np.full(shape, np.inf, np.float32))


class Boxes(NamedTuple):
    """Bounding boxes, in blocks: (blocks, features, BLOCK). NaN where a box holds a gap."""

    lows: Singles
    highs: Singles
    bounds: Singles  # (blocks * BLOCK,), scratch: the least distance from the query to each box


class Index(NamedTuple):
    """Reference rows in leaves, with the buffers of one search at a time."""

    features: Singles  # (parts of leaves, features, PART)
    sketches: NDArray[np.int16]  # (leaves, features, BLOCK)
    rows: Ints  # (leaves * BLOCK,): the row at each place
    live: Words  # (leaves,): the places that a search may find, as bits
    leaves: Boxes
    branches: Boxes
    gap_costs: Singles  # (features,)
    has_gaps: bool
    point: Singles  # (features,), scratch: the query
    point_sketch: NDArray[np.int16]
    buffer: Singles  # (PART,), scratch
    keys: Words  # scratch: the neighbours so far. No search may ask for more.


def sketch(features: Any) -> Any:
    """Features in 16 bits. Clipping only shortens distances, and rounding moves them little."""
    return np.int16(np.rint(np.fmax(np.fmin(features, 1), -1) * _SKETCH_UNIT))


_sketch_value = step(sketch)


@kernel
def search_each(
    queries: Embedding, order: Ints, index: Index, skip_self: bool, found: Neighbours
) -> None:
    """Fill the lines of `found` that `order` names. With `skip_self`, query i ignores row i."""
    for query in order:
        search(queries, query, index, query if skip_self else -1, found)


@step
def search(queries: Embedding, query: int, index: Index, ignored: int, found: Neighbours) -> None:
    """Fill one query's line of `found` with the nearest live rows other than `ignored`."""
    keys = index.keys[: found.rows.shape[1]]
    _walk(index, ignored, _load_query(queries, query, index), keys)
    for i in range(len(keys)):
        found.rows[query, i], found.distances[query, i] = np.int32(keys[i]), _distance(keys[i])


@step
def measure_near(
    queries: Embedding, query: int, index: Index, reaches: NDArray[np.int16], out: Singles
) -> None:
    """Write the squared distance from a query to each place of the index.

    A place that is farther than its own `sketch_reach`, in `reaches`, may get infinity instead.
    """
    has_gaps = _load_query(queries, query, index)
    for leaf in range(len(index.live)):
        start, places = leaf * BLOCK, -1
        if not has_gaps:
            places = as_bits(_sketch_sums(index, leaf) <= load(reaches, start, BLOCK))
        store(out, start, spread(np.float32(np.inf), BLOCK))
        while places:
            first = lowest_bit(places) & -PART
            places &= ~(((1 << PART) - 1) << first)
            store(out, start + first, _measure_part(index, (start + first) * len(index.point)))


@step
def _load_query(queries: Embedding, query: int, index: Index) -> bool:
    """Make a query the index's point. Returns whether either has a gap, which sketches lack."""
    has_gaps = index.has_gaps
    for f in range(len(index.point)):
        index.point[f] = x = queries.features[f, query]
        index.point_sketch[f] = _sketch_value(x)
        has_gaps |= np.isnan(x)
    return has_gaps


@step
def _walk(index: Index, ignored: int, has_gaps: bool, keys: Words) -> None:
    """List the neighbours of `index.point` in `keys`. Close boxes go first, to shrink the reach."""
    for i in range(len(keys)):
        keys[i] = _key(np.float32(np.inf), 0xFFFFFFFF)
    for block in range(len(index.branches.lows)):
        _bound_boxes(index, index.branches, block, len(index.leaves.lows))
    reach, limit, sorted_turns = _FARTHEST, _LARGEST_SKETCH_SUM, _SORTED_LEAVES
    while True:
        branch = _take_closest(index.branches.bounds, reach)
        if branch < 0:
            return
        _bound_boxes(index, index.leaves, branch, len(index.live))
        bounds = index.leaves.bounds[branch * BLOCK : (branch + 1) * BLOCK]
        leaves = as_bits(load(bounds, 0, BLOCK) <= reach)
        while leaves:
            turn = _take_closest(bounds, _FARTHEST) if sorted_turns > 0 else lowest_bit(leaves)
            leaves &= ~(1 << turn)
            sorted_turns -= 1
            leaf = branch * BLOCK + turn
            places = index.live[unsigned(leaf)]
            if places != 0 and not has_gaps:
                places &= as_bits(_sketch_sums(index, leaf) <= limit)
            if places:
                _list_places(index, leaf, places, ignored, keys)
                reach = min(_distance(keys[-1]), _FARTHEST)
                limit = sketch_reach(reach, len(index.point))
                leaves &= as_bits(load(bounds, 0, BLOCK) <= reach)


@step
def _bound_boxes(index: Index, boxes: Boxes, block: int, n_boxes: int) -> None:
    """Write the least distance that a row can have in each box of a block."""
    total = spread(np.float32(0), BLOCK)
    for f in range(len(index.point)):
        x, at = index.point[f], (block * len(index.point) + f) * BLOCK
        if np.isnan(x):
            total += index.gap_costs[f]
        else:
            low, high = load(boxes.lows, at, BLOCK), load(boxes.highs, at, BLOCK)
            nearest = where(low > x, low, x)
            outside = where(nearest > high, high, nearest) - x
            total += outside * outside
    store(boxes.bounds, block * BLOCK, total * _SLACK)
    for padding in range(n_boxes, (block + 1) * BLOCK):
        boxes.bounds[padding] = np.inf


@step
def _take_closest(bounds: Singles, reach: float) -> int:
    """Strike out the closest box and return it, or -1 if none is within reach."""
    closest, lowest = -1, np.float32(np.inf)
    for start in range(0, len(bounds), BLOCK):
        lanes = load(bounds, start, BLOCK)
        bound = least(lanes)
        if bound < lowest and bound <= reach:
            closest, lowest = start + lowest_bit(as_bits(lanes == bound)), bound
    if closest >= 0:
        bounds[closest] = np.inf
    return closest


@step
def sketch_reach(reach: float, n_features: int) -> int:
    """The largest sum that `_sketch_sums` can find for a row within a squared distance."""
    # Rounding moves each difference by at most 1, and the sum drops the last 16 bits.
    longest = np.sqrt(reach / _SLACK) * _SKETCH_UNIT + 2 * np.sqrt(n_features)
    return int(min(longest * longest / 65_536, _LARGEST_SKETCH_SUM))


@step
def _sketch_sums(index: Index, leaf: int) -> Vector:
    """The squared distances between the query's sketch and those of a leaf, in 16 bits."""
    total, at = spread(np.int16(0), BLOCK), leaf * len(index.point) * BLOCK
    for f in range(len(index.point)):
        differences = load(index.sketches, at + f * BLOCK, BLOCK) - index.point_sketch[f]
        total = add_high_squares(total, differences)
    return total


@step
def _list_places(index: Index, leaf: int, places: int, ignored: int, keys: Words) -> None:
    """Measure some places of a leaf exactly, and list those that are near enough."""
    while places:
        first = lowest_bit(places) & -PART
        start = leaf * BLOCK + first
        measured = _measure_part(index, start * len(index.point))
        store(index.buffer, 0, measured)
        near = (places >> first) & as_bits(measured <= _distance(keys[-1]))
        places &= ~(((1 << PART) - 1) << first)
        while near:
            lane = lowest_bit(near)
            near &= near - 1
            row = index.rows[unsigned(start + lane)]
            if row != ignored:
                _insert(keys, _key(index.buffer[unsigned(lane)], row))


@step
def _measure_part(index: Index, at: int) -> Vector:
    """The terms are added in the order of `distances_from`, so the two agree to the last bit."""
    total, n_features = spread(np.float32(0), PART), len(index.point)
    grouped = n_features - n_features % 4
    for f in range(0, grouped, 4):
        total += (_squares(index, at, f) + _squares(index, at, f + 1)) + (
            _squares(index, at, f + 2) + _squares(index, at, f + 3)
        )
    for f in range(grouped, n_features):
        total += _squares(index, at, f)
    return total


@step
def _squares(index: Index, at: int, f: int) -> Vector:
    differences = load(index.features, at + f * PART, PART) - index.point[unsigned(f)]
    squares = differences * differences
    return where(squares == squares, squares, index.gap_costs[unsigned(f)])


@step
def _key(distance: Any, row: int) -> int:
    """A word that sorts by distance, then by row. A distance's bits rise as it does."""
    return signed(np.float32(distance).view(np.int32)) << 32 | row


@step
def _distance(key: int) -> Any:
    return np.int32(key >> 32).view(np.float32)


@step
def _insert(keys: Words, key: int) -> None:
    """Put a key into a sorted list, whose last falls off. There is no branch to guess wrongly."""
    for i in range(len(keys)):
        old = keys[i]
        keys[i], key = min(old, key), max(old, key)
