"""Exact nearest neighbours under the project's distance, with no N x N matrix.

The reference rows are sorted into the leaves of a k-d tree, and a search skips each leaf whose
bounding box is too far away. With many columns it skips few, and is then a plain vectorised scan.
"""

from typing import NamedTuple

import numpy as np

from ateam.compiled.jit import kernel, step
from ateam.dataset import Dataset, Floats, Ints, Rows, Singles
from ateam.neighbours.hvdm import Embedding, Hvdm, distances_to_span, embed, fit_hvdm

_LEAF = 256
_SLACK = 0.999  # A bound is summed in another order than a distance, so it may round higher.


class Neighbours(NamedTuple):
    """Each query's neighbours, nearest first. Among equals the lower row comes first."""

    rows: Ints  # (queries, k), padded with -1 where there are fewer than k
    distances: Singles  # (queries, k), squared; infinite at the padding


class Index(NamedTuple):
    """Reference rows in leaves, with the buffers of one search at a time."""

    embedding: Embedding  # leaf after leaf
    rows: Ints  # the row at each place of `embedding`
    lows: Singles  # (features, leaves); NaN where the leaf has a gap
    highs: Singles
    bounds: Singles  # (leaves,)
    buffer: Singles  # (_LEAF,)


def nearest(
    queries: Embedding, references: Embedding, k: int, skip_self: bool = False
) -> Neighbours:
    """The k nearest references of each query. With `skip_self`, query i ignores reference i."""
    groups = np.arange(references.features.shape[1], dtype=np.int32)
    if skip_self:
        return nearest_outside(queries, build_index(references), k, groups)
    own = np.full(queries.features.shape[1], -1, np.int32)
    return _nearest(queries, build_index(references), k, own, groups)


def nearest_outside(embedding: Embedding, index: Index, k: int, groups: Ints) -> Neighbours:
    """For each row of `embedding`, the k nearest of its indexed rows that are in another group."""
    return _nearest(embedding, index, k, groups, groups)


def build_index(embedding: Embedding, rows: Rows | None = None) -> Index:
    """An index of the given rows of an embedding, by default all."""
    order = np.arange(embedding.features.shape[1]) if rows is None else rows.copy()
    waiting = [order] if len(embedding.features) else []
    while waiting:
        part = waiting.pop()
        if len(part) > _LEAF:
            sample = embedding.features[:, part[:: len(part) // 64]]
            widest = np.where(np.isnan(sample), 0, sample).var(axis=1).argmax()
            middle = (len(part) // _LEAF + 1) // 2 * _LEAF
            part[:] = part[np.argpartition(embedding.features[widest, part], middle)]
            waiting += [part[:middle], part[middle:]]
    leaves, starts = embedding.take(order), np.arange(0, len(order), _LEAF)
    lows, highs = (
        end.reduceat(leaves.features, starts, axis=1) for end in (np.minimum, np.maximum)
    )
    buffers = np.empty(len(starts), np.float32), np.empty(_LEAF, np.float32)
    return Index(leaves, order.astype(np.int32), lows, highs, *buffers)


def knn_predict(train: Dataset, values: Floats, k: int = 1, hvdm: Hvdm | None = None) -> Ints:
    """The class that most of each row's k nearest training rows have.

    A tied vote goes to the class of the nearest among them. The HVDM defaults to `train`'s own.
    """
    hvdm = fit_hvdm(train) if hvdm is None else hvdm
    found = nearest(embed(hvdm, values), embed(hvdm, train.values), k)
    return commonest_classes(found.rows, train.labels)


def commonest_classes(neighbours: Ints, labels: Ints) -> Ints:
    """The `commonest_class` of each row of `neighbours` (queries, k)."""
    out = np.empty(len(neighbours), np.int32)
    _commonest_classes(neighbours, labels, out)
    return out


@step
def commonest_class(neighbours: Ints, labels: Ints, k: int, ignored: int) -> int:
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


@step
def search(
    queries: Embedding, query: int, index: Index, groups: Ints, barred: int, found: Neighbours
) -> None:
    """Fill one query's line of `found` with the nearest rows whose group is not `barred`."""
    rows, distances = found.rows[query], found.distances[query]
    for i in range(len(rows)):
        rows[i], distances[i] = -1, np.inf
    bounds, buffer = index.bounds, index.buffer
    closest = _bound_leaves(queries, query, index)
    for turn in range(len(bounds)):
        # Leaves with nearby numbers lie nearby, so go outwards from the closest, side by side.
        leaf = closest + (turn + 1) // 2 if turn % 2 else closest - turn // 2
        leaf += len(bounds) * ((leaf < 0) - (leaf >= len(bounds)))
        reach = distances[-1]
        if bounds[leaf] * _SLACK > reach:
            continue
        members = index.rows[leaf * _LEAF : (leaf + 1) * _LEAF]
        distances_to_span(queries, query, index.embedding, leaf * _LEAF, len(members), buffer)
        if _any_within(buffer[: len(members)], reach):
            for i, row in enumerate(members):
                if buffer[i] <= distances[-1] and groups[row] != barred:
                    offer(rows, distances, row, buffer[i])


@step
def _any_within(distances: Singles, reach: float) -> bool:
    hit = False
    for i in range(len(distances)):  # With no early exit this is vectorised.
        hit |= distances[i] <= reach
    return hit


@step
def _bound_leaves(queries: Embedding, query: int, index: Index) -> int:
    """Find the least distance that each leaf's rows can have, and return the closest leaf."""
    bounds, zero = index.bounds, np.float32(0)
    for leaf in range(len(bounds)):
        bounds[leaf] = 0
    for f, gap_cost in enumerate(queries.gap_costs):
        x, lows, highs = queries.features[f, query], index.lows[f], index.highs[f]
        floor = gap_cost if np.isnan(x) else zero
        for leaf in range(len(bounds)):
            below, above = lows[leaf] - x, x - highs[leaf]
            outside = below if below > above else above
            bounds[leaf] += outside * outside if outside > zero else floor
    closest = 0
    for leaf in range(len(bounds)):
        if bounds[leaf] < bounds[closest]:
            closest = leaf
    return closest


def _nearest(queries: Embedding, index: Index, k: int, barred: Ints, groups: Ints) -> Neighbours:
    found = Neighbours(np.empty((len(barred), k), np.int32), np.empty((len(barred), k), np.float32))
    _search_all(queries, index, groups, barred, found)
    return found


@kernel
def _search_all(
    queries: Embedding, index: Index, groups: Ints, barred: Ints, found: Neighbours
) -> None:
    for query in range(len(barred)):
        search(queries, query, index, groups, barred[query], found)


@kernel
def _commonest_classes(neighbours: Ints, labels: Ints, out: Ints) -> None:
    for query in range(len(out)):
        out[query] = commonest_class(neighbours[query], labels, neighbours.shape[1], -1)
