"""What a context holds: the choice of rows that one team faces in one epoch."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ateam.dataset import Dataset, Ints
from ateam.errors import InputError, ProtocolError
from ateam.neighbours.hvdm import Hvdm, check_hvdm
from ateam.protocol.jobs import Brief, Context
from ateam.tables.limits import MAX_CATEGORIES, MAX_CLASSES

MAX_SCORING_ROWS = 65_000  # The tree evaluator ranks them in 16 bits.


@dataclass(frozen=True, eq=False)
class Problem:
    """Choose one candidate per cluster, so that a learner gets the most weight of scoring rows.

    If not `strict`, the clusters only make the first individuals. After that any candidate may
    take any slot, so long as every class keeps one.
    """

    rows: Ints  # (candidates,): their numbers in the training table
    candidates: Dataset
    clusters: Ints  # (candidates,): numbered from 0, each of one class
    strict: bool
    scoring: Dataset
    weights: Ints  # (scoring rows,), best of few distinct values
    hvdm: Hvdm
    learner: str  # a name in the table of evaluators
    details: str = "{}"  # JSON for that evaluator
    fresh: bool = False  # whether to start from random individuals, not from the last epoch's

    @cached_property
    def size(self) -> int:
        """The count of slots in an individual."""
        return int(self.clusters.max()) + 1

    @property
    def total(self) -> int:
        """The highest fitness that there could be."""
        return int(self.weights.sum(dtype=np.int64))

    def to_context(self, jobs: int, evaluations: int, patience: int) -> Context:
        """The problem in the form that travels, with the team's orders."""
        arrays: dict[str, Any] = {
            "rows": self.rows,
            "values": self.candidates.values,
            "labels": self.candidates.labels,
            "arity": self.candidates.arity,
            "clusters": self.clusters,
            "scoring_values": self.scoring.values,
            "scoring_labels": self.scoring.labels,
            "weights": self.weights,
            "details": np.frombuffer(self.details.encode(), np.uint8),
        }
        arrays |= {f"hvdm_{name}": part for name, part in self.hvdm._asdict().items()}
        options: dict[str, Any] = {
            "strict": self.strict,
            "fresh": self.fresh,
            "learner": self.learner,
            "classes": int(self.candidates.n_classes),
        }
        return Context(Brief(self.size, self.total, jobs, evaluations, patience), options, arrays)

    @classmethod
    def from_context(cls, context: Context) -> "Problem":
        """The inverse of `to_context`. It checks every index, since compiled code does not."""
        try:
            problem = cls._parse(context.options, context.arrays)
            problem._check()
        except (KeyError, TypeError, ValueError, InputError) as error:
            raise ProtocolError(f"a context is malformed: {error}") from error
        if (problem.size, problem.total) != (context.brief.size, context.brief.total):
            raise ProtocolError("a context does not match its brief")
        return problem

    @classmethod
    def _parse(cls, options: Mapping[str, Any], arrays: Mapping[str, Any]) -> "Problem":
        def array(name: str, dtype: type, ndim: int = 1) -> Any:
            if arrays[name].dtype != dtype or arrays[name].ndim != ndim:
                raise ValueError(f"{name} has the wrong type")
            # A read-only array would make numba compile every kernel again.
            return np.require(arrays[name], requirements=["C", "W", "A", "E"])

        def dataset(prefix: str) -> Dataset:
            values = array(f"{prefix}values", np.float64, 2)
            labels = array(f"{prefix}labels", np.int32)
            return Dataset(values, labels, array("arity", np.int32), int(options["classes"]))

        return cls(
            rows=array("rows", np.int32),
            candidates=dataset(""),
            clusters=array("clusters", np.int32),
            strict=bool(options["strict"]),
            scoring=dataset("scoring_"),
            weights=array("weights", np.int32),
            hvdm=Hvdm(*(np.array(arrays[f"hvdm_{name}"]) for name in Hvdm._fields)),
            learner=str(options["learner"]),
            details=array("details", np.uint8).tobytes().decode(),
            fresh=bool(options["fresh"]),
        )

    def _check(self) -> None:
        _check_dataset(self.candidates)
        _check_dataset(self.scoring)
        check_hvdm(self.hvdm, self.candidates.arity)
        if not len(np.unique(self.rows)) == len(self.clusters) == len(self.candidates.labels):
            raise ValueError("the candidates are not distinct rows with a cluster each")
        if self.clusters.min() < 0 or len(np.unique(self.clusters)) != self.size:
            raise ValueError("a cluster is empty")
        if not len(self.scoring.labels) == len(self.weights) <= MAX_SCORING_ROWS:
            raise ValueError("the scoring rows are too many, or lack weights")
        if self.weights.min() < 0 or len(self.rows) != len(self.clusters):
            raise ValueError("a weight is negative, or a candidate is repeated")


def _check_dataset(data: Dataset) -> None:
    codes, arity = data.values[:, np.flatnonzero(data.arity[: data.values.shape[1]])], data.arity
    if not (
        data.values.shape == (len(data.labels), len(arity))
        and data.values.size > 0
        and 0 <= data.labels.min() <= data.labels.max() < data.n_classes <= MAX_CLASSES
        and 0 <= arity.min() <= arity.max() <= MAX_CATEGORIES
        and not np.isinf(data.values).any()
        and not ((codes < 0) | (codes > arity[arity > 0])).any()
    ):
        raise ValueError("a table has cells or classes out of range")
