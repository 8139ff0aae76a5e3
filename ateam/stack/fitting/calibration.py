"""Checking on out-of-fold scores whether a model is too bold or too timid, and mending that."""

import numpy as np

from ateam.dataset import Floats, Singles
from ateam.objectives.losses import LOSSES
from ateam.stack.fitting.draft import Draft

_FACTORS = np.geomspace(0.6, 1 / 0.6, 21)
_DOUBT = 0.1  # the spread of the factor's logarithm, before the rows are seen
_MOST_CELLS = 200_000


def best_factor(loss: int, scores: Floats, targets: Singles, weights: Floats) -> float:
    """By which to multiply the votes. With few rows it stays near 1."""
    step = 1 + scores.size // _MOST_CELLS
    # A sum over a row's few outputs is far quicker if each output's column is in one piece.
    scores, targets = np.asfortranarray(scores[::step]), np.asfortranarray(targets[::step])
    weights = weights[::step]

    def penalised(factor: float) -> float:
        scaled = factor * scores
        scaled += _shift(loss, scaled, targets, weights)
        return weights @ LOSSES[loss].losses(scaled, targets) + (np.log(factor) / _DOUBT) ** 2 / 2

    return float(min(_FACTORS, key=penalised))


def calibrated(
    draft: Draft, factor: float, loss: int, scores: Floats, targets: Singles, weights: Floats
) -> Draft:
    """With its votes times the factor, and the right mean on the rows that have those scores."""
    votes = draft.votes.copy()
    votes["value"] *= factor
    votes["value"][votes["node"] == 0] += _shift(loss, factor * scores, targets, weights)
    return draft._replace(votes=votes)


def _shift(loss: int, scores: Floats, targets: Singles, weights: Floats) -> Floats:
    """What to add to the scores so that they are right on the whole."""
    objective, shift = LOSSES[loss], np.zeros(scores.shape[1])
    for _ in range(6):
        shift += objective.correction(scores + shift, targets, weights)
    return shift
