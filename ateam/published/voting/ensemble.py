"""C4.5 trees that vote, each in its own feature space: the forests' and the papers' models."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ateam.compiled.simd import RUN
from ateam.dataset import Floats, Rows
from ateam.ensembles.interface import TreeEnsemble
from ateam.published.spaces.space import join_spaces, make_projector, plain_space
from ateam.published.trees.arrays import LEAF, Tree
from ateam.published.voting.explaining import add_parts
from ateam.published.voting.importances import gain_shares
from ateam.published.voting.member import Member
from ateam.published.voting.predicting import PackedTrees, Scratch, plan_visits, sum_votes

if TYPE_CHECKING:
    from ateam.tables.columns import Column


class Ensemble(TreeEnsemble):
    """Members whose votes are summed. Scores are probabilities to scale, or else `logits`."""

    kind, boosted = "forest", False
    importance_measure = "the information that the splits gain"

    def __init__(self, members: Sequence[Member], logits: bool = False) -> None:
        members = [member.trimmed() for member in members]
        sizes = [len(member.tree.nodes) for member in members]
        roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        nodes = np.concatenate([member.tree.nodes for member in members])
        nodes["first"] += np.repeat(roots, sizes)
        padding = np.zeros((RUN, members[0].votes.shape[1]))
        votes = np.concatenate([*(member.votes for member in members), padding])
        projector, lines = make_projector(join_spaces(*(member.space for member in members)))
        sums = np.cumsum([0, *(member.space.sums().sum() for member in members)], dtype=np.int32)
        widths = [member.space.size for member in members]
        # Each member in turn puts its sums on the same lines.
        lines -= (lines >= len(projector.columns)) * np.repeat(sums[:-1], widths)
        splits, offsets = nodes["column"] != LEAF, np.repeat(np.cumsum(widths) - widths, sizes)
        nodes["column"][splits] = lines[(nodes["column"] + offsets)[splits]]
        self.members = [
            member._replace(votes=votes[root : root + size])
            for member, root, size in zip(members, roots, sizes, strict=True)
        ]
        self.logits = bool(logits)
        self._n_columns = int(projector.columns.max(initial=-1)) + 1
        self._room = int(np.diff(sums).max()), max(sizes)
        self._packed = PackedTrees(projector, nodes, votes, plan_visits(nodes, roots), roots, sums)

    @classmethod
    def of_tree(cls, tree: Tree, n_columns: int) -> "Ensemble":
        """One tree on a table's own columns, whose leaves give their probabilities."""
        return cls([Member(plain_space(np.arange(n_columns)), tree, tree.probabilities)])

    def __reduce__(self) -> tuple[Any, ...]:
        # Packing anew halves joblib's copy, and turns its read-only memory maps into plain arrays.
        return Ensemble, (self.members, self.logits)

    def subset(self, trees: Iterable[int]) -> "Ensemble":
        """The vote of only the members at the given places."""
        return Ensemble([self.members[tree] for tree in trees], self.logits)

    @property
    def n_nodes(self) -> int:
        """Splits and leaves, over all trees."""
        return len(self._packed.nodes)

    @property
    def n_trees(self) -> int:
        return len(self.members)

    @property
    def size(self) -> int:
        """The count of numbers that prediction needs, by the same rule as `SparseEnsemble`'s."""
        nodes, votes = self._packed.nodes, self._packed.votes[: self.n_nodes]
        splits = nodes["column"] != LEAF
        numeric = splits & ~np.isnan(nodes["threshold"])
        tests = 2 * numeric.sum() + (1 + nodes["children"][splits & ~numeric]).sum()
        further_terms = sum(len(m.space.columns) - m.space.size for m in self.members)
        # A nominal split has votes too, for the categories that have no branch.
        return int(tests + 2 * further_terms + np.count_nonzero(votes[~numeric]))

    @property
    def base(self) -> Floats:
        """The votes that belong to no tree, of which this kind of ensemble has none."""
        return np.zeros(self._packed.votes.shape[1])

    @cached_property
    def columns_read(self) -> Rows:
        return np.unique(np.concatenate([member.space.columns for member in self.members]))

    def scores(self, values: Floats) -> Floats:
        """The summed votes, (rows, classes)."""
        if values.shape[1] < self._n_columns:
            raise ValueError(f"the trees need {self._n_columns} columns, not {values.shape[1]}")
        scores = np.empty((len(values), self._packed.votes.shape[1]))
        sum_votes(self._packed, values, Scratch.sized(self._packed, *self._room), scores)
        return scores

    def alone(self, tree: int) -> "Ensemble":
        """A tree alone gives the class of the row's leaf, whatever votes it has learned."""
        return Ensemble([self.members[tree]._replace(votes=self.members[tree].tree.probabilities)])

    def reweighted(self, factors: Floats, shifts: Floats, values: Floats) -> "Ensemble":
        pairs, shift = zip(self.members, factors, strict=True), shifts / self.n_trees
        return Ensemble([m._replace(votes=m.votes * factor + shift) for m, factor in pairs], True)

    def with_class_weights(self, weights: Floats) -> "Ensemble":
        """The same vote, with each class's probability multiplied before they are scaled."""
        assert not self.logits
        return Ensemble([member._replace(votes=member.votes * weights) for member in self.members])

    def score_parts(self, values: Floats) -> Floats:
        parts = np.zeros((len(values), 1 + values.shape[1], len(self.base)))
        for member in self.members:
            add_parts(member, values, parts)
        return parts

    def column_importances(self, n_columns: int) -> Floats:
        return gain_shares(self.members, n_columns)

    def lines(
        self, columns: Sequence["Column"], classes: np.ndarray, trees: Sequence[int]
    ) -> Iterator[str]:
        from ateam.published.voting.text import member_lines  # Agents never load pandas.

        members = {tree: self.members[tree] for tree in trees}
        return member_lines(members, columns, classes, self.logits)
