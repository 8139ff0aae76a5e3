"""Scoring a tree on thousands of rows at once, as bit sets.

`published.voting.predicting` suits many trees on new rows. Here the rows stay and the tree changes
with every swap, so the rows are ranked once, and a split compares 16-bit ranks.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ateam.compiled.bits import count_bits, lowest_bit, signed, unsigned
from ateam.compiled.jit import step
from ateam.compiled.simd import mask_below
from ateam.dataset import Dataset, Floats, Ints, Words
from ateam.ensembles.probabilities import GRID
from ateam.published.trees.arrays import LEAF, ROW_MASK, Tree
from ateam.published.trees.predicting import Trail, row_probabilities
from ateam.published.trees.presorting import presort


class ScoringRows(NamedTuple):
    """The scoring rows, grouped so that the 64 rows of a word share a class and a weight."""

    values: Floats  # (rows, columns)
    levels: Floats  # (columns, rows): each column's values in order, gaps last
    known: Words  # (columns,): the count of values that are not gaps
    ranks: NDArray[np.uint16]  # (columns, lanes): each value's place in `levels`
    lanes: Words  # (64 * words,): the row in each lane
    taken: Words  # (words,): the lanes that hold a row
    labels: Ints  # (words,)
    weights: Words  # (words,)
    first_word: Words  # (classes + 1,): where each class's words start


class Tally(NamedTuple):
    """Scratch space for scoring."""

    right: Words  # (words,): the rows that the tree gets right
    met_gap: Words  # (words,): the rows that met a gap
    stack: Ints
    masks: Words  # (stack, words): the rows that reach each node on the stack
    trail: Trail
    probabilities: Floats  # (classes,)


def group_rows(scoring: Dataset, weights: Ints) -> ScoringRows:
    """Lay the scoring rows out for `score_tree`."""
    kinds, kind, counts = np.unique(
        (scoring.labels.astype(np.int64) << 32) | weights, return_inverse=True, return_counts=True
    )
    words = -(-counts // 64)
    padding = 64 * (np.cumsum(words) - words) - (np.cumsum(counts) - counts)
    order = np.argsort(kind, kind="stable")
    lanes = np.full(64 * words.sum(), -1)
    lanes[np.arange(len(order)) + np.repeat(padding, counts)] = order
    table = presort(scoring)
    labels = np.repeat(kinds >> 32, words).astype(np.int32)
    return ScoringRows(
        values=scoring.values,
        levels=np.ascontiguousarray(np.take_along_axis(scoring.values.T, table.keys & ROW_MASK, 1)),
        known=len(order) - np.isnan(scoring.values).sum(axis=0, dtype=np.int64),
        ranks=np.ascontiguousarray(table.positions.astype(np.uint16)[lanes].T),
        lanes=lanes,
        taken=np.packbits(lanes >= 0, bitorder="little").view("<i8"),
        labels=labels,
        weights=np.repeat(kinds & 0xFFFFFFFF, words),
        first_word=np.searchsorted(labels, np.arange(scoring.n_classes + 1)),
    )


def make_tally(scoring: ScoringRows, n_nodes: int) -> Tally:
    """Scratch space for trees of up to `n_nodes`."""
    words, n_classes = len(scoring.taken), len(scoring.first_word) - 1
    return Tally(
        right=np.empty(words, np.int64),
        met_gap=np.empty(words, np.int64),
        stack=np.empty(n_nodes, np.int32),
        masks=np.empty((n_nodes, words), np.int64),
        trail=Trail.sized(n_nodes),
        probabilities=np.empty(n_classes),
    )


@step
def score_tree(tree: Tree, scoring: ScoringRows, tally: Tally) -> int:
    """The weight of the rows that a tree gets right. Those rows are left in `tally.right`."""
    for word in range(len(scoring.taken)):
        tally.right[word], tally.met_gap[word], tally.masks[0, word] = 0, 0, scoring.taken[word]
    tally.stack[0], depth = 0, 1
    while depth > 0:
        depth -= 1
        index = tally.stack[depth]
        node = tree.nodes[index]
        if node.column == LEAF:
            _stop_at(tree, index, scoring, tally, depth)
            continue
        if scoring.known[node.column] < len(scoring.values):
            _move_gaps(scoring, node.column, tally.masks[depth], tally.met_gap)
        if np.isnan(node.threshold):
            depth = _divide_by_category(tree, index, scoring, tally, depth)
        else:
            _move_within(scoring, node.column, node.threshold, tally, depth, depth + 1)
            tally.stack[depth], tally.stack[depth + 1] = node.first + 1, node.first
            depth += 2
    fitness = 0
    for word in range(len(scoring.taken)):
        met_gap = tally.met_gap[word]
        while met_gap:
            bit = lowest_bit(met_gap)
            met_gap &= met_gap - 1
            row = scoring.values[scoring.lanes[64 * word + bit]]
            row_probabilities(tree, row, tally.trail, tally.probabilities)
            right = _winner(tally.probabilities, 1.0) == scoring.labels[word]
            tally.right[word] |= signed(right) << bit
        fitness += scoring.weights[word] * count_bits(tally.right[word])
    return fitness


@step
def _divide_by_category(
    tree: Tree, index: int, scoring: ScoringRows, tally: Tally, depth: int
) -> int:
    """Stack a node's children with their rows, and return the new depth."""
    node = tree.nodes[index]
    rest, spare = depth + node.children, depth + node.children + 1
    for word in range(len(scoring.taken)):
        tally.masks[rest, word] = tally.masks[depth, word]
    passed = -1
    for child in range(node.children):
        code = tree.nodes[node.first + child].code
        if code > passed + 1:  # Categories with no branch stop here.
            _move_within(scoring, node.column, code - 0.5, tally, rest, spare)
            _stop_at(tree, index, scoring, tally, spare)
        _move_within(scoring, node.column, code + 0.5, tally, rest, depth + child)
        tally.stack[depth + child], passed = node.first + child, code
    _stop_at(tree, index, scoring, tally, rest)
    return rest


@step
def _move_within(
    scoring: ScoringRows, column: int, limit: float, tally: Tally, source: int, target: int
) -> None:
    """Take the rows with a value up to `limit` out of one mask, and make them another."""
    levels, ranks = scoring.levels[column], scoring.ranks[column]
    bound, span = 0, len(levels)
    while span > 1:
        half = span >> 1
        bound += half * (levels[unsigned(bound + half)] <= limit)
        span -= half
    bound += levels[bound] <= limit
    old, new = tally.masks[source], tally.masks[target]
    for word in range(len(old)):
        new[word] = old[word] & mask_below(ranks, 64 * word, np.uint16(bound))
        old[word] ^= new[word]


@step
def _move_gaps(scoring: ScoringRows, column: int, mask: Words, met_gap: Words) -> None:
    ranks, bound = scoring.ranks[column], np.uint16(scoring.known[column])
    for word in range(len(mask)):
        known = mask_below(ranks, 64 * word, bound)
        met_gap[word] |= mask[word] & ~known
        mask[word] &= known


@step
def _stop_at(tree: Tree, index: int, scoring: ScoringRows, tally: Tally, depth: int) -> None:
    label = _winner(tree.counts[index], 1 / tree.nodes[index].weight)
    for word in range(unsigned(scoring.first_word[label]), unsigned(scoring.first_word[label + 1])):
        tally.right[word] |= tally.masks[depth, word]


@step
def _winner(counts: Floats, scale: float) -> int:
    winner, most = 0, -1.0
    for label in range(len(counts)):
        probability = np.rint(counts[label] * scale * GRID)
        if probability > most:
            winner, most = label, probability
    return winner
