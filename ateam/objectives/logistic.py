"""The log loss of two classes. The one score is the log-odds of the second class."""

import numpy as np

from ateam.compiled.jit import step
from ateam.compiled.lanes import block, exp, filled, larger, log, magnitude
from ateam.compiled.vectors import Vector, store, where
from ateam.dataset import Floats, Singles
from ateam.objectives.derivatives import Derivatives


def baseline(targets: Floats, weights: Floats) -> Floats:
    share = np.average(targets, axis=0, weights=weights).clip(1e-9, 1 - 1e-9)
    return np.log(share / (1 - share))


def link(scores: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -scores))


def correction(scores: Floats, targets: Floats, weights: Floats) -> Floats:
    return baseline(targets, weights) - baseline(link(scores), weights)


def losses(scores: Floats, targets: Floats) -> Floats:
    return (np.logaddexp(0, scores) - targets * scores)[:, 0]


@step
def derive(targets: Singles, weights: Vector, at: Derivatives) -> Vector:
    score, target = block(at.scores, 0), block(targets, 0)
    odds = exp(magnitude(score) * -1)  # of the less likely class
    likelier = filled(1) / (odds + 1)
    store(at.gradients, 0, (where(score > 0, likelier, odds * likelier) - target) * weights)
    store(at.hessians, 0, odds * likelier * likelier * weights)
    return log(odds + 1) + larger(score, filled(0)) - target * score
