"""Clustering by the similarity coefficient. The rule is an interpretation of its description.

Each column is scaled to [0, 1] and rounded to a bit b. With column sums s over the whole table, a
row's coefficient is the sum of b * s, and rows of one class with equal coefficients form a
cluster. A category counts as its number, and a gap as the column's mean.
"""

from collections.abc import Iterator

import numpy as np

from ateam.dataset import Floats, Ints, Rows
from ateam.published.clustering.parts import ClusteringTask, split_up_to


def similarity_clusters(task: ClusteringTask) -> Iterator[Ints]:
    """To reach a count, clusters with neighbouring coefficients merge, or the largest split."""
    coefficients = np.zeros(len(task.dataset.labels), np.int64)
    for column in task.dataset.values.T:
        bits = _bits(column.copy())
        coefficients += bits * bits.sum()
    for rows, count in task.classes:
        _, clusters, sizes = np.unique(coefficients[rows], return_inverse=True, return_counts=True)
        if count is None:
            yield clusters.astype(np.int32)
        elif count <= len(sizes):
            yield _runs(sizes, count)[clusters]
        else:
            yield split_up_to(task.embedding.take(rows), clusters, count)


def _bits(cells: Floats) -> Rows:
    gaps = np.isnan(cells)
    if gaps.all():
        return np.zeros(len(cells), np.int64)
    known = cells[~gaps]
    middle = known.min() / 2 + known.max() / 2
    return (np.where(gaps, (known / len(known)).sum(), cells) > middle).astype(np.int64)


def _runs(sizes: Rows, count: int) -> Ints:
    """Number `count` runs of consecutive clusters, with about as many rows in each."""
    ends = sizes.cumsum()
    runs, start = np.empty(len(sizes), np.int32), 0
    for run in range(count):
        done, to_come = ends[start] - sizes[start], count - run
        last = int(np.searchsorted(ends, done + (ends[-1] - done) // to_come))
        stop = min(last, len(sizes) - to_come) + 1
        runs[start:stop], start = run, stop
    return runs
