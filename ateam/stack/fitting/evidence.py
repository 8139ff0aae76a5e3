"""How much each training row counts."""

import numpy as np
import pandas as pd

from ateam.dataset import Dataset, Floats

_EFFECTIVE_SHARE = 0.25  # of the distinct rows, below which the effective sample size may not fall
_HEAVY_SHARE = 0.3  # of all weight, that the trimmed points may still hold together


def evidence(data: Dataset, weights: Floats) -> Floats:
    """The rows' weights in the loss. Their sum is their effective sample size.

    Rows with equal features are one point, as heavy as they are together. The heaviest points are
    trimmed until a few of them no longer outweigh the table. That leaves the classes' shares within
    each point as they are. A weight that a whole class shares is not trimmed.
    """
    frame = pd.DataFrame(data.values + 0.0)
    points = pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0]
    weights = weights / weights.max()
    typical = pd.Series(weights).groupby(data.labels).transform("median").to_numpy()
    totals = np.bincount(points, weights / (typical if data.targets is None else 1))
    order = np.sort(totals)
    # With each total in turn as the cap: the points at the cap, and the sums of weights and squares.
    capped = np.arange(len(order), 0, -1)
    sums, squares = (np.cumsum(x) - x + capped * x for x in (order, order * order))
    effective = order[sums * sums >= _EFFECTIVE_SHARE * len(order) * squares][-1]
    # A few heavy points keep a fair share, however small the effective sample is then.
    heavier = len(order) - np.searchsorted(order, effective, "right")
    fair = _HEAVY_SHARE / (1 - _HEAVY_SHARE) * order[: len(order) - heavier].sum() / max(1, heavier)
    cap = max(effective, fair)
    weights = weights * np.minimum(1, cap / totals)[points]
    return weights * (_effective(weights) / weights.sum())


def _effective(weights: Floats) -> float:
    return float(weights.sum() ** 2 / np.square(weights).sum())
