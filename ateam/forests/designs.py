"""What tells one kind of forest from another."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ateam.spaces.mixing import Mixing, extended_space, rotated_space


class Design(NamedTuple):
    draw_space: Mixing | None = None  # else the columns
    count_tried: Callable[[int], int] | None = None  # of so many features at a node, else all
    bootstrap: bool = False
    reweight: bool = False  # Draw more often the rows that the trees so far get wrong.


DESIGNS = {
    "rotation-forest": Design(rotated_space),
    "fast-rotation-forest": Design(rotated_space, math.isqrt, bootstrap=True, reweight=True),
    "fast-random-forest": Design(None, math.isqrt, bootstrap=True, reweight=True),
    "extended-space-forest": Design(extended_space, math.isqrt, bootstrap=True),
}
