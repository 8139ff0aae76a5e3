"""Gradient boosting in which each tree serves all classes.

A tree's splits are chosen on three random mixtures of the classes' gradients (as in SketchBoost),
so they cost the same for any count of classes. No step calls the system's `exp`.
"""

from typing import Any, NamedTuple

import numpy as np

from ateam.compiled.bits import narrow, signed, unsigned
from ateam.compiled.jit import kernel, step
from ateam.compiled.vectors import load, spread, store, total, where
from ateam.dataset import Floats, Ints, Records, Singles
from ateam.teaching.binning import Binned, Bytes

MOST_CLASSES = 32  # With more, so few trees would learn too little.
_LANES = 8  # classes that are handled as one vector
_MIXTURES, _SUMS = 3, 4  # A histogram's bin holds the mixtures' sums, then that of the hessians.
_MOST_COLUMNS = 48  # that one tree looks at
_RIDGE = 0.5
_LONGEST_STEP = 3.0
_LEAST_SHARE = 1e-9
_LEAF = np.dtype(
    [
        ("start", "i4"),  # of its rows in `order`
        ("middle", "i4"),  # where those that are only scored begin
        ("end", "i4"),
        ("column", "i4"),  # of its best split
        ("code", "i4"),  # the highest that goes left
        ("gain", "f4"),
    ]
)


class _Rows(NamedTuple):
    codes: Bytes  # (rows, columns)
    shares: Singles  # (rows, classes padded to whole vectors)
    wanted: Singles  # likewise, of the rows that are learned from
    weights: Singles  # (those rows,)
    sketch: Singles  # (those rows, _SUMS)
    order: Ints  # (rows,): sorted by leaf
    spare: Ints  # scratch, as long


class _Tree(NamedTuple):
    leaves: Records  # of _LEAF
    histograms: Singles  # (leaves, the bins of all used columns, _SUMS)
    starts: Ints  # (used columns + 1,): of each one's bins
    mixtures: Singles  # (_MIXTURES, padded classes)
    sums: Singles  # (3, padded classes): a leaf's gradients and hessians, and all rows' hessians


def suitable_leaves(rows: int, n_classes: int) -> int:
    """The size of tree with which a table of that shape is learned best."""
    return int(np.clip(np.sqrt(rows * (n_classes - 1)) / 4, 4, 128))


class Booster:
    """Learns from the first `len(weights)` rows of a table, and scores all of its rows."""

    def __init__(
        self, table: Binned, weights: Floats, leaves: int, leaf_rows: int, rng: np.random.Generator
    ) -> None:
        """A tree has at most `leaves` leaves, with about `leaf_rows` rows in each at least."""
        (rows, columns), fitted, n_classes = table.codes.shape, len(weights), table.n_classes
        self._n_classes, self._leaf_rows, self._rng = n_classes, leaf_rows, rng
        width, weights = -(-n_classes // _LANES) * _LANES, weights / weights.mean()
        wanted = np.zeros((fitted, width), np.float32)
        wanted[np.arange(fitted), table.labels[:fitted]] = 1
        sizes = np.bincount(table.labels[:fitted], weights, width) + (np.arange(width) < n_classes)
        self._rows = _Rows(
            table.codes,
            np.tile((sizes / sizes.sum()).astype(np.float32), (rows, 1)),
            wanted,
            weights.astype(np.float32),
            np.empty((fitted, _SUMS), np.float32),
            *np.empty((2, rows), np.int32),
        )
        self._bins = table.codes.max(axis=0).astype(np.int32) + 1
        self._used = min(columns, _MOST_COLUMNS, max(columns * 3 // 5, 6))
        self._tree = _Tree(
            np.empty(leaves, _LEAF),
            np.empty((leaves, np.sort(self._bins)[-self._used :].sum(), _SUMS), np.float32),
            np.zeros(self._used + 1, np.int32),
            np.empty((_MIXTURES, width), np.float32),
            np.tile(sizes.astype(np.float32), (3, 1)),
        )

    def add_trees(self, count: int, rate: float) -> Singles:
        """Boost on, and give the class shares (classes, rows) of the rows not learned from."""
        columns, turns = (
            self._rng.permuted(np.tile(np.arange(size, dtype=np.int32), (count, 1)), axis=1)
            for size in (len(self._bins), self._n_classes)
        )
        used, signs = np.sort(columns[:, : self._used]), self._rng.choice([-1.0, 1.0], turns.shape)
        _boost(self._rows, self._tree, self._bins, used, turns, signs, self._leaf_rows, float(rate))
        return np.ascontiguousarray(self.shares[len(self._rows.weights) :].T)

    @property
    def shares(self) -> Singles:
        """(rows, classes), of all rows. They change as trees are added."""
        return self._rows.shares[:, : self._n_classes]


@kernel
def _boost(
    rows: _Rows,
    tree: _Tree,
    bins: Ints,
    columns: Ints,
    turns: Ints,
    signs: Floats,
    leaf_rows: int,
    rate: float,
) -> None:
    """`columns`, `turns` and `signs` have a line for each tree."""
    n_classes = turns.shape[1]
    for number in range(len(columns)):
        used = columns[number]
        for place in range(len(used)):
            tree.starts[place + 1] = tree.starts[place] + bins[used[place]]
        _mix_classes(tree, turns[number], signs[number])
        _sketch(rows, tree.mixtures)
        for leaf in range(_grow(rows, tree, used, leaf_rows)):
            _add_leaf(rows, tree.leaves[leaf], tree.sums, n_classes, rate)


@step
def _mix_classes(tree: _Tree, turns: Ints, signs: Floats) -> None:
    """Each class joins one mixture, with a random sign. A rare class counts as much as any."""
    masses, mean = tree.sums[2], 1.0
    for label in range(len(masses)):
        mean += masses[label] / len(turns)
        for mixture in range(_MIXTURES):
            tree.mixtures[mixture, label] = 0
    for label in range(len(turns)):
        factor = signs[label] * np.sqrt(mean / (masses[label] + 1))
        tree.mixtures[turns[label] % _MIXTURES, label], masses[label] = factor, 0


@step
def _sketch(rows: _Rows, mixtures: Singles) -> None:
    width = rows.shares.shape[1]
    for row in range(len(rows.weights)):
        a = b = c = mass = spread(np.float32(0), _LANES)
        for at in range(0, width, _LANES):
            shares = load(rows.shares, row * width + at, _LANES)
            gradients = load(rows.wanted, row * width + at, _LANES) - shares
            a = a + gradients * load(mixtures, at, _LANES)
            b = b + gradients * load(mixtures, width + at, _LANES)
            c = c + gradients * load(mixtures, 2 * width + at, _LANES)
            mass = mass + (shares - shares * shares)
        sketch, weight = rows.sketch[row], rows.weights[row]
        sketch[0], sketch[1], sketch[2] = total(a) * weight, total(b) * weight, total(c) * weight
        sketch[3] = total(mass) * weight * np.float32(0.5)


@step
def _grow(rows: _Rows, tree: _Tree, used: Ints, leaf_rows: int) -> int:
    """Split the leaf that gains most, again and again. Returns the count of leaves."""
    for row in range(len(rows.order)):
        rows.order[row] = row
    leaves, count, old = tree.leaves, 1, 0
    leaves[0].start, leaves[0].middle, leaves[0].end = 0, len(rows.weights), len(rows.order)
    while count < len(leaves):
        _fill_histogram(rows, tree, used, count - 1, old)
        for leaf in range(old, count, max(1, count - 1 - old)):  # the two halves, or the root
            _choose_split(tree, used, leaf, leaf_rows)
        for leaf in range(count):
            old = leaf if leaves[leaf].gain > leaves[old].gain else old
        if leaves[old].gain <= 0:
            break
        _divide(rows, leaves, old, count)
        count += 1
    return count


@step
def _fill_histogram(rows: _Rows, tree: _Tree, used: Ints, new: int, old: int) -> None:
    """Count the rows of a new leaf, and take them out of the leaf that they came from."""
    own, rest, leaf = tree.histograms[new], tree.histograms[old], tree.leaves[new]
    for at in range(0, tree.starts[-1] * _SUMS, _SUMS):
        store(own, at, spread(np.float32(0), _SUMS))
    for row in rows.order[leaf.start : leaf.middle]:
        sketch, codes = load(rows.sketch, signed(row) * _SUMS, _SUMS), rows.codes[narrow(row)]
        for place in range(len(used)):
            at = (signed(tree.starts[place]) + signed(codes[narrow(used[place])])) * _SUMS
            store(own, at, load(own, at, _SUMS) + sketch)
    for at in range(0, tree.starts[-1] * _SUMS * (new != old), _SUMS):
        store(rest, at, load(rest, at, _SUMS) - load(own, at, _SUMS))


@step
def _choose_split(tree: _Tree, used: Ints, index: int, leaf_rows: int) -> None:
    bins, leaf, ridge = tree.histograms[index], tree.leaves[index], np.float32(_RIDGE)
    leaf.gain, zero = 0, np.float32(0)
    if leaf.middle - leaf.start < 2 * leaf_rows:
        return
    all_a = all_b = all_c = mass = zero
    for at in range(tree.starts[1]):
        all_a, all_b = all_a + bins[at, 0], all_b + bins[at, 1]
        all_c, mass = all_c + bins[at, 2], mass + bins[at, 3]
    best = whole = (all_a * all_a + all_b * all_b + all_c * all_c) / (mass + ridge)
    # The histograms hold no counts, so a side's share of the hessians stands for that of the rows.
    least = np.float32(max(mass * (leaf_rows - 0.5) / (leaf.middle - leaf.start), 1e-3))
    for place in range(len(used)):
        a = b = c = left = zero
        for at in range(unsigned(tree.starts[place]), unsigned(tree.starts[place + 1] - 1)):
            a, b, c, left = a + bins[at, 0], b + bins[at, 1], c + bins[at, 2], left + bins[at, 3]
            d, e, f = all_a - a, all_b - b, all_c - c
            low, high = left + ridge, mass - left + ridge
            gain = (a * a + b * b + c * c) * high + (d * d + e * e + f * f) * low
            if (gain > best * low * high) & (min(left, mass - left) > least):
                best = gain / (low * high)
                leaf.column, leaf.code = used[place], signed(at) - tree.starts[place]
    leaf.gain = best - whole


@step
def _divide(rows: _Rows, leaves: Records, old: int, new: int) -> None:
    """Make a leaf's split. The side with fewer rows to learn from becomes the new leaf."""
    leaf, order, fitted = leaves[old], rows.order, len(rows.weights)
    start, end, column, code = leaf.start, leaf.end, narrow(leaf.column), leaf.code
    left, right, learning = signed(start), 0, 0
    for place in range(unsigned(start), unsigned(end)):
        row = order[place]
        above = signed(rows.codes[narrow(row), column] > code)
        order[unsigned(left)] = rows.spare[unsigned(right)] = row
        left, right, learning = left + 1 - above, right + above, learning + above * (row < fitted)
    for place in range(right):
        order[unsigned(left + place)] = rows.spare[place]
    middle = leaf.middle - learning
    low, high = (old, new) if learning < middle - start else (new, old)
    leaves[low].start, leaves[low].middle, leaves[low].end = start, middle, left
    leaves[high].start, leaves[high].middle, leaves[high].end = left, left + learning, end


@step
def _add_leaf(rows: _Rows, leaf: Any, sums: Singles, n_classes: int, rate: float) -> None:
    """Multiply the shares of a leaf's rows by the exponential of its Newton step."""
    width = rows.shares.shape[1]
    for at in range(0, width, _LANES):
        gradients = hessians = spread(np.float32(0), _LANES)
        for row in rows.order[leaf.start : leaf.middle]:
            shares, weight = load(rows.shares, row * width + at, _LANES), rows.weights[narrow(row)]
            gradients = gradients + (load(rows.wanted, row * width + at, _LANES) - shares) * weight
            hessians = hessians + (shares - shares * shares) * weight
        store(sums, at, gradients)
        store(sums, width + at, hessians)
    for label in range(n_classes):
        # All classes move at once, which the factor allows for.
        change = sums[0, label] / (sums[1, label] + _RIDGE) * (1 - 1 / n_classes)
        power = 1 + rate * min(max(change, -_LONGEST_STEP), _LONGEST_STEP) / 64
        for _ in range(6):
            power *= power
        sums[0, label], sums[2, label] = power, sums[2, label] + sums[1, label]
    for row in rows.order[leaf.start : leaf.end]:
        summed = spread(np.float32(0), _LANES)
        for at in range(0, width, _LANES):
            summed = summed + load(rows.shares, row * width + at, _LANES) * load(sums, at, _LANES)
        scale = np.float32(1) / total(summed)
        for at in range(0, width, _LANES):
            factors = load(sums, at, _LANES)  # 0 in the padding
            shares = load(rows.shares, row * width + at, _LANES) * scale
            store(
                rows.shares,
                row * width + at,
                where(shares > _LEAST_SHARE, shares, _LEAST_SHARE) * factors,
            )
