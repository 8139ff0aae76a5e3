"""Extremely randomised trees on binned columns, grown until their leaves are pure.

The growers in `published.trees` follow their papers, and take neither bins nor a numeric target.
"""

from typing import NamedTuple

import numpy as np

from ateam.compiled.bits import signed, unsigned
from ateam.compiled.jit import kernel, step
from ateam.dataset import Floats, Ints, Records, Rows, Words
from ateam.teaching.binning import Binned, Bytes
from ateam.teaching.trees import NODE, set_leaf, set_node

_JUDGING_ROWS = 128  # of a node, by which its candidate splits are compared


class _Growth(NamedTuple):
    columns: Bytes  # (columns, rows)
    labels: Ints  # classes, or the ranks of numeric targets
    targets: Floats  # empty for classes
    rows: Ints  # those that the tree learns from, in random order; sorted by node as it grows
    spare: Ints  # scratch, as long
    spans: Ints  # (nodes, 2): of each node's rows
    counts: Words  # (2, classes): zeros, between two splits
    random: Words  # (1,): the state of the generator


def grow_trees(table: Binned, samples: Rows, rng: np.random.Generator) -> Records:
    """A tree on each line of `samples`, (trees, rows), which are in random order.

    A leaf's value is a random one of its rows, whose label is the tree's vote.
    """
    (count, size), targets = samples.shape, table.targets
    labels = table.labels if targets is None else np.unique(targets, return_inverse=True)[1]
    growth = _Growth(
        np.ascontiguousarray(table.codes.T),
        labels.astype(np.int32),
        np.empty(0) if targets is None else targets,
        np.empty(size, np.int32),
        np.empty(size + 1, np.int32),
        np.empty((2 * size, 2), np.int32),
        np.zeros((2, table.n_classes), np.int64),
        rng.integers(1 << 62, size=1),
    )
    trees, most, tries = np.zeros((count, 2 * size), NODE), 1, int(np.sqrt(len(growth.columns))) + 2
    for nodes, growth.rows[:] in zip(trees, samples, strict=True):
        most = max(most, _grow(growth, nodes, tries))
    return trees[:, :most].copy()


@kernel
def _grow(growth: _Growth, nodes: Records, tries: int) -> int:
    """Returns the count of nodes."""
    spans, node, count = growth.spans, 0, 1
    spans[0, 0], spans[0, 1] = 0, len(growth.rows)
    while node < count:
        start, end = signed(spans[node, 0]), signed(spans[node, 1])
        column, cut = _choose_split(growth, start, end, tries)
        if column < 0:
            set_leaf(nodes, node, growth.rows[start])
        else:
            set_node(nodes, node, count, column, cut)
            spans[count, 1] = spans[count + 1, 0] = _partition(growth, start, end, column, cut)
            spans[count, 0], spans[count + 1, 1], count = start, end, count + 2
        node += 1
    return count


@step
def _choose_split(growth: _Growth, start: int, end: int, tries: int) -> tuple[int, int]:
    """The best of some cuts that each part two rows of different labels, or column -1."""
    rows, labels, n_columns = growth.rows, growth.labels, growth.columns.shape[0]
    other = start + 1
    while other < end and labels[rows[other]] == labels[rows[start]]:
        other += 1
    if other == end:
        return -1, 0
    best, best_column, best_cut, last = -1.0, -1, 0, min(end, start + _JUDGING_ROWS)
    for _ in range(min(tries, end - start)):
        one = rows[start + _below(growth, end - start)]
        two = rows[start + _below(growth, end - start)]
        if labels[one] == labels[two]:
            two = rows[other] if labels[one] == labels[rows[start]] else rows[start]
        for _ in range(2 * n_columns):
            column = _below(growth, n_columns)
            a, b = signed(growth.columns[column, one]), signed(growth.columns[column, two])
            if a != b:
                cut = min(a, b) + _below(growth, abs(a - b))
                if len(growth.targets):
                    merit = _explained(growth, start, last, column, cut)
                else:
                    merit = _purity(growth, start, last, column, cut)
                if merit > best:
                    best, best_column, best_cut = merit, column, cut
                break
    return best_column, best_cut


@step
def _purity(growth: _Growth, start: int, end: int, column: int, cut: int) -> float:
    """Gini's measure of a split: the higher the better."""
    counts, squares, right_squares, right = growth.counts, 0, 0, 0
    for place in range(start, end):
        row = unsigned(growth.rows[unsigned(place)])
        side = signed(growth.columns[unsigned(column), row] > cut)
        count = counts[unsigned(side), unsigned(growth.labels[row])]
        counts[unsigned(side), unsigned(growth.labels[row])] = count + 1
        squares += 2 * count + 1
        right_squares += side * (2 * count + 1)
        right += side
    for place in range(start, end):
        label = unsigned(growth.labels[unsigned(growth.rows[unsigned(place)])])
        counts[0, label] = counts[1, label] = 0
    return (squares - right_squares) / max(1, end - start - right) + right_squares / max(1, right)


@step
def _explained(growth: _Growth, start: int, end: int, column: int, cut: int) -> float:
    """The targets' sum of squares that the means of a split's sides explain."""
    whole, high, right = 0.0, 0.0, 0
    for place in range(start, end):
        row = unsigned(growth.rows[unsigned(place)])
        side, target = signed(growth.columns[unsigned(column), row] > cut), growth.targets[row]
        whole, high, right = whole + target, high + side * target, right + side
    return (whole - high) ** 2 / max(1, end - start - right) + high * high / max(1, right)


@step
def _partition(growth: _Growth, start: int, end: int, column: int, cut: int) -> int:
    """Move the rows above the cut to the back, in their order, and return where they begin."""
    rows, left, right = growth.rows, start, 0
    for place in range(start, end):
        row = rows[unsigned(place)]
        above = signed(growth.columns[unsigned(column), unsigned(row)] > cut)
        rows[unsigned(left)] = growth.spare[unsigned(right)] = row
        left, right = left + 1 - above, right + above
    for place in range(right):
        rows[unsigned(left + place)] = growth.spare[place]
    return left


@step
def _below(growth: _Growth, bound: int) -> int:
    """A random whole number from 0, by Knuth's linear congruential generator."""
    growth.random[0] = state = growth.random[0] * 6364136223846793005 + 1442695040888963407
    return (((state >> 33) & 0x7FFFFFFF) * bound) >> 31
