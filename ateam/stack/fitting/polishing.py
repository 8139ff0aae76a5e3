"""Fitting all of a draft's numbers together, by gradient descent with Adam."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.jit import kernel
from ateam.compiled.lanes import LANES, block, filled, larger
from ateam.compiled.vectors import root, store, where
from ateam.dataset import Flags, Floats, Ints, Singles
from ateam.stack.fitting.constraints import vote_signs
from ateam.stack.fitting.draft import Draft
from ateam.stack.fitting.passes import Network, Numbers, backward, forward
from ateam.stack.fitting.task import Blocks, Task, vote_penalties

_LEARNING_RATE = 0.09  # as a share of a ramp's width, or in the units of a vote
_MOMENTUM, _MEMORY = 0.9, 0.99  # the shares of Adam's two averages that one step keeps
_WARM_UP = 16  # steps
_SLOPE_CHANGE = 8.0  # the most by which one polish multiplies or divides a slope
_STEEPEST = 1e6
_GATE_PENALTY = 4.0  # on a term's squared effect on its gate, in units of the votes' penalty


class _Adam(NamedTuple):
    """Each is laid out as `Numbers.flat`."""

    rates: Singles
    penalties: Singles
    lows: Singles
    highs: Singles
    means: Singles
    squares: Singles


def polish(
    draft: Draft, task: Task, steps: float, rng: np.random.Generator, heat: float, batch: int
) -> Draft:
    """Each step sees `batch` blocks. The learning rate falls from `heat` times the usual to 0."""
    net, steps = Network.of(draft, task), max(_WARM_UP, round(steps))
    turns = np.arange(1, steps + 1)
    schedule = heat * _LEARNING_RATE * np.minimum(turns / _WARM_UP, 1 - (turns - 1) / steps)
    batch = min(batch, len(task.fitted))
    rounds = [rng.permutation(task.fitted) for _ in range(steps * batch // len(task.fitted) + 1)]
    batches = np.concatenate(rounds)[: steps * batch].reshape(steps, batch)
    adam = _adam(draft, task, task.regularisation * batch / len(task.fitted))
    stepped = np.zeros(draft.n_features, np.bool_)
    _descend(net, task.rows, batches, schedule, Numbers.zeros(draft), stepped, adam)
    return net.written_to(draft)


def _adam(draft: Draft, task: Task, penalty: float) -> _Adam:
    """A step of the same size should move any gate about as far, however narrow its ramp is."""
    terms, splits, votes = draft
    rates, penalties, lows, highs = (Numbers.zeros(draft) for _ in range(4))
    slopes, ramps = splits["slope"], splits["slope"] > 0
    steepest = np.zeros(draft.n_features, np.float32)
    np.maximum.at(steepest, splits["feature"], slopes)
    counts = draft.term_counts()
    steepest[counts == 1] = 0  # A lone weight would only repeat the slope.
    np.divide(0.5, steepest[terms["feature"]], rates.weights, where=steepest[terms["feature"]] > 0)
    np.divide(0.5, slopes, rates.thresholds, where=ramps)
    rates.slopes[:], rates.votes[:] = slopes, 1 + np.abs(votes["value"]) / 4
    penalties.votes[:] = penalty * vote_penalties(votes["value"]) * (votes["node"] > 0)
    penalties.weights[:] = _GATE_PENALTY * penalty * np.square(steepest[terms["feature"]])
    lows.flat[:], highs.flat[:] = -np.inf, np.inf
    lows.slopes[:] = slopes / _SLOPE_CHANGE
    highs.slopes[:] = np.minimum(slopes * _SLOPE_CHANGE, _STEEPEST)
    lone = np.flatnonzero(ramps & (counts[splits["feature"]] == 1))
    own = terms.take((np.cumsum(counts) - 1)[splits["feature"][lone]])
    ends = [task.inputs[end][own["input"]] * own["weight"] for end in ("least", "most")]
    lows.thresholds[lone], highs.thresholds[lone] = np.minimum(*ends), np.maximum(*ends)
    if task.inputs["direction"].any():
        directions, signs = task.inputs["direction"][terms["input"]], vote_signs(draft, task)
        lows.weights[directions > 0], highs.weights[directions < 0] = 0, 0
        may_fall, may_rise = signs[votes["node"]].T
        lows.votes[~may_fall], highs.votes[~may_rise] = 0, 0
    return _Adam(rates.flat, penalties.flat, lows.flat, highs.flat, 0 * rates.flat, 0 * rates.flat)


@kernel
def _descend(
    net: Network,
    rows: Blocks,
    batches: Ints,
    schedule: Floats,
    gradients: Numbers,
    stepped: Flags,
    adam: _Adam,
) -> None:
    numbers, momentum_left, memory_left = net.numbers.flat, 1.0, 1.0
    for turn in range(len(batches)):
        for number in batches[turn]:
            forward(net, rows, number)
            backward(net, gradients, stepped)
        momentum_left, memory_left = momentum_left * _MOMENTUM, memory_left * _MEMORY
        rate = schedule[turn] * np.sqrt(1 - memory_left) / (1 - momentum_left)
        for at in range(len(numbers) // LANES):
            # The tiny constant keeps the averages of an unreached part from becoming subnormal.
            gradient = block(gradients.flat, at) + block(numbers, at) * block(adam.penalties, at)
            gradient += 1e-12
            mean = block(adam.means, at) * _MOMENTUM + gradient * (1 - _MOMENTUM)
            square = block(adam.squares, at) * _MEMORY + gradient * gradient * (1 - _MEMORY)
            store(adam.means, LANES * at, mean)
            store(adam.squares, LANES * at, square)
            move = mean / (root(square) + 1e-4) * block(adam.rates, at) * rate
            moved = larger(block(numbers, at) - move, block(adam.lows, at))
            high = block(adam.highs, at)
            store(numbers, LANES * at, where(moved < high, moved, high))
            store(gradients.flat, LANES * at, filled(0))
