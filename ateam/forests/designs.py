"""What tells one kind of forest from another."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ateam.spaces.basis import Basis
from ateam.spaces.mixing import extended_space, rotated_space
from ateam.spaces.space import Space


class Design(NamedTuple):
    draw_space: Callable[[Basis, np.random.Generator], Space] | None = None  # else the columns
    count_tried: Callable[[int], int] | None = None  # of so many features at a node, else all
    bootstrap: bool = False
    reweight: bool = False  # Draw more often the rows that the trees so far get wrong.


DESIGNS = {
    "rotation-forest": Design(rotated_space),
    "fast-rotation-forest": Design(rotated_space, math.isqrt, bootstrap=True, reweight=True),
    "fast-random-forest": Design(None, math.isqrt, bootstrap=True, reweight=True),
    "extended-space-forest": Design(extended_space, math.isqrt, bootstrap=True),
}
