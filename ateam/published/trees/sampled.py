"""Full-grown trees for rotation forests, which try a sample of the cuts at each node.

The cuts of a column stand side by side in a vector, and one pass over a node's rows weighs what
lies below each. So nothing is sorted, which matters where every tree has columns of its own.
The columns are numeric, with no gaps.
"""

from typing import Any, NamedTuple

import numpy as np

from ateam.compiled.bits import lowest_bit, narrow, scramble, signed, unsigned
from ateam.compiled.jit import kernel, step
from ateam.compiled.vectors import Vector, as_bits, least, load, rough_log2, spread, where
from ateam.dataset import Dataset, Floats, Ints, Records, Singles, Words
from ateam.published.trees.arrays import LEAF, NODE, Tree

CUTS = 16  # tried in each column: the values of as many of the node's rows
_CENTRE_ROWS = 15  # whose median is a column's centre


class _Growth(NamedTuple):
    """A table, and the tree so far. Each node's rows stand together, in order of their class."""

    cells: Singles  # (columns, rows), each less its column's centre
    labels: Ints  # (rows,)
    weights: Singles  # (rows,)
    tried_columns: int
    nodes: Records
    counts: Floats  # (nodes, classes)
    spans: Ints  # (nodes, 2): where each node's rows start and end in `rows`
    rows: Ints
    spare_rows: Ints
    columns: Ints  # (columns,), in the order that they are tried
    class_ends: Ints  # where each class of the node in hand ends in `rows`
    class_weights: Singles  # beside `class_ends`
    cut_rows: Ints  # (CUTS,): the rows whose values are the cuts
    cuts: Singles  # (CUTS,)
    random: Words  # (1,): a counter, which is scrambled for each draw


def grow_sampled_tree(data: Dataset, weights: Floats, tried_columns: int, seed: int) -> Tree:
    """Split on the best information gain until a leaf is pure, or no cut divides it.

    Each node tries `tried_columns` at random, and more if none of those can be cut.
    Every row must have some weight.
    """
    n_rows, n_columns = data.values.shape
    # Without centring, an outlier that drags the mean far off would leave float32 no digits.
    typical = np.sort(data.values[:: -(-n_rows // _CENTRE_ROWS)], axis=0)
    centres, cells = typical[len(typical) // 2], np.empty((n_columns, n_rows), np.float32)
    np.subtract(data.values.T, centres[:, None], out=cells)
    growth = _Growth(
        cells=cells,
        labels=data.labels,
        weights=weights.astype(np.float32),
        tried_columns=tried_columns,
        nodes=np.zeros(2 * n_rows, NODE),
        counts=np.empty((2 * n_rows, data.n_classes)),
        spans=np.empty((2 * n_rows, 2), np.int32),
        rows=np.argsort(data.labels.astype(np.int16), kind="stable").astype(np.int32),
        spare_rows=np.empty(n_rows, np.int32),
        columns=np.arange(n_columns, dtype=np.int32),
        class_ends=np.empty(data.n_classes, np.int32),
        class_weights=np.empty(data.n_classes, np.float32),
        cut_rows=np.empty(CUTS, np.int32),
        cuts=np.empty(CUTS, np.float32),
        random=np.array([seed]),
    )
    size = _grow(growth, centres)
    return Tree(growth.nodes[:size].copy(), growth.counts[:size].copy())


@kernel
def _grow(growth: _Growth, centres: Floats) -> int:
    """Grow level by level, and count the nodes."""
    growth.spans[0, 0], growth.spans[0, 1] = 0, len(growth.rows)
    index, size = 0, 1
    while index < size:
        node, start, end = growth.nodes[index], growth.spans[index, 0], growth.spans[index, 1]
        node.column, node.threshold = LEAF, np.nan
        n_classes = _weigh_classes(growth, index, start, end)
        if n_classes > 1:
            node.column, cut = _choose_split(growth, start, end, n_classes)
            if node.column != LEAF:
                middle, threshold = _divide(growth, growth.cells[node.column], cut, start, end)
                node.first, node.children = size, 2
                node.threshold = threshold + centres[node.column]
                growth.spans[size, 0], growth.spans[size, 1] = start, middle
                growth.spans[size + 1, 0], growth.spans[size + 1, 1] = middle, end
                growth.nodes[size + 1].code = 1
                size += 2
        index += 1
    return size


@step
def _weigh_classes(growth: _Growth, index: int, start: int, end: int) -> int:
    """Fill in a node's counts, `class_ends` and `class_weights`, and count its classes."""
    for label in range(growth.counts.shape[1]):
        growth.counts[index, label] = 0.0
    n_classes, at = 0, signed(start)
    while at < end:
        label, weight = growth.labels[narrow(growth.rows[at])], 0.0
        while at < end and growth.labels[narrow(growth.rows[unsigned(at)])] == label:
            weight += growth.weights[narrow(growth.rows[unsigned(at)])]
            at += 1
        growth.class_ends[n_classes], growth.class_weights[n_classes] = at, weight
        growth.counts[index, label] = weight
        growth.nodes[index].weight += weight
        n_classes += 1
    return n_classes


@step
def _choose_split(growth: _Growth, start: int, end: int, n_classes: int) -> tuple[int, Any]:
    """The column and the cut that leave the least entropy, or LEAF if no column can be cut."""
    _draw_cut_rows(growth, start, end, n_classes)
    columns, best_column, best_cut, lowest = growth.columns, LEAF, np.float32(0), np.float32(np.inf)
    for turn in range(len(columns)):
        if turn >= growth.tried_columns and best_column != LEAF:
            break
        other = turn + _draw(growth, len(columns) - turn)
        columns[turn], columns[other] = columns[other], columns[turn]
        cells = growth.cells[columns[turn]]
        for lane in range(CUTS):
            growth.cuts[lane] = cells[narrow(growth.cut_rows[lane])]
        entropies = _entropies(growth, cells, start, n_classes)
        entropy = least(entropies)
        if entropy < lowest:
            best_column, lowest = columns[turn], entropy
            best_cut = growth.cuts[lowest_bit(as_bits(entropies == entropy))]
    return best_column, best_cut


@step
def _draw_cut_rows(growth: _Growth, start: int, end: int, n_classes: int) -> None:
    """Draw rows evenly from a node, and one from its smallest class, which those could miss."""
    size = signed(end - start)
    for lane in range(CUTS - 1):
        place = (lane * size + _draw(growth, size)) // (CUTS - 1)
        growth.cut_rows[lane] = growth.rows[start + place]
    for class_end in growth.class_ends[:n_classes]:
        if class_end - start < size:
            size = class_end - start
            growth.cut_rows[CUTS - 1] = growth.rows[start + _draw(growth, size)]
        start = class_end


@step
def _entropies(growth: _Growth, cells: Singles, start: int, n_classes: int) -> Vector:
    """What each cut leaves, in bits times weight. It is infinite if no row lies above."""
    cuts, zeros = load(growth.cuts, 0, CUTS), spread(np.float32(0), CUTS)
    all_below = all_above = terms = zeros
    for place in range(n_classes):
        end, above = growth.class_ends[place], zeros
        for at in range(unsigned(start), unsigned(end)):
            row = narrow(growth.rows[at])
            above += where(cuts < cells[row], spread(growth.weights[row], CUTS), 0)
        below = spread(growth.class_weights[place], CUTS) - above
        terms += _xlogx(below) + _xlogx(above)
        all_below, all_above, start = all_below + below, all_above + above, end
    return where(all_above > 0, _xlogx(all_below) + _xlogx(all_above) - terms, np.inf)


@step
def _xlogx(weights: Vector) -> Vector:
    return weights * rough_log2(weights)


@step
def _divide(growth: _Growth, cells: Singles, cut: Any, start: int, end: int) -> tuple[int, float]:
    """Move the rows above a cut to the back. Return where they start, and the halfway value."""
    middle, n_above = signed(start), 0
    high = np.float32(np.inf)
    for at in range(unsigned(start), unsigned(end)):
        row = growth.rows[at]
        cell = cells[narrow(row)]
        growth.rows[unsigned(middle)] = growth.spare_rows[unsigned(n_above)] = row
        middle, n_above = middle + (cell <= cut), n_above + (cell > cut)
    for place in range(n_above):
        growth.rows[unsigned(middle + place)] = row = growth.spare_rows[place]
        high = min(high, cells[narrow(row)])
    return middle, cut / 2 + high / 2


@step
def _draw(growth: _Growth, count: int) -> int:
    """A random whole number below `count`."""
    growth.random[0] += 1
    return ((scramble(growth.random[0]) >> 32) & 0xFFFFFFFF) * count >> 32
