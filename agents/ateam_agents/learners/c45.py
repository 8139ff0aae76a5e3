"""C4.5 as a learner. A swap regrows only the nodes that its two rows reach."""

import json
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ateam.compiled.bits import lowest_bit, narrow, signed
from ateam.compiled.jit import step
from ateam.compiled.pinning import brief_kernel, pinned_kernel
from ateam.dataset import Dataset, Floats, Ints, Words
from ateam.errors import ProtocolError
from ateam.protocol.jobs import Fitnesses, Swaps
from ateam.published.trees.arrays import Presorted, Tree, TreeOptions, Workspace
from ateam.published.trees.growing import grow, grow_tree, make_workspace
from ateam.published.trees.presorting import presort, replace_all, replace_row
from ateam.published.voting.ensemble import Ensemble
from ateam_agents.learners.base import FEWEST_BASELINE_ROWS, Budget, Learner
from ateam_agents.learners.tree_scoring import (
    ScoringRows,
    Tally,
    group_rows,
    make_tally,
    score_tree,
)
from ateam_agents.search.evaluator import Evaluator
from ateam_agents.search.problem import MAX_SCORING_ROWS, Problem
from ateam_agents.search.selection import Selection, admits, swap

_BASELINE_CELLS = 4_000_000
_NO_ROOM = _UNKNOWN = -1
_REMEMBERED_WORDS = 1 << 18
_NAME, _FITNESS, _RIGHT = range(3)  # where each part of a line of `remembered` starts


class _State(NamedTuple):
    candidates: Presorted
    prototypes: Presorted  # the individual whose tree was grown last
    held: Ints  # (slots,): the candidates in `prototypes`
    slots: Ints  # (candidates,): scratch for `replace_all`
    options: TreeOptions
    ones: Floats
    work: Workspace
    scoring: ScoringRows
    tally: Tally
    # The sets of prototypes scored before, which a population meets again and again. A line has
    # the sum of the set's marks, its fitness, and its `tally.right`.
    remembered: Words


class TreeEvaluator(Evaluator):
    """`details` holds the tree's options; without them it is C4.5 with its defaults."""

    def __init__(self, problem: Problem, allow: tuple[str, ...] = ()) -> None:
        super().__init__(problem)
        if len(problem.weights) > MAX_SCORING_ROWS:
            raise ProtocolError("a context has too many scoring rows")
        source, options = presort(problem.candidates), _read_options(problem.details)
        # Any rows will do until the first tree is grown, which replaces them all.
        first = presort(problem.candidates.take(np.arange(problem.size)))
        prototypes = first._replace(has_gaps=source.has_gaps)
        scoring = group_rows(problem.scoring, problem.weights)
        self._room, line = 1, _RIGHT + len(scoring.taken)
        work, tally = self._scratch(prototypes, options, scoring)
        self._state = _State(
            candidates=source,
            prototypes=prototypes,
            held=np.full(problem.size, -1, np.int32),
            slots=np.full(len(source.labels), -1, np.int32),
            options=options,
            ones=np.ones(problem.size),
            work=work,
            scoring=scoring,
            tally=tally,
            remembered=np.zeros((_REMEMBERED_WORDS // line, line), np.int64),
        )

    def misses(self) -> np.ndarray:
        scoring = self._state.scoring
        found = np.empty_like(scoring.lanes)
        return found[: _list_misses(scoring.taken, self._recall()[_RIGHT:], scoring.lanes, found)]

    def _refit(self, changed: np.ndarray) -> int:
        return self._recall().item(_FITNESS)

    def _recall(self) -> Words:
        """The line of `remembered` for the individual that is held."""
        state, individual = self._state, self.selection.individual
        line = _look_up(state.candidates.marks, state.remembered, individual)
        while line < 0 and (line := _recall(self._state, individual)) == _NO_ROOM:
            self._make_room()
        return state.remembered[line]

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
        memo = 16 << max(self.problem.size.bit_length(), 8)
        work = make_workspace(prototypes, options, self._room, memo=memo)
        return work, make_tally(scoring, len(work.nodes) + 2)


class C45Learner(Learner):
    title, evaluator = "C4.5", TreeEvaluator
    budget = Budget(58, 100, 12_000, 1e-5, 3e-8, 0, grown_start=True)

    def predict(self, train: Dataset, values: Floats) -> np.ndarray:
        return self.model(train).predict(values)

    def model(self, train: Dataset) -> Ensemble:
        return Ensemble.of_tree(grow_tree(train), len(train.arity))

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


@pinned_kernel
def _recall(state: _State, individual: Ints) -> int:
    return _evaluate(state, individual)


@brief_kernel
def _list_misses(taken: Words, right: Words, lanes: Words, found: Words) -> int:
    count = 0
    for word in range(len(taken)):
        wrong = taken[word] & ~right[word]
        while wrong:
            found[count], count = lanes[64 * word + lowest_bit(wrong)], count + 1
            wrong &= wrong - 1
    return count


@brief_kernel
def _look_up(marks: Words, remembered: Words, individual: Ints) -> int:
    """The individual's line of `remembered`, or _UNKNOWN. It has few arrays to pass."""
    name, line = _name_and_line(marks, remembered, individual)
    return line if remembered[line, _NAME] == name else _UNKNOWN


@pinned_kernel
def _attempt(
    state: _State, selection: Selection, swaps: Swaps, margin: int, scores: Fitnesses
) -> int:
    """Returns how many swaps were dealt with before the room ran out."""
    for turn in range(len(swaps)):
        slot, candidate = signed(swaps[turn, 0]), swaps[turn, 1]
        if not admits(selection, slot, candidate):
            continue
        leaving, selection.individual[slot] = selection.individual[slot], candidate
        line = _evaluate(state, selection.individual)
        selection.individual[slot] = leaving
        if line == _NO_ROOM:
            return turn
        scores[turn] = fitness = state.remembered[line, _FITNESS]
        if fitness >= selection.fitness[0] + margin:
            swap(selection, slot, candidate, fitness)
    return len(swaps)


@step
def _evaluate(state: _State, individual: Ints) -> int:
    """Score an individual unless it is remembered. Returns its line, or _NO_ROOM."""
    name, line = _name_and_line(state.candidates.marks, state.remembered, individual)
    known = state.remembered[line]
    if known[_NAME] != name:
        _hold(state, individual)
        if not grow(state.prototypes, state.options, state.ones, state.work):
            return _NO_ROOM
        tree = Tree(state.work.nodes, state.work.counts)
        known[_NAME], known[_FITNESS] = name, score_tree(tree, state.scoring, state.tally)
        for word in range(len(state.tally.right)):
            known[_RIGHT + word] = state.tally.right[word]
    return line


@step
def _name_and_line(marks: Words, remembered: Words, individual: Ints) -> tuple[int, int]:
    name = 0
    for slot in range(len(individual)):
        name += marks[narrow(individual[slot])]
    return name, ((name >> 32) & 0xFFFFFFFF) * len(remembered) >> 32


@step
def _hold(state: _State, individual: Ints) -> None:
    """Bring an individual's rows into `prototypes`, one by one if that is quicker."""
    changes = 0
    for slot in range(len(individual)):
        changes += individual[slot] != state.held[slot]
    anew = state.held[0] < 0 or changes * len(individual) > 2 * len(state.slots)
    if anew:
        replace_all(state.prototypes, state.candidates, individual, state.slots)
    for slot in range(len(individual)):
        if not anew and individual[slot] != state.held[slot]:
            replace_row(state.prototypes, slot, state.candidates, individual[slot])
        state.held[slot] = individual[slot]
