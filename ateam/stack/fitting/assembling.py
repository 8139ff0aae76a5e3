"""From a fitted stack to the model that predicts, in the table's own columns and units."""

from typing import Any

import numpy as np

from ateam.dataset import Ints
from ateam.stack.fitting.axes import Axes
from ateam.stack.fitting.errors import LANES
from ateam.stack.fitting.stack import Member, Stack, features_of
from ateam.stack.model.ensemble import SparseEnsemble, unbounded
from ateam.stack.model.records import SPLIT, TERM, VOTE


def assemble(stack: Stack, axes: Axes, classes: Ints) -> SparseEnsemble:
    """The stack's model, still without importances. `classes` gives the class of each lane."""
    model = _Model(stack, axes)
    for member in stack.members:
        model.add(member)
    base = model.base.ravel()[: stack.n_classes]
    votes = [(0, lane, value) for lane, value in enumerate(base - base[0])]
    found = np.array(votes + model.votes, VOTE)
    found["label"] = classes[found["label"]]
    splits = np.array(model.splits, SPLIT)
    return SparseEnsemble(
        axes.arity,
        stack.n_classes,
        axes.fills,
        np.array(model.terms, TERM),
        splits,
        np.array(model.categories, np.int32),
        np.sort(found[found["value"] != 0], order=["node", "label"]),
        np.array(model.shares),
        np.zeros(len(axes.arity)),
        unbounded(len(axes.arity)),
    ).with_splits(np.ones(len(splits), np.bool_))


class _Model:
    """The lists of a `SparseEnsemble`, as they grow."""

    def __init__(self, stack: Stack, axes: Axes) -> None:
        self._stack, self._axes, self.base = stack, axes, stack.base.copy()
        self._weights = stack.rows.weights / stack.rows.weights.sum()
        self._means = stack.cells.axes @ self._weights / axes.scales + axes.centres
        self._features: dict[bytes, int] = {}
        self.terms: list[tuple[Any, ...]] = []
        self.splits: list[tuple[Any, ...]] = []
        self.votes: list[tuple[Any, ...]] = []
        self.categories: list[int] = []
        self.shares = [1.0]

    def add(self, member: Member) -> None:
        nodes, scores = member.tree.nodes, self._stack.scores_of(member)
        self.base[member.bands] += scores[0]
        scores, cast = scores.reshape(len(nodes), -1), member.cast.reshape(len(nodes), -1)
        shares = np.bincount(member.leaves, self._weights, len(nodes))
        for node in member.tree.splits[::-1]:
            shares[node] = shares[nodes["first"][node] :][:2].sum()
        keys = features_of(nodes).tolist()
        waiting = [(0, 0)]  # a node of the tree, and its number in the model
        while waiting:
            node, number = waiting.pop()
            if first := int(nodes["first"][node]):
                turned = self._add_split(number, nodes[node], keys[node], member.tree.sets[node])
                for child in (first + 1, first) if turned else (first, first + 1):
                    waiting.append((child, len(self.shares)))
                    for lane in np.flatnonzero(cast[child]).tolist():
                        value = scores[child, lane] - scores[node, lane]
                        self.votes.append(
                            (len(self.shares), LANES * member.bands.start + lane, value)
                        )
                    self.shares.append(shares[child])

    def _add_split(self, parent: int, node: Any, key: bytes, members: np.ndarray) -> bool:
        """Returns whether the model's test holds for the rows of the first child."""
        axes, used = self._axes, node["axes"][: node["terms"]]
        if len(used) == 0:
            return self._add_set(parent, axes.nominal[node["column"]], np.flatnonzero(members))
        # The first term gets the weight 1, so it costs no number.
        weights = node["weights"][: len(used)] * axes.scales[used]
        rounded = (weights / weights[0]).astype(np.float32)
        threshold = node["threshold"] / weights[0] + (rounded * axes.centres[used]).sum()
        if len(used) == 1 and axes.categories[used[0]] >= 0 and 0 < threshold < 1:
            self._add_set(parent, axes.columns[used[0]], axes.categories[used])
            return weights[0] < 0
        key = key if len(used) > 1 else used.tobytes()
        if key not in self._features:
            self._features[key] = feature = len(self._features)
            parts = axes.columns[used], axes.categories[used], rounded, self._means[used]
            self.terms += [(feature, *term) for term in zip(*parts, strict=True)]
        self.splits.append(
            (parent, self._features[key], -1, 0, np.clip(threshold, -1e308, 1e308), 0)
        )
        return weights[0] < 0

    def _add_set(self, parent: int, column: int, categories: np.ndarray) -> bool:
        self.splits.append((parent, -1, column, len(categories), 0, 0))
        self.categories += categories.tolist()
        return False
