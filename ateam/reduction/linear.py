"""How each row pulls on a linear model.

A linear model on the kept rows is near the one on all rows when the kept rows' pulls cancel. That
is a sum, so teams in different regions can each balance their own part of it.
"""

import numpy as np
from scipy.special import softmax

from ateam.dataset import Floats, Ints, Singles

_MOST_PARAMETERS = 128  # With more, a few hundred rows cannot balance them.
_NEWTON_STEPS = 6
_FITTED_ROWS = 4000


def linear_pulls(
    features: Singles, labels: Ints, odds: Floats, keep: int, rng: np.random.Generator
) -> Singles:
    """(rows, parameters): gradients of logistic regression, in units of its Hessian's root.

    The model is fitted on rows drawn by `odds`, with the usual ridge for `keep` standardised rows.
    """
    outputs, width = labels.max(), features.shape[1] + 1
    if not 0 < outputs * width <= _MOST_PARAMETERS:
        return np.empty((len(labels), 0), np.float32)
    design = np.column_stack([features * np.sqrt(2 * width), np.ones(len(labels))])
    fitted = rng.choice(len(labels), _FITTED_ROWS, p=odds / odds.sum())
    parameters, ridge = np.zeros((outputs, width)), np.eye(outputs * width) / keep
    marks, some = np.eye(outputs + 1)[labels, 1:], design[fitted]
    blocks = np.kron(np.eye(outputs), np.ones((width, width)))
    for _ in range(_NEWTON_STEPS):
        shares = _shares(some, parameters)
        roots, weighted = _outer(np.sqrt(shares), some), _outer(shares, some)
        hessian = (blocks * (roots.T @ roots) - weighted.T @ weighted) / _FITTED_ROWS + ridge
        slope = _outer(marks[fitted] - shares, some).mean(axis=0) - ridge @ parameters.ravel()
        parameters += np.linalg.solve(hessian, slope).reshape(outputs, width)
    whitening = np.linalg.inv(np.linalg.cholesky(hessian)).T / np.sqrt(outputs * width)
    return (_outer(marks - _shares(design, parameters), design) @ whitening).astype(np.float32)


def _shares(design: Floats, parameters: Floats) -> Floats:
    """Those of all classes but the first, whose score is 0."""
    return softmax(np.pad(design @ parameters.T, ((0, 0), (1, 0))), axis=1)[:, 1:]


def _outer(factors: Floats, design: Floats) -> Floats:
    return (factors[:, :, None] * design[:, None, :]).reshape(len(design), -1)
