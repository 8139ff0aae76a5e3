"""Measures of a model's answers, and how far they can be trusted."""

import numpy as np

from ateam.dataset import Flags, Floats, Rows

_DEVIATIONS = 1.96  # of a 95% interval
_LEAST_SHARE = 1e-15  # A probability of 0 would make the log loss infinite.


def row_shares(labels: Rows, weights: Floats, balanced: bool) -> Floats:
    """What each row counts for in the accuracy, or in the balanced accuracy. They sum to 1."""
    if balanced:
        weights = weights / np.maximum(np.bincount(labels, weights), 1e-300)[labels]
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


def log_losses(shares: Floats, labels: Rows) -> Floats:
    """Minus the logarithm of each row's probability of its class, which the model may lack."""
    known = labels < shares.shape[1]
    return -np.log((known * shares[np.arange(len(labels)), labels * known]).clip(_LEAST_SHARE))


def alarms(truth: Flags, scores: np.ndarray, weights: Floats) -> tuple[Floats, Floats]:
    """The weights of the false and of the true alarms, as a threshold falls past each score.

    Both begin with 0. scikit-learn has these curves too, but takes a second to load.
    """
    order = np.argsort(-scores)
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    false, true = (np.append(0, np.cumsum((weights * w)[order])[ends]) for w in (~truth, truth))
    return false, true


def class_aucs(shares: np.ndarray, labels: Rows, weights: Floats) -> Floats:
    """The area under each class's ROC curve against the rest, or NaN if either has no rows."""
    areas = np.full(shares.shape[1], np.nan)
    present = np.flatnonzero(np.bincount(labels, weights))
    for label in present[present < len(areas)] if len(present) > 1 else ():
        false, true = alarms(labels == label, shares[:, label], weights)
        areas[label] = np.trapezoid(true / true[-1], false / false[-1])
    return areas


def mean_auc(shares: np.ndarray, labels: Rows, weights: Floats) -> float | None:
    """The mean of the `class_aucs` that there are."""
    areas = class_aucs(shares, labels, weights)
    return None if np.isnan(areas).all() else float(np.nanmean(areas))
