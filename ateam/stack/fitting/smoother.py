"""Kernel ridge regression on the classes. It finds smooth borders from fewer rows than trees do."""

import numpy as np
from scipy.special import log_softmax

from ateam.dataset import Dataset, Floats, Singles
from ateam.reduction.geometry import distance_features

_STEEPNESS = 2.0  # of the Gaussian kernel, where two random rows are about 1 apart
_RIDGES = 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0
_SHARPNESSES = 1.5, 2.0, 3.0, 4.0, 5.5, 7.0, 9.0, 12.0  # that turn the regression into scores


def smoothed(data: Dataset, weights: Floats, asked: Floats, rng: np.random.Generator) -> Floats:
    """Log shares (asked rows, classes). Leaving out one row at a time chooses the settings."""
    count, roots = len(weights), np.sqrt(weights / weights.mean())[:, None]
    features = distance_features(np.vstack([data.values, asked]), data.arity, count, rng)
    own, marks = features[:count], np.eye(data.n_classes)[data.labels]
    priors = np.average(marks, axis=0, weights=weights)
    values, vectors = np.linalg.eigh(roots * _likeness(own, own) * roots.T)
    spectrum = vectors.T @ (roots * (marks - priors))

    def fit(ridge: float) -> tuple[Floats, Floats]:
        """Each row's coefficients, and its weighted errors when it is left out."""
        shrunk = vectors / (values + ridge)
        coefficients = shrunk @ spectrum
        return coefficients, coefficients / (shrunk * vectors).sum(axis=1, keepdims=True)

    coefficients, errors = min(map(fit, _RIDGES), key=lambda found: np.square(found[1]).sum())
    unseen = marks - errors / roots
    sharpness = max(
        _SHARPNESSES, key=lambda s: weights @ (marks * log_softmax(s * unseen, axis=1)).sum(axis=1)
    )
    answers = _likeness(features[count:], own) @ (roots * coefficients).astype(np.float32) + priors
    return log_softmax(sharpness * answers, axis=1)


def _likeness(rows: Singles, others: Singles) -> Singles:
    squares = np.square(rows).sum(axis=1)[:, None] + np.square(others).sum(axis=1)
    return np.exp(-_STEEPNESS * (squares - 2 * rows @ others.T).clip(0))
