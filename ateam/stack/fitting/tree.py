"""A tree of the default ensemble while it is being fitted, and sending rows down it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ateam.compiled.bits import narrow, unsigned
from ateam.compiled.jit import routine, step
from ateam.compiled.pinning import pinned_kernel
from ateam.dataset import Flags, Ints, Records, Rows, Singles
from ateam.errors import ProtocolError
from ateam.stack.fitting.axes import Cells

MOST_TERMS = 12
# A split sends a row to its second child if the weighted sum of its axes is above the threshold.
# One with no terms sends there the rows whose category is in its set.
NODE = np.dtype(
    [
        ("first", "<i4"),  # the first child, which is odd and has its sibling after it; 0 in a leaf
        ("terms", "<i4"),
        ("column", "<i4"),  # among the nominal ones
        ("cost", "<i4"),  # the numbers that the split adds to the model
        ("threshold", "<f4"),
        ("axes", "<i4", MOST_TERMS),
        ("weights", "<f4", MOST_TERMS),
    ]
)


class Tree(NamedTuple):
    """Node 0 is the root, and children come after their parent. It also serves to list splits."""

    nodes: Records  # of NODE
    sets: NDArray[np.uint8]  # (nodes, categories): 1 for those in a node's set

    @classmethod
    def blank(cls, n_nodes: int, n_categories: int) -> "Tree":
        return cls(np.zeros(n_nodes, NODE), np.zeros((n_nodes, n_categories), np.uint8))

    @property
    def splits(self) -> Rows:
        return np.flatnonzero(self.nodes["first"])

    def take(self, nodes: Rows | list[int]) -> "Tree":
        return Tree(self.nodes.take(nodes), self.sets.take(nodes, axis=0))

    def head(self, count: int) -> "Tree":
        """A copy of the first nodes, with empty ones after them if there are fewer."""
        copy, shared = Tree.blank(count, self.sets.shape[1]), min(count, len(self.nodes))
        copy.nodes[:shared], copy.sets[:shared] = self.nodes[:shared], self.sets[:shared]
        return copy

    def pruned(self, splitting: Flags) -> tuple["Tree", Ints]:
        """A copy in which only the flagged nodes split, and the node that replaces each old one."""
        firsts = self.nodes["first"].tolist()
        homes, kept = list(range(len(firsts))), np.ones(len(firsts), np.bool_)
        for node in self.splits.tolist():
            if not (splitting[node] and kept[node]):
                children = slice(firsts[node], firsts[node] + 2)
                kept[children], homes[children] = False, [homes[node]] * 2
        numbers, tree = np.cumsum(kept, dtype=np.int32) - 1, self.take(np.flatnonzero(kept))
        tree.nodes["first"] = (numbers * kept)[tree.nodes["first"]]
        return tree, numbers[homes]

    def to_genes(self, most_splits: int) -> Ints:
        """The tree as whole numbers, of which there are always as many for that many splits."""
        padded = self.head(2 * most_splits + 1)
        sets = np.packbits(padded.sets)
        words = np.concatenate([sets, np.zeros(-len(sets) % 4, np.uint8)]).view("<i4")
        return np.concatenate([padded.nodes.view("<i4"), words]).astype(np.int32)

    @classmethod
    def from_genes(cls, genes: Ints, most_splits: int, cells: Cells, n_categories: int) -> "Tree":
        """The inverse of `to_genes`. It checks every index, since compiled code does not."""
        room, words = 2 * most_splits + 1, genes.astype("<i4")
        end = room * NODE.itemsize // 4
        if len(genes) != end + -(-room * n_categories // 32):
            raise ProtocolError("a tree has the wrong length")
        sets = np.unpackbits(words[end:].view(np.uint8), count=room * n_categories)
        tree = cls(words[:end].view(NODE), sets.reshape(room, n_categories))
        splits = tree.splits
        firsts = tree.nodes["first"][splits]
        if not (
            np.array_equal(np.sort(firsts), 2 * np.arange(len(splits)) + 1)
            and (firsts > splits).all()
            and 2 * len(splits) < room
            and are_sound(tree.nodes[splits], cells)
        ):
            raise ProtocolError("a tree is malformed")
        return tree.head(2 * len(splits) + 1)


def are_sound(splits: Records, cells: Cells) -> bool:
    """Whether some splits name only axes and columns that there are, with finite numbers."""
    terms, columns = splits["terms"], splits["column"][splits["terms"] == 0]
    axes = splits["axes"][np.arange(MOST_TERMS) < terms[:, None]]
    return bool(
        ((terms >= 0) & (terms <= MOST_TERMS) & (splits["cost"] >= 2)).all()
        and ((axes >= 0) & (axes < len(cells.axes))).all()
        and ((columns >= 0) & (columns < len(cells.codes))).all()
        and np.isfinite(splits["threshold"]).all()
        and np.isfinite(splits["weights"]).all()
        and splits["weights"][terms > 0, 0].all()
    )


def route(tree: Tree, cells: Cells, rows: Ints) -> Ints:
    """The leaf that each of some rows reaches."""
    leaves = np.empty(cells.axes.shape[1], np.int32)
    _route(tree, cells, rows, Routing.sized(len(rows), len(tree.nodes)), leaves)
    return leaves.take(rows)


class Routing(NamedTuple):
    """Scratch space for sending rows down a tree."""

    rows: Ints  # sorted by node
    spans: Ints  # (nodes, 2): the start and the end of each node's rows
    sums: Singles  # (rows,)
    spare: Ints  # (rows,)

    @classmethod
    def sized(cls, n_rows: int, n_nodes: int) -> "Routing":
        rows, spare = np.empty((2, n_rows), np.int32)
        return cls(rows, np.empty((n_nodes, 2), np.int32), np.empty(n_rows, np.float32), spare)


@step
def project(tree: Tree, index: int, cells: Cells, rows: Ints, sums: Singles) -> None:
    """Write what a split compares with its threshold to `sums`, for each of some rows."""
    node = tree.nodes[index]
    if node.terms == 0:
        codes, members = cells.codes[node.column], tree.sets[index]
        for i in range(len(rows)):
            sums[i] = members[narrow(codes[narrow(rows[i])])]
        return
    for i in range(len(rows)):
        sums[i] = 0
    for term in range(node.terms):
        axis, weight = cells.axes[node.axes[term]], node.weights[term]
        for i in range(len(rows)):
            sums[i] += weight * axis[narrow(rows[i])]


@pinned_kernel
def _route(tree: Tree, cells: Cells, rows: Ints, work: Routing, leaves: Ints) -> None:
    send_down(tree, 0, cells, rows, work, leaves)


@routine
def send_down(tree: Tree, top: int, cells: Cells, rows: Ints, work: Routing, leaves: Ints) -> None:
    """Send rows down from any node, and write the leaf of each row r to `leaves[r]`."""
    start_at(top, rows, work)
    for index in range(top, len(tree.nodes)):
        if work.spans[index, 1] == 0:
            continue
        if tree.nodes[index].first:
            hand_down(tree, index, cells, work)
        else:
            for row in work.rows[span_of(work, index)]:
                leaves[narrow(row)] = index


@step
def start_at(top: int, rows: Ints, work: Routing) -> None:
    """Put some rows at one node, and none at any other."""
    for i in range(len(rows)):
        work.rows[i] = rows[i]
    for index in range(len(work.spans)):
        work.spans[index, 0], work.spans[index, 1] = 0, len(rows) * (index == top)


@step
def span_of(work: Routing, index: int) -> slice:
    """Where a node's rows lie in `work.rows`."""
    return slice(work.spans[index, 0], work.spans[index, 1])


@routine
def hand_down(tree: Tree, index: int, cells: Cells, work: Routing) -> None:
    """Divide a node's rows between its children. Each part keeps its order."""
    own, node, spans = work.rows[span_of(work, index)], tree.nodes[index], work.spans
    project(tree, index, cells, own, work.sums)
    low, high, threshold = 0, 0, node.threshold
    for i in range(len(own)):
        own[unsigned(low)] = work.spare[unsigned(high)] = own[i]
        above = work.sums[i] > threshold
        low, high = low + 1 - above, high + above
    for i in range(high):
        own[unsigned(low + i)] = work.spare[i]
    spans[node.first, 0], spans[node.first + 1, 1] = spans[index, 0], spans[index, 1]
    spans[node.first, 1] = spans[node.first + 1, 0] = spans[index, 0] + low
