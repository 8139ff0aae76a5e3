"""Each column's contribution to a row's scores.

A row starts with the mean scores of the training rows, the base. Each split on its way changes the
scores that it can expect, and the change goes to the columns that the split tests (Saabas's
method). So the base and the contributions add up to the row's scores.
"""

import numpy as np

from ateam.compiled.jit import kernel, step
from ateam.dataset import Floats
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


@step
def divide_change(pushes: Floats) -> None:
    """Turn the pushes of a feature's terms into their shares of a split's change, which sum to 1.

    A push is how far a term is from its mean, towards the side that the row took. A term that
    pushed the other way gets a negative share. Dividing the pushes by their sum would do that too,
    but gives huge shares where they cancel.
    """
    total = net = 0.0
    for push in pushes:
        total += abs(push)
        net += push
    for term in range(len(pushes)):
        share = (pushes[term] + (1 - net / total) * abs(pushes[term])) / total
        pushes[term] = share if total > 0 else 1 / len(pushes)


def term_shares(pushes: Floats) -> Floats:
    """`divide_change` for each row of (rows, terms), in a copy."""
    shares = np.array(pushes, np.float64, order="C")
    _divide_rows(shares)
    return shares


@kernel
def _divide_rows(pushes: Floats) -> None:
    for row in range(len(pushes)):
        divide_change(pushes[row])
