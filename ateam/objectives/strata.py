"""Ranges of a numeric target, which stand in for classes wherever rows are stratified."""

import numpy as np

from ateam.dataset import Floats, Ints

_MOST_STRATA, _FEWEST_ROWS = 10, 10  # The second is in one stratum, on average.


def strata_of(targets: Floats, known: Floats | None = None) -> tuple[Ints, int]:
    """Each target's stratum, and the count of strata. They rise with the target.

    The `known` targets, which are all by default, fill the strata about equally and leave none
    empty. Equal targets share a stratum, so a table of mostly zeros has fewer.
    """
    known = np.sort(targets if known is None else known)
    count = min(max(len(known) // _FEWEST_ROWS, 2), _MOST_STRATA)
    tops = np.unique(known[(np.arange(1, count) * len(known) - 1) // count])
    tops = tops[tops < known[-1]]
    return np.searchsorted(tops, targets).astype(np.int32), len(tops) + 1
