"""Growing one tree against the stack's errors.

The prototypes that reach a node propose its split: a few columns, and directions fitted to their
errors. The scoring rows that reach it choose among those, and place the cut.
"""

import heapq
from typing import NamedTuple

import numpy as np

from ateam.compiled.bits import narrow, signed
from ateam.compiled.pinning import pinned_kernel
from ateam.compiled.vectors import load, spread, total
from ateam.dataset import Floats, Ints, Rows, Singles
from ateam.stack.axes import Cells
from ateam.stack.cuts import Scratch, cut_by_errors, cut_by_wishes
from ateam.stack.directions import Aim, aim_at_errors, aim_at_wishes, fit_directions
from ateam.stack.errors import BAND, PRIOR, sum_errors
from ateam.stack.tree import Tree, margins, route
from ateam.stack.votes import Votes, settle_votes

_PROPOSED_COLUMNS = 4
_FEWEST_ROWS = 8  # from which a direction is fitted
_AIMING_ROWS = 512  # to which one direction is fitted, at most
_PROPOSING_ROWS = 512  # of the prototypes, that compare the columns
_HOPE = 2  # A split that loses the price of so many numbers may still have children that pay.


class Task(NamedTuple):
    """What one tree is grown from. The candidates for prototypes come before the scoring rows."""

    cells: Cells
    errors: Singles
    candidates: int
    offers: Tree  # the splits on one column, and on features that the model has already paid for
    mixed: Ints  # the axes from which directions are made
    price: float  # of one number
    doubt: float  # a further charge for each number of a new direction, which might fit noise
    most_splits: int


class Grower:
    """Grows, moves and judges the trees of one task. It changes no tree that it is given."""

    def __init__(self, task: Task) -> None:
        self.task, (n_rows, n_bands, *_) = task, task.errors.shape
        self.scoring = np.arange(task.candidates, n_rows, dtype=np.int32)
        self.evaluations = 0  # the splits that were tried on scoring rows
        self._work = Scratch.sized(n_rows, n_bands, task.offers.sets.shape[1])
        self._aim = Aim.sized(_AIMING_ROWS)
        self._leaves, self._other_leaves = np.zeros((2, n_rows), np.int32)

    def rows_by_node(self, tree: Tree, rows: Ints) -> list[Ints]:
        """Those of some rows that reach each node."""
        ordered, spans = route(tree, 0, self.task.cells, rows, self._leaves)
        return [ordered[start:end] for start, end in spans.tolist()]

    def judge(self, tree: Tree) -> Votes:
        """The tree's best votes on the scoring rows, and what they gain."""
        route(tree, 0, self.task.cells, self.scoring, self._leaves)
        sums = sum_errors(self.task.errors, self.scoring, self._leaves, len(tree.nodes))
        return settle_votes(tree.nodes, sums, self.task.price)

    def grow(
        self, tree: Tree, leaves: Rows, prototypes: Ints, rng: np.random.Generator, moving: bool
    ) -> Tree:
        """Split the given leaves and their children, best first, for as long as there is room.

        If `moving`, each new split is moved to fit the scoring rows before its children are split.
        """
        size, room = len(tree.nodes), 2 * self.task.most_splits + 1
        reaching = self.rows_by_node(tree, prototypes), self.rows_by_node(tree, self.scoring)
        waiting = [(leaf, reaching[0][leaf], reaching[1][leaf]) for leaf in leaves.tolist()]
        tree = tree.head(room)
        offered: list[tuple[float, int, Tree, Ints, Ints]] = []
        while size < room:
            for leaf, own, rows in waiting:
                gain, split = self._propose(own, rows, rng)
                if gain > -_HOPE * self.task.price:
                    heapq.heappush(offered, (-gain, leaf, split, own, rows))
            if not offered:
                break
            _, node, split, own, rows = heapq.heappop(offered)
            above = self._above(split, rows)
            if moving:
                self._leaves[rows] = above
                sums = sum_errors(self.task.errors, rows, self._leaves, 2) + np.float32(PRIOR)
                odds = np.sqrt(sums[:, :, ::-1] / sums)
                self._leaves[rows], self._other_leaves[rows] = 0, 1
                split = self._moved(split, rows, self._wishes(rows, odds), rng)
                above = self._above(split, rows)
            tree.nodes[node], tree.sets[node] = split.nodes[0], split.sets[0]
            tree.nodes["first"][node], own_above = size, self._above(split, own)
            waiting = [
                (size, own[~own_above], rows[~above]),
                (size + 1, own[own_above], rows[above]),
            ]
            size += 2
        return tree.head(size)

    def move_splits(self, tree: Tree, rng: np.random.Generator) -> Tree:
        """From the root down, move each split so that rows reach the leaves that suit them best."""
        cells, odds, reaching = self.task.cells, self.judge(tree).odds, {0: self.scoring}
        tree = tree.head(len(tree.nodes))
        for node in tree.splits.tolist():
            rows, first, split = (
                reaching.pop(node),
                int(tree.nodes["first"][node]),
                tree.take([node]),
            )
            if split.nodes["terms"][0]:
                route(tree, first, cells, rows, self._leaves)
                route(tree, first + 1, cells, rows, self._other_leaves)
                split = self._moved(split, rows, self._wishes(rows, odds), rng)
                tree.nodes[node], tree.nodes["first"][node] = split.nodes[0], first
            above = self._above(split, rows)
            reaching[first], reaching[first + 1] = rows[~above], rows[above]
        return tree

    def _above(self, split: Tree, rows: Ints) -> np.ndarray:
        return margins(split, 0, self.task.cells, rows) > 0

    def _propose(
        self, prototypes: Ints, rows: Ints, rng: np.random.Generator
    ) -> tuple[float, Tree]:
        """The best split of a leaf, and what it gains less its price."""
        task = self.task
        offers = task.offers.head(len(task.offers.nodes))
        if len(rows) < 2 or len(offers.nodes) == 0:
            return -np.inf, offers
        if len(offers.nodes) > _PROPOSED_COLUMNS:
            some = prototypes[:: 1 + len(prototypes) // _PROPOSING_ROWS].copy()
            # Where the prototypes cannot tell the columns apart, chance decides.
            gains = np.maximum(self._cut(offers, some), 0) + 1e-6 * rng.random(len(offers.nodes))
            offers = offers.take(np.argsort(-gains, kind="stable")[:_PROPOSED_COLUMNS])
        if len(prototypes) >= _FEWEST_ROWS:
            sums = np.zeros_like(task.errors[:1])
            count = aim_at_errors(task.errors, prototypes, rng.random(), sums, self._aim)
            directions = fit_directions(task.cells.axes, task.mixed, self._aim, count)
            offers = offers.followed_by(directions[1::2])
        gains = self._cut(offers, rows)
        self.evaluations += len(gains)
        best = int(gains.argmax())
        return gains[best], offers.take([best])

    def _cut(self, offers: Tree, rows: Ints) -> Floats:
        task, gains = self.task, np.empty(len(offers.nodes))
        cut_by_errors(offers, task.cells, rows, task.errors, task.price, self._work, gains)
        return gains - self._charges(offers)

    def _charges(self, offers: Tree) -> Floats:
        """What each split must gain to be worth making."""
        costs, summing = offers.nodes["cost"], offers.nodes["terms"] > 0
        return self.task.price * costs + self.task.doubt * (costs - 2) * summing

    def _wishes(self, rows: Ints, odds: Singles) -> Singles:
        """What each row gains in its leaf of `_other_leaves` over that of `_leaves`."""
        wishes = np.empty(len(rows), np.float32)
        _compare_leaves(self.task.errors, rows, self._leaves, self._other_leaves, odds, wishes)
        return wishes

    def _moved(self, split: Tree, rows: Ints, wishes: Singles, rng: np.random.Generator) -> Tree:
        """The split with a new cut or direction, if that grants the rows' wishes to be above it."""
        task = self.task
        if split.nodes["terms"][0] == 0 or len(rows) < _FEWEST_ROWS:
            return split
        distances = margins(split, 0, task.cells, rows)
        granted = (wishes * (distances > 0)).sum(dtype=np.float64) - self._charges(split)[0]
        count = aim_at_wishes(
            rows, distances, wishes, 2.0 ** int(3 * rng.random()), rng.random(), self._aim
        )
        offers = split.followed_by(fit_directions(task.cells.axes, task.mixed, self._aim, count))
        gains = np.empty(len(offers.nodes))
        cut_by_wishes(offers, task.cells, rows, wishes, self._work, gains)
        gains -= self._charges(offers)
        self.evaluations += len(gains)
        return offers.take([int(gains.argmax())]) if gains.max() > granted else split


@pinned_kernel
def _compare_leaves(
    errors: Singles, rows: Ints, these: Ints, others: Ints, odds: Singles, gains: Singles
) -> None:
    width = errors.shape[1] * BAND
    for i in range(len(rows)):
        row, sums = narrow(rows[i]), spread(np.float32(0), BAND)
        for at in range(0, width, BAND):
            change = load(odds, these[row] * width + at, BAND)
            change = change - load(odds, others[row] * width + at, BAND)
            sums = sums + change * load(errors, signed(row) * width + at, BAND)
        gains[i] = total(sums) / 2
