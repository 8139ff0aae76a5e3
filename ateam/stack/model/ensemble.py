"""The default model: binary trees in which any node may vote, and may have several splits.

All trees share node 0, which every row reaches fully. Split s has a gate from 0 to 1. It passes
that share of its parent's reach on to node 2s + 2, and the rest to node 2s + 1. A row's score for a
class is the sum of that class's votes, each times its node's reach. The probabilities are the
softmax of the scores. A numeric target has one score, which is clipped to `output_range`.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ateam.dataset import Flags, Floats, Ints, Records, Rows
from ateam.ensembles.interface import TreeEnsemble
from ateam.stack.model.explaining import score_parts
from ateam.stack.model.gaps import Fills, filled
from ateam.stack.model.nodes import take_splits
from ateam.stack.model.predicting import Packed, pack, score_rows
from ateam.stack.model.records import GAP, NUMBER, VOTE
from ateam.stack.model.statistics import with_round_thresholds, with_statistics

if TYPE_CHECKING:
    from ateam.tables.columns import Column

_TRACED_CELLS = 1 << 19  # in one chunk of `trace`


@dataclass(frozen=True, eq=False)
class SparseEnsemble(TreeEnsemble):
    arity: Ints  # (columns,), as in `Dataset`
    n_classes: int  # 1 for a numeric target
    fills: Fills
    terms: Records  # of TERM, in order of their feature; several splits may test one feature
    splits: Records  # of SPLIT, tree after tree, each after its parent's
    categories: Ints  # those that the splits name, split after split, each split's in rising order
    votes: Records  # of VOTE, none of them 0, in order of node and then of class
    shares: Floats  # (nodes,): the mean reach of the training rows
    importances: Floats  # (columns,)
    bounds: Floats  # (columns, 2): the least and most that a sum of several terms sees of a cell
    output_range: tuple[float, float] | None = None

    kind = "sparse"
    boosted = logits = True
    importance_measure = "the harm from shuffling it"

    def __getstate__(self) -> dict[str, Any]:
        """Without the cached forms, which joblib would map read-only, and numba compile anew."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def n_nodes(self) -> int:
        """Splits and leaves, over all trees."""
        return 2 * len(self.splits) + self.n_trees

    @property
    def n_trees(self) -> int:
        return int(np.count_nonzero(self.splits["parent"] == 0))

    @property
    def n_features(self) -> int:
        return int(self.terms["feature"].max(initial=-1)) + 1

    @property
    def size(self) -> int:
        """The count of numbers that prediction needs."""
        named = self.splits["named"]
        further_terms = len(self.terms) - self.n_features + len(self.fills.terms)
        tests = np.where(named, 1 + named, 2 + (self.splits["width"] > 0))
        return int(tests.sum()) + 2 * further_terms + len(self.votes)

    @cached_property
    def columns_read(self) -> Rows:
        tested = self.splits["column"][self.splits["named"] > 0]
        return np.unique(np.concatenate([self.terms["column"], tested, self.fills.terms["source"]]))

    @cached_property
    def named_categories(self) -> list[Ints]:
        """For each split, the categories that it names."""
        return np.split(self.categories, np.cumsum(self.splits["named"]))[:-1]

    @property
    def term_starts(self) -> Rows:
        """(features + 1,): where each feature's terms start."""
        return np.searchsorted(self.terms["feature"], np.arange(self.n_features + 1))

    def vote_table(self, values: Floats) -> Floats:
        """A value for each vote as (nodes, outputs), with 0 where there is no vote."""
        table = np.zeros((2 * len(self.splits) + 1, self.n_classes))
        table[self.votes["node"], self.votes["label"]] = values
        return table

    @property
    def clipped(self) -> Flags:
        """Which terms see their cell within its bounds."""
        features = self.terms["feature"]
        return (self.terms["category"] == NUMBER) & (np.bincount(features)[features] > 1)

    @cached_property
    def slopes(self) -> Floats:
        """The inverse of each ramp's width, and 0 for the other splits."""
        widths = self.splits["width"]
        return np.where(widths > 0, 1 / widths.clip(np.finfo(float).tiny), 0)

    @property
    def tree_of_splits(self) -> Rows:
        """The tree, from 0, to which each split belongs."""
        return np.cumsum(self.splits["parent"] == 0) - 1

    @cached_property
    def levels(self) -> list[Rows]:
        """The splits of node 0, then those of their children, and so on."""
        depths = [0]
        for parent in self.splits["parent"].tolist():
            depths += [depths[parent] + 1] * 2
        return [np.flatnonzero(np.equal(depths[1::2], depth + 1)) for depth in range(max(depths))]

    @property
    def depth_first_order(self) -> Rows:
        """The splits, each followed by all that lie beneath it."""
        paths: list[tuple[int, ...]] = [()]
        for split, parent in enumerate(self.splits["parent"].tolist()):
            paths += [(*paths[parent], split)] * 2
        return np.array(sorted(range(len(self.splits)), key=paths[1::2].__getitem__), np.intp)

    @property
    def base(self) -> Floats:
        """The votes of node 0, (classes,)."""
        votes = self.votes[self.votes["node"] == 0]
        return np.bincount(votes["label"], votes["value"], self.n_classes).astype(np.float64)

    def scores(self, values: Floats) -> Floats:
        """The summed votes, (rows, classes)."""
        if values.shape[1] != len(self.arity):
            raise ValueError(f"the trees need {len(self.arity)} columns, not {values.shape[1]}")
        return score_rows(self.packed, values, self.n_classes)

    def reach(self, values: Floats) -> Floats:
        """How far each row reaches each node, from 0 to 1, (rows, nodes)."""
        return self._tracer.scores(values)

    @cached_property
    def _tracer(self) -> Self:
        """If each node votes 1 for a class of its own, the scores are the reaches."""
        votes = np.ones(2 * len(self.splits) + 1, VOTE)
        votes["node"] = votes["label"] = np.arange(len(votes))
        return replace(self, n_classes=len(votes), votes=votes)

    def trace(self, values: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """Chunks of the rows, with the reach of each node and the x of each term, row by row."""
        asked = np.stack([self.terms["column"], self.terms["category"], self.clipped])
        (columns, kinds, clipped), x_of_terms = np.unique(asked, axis=1, return_inverse=True)
        bounds = np.where(clipped, self.bounds[columns].T, [[-np.inf], [np.inf]])
        step = max(256, _TRACED_CELLS // (2 * len(self.splits) + len(self.terms) + len(self.arity)))
        for start in range(0, len(values), step):
            rows = np.require(values[start : start + step], np.float64, ["C", "W"])
            cells = filled(self.fills, self.arity, rows)[:, columns].clip(*bounds)
            flags = np.where(kinds == GAP, np.isnan(rows[:, columns]), cells == kinds)
            cells = np.where(kinds == NUMBER, cells, flags)[:, x_of_terms.ravel()]
            yield slice(start, start + step), self.reach(rows), cells

    def score_parts(self, values: Floats) -> Floats:
        return score_parts(self, values)

    def column_importances(self, n_columns: int) -> Floats:
        return self.importances

    def lines(
        self, columns: Sequence["Column"], classes: np.ndarray, trees: Sequence[int]
    ) -> Iterator[str]:
        from ateam.stack.model.text import sparse_lines  # Agents never load pandas.

        return sparse_lines(self, columns, classes, trees)

    def with_statistics(
        self, values: Floats, weights: Floats | None, rng: np.random.Generator
    ) -> Self:
        """With the shares, the terms' means and the importances of these training rows."""
        return with_statistics(self, values, weights, rng)

    def with_round_thresholds(self, values: Floats) -> Self:
        """With few digits in its steps on single columns, and the same scores on these rows."""
        return with_round_thresholds(self, values)

    def reweighted(self, factors: Floats, shifts: Floats, values: Floats) -> Self:
        votes, base = self.votes[self.votes["node"] > 0], self.base + shifts
        votes["value"] *= factors[self.tree_of_splits[(votes["node"] - 1) // 2]]
        base -= 0 if self.output_range else base[0]
        roots = np.array([(0, label, vote) for label, vote in enumerate(base)], VOTE)
        votes = np.concatenate([roots, votes])
        smaller = replace(self, votes=votes[votes["value"] != 0])
        return smaller.with_statistics(values, None, np.random.default_rng(0))

    def widened(self, columns: Rows, arity: Ints) -> Self:
        """The same model for a wider table, in which its own columns stand at the given places."""
        terms, splits, fill_terms = self.terms.copy(), self.splits.copy(), self.fills.terms.copy()
        for named in terms["column"], splits["column"], fill_terms["column"], fill_terms["source"]:
            named[named >= 0] = columns[named[named >= 0]]
        constants, importances = arity.astype(np.float64), np.zeros(len(arity))
        constants[columns], importances[columns] = self.fills.constants, self.importances
        bounds = unbounded(len(arity))
        bounds[columns] = self.bounds
        wide = replace(self, arity=arity, fills=Fills(constants, fill_terms), bounds=bounds)
        return replace(wide, terms=terms, splits=splits, importances=importances)

    def subset(self, trees: Iterable[int]) -> Self:
        """Only the given trees, in their old order, and the votes of node 0."""
        return self.with_splits(np.isin(self.tree_of_splits, list(trees)))

    def with_splits(self, kept: Flags) -> Self:
        """Only the flagged splits, which include their ancestors, and only what those need."""
        splits, votes, nodes = take_splits(self.splits, self.votes, np.flatnonzero(kept))
        numeric = splits["named"] == 0
        used, splits["feature"][numeric] = np.unique(
            splits["feature"][numeric], return_inverse=True
        )
        terms = self.terms[np.isin(self.terms["feature"], used)]
        terms["feature"] = np.searchsorted(used, terms["feature"])
        numbers = terms["column"][terms["category"] == NUMBER]
        fill_terms = self.fills.terms[np.isin(self.fills.terms["column"], numbers)]
        return replace(
            self,
            fills=self.fills._replace(terms=fill_terms),
            terms=terms,
            splits=splits,
            categories=self.categories[np.repeat(kept, self.splits["named"])],
            votes=votes,
            shares=self.shares[nodes],
        )

    @cached_property
    def packed(self) -> Packed:
        return pack(self)


def unbounded(n_columns: int) -> Floats:
    """Bounds that clip nothing."""
    return np.tile([-np.inf, np.inf], (n_columns, 1))
