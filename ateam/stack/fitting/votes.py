"""Which nodes of one tree vote for which classes, when every number has a price.

Class by class, from the leaves up, the rows on the two sides of a split either share a vote, or one
side gets a vote of its own and the other joins the rows beside it. A split that does not pay for
itself and for the votes below it is given up.
"""

from typing import NamedTuple

import numpy as np

from ateam.compiled.jit import step
from ateam.compiled.pinning import pinned_kernel
from ateam.dataset import Flags, Floats, Records, Singles
from ateam.stack.fitting.errors import LANES, PRIOR


class Votes(NamedTuple):
    gains: Floats  # (nodes,): of each subtree, less its price; 0 where it is given up
    cast: Flags  # (nodes, bands, LANES): the votes that differ from the parent's
    odds: Singles  # of the votes summed down to each node


def settle_votes(nodes: Records, errors: Singles, price: float) -> Votes:
    """The best votes, given the errors of each leaf. Those of the other nodes are filled in."""
    shape = errors.shape
    votes = Votes(
        np.zeros(len(nodes)), np.zeros((*shape[:2], LANES), np.bool_), np.empty_like(errors)
    )
    _settle(nodes, errors, price, np.empty_like(errors), votes)
    return votes


@pinned_kernel
def _settle(nodes: Records, errors: Singles, price: float, joining: Singles, votes: Votes) -> None:
    """`joining` holds the errors of each node's rows that have no vote at or below it."""
    width, flat, joined = errors[0].size, errors.flat, joining.flat
    for index in range(len(nodes) - 1, -1, -1):
        first = nodes[index].first
        for at in range(width if first else 0):
            flat[index * width + at] = flat[first * width + at] + flat[(first + 1) * width + at]
    for index in range(len(nodes) - 1, -1, -1):
        first = nodes[index].first
        if first:
            gain = votes.gains[first] + votes.gains[first + 1] - price * nodes[index].cost
            for band in range(errors.shape[1]):
                for lane in range(LANES):
                    gain += _part_or_join(errors, joining, index, first, band, lane, price, votes)
            votes.gains[index] = max(gain, 0.0)
        for at in range(width if votes.gains[index] == 0 else 0):
            joined[index * width + at] = flat[index * width + at]
    _pass_odds_down(nodes, joining, votes)


@step
def _part_or_join(
    errors: Singles,
    joining: Singles,
    index: int,
    first: int,
    band: int,
    lane: int,
    price: float,
    votes: Votes,
) -> float:
    """Settle one class at one split, and return what that gains."""
    excess_0, lack_0 = joining[first, band, 0, lane], joining[first, band, 1, lane]
    excess_1, lack_1 = joining[first + 1, band, 0, lane], joining[first + 1, band, 1, lane]
    excess, lack = excess_0 + excess_1, lack_0 + lack_1
    least_0, least_1 = _least(excess_0, lack_0), _least(excess_1, lack_1)
    gain = _least(excess, lack) - least_0 - least_1 + PRIOR - price
    if gain > 0:
        # The side that votes is the one that would lose more by joining the rows beside the node.
        beside = 0 if index == 0 else index + 1 if index % 2 else index - 1
        odds = best_odds(errors, beside, band, lane)
        loss_0 = ((excess_0 + PRIOR) * odds + (lack_0 + PRIOR) / odds) / 2 - least_0
        loss_1 = ((excess_1 + PRIOR) * odds + (lack_1 + PRIOR) / odds) / 2 - least_1
        votes.cast[first + (loss_1 >= loss_0), band, lane] = True
        excess, lack = (excess_0, lack_0) if loss_1 >= loss_0 else (excess_1, lack_1)
    joining[index, band, 0, lane], joining[index, band, 1, lane] = excess, lack
    return max(gain, 0.0)


@step
def _pass_odds_down(nodes: Records, joining: Singles, votes: Votes) -> None:
    for index in range(len(nodes)):
        first, given_up = nodes[index].first, votes.gains[index] == 0
        for band in range(joining.shape[1]):
            for lane in range(LANES):
                odds = votes.odds[index, band, 0, lane]
                if index == 0 or votes.cast[index, band, lane]:
                    odds = best_odds(joining, index, band, lane)
                votes.odds[index, band, 0, lane], votes.odds[index, band, 1, lane] = odds, 1 / odds
                for child in range(first, first + 2 if first else 0):
                    votes.odds[child, band, 0, lane] = odds
                    votes.cast[child, band, lane] &= not given_up
        if first and given_up:
            votes.gains[first] = votes.gains[first + 1] = 0


@step
def _least(excess: float, lack: float) -> float:
    return np.sqrt((excess + PRIOR) * (lack + PRIOR))


@step
def best_odds(errors: Singles, index: int, band: int, lane: int) -> float:
    """The odds of the vote that suits one group of rows best."""
    return np.sqrt((errors[index, band, 1, lane] + PRIOR) / (errors[index, band, 0, lane] + PRIOR))
