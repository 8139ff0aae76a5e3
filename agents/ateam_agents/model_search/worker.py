"""Doing the jobs of a team that searches for a whole model."""

from collections.abc import Iterator

import numpy as np

from ateam.compiled.lanes import LANES
from ateam.dataset import Ints
from ateam.objectives.losses import LOGISTIC
from ateam.protocol.jobs import RESCORE, Context, Job, Result
from ateam.stack.fitting.draft import Draft
from ateam.stack.fitting.fitter import Fitter
from ateam.stack.fitting.genes import to_genes
from ateam.stack.fitting.task import INPUT, Blocks, Prices, Task
from ateam_agents.model_search.problem import ModelProblem
from ateam_agents.model_search.searches import SEARCHES

_LAST_HEAT = 0.25  # of a job that only polishes


class ModelWorker:
    """Runs jobs in one context."""

    cells = 0  # It holds no copy of the context's arrays.

    def __init__(self, context: Context) -> None:
        self._problem, self._length = ModelProblem.from_context(context), context.brief.size

    def run(self, job: Job, rng: np.random.Generator) -> Result:
        problem, task = self._problem, self._problem.task
        fitter, draft, count = Fitter(task, rng), problem.start, job.evaluations
        if job.kind != RESCORE:
            draft, count = problem.read(job.parents[0]) or draft, 1
            if problem.polish_only:
                draft = fitter.polished(draft, 1, _LAST_HEAT)
            else:
                draft = SEARCHES[job.kind](fitter, fitter.filled(draft))
        if not (fitness := problem.fitness(draft)):
            draft = problem.start
        individuals = np.tile(to_genes(draft, self._length), (count, 1))
        found = individuals, np.full(count, fitness, np.int64), np.empty((0, 2), np.int32)
        size = round(draft.size(task) / task.prices.number)
        return Result(job.team, job.epoch, job.number, *found, 1 + fitter.evaluations, size)

    def fitness(self, individual: Ints) -> int:
        """An individual's true fitness, or 0 if it breaks the rules of the context."""
        draft = self._problem.read(individual)
        return 0 if draft is None else self._problem.fitness(draft)


def example_contexts() -> Iterator[Context]:
    """A tiny context whose jobs call every kernel."""
    lanes, blocks = np.arange(LANES, dtype=np.float32), np.zeros(1, np.int32)
    cells = np.array([[lanes / 32 - 1, lanes % 5 - 2, lanes % 2]])
    targets = (cells[:, :1] + cells[:, 1:2] > 0).astype(np.float32)
    rows = Blocks(cells, targets, np.ones((1, LANES), np.float32), lanes[:1], LOGISTIC)
    kinds = (0, -1), (1, -1), (2, 0), (2, 1)
    inputs = np.array([(at, at, category, 0, -2, 2, 1, -2, 2) for at, category in kinds], INPUT)
    task = Task(rows, blocks, blocks, inputs, Prices(), 12, 3, 8, True, False, 0.1, 1)
    yield ModelProblem(task, Draft.constant(np.zeros(1)), blocks, False).to_context(1, 1, "", 1)
