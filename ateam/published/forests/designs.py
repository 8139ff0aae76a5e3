"""What tells one kind of forest from another."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ateam.published.spaces.mixing import Mixing, extended_space, rotated_space


class Design(NamedTuple):
    draw_space: Mixing | None = None  # None keeps the table's columns.
    count_tried: Callable[[int], int] | None = None  # A node's features to try; None is all.
    bootstrap: bool = False
    reweight: bool = False  # Draw more often the rows that the trees so far get wrong.
    sample_cuts: bool = False  # Try a sample of the cuts. The space's sums must have no gaps.


def _count_rotated(n_features: int) -> int:
    """About 2.5 times the usual root, since the rotation already makes the trees differ."""
    return math.isqrt(6 * n_features)


DESIGNS = {
    "rotation-forest": Design(rotated_space, sample_cuts=True),
    "fast-rotation-forest": Design(
        rotated_space, _count_rotated, bootstrap=True, reweight=True, sample_cuts=True
    ),
    "fast-random-forest": Design(None, math.isqrt, bootstrap=True, reweight=True),
    "extended-space-forest": Design(extended_space, math.isqrt, bootstrap=True),
}
