"""C4.5 as a learner. A swap regrows only the nodes that its two rows reach."""

import json
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ateam.compiled.bits import signed
from ateam.compiled.jit import kernel, step
from ateam.dataset import Dataset, Floats, Ints, Words
from ateam.ensembles.ensemble import Ensemble, Member
from ateam.errors import ProtocolError
from ateam.protocol.jobs import Fitnesses, Swaps
from ateam.spaces.space import plain_space
from ateam.trees.arrays import Presorted, Tree, TreeOptions, Workspace
from ateam.trees.growing import grow, grow_tree, make_workspace
from ateam.trees.presorting import presort, replace_row, take_sorted
from ateam_agents.learners.base import FEWEST_BASELINE_ROWS, Budget, Learner
from ateam_agents.learners.tree_scoring import (
    ScoringRows,
    Tally,
    group_rows,
    make_tally,
    score_tree,
)
from ateam_agents.search.evaluator import Evaluator
from ateam_agents.search.problem import Problem
from ateam_agents.search.selection import Selection, admits, swap

_BASELINE_CELLS = 4_000_000
_NO_ROOM = -1
_MOST_SHIFTS = 8000  # Beyond this, sorting anew is quicker than moving each new row into place.


class _State(NamedTuple):
    candidates: Presorted
    prototypes: Presorted
    options: TreeOptions
    ones: Floats
    work: Workspace
    scoring: ScoringRows
    tally: Tally
    right: Words  # `tally.right` of the individual that is held


class TreeEvaluator(Evaluator):
    """`details` holds the tree's options; without them it is C4.5 with its defaults."""

    def __init__(self, problem: Problem, allow: tuple[str, ...] = ()) -> None:
        super().__init__(problem)
        source, options = presort(problem.candidates), _read_options(problem.details)
        # Any rows will do until the first `load`, which replaces them all.
        prototypes = take_sorted(source, np.arange(problem.size, dtype=np.int32))
        scoring = group_rows(problem.scoring, problem.weights)
        self._room = 1
        work, tally = self._scratch(prototypes, options, scoring)
        ones, right = np.ones(problem.size), np.empty_like(tally.right)
        self._state = _State(source, prototypes, options, ones, work, scoring, tally, right)

    def misses(self) -> np.ndarray:
        scoring = self._state.scoring
        wrong = (scoring.taken & ~self._state.right).view(np.uint8)
        return scoring.lanes[np.unpackbits(wrong, bitorder="little").view(np.bool_)]

    def _refit(self, changed: np.ndarray) -> int:
        if len(changed) * self.problem.size > _MOST_SHIFTS:
            prototypes = take_sorted(self._state.candidates, self.individual)
            self._state, changed = self._state._replace(prototypes=prototypes), changed[:0]
        while (fitness := _refit(self._state, self.individual, changed)) == _NO_ROOM:
            self._make_room()
        return fitness

    def _attempt(self, swaps: Swaps, margin: int, any_slot: bool, scores: Fitnesses) -> None:
        done = 0
        while True:
            done += _attempt(self._state, self.selection, swaps[done:], margin, scores[done:])
            if done == len(swaps):
                return
            self._make_room()

    def _make_room(self) -> None:
        state = self._state
        self._room *= 4
        work, tally = self._scratch(state.prototypes, state.options, state.scoring)
        self._state = state._replace(work=work, tally=tally)

    def _scratch(
        self, prototypes: Presorted, options: TreeOptions, scoring: ScoringRows
    ) -> tuple[Workspace, Tally]:
        memo = 16 << self.problem.size.bit_length()
        work = make_workspace(prototypes, options, self._room, memo=memo)
        return work, make_tally(scoring, len(work.nodes) + 2)


class C45Learner(Learner):
    title, evaluator = "C4.5", TreeEvaluator
    budget = Budget(150, 100, 24_000, 1e-5, 3e-8, 0)

    def predict(self, train: Dataset, values: Floats) -> np.ndarray:
        return self.model(train).predict(values)

    def model(self, train: Dataset) -> Ensemble:
        tree = grow_tree(train)
        return Ensemble([Member(plain_space(np.arange(len(train.arity))), tree, tree.shares)])

    def baseline_sizes(self, tests: int, budget: float) -> Iterator[tuple[int, int]]:
        columns = len(self.training.data.arity)
        yield max(FEWEST_BASELINE_ROWS, int(budget * _BASELINE_CELLS / columns)), tests


def _read_options(details: str) -> TreeOptions:
    try:
        given = json.loads(details).items()
        defaults = TreeOptions._field_defaults
        options = TreeOptions(**{name: type(defaults[name])(value) for name, value in given})
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise ProtocolError("a context has malformed tree options") from error
    if not (options.min_leaf >= 1 and 0 < options.confidence <= 0.5 and not options.tried_columns):
        raise ProtocolError("a context has tree options out of range")
    return options


@kernel
def _refit(state: _State, individual: Ints, changed: Words) -> int:
    for slot in changed:
        replace_row(state.prototypes, slot, state.candidates, individual[slot])
    fitness = _evaluate(state)
    _hold(state)
    return fitness


@kernel
def _attempt(
    state: _State, selection: Selection, swaps: Swaps, margin: int, scores: Fitnesses
) -> int:
    """Returns how many swaps were dealt with before the room ran out."""
    for turn in range(len(swaps)):
        slot, candidate = signed(swaps[turn, 0]), swaps[turn, 1]
        if not admits(selection, slot, candidate):
            continue
        replace_row(state.prototypes, slot, state.candidates, candidate)
        scores[turn] = fitness = _evaluate(state)
        if fitness != _NO_ROOM and fitness >= selection.fitness[0] + margin:
            swap(selection, slot, candidate, fitness)
            _hold(state)
        else:
            replace_row(state.prototypes, slot, state.candidates, selection.individual[slot])
        if fitness == _NO_ROOM:
            return turn
    return len(swaps)


@kernel
def _evaluate(state: _State) -> int:
    if not grow(state.prototypes, state.options, state.ones, state.work):
        return _NO_ROOM
    return score_tree(Tree(state.work.nodes, state.work.counts), state.scoring, state.tally)


@step
def _hold(state: _State) -> None:
    for word in range(len(state.right)):
        state.right[word] = state.tally.right[word]
