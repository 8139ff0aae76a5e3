"""How much each training row counts."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ateam.dataset import Dataset, Floats, Rows
from ateam.sampling import ranks_in_groups, unit_weight

_EFFECTIVE_SHARE = 0.25  # of the distinct rows, below which the effective sample size may not fall
_HALVINGS = 20  # of the range of caps, on a logarithmic scale


class Evidence(NamedTuple):
    rows: Rows  # all, but for copies that trimming has made needless
    weights: Floats  # in the loss: 1 each if they are equal, and less the more uneven they are
    importance: Floats  # the given weight of all that each stands for


def evidence(data: Dataset, importance: Floats) -> Evidence:
    """The rows that count, and how much.

    Rows with equal features are one point, as heavy as they are together. The heaviest points are
    trimmed to a cap, so that a few of them do not outweigh the table. A point may hold the cap once
    more for each row whose class is not its commonest, since such rows are no mere copies. Trimming
    keeps the classes' shares within each point, and spares a weight that a whole class has.
    """
    frame = pd.DataFrame(data.values + 0.0)
    points = pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0]
    weights = importance / importance.max()
    typical = pd.Series(weights).groupby(data.labels).transform("median").to_numpy()
    totals = np.bincount(points, weights / (typical if data.targets is None else 1))
    cap, high = totals.min(), totals.max()
    for _ in range(_HALVINGS):
        middle = np.sqrt(cap * high)
        enough = _effective(totals.clip(max=middle)) >= _EFFECTIVE_SHARE * len(totals)
        cap, high = (middle, high) if enough else (cap, middle)
    keys = points * data.n_classes + data.labels
    pairs, copies, counts = np.unique(keys, return_inverse=True, return_counts=True)
    commonest = pd.Series(counts).groupby(pairs // data.n_classes).max().to_numpy()
    shares = np.minimum(1, high * (1 + np.bincount(points) - commonest) / totals)[points]
    rows = np.flatnonzero(ranks_in_groups(copies) < counts[copies] * shares)
    given, kept = np.bincount(copies, weights), np.bincount(copies[rows], weights[rows])
    importance = (weights * (given / kept)[copies])[rows]
    weights = importance * shares[rows]
    return Evidence(
        rows,
        weights * (_effective(weights) / len(rows) / unit_weight(data.labels[rows], weights)),
        importance,
    )


def _effective(weights: Floats) -> float:
    return float(weights.sum() ** 2 / np.square(weights).sum())
