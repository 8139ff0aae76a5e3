"""Fewer trees for a fitted ensemble: forward search chooses them, and their vote is refitted."""

import numpy as np

from ateam.dataset import Dataset, Floats
from ateam.ensembles.forward_search import forward_search
from ateam.ensembles.interface import TreeEnsemble

_MOST_SCORES = 8_000_000  # trees times rows times classes; beyond that, a sample of the rows serves
_RIDGE = 1.0  # the penalty on a tree's weight for leaving 1, against the summed loss


def prune_trees(
    ensemble: TreeEnsemble, data: Dataset, weights: Floats | None = None, n_trees: int | None = None
) -> tuple[TreeEnsemble, list[int]]:
    """The smaller ensemble, and the places of its trees in the old one.

    Learned votes counted on the trees that are gone. So each remaining tree gets a new weight, and
    each score a new base, by logistic regression on the rows, or least squares for a number.
    """
    if ensemble.n_trees == 0:
        return ensemble, []
    trees = forward_search(ensemble, data).best(n_trees)
    if not ensemble.logits:
        return ensemble.subset(trees), trees
    trees, most = sorted(trees), max(100, _MOST_SCORES // (len(trees) * len(ensemble.base)))
    rows = np.random.default_rng(0).permutation(len(data.labels))[:most]
    smaller = ensemble.subset(trees)
    weights = np.ones(len(rows)) if weights is None else weights[rows]
    factors, shifts = _fit_weights(smaller, data.take(rows), weights / weights.mean())
    return smaller.reweighted(factors, shifts, data.values), trees


def _fit_weights(ensemble: TreeEnsemble, data: Dataset, weights: Floats) -> tuple[Floats, Floats]:
    """A factor for each tree's votes, and a shift for each score.

    No factor is negative, so a tree that rises with a column still does. That bound, and one
    factor for all classes, set this fit apart from an ordinary logistic regression.
    """
    from scipy.optimize import minimize  # It takes as long to load as a small search to run.
    from scipy.special import log_softmax

    scores = np.array([ensemble.tree_scores(tree, data.values) for tree in range(ensemble.n_trees)])
    means = scores.mean(axis=1)
    if data.targets is None:
        truth, centre, unit = np.eye(data.n_classes)[data.labels], 0.0, 1.0
        intercepts = np.log(weights @ truth + 1)
    else:
        centre, unit = np.average(data.targets, weights=weights), data.targets.std() or 1.0
        truth, intercepts = (data.targets[:, None] - centre) / unit, np.zeros(1)
    scores = (scores - means[:, None]) / unit  # Without their means, they hardly move the shifts.
    start = np.concatenate([np.ones(len(scores)), intercepts])

    def loss(point: Floats) -> tuple[float, Floats]:
        sums = np.tensordot(point[: len(scores)], scores, 1) + point[len(scores) :]
        if data.targets is None:
            logs = log_softmax(sums, axis=1)
            losses, errors = -logs * truth, np.exp(logs) - truth
        else:
            losses, errors = (sums - truth) ** 2 / 2, sums - truth
        slopes, moved = errors * weights[:, None], point - start
        gradient = np.concatenate([np.tensordot(scores, slopes), slopes.sum(axis=0)])
        return weights @ losses.sum(axis=1) + _RIDGE / 2 * moved @ moved, gradient + _RIDGE * moved

    bounds = [(0, None)] * len(scores) + [(None, None)] * len(intercepts)
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    factors, intercepts = np.split(best, [len(scores)])
    return factors, centre + unit * intercepts - ensemble.base - factors @ means
