"""Measures of a model's answers, and how far they can be trusted."""

from typing import NamedTuple

import numpy as np

from ateam.dataset import Flags, Floats, Rows
from ateam.sampling import class_weights

_DEVIATIONS = 1.96  # of a 95% interval
_LEAST_PROBABILITY = 1e-15  # A probability of 0 would make the log loss infinite.


class Errors(NamedTuple):
    rmse: float
    mae: float
    r2: float | None  # None if all targets are equal


def errors_of(predicted: Floats, targets: Floats, weights: Floats) -> Errors:
    """Of numeric predictions: (rows,), or (draws, rows) for the mean over several."""
    errors, shares = predicted - targets, weights / weights.sum()
    square, size = (float(np.mean(np.sum(shares * e, axis=-1))) for e in (errors**2, abs(errors)))
    variance = np.sum(shares * (targets - np.sum(shares * targets)) ** 2)
    r2 = float(1 - square / variance) if np.ptp(targets[weights > 0]) else None
    return Errors(square**0.5, size, r2)


def row_shares(labels: Rows, weights: Floats, balanced: bool) -> Floats:
    """What each row counts for in the accuracy, or in the balanced accuracy. They sum to 1."""
    weights = class_weights(labels, balanced, weights)
    return weights / weights.sum()


def mean_and_noise(
    outcomes: np.ndarray, shares: Floats, groups: Rows | None
) -> tuple[float, float]:
    """The mean of the rows' outcomes, and half the width of its 95% interval.

    The rows of a group vary together. Two made-up rows, with outcomes 1 above and 1 below the
    mean, keep the interval honest where nearly all outcomes are equal.
    """
    mean = float(np.sum(shares * outcomes))
    deviations = shares * (outcomes - mean)
    if groups is not None:
        deviations = np.bincount(groups, deviations)
    return mean, _DEVIATIONS * float(np.sqrt(np.sum(deviations**2) + 2 * shares.max() ** 2))


def log_losses(probabilities: Floats, labels: Rows) -> Floats:
    """Minus the logarithm of each row's probability of its class, which the model may lack."""
    known = labels < probabilities.shape[1]
    given = known * probabilities[np.arange(len(labels)), labels * known]
    return -np.log(given.clip(_LEAST_PROBABILITY))


def alarms(truth: Flags, scores: np.ndarray, weights: Floats) -> tuple[Floats, Floats]:
    """The weights of the false and of the true alarms, as a threshold falls past each score.

    Both begin with 0. scikit-learn has these curves too, but takes a second to load.
    """
    order = np.argsort(-scores)
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    false, true = (np.append(0, np.cumsum((weights * w)[order])[ends]) for w in (~truth, truth))
    return false, true


def class_aucs(probabilities: np.ndarray, labels: Rows, weights: Floats) -> Floats:
    """The area under each class's ROC curve against the rest, or NaN if either has no rows."""
    areas = np.full(probabilities.shape[1], np.nan)
    present = np.flatnonzero(np.bincount(labels, weights))
    for label in present[present < len(areas)] if len(present) > 1 else ():
        false, true = alarms(labels == label, probabilities[:, label], weights)
        areas[label] = np.trapezoid(true / true[-1], false / false[-1])
    return areas


def mean_auc(probabilities: np.ndarray, labels: Rows, weights: Floats) -> float | None:
    """The mean of the `class_aucs` that there are."""
    areas = class_aucs(probabilities, labels, weights)
    return None if np.isnan(areas).all() else float(np.nanmean(areas))


def auc_noise(truth: Flags, scores: np.ndarray, weights: Floats, groups: Rows | None) -> float:
    """Half the width of the 95% interval of one class's AUC against the rest (DeLong's method)."""
    shares = row_shares(truth.astype(np.intp), weights, True)
    ranks = np.unique(scores, return_inverse=True)[1]
    true, false = (np.bincount(ranks, 2 * shares * side) for side in (truth, ~truth))
    # For each row, the share of the other side's rows with which it stands in the right order.
    below, above = np.cumsum(false) - false / 2, 1 - np.cumsum(true) + true / 2
    return mean_and_noise(2 * np.where(truth, below[ranks], above[ranks]), shares, groups)[1]
