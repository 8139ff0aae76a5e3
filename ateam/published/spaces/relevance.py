"""How much each column, taken alone, tells of the class."""

import numpy as np

from ateam.dataset import Dataset, Floats, Rows
from ateam.published.spaces.basis import MAX_INDICATORS

SAMPLED_ROWS = 4000  # that are enough to measure the columns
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


def useful_columns(data: Dataset, most: int, rng: np.random.Generator) -> Rows:
    """In order, at least one and at most `most` columns: those that tell most of the class.

    A column of many small categories all but names the rows, so a model would use it to learn them
    by heart. It is left out if it tells nothing.
    """
    columns = np.arange(len(data.arity))
    thin = columns[data.arity > max(MAX_INDICATORS, len(data.labels) / _FEW_ROWS)]
    columns = np.setdiff1d(columns, thin[relevance(data.take_columns(thin)) == 0])
    if len(columns) > most:
        scores = relevance(data.take(rng.permutation(len(data.labels))[:SAMPLED_ROWS]))[columns]
        columns = np.sort(columns[np.argsort(-scores, kind="stable")[:most]])
    return columns if len(columns) else np.arange(1)
