"""Sequential forward search: the order in which trees lower an ensemble's error the most."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.jit import kernel, step
from ateam.dataset import Dataset, Floats, Ints, Singles
from ateam.ensembles.interface import TreeEnsemble

_VOTES = 8_000_000  # trees times rows times classes; beyond that, a sample of the rows serves
_FEWEST_ROWS = 100


class Ranking(NamedTuple):
    order: Ints  # (trees,)
    errors: Floats  # (trees,): of the first 1, 2, ... trees of that order

    def best(self, n_trees: int | None = None) -> list[int]:
        """The first so many trees, or else the fewest that have the least error."""
        return self.order[: n_trees or int(self.errors.argmin()) + 1].tolist()


def forward_search(
    ensemble: TreeEnsemble, data: Dataset, seen: np.ndarray | None = None
) -> Ranking:
    """Rank the trees on some rows. A tree has no vote on those that `seen` (trees, rows) flags."""
    n_trees = ensemble.n_trees
    size = max(_FEWEST_ROWS, _VOTES // (n_trees * len(ensemble.base)))
    rows = np.sort(np.random.default_rng(0).permutation(len(data.labels))[:size])
    data = data.take(rows)
    votes = np.empty((n_trees, len(ensemble.base), len(rows)), np.float32)
    for tree in range(n_trees):
        votes[tree] = ensemble.tree_scores(tree, data.values).T
    if ensemble.boosted:
        votes -= votes.mean(axis=2, keepdims=True)
    if data.targets is not None:
        residuals = data.targets - ensemble.scores(data.values).mean()
        return _rank_by_squares(votes[:, 0], residuals)
    if seen is not None:
        votes *= ~seen[:, None, rows]
    # From here on, a vote is a class's lead over the row's true one.
    votes -= votes[:, data.labels, np.arange(len(rows))][:, None]
    base = ensemble.base
    if ensemble.boosted:  # A tree that is left out leaves its mean behind.
        base = ensemble.scores(data.values).mean(axis=0)
    leads = (base[:, None] - base[data.labels]).astype(np.float32)
    leads[data.labels, np.arange(len(rows))] = -np.inf
    ranking = Ranking(np.arange(n_trees, dtype=np.int32), np.empty(n_trees))
    _rank(votes, leads, np.empty(len(rows), np.float32), ranking)
    return ranking


def _rank_by_squares(votes: Singles, residuals: Floats) -> Ranking:
    """For a numeric target, whose error is the mean square of the residuals."""
    left, order, errors = list(range(len(votes))), [], []
    while left:
        squares = np.mean((residuals - votes[left]) ** 2, axis=1)
        order.append(left.pop(squares.argmin()))
        errors.append(squares.min())
        residuals = residuals - votes[order[-1]]
    return Ranking(np.array(order, np.int32), np.array(errors))


@kernel
def _rank(votes: Singles, leads: Singles, worst: Singles, ranking: Ranking) -> None:
    order, errors = ranking
    for taken in range(len(order)):
        errors[taken] = np.inf
        for place in range(taken, len(order)):
            error = _error(votes[order[place]], leads, worst)
            if error < errors[taken]:
                errors[taken], order[taken], order[place] = error, order[place], order[taken]
        for label in range(len(leads)):
            for row in range(len(worst)):
                leads[label, row] += votes[order[taken], label, row]


@step
def _error(votes: Singles, leads: Singles, worst: Singles) -> float:
    """The share of rows that are wrong with one more tree. A tie, or no vote, counts half."""
    for row in range(len(worst)):
        worst[row] = -np.inf
    for label in range(len(leads)):
        for row in range(len(worst)):
            lead = leads[label, row] + votes[label, row]
            worst[row] = lead if lead > worst[row] else worst[row]
    halves = 0
    for row in range(len(worst)):
        halves += (worst[row] > 0) + (worst[row] >= 0)
    return halves / (2 * len(worst))
