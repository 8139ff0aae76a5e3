"""The default model in integers, as a size in bytes gives it. Every export computes just this.

A column becomes a 16-bit cell, and a cell becomes inputs: its distance from the fill of a gap, or
flags for a gap and for categories. Each split sums some inputs with 8-bit weights, and shifts the
sum into a gate from 0 to FULL. Reaches run from 0 to FULL too, and votes have 8 bits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from ateam.dataset import Flags, Floats, Ints, Records, Rows
from ateam.stack.model.ensemble import SparseEnsemble
from ateam.stack.model.records import GAP, NUMBER

if TYPE_CHECKING:
    from ateam.tables.columns import Column

GAP_CELL, MOST_CELL = -32768, 32767
FULL = 128  # a gate that is open, and the reach of node 0
FLAG = 16384  # the input of a flag that is set
BIAS_UNIT = 256
MOST_WEIGHT = 65_000  # of a split's weights together. No cells can then overflow its 32-bit sum.
MOST_DEPTH = 8  # splits on the way to a node
_CHUNK_CELLS = 1 << 16

# A number's cell is `floor((number - offset) * scale)`, within MOST_CELL either way. Its input is
# `(clip(cell, low, high) - fill) << shift >> 1`, or 0 for a gap.
CELL = np.dtype(
    [
        ("offset", "<f8"),
        ("scale", "<f8"),
        *((name, "<i2") for name in ("low", "high", "fill", "shift")),
    ]
)
AS_IT_IS = -0.5, 1.0  # the offset and scale that leave whole numbers alone
# With `sum = BIAS_UNIT * bias + weights @ inputs`, the gate is `clip(sum >> shift, 0, FULL)`. A
# step is a ramp with no shift, which is narrower than the gap between two whole numbers' inputs.
GATE = np.dtype([("bias", "<i2"), ("shift", "<i2")])


class Sums(NamedTuple):
    """The terms of every split, split after split. A set of categories is a sum of their flags."""

    splits: Rows  # (terms,)
    places: Rows  # (terms,): in `inputs`
    inputs: Rows  # (inputs, 2): a column, and its category, NUMBER or GAP


@dataclass(frozen=True, eq=False, kw_only=True)
class IntegerEnsemble(SparseEnsemble):
    """Its splits stand depth first.

    The inherited terms and thresholds are those before rounding, and serve text and explanations.
    The votes are exact: whole steps on node 0, and elsewhere multiples of FULL steps.
    """

    cells: Records  # of CELL, (columns,)
    weights: Ints  # in the order of `sums_of`
    gates: Records  # of GATE, (splits,)
    step: float  # A score is `origin + step * total`, where the total is a whole number.
    origin: float

    kind = "integer"

    @classmethod
    def of(
        cls,
        exact: SparseEnsemble,
        cells: Records,
        weights: Ints,
        gates: Records,
        step: float = 1.0,
        origin: float = 0.0,
    ) -> Self:
        common = {field.name: getattr(exact, field.name) for field in fields(SparseEnsemble)}
        return cls(**common, cells=cells, weights=weights, gates=gates, step=step, origin=origin)

    @property
    def flash_bytes(self) -> int:
        """A tight upper bound on a Cortex-M0 program that only calls `ateam_predict_int`."""
        from ateam.stack.model.flash import flash_bytes

        return flash_bytes(self)

    @cached_property
    def sums(self) -> Sums:
        return sums_of(self)

    @cached_property
    def points(self) -> Floats:
        """Each vote as a whole number: of steps on node 0, and elsewhere of FULL steps."""
        values, base = self.votes["value"], self.votes["node"] == 0
        return np.rint(np.where(base, values - self.origin, values / FULL) / self.step)

    @property
    def total_range(self) -> tuple[int, int]:
        """The least and the greatest total whose score is within `output_range`."""
        low, high = (np.array(self.output_range) - self.origin) / self.step
        return int(np.ceil(low)), int(np.floor(high))

    def scores(self, values: Floats) -> Floats:
        totals, (voting, ballots) = np.empty((len(values), self.n_classes)), self._ballots
        step = max(64, _CHUNK_CELLS // (len(self.shares) + len(self.sums.inputs)))
        for start in range(0, len(values), step):
            totals[start : start + step] = (
                self._reach(values[start : start + step])[voting].T @ ballots
            )
        return self.origin + self.step * totals

    @property
    def prediction_range(self) -> tuple[float, float] | None:
        if not self.output_range:
            return None
        low, high = (self.origin + self.step * total for total in self.total_range)
        return low, high

    def reach(self, values: Floats) -> Floats:
        return self._reach(values).T / FULL

    def _reach(self, values: Floats) -> Floats:
        """(nodes, rows). Floats hold all these whole numbers exactly, so BLAS may sum them."""
        shifts = self.gates["shift"][:, None]
        sums = self._matrix @ inputs_of(self, self.cells, self.sums.inputs, values)
        sums += BIAS_UNIT * self.gates["bias"][:, None].astype(np.float64)
        gates = np.floor(sums * 0.5**shifts).clip(0, FULL) / FULL
        reach = np.full((2 * len(gates) + 1, len(values)), float(FULL))
        for level in self.levels:
            parents = reach[self.splits["parent"][level]]
            reach[2 * level + 2] = above = np.floor(parents * gates[level])
            reach[2 * level + 1] = parents - above
        return reach

    @cached_property
    def _matrix(self) -> Floats:
        matrix = np.zeros((len(self.splits), len(self.sums.inputs)))
        np.add.at(matrix, (self.sums.splits, self.sums.places), self.weights)
        return matrix

    @cached_property
    def _ballots(self) -> tuple[Rows, Floats]:
        """The nodes that vote, and what each unit of their reach adds to the totals."""
        voting, places = np.unique(self.votes["node"], return_inverse=True)
        ballots = np.zeros((len(voting), self.n_classes))
        ballots[places, self.votes["label"]] = self.points / np.where(self.votes["node"], 1, FULL)
        return voting, ballots

    def lines(
        self, columns: Sequence["Column"], classes: np.ndarray, trees: Sequence[int]
    ) -> Iterator[str]:
        yield f"It takes {self.flash_bytes:,} bytes of flash, as integers that round these tests."
        yield from super().lines(columns, classes, trees)

    def with_splits(self, kept: Flags) -> Self:
        weights = self.weights[kept[self.sums.splits]]
        return replace(super().with_splits(kept), weights=weights, gates=self.gates[kept])

    def with_round_thresholds(self, values: Floats) -> Self:
        return self  # Its thresholds are fixed in `gates`.

    def widened(self, columns: Rows, arity: Ints) -> Self:
        cells = unread_cells(len(arity))
        cells[columns] = self.cells
        return replace(super().widened(columns, arity), cells=cells)

    def reweighted(self, factors: Floats, shifts: Floats, values: Floats) -> Self:
        from ateam.stack.model.rounding import with_rounded_votes

        smaller = with_rounded_votes(super().reweighted(factors, shifts, values), values)
        return smaller.with_statistics(values, None, np.random.default_rng(0))


def unread_cells(n_columns: int) -> Records:
    return np.array([(*AS_IT_IS, 0, 0, 0, 0)] * n_columns, CELL)


def sums_of(ensemble: SparseEnsemble) -> Sums:
    named, starts = ensemble.named_categories, ensemble.term_starts
    pairs = ensemble.terms[["column", "category"]].tolist()
    own = [
        [(column, code) for code in named[at]]
        if count
        else pairs[starts[feature] : starts[feature + 1]]
        for at, (_, feature, column, count, *_) in enumerate(ensemble.splits.tolist())
    ]
    every = np.array([pair for pairs in own for pair in pairs], np.int64).reshape(-1, 2)
    inputs, places = np.unique(every, axis=0, return_inverse=True)
    return Sums(np.repeat(np.arange(len(own)), list(map(len, own))), places.ravel(), inputs)


def cells_of(cells: Records, values: Floats) -> Floats:
    """The cells of some numbers, whose last axis goes with `cells`. A gap stays NaN."""
    with np.errstate(over="ignore"):
        return np.floor((values - cells["offset"]) * cells["scale"]).clip(-MOST_CELL, MOST_CELL)


def inputs_of(ensemble: SparseEnsemble, cells: Records, inputs: Rows, values: Floats) -> Floats:
    """(inputs, rows)."""
    columns, kinds = inputs.T
    given, own = values[:, columns], cells[columns]
    found = cells_of(own, given).clip(own["low"], own["high"]) - own["fill"]
    found = np.floor(found * 2.0 ** (own["shift"] - 1))
    found[np.isnan(found)] = 0
    flags = kinds != NUMBER
    given, columns, kinds = given[:, flags], columns[flags], kinds[flags]
    codes = np.where(given < ensemble.arity[columns], given, ensemble.fills.constants[columns])
    found[:, flags] = FLAG * np.where(kinds == GAP, np.isnan(given), codes == kinds)
    return found.T


def taken_whole(cells: Records) -> Flags:
    """Whether each column's numbers are read as they are, with no offset or scale."""
    return (cells["offset"] == AS_IT_IS[0]) & (cells["scale"] == AS_IT_IS[1])
