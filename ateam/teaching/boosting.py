"""Gradient boosting in which each tree serves all classes, or a numeric target.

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
from ateam.teaching.trees import NODE, leaf_values, set_leaf, set_node

_LANES = 8  # outputs that are handled as one vector
_MIXTURES, _SUMS = 3, 4  # A histogram's bin holds the mixtures' sums, then that of the hessians.
_MOST_COLUMNS = 48  # that one tree looks at
_LONGEST_STEP = 3.0  # of a class's score
_LEAST_PROBABILITY = 1e-9
_LEAF = np.dtype(
    [
        ("start", "i4"),  # of its rows in `order`
        ("middle", "i4"),  # where those begin that have no say in the splits
        ("end", "i4"),
        ("node", "i4"),
        ("column", "i4"),  # of its best split
        ("cut", "i4"),
        ("gain", "f4"),
    ]
)


class TreeShape(NamedTuple):
    leaves: int  # at most
    leaf_rows: float  # about the fewest in a leaf
    ridge: float  # is added to a leaf's hessians
    row_share: float = 1.0  # that chooses a tree's splits. All rows set its values.


class Stage(NamedTuple):
    """Some trees in a row."""

    nodes: Records  # (trees, nodes)
    values: Singles  # (trees, leaves, padded outputs)


class BoostedTrees(NamedTuple):
    """Its scores are a numeric target's predictions, or logarithms of odds of the classes."""

    start: Singles  # (outputs,)
    stages: list[Stage]

    def scores(self, codes: Bytes) -> Singles:
        """(rows, outputs)"""
        return self._sum(self.stages, codes) + self.start

    def last_scores(self, codes: Bytes) -> Singles:
        """What the last stage adds to them."""
        return self._sum(self.stages[-1:], codes)

    def _sum(self, stages: list[Stage], codes: Bytes) -> Singles:
        sums = np.zeros((len(codes), -(-len(self.start) // _LANES) * _LANES), np.float32)
        for stage in stages:
            _add_values(leaf_values(stage.nodes, codes), stage.values, sums)
        return sums[:, : len(self.start)]


class _Rows(NamedTuple):
    codes: Bytes  # (rows, columns)
    predictions: Singles  # (rows, outputs padded to whole vectors): probabilities, or numbers
    targets: Singles  # likewise
    weights: Singles  # (rows,)
    sketch: Singles  # (rows, _SUMS)
    order: Ints  # (rows,): sorted by leaf
    spare: Ints  # scratch, as long
    outputs: int  # 1 for a numeric target


class _Tree(NamedTuple):
    leaves: Records  # of _LEAF
    histograms: Singles  # (leaves, the bins of all used columns, _SUMS)
    starts: Ints  # (used columns + 1,): of each one's bins
    mixtures: Singles  # (_MIXTURES, padded outputs)
    sums: Singles  # (3, padded outputs): a leaf's gradients and hessians, and all rows' hessians
    gains: Floats  # (columns,): of all splits so far
    shape: TreeShape


class _Draws(NamedTuple):
    """What is random about each tree."""

    columns: Ints  # (trees, used columns)
    turns: Ints  # (trees, outputs): a permutation
    signs: Floats  # (trees, outputs)
    first_rows: Ints  # (trees,): from which its share of the shuffled rows runs


class Booster:
    """Adds trees to its `model`. A numeric target must be of about unit size.

    A weight of 1 is one row of evidence.
    """

    def __init__(
        self, table: Binned, weights: Floats, shape: TreeShape, rng: np.random.Generator
    ) -> None:
        (rows, columns), order = table.codes.shape, rng.permutation(len(weights))
        table, weights, self._rng = table.take(order), weights[order], rng
        outputs = max(2, table.n_classes) if table.targets is None else 1
        targets = np.zeros((rows, -(-outputs // _LANES) * _LANES), np.float32)
        if table.targets is None:
            targets[np.arange(rows), table.labels] = 1
            width = targets.shape[1]
            sums = np.bincount(table.labels, weights, width) + 0.5 * (np.arange(width) < outputs)
            start = sums / sums.sum()
            scores = np.log(start[:outputs])
        else:
            targets[:, 0], start = table.targets, np.zeros(_LANES)
            scores = start[:1] = (weights * table.targets).mean(keepdims=True)
        self._rows = _Rows(
            table.codes,
            np.tile(start.astype(np.float32), (rows, 1)),
            targets,
            weights.astype(np.float32),
            np.empty((rows, _SUMS), np.float32),
            np.empty(rows, np.int32),
            np.empty(rows, np.int32),
            outputs,
        )
        self._bins = table.codes.max(axis=0).astype(np.int32) + 1
        self._used = min(columns, _MOST_COLUMNS, max(columns // 2, 5))
        self._tree = _Tree(
            np.empty(shape.leaves, _LEAF),
            np.empty((shape.leaves, np.sort(self._bins)[-self._used :].sum(), _SUMS), np.float32),
            np.zeros(self._used + 1, np.int32),
            np.empty((_MIXTURES, len(start)), np.float32),
            np.tile(np.float32(rows * np.abs(start)), (3, 1)),
            np.zeros(columns),
            TreeShape(int(shape.leaves), *map(float, shape[1:])),
        )
        self.model = BoostedTrees(scores.astype(np.float32), [])

    @property
    def gains(self) -> Floats:
        """How much each column's splits have gained."""
        return self._tree.gains

    def add_trees(self, count: int, learning_rate: float) -> None:
        rng, (rows, width), leaves = self._rng, self._rows.targets.shape, len(self._tree.leaves)
        columns, turns = (
            rng.permuted(np.tile(np.arange(size, dtype=np.int32), (count, 1)), axis=1)
            for size in (len(self._bins), self._rows.outputs)
        )
        signs, firsts = rng.choice([-1.0, 1.0], turns.shape), rng.integers(rows, size=count)
        draws = _Draws(np.sort(columns[:, : self._used]), turns, signs, firsts.astype(np.int32))
        stage = Stage(
            np.zeros((count, 2 * leaves), NODE), np.zeros((count, leaves, width), np.float32)
        )
        _boost(self._rows, self._tree, self._bins, draws, stage, float(learning_rate))
        self.model.stages.append(stage)


@kernel
def _add_values(leaves: Ints, values: Singles, sums: Singles) -> None:
    most_leaves, width = values.shape[1:]
    for row in range(len(sums)):
        for at in range(0, width, _LANES):
            summed = load(sums, row * width + at, _LANES)
            for tree in range(len(leaves)):
                leaf = tree * most_leaves + leaves[tree, row]
                summed += load(values, leaf * width + at, _LANES)
            store(sums, row * width + at, summed)


@kernel
def _boost(
    rows: _Rows, tree: _Tree, bins: Ints, draws: _Draws, stage: Stage, learning_rate: float
) -> None:
    for number in range(len(stage.nodes)):
        used, nodes = draws.columns[number], stage.nodes[number]
        for place in range(len(used)):
            tree.starts[place + 1] = tree.starts[place] + bins[used[place]]
        for place in range(len(rows.order)):
            row = draws.first_rows[number] + place
            rows.order[place] = row if row < len(rows.order) else row - len(rows.order)
        _mix_classes(tree, draws.turns[number], draws.signs[number])
        for leaf in range(_grow(rows, tree, used, nodes)):
            set_leaf(nodes, tree.leaves[leaf].node, leaf)
            _sum_leaf(rows, tree.leaves[leaf], tree.sums)
            _add_leaf(rows, tree.leaves[leaf], tree, stage.values[number, leaf], learning_rate)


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
def _sketch(rows: _Rows, count: int, mixtures: Singles) -> None:
    """Mix the gradients of the first rows in `order`."""
    width = rows.targets.shape[1]
    for row in rows.order[:count]:
        a = b = c = mass = spread(np.float32(0), _LANES)
        for at in range(0, width, _LANES):
            predicted = load(rows.predictions, signed(row) * width + at, _LANES)
            gradients = load(rows.targets, signed(row) * width + at, _LANES) - predicted
            a = a + gradients * load(mixtures, at, _LANES)
            b = b + gradients * load(mixtures, width + at, _LANES)
            c = c + gradients * load(mixtures, 2 * width + at, _LANES)
            mass = mass + (predicted - predicted * predicted)
        sketch, weight = rows.sketch[narrow(row)], rows.weights[narrow(row)]
        sketch[0], sketch[1], sketch[2] = total(a) * weight, total(b) * weight, total(c) * weight
        sketch[3] = weight if rows.outputs == 1 else total(mass) * weight * np.float32(0.5)


@step
def _grow(rows: _Rows, tree: _Tree, used: Ints, nodes: Records) -> int:
    """Split the leaf that gains most, again and again. Returns the count of leaves."""
    leaves, count, old, root = tree.leaves, 1, 0, tree.leaves[0]
    root.start, root.end, root.node = 0, len(rows.order), 0
    root.middle = np.ceil(tree.shape.row_share * root.end)
    _sketch(rows, root.middle, tree.mixtures)
    while count < len(leaves):
        _fill_histogram(rows, tree, used, count - 1, old)
        for leaf in range(old, count, max(1, count - 1 - old)):  # the two halves, or the root
            _choose_split(tree, used, leaf)
        for leaf in range(count):
            old = leaf if leaves[leaf].gain > leaves[old].gain else old
        best = leaves[old]
        if best.gain <= 0:
            break
        tree.gains[best.column] += best.gain
        set_node(nodes, best.node, 2 * count - 1, best.column, best.cut)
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
def _choose_split(tree: _Tree, used: Ints, index: int) -> None:
    bins, leaf, ridge = tree.histograms[index], tree.leaves[index], np.float32(tree.shape.ridge)
    leaf.gain, zero, leaf_rows = 0, np.float32(0), tree.shape.leaf_rows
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
                leaf.column, leaf.cut = used[place], signed(at) - tree.starts[place]
    leaf.gain = best - whole


@step
def _divide(rows: _Rows, leaves: Records, old: int, new: int) -> None:
    """Make a leaf's split. The side with fewer rows that choose splits becomes the new leaf."""
    leaf, order = leaves[old], rows.order
    start, end, column, cut = leaf.start, leaf.end, narrow(leaf.column), leaf.cut
    left, right, choosing, middle = signed(start), 0, 0, unsigned(leaf.middle)
    for place in range(unsigned(start), unsigned(end)):
        row = order[place]
        above = signed(rows.codes[narrow(row), column] > cut)
        order[unsigned(left)] = rows.spare[unsigned(right)] = row
        left, right, choosing = left + 1 - above, right + above, choosing + above * (place < middle)
    for place in range(right):
        order[unsigned(left + place)] = rows.spare[place]
    rest = leaf.middle - choosing
    low, high = (leaf, leaves[new]) if choosing < rest - start else (leaves[new], leaf)
    low.start, low.middle, low.end, low.node = start, rest, left, 2 * new - 1
    high.start, high.middle, high.end, high.node = left, left + choosing, end, 2 * new


@step
def _sum_leaf(rows: _Rows, leaf: Any, sums: Singles) -> None:
    """Put a leaf's gradients and hessians into the first two lines of `sums`."""
    width = rows.targets.shape[1]
    for at in range(0, width, _LANES):
        gradients = hessians = spread(np.float32(0), _LANES)
        for row in rows.order[leaf.start : leaf.end]:
            place, weight = signed(row) * width + at, rows.weights[narrow(row)]
            predicted = load(rows.predictions, place, _LANES)
            gradients = gradients + (load(rows.targets, place, _LANES) - predicted) * weight
            if rows.outputs == 1:
                hessians = hessians + weight
            else:
                hessians = hessians + (predicted - predicted * predicted) * weight
        store(sums, at, gradients)
        store(sums, width + at, hessians)


@step
def _add_leaf(rows: _Rows, leaf: Any, tree: _Tree, values: Singles, learning_rate: float) -> None:
    """Set a leaf's values by Newton's step, and bring its rows' predictions up to date."""
    width, sums, ridge = rows.targets.shape[1], tree.sums, tree.shape.ridge
    if rows.outputs == 1:
        values[0] = learning_rate * sums[0, 0] / (sums[1, 0] + ridge)
        for row in rows.order[leaf.start : leaf.end]:
            rows.predictions[narrow(row), 0] += values[0]
        return
    for label in range(rows.outputs):
        # All classes move at once, which the factor allows for.
        change = sums[0, label] / (sums[1, label] + ridge) * (1 - 1 / rows.outputs)
        values[label] = learning_rate * min(max(change, -_LONGEST_STEP), _LONGEST_STEP)
        power = 1 + values[label] / 1024.0
        for _ in range(10):
            power *= power
        sums[0, label], sums[2, label] = power, sums[2, label] + sums[1, label]
    for row in rows.order[leaf.start : leaf.end]:
        summed, first = spread(np.float32(0), _LANES), signed(row) * width
        for at in range(0, width, _LANES):
            summed = summed + load(rows.predictions, first + at, _LANES) * load(sums, at, _LANES)
        scale = np.float32(1) / total(summed)
        for at in range(0, width, _LANES):
            old = load(rows.predictions, first + at, _LANES) * scale
            old = where(old > _LEAST_PROBABILITY, old, _LEAST_PROBABILITY)
            store(rows.predictions, first + at, old * load(sums, at, _LANES))  # 0 in the padding
