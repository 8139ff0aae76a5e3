"""Each column's contribution to a row's scores.

A row starts with the mean scores of the training rows, the base. Each split on its way changes the
scores that it can expect, and the change goes to the columns that the split tests (Saabas's
method). So the base and the contributions add up to the row's scores.
"""

import numpy as np

from ateam.dataset import Floats, Rows
from ateam.ensembles.interface import TreeEnsemble


def contributions(ensemble: TreeEnsemble, values: Floats) -> Floats:
    """(rows, 1 + columns, classes): the base, then each column's contribution.

    Before a softmax, each is given less its mean over the classes, which changes no probability.
    Otherwise a class that wins because others are voted down would have nothing to show.

    A numeric target has the shape (rows, 2 + columns, 1). The last is what clipping to the range of
    the training targets adds, so that they add up to the prediction.
    """
    parts = ensemble.score_parts(values)
    if ensemble.prediction_range:
        scores = ensemble.scores(values)[:, None]
        return np.concatenate([parts, scores.clip(*ensemble.prediction_range) - scores], axis=1)
    if ensemble.logits:
        parts -= parts.mean(axis=2, keepdims=True)
    return parts


def term_shares(pushes: Floats, features: Rows) -> Floats:
    """Divide a split's change among its feature's terms, (rows, terms), into shares that sum to 1.

    A push is how far a term is from its mean, towards the side that the row took. A term that
    pushed the other way gets a negative share. Dividing the pushes by their sum would do that too,
    but gives huge shares where they cancel. `features` numbers each term's, in rising order.
    """
    sizes, counts = np.abs(pushes), np.bincount(features)
    total, net = (
        np.add.reduceat(x, np.cumsum(counts) - counts, axis=1)[:, features] for x in (sizes, pushes)
    )
    scale = np.where(total > 0, total, 1)
    return np.where(total > 0, (pushes + (1 - net / scale) * sizes) / scale, 1 / counts[features])
