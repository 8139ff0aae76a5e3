"""What a context holds when a team searches for one tree of the default ensemble."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ateam.dataset import Ints, Records, Singles
from ateam.errors import ProtocolError
from ateam.protocol.jobs import Brief, Context
from ateam.stack.fitting.axes import Cells
from ateam.stack.fitting.errors import LANES
from ateam.stack.fitting.splitting import Task
from ateam.stack.fitting.tree import NODE, Tree, are_sound
from ateam.tables.limits import MAX_CATEGORIES

FITNESS_UNITS = 1000  # in a gain of 1
MOST_SPLITS = 1024
_ARRAYS = {
    "axes": (np.float32, 2),
    "codes": (np.int32, 2),
    "places": (np.int32, 1),
    "errors": (np.uint16, 4),  # the upper half of each float32, which is exact enough
    "rows": (np.int32, 1),
    "offers": (np.int32, 1),
    "mixed": (np.int32, 1),
    "start": (np.int32, 1),
}


@dataclass(frozen=True, eq=False)
class TreeProblem:
    """Choose prototypes, and a tree grown on them, that lower the stack's loss the most.

    An individual holds the prototypes' training rows, and then the tree's genes.
    """

    cells: Cells  # all rows of the stack, which every context shares
    places: Ints  # in `cells`: of the candidates, then of the scoring rows
    errors: Singles  # of the rows at those places
    rows: Ints  # the candidates' numbers in the training table, in rising order
    offers: Records  # as in `Task`, like the next four
    mixed: Ints
    price: float
    doubt: float
    most_splits: int
    prototypes: int  # in an individual
    start: Tree  # a tree of the stack to search again, or a single leaf

    def to_context(self, jobs: int, evaluations: int, patience: int) -> Context:
        genes = self.start.to_genes(self.most_splits)
        arrays: dict[str, Any] = {name: getattr(self, name, None) for name in _ARRAYS}
        arrays |= self.cells._asdict() | {"offers": self.offers.view(np.int32), "start": genes}
        arrays["errors"] = self.errors.view(np.uint16)[..., int(np.little_endian) :: 2].copy()
        options: dict[str, Any] = {"price": self.price, "splits": self.most_splits}
        options |= {"doubt": self.doubt, "categories": self.start.sets.shape[1]}
        total = int(FITNESS_UNITS * self.errors[len(self.rows) :].sum(dtype=np.float64)) + 1
        size = self.prototypes + len(genes)
        return Context(Brief(size, total, jobs, evaluations, patience, len(genes)), options, arrays)

    @classmethod
    def from_context(cls, context: Context) -> "TreeProblem":
        """The inverse of `to_context`. It checks every index, since compiled code does not."""
        try:
            return cls._parse(context)
        except (KeyError, TypeError, ValueError) as error:
            raise ProtocolError(f"a context is malformed: {error}") from error

    @classmethod
    def _parse(cls, context: Context) -> "TreeProblem":
        arrays: dict[str, Any] = {
            name: context.array(name, *kind) for name, kind in _ARRAYS.items()
        }
        arrays["errors"] = np.left_shift(arrays["errors"], 16, dtype=np.uint32).view(np.float32)
        cells, options = Cells(arrays.pop("axes"), arrays.pop("codes")), context.options
        splits, categories = int(options["splits"]), int(options["categories"])
        places, errors, rows, mixed = (arrays[n] for n in ("places", "errors", "rows", "mixed"))
        arrays["offers"] = arrays["offers"].view(NODE)
        prototypes = context.brief.size - context.brief.genes
        arrays |= {name: float(options[name]) for name in ("price", "doubt")}
        if not (
            0 < splits <= MOST_SPLITS
            and 0 < categories <= MAX_CATEGORIES + 1
            and 0 < prototypes <= len(rows) < len(places) == len(errors)
            and (np.diff(rows) > 0).all()
            and 0 <= places.min() <= places.max() < cells.axes.shape[1] == cells.codes.shape[1]
            and errors.shape[2:] == (2, LANES)
            and 0 <= errors.min() <= errors.max() < np.inf
            and ((mixed >= 0) & (mixed < len(cells.axes))).all()
            and are_sound(arrays["offers"], cells)
            and arrays["price"] > 0 <= arrays["doubt"]
        ):
            raise ValueError("an index or a number is out of range")
        arrays["start"] = Tree.from_genes(arrays["start"], splits, cells, categories)
        return cls(cells, most_splits=splits, prototypes=prototypes, **arrays)

    @cached_property
    def task(self) -> Task:
        """The problem with only its own rows, side by side."""
        cells = Cells(self.cells.axes.take(self.places, 1), self.cells.codes.take(self.places, 1))
        categories = self.start.sets.shape[1]
        if not (
            ((cells.codes >= 0) & (cells.codes < categories)).all()
            and np.isfinite(cells.axes).all()
        ):
            raise ProtocolError("a context has cells out of range")
        offers = Tree(self.offers, Tree.blank(len(self.offers), categories).sets)
        return Task(
            cells,
            self.errors,
            len(self.rows),
            offers,
            self.mixed,
            self.price,
            self.doubt,
            self.most_splits,
        )

    def tree_of(self, individual: Ints) -> Tree:
        genes, categories = individual[self.prototypes :], self.start.sets.shape[1]
        return Tree.from_genes(genes, self.most_splits, self.cells, categories)
