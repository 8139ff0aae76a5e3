"""The one loop that grows every forest."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from ateam.dataset import Dataset, Floats
from ateam.ensemble import Ensemble, Member
from ateam.spaces.basis import Basis, fit_basis
from ateam.spaces.space import Space, plain_space
from ateam.trees.growing import grow_tree
from ateam.trees.layout import TreeOptions
from ateam.trees.presorting import presort

IN_BAG = -1  # in `verdicts`: the tree trained on the row
_BATCH = 8  # Trees between reweightings. It is fixed, so that threads cannot change the result.
_FLOOR = 0.5  # Every row keeps this weight, even if all trees get it right.


class Design(NamedTuple):
    """What tells one kind of forest from another."""

    options: TreeOptions
    draw_space: Callable[[Basis, np.random.Generator], Space] | None = None  # else the columns
    count_tried: Callable[[int], int] | None = None  # of so many features at a node, else all
    bootstrap: bool = False
    reweight: bool = False  # Draw more often the rows that the trees so far get wrong.


class Forest(NamedTuple):
    """The trees, and what they say of the training rows that they did not see."""

    members: list[Member]
    verdicts: np.ndarray  # (trees, rows): each tree's class for each row, or IN_BAG
    scores: Floats  # (rows, classes): the summed out-of-bag votes


def grow_forest(data: Dataset, design: Design, n_trees: int, seed: int, threads: int) -> Forest:
    """Grow the trees. Each has a generator of its own, and they are taken up in order."""
    n_rows = len(data.labels)
    grow = _Grower(data, design, seed)
    verdicts = np.full((n_trees, n_rows), IN_BAG, np.int16)
    forest = Forest([], verdicts, np.zeros((n_rows, data.n_classes)))
    asked, right = np.zeros(n_rows), np.zeros(n_rows)
    batch = _BATCH if design.reweight else n_trees
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, n_trees, batch):
            weights = _FLOOR + 1 - right / np.maximum(asked, 1)
            numbers = range(start, min(start + batch, n_trees))
            for member, rows, votes in pool.map(partial(grow, weights / weights.sum()), numbers):
                verdicts[len(forest.members), rows] = classes = votes.argmax(axis=1)
                forest.members.append(member)
                forest.scores[rows] += votes
                asked[rows] += 1
                right[rows] += classes == data.labels[rows]
    return forest


class _Grower:
    """Grows the tree of a given number. Threads may call it at once."""

    def __init__(self, data: Dataset, design: Design, seed: int) -> None:
        self.data, self.design, self.seed = data, design, seed
        if design.draw_space:
            self.basis = fit_basis(data, np.random.default_rng(seed))
        else:
            self.table = presort(data)

    def __call__(self, chances: Floats, number: int) -> tuple[Member, np.ndarray, Floats]:
        """The tree, the rows that it left out, and its votes on those."""
        data, design, n_rows = self.data, self.design, len(chances)
        rng = np.random.default_rng([self.seed, 1, number])
        counts = rng.multinomial(n_rows, chances) if design.bootstrap else np.ones(n_rows)
        left_out = np.flatnonzero(counts == 0)
        if design.draw_space:
            space, bag = design.draw_space(self.basis, rng), np.flatnonzero(counts)
            table = presort(space.apply(data.take(bag) if len(left_out) else data))
            counts = counts[bag]
        else:
            space, table = plain_space(np.arange(len(data.arity))), self.table
        tried = design.count_tried(space.size) if design.count_tried else 0
        options = design.options._replace(tried_columns=tried if tried < space.size else 0)
        tree = grow_tree(table, options, counts, seed=int(rng.integers(2**62)))
        member = Member(space, tree, tree.shares).trimmed()
        if len(left_out) == 0:
            return member, left_out, np.empty((0, data.n_classes))
        return member, left_out, Ensemble([member]).scores(data.values[left_out])
