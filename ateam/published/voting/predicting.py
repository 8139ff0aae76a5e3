"""The compiled vote: blocks of rows go down each tree together, as the bits of one word."""

from typing import Any, NamedTuple

import numpy as np

from ateam.compiled.bits import count_bits, lowest_bit, narrow, signed, unsigned
from ateam.compiled.jit import kernel, routine, step
from ateam.compiled.simd import (
    BLOCK,
    RUN,
    add_run,
    aligned,
    increment_where,
    mask_above,
    mask_up_to,
    put_where,
)
from ateam.dataset import Floats, Ints, Records, Words
from ateam.published.spaces.projecting import Projector, load_block, make_sums
from ateam.published.trees.arrays import LEAF
from ateam.published.trees.predicting import Trail, follow

# A split, in the order of a depth-first walk. `span` counts the splits of its subtree.
VISIT = np.dtype([("node", np.uint32), ("span", np.uint32)])
_FEW_SPLITS = 8  # Visiting these with no rows costs less than a wrongly guessed jump over them.
_FEW_ROWS = 8  # in a subtree of many splits. They are quicker one by one, each in its own lane.


class PackedTrees(NamedTuple):
    """All members of an ensemble, end to end."""

    projector: Projector
    nodes: Records  # A split's `column` is the line of the block that it tests.
    votes: Floats  # (nodes + RUN, classes): the last rows are 0, so a run may read past a node's
    visits: Records  # (nodes,) of VISIT: each member's start at its root's place
    roots: Ints  # (members,)
    sums: Ints  # (members + 1,): where each member's sums start in the projector


class Scratch(NamedTuple):
    """What one call of `sum_votes` writes to. No two threads may share it."""

    block: Floats
    gaps: Words  # (lines,): the rows with a gap on each line of the block
    masks: Words  # the rows of the block that reach each node of a tree
    stops: Ints  # (BLOCK,): the node at which each row stands, or the sibling before it
    walking: Ints  # (BLOCK,): the rows that are still on their way
    totals: Floats  # (BLOCK, classes rounded up to whole runs)
    trail: Trail

    @classmethod
    def sized(cls, packed: PackedTrees, n_sums: int, n_nodes: int) -> "Scratch":
        """Room for trees of at most that many sums and nodes."""
        block = packed.projector.new_block(n_sums)
        return cls(
            block,
            np.zeros(len(block), np.int64),
            np.empty(n_nodes, np.int64),
            aligned(BLOCK // 2).view(np.int32),
            np.empty(BLOCK, np.int32),
            aligned(BLOCK, -(-packed.votes.shape[1] // RUN) * RUN),
            Trail.sized(n_nodes),
        )


def plan_visits(nodes: Records, roots: Ints) -> Records:
    """The order in which `sum_votes` takes the splits. A tree of one leaf has a span of 0."""
    visits = np.zeros(len(nodes), VISIT)
    places = np.zeros(len(nodes), np.int64)
    places[roots] = roots
    _plan(nodes, np.zeros(len(nodes), np.int64), places, visits)
    return visits


@kernel
def _plan(nodes: Records, spans: Words, places: Words, visits: Records) -> None:
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        if node.column != LEAF:
            spans[index] = 1
            for child in range(node.first, node.first + node.children):
                spans[index] += spans[child]
    for index in range(len(nodes)):
        node, place = nodes[index], places[index]
        if node.column != LEAF:
            visits[place].node, visits[place].span = index, spans[index]
            for child in range(node.first, node.first + node.children):
                places[child] = place + 1
                place += spans[child]


@kernel
def sum_votes(packed: PackedTrees, values: Floats, scratch: Scratch, scores: Floats) -> None:
    """Write each row's summed votes to `scores`."""
    for start in range(0, len(values), BLOCK):
        size = load_block(packed.projector, values, start, scratch.block)
        for line in range(len(packed.projector.columns)):
            scratch.gaps[line] = ~mask_up_to(scratch.block, BLOCK * line, np.inf)
        scratch.masks[0] = -1 if size == BLOCK else (1 << size) - 1
        for member in range(len(packed.roots)):
            make_sums(packed.projector, packed.sums[member], packed.sums[member + 1], scratch.block)
            _walk(packed, _descend(packed, packed.roots[member], scratch), scratch)
            _add_stops(packed.votes, size, scratch)
        for lane in range(size):
            for label in range(scores.shape[1]):
                scores[unsigned(start + lane), label] = scratch.totals[lane, label]
                scratch.totals[lane, label] = 0.0


@step
def _descend(packed: PackedTrees, root: int, scratch: Scratch) -> int:
    """Fill in the stops, and return the rows that were left at a split, to go on by `_walk`."""
    masks = scratch.masks
    put_where(scratch.stops, -1, root)
    turn, later, left_over = signed(root), 0, 0
    end = turn + packed.visits[narrow(root)].span
    while turn < end:
        visit = packed.visits[unsigned(turn)]
        mask = masks[narrow(visit.node - root)]
        if (visit.span > _FEW_SPLITS) & (count_bits(mask) <= min(_FEW_ROWS, visit.span >> 3)):
            turn, left_over = turn + visit.span, left_over | mask
            continue
        turn += 1
        node = packed.nodes[visit.node]
        later &= ~mask
        if np.isnan(node.threshold):
            alone = _branch(packed.nodes, node, root, mask, scratch)
        else:
            alone = mask & scratch.gaps[narrow(node.column)]
            mask ^= alone
            above = mask & mask_above(scratch.block, BLOCK * node.column, node.threshold)
            left = narrow(node.first - root)
            masks[left], masks[left + narrow(1)] = mask ^ above, above
            put_where(scratch.stops, mask, node.first)
            later |= above
        if alone:
            _follow_each(packed, visit.node, alone, scratch)
    increment_where(scratch.stops, later)
    return left_over


@step
def _walk(packed: PackedTrees, mask: int, scratch: Scratch) -> None:
    """Take some rows to their leaves, a step each in turn, so that their reads overlap."""
    count = count_bits(mask)
    for place in range(count):
        scratch.walking[place], mask = lowest_bit(mask), mask & (mask - 1)
    while count:
        walking, count = scratch.walking[:count], 0
        for lane in walking:
            index = scratch.stops[narrow(lane)]
            node = packed.nodes[narrow(index)]
            value = scratch.block[narrow(max(node.column, 0)), narrow(lane)]
            splits = node.column != LEAF
            if splits & np.isnan(value + node.threshold):
                _follow_each(packed, index, 1 << signed(lane), scratch)
                continue
            child = node.first + (value > node.threshold)
            scratch.stops[narrow(lane)] = index + splits * (child - index)
            scratch.walking[unsigned(count)], count = lane, count + splits


@step
def _branch(nodes: Records, node: Any, root: int, mask: int, scratch: Scratch) -> int:
    """Send rows down a nominal split, and return those that are left over."""
    at = BLOCK * node.column
    for child in range(node.first, node.first + node.children):
        same = 0
        if node.children <= BLOCK:
            code = nodes[narrow(child)].code
            same = mask & mask_up_to(scratch.block, at, code + 0.5)
            same &= mask_above(scratch.block, at, code - 0.5)
            put_where(scratch.stops, same, child)
        scratch.masks[narrow(child - root)] = same
        mask ^= same
    return mask


@routine
def _follow_each(packed: PackedTrees, index: int, mask: int, scratch: Scratch) -> None:
    """Rows with a gap or a rare category go on alone, and may stop at several nodes."""
    put_where(scratch.stops, mask, len(packed.nodes))  # a vote of 0
    trail = scratch.trail
    while mask:
        lane = lowest_bit(mask)
        mask &= mask - 1
        for stop in range(follow(packed.nodes, signed(index), scratch.block[:, lane], trail)):
            votes = packed.votes[narrow(trail.nodes[stop])]
            for label in range(len(votes)):
                scratch.totals[unsigned(lane), label] += trail.fractions[stop] * votes[label]


@step
def _add_stops(votes: Floats, size: int, scratch: Scratch) -> None:
    n_classes, stride = votes.shape[1], scratch.totals.shape[1]
    for label in range(0, stride, RUN):
        for lane in range(size):
            add_run(
                scratch.totals,
                lane * stride + label,
                votes,
                scratch.stops[lane] * n_classes + label,
            )
