"""How much each column, taken alone, tells of the class."""

import numpy as np

from ateam.dataset import Dataset, Floats
from ateam.spaces.basis import MAX_INDICATORS

_BINS = 8
_FEW_ROWS = 10  # in a category, on average. With more, a column may still matter beside another.


def relevance(data: Dataset) -> Floats:
    """Each column's chi-squared with the class, less what chance would give. Gaps are a value."""
    n_rows = len(data.labels)
    classes, labels = np.unique(data.labels, return_inverse=True)
    shares, scores = np.bincount(labels) / n_rows, np.zeros(len(data.arity))
    for column, cells in enumerate(data.values.T):
        if data.arity[column] == 0:
            cells = np.searchsorted(np.sort(cells)[:: -(-n_rows // _BINS)], cells)
        values, bins = np.unique(cells, return_inverse=True)
        pairs, counts = np.unique(bins * len(classes) + labels, return_counts=True)
        expected = np.bincount(bins)[pairs // len(classes)] * shares[pairs % len(classes)]
        chance = (len(values) - 1) * (len(classes) - 1)
        scores[column] = (counts**2 / expected).sum() - n_rows - chance - 2 * np.sqrt(2 * chance)
    return np.maximum(scores, 0)


def without_chance_columns(data: Dataset) -> Dataset:
    """The table with gaps in each column of many small categories that tell nothing of the class.

    Such a column all but names the rows, so a model would use it to learn them by heart.
    """
    thin = np.flatnonzero(data.arity > max(MAX_INDICATORS, len(data.labels) / _FEW_ROWS))
    idle = thin[relevance(data._replace(values=data.values[:, thin], arity=data.arity[thin])) == 0]
    if len(idle) == 0:
        return data
    return data._replace(
        values=np.where(np.isin(np.arange(len(data.arity)), idle), np.nan, data.values)
    )
