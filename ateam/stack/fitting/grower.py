"""Growing one tree against the stack's errors."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.bits import narrow, signed
from ateam.compiled.jit import step
from ateam.compiled.pinning import pinned_kernel
from ateam.compiled.vectors import load, spread, total
from ateam.dataset import Floats, Ints, Rows, Singles
from ateam.stack.fitting.axes import Cells
from ateam.stack.fitting.errors import BAND, LANES, add_errors, clear_errors, sum_errors
from ateam.stack.fitting.splitting import Bench, Task, move, propose
from ateam.stack.fitting.tree import (
    Routing,
    Tree,
    hand_down,
    project,
    route,
    send_down,
    span_of,
    start_at,
)
from ateam.stack.fitting.votes import Votes, best_odds, settle_votes

_HOPE = 2  # A split that loses the price of so many numbers may still have children that pay.
_UNASKED = np.inf  # in place of the gain of a leaf whose split is still to be proposed


class _Growth(NamedTuple):
    prototypes: Routing
    scoring: Routing
    trial: Routing  # for sending a node's rows down one side
    leaves: Ints  # (2, rows): where each row would end up, below and above a split
    wishes: Singles  # (rows,)
    sides: Singles  # the odds of a new split's two leaves
    gains: Floats  # (nodes,): of the split that each leaf could make


def judge(tree: Tree, cells: Cells, rows: Ints, errors: Singles, price: float) -> Votes:
    """A tree's best votes for some rows, beside which their errors stand."""
    sums = sum_errors(errors, route(tree, cells, rows), len(tree.nodes))
    return settle_votes(tree.nodes, sums, price)


class Grower:
    """Grows, moves and judges the trees of one task. It changes no tree that it is given."""

    def __init__(self, task: Task) -> None:
        self.task, (n_rows, *shape) = task, task.errors.shape
        self._scoring = np.arange(task.candidates, n_rows, dtype=np.int32)
        self._bench, self._room = Bench.sized(task), 2 * task.most_splits + 1
        self._growth = _Growth(
            Routing.sized(n_rows, self._room),
            Routing.sized(n_rows, self._room),
            Routing.sized(n_rows, self._room),
            np.zeros((2, n_rows), np.int32),
            np.empty(n_rows, np.float32),
            np.empty((2, *shape), np.float32),
            np.empty(self._room),
        )

    @property
    def evaluations(self) -> int:
        """The splits that were tried on scoring rows so far."""
        return self._bench.evaluations.item()

    def judge(self, tree: Tree) -> Votes:
        """The tree's best votes on the scoring rows, and what they gain."""
        task = self.task
        return judge(tree, task.cells, self._scoring, task.errors[task.candidates :], task.price)

    def grow(
        self, tree: Tree, leaves: Rows, prototypes: Ints, rng: np.random.Generator, moving: bool
    ) -> Tree:
        """Split the given leaves and their children, best first, for as long as there is room.

        If `moving`, each new split is moved to fit the scoring rows before its children are split.
        """
        return self._develop(tree, self._growth.sides[:0], leaves, prototypes, rng, moving)

    def move_splits(self, tree: Tree, odds: Singles, rng: np.random.Generator) -> Tree:
        """From the root down, move each split to send rows to leaves whose odds suit them."""
        return self._develop(tree, odds, np.empty(0, np.intp), self._scoring[:0], rng, True)

    def _develop(
        self,
        tree: Tree,
        odds: Singles,
        leaves: Rows,
        prototypes: Ints,
        rng: np.random.Generator,
        moving: bool,
    ) -> Tree:
        growth, grown, own = self._growth, tree.head(self._room), prototypes.astype(np.int32)
        growth.gains.fill(-np.inf)
        growth.gains[leaves], self._bench.random[0] = _UNASKED, rng.integers(1 << 62)
        rows = own, self._scoring
        size = _develop(self.task, self._bench, growth, grown, len(tree.nodes), odds, *rows, moving)
        return Tree(grown.nodes[:size], grown.sets[:size])


@pinned_kernel
def _develop(
    task: Task,
    bench: Bench,
    growth: _Growth,
    tree: Tree,
    size: int,
    odds: Singles,
    prototypes: Ints,
    scoring: Ints,
    moving: bool,
) -> int:
    """Pass rows down the first `size` nodes, then grow on. Returns the new count of nodes.

    The old splits are moved on the way if there are `odds` for their leaves.
    """
    start_at(0, prototypes, growth.prototypes)
    start_at(0, scoring, growth.scoring)
    for index in range(size):
        if tree.nodes[index].first:
            if len(odds):
                _wish_by_subtrees(task, growth, tree, index, odds)
                move(
                    task,
                    bench,
                    tree,
                    index,
                    growth.scoring.rows[span_of(growth.scoring, index)],
                    growth.wishes,
                )
            _hand_down(task, growth, tree, index)
    while size < len(tree.nodes):
        best = 0
        for leaf in range(size):
            if growth.gains[leaf] == _UNASKED:
                own, rows = (
                    growth.prototypes.rows[span_of(growth.prototypes, leaf)],
                    growth.scoring.rows[span_of(growth.scoring, leaf)],
                )
                growth.gains[leaf] = propose(task, bench, tree, leaf, own, rows)
            best = leaf if growth.gains[leaf] > growth.gains[best] else best
        if growth.gains[best] <= -_HOPE * task.price:
            break
        if moving and tree.nodes[best].terms:
            _wish_by_new_leaves(task, growth, tree, best)
            move(
                task,
                bench,
                tree,
                best,
                growth.scoring.rows[span_of(growth.scoring, best)],
                growth.wishes,
            )
        tree.nodes[best].first, growth.gains[best] = size, -np.inf
        growth.gains[size] = growth.gains[size + 1] = _UNASKED
        _hand_down(task, growth, tree, best)
        size += 2
    return size


@step
def _hand_down(task: Task, growth: _Growth, tree: Tree, index: int) -> None:
    hand_down(tree, index, task.cells, growth.prototypes)
    hand_down(tree, index, task.cells, growth.scoring)


@step
def _wish_by_subtrees(task: Task, growth: _Growth, tree: Tree, index: int, odds: Singles) -> None:
    rows = growth.scoring.rows[span_of(growth.scoring, index)]
    for side in range(2):
        top = tree.nodes[index].first + side
        send_down(tree, top, task.cells, rows, growth.trial, growth.leaves[side])
    for i in range(len(rows)):
        below, above = growth.leaves[0, narrow(rows[i])], growth.leaves[1, narrow(rows[i])]
        growth.wishes[i] = _wish(task.errors, rows[i], odds, below, above)


@step
def _wish_by_new_leaves(task: Task, growth: _Growth, tree: Tree, index: int) -> None:
    rows, sides, sums = (
        growth.scoring.rows[span_of(growth.scoring, index)],
        growth.sides,
        growth.trial.sums,
    )
    project(tree, index, task.cells, rows, sums)
    clear_errors(sides, 2)
    threshold = tree.nodes[index].threshold
    for i in range(len(rows)):
        add_errors(task.errors, rows[i], sides, signed(sums[i] > threshold))
    for side in range(2):
        for band in range(sides.shape[1]):
            for lane in range(LANES):
                odds = best_odds(sides, side, band, lane)
                sides[side, band, 0, lane], sides[side, band, 1, lane] = odds, 1 / odds
    for i in range(len(rows)):
        growth.wishes[i] = _wish(task.errors, rows[i], sides, 0, 1)


@step
def _wish(errors: Singles, row: int, odds: Singles, below: int, above: int) -> float:
    """What a row gains in the leaf `above` over the leaf `below`."""
    width, sums = errors.shape[1] * BAND, spread(np.float32(0), BAND)
    for at in range(0, width, BAND):
        change = load(odds, below * width + at, BAND) - load(odds, above * width + at, BAND)
        sums = sums + change * load(errors, signed(row) * width + at, BAND)
    return total(sums) / 2
