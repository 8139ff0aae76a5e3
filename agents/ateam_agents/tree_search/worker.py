"""Doing the jobs of a team that searches for a tree."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ateam.dataset import Ints
from ateam.errors import ProtocolError
from ateam.protocol.jobs import RESCORE, Context, Job, Result
from ateam.stack.fitting.axes import Cells
from ateam.stack.fitting.errors import LANES
from ateam.stack.fitting.grower import Grower, judge
from ateam.stack.fitting.tree import NODE, Tree
from ateam.stack.fitting.votes import Votes
from ateam_agents.tree_search.problem import FITNESS_UNITS, TreeProblem
from ateam_agents.tree_search.searches import SEARCHES, Individual, judged, neighbour_search

_EVALUATIONS_PER_SPLIT = 32  # that one move may try, at most


class TreeWorker:
    """Runs jobs in one context."""

    def __init__(self, context: Context) -> None:
        self._problem, self._total = TreeProblem.from_context(context), context.brief.total
        problem = self._problem
        # In the units of `CACHED_CELLS`. A cell takes 8 bytes here.
        self.cells = (len(problem.cells.axes) * len(problem.places) + problem.errors.size) // 6

    @cached_property
    def _grower(self) -> Grower:
        return Grower(self._problem.task)

    def run(self, job: Job, rng: np.random.Generator) -> Result:
        grower, earlier = self._grower, self._grower.evaluations
        if job.kind == RESCORE:
            found = [self._first(rng) for _ in range(job.evaluations)]
        else:
            moves = job.evaluations // evaluations_per_move(self._problem.most_splits)
            read = self._read(job.parents[0])
            parent = judged(grower, *read) if read else self._first(rng)
            found = [SEARCHES[job.kind](grower, parent, rng, moves)]
            if len(self._problem.start.nodes) > 1:  # To beat an old tree, a rival needs a polish.
                found = [neighbour_search(grower, found[0], rng, moves)]
        individuals = np.array([self._write(individual) for individual in found])
        fitness = np.array([self._fitness(individual.votes) for individual in found], np.int64)
        gains, spent = (
            np.empty((0, 2), np.int32),
            min(grower.evaluations - earlier, job.evaluations),
        )
        return Result(job.team, job.epoch, job.number, individuals, fitness, gains, spent)

    def fitness(self, individual: Ints) -> int:
        """An individual's true fitness, or 0 if it breaks the rules of the context."""
        if (read := self._read(individual)) is None:
            return 0
        problem, first = self._problem, len(self._problem.rows)
        scoring = problem.places[first:], problem.errors[first:]
        return self._fitness(judge(read[1], problem.cells, *scoring, problem.price))

    def _first(self, rng: np.random.Generator) -> Individual:
        """Random prototypes, and the context's tree grown on from its leaves."""
        problem, tree = self._problem, self._problem.start
        drawn = rng.permutation(len(problem.rows))[: problem.prototypes]
        prototypes, leaves = (
            np.sort(drawn).astype(np.int32),
            np.flatnonzero(tree.nodes["first"] == 0),
        )
        return judged(
            self._grower, prototypes, self._grower.grow(tree, leaves, prototypes, rng, True)
        )

    def _read(self, individual: Ints) -> tuple[Ints, Tree] | None:
        """The prototypes' places among the candidates and the tree, if both are sound."""
        problem, rows = self._problem, individual[: self._problem.prototypes]
        places = (
            np.searchsorted(problem.rows, rows).clip(max=len(problem.rows) - 1).astype(np.int32)
        )
        try:
            tree = problem.tree_of(individual)
        except ProtocolError:
            return None
        sound = np.array_equal(problem.rows[places], rows) and (np.diff(places) > 0).all()
        return (places, tree) if sound else None

    def _write(self, individual: Individual) -> Ints:
        genes = individual.tree.to_genes(self._problem.most_splits)
        return np.concatenate([self._problem.rows[individual.prototypes], genes])

    def _fitness(self, votes: Votes) -> int:
        return min(int(FITNESS_UNITS * votes.gains[0]), self._total)


def evaluations_per_move(most_splits: int) -> int:
    """A job's budget counts the splits that it may try. One move tries no more than this."""
    return _EVALUATIONS_PER_SPLIT * most_splits


def example_contexts() -> Iterator[Context]:
    """A tiny context whose jobs call every kernel."""
    rows = np.arange(32, dtype=np.int32)
    cells = Cells(np.array([rows % 16, rows % 5], np.float32), np.empty((0, 32), np.int32))
    errors = np.zeros((32, 1, 2, LANES), np.float32)
    errors[rows, 0, rows % 16 // 8, 0] = 1
    offers = np.zeros(1, NODE)
    offers["terms"], offers["cost"], offers["weights"] = 1, 2, 1
    problem = TreeProblem(
        cells, rows, errors, rows[:16], offers, rows[:2], 0.1, 0.0, 2, 12, Tree.blank(1, 1)
    )
    yield problem.to_context(1, evaluations_per_move(2), 1)
