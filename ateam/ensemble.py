"""Trees that vote, each in its own feature space: the fitted form of every classifier."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ateam.bits import lowest_bit, narrow, signed, unsigned, values_above, values_within
from ateam.dataset import Floats, Ints
from ateam.jit import kernel, step
from ateam.spaces.space import BLOCK, Space, join_spaces, load_block, project_block
from ateam.trees.layout import LEAF, Records, Tree, Words
from ateam.trees.predicting import GRID, Trail, follow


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


class _Packed(NamedTuple):
    """All members end to end."""

    space: Space
    nodes: Records
    votes: Floats
    roots: Ints  # (members,)
    features: Ints  # (members + 1,): where each member's features start


class _Scratch(NamedTuple):
    block: Floats  # (columns, BLOCK)
    made: Floats  # (features, BLOCK)
    stack: Ints
    masks: Words  # beside `stack`: the rows of the block that reach the node
    trail: Trail


class Ensemble:
    """Members whose votes are summed. Scores are shares or, if `logits`, their logarithms."""

    def __init__(self, members: Sequence[Member], logits: bool = False) -> None:
        self.members = [member.trimmed() for member in members]
        self.logits = logits
        sizes = [len(member.tree.nodes) for member in self.members]
        roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        nodes = np.concatenate([member.tree.nodes for member in self.members])
        nodes["first"] += np.repeat(roots, sizes)
        widths = [member.space.size for member in self.members]
        self._room = max(widths), max(sizes) + BLOCK
        self._packed = _Packed(
            join_spaces(*(member.space for member in self.members)),
            nodes,
            np.concatenate([member.votes for member in self.members]),
            roots,
            np.cumsum([0, *widths], dtype=np.int32),
        )

    @property
    def n_nodes(self) -> int:
        """Splits and leaves, over all trees."""
        return len(self._packed.nodes)

    def scores(self, values: Floats) -> Floats:
        """The summed votes, (rows, classes)."""
        width, depth = self._room
        scratch = _Scratch(
            np.zeros((values.shape[1], BLOCK)),
            np.empty((width, BLOCK)),
            np.empty(depth, np.int32),
            np.empty(depth, np.int64),
            Trail.sized(depth),
        )
        scores = np.zeros((len(values), self._packed.votes.shape[1]))
        _sum_votes(self._packed, values, scratch, scores)
        return scores

    def predict_proba(self, values: Floats) -> Floats:
        """Class probabilities, (rows, classes)."""
        scores = self.scores(values)
        _normalise(scores, self.logits)
        return scores

    def predict(self, values: Floats) -> np.ndarray:
        """The number of each row's likeliest class; of equals, the first."""
        return self.predict_proba(values).argmax(axis=1)


@kernel
def _normalise(scores: Floats, logits: bool) -> None:
    for row in scores:
        top, total = row[0], 0.0
        for score in row:
            top = max(top, score)
        for label in range(len(row)):
            row[label] = np.exp(row[label] - top) if logits else row[label]
            total += row[label]
        for label in range(len(row)):
            share = row[label] / total if total > 0 else 1 / len(row)
            row[label] = np.rint(share * GRID) / GRID


@kernel
def _sum_votes(packed: _Packed, values: Floats, scratch: _Scratch, scores: Floats) -> None:
    for start in range(0, len(values), BLOCK):
        size = load_block(values, start, scratch.block)
        for member in range(len(packed.roots)):
            first, last = packed.features[member], packed.features[member + 1]
            project_block(packed.space, first, last, scratch.block, scratch.made)
            scratch.stack[0] = packed.roots[member]
            scratch.masks[0] = -1 if size == BLOCK else (1 << size) - 1
            _descend(packed, scratch, scores[start:])


@step
def _descend(packed: _Packed, scratch: _Scratch, scores: Floats) -> None:
    """Send a block of rows down a tree together, as the bits of one word."""
    depth = 1
    while depth > 0:
        depth -= 1
        index, mask = scratch.stack[depth], scratch.masks[depth]
        node = packed.nodes[index]
        if node.column == LEAF:
            while mask:
                _add(packed.votes, index, 1.0, scores, lowest_bit(mask))
                mask &= mask - 1
            continue
        at = BLOCK * node.column
        if not np.isnan(node.threshold):
            within = mask & values_within(scratch.made, at, node.threshold)
            above = mask & values_above(scratch.made, at, node.threshold)
            depth = _push(scratch, _push(scratch, depth, node.first, within), node.first + 1, above)
            mask &= ~(within | above)
        elif node.children <= BLOCK:
            for child in range(node.first, node.first + node.children):
                code = packed.nodes[child].code
                same = mask & values_within(scratch.made, at, code + 0.5)
                same &= values_above(scratch.made, at, code - 0.5)
                depth = _push(scratch, depth, child, same)
                mask &= ~same
        while mask:  # Rows with a gap or a rare category go on alone.
            lane = lowest_bit(mask)
            mask &= mask - 1
            trail = scratch.trail
            for stop in range(follow(packed.nodes, signed(index), scratch.made[:, lane], trail)):
                _add(packed.votes, trail.nodes[stop], trail.shares[stop], scores, lane)


@step
def _push(scratch: _Scratch, depth: int, index: int, mask: int) -> int:
    scratch.stack[depth], scratch.masks[depth] = index, mask
    return depth + (mask != 0)


@step
def _add(votes: Floats, index: int, share: float, scores: Floats, row: int) -> None:
    for label in range(votes.shape[1]):
        scores[unsigned(row), label] += share * votes[narrow(index), label]
