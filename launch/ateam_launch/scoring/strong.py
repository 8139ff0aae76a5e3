"""The strong baseline: what a user would fit on all rows, cut to about two seconds of one core.

Counts set the budget, not the clock, so that a seed fixes the result.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ateam.dataset import Dataset, Floats
from ateam.published.trees.arrays import FULL_GROWN, Tree
from ateam.published.trees.growing import grow_tree
from ateam.published.trees.presorting import presort
from ateam.published.trees.sampled import grow_sampled_tree
from ateam.published.voting.ensemble import Ensemble
from ateam.sampling import stratified_sample
from ateam_launch.scoring.boosted import MOST_CATEGORIES, BoostedBaseline

_FEWEST_TREES, _MOST_TREES = 20, 100  # of the forest; rounds of boosting
_FEWEST_ROWS = 1000
_LEEWAY = 1.25  # A table that is only so much over the budget is still taken whole.
_FOREST_WORK = 1.8e6  # rows times trees, with 16 columns and few classes
_BOOSTING_WORK = 1.2e7  # likewise
# A forest is as good on smaller tables, much quicker with more classes, and better on rare ones.
_FEWEST_BOOSTED_ROWS, _MOST_BOOSTED_CLASSES = 5000, 4
_FEWEST_BOOSTED_CLASS_ROWS = 200


class Strong(NamedTuple):
    title: str
    rows: int
    size: int
    outputs: Floats  # for the test rows: probabilities, or one column of predictions

    def balanced(self, class_sizes: np.ndarray) -> "Strong":
        """As if all classes were equally common.

        If a rare class's rows were given more weight instead, the trees would only memorise them.
        """
        odds = self.outputs / np.where(class_sizes > 0, class_sizes, np.inf)
        return self._replace(outputs=odds / odds.sum(axis=1, keepdims=True))


def strong_model(
    train: Dataset,
    weights: Floats,
    tests: Floats,
    least_rows: int,
    budget: float,
    rng: np.random.Generator,
    median: bool = False,
) -> Strong:
    """Boosted trees or a forest, on all rows or as many as `budget` allows: 1 is the usual."""
    (rows, columns), n_classes = train.values.shape, train.n_classes
    numeric = train.targets is not None
    boosted = numeric or (
        budget * rows >= _FEWEST_BOOSTED_ROWS
        and n_classes <= _MOST_BOOSTED_CLASSES
        and np.bincount(train.labels).min() >= _FEWEST_BOOSTED_CLASS_ROWS
        and train.arity.max() <= MOST_CATEGORIES
    )
    if boosted:
        work = (
            _BOOSTING_WORK / (1 if numeric or n_classes == 2 else n_classes) / (0.5 + columns / 32)
        )
    else:
        work = _FOREST_WORK / (math.sqrt(max(1, columns / 16)) + n_classes / 60)
        work *= 2 if _is_plain(train) else 1
    if not weights.all():
        train, weights = train.take(np.flatnonzero(weights)), weights[weights > 0]
    count = max(int(budget * work / _FEWEST_TREES), least_rows, _FEWEST_ROWS)
    if _LEEWAY * count < len(weights):
        some = stratified_sample(train.labels, count, rng)
        train, weights = train.take(some), weights[some]
    trees = int(np.clip(budget * work / len(weights), _FEWEST_TREES, _MOST_TREES))
    if not boosted:
        return _random_forest(train, weights, tests, trees, rng)
    model = BoostedBaseline(train, weights, trees, int(rng.integers(2**32)), median)
    return Strong("Boosted trees", len(weights), model.size, model.outputs(tests))


def _random_forest(
    train: Dataset, weights: Floats, tests: Floats, trees: int, rng: np.random.Generator
) -> Strong:
    """Each tree votes and is dropped, since a forest for many classes takes gigabytes."""
    grow, (rows, columns) = _tree_grower(train), train.values.shape
    # A tenth of a tree's vote goes to all classes by their shares, so that none is ruled out.
    priors = np.bincount(train.labels, weights, train.n_classes) / weights.sum()
    votes, size = np.tile(0.1 * priors, (len(tests), 1)), 0
    for _ in range(trees):
        counts = rng.multinomial(rows, weights / weights.sum()).astype(float)
        alone = Ensemble.of_tree(grow(counts, int(rng.integers(2**62))), columns)
        votes += alone.scores(tests)
        size += alone.size
    return Strong(f"A forest of {trees} trees", rows, size, votes / (trees + 0.1))


def _is_plain(train: Dataset) -> bool:
    """Without categories and gaps, trees can try a sample of the cuts, in half the time."""
    return not (train.arity.any() or np.isnan(train.values).any())


def _tree_grower(train: Dataset) -> Callable[[Floats, int], Tree]:
    """What grows a tree from the rows' counts and a seed."""
    tried = math.isqrt(len(train.arity))
    if not _is_plain(train):
        options = FULL_GROWN._replace(tried_columns=tried * (len(train.arity) > 1))
        return partial(grow_tree, presort(train), options)
    return lambda counts, seed: grow_sampled_tree(
        train.take(np.flatnonzero(counts)), counts[counts > 0], tried, seed
    )
