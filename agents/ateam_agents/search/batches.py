"""The four searches for learners whose every fit is dear, so that one fit judges many swaps."""

from abc import abstractmethod
from collections.abc import Callable
from copy import deepcopy
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ateam.dataset import Ints
from ateam.protocol.jobs import Fitnesses, Swaps
from ateam_agents.search.evaluator import Evaluator
from ateam_agents.search.moves import Generator, Moves
from ateam_agents.search.problem import Problem
from ateam_agents.search.selection import admits, swap

TOP_SCORE = 1 << 12  # of a scoring row with no loss


class BatchScore(NamedTuple):
    """What one fit showed."""

    fitness: int
    misses: np.ndarray  # scoring rows
    worths: np.ndarray  # how much there is to learn from each candidate
    residuals: np.ndarray | None  # how far each one's label is from the model's answer


class BatchEvaluator(Evaluator):
    """Picks a batch from many offered swaps by a forecast, and keeps it if a fit bears it out.

    Each offered swap counts as one evaluation.
    """

    def __init__(self, problem: Problem, allow: tuple[str, ...] = ()) -> None:
        super().__init__(problem)
        self.offers = max(1, int(problem.extra("offers", np.int64)))  # for one batch
        # Going back to an individual after a failed batch must not cost another fit.
        self._recall = lru_cache(8)(lambda key: self._try(np.frombuffer(key, np.int32).copy()))

    @property
    def trial(self) -> BatchScore:
        """Of the individual that is held."""
        return self._recall(np.sort(self.individual).tobytes())

    def misses(self) -> np.ndarray:
        return self.trial.misses

    def exchange(self, offered: Swaps, rng: Generator, forced: bool = False) -> None:
        """Make the most promising swaps. They stay if they lose nothing, or are `forced`."""
        before, fitness = self.individual.copy(), self.fitness
        self.evaluations += len(offered)
        self.load(self._propose(offered, rng, forced))
        if self.fitness < fitness and not forced:
            self.load(before)

    def with_swaps(self, swaps: Swaps, most: int) -> Ints:
        """The individual after the first `most` swaps that are admitted, each in a new slot."""
        selection = deepcopy(self.selection)
        for slot, candidate in zip(swaps[:, 0].tolist(), swaps[:, 1], strict=True):
            untouched = selection.individual[slot] == self.individual[slot]
            if most and untouched and admits(selection, slot, candidate):
                swap(selection, slot, candidate, 0)
                most -= 1
        return selection.individual

    def _refit(self, changed: np.ndarray) -> int:
        return self.trial.fitness

    def _attempt(self, swaps: Swaps, margin: int, any_slot: bool, scores: Fitnesses) -> None:
        """All swaps are tried together, and share one score."""
        before, fitness = self.individual.copy(), self.fitness
        self.load(self.with_swaps(swaps, len(swaps)))
        scores[self.individual[swaps[:, 0]] != before[swaps[:, 0]]] = self.fitness
        if self.fitness < fitness + margin:
            self.load(before)

    @abstractmethod
    def _try(self, prototypes: Ints) -> BatchScore:
        """Fit on some candidates, which come in order."""

    @abstractmethod
    def _propose(self, offered: Swaps, rng: Generator, forced: bool) -> Ints:
        """An individual with some of the offered candidates. If `forced`, some rows must leave."""


Search = Callable[[BatchEvaluator, Moves, Generator, int], None]


def _random_search(evaluator: BatchEvaluator, moves: Moves, rng: Generator, budget: int) -> None:
    for count in _batches(evaluator, budget):
        evaluator.exchange(moves.anywhere(rng, count), rng)


def _neighbour_search(evaluator: BatchEvaluator, moves: Moves, rng: Generator, budget: int) -> None:
    for count in _batches(evaluator, budget):
        evaluator.exchange(moves.nearby(rng, count), rng)


def _error_search(evaluator: BatchEvaluator, moves: Moves, rng: Generator, budget: int) -> None:
    for count in _batches(evaluator, budget):
        evaluator.exchange(moves.towards(rng, evaluator.misses(), count), rng)


def _tabu_search(evaluator: BatchEvaluator, moves: Moves, rng: Generator, budget: int) -> None:
    """Take the first batch even if it loses, and let none of the job's first rows come back."""
    best, best_fitness = evaluator.individual.copy(), evaluator.fitness
    tabu = evaluator.selection.chosen.copy()
    for turn, count in enumerate(_batches(evaluator, budget)):
        offered = moves.anywhere(rng, count)
        evaluator.exchange(offered[~tabu[offered[:, 1]]], rng, forced=turn == 0)
    if evaluator.fitness < best_fitness:
        evaluator.load(best)


def _batches(evaluator: BatchEvaluator, budget: int) -> list[int]:
    count = max(1, round(budget / evaluator.offers))
    return [budget // count] * count


def _noting_gains(search: Search) -> Search:
    """A search whose gains are all that it changed, since no single swap has a score."""

    def noting(evaluator: BatchEvaluator, moves: Moves, rng: Generator, budget: int) -> None:
        before = evaluator.individual.copy()
        search(evaluator, moves, rng, budget)
        evaluator.gains = [evaluator.changes_since(before)]

    return noting


BATCH_SEARCHES = {
    "random": _noting_gains(_random_search),
    "neighbour": _noting_gains(_neighbour_search),
    "error": _noting_gains(_error_search),
    "tabu": _noting_gains(_tabu_search),
}
