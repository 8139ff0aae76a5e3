"""A vote of near neighbours among a changing subset of some rows, which prices every change."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.bits import unsigned
from ateam.compiled.jit import kernel, step
from ateam.dataset import Flags, Floats, Ints, Singles, Words

_PRIOR = 0.3  # votes that each scoring row starts with, for the mean target


class Voting(NamedTuple):
    """A scoring row's loss is the squared distance of its mean vote from its targets."""

    nearest: Ints  # (scoring rows, ranks): rows
    rank_weights: Floats  # (ranks,): how much the vote of a row at each rank counts
    columns: Ints  # (rows,): the output that each votes for
    amounts: Singles  # (rows,): and its vote there, which is 1 for a class
    on: Flags  # (rows,)
    starts: Words  # (rows + 1,): each row's span in `mentions`
    mentions: Words  # places in `nearest`, flat
    targets: Singles  # (scoring rows, outputs)
    weights: Singles  # (scoring rows,)
    votes: Singles  # (scoring rows, outputs)
    sums: Floats  # (scoring rows, 3): of rank weights, squared votes, and votes times targets
    gains: Floats  # (rows,): the loss that switching each would save


def make_voting(
    nearest: Ints,
    columns: Ints,
    amounts: Singles,
    targets: Singles,
    means: Singles,
    weights: Singles,
) -> Voting:
    """With no row on."""
    rank_weights = 1 - np.arange(nearest.shape[1]) / nearest.shape[1]
    mentions = np.argsort(nearest.ravel().astype(np.uint16), kind="stable")
    starts = np.concatenate([[0], np.bincount(nearest.ravel(), minlength=len(columns)).cumsum()])
    votes = np.tile(np.float32(_PRIOR) * means, (len(targets), 1))
    sums = np.full(len(votes), _PRIOR), (votes * votes).sum(axis=1), (votes * targets).sum(axis=1)
    state = Voting(
        nearest,
        rank_weights * rank_weights,
        columns,
        amounts,
        np.zeros(len(columns), np.bool_),
        starts,
        mentions,
        targets,
        weights,
        votes,
        np.column_stack(sums),
        np.zeros(len(columns)),
    )
    _price_all(state)
    return state


@kernel
def switch_voter(state: Voting, row: int) -> None:
    """Switch a row on or off."""
    ranks = len(state.rank_weights)
    mentions = state.mentions[state.starts[row] : state.starts[row + 1]]
    for mention in mentions:
        _price(state, mention // ranks, -1)
    state.on[row] = not state.on[row]
    for mention in mentions:
        scored = mention // ranks
        rank_weight = state.rank_weights[mention % ranks] * (2 * state.on[row] - 1)
        sums = _sums_with(state, scored, row, rank_weight)
        state.sums[scored, 0], state.sums[scored, 1], state.sums[scored, 2] = sums
        state.votes[scored, state.columns[row]] += rank_weight * state.amounts[row]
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
    for rank in range(len(state.rank_weights)):
        row = unsigned(state.nearest[scored, rank])
        rank_weight = state.rank_weights[rank] * (1 - 2 * state.on[row])
        total, squares, products = _sums_with(state, scored, row, rank_weight)
        state.gains[row] += weight * (now - _loss(total, squares, products))


@step
def _sums_with(
    state: Voting, scored: int, row: int, rank_weight: float
) -> tuple[float, float, float]:
    at = unsigned(scored)
    column = unsigned(state.columns[row])
    vote = rank_weight * state.amounts[row]
    return (
        state.sums[at, 0] + rank_weight,
        state.sums[at, 1] + vote * (2 * state.votes[at, column] + vote),
        state.sums[at, 2] + vote * state.targets[at, column],
    )


@step
def _loss(total: float, squares: float, products: float) -> float:
    """Less the targets' own squares, which no vote changes."""
    return (squares - 2 * products * total) / (total * total)
