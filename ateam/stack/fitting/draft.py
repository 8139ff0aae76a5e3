"""A model while it is being fitted, on standardised axes.

Nodes are numbered as in the fitted model: split s sends the rows of its parent to the nodes 2s + 1
and 2s + 2. A step on a feature of several terms is a set of categories, each with the weight 1.
"""

from typing import NamedTuple

import numpy as np

from ateam.dataset import Flags, Floats, Ints, Records
from ateam.stack.fitting.task import Task

TERM = np.dtype([("feature", "<i4"), ("input", "<i4"), ("weight", "<f4")])
SPLIT = np.dtype(
    [
        ("parent", "<i4"),
        ("feature", "<i4"),
        ("threshold", "<f4"),
        ("slope", "<f4"),  # the inverse of a ramp's width, or 0 for a step
        ("prototype", "<i4"),  # the row that proposed it, as a place in `Task.rows`
        ("birth", "<i4"),  # a random number, by which two drafts know a split that they share
        ("origin", "<i4"),  # the birth of the split that brought its feature
    ]
)
VOTE = np.dtype([("node", "<i4"), ("output", "<i4"), ("value", "<f4")])


class Draft(NamedTuple):
    terms: Records  # in order of feature and then of input; every feature has one at least
    splits: Records  # each after its parent's
    votes: Records  # in order of node and then of output; node 0 has one for every output

    @classmethod
    def constant(cls, scores: Floats) -> "Draft":
        votes = np.zeros(len(scores), VOTE)
        votes["output"], votes["value"] = np.arange(len(scores)), scores
        return cls(np.empty(0, TERM), np.empty(0, SPLIT), votes)

    @property
    def n_nodes(self) -> int:
        return 2 * len(self.splits) + 1

    @property
    def n_features(self) -> int:
        return int(self.terms["feature"][-1]) + 1 if len(self.terms) else 0

    def copy(self) -> "Draft":
        return Draft(self.terms.copy(), self.splits.copy(), self.votes.copy())

    def term_counts(self) -> np.ndarray:
        return np.bincount(self.terms["feature"])

    def sets(self) -> Flags:
        """Whether each feature is a set of categories, which is so if steps test several terms."""
        stepped = np.zeros(self.n_features, np.bool_)
        stepped[self.splits["feature"][self.splits["slope"] == 0]] = True
        return stepped & (self.term_counts() > 1)

    def depths(self) -> np.ndarray:
        """The count of splits above each node."""
        above = np.concatenate([[0], np.repeat(self.splits["parent"], 2)])
        depths = np.minimum(np.arange(self.n_nodes), 1)
        while above.any():
            depths, above = depths + depths[above], above[above]
        return depths

    def columns(self, task: Task) -> Ints:
        return np.unique(task.inputs["column"][self.terms["input"]])

    def size(self, task: Task) -> int:
        prices, further = task.prices, self.term_counts() - 1
        # A softmax does not change if all scores shift, so one vote of node 0 is free.
        votes = len(self.votes) - (task.rows.targets.shape[1] > 1)
        return int(
            prices.split * len(self.splits)
            + prices.ramp * np.count_nonzero(self.splits["slope"])
            + prices.feature * len(further)
            + further @ np.where(self.sets(), prices.category, prices.term)
            + prices.vote * votes
            + (prices.column and prices.column * len(self.columns(task)))
        )

    def adding(self, terms: Records, votes: Records) -> "Draft":
        """With further terms and votes, less those that it has already."""
        return Draft(
            _in_order(joined(self.terms, terms), "feature", "input"),
            self.splits,
            _in_order(joined(self.votes, votes), "node", "output"),
        )

    def keeping(self, terms: Flags, splits: Flags, votes: Flags) -> "Draft":
        """Only the flagged parts, less any that no kept split needs. Ancestors must be flagged."""
        nodes = np.concatenate([[True], np.repeat(splits, 2)])
        numbers = np.cumsum(nodes) - 1
        new_splits, new_votes = self.splits[splits], self.votes[votes & nodes[self.votes["node"]]]
        new_splits["parent"] = numbers[new_splits["parent"]]
        new_votes["node"] = numbers[new_votes["node"]]
        used = np.zeros(self.n_features, np.bool_)
        used[new_splits["feature"]] = True
        numbers = np.cumsum(used) - 1
        new_terms = self.terms[terms & used[self.terms["feature"]]]
        new_terms["feature"] = numbers[new_terms["feature"]]
        new_splits["feature"] = numbers[new_splits["feature"]]
        return Draft(new_terms, new_splits, new_votes)

    def without_splits(self, gone: Flags, terms: Flags | None = None) -> "Draft":
        """Less the flagged splits and all beneath them, and with only the flagged terms."""
        above = (self.splits["parent"] - 1) // 2
        while (below := (above >= 0) & gone[above] & ~gone).any():
            gone = gone | below
        return self.keeping(_all(self.terms) if terms is None else terms, ~gone, _all(self.votes))

    def with_constant_gates(self, gates: Floats) -> "Draft":
        """Less each split whose gate is given, and not NaN. Its parent takes on both its sides."""
        splits, varying = self.splits.copy(), np.isnan(gates)
        # For each node: the node that takes its place, and its share of that one's reach.
        nodes, shares = np.arange(self.n_nodes), np.ones(self.n_nodes)
        for split, parent in enumerate(self.splits["parent"].tolist()):
            children = slice(2 * split + 1, 2 * split + 3)
            shares[children] = shares[parent]
            if not varying[split]:
                nodes[children] = nodes[parent]
                shares[children] *= 1 - gates[split], gates[split]
        splits["parent"], moved = nodes[splits["parent"]], self.votes.copy()
        moved["value"] *= shares[moved["node"]]
        moved["node"] = nodes[moved["node"]]
        reached = shares[self.splits["parent"]] > 0
        return Draft(self.terms, splits, summed(moved)).without_splits(~(varying & reached))


def summed(votes: Records) -> Records:
    """In order, with one vote for each node and output."""
    keys, places = np.unique(
        votes["node"].astype(np.int64) << 32 | votes["output"], return_inverse=True
    )
    total = np.zeros(len(keys), VOTE)
    total["node"], total["output"] = keys >> 32, keys & 0xFFFFFFFF
    total["value"] = np.bincount(places, votes["value"])
    return total


def joined(*parts: Records) -> Records:
    """Like `np.concatenate`, which takes far longer to compare the fields of records."""
    return np.concatenate([part.view(np.int32) for part in parts]).view(parts[0].dtype)


def _all(parts: Records) -> Flags:
    return np.ones(len(parts), np.bool_)


def _in_order(parts: Records, major: str, minor: str) -> Records:
    """Sorted by two fields. Of equal ones, the first stays."""
    keys = parts[major].astype(np.int64) << 32 | parts[minor]
    return parts.take(np.unique(keys, return_index=True)[1])
