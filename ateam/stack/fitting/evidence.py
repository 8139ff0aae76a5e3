"""How much each training row counts."""

import numpy as np
import pandas as pd

from ateam.dataset import Dataset, Floats

_EFFECTIVE_SHARE = 0.25  # of the distinct rows, below which the effective sample size may not fall


def evidence(data: Dataset, weights: Floats) -> Floats:
    """The rows' weights in the loss. Their sum is their effective sample size.

    Rows with equal features are one point, as heavy as they are together. The heaviest points are
    trimmed to a cap, so that a few of them do not outweigh the table. A point may hold the cap once
    more for each row whose class is not its commonest, since such rows are no mere copies. Trimming
    keeps the classes' shares within each point, and spares a weight that a whole class has.
    """
    frame = pd.DataFrame(data.values + 0.0)
    points = pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0]
    weights = weights / weights.max()
    typical = pd.Series(weights).groupby(data.labels).transform("median").to_numpy()
    totals = np.bincount(points, weights / (typical if data.targets is None else 1))
    order = np.sort(totals)
    # With each total in turn as the cap: the points at it, and the sums of weights and squares.
    capped = np.arange(len(order), 0, -1)
    sums, squares = (np.cumsum(x) - x + capped * x for x in (order, order * order))
    cap = order[sums * sums >= _EFFECTIVE_SHARE * len(order) * squares][-1]
    pairs, counts = np.unique(points * data.n_classes + data.labels, return_counts=True)
    commonest = pd.Series(counts).groupby(pairs // data.n_classes).max().to_numpy()
    weights = weights * np.minimum(1, cap * (1 + np.bincount(points) - commonest) / totals)[points]
    return weights * (_effective(weights) / weights.sum())


def _effective(weights: Floats) -> float:
    return float(weights.sum() ** 2 / np.square(weights).sum())
