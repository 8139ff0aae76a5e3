"""Exact nearest neighbours under the project's distance, with no N x N matrix."""

from typing import NamedTuple

import numpy as np

from ateam.dataset import Dataset, Floats, Ints
from ateam.distance import Layout, Metric, Singles, distances_from, fit_metric, lay_out
from ateam.jit import kernel, step


class Neighbours(NamedTuple):
    """Each query's neighbours, nearest first. Among equals the lower row comes first."""

    rows: Ints  # (queries, k), padded with -1 where there are fewer than k
    distances: Singles  # (queries, k), squared; infinite at the padding


def nearest(queries: Layout, references: Layout, k: int, skip_self: bool = False) -> Neighbours:
    """The k nearest references of each query. With `skip_self`, query i ignores reference i."""
    shape = (queries.features.shape[1], k)
    found = Neighbours(np.full(shape, -1, np.int32), np.full(shape, np.inf, np.float32))
    _search(queries, references, skip_self, found, np.empty(references.features.shape[1], "f4"))
    return found


def knn_predict(train: Dataset, values: Floats, k: int = 1, metric: Metric | None = None) -> Ints:
    """The class that most of each row's k nearest training rows have.

    A tied vote goes to the class of the nearest among them. The metric defaults to `train`'s own.
    """
    metric = fit_metric(train) if metric is None else metric
    found = nearest(lay_out(metric, values), lay_out(metric, train.values), k)
    return vote_all(found.rows, train.labels)


def vote_all(neighbours: Ints, labels: Ints) -> Ints:
    """The `vote` of each row of `neighbours` (queries, k)."""
    out = np.empty(len(neighbours), np.int32)
    _vote_all(neighbours, labels, out)
    return out


@step
def vote(neighbours: Ints, labels: Ints, k: int, ignored: int) -> int:
    """The commonest class among the first k neighbours other than `ignored`, or -1 with none."""
    stop = min(k, len(neighbours))
    for i in range(stop):
        if neighbours[i] == ignored:
            stop = min(k + 1, len(neighbours))
    best, most = -1, 0
    for i in range(stop):
        if neighbours[i] >= 0 and neighbours[i] != ignored:
            label, count = labels[neighbours[i]], 0
            for other in neighbours[i:stop]:
                count += other >= 0 and other != ignored and labels[other] == label
            if count > most:
                best, most = label, count
    return best


@step
def offer(rows: Ints, distances: Singles, row: int, distance: float) -> None:
    """Put a row into a sorted list of neighbours, if it is near enough."""
    i = len(rows)
    while i and (
        distance < distances[i - 1] or (distance == distances[i - 1] and row < rows[i - 1])
    ):
        i -= 1
        if i + 1 < len(rows):
            rows[i + 1], distances[i + 1] = rows[i], distances[i]
    if i < len(rows):
        rows[i], distances[i] = row, distance


@kernel
def _search(
    queries: Layout, references: Layout, skip_self: bool, found: Neighbours, buffer: Singles
) -> None:
    for query in range(len(found.rows)):
        distances_from(queries, query, references, buffer)
        rows, distances = found.rows[query], found.distances[query]
        for row in range(len(buffer)):
            if buffer[row] < distances[-1] and not (skip_self and row == query):
                offer(rows, distances, row, buffer[row])


@kernel
def _vote_all(neighbours: Ints, labels: Ints, out: Ints) -> None:
    for query in range(len(out)):
        out[query] = vote(neighbours[query], labels, neighbours.shape[1], -1)
