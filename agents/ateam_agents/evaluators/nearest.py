"""The fitness of the 1-NN rule. Each scoring row remembers its two nearest prototypes.

With those, one pass of distances from a new row prices the removal of every prototype.
"""

from typing import NamedTuple

import numpy as np

from ateam.bits import lowest_bit, signed, singles_within, unsigned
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
    nearest: Ints  # (2, scoring rows): slots
    distances: Singles  # (2, scoring rows, padded to whole words)
    losses: Words  # (slots,): the fitness that each prototype's removal would cost
    changes: Words  # (slots,): scratch
    to_new: Singles  # (scoring rows, padded): from the candidate on trial
    to_held: Singles  # (slots,): scratch


class NearestEvaluator(Evaluator):
    """Distances are the project's HVDM. An individual has at least two prototypes."""

    def __init__(self, problem: Problem, allow: tuple[str, ...] = ()) -> None:
        super().__init__(problem)
        candidates, size = lay_out(problem.metric, problem.candidates.values), problem.size
        n_rows = len(problem.weights)
        padded = -(-n_rows // 64) * 64
        self._bench = _Bench(
            candidates=candidates,
            prototypes=candidates.take(np.arange(size)),
            scoring=lay_out(problem.metric, problem.scoring.values),
            rows=problem.rows,
            labels=problem.candidates.labels,
            truth=problem.scoring.labels,
            weights=problem.weights,
            held=np.zeros(size, np.int32),
            nearest=np.zeros((2, n_rows), np.int32),
            distances=np.zeros((2, padded), np.float32),
            losses=np.empty(size, np.int64),
            changes=np.empty(size, np.int64),
            to_new=np.full(padded, np.inf, np.float32),
            to_held=np.empty(size, np.float32),
        )

    def misses(self) -> np.ndarray:
        bench = self._bench
        return np.flatnonzero(bench.labels[bench.held][bench.nearest[0]] != bench.truth)

    def _refit(self, changed: np.ndarray) -> int:
        return _refit(self._bench, self.individual, changed)

    def _attempt(self, swaps: Swaps, margin: int, any_slot: bool, scores: Fitnesses) -> None:
        # Some prototype can nearly always be spared, so there a mere tie would not be worth making.
        _attempt(self._bench, self.selection, swaps, margin + any_slot, any_slot, scores)


@kernel
def _refit(bench: _Bench, individual: Ints, changed: Words) -> int:
    if 4 * len(changed) < len(individual):
        for slot in changed:
            distances_from(bench.candidates, individual[slot], bench.scoring, bench.to_new)
            _replace(bench, slot, individual[slot])
    else:
        for slot in changed:
            bench.held[slot] = individual[slot]
            copy_row(bench.candidates, individual[slot], bench.prototypes, slot)
        for row in range(len(bench.truth)):
            _find_nearest(bench, row)
    return _take_stock(bench)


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
            swap(selection, slot, candidate, _take_stock(bench))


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
    for slot in range(len(bench.held)):
        if bench.to_held[slot] <= reach:
            _offer(bench, bench.to_held[slot], slot, row)
            reach = bench.distances[1, row]


@step
def _replace(bench: _Bench, slot: int, candidate: int) -> None:
    """Put in the candidate whose distances are in `to_new`."""
    bench.held[slot] = candidate
    copy_row(bench.candidates, candidate, bench.prototypes, slot)
    for row in range(len(bench.truth)):
        if bench.nearest[0, row] == slot or bench.nearest[1, row] == slot:
            _find_nearest(bench, row)
        elif bench.to_new[row] <= bench.distances[1, row]:
            _offer(bench, bench.to_new[row], slot, row)


@step
def _take_stock(bench: _Bench) -> int:
    """Work out `losses`, and return the fitness."""
    for slot in range(len(bench.losses)):
        bench.losses[slot] = 0
    fitness = 0
    for row in range(len(bench.truth)):
        first = _worth(bench, row, 0)
        fitness += first
        bench.losses[unsigned(bench.nearest[0, row])] += first - _worth(bench, row, 1)
    return fitness
