"""The fitness of the 1-NN rule. Each scoring row remembers its two nearest prototypes.

With those, one pass of distances from a new row prices the removal of every prototype.
"""

from typing import NamedTuple

import numpy as np

from ateam.bits import lowest_bit, numbers_equal, signed, singles_up_to, singles_within, unsigned
from ateam.dataset import Ints
from ateam.distance import Layout, Singles, copy_row, distances_from, lay_out
from ateam.jit import kernel, step
from ateam.jobs import Fitnesses, Swaps
from ateam.trees.layout import Words
from ateam_agents.evaluators.base import Evaluator
from ateam_agents.problem import Problem
from ateam_agents.selection import Selection, admits, swap


class _Bench(NamedTuple):
    candidates: Layout
    prototypes: Layout
    scoring: Layout
    rows: Ints  # (candidates,): of two prototypes at one distance, the earlier row is nearer
    labels: Ints  # (candidates,)
    truth: Ints  # (scoring rows,)
    weights: Ints  # (scoring rows,)
    held: Ints  # (slots,): the candidates in `prototypes`
    nearest: Ints  # (2, scoring rows, padded to whole words): slots
    distances: Singles  # likewise
    touched: Words  # scratch: the scoring rows that a swap concerns, as bits
    losses: Words  # (slots,): the fitness that each prototype's removal would cost
    changes: Words  # (slots,): scratch
    to_new: Singles  # (scoring rows, padded): from the candidate on trial
    to_held: Singles  # (slots, padded): scratch


class NearestEvaluator(Evaluator):
    """Distances are the project's HVDM. An individual has at least two prototypes."""

    def __init__(self, problem: Problem, allow: tuple[str, ...] = ()) -> None:
        super().__init__(problem)
        candidates, size = lay_out(problem.metric, problem.candidates.values), problem.size
        padded = -(-len(problem.weights) // 64) * 64
        self._bench = _Bench(
            candidates=candidates,
            prototypes=candidates.take(np.arange(size)),
            scoring=lay_out(problem.metric, problem.scoring.values),
            rows=problem.rows,
            labels=problem.candidates.labels,
            truth=problem.scoring.labels,
            weights=problem.weights,
            held=np.zeros(size, np.int32),
            nearest=np.full((2, padded), -1, np.int32),
            distances=np.zeros((2, padded), np.float32),
            touched=np.empty(padded // 64, np.int64),
            losses=np.empty(size, np.int64),
            changes=np.empty(size, np.int64),
            to_new=np.full(padded, np.inf, np.float32),
            to_held=np.full(-(-size // 64) * 64, np.nan, np.float32),
        )

    def misses(self) -> np.ndarray:
        bench = self._bench
        return np.flatnonzero(
            bench.labels[bench.held][bench.nearest[0, : len(bench.truth)]] != bench.truth
        )

    def _refit(self, changed: np.ndarray) -> int:
        return _refit(self._bench, self.individual, changed, self.fitness)

    def _attempt(self, swaps: Swaps, margin: int, any_slot: bool, scores: Fitnesses) -> None:
        # Some prototype can nearly always be spared, so there a mere tie would not be worth making.
        _attempt(self._bench, self.selection, swaps, margin + any_slot, any_slot, scores)


@kernel
def _refit(bench: _Bench, individual: Ints, changed: Words, fitness: int) -> int:
    if 4 * len(changed) < len(individual):
        for slot in changed:
            distances_from(bench.candidates, individual[slot], bench.scoring, bench.to_new)
            fitness += _replace(bench, slot, individual[slot])
        return fitness
    for slot in range(len(individual)):
        bench.held[slot], bench.losses[slot] = individual[slot], 0
        copy_row(bench.candidates, individual[slot], bench.prototypes, slot)
    fitness = 0
    for row in range(len(bench.truth)):
        _find_nearest(bench, row)
        fitness += _book(bench, row, 1)
    return fitness


@kernel
def _attempt(
    bench: _Bench,
    selection: Selection,
    swaps: Swaps,
    margin: int,
    any_slot: bool,
    scores: Fitnesses,
) -> None:
    for turn in range(len(swaps)):
        slot, candidate = signed(swaps[turn, 0]), swaps[turn, 1]
        if not admits(selection, slot, candidate):
            continue
        distances_from(bench.candidates, candidate, bench.scoring, bench.to_new)
        gain = _price(bench, candidate)
        for other in range(len(bench.changes) if any_slot else 0):
            if bench.changes[other] > bench.changes[slot] and admits(selection, other, candidate):
                swaps[turn, 0] = slot = other
        scores[turn] = selection.fitness[0] + gain + bench.changes[slot]
        if gain + bench.changes[slot] >= margin:
            _replace(bench, slot, candidate)
            swap(selection, slot, candidate, scores[turn])


@step
def _price(bench: _Bench, candidate: int) -> int:
    """What adding a candidate gains. What then removing each slot adds is left in `changes`."""
    for slot in range(len(bench.changes)):
        bench.changes[slot] = -bench.losses[slot]
    gain = 0
    for start in range(0, len(bench.to_new), 64):
        close = singles_within(bench.to_new, bench.distances[1], start)
        while close:
            row = start + lowest_bit(close)
            close &= close - 1
            first, second = _worth(bench, row, 0), _worth(bench, row, 1)
            new = bench.weights[row] * (bench.labels[candidate] == bench.truth[row])
            if _nearer(bench, bench.to_new[row], candidate, row, 0):
                gain += new - first
                bench.changes[bench.nearest[0, row]] += first - second
            elif _nearer(bench, bench.to_new[row], candidate, row, 1):
                bench.changes[bench.nearest[0, row]] += new - second
    return gain


@step
def _worth(bench: _Bench, row: int, place: int) -> int:
    """What a scoring row counts if its nearest (0) or next (1) prototype gives its class."""
    at = unsigned(row)
    label = bench.labels[unsigned(bench.held[unsigned(bench.nearest[place, at])])]
    return bench.weights[at] * (label == bench.truth[at])


@step
def _nearer(bench: _Bench, distance: float, candidate: int, row: int, place: int) -> bool:
    if distance != bench.distances[place, unsigned(row)]:
        return distance < bench.distances[place, unsigned(row)]
    return bench.rows[candidate] < bench.rows[bench.held[bench.nearest[place, row]]]


@step
def _offer(bench: _Bench, distance: float, slot: int, row: int) -> None:
    """Let a prototype take its place among a scoring row's two nearest, if it has one."""
    if _nearer(bench, distance, bench.held[slot], row, 1):
        place = 1
        if _nearer(bench, distance, bench.held[slot], row, 0):
            bench.nearest[1, row] = bench.nearest[0, row]
            bench.distances[1, row] = bench.distances[0, row]
            place = 0
        bench.nearest[place, row], bench.distances[place, row] = slot, distance


@step
def _find_nearest(bench: _Bench, row: int) -> None:
    distances_from(bench.scoring, row, bench.prototypes, bench.to_held)
    bench.distances[0, row] = bench.distances[1, row] = reach = np.float32(np.inf)
    for start in range(0, len(bench.to_held), 64):
        close = singles_up_to(bench.to_held, start, reach)
        while close:
            slot = start + lowest_bit(close)
            _offer(bench, bench.to_held[slot], slot, row)
            reach = bench.distances[1, row]
            close &= (close - 1) & singles_up_to(bench.to_held, start, reach)


@step
def _replace(bench: _Bench, slot: int, candidate: int) -> int:
    """Put in the candidate whose distances are in `to_new`, and return what that gains."""
    gain, padded = 0, len(bench.to_new)
    for word in range(len(bench.touched)):
        bench.touched[word] = (
            singles_within(bench.to_new, bench.distances[1], 64 * word)
            | numbers_equal(bench.nearest, 64 * word, np.int32(slot))
            | numbers_equal(bench.nearest, padded + 64 * word, np.int32(slot))
        )
        rows = bench.touched[word]
        while rows:
            gain += _book(bench, 64 * word + lowest_bit(rows), -1)
            rows &= rows - 1
    bench.held[slot] = candidate
    copy_row(bench.candidates, candidate, bench.prototypes, slot)
    for word in range(len(bench.touched)):
        rows = bench.touched[word]
        while rows:
            row = 64 * word + lowest_bit(rows)
            rows &= rows - 1
            if bench.nearest[0, row] == slot or bench.nearest[1, row] == slot:
                _find_nearest(bench, row)
            else:
                _offer(bench, bench.to_new[row], slot, row)
            gain += _book(bench, row, 1)
    return gain


@step
def _book(bench: _Bench, row: int, sign: int) -> int:
    """Enter a scoring row into `losses` (1) or take it out (-1). Returns the fitness gained."""
    first = _worth(bench, row, 0)
    bench.losses[unsigned(bench.nearest[0, row])] += sign * (first - _worth(bench, row, 1))
    return sign * first
