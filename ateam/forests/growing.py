"""The one loop that grows every forest."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from ateam.dataset import Dataset, Floats, Ints
from ateam.ensembles.ensemble import Ensemble, Member
from ateam.ensembles.forward_search import Ranking, forward_search
from ateam.forests.designs import Design
from ateam.sampling import stratified_sample
from ateam.spaces.basis import fit_basis
from ateam.spaces.space import plain_space
from ateam.trees.arrays import FULL_GROWN
from ateam.trees.growing import grow_tree
from ateam.trees.presorting import presort

IN_BAG = -1  # in `verdicts`: the tree trained on the row
_BATCH = 8  # Trees between reweightings. It is fixed, so that threads cannot change the result.
_FLOOR = 0.5  # Every row keeps this weight, even if all trees get it right.


class Forest(NamedTuple):
    """The trees, and what they say of the training rows that they did not see."""

    ensemble: Ensemble
    verdicts: np.ndarray  # (trees, rows): each tree's class for each row, or IN_BAG
    scores: Floats  # (rows, classes): the summed out-of-bag votes

    def out_of_bag(self, labels: Ints) -> tuple[float, float] | None:
        """The accuracy of the forest and the mean one of its trees, if any row was left out."""
        asked = self.scores.any(axis=1)
        if not asked.any():
            return None
        forest = np.mean(self.scores[asked].argmax(axis=1) == labels[asked])
        trees = np.sum(self.verdicts == labels) / np.sum(self.verdicts != IN_BAG)
        return float(forest), float(trees)

    def rank(self, data: Dataset) -> Ranking:
        """Forward search on the out-of-bag rows of the training table."""
        return forward_search(self.ensemble, data, self.verdicts == IN_BAG)


def grow_forest(data: Dataset, design: Design, n_trees: int, seed: int, threads: int) -> Forest:
    """Grow the trees. Each has a generator of its own, and they are taken up in order."""
    n_rows, members = len(data.labels), list[Member]()
    grow = _Grower(data, design, seed)
    verdicts = np.full((n_trees, n_rows if design.bootstrap else 0), IN_BAG, np.int16)
    scores, asked, right = np.zeros((n_rows, data.n_classes)), np.zeros(n_rows), np.zeros(n_rows)
    batch = _BATCH if design.reweight else n_trees
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, n_trees, batch):
            weights = _FLOOR + 1 - right / np.maximum(asked, 1)
            numbers = range(start, min(start + batch, n_trees))
            for member, rows, votes in pool.map(partial(grow, weights / weights.sum()), numbers):
                verdicts[len(members), rows] = classes = votes.argmax(axis=1)
                members.append(member)
                scores[rows] += votes
                asked[rows] += 1
                right[rows] += classes == data.labels[rows]
    return Forest(Ensemble(members), verdicts, scores)


def grow_ranked_forest(
    data: Dataset, design: Design, n_trees: int, seed: int, threads: int
) -> tuple[Ensemble, Ranking]:
    """A forest, ranked on out-of-bag rows or, with no bootstrap, on rows that are set aside."""
    if design.bootstrap:
        forest = grow_forest(data, design, n_trees, seed, threads)
        return forest.ensemble, forest.rank(data)
    rows = stratified_sample(data.labels, len(data.labels) * 3 // 4, np.random.default_rng(seed))
    aside = np.setdiff1d(np.arange(len(data.labels)), rows)
    ensemble = grow_forest(data.take(rows), design, n_trees, seed, threads).ensemble
    return ensemble, forward_search(ensemble, data.take(aside) if len(aside) else data)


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
        options = FULL_GROWN._replace(tried_columns=tried if tried < space.size else 0)
        tree = grow_tree(table, options, counts.astype(float), seed=int(rng.integers(2**62)))
        member = Member(space, tree, tree.shares).trimmed()
        if len(left_out) == 0:
            return member, left_out, np.empty((0, data.n_classes))
        return member, left_out, Ensemble([member]).scores(data.values[left_out])
