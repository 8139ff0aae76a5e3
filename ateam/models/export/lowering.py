"""The one form from which all exports are written.

A row becomes a list of values, in four runs: its numbers, with gaps filled; 1 or 0 for whether
some numbers were gaps; 1 or 0 for whether its categories are in some sets; and weighted sums of
those. Every split then tests whether one value is above a threshold.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ateam.stack.model.ensemble import SparseEnsemble
from ateam.stack.model.records import GAP, NUMBER
from ateam.tables.inference.spellings import FLAG_WORDS, code_of
from ateam.tables.schema import Column

Terms = tuple[tuple[int, float], ...]  # pairs of a value's place and its weight, summed in order


class Number(NamedTuple):
    """A gap becomes `constant`, plus each term's weight times how far that number is from its own.

    A term whose number is a gap too adds nothing.
    """

    column: int
    constant: float
    terms: Terms


class Nominal(NamedTuple):
    column: int
    fill: int  # the category of a gap, and of one that training never saw


class CategorySet(NamedTuple):
    nominal: int  # a place in `Program.nominals`
    codes: tuple[int, ...]  # rising


class Split(NamedTuple):
    """Split s sends its parent's rows to node 2s + 2 if `value > threshold`, else to 2s + 1."""

    parent: int
    value: int
    threshold: float


@dataclass(frozen=True)
class Program:
    columns: Sequence[Column]  # all features, also those that no tree uses
    classes: np.ndarray
    size: int
    numbers: list[Number]
    nominals: list[Nominal]
    gaps: list[int]  # places in `numbers`
    sets: list[CategorySet]
    sums: list[Terms]  # the shortest first
    splits: list[Split]
    base: list[float]  # each class's vote on node 0, which every row reaches
    votes: list[list[dict[int, float]]]  # by class, then for each tree that has any, then by node

    def path(self, node: int) -> list[int]:
        """The nodes on the way from node 0, which is left out, to this one."""
        nodes = []
        while node:
            nodes.append(node)
            node = self.splits[(node - 1) // 2].parent
        return nodes[::-1]

    def total(self, votes: dict[int, float], node: int) -> float:
        """The sum of a tree's votes on the way to a node."""
        return sum((votes.get(passed, 0.0) for passed in self.path(node)), 0.0)


def lower(ensemble: SparseEnsemble, columns: Sequence[Column], classes: np.ndarray) -> Program:
    """Equal sets and equal sums become one value."""
    ensemble = ensemble.with_splits(np.ones(len(ensemble.splits), bool))  # drops what is unused
    constants, fills = ensemble.fills.constants.tolist(), ensemble.fills.terms.tolist()
    terms, splits = ensemble.terms.tolist(), ensemble.splits.tolist()
    used = {column for _, column, *_ in terms} | {source for _, source, _ in fills}
    used |= {column for _, _, column, named, *_ in splits if named}
    numeric = _places([column for column in sorted(used) if not ensemble.arity[column]])
    nominal = _places([column for column in sorted(used) if ensemble.arity[column]])

    of_terms = [
        numeric[column]
        if kind == NUMBER
        else _Gap(numeric[column])
        if kind == GAP
        else CategorySet(nominal[column], (kind,))
        for _, column, kind, _, _ in terms
    ]
    named = np.split(ensemble.categories, np.cumsum(ensemble.splits["named"]))
    of_splits = {
        at: CategorySet(nominal[split[2]], tuple(named[at].tolist()))
        for at, split in enumerate(splits)
        if split[3]
    }
    gaps = list(dict.fromkeys(key for key in of_terms if isinstance(key, _Gap)))
    sets = [key for key in of_terms if isinstance(key, CategorySet)] + list(of_splits.values())
    sets = list(dict.fromkeys(sets))
    places = _places([*range(len(numeric)), *gaps, *sets])

    features: list[Terms] = [()] * ensemble.n_features
    for key, (feature, _, _, weight, _) in zip(of_terms, terms, strict=True):
        features[feature] += ((places[key], weight),)
    sums = list(dict.fromkeys(own for own in features if len(own) > 1 or own[0][1] != 1))
    sums.sort(key=len)
    of_sums = {own: len(places) + at for at, own in enumerate(sums)}
    of_features = [of_sums.get(own, own[0][0]) for own in features]
    return Program(
        columns,
        classes,
        ensemble.size,
        [
            Number(at, constants[at], tuple((numeric[s], w) for c, s, w in fills if c == at))
            for at in numeric
        ],
        [Nominal(at, int(constants[at])) for at in nominal],
        [gap.number for gap in gaps],
        sets,
        sums,
        [
            Split(parent, places[of_splits[at]], 0.5)
            if at in of_splits
            else Split(parent, of_features[feature], threshold)
            for at, (parent, feature, _, _, threshold, _) in enumerate(splits)
        ],
        *_votes(ensemble),
    )


class _Gap(NamedTuple):
    number: int


def _places(keys: Sequence[Any]) -> dict[Any, int]:
    return {key: place for place, key in enumerate(keys)}


def _votes(ensemble: SparseEnsemble) -> tuple[list[float], list[list[dict[int, float]]]]:
    base, trees = [0.0] * ensemble.n_classes, ensemble.tree_of_splits
    by_class = [defaultdict[int, dict[int, float]](dict) for _ in base]
    for node, label, value in ensemble.votes.tolist():
        if node == 0:
            base[label] = value
        else:
            by_class[label][trees[(node - 1) // 2]][node] = value
    return base, [list(own.values()) for own in by_class]


def spellings(column: Column) -> dict[str, int]:
    """The texts that stand for each category: its name, and how other programs print it.

    A database may hold the category `1` as 1.0, and `True` as true or, in SQLite, as 1.
    """
    found = {name: code for code, name in enumerate(column.categories)}
    words = [word for pair in FLAG_WORDS for word in pair]
    for code, name in enumerate(column.categories):
        others = [case(word) for word in words for case in (str.lower, str.upper, str.title)]
        if (key := code_of(name)) is not None:
            others += [repr(key), repr(key).removesuffix(".0")]
        found |= {text: code for text in others if column.read_cell(text) == code}
    return found
