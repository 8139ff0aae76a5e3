"""The log loss of several classes, with one score for each."""

import numpy as np

from ateam.compiled.jit import step
from ateam.compiled.lanes import LANES, block, exp, filled, larger, log
from ateam.compiled.vectors import Vector, store
from ateam.dataset import Floats, Singles
from ateam.objectives.derivatives import Derivatives


def baseline(targets: Floats, weights: Floats) -> Floats:
    return np.log(np.average(targets, axis=0, weights=weights).clip(1e-9))


def link(scores: Floats) -> Floats:
    """The plain softmax. `derive` has its own, in lanes that every machine rounds alike."""
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def correction(scores: Floats, targets: Floats, weights: Floats) -> Floats:
    return baseline(targets, weights) - baseline(link(scores), weights)


def losses(scores: Floats, targets: Floats) -> Floats:
    return -(targets * np.log(link(scores) + 1e-300)).sum(axis=1)


@step
def derive(targets: Singles, weights: Vector, at: Derivatives) -> Vector:
    top, powers, loss = block(at.scores, 0), filled(0), filled(0)
    for output in range(1, len(targets)):
        top = larger(top, block(at.scores, output))
    for output in range(len(targets)):
        score = block(at.scores, output) - top
        loss = loss - block(targets, output) * score
        power = exp(score)
        powers += power
        store(at.hessians, LANES * output, power)
    scale = filled(1) / powers
    for output in range(len(targets)):
        probability = block(at.hessians, output) * scale
        store(at.gradients, LANES * output, (probability - block(targets, output)) * weights)
        store(at.hessians, LANES * output, (probability - probability * probability) * weights)
    return loss + log(powers)
