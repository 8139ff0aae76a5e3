"""What a context holds when a team searches for a whole model."""

from typing import Any, NamedTuple

import numpy as np

from ateam.compiled.lanes import LANES
from ateam.dataset import Ints
from ateam.errors import ProtocolError
from ateam.objectives.losses import LOSSES, SQUARED
from ateam.protocol.jobs import Brief, Context
from ateam.stack.fitting.constraints import is_monotone
from ateam.stack.fitting.draft import Draft
from ateam.stack.fitting.genes import count_genes, from_genes, to_genes
from ateam.stack.fitting.measuring import penalised_loss
from ateam.stack.fitting.task import INPUT, Blocks, Prices, Task

TOTAL = 1 << 46  # the fitness of a model with no loss
_UNITS = 1 << 32  # of fitness, in a mean loss of 1
MOST_EVALUATIONS = 1 << 30  # in one job
_SCALARS = (
    "bound",
    "most_columns",
    "deepest",
    "shared",
    "plain",
    "regularisation",
    "steps",
    "least_gain",
)


class ModelProblem(NamedTuple):
    task: Task
    start: Draft  # It may be over the bounds.
    scoring: Ints  # the blocks whose loss is the fitness
    polish_only: bool  # Jobs leave the model's shape alone, so that their results can be averaged.

    def to_context(self, jobs: int, patience: int, stage: str, unit: float) -> Context:
        """`unit` is what the log shows for a loss of 1."""
        task, length = self.task, count_genes(self.task, self.start)
        brief = Brief(length, TOTAL, jobs, MOST_EVALUATIONS, patience, True, stage, unit / _UNITS)
        options = {name: getattr(task, name) for name in _SCALARS}
        arrays = {
            "cells": task.rows.cells,
            "targets": task.rows.targets,
            "weights": task.rows.weights,
            "baseline": task.rows.baseline,
            "fitted": task.fitted,
            "prototypes": task.prototypes,
            "inputs": task.inputs.view(np.int32),
            "prices": np.array(task.prices, np.int32),
            "start": to_genes(self.start, length),
            "scoring": self.scoring,
        }
        options |= {"loss": task.rows.loss, "polish_only": self.polish_only}
        return Context(brief, options, arrays)

    @classmethod
    def from_context(cls, context: Context) -> "ModelProblem":
        """Raises ProtocolError if an index is out of range."""
        try:
            return cls._read(context)
        except (KeyError, ValueError, TypeError) as error:
            raise ProtocolError(f"a context is malformed: {error}") from error

    @classmethod
    def _read(cls, context: Context) -> "ModelProblem":
        options: Any = context.options
        cells, targets = (context.array(name, np.float32, 3) for name in ("cells", "targets"))
        weights, baseline = (
            context.array("weights", np.float32, 2),
            context.array("baseline", np.float32),
        )
        rows = Blocks(cells, targets, weights, baseline, int(options["loss"]))
        fitted, prototypes, scoring, inputs, prices, start = (
            context.array(name, np.int32)
            for name in ("fitted", "prototypes", "scoring", "inputs", "prices", "start")
        )
        scalars = (Task.__annotations__[name](options[name]) for name in _SCALARS)
        task = Task(
            rows, fitted, prototypes, inputs.view(INPUT), Prices(*prices.tolist()), *scalars
        )
        blocks, axes = np.concatenate([fitted, prototypes, scoring]), task.inputs["axis"]
        if not (
            cells.shape[::2] == targets.shape[::2] == rows.weights.shape == (len(cells), LANES)
            and targets.shape[1] == len(baseline) > 0
            and 0 <= rows.loss < len(LOSSES)
            and len(fitted)
            and len(scoring)
            and 0 <= blocks.min() <= blocks.max() < len(cells)
            and np.array_equal(np.unique(axes), np.arange(cells.shape[1]))
            and (np.diff(axes) >= 0).all()
        ):
            raise ValueError("its arrays disagree")
        return cls(task, from_genes(start, task), scoring, bool(options["polish_only"]))

    def read(self, genes: Ints) -> Draft | None:
        """An individual's draft, if it is sound and keeps the rules."""
        try:
            draft = from_genes(genes, self.task)
        except ProtocolError:
            return None
        return draft if self.admits(draft) else None

    def admits(self, draft: Draft) -> bool:
        """Whether a draft keeps all the rules. Its size is counted here."""
        task, sums = self.task, (draft.term_counts() > 1) & ~draft.sets()
        return bool(
            (draft.size(task) <= task.bound or not len(draft.splits))
            and len(draft.columns(task)) <= task.most_columns
            and not (task.plain and (draft.splits["slope"].any() or sums.any()))
            and draft.depths().max() <= task.deepest
            and is_monotone(draft, task)
        )

    def fitness(self, draft: Draft) -> int:
        """It falls with the mean loss, or with the root of the mean squared error."""
        task = self.task
        if not self.admits(draft):
            return 0
        loss = penalised_loss(draft, task, self.scoring)
        loss += task.least_gain * draft.size(task) / task.prices.number
        loss /= np.cumsum(task.rows.weights[task.fitted], dtype=np.float64)[-1]
        loss = np.sqrt(2 * loss) if task.rows.loss == SQUARED else loss
        return TOTAL - round(max(0, loss) * _UNITS) if loss < TOTAL / _UNITS else 0
