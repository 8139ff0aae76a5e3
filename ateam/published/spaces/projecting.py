"""Computing features for a block of rows at a time.

A block is an array of lines, each with one value for every row: first the table's columns, then
the axes (a column or an indicator, less its centre), then the features that are sums of axes.
"""

from typing import NamedTuple

import numpy as np

from ateam.compiled.bits import narrow, signed, unsigned
from ateam.compiled.jit import kernel, step
from ateam.compiled.simd import BLOCK, aligned, weighted_sum
from ateam.dataset import Floats, Ints

NUMBER = -1  # in a space's `categories`: the term reads the column's value
COPY = -2  # in a space's `categories`: the feature is the column itself, gaps and all
AXIS = np.dtype(
    [("line", np.int32), ("category", np.int32), ("centre", np.float64), ("limit", np.float64)]
)


class Projector(NamedTuple):
    """How to fill a block. Terms that differ only in their coefficient share an axis."""

    columns: Ints  # those of the table that are loaded
    axes: np.ndarray  # (axes,) of AXIS
    starts: np.ndarray  # (sums + 1,): where each sum's terms start
    places: np.ndarray  # (terms,): where each term's axis starts in the flat block
    coefficients: Floats  # (terms,)

    def new_block(self, n_sums: int) -> Floats:
        """A block with room for that many sums at once."""
        return aligned(len(self.columns) + len(self.axes) + n_sums, BLOCK)


@kernel
def project(
    projector: Projector, lines: Ints, values: Floats, block: Floats, features: Floats
) -> None:
    """Write the given lines to `features`, for all rows."""
    for start in range(0, len(values), BLOCK):
        size = load_block(projector, values, start, block)
        make_sums(projector, 0, len(projector.starts) - 1, block)
        for lane in range(size):
            for at in range(len(lines)):
                features[unsigned(start + lane), at] = block[narrow(lines[at]), lane]


@step
def load_block(projector: Projector, values: Floats, start: int, block: Floats) -> int:
    """Fill in the columns and axes of the next rows, and count those rows."""
    size, columns = min(BLOCK, len(values) - start), projector.columns
    for lane in range(size):
        for line in range(len(columns)):
            block[line, lane] = values[unsigned(start + lane), narrow(columns[line])]
    for number in range(len(projector.axes)):
        axis = projector.axes[number]
        category, centre, limit = axis.category, axis.centre, axis.limit
        cells, line = block[axis.line], block[len(columns) + number]
        for lane in range(size):
            cell = cells[lane]
            x = (cell if category == NUMBER else 1.0 * (cell == category)) - centre
            # A gap stands at the centre, and so does a value so far out that a sum could overflow.
            line[lane] = x if (abs(x) < limit) & (cell == cell) else 0.0
    return size


@step
def make_sums(projector: Projector, first: int, last: int, block: Floats) -> None:
    """Put the sums from `first` to `last` on the lines after the axes."""
    at = BLOCK * (len(projector.columns) + len(projector.axes))
    for number in range(signed(first), signed(last)):
        begin, end = projector.starts[unsigned(number)], projector.starts[unsigned(number + 1)]
        weighted_sum(block, at, projector.places, projector.coefficients, begin, end)
        at += BLOCK
