"""How much each training row counts."""

import numpy as np
import pandas as pd

from ateam.dataset import Dataset, Floats

_EFFECTIVE_SHARE = 0.25  # of the distinct rows, below which the effective sample size may not fall
_HALVINGS = 30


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
    low, high = totals.min(), totals.max()
    for _ in range(_HALVINGS if _effective(totals) < _EFFECTIVE_SHARE * len(totals) else 0):
        cap = np.sqrt(low * high)
        enough = _effective(totals.clip(max=cap)) >= _EFFECTIVE_SHARE * len(totals)
        low, high = (cap, high) if enough else (low, cap)
    weights = weights * np.minimum(1, high / totals)[points]
    return weights * (_effective(weights) / weights.sum())


def _effective(weights: Floats) -> float:
    return float(weights.sum() ** 2 / np.square(weights).sum())
