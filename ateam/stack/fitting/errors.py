"""The stack's errors, in the form in which trees are grown and judged.

For a row of weight w and a class with target y and probability p, the *excess* is w (1 - y) p and
the *lack* is w y (1 - p). Raising that class's score by s changes the log loss by about
(excess (e^cs - 1) + lack (e^-cs - 1)) / c, where c is `steepness`. Both add up over rows, and the
least loss of a group of rows is 2 sqrt(excess lack) / c. So agents need no exp and no log.

Classes come in *bands* of eight, which compiled code handles as one vector. An array of errors has
the shape (rows or nodes, bands, 2, LANES), with the excess first. An array of *odds* has the same
shape, and holds e^cs and e^-cs. Gains and prices are in units of sqrt(excess lack).
"""

import numpy as np

from ateam.compiled.bits import signed
from ateam.compiled.jit import step
from ateam.compiled.pinning import pinned_kernel
from ateam.compiled.vectors import Vector, load, root, spread, store
from ateam.dataset import Ints, Singles

LANES = 8
BAND = 2 * LANES  # numbers
PRIOR = 0.5  # added to the excess and the lack of each group of rows, which holds its vote back


def steepness(n_classes: int) -> float:
    """1/2 fits the log loss. With more classes two rivals move at once, so each moves less."""
    return 0.5 if n_classes == 2 else 0.75


def sum_errors(errors: Singles, groups: Ints, n_groups: int) -> Singles:
    """The rows' errors, summed by their groups."""
    sums = np.zeros((n_groups, *errors.shape[1:]), np.float32)
    _sum_errors(errors, groups, sums)
    return sums


@pinned_kernel
def _sum_errors(errors: Singles, groups: Ints, sums: Singles) -> None:
    for row in range(len(groups)):
        add_errors(errors, row, sums, groups[row])


@step
def add_errors(errors: Singles, row: int, sums: Singles, group: int) -> None:
    width = errors.shape[1] * BAND
    source, target = signed(row) * width, signed(group) * width
    for at in range(0, width, BAND):
        store(sums, target + at, load(sums, target + at, BAND) + load(errors, source + at, BAND))


@step
def clear_errors(sums: Singles, n_groups: int) -> None:
    for at in range(0, n_groups * sums.shape[1] * BAND, BAND):
        store(sums, at, spread(np.float32(0), BAND))


@step
def least_loss(excess: Vector, lack: Vector) -> Vector:
    """The loss that is left to a group of rows after its best vote, class by class."""
    return root((excess + PRIOR) * (lack + PRIOR)) - PRIOR
