"""Sending rows down a tree."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.bits import signed
from ateam.compiled.jit import step
from ateam.dataset import Floats, Ints, Records
from ateam.ensembles.probabilities import GRID
from ateam.published.trees.arrays import LEAF, Tree


class Trail(NamedTuple):
    """The nodes at which one row stops, and the fraction of the row that each gets."""

    nodes: Ints
    fractions: Floats

    @classmethod
    def sized(cls, n_nodes: int) -> "Trail":
        """Room for any row's trail through a tree of that size."""
        return cls(np.empty(n_nodes, np.int32), np.empty(n_nodes))


@step
def row_probabilities(tree: Tree, row: Floats, trail: Trail, found: Floats) -> None:
    """Write one row's class probabilities to `found`."""
    for label in range(len(found)):
        found[label] = 0.0
    for stop in range(follow(tree.nodes, 0, row, trail)):
        index = trail.nodes[stop]
        scale = trail.fractions[stop] / tree.nodes[index].weight
        for label in range(len(found)):
            found[label] += scale * tree.counts[index, label]
    for label in range(len(found)):
        found[label] = np.rint(found[label] * GRID) / GRID


@step
def follow(nodes: Records, root: int, row: Floats, trail: Trail) -> int:
    """Fill a row's trail and return its length. At a gap the row divides as the training did."""
    trail.nodes[0], trail.fractions[0] = root, 1.0
    done, size = 0, 1
    while done < size:
        index = signed(trail.nodes[done])
        while nodes[index].column != LEAF:
            node = nodes[index]
            value = row[node.column]
            if np.isnan(value):
                fraction = trail.fractions[done] / node.weight
                for child in range(node.first + 1, node.first + node.children):
                    trail.nodes[size], trail.fractions[size] = child, fraction * nodes[child].weight
                    size += 1
                index = signed(node.first)
                trail.fractions[done] = fraction * nodes[index].weight
            elif np.isnan(node.threshold):
                child = _find_category(nodes, node.first, node.children, value)
                if nodes[child].code != value:
                    break
                index = child
            else:
                index = node.first + (value > node.threshold)
        trail.nodes[done] = index
        done += 1
    return size


@step
def _find_category(nodes: Records, first: int, children: int, code: float) -> int:
    at, span = signed(first), signed(children)
    while span > 1:
        half = span >> 1
        at += half * (nodes[at + half].code <= code)
        span -= half
    return at
