"""The table of losses. A new one is a file like `squared.py`, and a line in each list here.

A loss has these functions, whose scores and targets are (rows, outputs):

- `baseline`: the best constant scores;
- `link`: from scores to the targets' scale;
- `correction`: a step towards the best constant to add to the scores;
- `losses`: of each row;
- `derive`, for the kernels: it writes a block's weighted gradients and hessians, and returns its
  rows' losses.
"""

from ateam.compiled.jit import step
from ateam.compiled.vectors import Vector
from ateam.dataset import Singles
from ateam.objectives import absolute, logistic, softmax, squared
from ateam.objectives.derivatives import Derivatives

LOSSES = logistic, softmax, squared, absolute
LOGISTIC, SOFTMAX, SQUARED, ABSOLUTE = range(len(LOSSES))


@step
def derive(loss: int, targets: Singles, weights: Vector, at: Derivatives) -> Vector:
    if loss == LOGISTIC:
        return logistic.derive(targets, weights, at)
    if loss == SOFTMAX:
        return softmax.derive(targets, weights, at)
    if loss == SQUARED:
        return squared.derive(targets, weights, at)
    return absolute.derive(targets, weights, at)
