"""One C4.5 tree of an ensemble, with its feature space and its votes."""

from typing import NamedTuple

import numpy as np

from ateam.dataset import Floats
from ateam.published.spaces.space import Space
from ateam.published.trees.arrays import LEAF, Tree


class Member(NamedTuple):
    """One tree of an ensemble."""

    space: Space
    tree: Tree
    votes: Floats  # (nodes, classes): what a row adds to its scores when it stops at a node

    def trimmed(self) -> "Member":
        """The same member, with only the features that its tree tests."""
        nodes = self.tree.nodes.copy()
        splits = nodes["column"] != LEAF
        used, nodes["column"][splits] = np.unique(nodes["column"][splits], return_inverse=True)
        return Member(self.space.pick(used), self.tree._replace(nodes=nodes), self.votes)
