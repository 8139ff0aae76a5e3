"""The arrays that the stages of the grower share, and the fitted tree."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ateam.dataset import Floats, Ints, Records, Words

LEAF = -1
NODE = np.dtype(
    [
        ("column", np.int32),  # or LEAF
        ("first", np.int32),  # the children are side by side, in order of their codes
        ("children", np.int32),
        ("code", np.int32),  # the parent's branch: a category, or 0 for <= and 1 for >
        ("threshold", np.float64),  # NaN for a nominal split
        ("weight", np.float64),  # of the training rows that reach the node
        ("errors", np.float64),  # training errors of the subtree before pruning
        ("estimate", np.float64),  # pessimistic errors of the subtree
    ]
)


class Tree(NamedTuple):
    """A fitted tree. Node 0 is the root, and children come after their parent.

    A nominal split has children only for the categories that reached it in training. Any other
    category stops at the split, and takes the class counts there.
    """

    nodes: Records  # (nodes,) of NODE
    counts: Floats  # (nodes, classes): the training weight of each class

    @property
    def probabilities(self) -> Floats:
        """Each node's class probabilities."""
        return self.counts / self.counts.sum(axis=1, keepdims=True)


class TreeOptions(NamedTuple):
    """How to grow a tree. The defaults are those of C4.5 and of Weka's J48."""

    min_leaf: float = 2.0  # two branches of a split must each get this much weight
    prune: bool = True
    confidence: float = 0.25
    subtree_raising: bool = True
    # False takes the best information gain, with no gain ratio, MDL charge or share per side.
    cautious: bool = True
    # C4.5 cuts at a value of the table. True cuts halfway between the two sides.
    midpoints: bool = False
    tried_columns: int = 0  # a random choice of this many at each node, or 0 for all

    @property
    def deviations(self) -> float:
        """The confidence, as a count of standard deviations."""
        return NormalDist().inv_cdf(1 - self.confidence)


FULL_GROWN = TreeOptions(min_leaf=1.0, prune=False, cautious=False, midpoints=True)

# A key packs a cell's rank in its column, its row's class and its row, so that sorting a
# column's keys sorts its rows. Gaps have the highest rank.
ROW_BITS = 25
CLASS_BITS = 13
RANK_SHIFT = ROW_BITS + CLASS_BITS
ROW_MASK = (1 << ROW_BITS) - 1
CLASS_MASK = (1 << CLASS_BITS) - 1
GAP_RANK = (1 << (63 - RANK_SHIFT)) - 1


class Presorted(NamedTuple):
    """A table with every column in order, from which any number of trees can grow."""

    values: Floats  # (rows, columns)
    labels: Ints  # (rows,)
    arity: Ints  # (columns,)
    keys: Words  # (columns, rows), each column's in rising order
    positions: Ints  # (rows, columns): where each cell's key stands
    marks: Words  # (rows,): a random word per row; sums of them name sets of rows
    n_classes: int
    has_gaps: bool


# What the grower does at a node. See `growing.grow`.
GROW, SETTLE, TRY, REVIEW, DECIDE = range(5)
TASK = np.dtype(
    [
        ("action", np.int64),
        ("node", np.int64),
        ("start", np.int64),  # the node's rows are rows[start:end] ...
        ("end", np.int64),
        ("gap_start", np.int64),  # ... and rows[gap_start:gap_end], at `share` of their weight
        ("gap_end", np.int64),
        ("share", np.float64),
        ("free_row", np.int64),  # rows from here on are free
        ("free_node", np.int64),  # nodes from here on belong to the subtree
        ("grown", np.int64),  # whether the subtree is as it grew, with nothing raised into it
    ]
)
SPLIT = np.dtype(
    [
        ("name", np.int64),  # of the set of rows
        ("column", np.int64),  # or LEAF
        ("low", np.float64),  # the values on either side of a numeric cut
        ("high", np.float64),
    ]
)
OFFER = np.dtype(
    [("gain", np.float64), ("ratio", np.float64), ("below", np.int64), ("above", np.int64)]
)
STATE = np.dtype(
    [
        ("nodes", np.int64),  # in use
        ("tasks", np.int64),
        ("random", np.int64),
        ("salt", np.int64),  # names all that a split depends on, apart from the node's rows
        ("deviations", np.float64),
        ("tried", np.float64),  # pessimistic errors of the subtree on trial
    ]
)


class Sides(NamedTuple):
    """The weights on either side of a moving cut, in one type of number."""

    weights: np.ndarray  # (rows,): each row's in this node
    left: np.ndarray  # (classes,)
    right: np.ndarray  # (classes,)

    @classmethod
    def sized(cls, n_rows: int, n_classes: int, kind: type) -> "Sides":
        return cls(np.zeros(n_rows, kind), np.zeros(n_classes, kind), np.zeros(n_classes, kind))


class Scan(NamedTuple):
    """Scratch space for choosing a split."""

    weighed: Sides
    counted: Sides  # in integers, which are quicker, for a node whose weights are all whole
    bits: Words  # (columns, words): the node's rows as positions in each column
    busy: Words  # (columns, words / 64): the words of `bits` that may be set
    run: Words  # (rows + 1,): the node's keys of one column, in order
    labels: Ints  # (classes,): at the front, those in the node. Of many, a small node has few.
    known: Floats  # (classes,): weight without a gap in the column
    terms: Floats  # (classes,)
    columns: Ints  # (columns,), in the order that they are tried
    averaged: NDArray[np.bool_]  # (columns,): whether a column counts in the average gain
    offers: Records  # (columns,) of OFFER: each tried column's best split
    xlogx: Floats  # x log2 x of the whole numbers
    memo: Records  # (a power of 2,) of SPLIT: splits chosen before, for this tree or another


class Workspace(NamedTuple):
    """Everything that growing writes to. The tree is left in `nodes` and `counts`."""

    nodes: Records
    counts: Floats
    tasks: Records  # a stack
    rows: Ints  # a stack of the row lists of the nodes on the current path
    weights: Floats  # beside `rows`
    spare_rows: Ints  # (rows,)
    spare_weights: Floats  # (rows,)
    branches: Ints  # (rows,): the branch of each of a node's rows
    present: Words  # the branches that some row takes, as bits
    ends: Ints  # (branches,): zero between splits
    state: Records  # (1,) of STATE
    scan: Scan
