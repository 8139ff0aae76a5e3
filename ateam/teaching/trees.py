"""Trees on binned columns, as the booster and the quick forest store them.

Their splits compare bytes and know no gaps, so they need none of the paths of C4.5's predictor.
"""

import numpy as np

from ateam.compiled.bits import narrow, signed
from ateam.compiled.jit import kernel, step
from ateam.dataset import Ints, Records
from ateam.teaching.binning import BINS, Bytes

# A row goes to `left` if its code is at most `cut`, and otherwise to the node after that.
# A leaf leads to itself, and `value` says where its answer is.
NODE = np.dtype([("left", "u4"), ("column", "u4"), ("cut", "u4"), ("value", "i4")])
_ABREAST = 8  # rows that go down a tree together, so that none waits for its last step


def leaf_values(trees: Records, codes: Bytes) -> Ints:
    """The `value` of each row's leaf, (trees, rows). `trees` is (trees, nodes), roots first."""
    found = np.empty((len(trees), len(codes)), np.int32)
    _descend(trees, codes, found)
    return found


@step
def set_node(nodes: Records, at: int, left: int, column: int, cut: int) -> None:
    nodes[at].left, nodes[at].column, nodes[at].cut = left, column, cut


@step
def set_leaf(nodes: Records, at: int, value: int) -> None:
    set_node(nodes, at, at, 0, BINS)
    nodes[at].value = value


@kernel
def _descend(trees: Records, codes: Bytes, found: Ints) -> None:
    for tree in range(len(trees)):
        nodes, ends = trees[tree], found[tree]
        for first in range(0, len(codes), _ABREAST):
            a = b = c = d = e = f = g = h = narrow(0)
            before, now = -1, 0
            while before != now:  # A child comes after its parent, so the sum grows until the end.
                a, b = _down(nodes, a, codes, first), _down(nodes, b, codes, first + 1)
                c, d = _down(nodes, c, codes, first + 2), _down(nodes, d, codes, first + 3)
                e, f = _down(nodes, e, codes, first + 4), _down(nodes, f, codes, first + 5)
                g, h = _down(nodes, g, codes, first + 6), _down(nodes, h, codes, first + 7)
                before, now = now, signed(a + b + c + d + e + f + g + h)
            for lane in range(min(_ABREAST, len(codes) - first)):
                ends[first + lane] = nodes[(a, b, c, d, e, f, g, h)[lane]].value


@step
def _down(nodes: Records, at: int, codes: Bytes, row: int) -> int:
    """The next node. Past the last row, that one stands in."""
    node = nodes[at]
    return narrow(node.left + (codes[narrow(min(row, len(codes) - 1)), node.column] > node.cut))
