"""What a context holds: the choice of rows that one team faces in one epoch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ateam.dataset import Dataset, Ints
from ateam.errors import InputError, ProtocolError
from ateam.neighbours.hvdm import Hvdm, check_hvdm
from ateam.protocol.jobs import Brief, Context
from ateam.tables.limits import MAX_CATEGORIES, MAX_CLASSES

MAX_SCORING_ROWS = 65_000  # of the tree evaluator, which ranks them in 16 bits
_EXTRA = "extra_"  # begins the names of `extras` in a context


@dataclass(frozen=True, eq=False)
class Problem:
    """Choose one candidate per cluster, so that a learner does best on the weighted scoring rows.

    If not `strict`, the clusters only make the first individuals. After that any candidate may
    take any slot, so long as the pinned ones stay and every class keeps its floor.
    """

    rows: Ints  # (candidates,): their numbers in the training table
    candidates: Dataset
    clusters: Ints  # (candidates,): numbered from 0, each of one class; or -1, unless strict
    strict: bool
    scoring: Dataset
    weights: Ints  # (scoring rows,), best of few distinct values
    hvdm: Hvdm
    learner: str  # a name in the table of evaluators
    details: str = "{}"  # JSON for that evaluator
    # Candidates that never leave. Each is a cluster by itself.
    pinned: Ints = field(default_factory=lambda: np.empty(0, np.int32))
    floors: Ints | None = None  # (classes,): the fewest prototypes of each; by default 1
    top_score: int = 1  # of one scoring row. With 1, the fitness is the weight of the right rows.
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)  # for the evaluator to check

    @cached_property
    def size(self) -> int:
        """The count of slots in an individual."""
        return int(self.clusters.max()) + 1

    @property
    def total(self) -> int:
        """The highest fitness that there could be."""
        return self.top_score * int(self.weights.sum(dtype=np.int64))

    @cached_property
    def groups(self) -> Ints:
        """Each candidate's cluster in a strict problem, and otherwise its class."""
        return self.clusters if self.strict else self.candidates.labels

    @cached_property
    def group_floors(self) -> Ints:
        """The fewest prototypes of each group."""
        if self.strict or self.floors is None:
            return np.bincount(self.groups).clip(max=1).astype(np.int32)
        return self.floors

    def extra(self, name: str, dtype: type, *shape: int | None) -> Any:
        """One of `extras`, which must have that type and shape. None stands for any length."""
        found = self.extras.get(name, np.empty(0, np.bool_))
        fits = found.dtype == dtype and found.ndim == len(shape) and np.isfinite(found).all()
        if not (
            fits and all(want in (None, got) for want, got in zip(shape, found.shape, strict=True))
        ):
            raise ProtocolError(f"a context lacks {name}, or they have the wrong type or shape")
        return np.require(found, requirements=["C", "W", "A", "E"])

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
            "pinned": self.pinned,
        }
        for prefix, data in ("", self.candidates), ("scoring_", self.scoring):
            arrays |= {} if data.targets is None else {f"{prefix}targets": data.targets}
        arrays |= {} if self.floors is None else {"floors": self.floors}
        arrays |= {_EXTRA + name: part for name, part in self.extras.items()}
        arrays |= {f"hvdm_{name}": part for name, part in self.hvdm._asdict().items()}
        options: dict[str, Any] = {
            "strict": self.strict,
            "top_score": self.top_score,
            "learner": self.learner,
            "classes": int(self.candidates.n_classes),
        }
        return Context(Brief(self.size, self.total, jobs, evaluations, patience), options, arrays)

    @classmethod
    def from_context(cls, context: Context) -> "Problem":
        """The inverse of `to_context`. It checks every index, since compiled code does not."""
        try:
            problem = cls._parse(context)
            problem._check()
        except (IndexError, KeyError, TypeError, ValueError, InputError) as error:
            raise ProtocolError(f"a context is malformed: {error}") from error
        if (problem.size, problem.total) != (context.brief.size, context.brief.total):
            raise ProtocolError("a context does not match its brief")
        return problem

    @classmethod
    def _parse(cls, context: Context) -> "Problem":
        options, arrays, array = context.options, context.arrays, context.array

        def dataset(prefix: str) -> Dataset:
            values = array(f"{prefix}values", np.float64, 2)
            labels = array(f"{prefix}labels", np.int32)
            targets = array(f"{prefix}targets", np.float64) if "targets" in arrays else None
            arity = array("arity", np.int32)
            return Dataset(values, labels, arity, int(options["classes"]), targets)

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
            pinned=array("pinned", np.int32),
            floors=array("floors", np.int32) if "floors" in arrays else None,
            top_score=int(options["top_score"]),
            extras={k.removeprefix(_EXTRA): a for k, a in arrays.items() if k.startswith(_EXTRA)},
        )

    def _check(self) -> None:
        _check_dataset(self.candidates)
        _check_dataset(self.scoring)
        check_hvdm(self.hvdm, self.candidates.arity)
        if not len(np.unique(self.rows)) == len(self.clusters) == len(self.candidates.labels):
            raise ValueError("the candidates are not distinct rows with a cluster each")
        sizes = np.bincount(self.clusters + (not self.strict))[not self.strict :]
        if not (len(sizes) and sizes.all()):
            raise ValueError("a cluster is empty")
        if len(self.scoring.labels) != len(self.weights):
            raise ValueError("the scoring rows lack weights")
        if (self.pinned < 0).any() or (self.clusters[self.pinned] < 0).any():
            raise ValueError("a pinned row is in no cluster")
        if self.floors is not None and len(self.floors) != self.candidates.n_classes:
            raise ValueError("the floors do not suit the classes")
        if self.weights.min() < 0 or len(self.rows) != len(self.clusters):
            raise ValueError("a weight is negative, or a candidate is repeated")


def _check_dataset(data: Dataset) -> None:
    codes, arity = data.values[:, np.flatnonzero(data.arity[: data.values.shape[1]])], data.arity
    if not (
        data.values.shape == (len(data.labels), len(arity))
        and (data.targets is None or data.targets.shape == data.labels.shape)
        and data.values.size > 0
        and 0 <= data.labels.min() <= data.labels.max() < data.n_classes <= MAX_CLASSES
        and 0 <= arity.min() <= arity.max() <= MAX_CATEGORIES
        and not np.isinf(data.values).any()
        and not ((codes < 0) | (codes > arity[arity > 0])).any()
    ):
        raise ValueError("a table has cells or classes out of range")
