"""How much each of the table's columns matters to some C4.5 trees."""

from collections.abc import Sequence

import numpy as np

from ateam.dataset import Floats
from ateam.published.spaces.space import COPY, Space, join_spaces
from ateam.published.trees.arrays import LEAF
from ateam.published.voting.member import Member


def gain_shares(members: Sequence[Member], n_columns: int) -> Floats:
    """The information that the splits gain. A derived feature's is divided by squared loadings."""
    space = join_spaces(*(member.space for member in members))
    gains = np.concatenate([_feature_gains(member) for member in members])
    owners, squares = space.owners(), _loadings(space, n_columns) ** 2
    parts = squares / np.maximum(np.bincount(owners, squares), 1e-300)[owners]
    totals = np.bincount(space.columns, gains[owners] * parts, minlength=n_columns)
    return totals / (totals.sum() or 1.0)


def _feature_gains(member: Member) -> np.ndarray:
    nodes, counts = member.tree
    entropy = _xlogx(counts.sum(axis=1)) - _xlogx(counts).sum(axis=1)
    running = np.concatenate([[0], np.cumsum(entropy)])
    at = np.flatnonzero(nodes["column"] != LEAF)
    first = nodes["first"][at]
    gains = entropy[at] - (running[first + nodes["children"][at]] - running[first])
    return np.bincount(nodes["column"][at], np.maximum(gains, 0), minlength=member.space.size)


def _loadings(space: Space, n_columns: int) -> Floats:
    """Coefficients freed of their columns' units, by the largest that any tree gives a column."""
    copies = space.categories == COPY
    sizes = np.where(copies, 0, np.abs(space.coefficients))
    largest = np.full(n_columns, np.finfo(float).tiny)
    np.maximum.at(largest, space.columns, sizes)
    return np.where(copies, 1, sizes / largest[space.columns])


def _xlogx(x: Floats) -> Floats:
    return x * np.log2(np.where(x > 0, x, 1))
