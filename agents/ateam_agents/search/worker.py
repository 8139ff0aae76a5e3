"""Doing jobs. The same code runs in an agent's process and in the coordinator's."""

from collections.abc import Callable

import numpy as np

from ateam.dataset import Dataset, Ints
from ateam.neighbours.hvdm import fit_hvdm
from ateam.protocol.jobs import (
    KINDS,
    MAX_SWAPS,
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

_NO_SWAPS = np.empty((0, 2), np.int32)
CACHED_CELLS = 4_000_000  # of the problems whose evaluators are kept; each takes some 50 bytes


class Worker:
    """Runs the jobs of one run, on one thread. It keeps only what it could fetch again."""

    def __init__(self, allow: tuple[str, ...] = ()) -> None:
        self._allow = allow
        self._cache: dict[int, tuple[int, Evaluator, Moves]] = {}  # by team, last used last
        self._rng = np.random.Generator(np.random.PCG64(0))
        self._rng_state = self._rng.bit_generator.state

    def run(self, job: Job, fetch: Callable[[], Context]) -> Result:
        """Do a job. `fetch` gives its context, and is called only if that is not at hand."""
        evaluator, moves = self._prepare(job.team, job.epoch, fetch)
        rng, rows = self._seeded(job.seed), evaluator.problem.rows
        evaluator.evaluations, evaluator.gains = 0, []
        if job.kind == RESCORE:
            individuals, fitness = _rescore(evaluator, moves, rng, job)
        else:
            evaluator.load(moves.repair(rng, job.parents[0]))
            budget = job.evaluations - _merge(evaluator, moves, job)
            if isinstance(evaluator, BatchEvaluator):
                BATCH_SEARCHES[job.kind](evaluator, moves, rng, budget)
            else:
                SEARCHES[job.kind](evaluator, moves, rng, budget)
            individuals, fitness = evaluator.individual[None], evaluator.selection.fitness.copy()
        gains = _NO_SWAPS
        if evaluator.gains:
            gains = np.concatenate(evaluator.gains)[:MAX_SWAPS]
            gains[:, 1] = rows[gains[:, 1]]
        found = rows.take(individuals)
        return Result(job.team, job.epoch, job.number, found, fitness, gains, evaluator.evaluations)

    def fitness(self, team: int, epoch: int, fetch: Callable[[], Context], individual: Ints) -> int:
        """An individual's true fitness, or 0 if it breaks the rules of the context."""
        evaluator, moves = self._prepare(team, epoch, fetch)
        repaired = moves.repair(np.random.default_rng(0), individual)
        if not np.array_equal(evaluator.problem.rows[repaired], individual):
            return 0
        evaluator.load(repaired)
        return evaluator.fitness

    def _seeded(self, seed: int) -> np.random.Generator:
        """The worker's generator, started anew. Making one would take longer than a small job."""
        self._rng_state["state"]["state"] = seed
        self._rng.bit_generator.state = self._rng_state
        return self._rng

    def _prepare(
        self, team: int, epoch: int, fetch: Callable[[], Context]
    ) -> tuple[Evaluator, Moves]:
        entry = self._cache.pop(team, None)
        if entry is None or entry[0] != epoch:
            while sum(_cells(kept.problem) for _, kept, _ in self._cache.values()) > CACHED_CELLS:
                del self._cache[next(iter(self._cache))]
            evaluator = make_evaluator(Problem.from_context(fetch()), self._allow)
            entry = epoch, evaluator, Moves(evaluator)
        self._cache[team] = entry
        return entry[1:]


def _cells(problem: Problem) -> int:
    return problem.candidates.values.size + problem.scoring.values.size


def _rescore(
    evaluator: Evaluator, moves: Moves, rng: np.random.Generator, job: Job
) -> tuple[Individuals, Fitnesses]:
    """An epoch's first population: the last one made to fit, filled up with random individuals."""
    parents = job.parents[: 0 if evaluator.problem.fresh else job.evaluations]
    population = [moves.repair(rng, parent) for parent in parents]
    population += [moves.first_individual(rng) for _ in range(job.evaluations - len(population))]
    fitness = np.empty(len(population), np.int64)
    for place, individual in enumerate(population):
        if place < len(parents):
            evaluator.load(individual)
        else:
            evaluator.begin(individual, rng)
        population[place], fitness[place] = evaluator.individual.copy(), evaluator.fitness
    evaluator.evaluations = len(population)
    return np.array(population), fitness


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


def warm_up() -> None:
    """Compile or load the kernels of the learners that are searched swap by swap."""
    rows = np.arange(8, dtype=np.int32)
    data = Dataset(np.arange(16.0).reshape(8, 2), rows % 2, np.zeros(2, np.int32), 2)
    hvdm = fit_hvdm(data)
    for learner in learner_names("swaps"):
        problem = Problem(rows, data, rows % 4, False, data, rows, hvdm, learner)
        context, worker = problem.to_context(1, 1, 1), Worker()
        for kind in KINDS:
            worker.run(Job(0, 0, 0, kind, 0, 4, rows[None, :4], _NO_SWAPS), lambda c=context: c)  # type: ignore[misc]
