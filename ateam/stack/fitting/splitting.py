"""The split of one node: proposing it, and moving it.

The prototypes that reach a node propose its split: a few columns, and directions fitted to their
errors. The scoring rows that reach it choose among those, and place the cut.
"""

from typing import Any, NamedTuple

import numpy as np

from ateam.compiled.bits import scramble, signed
from ateam.compiled.jit import routine, step
from ateam.dataset import Ints, Singles, Words
from ateam.stack.fitting.axes import Cells
from ateam.stack.fitting.cuts import (
    Offers,
    Scratch,
    cut_by_errors,
    cut_by_wishes,
    place_threshold,
    refine_cut,
    regroup,
    sum_terms,
    turn_to_new_rows,
)
from ateam.stack.fitting.directions import Aim, Fit, aim_at_errors, aim_at_wishes, fit_directions
from ateam.stack.fitting.tree import MOST_TERMS, Tree

_PROPOSED_COLUMNS = 4
_PROPOSED_TERMS, _MOVED_TERMS = np.array([2, 4, 8]), np.array([1, 2, 3, 4, 6, 8, MOST_TERMS])
_FEWEST_ROWS = 8  # from which a direction is fitted
_AIMING_ROWS = 512  # to which one direction is fitted, at most
_PROPOSING_ROWS = 512  # of the prototypes, that compare the columns


class Task(NamedTuple):
    """What one tree is grown from. The candidates for prototypes come before the scoring rows."""

    cells: Cells
    errors: Singles
    candidates: int
    offers: Tree  # the splits on one column, and on features that the model has already paid for
    mixed: Ints  # the axes from which directions are made
    price: float  # of one number
    doubt: float  # a further charge for each number of a new direction, which might fit noise
    most_splits: int


class Bench(NamedTuple):
    """Scratch space for the splits of one task."""

    offers: Offers  # the task's, then a split that is being moved, then new directions
    cuts: Scratch
    aim: Aim
    fit: Fit
    some: Ints  # of a node's prototypes
    random: Words  # (1,): the state of the generator
    evaluations: Words  # (1,): the splits that were tried on scoring rows

    @classmethod
    def sized(cls, task: Task) -> "Bench":
        (n_rows, n_bands, *_), count = task.errors.shape, len(task.offers.nodes) + 1 + MOST_TERMS
        return cls(
            Offers(task.offers.head(count), np.empty(count, np.int32), np.empty(count)),
            Scratch.sized(len(task.cells.axes), n_rows, n_bands, task.offers.sets.shape[1]),
            Aim.sized(_AIMING_ROWS),
            Fit.sized(len(task.mixed), _AIMING_ROWS),
            np.empty(_PROPOSING_ROWS, np.int32),
            *np.zeros((2, 1), np.int64),
        )


@step
def propose(task: Task, bench: Bench, tree: Tree, leaf: int, own: Ints, rows: Ints) -> float:
    """Note in a leaf its best split, and return what that gains less its price.

    `own` holds the prototypes that reach the leaf, and `rows` the scoring rows.
    """
    offers, count = bench.offers, len(task.offers.nodes)
    if len(rows) < 2 or count == 0:
        return -np.inf
    for offer in range(count):
        offers.listed[offer] = offer
    if count > _PROPOSED_COLUMNS:
        _shortlist(task, bench, own)
        count = _PROPOSED_COLUMNS
    if len(own) >= _FEWEST_ROWS:
        aimed = aim_at_errors(task.errors, own, _chance(bench), bench.cuts.running, bench.aim)
        count = _list_directions(task, bench, aimed, _PROPOSED_TERMS, count)
    turn_to_new_rows(bench.cuts)
    cut_by_errors(offers, count, task.cells, rows, task.errors, task.price, bench.cuts)
    best = _best_offer(task, bench, count)
    _adopt(task, bench, offers.listed[best], tree, leaf, rows)
    return offers.gains[best]


@routine
def move(task: Task, bench: Bench, tree: Tree, index: int, rows: Ints, wishes: Singles) -> None:
    """Give a split a new cut, direction or set, if that better grants wishes to be above it."""
    offers, node, own = bench.offers, tree.nodes[index], len(task.offers.nodes)
    if len(rows) < _FEWEST_ROWS:
        return
    if node.terms == 0:
        codes = task.cells.codes[node.column]
        node.cost = 1 + regroup(tree.sets[index], codes, rows, wishes, task.price, bench.cuts)
        return
    turn_to_new_rows(bench.cuts)
    sum_terms(node, task.cells, rows, bench.cuts)
    margins, granted = bench.cuts.sums, 0.0
    for i in range(len(rows)):
        margins[i] -= node.threshold
        granted += wishes[i] * (margins[i] > 0)
    narrowness = 1 << int(3 * _chance(bench))
    aimed = aim_at_wishes(rows, margins, wishes, narrowness, _chance(bench), bench.aim)
    offers.splits.nodes[own], offers.listed[0] = node, own
    count = _list_directions(task, bench, aimed, _MOVED_TERMS, 1)
    picks = cut_by_wishes(offers, count, task.cells, rows, wishes, bench.cuts)
    best = offers.listed[_best_offer(task, bench, count)]
    rival = offers.splits.nodes[best]
    gain = refine_cut(rival, task.cells, rows, wishes, picks, bench.cuts)
    if gain - _charge(task, rival) > granted - _charge(task, node):
        _adopt(task, bench, best, tree, index, rows)


@step
def _shortlist(task: Task, bench: Bench, own: Ints) -> None:
    """Bring to the front of the list the task's offers that do best on some prototypes."""
    offers, count, stride = bench.offers, len(task.offers.nodes), 1 + len(own) // _PROPOSING_ROWS
    some = bench.some[: -(-len(own) // stride)]
    for i in range(len(some)):
        some[i] = own[i * stride]
    turn_to_new_rows(bench.cuts)
    cut_by_errors(offers, count, task.cells, some, task.errors, task.price, bench.cuts)
    for turn in range(count):
        gain = offers.gains[turn] - _charge(task, offers.splits.nodes[turn])
        # Where the prototypes cannot tell the columns apart, chance decides.
        offers.gains[turn] = max(gain, 0.0) + 1e-6 * _chance(bench)
    for place in range(_PROPOSED_COLUMNS):
        best = 0
        for turn in range(count):
            best = turn if offers.gains[turn] > offers.gains[best] else best
        offers.listed[place], offers.gains[best] = best, -1


@step
def _list_directions(task: Task, bench: Bench, aimed: int, terms: Words, count: int) -> int:
    """Fit directions, list those of so many terms after `count` others, and count them all."""
    first, last = len(task.offers.nodes) + 1, 0
    splits = bench.offers.splits.nodes[first : first + terms[-1]]
    found = (
        fit_directions(task.cells.axes, task.mixed, bench.aim, aimed, bench.fit, splits)
        if aimed
        else 0
    )
    for wanted in terms:
        if found > last:
            last = min(wanted, found)
            bench.offers.listed[count] = first + last - 1
            count += 1
    return count


@step
def _best_offer(task: Task, bench: Bench, count: int) -> int:
    """Take their charges from the listed offers' gains, and give the best one's turn."""
    offers, best = bench.offers, 0
    bench.evaluations[0] += count
    for turn in range(count):
        offers.gains[turn] -= _charge(task, offers.splits.nodes[offers.listed[turn]])
        best = turn if offers.gains[turn] > offers.gains[best] else best
    return best


@step
def _charge(task: Task, node: Any) -> float:
    """What a split must gain to be worth making."""
    return task.price * node.cost + task.doubt * (node.cost - 2) * (node.terms > 0)


@step
def _adopt(task: Task, bench: Bench, offer: int, tree: Tree, index: int, rows: Ints) -> None:
    """Copy an offer into a node, which keeps its children."""
    splits, first = bench.offers.splits, tree.nodes[index].first
    tree.nodes[index] = splits.nodes[offer]
    node = tree.nodes[index]
    node.first = first
    if node.terms:
        sum_terms(node, task.cells, rows, bench.cuts)
        place_threshold(node, bench.cuts.sums[: len(rows)])
    else:
        for category in range(tree.sets.shape[1]):
            tree.sets[index, category] = splits.sets[offer, category]


@step
def _chance(bench: Bench) -> float:
    """A random number from 0 to 1."""
    bench.random[0] += 1
    return ((scramble(signed(bench.random[0])) >> 16) & 0xFFFFFFFF) / 2.0**32
