"""The default ensemble: binary trees in which any node may vote, each for a few classes.

All trees share node 0, which every row reaches. Split s sends the rows of its parent node to node
2s + 2 if its test holds, and else to node 2s + 1. A row's score for a class is the sum of that
class's votes on all the nodes that the row reaches, and its probabilities are their softmax.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ateam.dataset import Flags, Floats, Ints, Records, Rows
from ateam.published.voting.predicting import normalise
from ateam.stack.model.gaps import Fills
from ateam.stack.model.predicting import Packed, score_rows

# A feature is the sum, in order, of `weight * x` over its terms. x is the column's filled value
# (NUMBER), 1 if the cell was a gap (GAP), or 1 if the filled cell is the given category, else 0.
TERM = np.dtype(
    [
        ("feature", "<i4"),
        ("column", "<i4"),
        ("category", "<i4"),
        ("weight", "<f4"),  # 1 for a feature's first term
        ("mean", "<f8"),  # of x on the training rows; prediction does not need it
    ]
)
# The test is `feature > threshold` or, if the split names categories, whether the filled cell of
# the nominal `column` is one of them.
SPLIT = np.dtype(
    [
        ("parent", "<i4"),
        ("feature", "<i4"),  # or -1
        ("column", "<i4"),  # or -1
        ("named", "<i4"),  # the count of categories
        ("threshold", "<f8"),
    ]
)
VOTE = np.dtype([("node", "<i4"), ("label", "<i4"), ("value", "<f4")])


@dataclass(frozen=True, eq=False)
class SparseEnsemble:
    arity: Ints  # (columns,), as in `Dataset`
    n_classes: int
    fills: Fills
    terms: Records  # of TERM, in order of their feature; several splits may test one feature
    splits: Records  # of SPLIT, tree after tree, each after its parent's; a node has one at most
    categories: Ints  # those that the splits name, split after split, each split's in rising order
    votes: Records  # of VOTE, none of them 0, in order of node and then of class
    shares: Floats  # (nodes,): of the training weight, that reaches each node
    importances: Floats  # (columns,)

    logits = True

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
        return int(np.where(named, 1 + named, 2).sum()) + 2 * further_terms + len(self.votes)

    @property
    def tree_of_splits(self) -> Rows:
        """The tree, from 0, to which each split belongs."""
        return np.cumsum(self.splits["parent"] == 0) - 1

    @property
    def base(self) -> Floats:
        """The votes of node 0, (classes,)."""
        votes = self.votes[self.votes["node"] == 0]
        return np.bincount(votes["label"], votes["value"], self.n_classes).astype(np.float64)

    def tree_scores(self, tree: int, values: Floats) -> Floats:
        """The votes of one tree, (rows, classes)."""
        return self.subset([tree]).scores(values) - self.base

    def scores(self, values: Floats) -> Floats:
        """The summed votes, (rows, classes)."""
        if values.shape[1] != len(self.arity):
            raise ValueError(f"the trees need {len(self.arity)} columns, not {values.shape[1]}")
        return score_rows(self.packed, values, self.n_classes)

    def predict_proba(self, values: Floats) -> Floats:
        """Class probabilities, (rows, classes)."""
        scores = self.scores(values)
        normalise(scores, True)
        return scores

    def predict(self, values: Floats) -> np.ndarray:
        """The number of each row's likeliest class; of equals, the first."""
        return self.predict_proba(values).argmax(axis=1)

    def widened(self, columns: Rows, arity: Ints) -> "SparseEnsemble":
        """The same model for a wider table, in which its own columns stand at the given places."""
        terms, splits, fill_terms = self.terms.copy(), self.splits.copy(), self.fills.terms.copy()
        for named in terms["column"], splits["column"], fill_terms["column"], fill_terms["source"]:
            named[named >= 0] = columns[named[named >= 0]]
        constants, importances = arity.astype(np.float64), np.zeros(len(arity))
        constants[columns], importances[columns] = self.fills.constants, self.importances
        fills = Fills(constants, fill_terms)
        return replace(
            self, arity=arity, fills=fills, terms=terms, splits=splits, importances=importances
        )

    def subset(self, trees: Iterable[int]) -> "SparseEnsemble":
        """Only the given trees, in their old order, and the votes of node 0."""
        return self.with_splits(np.isin(self.tree_of_splits, list(trees)))

    def with_splits(self, kept: Flags) -> "SparseEnsemble":
        """Only the flagged splits, which include their ancestors, and only what those need."""
        splits, nodes = self.splits[kept], np.concatenate([[True], np.repeat(kept, 2)])
        renumbered = np.cumsum(nodes) - 1
        splits["parent"] = renumbered[splits["parent"]]
        votes = self.votes[nodes[self.votes["node"]]]
        votes["node"] = renumbered[votes["node"]]
        numeric = splits["named"] == 0
        used, splits["feature"][numeric] = np.unique(
            splits["feature"][numeric], return_inverse=True
        )
        terms = self.terms[np.isin(self.terms["feature"], used)]
        terms["feature"] = np.searchsorted(used, terms["feature"])
        fill_terms = self.fills.terms[np.isin(self.fills.terms["column"], terms["column"])]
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
        # Copies are writable, whereas joblib's memory maps would make numba compile again.
        fills = Fills(*map(np.array, self.fills))
        arrays = self.arity, self.terms, self.splits, self.categories, self.votes
        return Packed(fills, *map(np.array, arrays))
