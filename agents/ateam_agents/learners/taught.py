"""The fitness of models that are refitted for each batch: their loss against a teacher."""

from typing import Any

import numpy as np

from ateam.dataset import Ints, Rows, Singles
from ateam.errors import ProtocolError
from ateam.protocol.jobs import Swaps
from ateam.reduction.lesson import ReductionLesson
from ateam.reduction.teaching import ClassTeaching, NumberTeaching, Teaching
from ateam.teaching.binning import Binned
from ateam_agents.search.batches import BatchEvaluator, BatchScore
from ateam_agents.search.problem import Problem


def lesson_extras(lesson: ReductionLesson) -> dict[str, Any]:
    """What a problem over a lesson's rows must carry, beside those rows."""
    arrays = {
        "codes": lesson.table.codes,
        "features": lesson.features,
        "gradients": lesson.gradients,
    }
    return arrays | lesson.teaching._asdict()


class TaughtEvaluator(BatchEvaluator):
    """The scoring rows are the candidates, so one fit also shows which to bring in next."""

    def __init__(self, problem: Problem, allow: tuple[str, ...] = ()) -> None:
        super().__init__(problem)
        data, rows = problem.candidates, len(problem.rows)
        if len(problem.weights) != rows or not problem.weights.any():
            raise ProtocolError("a context's scoring rows are not its candidates")
        teaching = _read_teaching(problem)
        codes = problem.extra("codes", np.uint8, *data.values.shape)
        targets = None if data.targets is None else teaching.own_votes()[1].astype(np.float64)
        self.lesson = ReductionLesson(
            problem.rows,
            problem.weights / problem.weights.mean(),
            self.selection.pinned,
            Binned(codes, data.labels, data.n_classes, targets),
            teaching,
            problem.extra("features", np.float32, rows, None),
            problem.extra("gradients", np.float32, rows, None),
            problem.group_floors,
        )
        self.batch = max(1, int(problem.extra("batch", np.int64)))

    def _trial(
        self,
        losses: Singles,
        worths: Singles,
        residuals: Singles | None = None,
        extra_loss: float = 0,
    ) -> BatchScore:
        """From each candidate's loss, and an `extra_loss` that belongs to none of them."""
        mean = float(np.average(losses.clip(0), weights=self.lesson.weights))
        fitness = int(self.problem.total / (1 + mean + extra_loss))
        return BatchScore(
            min(fitness, self.problem.total), np.flatnonzero(losses > mean), worths, residuals
        )

    def _new_rows(self, offered: Swaps) -> Rows:
        """The offered candidates that are not held, each once, in their order."""
        rows = offered[np.sort(np.unique(offered[:, 1], return_index=True)[1]), 1]
        return rows[~self.selection.chosen[rows]]

    def _in_slots(self, rows: Rows) -> Ints:
        """An individual of the given candidates, in which those that stay keep their slots."""
        individual = self.individual.copy()
        individual[~np.isin(individual, rows)] = rows[~self.selection.chosen[rows]]
        return individual


def _read_teaching(problem: Problem) -> Teaching:
    rows = len(problem.rows)
    if problem.candidates.targets is not None:
        own, taught = (problem.extra(name, np.float32, rows) for name in ("targets", "predictions"))
        return NumberTeaching(own, taught, problem.extra("scale", np.float64, 2))
    classes = problem.extra("classes", np.int32, None, rows)
    if not (classes.size and 0 <= classes.min() <= classes.max() < problem.candidates.n_classes):
        raise ProtocolError("a context's teacher names classes out of range")
    probabilities = problem.extra("probabilities", np.float32, *classes.shape)
    return ClassTeaching(classes, probabilities.clip(0, 1))
