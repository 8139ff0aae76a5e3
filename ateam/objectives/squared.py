"""Half the squared error, whose best prediction is the mean."""

import numpy as np

from ateam.compiled.jit import step
from ateam.compiled.lanes import block
from ateam.compiled.vectors import Vector, store
from ateam.dataset import Floats, Singles
from ateam.objectives.derivatives import Derivatives


def baseline(targets: Floats, weights: Floats) -> Floats:
    return np.average(targets, axis=0, weights=weights)


def link(scores: Floats) -> Floats:
    return scores


def correction(scores: Floats, targets: Floats, weights: Floats) -> Floats:
    return baseline(targets - scores, weights)


def losses(scores: Floats, targets: Floats) -> Floats:
    return np.square(scores - targets)[:, 0] / 2


@step
def derive(targets: Singles, weights: Vector, at: Derivatives) -> Vector:
    error = block(at.scores, 0) - block(targets, 0)
    store(at.gradients, 0, error * weights)
    store(at.hessians, 0, weights)
    return error * error * 0.5
