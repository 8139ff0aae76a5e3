"""Doing the jobs of a team that swaps prototypes for a learner."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ateam.dataset import Dataset, Ints
from ateam.neighbours.hvdm import fit_hvdm
from ateam.protocol.jobs import (
    MAX_SWAPS,
    NO_SWAPS,
    RESCORE,
    Context,
    Fitnesses,
    Individuals,
    Job,
    Result,
)
from ateam_agents.learners import learner_names, make_evaluator
from ateam_agents.search.batches import BATCH_SEARCHES, BatchEvaluator
from ateam_agents.search.evaluator import Evaluator
from ateam_agents.search.moves import Moves
from ateam_agents.search.problem import Problem
from ateam_agents.search.searches import SEARCHES


class SwapWorker:
    """Runs jobs in one context."""

    def __init__(self, context: Context, allow: tuple[str, ...]) -> None:
        problem = Problem.from_context(context)
        self._evaluator = make_evaluator(problem, allow)
        self._moves = Moves(self._evaluator)
        batched = isinstance(self._evaluator, BatchEvaluator)
        self._searches: dict[str, Any] = BATCH_SEARCHES if batched else SEARCHES
        self.cells = problem.candidates.values.size + problem.scoring.values.size

    def run(self, job: Job, rng: np.random.Generator) -> Result:
        evaluator, moves, rows = self._evaluator, self._moves, self._evaluator.problem.rows
        evaluator.evaluations, evaluator.gains = 0, []
        if job.kind == RESCORE:
            individuals, fitness = _rescore(evaluator, moves, rng, job)
        else:
            evaluator.load(moves.repair(rng, job.parents[0]))
            budget = job.evaluations - _merge(evaluator, moves, job)
            self._searches[job.kind](evaluator, moves, rng, budget)
            individuals, fitness = evaluator.individual[None], evaluator.selection.fitness.copy()
        gains = NO_SWAPS
        if evaluator.gains:
            gains = np.concatenate(evaluator.gains)[:MAX_SWAPS]
            gains[:, 1] = rows[gains[:, 1]]
        found = rows[individuals]
        return Result(job.team, job.epoch, job.number, found, fitness, gains, evaluator.evaluations)

    def fitness(self, individual: Ints) -> int:
        """An individual's true fitness, or 0 if it breaks the rules of the context."""
        evaluator, moves = self._evaluator, self._moves
        repaired = moves.repair(np.random.default_rng(0), individual)
        if not np.array_equal(evaluator.problem.rows[repaired], individual):
            return 0
        evaluator.load(repaired)
        return evaluator.fitness


def _rescore(
    evaluator: Evaluator, moves: Moves, rng: np.random.Generator, job: Job
) -> tuple[Individuals, Fitnesses]:
    """An epoch's first population: the last one made to fit, filled up with random individuals."""
    population = [moves.repair(rng, parent) for parent in job.parents[: job.evaluations]]
    population += [moves.first_individual(rng) for _ in range(job.evaluations - len(population))]
    fitness = np.empty(len(population), np.int64)
    for place, individual in enumerate(population):
        evaluator.load(individual)
        fitness[place] = evaluator.fitness
    evaluator.evaluations = len(population)
    return np.array(population, np.int32), fitness


def _merge(evaluator: Evaluator, moves: Moves, job: Job) -> int:
    """Try what parallel jobs gained, on at most half the budget, and return the part spent."""
    if len(job.hints) == 0:
        return 0
    slots, candidates = job.hints[:, 0], moves.find(job.hints[:, 1])
    usable = (candidates >= 0) & (slots >= 0) & (slots < evaluator.problem.size)
    usable &= ~evaluator.selection.chosen[candidates]
    hints = np.column_stack([slots, candidates])[usable][: job.evaluations // 2]
    if len(hints):
        evaluator.climb(hints.astype(np.int32), any_slot=True)
    return len(hints)


def example_contexts() -> Iterator[Context]:
    """Tiny contexts whose jobs call the kernels of the learners that go swap by swap."""
    rows = np.arange(8, dtype=np.int32)
    data = Dataset(np.arange(16.0).reshape(8, 2), rows % 2, np.zeros(2, np.int32), 2)
    hvdm = fit_hvdm(data)
    for learner in learner_names("swaps"):
        problem = Problem(rows, data, rows % 4, False, data, rows, hvdm, learner)
        yield problem.to_context(1, 4, 1)
