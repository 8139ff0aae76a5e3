"""How much each column, taken alone, tells of the class."""

import numpy as np

from ateam.dataset import Dataset, Floats

_BINS = 8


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
