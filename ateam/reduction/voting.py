"""A vote of near neighbours among a changing subset of some rows, which prices every change."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.bits import unsigned
from ateam.compiled.jit import kernel, step
from ateam.dataset import Flags, Floats, Ints, Singles, Words

_PRIOR = 0.3  # votes that each scoring row starts with, spread evenly over the classes


class Voting(NamedTuple):
    """A scoring row's loss is the squared distance of its shares of the votes from its targets."""

    nearest: Ints  # (scoring rows, ranks): rows
    says: Floats  # (ranks,): the votes of a row at each rank
    labels: Ints  # (rows,)
    on: Flags  # (rows,)
    starts: Words  # (rows + 1,): each row's span in `mentions`
    mentions: Words  # places in `nearest`, flat
    targets: Singles  # (scoring rows, classes)
    weights: Singles  # (scoring rows,)
    votes: Singles  # (scoring rows, classes)
    sums: Floats  # (scoring rows, 3): of the votes, their squares, and their products with targets
    gains: Floats  # (rows,): the loss that switching each would save


def make_voting(nearest: Ints, labels: Ints, targets: Singles, weights: Singles) -> Voting:
    """With no row on."""
    says = 1 - np.arange(nearest.shape[1]) / nearest.shape[1]
    mentions = np.argsort(nearest.ravel().astype(np.uint16), kind="stable")
    starts = np.concatenate([[0], np.bincount(nearest.ravel(), minlength=len(labels)).cumsum()])
    each = _PRIOR / targets.shape[1]
    state = Voting(
        nearest,
        says * says,
        labels,
        np.zeros(len(labels), np.bool_),
        starts,
        mentions,
        targets,
        weights,
        np.full(targets.shape, each, np.float32),
        np.tile([_PRIOR, _PRIOR * each, each], (len(targets), 1)),
        np.zeros(len(labels)),
    )
    _price_all(state)
    return state


@kernel
def switch_voter(state: Voting, row: int) -> None:
    """Switch a row on or off."""
    ranks, label = len(state.says), state.labels[row]
    mentions = state.mentions[state.starts[row] : state.starts[row + 1]]
    for mention in mentions:
        _price(state, mention // ranks, -1)
    state.on[row] = not state.on[row]
    for mention in mentions:
        scored = mention // ranks
        say = state.says[mention % ranks] * (2 * state.on[row] - 1)
        sums = _with_say(state, scored, label, say)
        state.sums[scored, 0], state.sums[scored, 1], state.sums[scored, 2] = sums
        state.votes[scored, label] += say
        _price(state, scored, 1)


@kernel
def _price_all(state: Voting) -> None:
    for scored in range(len(state.nearest)):
        _price(state, scored, 1)


@step
def _price(state: Voting, scored: int, sign: int) -> None:
    """Enter a scoring row's part into the gains of its neighbours (1), or take it out (-1)."""
    now = _loss(state.sums[scored, 0], state.sums[scored, 1], state.sums[scored, 2])
    weight = sign * state.weights[scored]
    for rank in range(len(state.says)):
        row = unsigned(state.nearest[scored, rank])
        say = state.says[rank] * (1 - 2 * state.on[row])
        total, squares, products = _with_say(state, scored, state.labels[row], say)
        state.gains[row] += weight * (now - _loss(total, squares, products))


@step
def _with_say(state: Voting, scored: int, label: int, say: float) -> tuple[float, float, float]:
    at, column = unsigned(scored), unsigned(label)
    return (
        state.sums[at, 0] + say,
        state.sums[at, 1] + say * (2 * state.votes[at, column] + say),
        state.sums[at, 2] + say * state.targets[at, column],
    )


@step
def _loss(total: float, squares: float, products: float) -> float:
    """Less the targets' own squares, which no vote changes."""
    return (squares - 2 * products * total) / (total * total)
