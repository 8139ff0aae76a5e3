"""The 1-NN rule as a learner. Each scoring row remembers its two nearest prototypes.

With those, one pass of distances from a new row prices the removal of every prototype.
"""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ateam.compiled.bits import lowest_bit, signed, unsigned
from ateam.compiled.jit import kernel, step
from ateam.compiled.simd import mask_equal, mask_up_to, mask_within
from ateam.dataset import Dataset, Floats, Ints, Singles, Words
from ateam.errors import ProtocolError
from ateam.neighbours.hvdm import Embedding, Hvdm, copy_row, distances_from, embed, fit_hvdm
from ateam.neighbours.index import build_index
from ateam.neighbours.searching import Index, measure_near, sketch_reach
from ateam.neighbours.voting import knn_predict
from ateam.protocol.jobs import Fitnesses, Swaps
from ateam_agents.learners.base import FEWEST_BASELINE_ROWS, Budget, Learner
from ateam_agents.search.evaluator import Evaluator
from ateam_agents.search.problem import Problem
from ateam_agents.search.selection import Selection, admits, swap

_BASELINE_TERMS = 20_000_000_000  # pairs of rows, times columns


class _State(NamedTuple):
    candidates: Embedding
    prototypes: Embedding
    scoring: Embedding  # Here and below, scoring rows are in the order of `leaves`.
    leaves: Index
    rows: Ints  # (candidates,): of two prototypes at one distance, the earlier row is nearer
    labels: Ints  # (candidates,)
    truth: Ints  # (scoring rows,)
    weights: Ints  # (scoring rows,)
    held: Ints  # (slots,): the candidates in `prototypes`
    nearest: Ints  # (2, scoring rows, padded to whole words): slots
    distances: Singles  # likewise
    reaches: np.ndarray  # (scoring rows, padded): the `sketch_reach` of the second distance
    touched: Words  # scratch: the scoring rows that a swap concerns, as bits
    losses: Words  # (slots,): the fitness that each prototype's removal would cost
    changes: Words  # (slots,): scratch
    to_new: Singles  # (scoring rows, padded): from the candidate on trial
    to_held: Singles  # (slots, padded): scratch


class NearestEvaluator(Evaluator):
    """Distances are the project's HVDM. An individual has at least two prototypes."""

    def __init__(self, problem: Problem, allow: tuple[str, ...] = ()) -> None:
        super().__init__(problem)
        if problem.size < 2:  # The kernels index with each row's second nearest prototype.
            raise ProtocolError("a context for the nearest-neighbour rule needs two slots")
        candidates, size = embed(problem.hvdm, problem.candidates.values), problem.size
        scoring = embed(problem.hvdm, problem.scoring.values)
        leaves = build_index(scoring, 1)
        order, padded = leaves.rows[: len(problem.weights)], len(leaves.rows)
        self._state = _State(
            candidates=candidates,
            prototypes=candidates.take(np.arange(size)),
            scoring=scoring.take(order),
            leaves=leaves,
            rows=problem.rows,
            labels=problem.candidates.labels,
            truth=problem.scoring.labels[order],
            weights=problem.weights[order],
            held=np.zeros(size, np.int32),
            nearest=np.full((2, padded), -1, np.int32),
            distances=np.full((2, padded), -1, np.float32),
            reaches=np.full(padded, -1, np.int16),
            touched=np.empty(padded // 64, np.int64),
            losses=np.empty(size, np.int64),
            changes=np.empty(size, np.int64),
            to_new=np.full(padded, np.inf, np.float32),
            to_held=np.full(-(-size // 64) * 64, np.nan, np.float32),
        )

    def misses(self) -> np.ndarray:
        state = self._state
        predicted = state.labels[state.held][state.nearest[0, : len(state.truth)]]
        return state.leaves.rows[np.flatnonzero(predicted != state.truth)]

    def _refit(self, changed: np.ndarray) -> int:
        return _refit(self._state, self.individual, changed, self.fitness)

    def _attempt(self, swaps: Swaps, margin: int, any_slot: bool, scores: Fitnesses) -> None:
        # With a free choice of slot nearly every swap ties, so such a swap must gain to be made.
        _attempt(self._state, self.selection, swaps, margin + any_slot, any_slot, scores)


class NearestLearner(Learner):
    title, evaluator = "1-NN", NearestEvaluator
    budget = Budget(56, 200, 14_000, 1e-5, 0, 2e-10)
    _neighbours = 1

    @cached_property
    def _hvdm(self) -> Hvdm:
        return fit_hvdm(self.training.data)

    def predict(self, train: Dataset, values: Floats) -> np.ndarray:
        return knn_predict(train, values, self._neighbours, self._hvdm)

    def as_published(self) -> Self:
        published = copy.copy(self)
        published._neighbours = 3
        return published

    def baseline_sizes(self, tests: int, budget: float) -> Iterator[tuple[int, int]]:
        rows, columns = self.training.data.values.shape
        pairs = int(budget * _BASELINE_TERMS / columns)
        tests = min(tests, max(FEWEST_BASELINE_ROWS, pairs // rows))
        yield max(FEWEST_BASELINE_ROWS, pairs // tests), tests


@kernel
def _refit(state: _State, individual: Ints, changed: Words, fitness: int) -> int:
    if 4 * len(changed) < len(individual):
        for slot in changed:
            _measure(state, individual[slot])
            fitness += _replace(state, slot, individual[slot])
        return fitness
    for slot in range(len(individual)):
        state.held[slot], state.losses[slot] = individual[slot], 0
        copy_row(state.candidates, individual[slot], state.prototypes, slot)
    fitness = 0
    for row in range(len(state.truth)):
        _find_nearest(state, row)
        _set_reach(state, row)
        fitness += _count_row(state, row, 1)
    return fitness


@kernel
def _attempt(
    state: _State,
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
        _measure(state, candidate)
        gain = _price(state, candidate)
        for other in range(len(state.changes) if any_slot else 0):
            if state.changes[other] > state.changes[slot] and admits(selection, other, candidate):
                swaps[turn, 0] = slot = other
        scores[turn] = selection.fitness[0] + gain + state.changes[slot]
        if gain + state.changes[slot] >= margin:
            _replace(state, slot, candidate)
            swap(selection, slot, candidate, scores[turn])


@step
def _measure(state: _State, candidate: int) -> None:
    """Fill `to_new`. It is exact for the scoring rows that could list the candidate."""
    measure_near(state.candidates, candidate, state.leaves, state.reaches, state.to_new)


@step
def _price(state: _State, candidate: int) -> int:
    """Return the fitness gained by adding a candidate whose distances are in `to_new`.

    `changes` receives, for each slot, the further gain (mostly a loss) from removing its prototype.
    """
    for slot in range(len(state.changes)):
        state.changes[slot] = -state.losses[slot]
    gain = 0
    for start in range(0, len(state.to_new), 64):
        close = mask_within(state.to_new, start, state.distances[1])
        while close:
            row = start + lowest_bit(close)
            close &= close - 1
            first, second = _worth(state, row, 0), _worth(state, row, 1)
            new = state.weights[row] * (state.labels[candidate] == state.truth[row])
            if _nearer(state, state.to_new[row], candidate, row, 0):
                gain += new - first
                state.changes[state.nearest[0, row]] += first - second
            elif _nearer(state, state.to_new[row], candidate, row, 1):
                state.changes[state.nearest[0, row]] += new - second
    return gain


@step
def _worth(state: _State, row: int, place: int) -> int:
    """What a scoring row counts if its nearest (0) or next (1) prototype gives its class."""
    at = unsigned(row)
    label = state.labels[unsigned(state.held[unsigned(state.nearest[place, at])])]
    return state.weights[at] * (label == state.truth[at])


@step
def _nearer(state: _State, distance: float, candidate: int, row: int, place: int) -> bool:
    if distance != state.distances[place, unsigned(row)]:
        return distance < state.distances[place, unsigned(row)]
    return state.rows[candidate] < state.rows[state.held[state.nearest[place, row]]]


@step
def _offer(state: _State, distance: float, slot: int, row: int) -> None:
    """Let a prototype take its place among a scoring row's two nearest, if it has one."""
    if _nearer(state, distance, state.held[slot], row, 1):
        place = 1
        if _nearer(state, distance, state.held[slot], row, 0):
            state.nearest[1, row] = state.nearest[0, row]
            state.distances[1, row] = state.distances[0, row]
            place = 0
        state.nearest[place, row], state.distances[place, row] = slot, distance


@step
def _find_nearest(state: _State, row: int) -> None:
    distances_from(state.scoring, row, state.prototypes, state.to_held)
    state.distances[0, row] = state.distances[1, row] = reach = np.float32(np.inf)
    for start in range(0, len(state.to_held), 64):
        close = mask_up_to(state.to_held, start, reach)
        while close:
            slot = start + lowest_bit(close)
            _offer(state, state.to_held[slot], slot, row)
            reach = state.distances[1, row]
            close &= (close - 1) & mask_up_to(state.to_held, start, reach)


@step
def _replace(state: _State, slot: int, candidate: int) -> int:
    """Put in the candidate whose distances are in `to_new`, and return what that gains."""
    gain, padded = 0, len(state.to_new)
    for word in range(len(state.touched)):
        state.touched[word] = (
            mask_within(state.to_new, 64 * word, state.distances[1])
            | mask_equal(state.nearest, 64 * word, np.int32(slot))
            | mask_equal(state.nearest, padded + 64 * word, np.int32(slot))
        )
        rows = state.touched[word]
        while rows:
            gain += _count_row(state, 64 * word + lowest_bit(rows), -1)
            rows &= rows - 1
    state.held[slot] = candidate
    copy_row(state.candidates, candidate, state.prototypes, slot)
    for word in range(len(state.touched)):
        rows = state.touched[word]
        while rows:
            row = 64 * word + lowest_bit(rows)
            rows &= rows - 1
            if state.nearest[0, row] == slot or state.nearest[1, row] == slot:
                _find_nearest(state, row)
            else:
                _offer(state, state.to_new[row], slot, row)
            _set_reach(state, row)
            gain += _count_row(state, row, 1)
    return gain


@step
def _set_reach(state: _State, row: int) -> None:
    state.reaches[row] = sketch_reach(state.distances[1, row], len(state.scoring.gap_costs))


@step
def _count_row(state: _State, row: int, sign: int) -> int:
    """Enter a scoring row into `losses` (1) or take it out (-1). Returns the fitness gained."""
    first = _worth(state, row, 0)
    state.losses[unsigned(state.nearest[0, row])] += sign * (first - _worth(state, row, 1))
    return sign * first
