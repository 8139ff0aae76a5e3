"""Gradient boosting in which each tree serves all classes.

A tree's splits are chosen on three random mixtures of the classes' gradients (as in SketchBoost),
so they cost the same for any count of classes. No step calls the system's `exp`.
"""

from typing import NamedTuple

import numpy as np

from ateam.compiled.bits import signed, unsigned
from ateam.compiled.jit import kernel, step
from ateam.compiled.simd import RUN, add_run
from ateam.dataset import Floats, Ints, Singles
from ateam.reduction.binning import BINS, Binned, Bytes

MOST_CLASSES = 32  # With more, so few trees would learn too little.
_MIXTURES = RUN - 1  # A histogram's bin holds their sums, then that of the hessians.
_MOST_COLUMNS = 48  # that one tree looks at
_RIDGE = 1.0
_LONGEST_STEP = 3.0


class _Tree(NamedTuple):
    """Node n has the children 2n and 2n + 1, and the root is 1."""

    codes: Bytes  # (rows, columns)
    used: Ints  # the columns that this tree may split
    gradients: Singles  # (the first rows, RUN)
    histograms: Singles  # (nodes, used columns, BINS, RUN)
    splits: Ints  # (nodes, 2): a column, and the highest code that goes left
    counted: Bytes  # (nodes,): 1 for the lighter of two siblings
    nodes: Bytes  # (rows,): where each row stands
    listed: Ints  # scratch, as long as `gradients`


class Booster:
    """Learns from the first `len(weights)` rows of a table, and scores all of its rows."""

    def __init__(
        self, table: Binned, weights: Floats, depth: int, rng: np.random.Generator
    ) -> None:
        (rows, columns), fitted, n_classes = table.codes.shape, len(weights), table.n_classes
        self._table, self._depth, self._rng = table, depth, rng
        self._wanted = np.zeros((n_classes, fitted), np.float32)
        self._wanted[table.labels[:fitted], np.arange(fitted)] = 1
        self._weights = (weights / weights.mean()).astype(np.float32)
        priors = (np.bincount(table.labels[:fitted], self._weights, n_classes) + 1) / fitted
        self._scores = np.repeat(logarithm(priors).astype(np.float32)[:, None], rows, axis=1)
        used = min(columns, _MOST_COLUMNS, max(columns * 3 // 5, 6))
        self._histograms = np.empty((1 << depth, used, BINS, RUN), np.float32)

    def add_trees(self, count: int, rate: float) -> Singles:
        """Boost on, and give the class shares (classes, rows) of the rows not learned from."""
        codes, fitted, (nodes, used, _, _) = (
            self._table.codes,
            len(self._weights),
            self._histograms.shape,
        )
        for _ in range(count):
            shares = softmax(self._scores[:, :fitted])
            gradients = (self._wanted - shares) * self._weights
            hessians = shares * (1 - shares) * self._weights
            tree = _Tree(
                codes,
                np.sort(self._rng.permutation(codes.shape[1])[:used]).astype(np.int32),
                _sketch(gradients, hessians, self._rng),
                self._histograms,
                np.empty((nodes, 2), np.int32),
                np.ones(2 * nodes, np.uint8),
                np.ones(len(codes), np.uint8),
                np.empty(fitted + 1, np.int32),
            )
            _grow(tree, self._depth)
            sums = np.empty((2, 2 * nodes), np.float32)
            _add_leaves(tree, gradients, hessians, rate, sums, self._scores)
        return softmax(self._scores[:, fitted:])


def softmax(scores: np.ndarray) -> Singles:
    """Shares from scores (classes, rows), with exp(x) taken as (1 + x / 64) ** 64."""
    powers = scores - scores.max(axis=0)
    np.maximum(powers, -20, out=powers)
    powers *= 1 / 64
    powers += 1
    for _ in range(6):
        powers *= powers
    powers /= powers.sum(axis=0)
    return powers


def logarithm(positive: np.ndarray) -> np.ndarray:
    """Nearly the natural logarithm, from square roots, which every machine rounds alike."""
    root = np.sqrt(np.sqrt(np.sqrt(np.sqrt(positive))))
    return 8 * (root - 1 / root)


def _sketch(gradients: Singles, hessians: Singles, rng: np.random.Generator) -> Singles:
    """Each class joins one mixture, with a random sign. A rare class counts as much as any."""
    sketch, masses = np.zeros((RUN, gradients.shape[1]), np.float32), hessians.sum(axis=1) + 1
    factors = np.sqrt(masses.mean() / masses) * rng.choice([-1, 1], len(masses))
    for turn, label in enumerate(rng.permutation(len(masses))):
        sketch[turn % _MIXTURES] += np.float32(factors[label]) * gradients[label]
    sketch[_MIXTURES] = hessians.sum(axis=0) / 2
    return np.ascontiguousarray(sketch.T)


@kernel
def _grow(tree: _Tree, depth: int) -> None:
    """Split every node of each level in turn, and move all rows down."""
    for level in range(depth):
        _fill_histograms(tree, 1 << level)
        for node in range(1 << level, 2 << level):
            _choose_split(tree, node)
        for row in range(len(tree.nodes)):
            at = tree.nodes[row]
            above = tree.codes[row, unsigned(tree.splits[at, 0])] > tree.splits[at, 1]
            tree.nodes[row] = 2 * at + above


@step
def _fill_histograms(tree: _Tree, first: int) -> None:
    """Count the lighter of two siblings. The other has the rest of their parent's sums."""
    size, count = tree.histograms[0].size, 0
    flat = tree.histograms.flat
    for cell in range(first * size, 2 * first * size):
        flat[cell] = 0
    for row in range(len(tree.gradients)):
        tree.listed[unsigned(count)] = row
        count += tree.counted[tree.nodes[row]]
    for turn in range(count):
        row = signed(tree.listed[turn])
        base = tree.nodes[unsigned(row)] * size
        for used in range(len(tree.used)):
            code = tree.codes[unsigned(row), unsigned(tree.used[used])]
            add_run(tree.histograms, base + (used * BINS + code) * RUN, tree.gradients, row * RUN)
    for node in range(max(2, first), 2 * first):
        if not tree.counted[node]:
            own, parent, sibling = node * size, node // 2 * size, (node ^ 1) * size
            for cell in range(size):
                flat[own + cell] = flat[parent + cell] - flat[sibling + cell]


@step
def _choose_split(tree: _Tree, node: int) -> None:
    """With no cut that gains, all rows go left."""
    bins, ridge = tree.histograms[node], np.float32(_RIDGE)
    all_a = all_b = all_c = mass = zero = np.float32(0)
    for code in range(BINS):
        all_a, all_b = all_a + bins[0, code, 0], all_b + bins[0, code, 1]
        all_c, mass = all_c + bins[0, code, 2], mass + bins[0, code, 3]
    best, best_left = (all_a * all_a + all_b * all_b + all_c * all_c) / (mass + ridge), mass
    tree.splits[node, 0], tree.splits[node, 1] = 0, BINS
    for used in range(len(tree.used) if mass > ridge else 0):
        a = b = c = left = zero
        for code in range(BINS - 1):
            if bins[used, code, 3] > 1e-5:
                a, b = a + bins[used, code, 0], b + bins[used, code, 1]
                c, left = c + bins[used, code, 2], left + bins[used, code, 3]
                d, e, f = all_a - a, all_b - b, all_c - c
                gain = (a * a + b * b + c * c) / (left + ridge)
                gain += (d * d + e * e + f * f) / (mass - left + ridge)
                if gain > best and min(left, mass - left) > 0.2:
                    best, best_left = gain, left
                    tree.splits[node, 0], tree.splits[node, 1] = tree.used[used], code
    tree.counted[2 * node] = 2 * best_left < mass
    tree.counted[2 * node + 1] = 1 - tree.counted[2 * node]


@kernel
def _add_leaves(
    tree: _Tree, gradients: Singles, hessians: Singles, rate: float, sums: Singles, scores: Singles
) -> None:
    """Add each leaf's Newton step to the scores of its rows."""
    for label in range(len(scores)):
        for leaf in range(sums.shape[1]):
            sums[0, leaf], sums[1, leaf] = 0, _RIDGE
        for row in range(gradients.shape[1]):
            at = tree.nodes[row]
            sums[0, at] += gradients[label, row]
            sums[1, at] += hessians[label, row]
        for leaf in range(sums.shape[1]):
            change = sums[0, leaf] / sums[1, leaf]
            sums[1, leaf] = rate * min(max(change, -_LONGEST_STEP), _LONGEST_STEP)
        for row in range(len(tree.nodes)):
            scores[label, row] += sums[1, tree.nodes[row]]
