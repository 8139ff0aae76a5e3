"""The one loop that grows every forest."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from ateam.dataset import Dataset, Floats, Ints, Rows
from ateam.ensembles.forward_search import Ranking, forward_search
from ateam.published.forests.designs import Design
from ateam.published.spaces.basis import fit_basis
from ateam.published.spaces.space import plain_space
from ateam.published.trees.arrays import FULL_GROWN, Presorted, Tree
from ateam.published.trees.growing import grow_tree
from ateam.published.trees.presorting import presort
from ateam.published.trees.sampled import grow_sampled_tree
from ateam.published.voting.ensemble import Ensemble, Member
from ateam.sampling import stratified_sample

IN_BAG = -1  # in `verdicts`: the tree trained on the row
_BATCH = 8  # Trees between reweightings. It is fixed, so that threads cannot change the result.
_LIGHTEST = 1e-20  # A row's least weight beside the heaviest, so that float32 holds it.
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


def grow_forest(
    data: Dataset,
    design: Design,
    n_trees: int,
    seed: int,
    threads: int,
    weights: Floats | None = None,
) -> Forest:
    """Grow the trees. Each has a generator of its own, and they are taken up in order.

    With a bootstrap, `weights` are the rows' odds of being drawn. Rows of weight 0 reach no tree.
    """
    n_rows, members = len(data.labels), list[Member]()
    weights = np.ones(n_rows) if weights is None else _around_one(weights)
    grow = _Grower(data, design, seed, np.flatnonzero(weights))
    verdicts = np.full((n_trees, n_rows if design.bootstrap else 0), IN_BAG, np.int16)
    scores, asked, right = np.zeros((n_rows, data.n_classes)), np.zeros(n_rows), np.zeros(n_rows)
    batch = _BATCH if design.reweight else n_trees
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, n_trees, batch):
            hardness = _FLOOR + 1 - right / np.maximum(asked, 1) if design.reweight else 1
            numbers = range(start, min(start + batch, n_trees))
            for member, rows, votes in pool.map(partial(grow, weights * hardness), numbers):
                verdicts[len(members), rows] = classes = votes.argmax(axis=1)
                members.append(member)
                scores[rows] += votes
                asked[rows] += 1
                right[rows] += classes == data.labels[rows]
    return Forest(Ensemble(members), verdicts, scores)


def grow_ranked_forest(
    data: Dataset,
    design: Design,
    n_trees: int,
    seed: int,
    threads: int,
    weights: Floats | None = None,
) -> tuple[Ensemble, Ranking]:
    """A forest, ranked on out-of-bag rows or, with no bootstrap, on rows that are set aside.

    The weights must be above 0. They shape the trees, and play no part in the ranking.
    """
    if design.bootstrap:
        forest = grow_forest(data, design, n_trees, seed, threads, weights)
        return forest.ensemble, forest.rank(data)
    rows = stratified_sample(data.labels, len(data.labels) * 3 // 4, np.random.default_rng(seed))
    aside = np.setdiff1d(np.arange(len(data.labels)), rows)
    weights = None if weights is None else weights[rows]
    ensemble = grow_forest(data.take(rows), design, n_trees, seed, threads, weights).ensemble
    return ensemble, forward_search(ensemble, data.take(aside) if len(aside) else data)


def _around_one(weights: Floats) -> Floats:
    """Weights in the same proportions, of which those above 0 average 1."""
    relative = np.where(weights > 0, np.maximum(weights / weights.max(), _LIGHTEST), 0)
    return relative * (np.count_nonzero(relative) / relative.sum())


class _Grower:
    """Grows the tree of a given number. Threads may call it at once."""

    def __init__(self, data: Dataset, design: Design, seed: int, counted: Rows) -> None:
        self.data, self.design, self.seed, self.n_draws = data, design, seed, len(counted)
        if design.draw_space:
            self.basis = fit_basis(_taken(data, counted), np.random.default_rng(seed))
        else:
            self.table = presort(data)

    def __call__(self, weights: Floats, number: int) -> tuple[Member, np.ndarray, Floats]:
        """The tree, the rows that its bootstrap left out, and its votes on those."""
        data, design = self.data, self.design
        rng = np.random.default_rng([self.seed, 1, number])
        left_out = np.empty(0, np.intp)
        if design.bootstrap:
            weights = rng.multinomial(self.n_draws, weights / weights.sum()).astype(float)
            left_out = np.flatnonzero(weights == 0)
        if design.draw_space:
            space, bag = design.draw_space(self.basis, rng), np.flatnonzero(weights)
            tree = self._grow(space.apply(_taken(data, bag)), weights[bag], rng)
        else:
            space = plain_space(np.arange(len(data.arity)))
            tree = self._grow(self.table, weights, rng)
        member = Member(space, tree, tree.probabilities)
        if len(left_out) == 0:
            return member, left_out, np.empty((0, data.n_classes))
        return member, left_out, Ensemble([member]).scores(data.values[left_out])

    def _grow(self, table: Dataset | Presorted, weights: Floats, rng: np.random.Generator) -> Tree:
        design, n_features, seed = self.design, len(table.arity), int(rng.integers(2**62))
        tried = design.count_tried(n_features) if design.count_tried else n_features
        # A column of very many categories is not rotated, and needs C4.5's splits.
        if design.sample_cuts and isinstance(table, Dataset) and not table.arity.any():
            return grow_sampled_tree(table, weights, tried, seed)
        options = FULL_GROWN._replace(tried_columns=tried if tried < n_features else 0)
        return grow_tree(table, options, weights, seed)


def _taken(data: Dataset, rows: Rows) -> Dataset:
    """Some distinct rows in rising order, with no copy if they are all."""
    return data if len(rows) == len(data.labels) else data.take(rows)
