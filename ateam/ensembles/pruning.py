"""Fewer trees for a fitted ensemble: forward search chooses them, and their vote is refitted."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from ateam.dataset import Dataset, Floats
from ateam.ensembles.forward_search import forward_search
from ateam.ensembles.importances import shuffled_importances
from ateam.published.voting.ensemble import Ensemble
from ateam.stack.model.ensemble import VOTE, SparseEnsemble

Either = TypeVar("Either", Ensemble, SparseEnsemble)

_MOST_SCORES = 8_000_000  # trees times rows times classes; beyond that, a sample of the rows serves
_HOLD = 1.0  # how firmly a tree's weight is held near 1, against the summed loss


def prune_trees(
    ensemble: Either, data: Dataset, weights: Floats | None = None, n_trees: int | None = None
) -> tuple[Either, list[int]]:
    """The smaller ensemble, and the places of its trees in the old one.

    Learned votes counted on the trees that are gone. So each remaining tree gets a new weight, and
    each class a new base, by logistic regression on the rows.
    """
    if ensemble.n_trees == 0:
        return ensemble, []
    trees = forward_search(ensemble, data).best(n_trees)
    if not ensemble.logits:
        return ensemble.subset(trees), trees
    trees, most = sorted(trees), max(100, _MOST_SCORES // (len(trees) * data.n_classes))
    rows = np.random.default_rng(0).permutation(len(data.labels))[:most]
    smaller, weights = (
        ensemble.subset(trees),
        np.ones(len(rows)) if weights is None else weights[rows],
    )
    factors, shifts = _fit_weights(smaller, data.take(rows), weights / weights.mean())
    if isinstance(smaller, Ensemble):
        pairs = zip(smaller.members, factors, strict=True)
        members = [m._replace(votes=m.votes * factor + shifts / len(trees)) for m, factor in pairs]
        return Ensemble(members, logits=True), trees
    votes = smaller.votes[smaller.votes["node"] > 0]
    votes["value"] *= factors[smaller.tree_of_splits[(votes["node"] - 1) // 2]]
    base = smaller.base + shifts
    roots = np.array([(0, label, vote) for label, vote in enumerate(base - base[0])], VOTE)
    votes = np.concatenate([roots, votes])
    smaller = replace(smaller, votes=votes[votes["value"] != 0])
    importances = shuffled_importances(smaller, data, None, np.random.default_rng(0))
    return replace(smaller, importances=importances), trees


def _fit_weights(
    ensemble: Ensemble | SparseEnsemble, data: Dataset, weights: Floats
) -> tuple[Floats, Floats]:
    """A factor for each tree's votes, and a shift for each class."""
    from scipy.optimize import minimize  # It takes as long to load as a small search to run.
    from scipy.special import log_softmax

    scores = np.array([ensemble.tree_scores(tree, data.values) for tree in range(ensemble.n_trees)])
    means, truth = scores.mean(axis=1), np.eye(data.n_classes)[data.labels]
    scores -= means[:, None]  # Without their means, the factors hardly affect the shifts.
    start = np.concatenate([np.ones(len(scores)), np.log(weights @ truth + 1) - ensemble.base])

    def loss(point: Floats) -> tuple[float, Floats]:
        factors, shifts = np.split(point, [len(scores)])
        logs = log_softmax(np.tensordot(factors, scores, 1) + ensemble.base + shifts, axis=1)
        slopes, moved = (np.exp(logs) - truth) * weights[:, None], point - start
        value = -weights @ (logs * truth).sum(axis=1) + _HOLD / 2 * moved @ moved
        return value, np.concatenate(
            [np.tensordot(scores, slopes), slopes.sum(axis=0)]
        ) + _HOLD * moved

    factors, shifts = np.split(minimize(loss, start, jac=True, method="L-BFGS-B").x, [len(scores)])
    return factors, shifts - factors @ means
