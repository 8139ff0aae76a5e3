"""Extremely randomised trees that are never stored: rows ride along as a tree grows."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.bits import signed, unsigned
from ateam.compiled.jit import kernel, step
from ateam.dataset import Ints, Rows, Words
from ateam.teaching.binning import Binned, Bytes

_JUDGING_ROWS = 96  # of a node, on which its possible splits are compared


class _Growth(NamedTuple):
    columns: Bytes  # (columns, rows)
    labels: Ints
    fitted: Ints  # the rows that the tree learns from, in random order; sorted by node as it grows
    asked: Ints  # the rows that ride along, likewise
    spare: Ints  # scratch, as long as either
    open_nodes: Words  # a stack of spans: of `fitted`, then of `asked`
    counts: Words  # (2, classes): zeros, between two splits
    random: Words  # (1,): the state of the generator
    leaves: Ints  # (rows,)
    votes: Ints  # (rows,)


class QuickForest:
    """Grows full trees on some rows of a table, and says where other rows end up."""

    def __init__(self, table: Binned) -> None:
        self._table, self._columns = table, np.ascontiguousarray(table.codes.T)

    def tree(self, fitted: Rows, asked: Rows, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """The leaf of each row in `asked`, and that leaf's class, in a tree grown on `fitted`."""
        columns, rows = self._columns.shape
        growth = _Growth(
            self._columns,
            self._table.labels,
            rng.permutation(fitted).astype(np.int32),
            asked.astype(np.int32),
            np.empty(max(len(fitted), len(asked)) + 1, np.int32),
            np.empty((len(fitted) + 1, 4), np.int64),
            np.zeros((2, self._table.n_classes), np.int64),
            rng.integers(1 << 62, size=1),
            np.empty(rows, np.int32),
            np.empty(rows, np.int32),
        )
        _grow(growth, int(np.sqrt(columns)) + 1)
        return growth.leaves[asked], growth.votes[asked]


@kernel
def _grow(growth: _Growth, tries: int) -> None:
    stack, depth, leaf = growth.open_nodes, 0, 0
    start, end, first, last = 0, len(growth.fitted), 0, len(growth.asked)
    while True:
        column, cut = _choose_split(growth, start, end, tries) if first < last else (-1, 0)
        if column >= 0:
            middle = _partition(growth, growth.fitted, start, end, column, cut)
            between = _partition(growth, growth.asked, first, last, column, cut)
            stack[depth, 0], stack[depth, 1] = middle, end
            stack[depth, 2], stack[depth, 3] = between, last
            end, last, depth = middle, between, depth + 1
            continue
        vote = growth.labels[growth.fitted[start]]  # a random row's, if the leaf is mixed
        for place in range(first, last):
            growth.leaves[growth.asked[place]], growth.votes[growth.asked[place]] = leaf, vote
        if depth == 0:
            return
        depth, leaf = depth - 1, leaf + 1
        start, end, first, last = stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3]


@step
def _choose_split(growth: _Growth, start: int, end: int, tries: int) -> tuple[int, int]:
    """The best of some cuts that each part two rows of different classes, or column -1."""
    rows, labels, n_columns = growth.fitted, growth.labels, growth.columns.shape[0]
    other = start + 1
    while other < end and labels[rows[other]] == labels[rows[start]]:
        other += 1
    if other == end:
        return -1, 0
    best, best_column, best_cut = -1.0, -1, 0
    for _ in range(tries):
        one, two = (
            rows[start + _below(growth, end - start)],
            rows[start + _below(growth, end - start)],
        )
        if labels[one] == labels[two]:
            two = rows[other] if labels[one] == labels[rows[start]] else rows[start]
        for _ in range(2 * n_columns):
            column = _below(growth, n_columns)
            a, b = signed(growth.columns[column, one]), signed(growth.columns[column, two])
            if a != b:
                cut = min(a, b) + _below(growth, abs(a - b))
                purity = _purity(growth, start, min(end, start + _JUDGING_ROWS), column, cut)
                if purity > best:
                    best, best_column, best_cut = purity, column, cut
                break
    return best_column, best_cut


@step
def _purity(growth: _Growth, start: int, end: int, column: int, cut: int) -> float:
    """Gini's measure of a split: the higher the better."""
    counts, squares, right_squares, right = growth.counts, 0, 0, 0
    for place in range(start, end):
        row = unsigned(growth.fitted[unsigned(place)])
        side = signed(growth.columns[unsigned(column), row] > cut)
        count = counts[unsigned(side), unsigned(growth.labels[row])]
        counts[unsigned(side), unsigned(growth.labels[row])] = count + 1
        squares += 2 * count + 1
        right_squares += side * (2 * count + 1)
        right += side
    for place in range(start, end):
        label = unsigned(growth.labels[unsigned(growth.fitted[unsigned(place)])])
        counts[0, label] = counts[1, label] = 0
    return (squares - right_squares) / max(1, end - start - right) + right_squares / max(1, right)


@step
def _partition(growth: _Growth, rows: Ints, start: int, end: int, column: int, cut: int) -> int:
    """Move the rows above the cut to the back, in their order, and return where they begin."""
    left, right = start, 0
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
