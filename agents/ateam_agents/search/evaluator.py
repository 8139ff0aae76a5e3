"""What the searches may ask of a learner."""

from abc import ABC, abstractmethod

import numpy as np

from ateam.dataset import Ints
from ateam.protocol.jobs import Fitnesses, Swaps
from ateam_agents.search.problem import Problem
from ateam_agents.search.selection import REFUSED, Selection, move_to

_NEVER = 1 << 60


class Evaluator(ABC):
    """Holds one individual, and scores swaps on it.

    A fitness depends on the set of prototypes alone, never on what was evaluated before.
    """

    def __init__(self, problem: Problem, allow: tuple[str, ...] = ()) -> None:
        self.problem = problem
        groups, floors = problem.groups, problem.group_floors
        self.selection = Selection(
            individual=np.full(problem.size, -1, np.int32),
            chosen=np.zeros(len(groups), np.bool_),
            groups=groups,
            members=np.zeros(len(floors), np.int32),
            floors=floors,
            pinned=np.isin(np.arange(len(groups)), problem.pinned),
            fitness=np.zeros(1, np.int64),
        )
        self._changed = np.empty(problem.size, np.int64)
        self.evaluations = 0
        self.gains: list[Swaps] = []  # the swaps that raised the fitness while climbing

    @property
    def individual(self) -> Ints:
        """The candidate in each slot. It changes as the search goes on."""
        return self.selection.individual

    @property
    def fitness(self) -> int:
        """The sum of the scoring rows' scores, each times its weight."""
        return self.selection.fitness.item()

    def load(self, individual: Ints) -> None:
        """Go to an individual, which has distinct candidates and enough of every group."""
        individual = np.ascontiguousarray(individual, np.int32)
        if count := move_to(self.selection, individual, self._changed):
            self.selection.fitness[0] = self._refit(self._changed[:count])

    def changes_since(self, earlier: Ints) -> Swaps:
        """The swaps that lead from an earlier individual to the one that is held."""
        slots = np.flatnonzero(self.individual != earlier)
        return np.column_stack([slots, self.individual[slots]]).astype(np.int32)

    def climb(self, swaps: Swaps, any_slot: bool = False) -> None:
        """Try swaps in turn, and keep each one that loses nothing.

        With `any_slot`, an evaluator that can tell which prototype is best spared takes that one.
        """
        before, swaps = self.fitness, swaps.astype(np.int32, "C")
        scores = self._counted(swaps, 0, any_slot)
        if self.fitness > before:
            records = np.maximum.accumulate(np.concatenate([[before], scores]))
            self.gains.append(swaps[scores > records[:-1]])

    def probe(self, swaps: Swaps) -> Fitnesses:
        """The fitness that each swap alone would give, or REFUSED. Nothing changes."""
        return self._counted(np.ascontiguousarray(swaps, np.int32), _NEVER, False)

    def _counted(self, swaps: Swaps, margin: int, any_slot: bool) -> Fitnesses:
        scores = np.empty(len(swaps), np.int64)
        scores.fill(REFUSED)
        self._attempt(swaps, margin, any_slot, scores)
        self.evaluations += len(swaps) - scores.tolist().count(REFUSED)
        return scores

    @abstractmethod
    def misses(self) -> np.ndarray:
        """The scoring rows that the learner gets wrong."""

    @abstractmethod
    def _refit(self, changed: np.ndarray) -> int:
        """Catch up with new candidates in the given slots, and return the fitness."""

    @abstractmethod
    def _attempt(self, swaps: Swaps, margin: int, any_slot: bool, scores: Fitnesses) -> None:
        """Score each admitted swap, and make it if it gains at least `margin`."""
