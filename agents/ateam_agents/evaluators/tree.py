"""The fitness of a decision tree. A swap regrows only the nodes that its two rows reach."""

import json
from typing import NamedTuple

import numpy as np

from ateam.bits import signed
from ateam.dataset import Floats, Ints
from ateam.errors import ProtocolError
from ateam.jit import kernel, step
from ateam.jobs import Fitnesses, Swaps
from ateam.trees.growing import grow, make_workspace
from ateam.trees.layout import Presorted, Tree, TreeOptions, Words, Workspace
from ateam.trees.presorting import presort, replace_row, take_sorted
from ateam_agents.evaluators.base import Evaluator
from ateam_agents.evaluators.scoring import Panel, Tally, make_tally, score_tree, seat_rows
from ateam_agents.problem import Problem
from ateam_agents.selection import Selection, admits, swap

_NO_ROOM = -1
_MOST_SHIFTS = 8000  # Beyond this, sorting anew is quicker than moving each new row into place.


class _Bench(NamedTuple):
    candidates: Presorted
    prototypes: Presorted
    options: TreeOptions
    ones: Floats
    space: Workspace
    panel: Panel
    tally: Tally
    right: Words  # `tally.right` of the individual that is held


class TreeEvaluator(Evaluator):
    """`details` holds the tree's options; without them it is C4.5 with its defaults."""

    def __init__(self, problem: Problem, allow: tuple[str, ...] = ()) -> None:
        super().__init__(problem)
        candidates, scoring = problem.candidates, problem.scoring
        source, options = presort(candidates), _read_options(problem.details)
        # Any rows will do until the first `load`, which replaces them all.
        prototypes = take_sorted(source, np.arange(problem.size, dtype=np.int32))
        panel = seat_rows(scoring, problem.weights)
        self._room = 1
        space, tally = self._scratch(prototypes, options, panel)
        ones, right = np.ones(problem.size), np.empty_like(tally.right)
        self._bench = _Bench(source, prototypes, options, ones, space, panel, tally, right)

    def misses(self) -> np.ndarray:
        panel = self._bench.panel
        wrong = (panel.taken & ~self._bench.right).view(np.uint8)
        return panel.seats[np.unpackbits(wrong, bitorder="little").view(np.bool_)]

    def _refit(self, changed: np.ndarray) -> int:
        if len(changed) * self.problem.size > _MOST_SHIFTS:
            prototypes = take_sorted(self._bench.candidates, self.individual)
            self._bench, changed = self._bench._replace(prototypes=prototypes), changed[:0]
        while (fitness := _refit(self._bench, self.individual, changed)) == _NO_ROOM:
            self._make_room()
        return fitness

    def _attempt(self, swaps: Swaps, margin: int, any_slot: bool, scores: Fitnesses) -> None:
        done = 0
        while True:
            done += _attempt(self._bench, self.selection, swaps[done:], margin, scores[done:])
            if done == len(swaps):
                return
            self._make_room()

    def _make_room(self) -> None:
        bench = self._bench
        self._room *= 4
        space, tally = self._scratch(bench.prototypes, bench.options, bench.panel)
        self._bench = bench._replace(space=space, tally=tally)

    def _scratch(
        self, prototypes: Presorted, options: TreeOptions, panel: Panel
    ) -> tuple[Workspace, Tally]:
        memo = 16 << self.problem.size.bit_length()
        space = make_workspace(prototypes, options, self._room, memo=memo)
        return space, make_tally(panel, len(space.nodes) + 2)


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
def _refit(bench: _Bench, individual: Ints, changed: Words) -> int:
    for slot in changed:
        replace_row(bench.prototypes, slot, bench.candidates, individual[slot])
    fitness = _evaluate(bench)
    _hold(bench)
    return fitness


@kernel
def _attempt(
    bench: _Bench, selection: Selection, swaps: Swaps, margin: int, scores: Fitnesses
) -> int:
    """Returns how many swaps were dealt with before the room ran out."""
    for turn in range(len(swaps)):
        slot, candidate = signed(swaps[turn, 0]), swaps[turn, 1]
        if not admits(selection, slot, candidate):
            continue
        replace_row(bench.prototypes, slot, bench.candidates, candidate)
        scores[turn] = fitness = _evaluate(bench)
        if fitness != _NO_ROOM and fitness >= selection.fitness[0] + margin:
            swap(selection, slot, candidate, fitness)
            _hold(bench)
        else:
            replace_row(bench.prototypes, slot, bench.candidates, selection.individual[slot])
        if fitness == _NO_ROOM:
            return turn
    return len(swaps)


@kernel
def _evaluate(bench: _Bench) -> int:
    if not grow(bench.prototypes, bench.options, bench.ones, bench.space):
        return _NO_ROOM
    return score_tree(Tree(bench.space.nodes, bench.space.counts), bench.panel, bench.tally)


@step
def _hold(bench: _Bench) -> None:
    for word in range(len(bench.right)):
        bench.right[word] = bench.tally.right[word]
