"""The one form from which the exports are written.

A row becomes a list of values, in these runs: its numbers, with gaps filled; some of them clipped;
an integer model's inputs; 1 or 0 for whether some numbers were gaps; 1 or 0 for whether its
categories are in some sets; and weighted sums of all those. Every split then tests one value.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from ateam.models.decisions import Threshold
from ateam.stack.model.ensemble import SparseEnsemble
from ateam.stack.model.integer import BIAS_UNIT, FLAG, FULL, IntegerEnsemble
from ateam.stack.model.records import GAP, NUMBER
from ateam.tables.columns import Column
from ateam.tables.inference.spellings import FLAG_WORDS

Terms = tuple[tuple[int, float], ...]  # pairs of a value's place and its weight, summed in order


class Number(NamedTuple):
    """A gap becomes `constant`, plus each term's weight times how far that number is from its own.

    A term whose number is a gap too adds nothing.
    """

    column: int
    constant: float
    terms: Terms


class Clipped(NamedTuple):
    number: int  # a place in `Program.numbers`
    low: float
    high: float


class Input(NamedTuple):
    """Of an integer model: a number, and the fields of its column's CELL."""

    number: int
    offset: float
    scale: float
    low: int
    high: int
    fill: int
    shift: int


class Nominal(NamedTuple):
    column: int
    fill: int  # the category of a gap, and of one that training never saw


class CategorySet(NamedTuple):
    nominal: int  # a place in `Program.nominals`
    codes: tuple[int, ...]  # rising


class Split(NamedTuple):
    """Split s passes a share of its parent's reach to node 2s + 2, and the rest to 2s + 1.

    With no slope, that gate is `value > threshold`. Otherwise it is `(value - threshold) * slope +
    0.5`, from 0 to 1; or in an integer model `floor((value - threshold) * slope)`, from 0 to FULL.
    """

    parent: int
    value: int
    threshold: float
    slope: float


@dataclass(frozen=True)
class Program:
    ensemble: SparseEnsemble
    integer: IntegerEnsemble | None  # the same, if it is one
    columns: Sequence[Column]  # all features, also those that no tree uses
    classes: np.ndarray
    threshold: Threshold | None
    numbers: list[Number]
    nominals: list[Nominal]
    clipped: list[Clipped]
    inputs: list[Input]
    gaps: list[int]  # places in `numbers`
    sets: list[CategorySet]
    sums: list[Terms]  # the shortest first
    splits: list[Split]
    term_values: list[int]  # the place of the x of each of the ensemble's terms

    @property
    def kind(self) -> str:
        return "A regressor" if self.ensemble.output_range else "A classifier"

    @property
    def n_values(self) -> int:
        runs: list[list[Any]] = [self.numbers, self.clipped, self.inputs, self.gaps, self.sets]
        return sum(map(len, runs)) + len(self.sums)

    @property
    def votes(self) -> list[dict[int, float]]:
        """By output and then by node. An integer model's are in steps, for each unit of reach."""
        votes, found = self.ensemble.votes, [dict[int, float]() for _ in self.ensemble.base]
        values = votes["value"]
        if self.integer:
            values = self.integer.points / np.where(votes["node"], 1, FULL)
        for (node, label, _), value in zip(votes.tolist(), values.tolist(), strict=True):
            found[label][node] = value
        return found

    def path(self, node: int) -> list[int]:
        """The nodes on the way from node 0, which is left out, to this one."""
        nodes = []
        while node:
            nodes.append(node)
            node = self.splits[(node - 1) // 2].parent
        return nodes[::-1]


def lower(
    ensemble: SparseEnsemble,
    columns: Sequence[Column],
    classes: np.ndarray,
    threshold: Threshold | None,
) -> Program:
    """Equal sets and equal sums become one value."""
    ensemble = ensemble.with_splits(np.ones(len(ensemble.splits), bool))  # drops what is unused
    # The exports test `Program.integer`, so this is the one place that asks for the class.
    integer = ensemble if isinstance(ensemble, IntegerEnsemble) else None
    constants, fills = ensemble.fills.constants.tolist(), ensemble.fills.terms.tolist()
    read, bounds = ensemble.columns_read.tolist(), ensemble.bounds.clip(-1e308, 1e308).tolist()
    numeric = _places([column for column in read if not ensemble.arity[column]])
    nominal = _places([column for column in read if ensemble.arity[column]])

    def key(column: int, kind: int, clipped: bool = False) -> Any:
        if kind == NUMBER:
            return Clipped(numeric[column], *bounds[column]) if clipped else numeric[column]
        return _Gap(numeric[column]) if kind == GAP else CategorySet(nominal[column], (kind,))

    clips = ensemble.clipped & np.isfinite(ensemble.bounds[ensemble.terms["column"]]).any(axis=1)
    pairs = ensemble.terms[["column", "category"]].tolist()
    of_terms = [key(column, kind, clip) for (column, kind), clip in zip(pairs, clips, strict=True)]
    features: list[list[tuple[Any, float]]] = [[] for _ in range(ensemble.n_features)]
    for own, (feature, _, _, weight, _) in zip(of_terms, ensemble.terms.tolist(), strict=True):
        features[feature].append((own, weight))
    tests: list[tuple[list[tuple[Any, float]], float, float]] = []  # terms, threshold and slope
    for at, (_, feature, column, count, cut, _) in enumerate(ensemble.splits.tolist()):
        if count:
            codes = tuple(ensemble.named_categories[at].tolist())
            tests.append(([(CategorySet(nominal[column], codes), 1.0)], 0.5, 0.0))
        elif integer:
            own = (integer.sums.splits == at) & (integer.weights != 0)
            inputs = integer.sums.inputs[integer.sums.places[own]].tolist()
            terms = [
                (Input(numeric[column], *integer.cells[column].tolist()), float(weight))
                if kind == NUMBER
                else (key(column, kind), float(FLAG * weight))
                for (column, kind), weight in zip(inputs, integer.weights[own], strict=True)
            ] or [(features[feature][0][0], 0.0)]
            bias, shift = integer.gates[at].tolist()
            tests.append((terms, float(-BIAS_UNIT * bias), 0.5**shift))
        else:
            tests.append((features[feature], cut, float(ensemble.slopes[at])))

    keys = dict.fromkeys([*of_terms, *(own for terms, *_ in tests for own, _ in terms)])
    runs: list[Any] = [
        [k for k in keys if type(k) is run] for run in (Clipped, Input, _Gap, CategorySet)
    ]
    places = _places([*range(len(numeric)), *(own for run in runs for own in run)])
    tested = [tuple((places[own], weight) for own, weight in terms) for terms, *_ in tests]
    sums = sorted(dict.fromkeys(own for own in tested if len(own) > 1 or own[0][1] != 1), key=len)
    of_sums = {own: len(places) + at for at, own in enumerate(sums)}
    return Program(
        ensemble,
        integer,
        columns,
        classes,
        threshold,
        [
            Number(at, constants[at], tuple((numeric[s], w) for c, s, w in fills if c == at))
            for at in numeric
        ],
        [Nominal(at, int(constants[at])) for at in nominal],
        runs[0],
        runs[1],
        [gap.number for gap in runs[2]],
        runs[3],
        sums,
        [
            Split(parent, of_sums.get(own, own[0][0]), cut, slope)
            for parent, own, (_, cut, slope) in zip(
                ensemble.splits["parent"].tolist(), tested, tests, strict=True
            )
        ],
        [places[own] for own in of_terms],
    )


class _Gap(NamedTuple):
    number: int


def _places(keys: Sequence[Any]) -> dict[Any, int]:
    return {key: place for place, key in enumerate(keys)}


def spellings(column: Column, numbers: bool = True) -> dict[str, int]:
    """The texts that stand for each category: its name, and how other programs print it."""
    words = [word for pair in FLAG_WORDS for word in pair]
    others = [case(word) for word in words for case in (str.lower, str.upper, str.title)]
    others += [normalize(form, name) for name in column.categories for form in ("NFC", "NFD")]
    for code in [*column.spellings.codes, 0.0, 1.0] if numbers else []:
        others += [repr(code), repr(code).removesuffix(".0"), f"{code:.2f}"]
    codes = {text: column.spellings.find(text) for text in [*column.categories, *others]}
    return {text: code for text, code in codes.items() if code is not None}
