"""The absolute error, whose best prediction is the median. Its corner is slightly rounded."""

import numpy as np

from ateam.compiled.jit import step
from ateam.compiled.lanes import block
from ateam.compiled.vectors import Vector, root, store
from ateam.dataset import Floats, Singles
from ateam.objectives.derivatives import Derivatives

_CORNER = 0.03  # its half-width, where a typical error is 1


def baseline(targets: Floats, weights: Floats) -> Floats:
    return np.quantile(targets, 0.5, axis=0, weights=weights, method="inverted_cdf")


def link(scores: Floats) -> Floats:
    return scores


def correction(scores: Floats, targets: Floats, weights: Floats) -> Floats:
    return baseline(targets - scores, weights)


def losses(scores: Floats, targets: Floats) -> Floats:
    return np.abs(scores - targets)[:, 0]


@step
def derive(targets: Singles, weights: Vector, at: Derivatives) -> Vector:
    error = block(at.scores, 0) - block(targets, 0)
    size = root(error * error + _CORNER * _CORNER)
    store(at.gradients, 0, error / size * weights)
    # The true curvature is 0 almost everywhere. With this one, a Newton step covers a large error.
    store(at.hessians, 0, weights / (size + 0.5))
    return size
