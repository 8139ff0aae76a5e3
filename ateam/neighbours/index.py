"""Exact nearest neighbours under the project's distance, with no N x N matrix.

The reference rows are sorted into the leaves of a k-d tree: BLOCK rows to a leaf, and BLOCK leaves
to a branch. `searching` walks it.
"""

from functools import partial

import numpy as np

from ateam.compiled.simd import BLOCK, aligned
from ateam.dataset import Flags, Ints, Rows, Singles
from ateam.neighbours.hvdm import Embedding
from ateam.neighbours.searching import PART, Boxes, Index, Neighbours, search_each, sketch
from ateam.system.threads import side_by_side

_QUERIES_AT_ONCE = 1000
_SAMPLED = 32  # rows that tell along which feature a box is widest


def nearest(
    queries: Embedding, references: Embedding, k: int, skip_self: bool = False
) -> Neighbours:
    """The k nearest references of each query. With `skip_self`, the two are the same rows."""
    index, n_queries = build_index(references, k), queries.features.shape[1]
    found = Neighbours.sized(n_queries, k)
    # In the order of the leaves, a search finds in the cache what the last one read.
    order = index.rows[:n_queries] if skip_self else np.arange(n_queries, dtype=np.int32)
    search_on_cores(queries, order, index, skip_self, found)
    return found


def enemy_distances(embedding: Embedding, labels: Ints, among: Flags, asked: Flags) -> Singles:
    """From each `asked` row `among` some, the squared distance to the nearest of another class."""
    # Each class gets leaves of its own, so that a search passes over its friends at no cost.
    classes = [np.flatnonzero(among & (labels == label)) for label in np.unique(labels[among])]
    for rows in classes:
        _sort_into_leaves(embedding.features, rows)
    found = Neighbours.sized(len(labels), 1)
    if len(classes) > 1:
        index = _index_leaves(embedding, 1, np.hstack([own[_padded(len(own))] for own in classes]))
        leaf_labels = labels[index.rows[::BLOCK]]
        for rows in classes:
            enemies = index._replace(live=index.live * (leaf_labels != labels[rows[0]]))
            search_on_cores(embedding, rows[asked[rows]].astype(np.int32), enemies, False, found)
    return found.distances[:, 0]


def search_on_cores(
    queries: Embedding, order: Ints, index: Index, skip_self: bool, found: Neighbours
) -> None:
    """`search_each`, with a long list of queries shared among the cores."""

    def search(part: Ints) -> None:
        search_each(queries, part, _with_own_scratch(index), skip_self, found)

    parts = np.array_split(order, len(order) // _QUERIES_AT_ONCE + 1)
    side_by_side(*(partial(search, part) for part in parts))


def _with_own_scratch(index: Index) -> Index:
    boxes = {name: getattr(index, name) for name in ("leaves", "branches")}
    return index._replace(
        **{name: box._replace(bounds=box.bounds.copy()) for name, box in boxes.items()},
        **{
            name: getattr(index, name).copy()
            for name in ("point", "point_sketch", "buffer", "keys")
        },
    )


def build_index(embedding: Embedding, k: int, rows: Rows | None = None) -> Index:
    """An index of the given rows, by default all, for searches of up to k neighbours."""
    order = np.arange(embedding.features.shape[1]) if rows is None else rows.copy()
    _sort_into_leaves(embedding.features, order)
    return _index_leaves(embedding, k, order)


def leaf_order(embedding: Embedding) -> Ints:
    """All rows, so that those which are near each other mostly stand together."""
    order = np.arange(embedding.features.shape[1])
    _sort_into_leaves(embedding.features, order)
    return order.astype(np.int32)


def _index_leaves(embedding: Embedding, k: int, order: Rows) -> Index:
    places = _padded(len(order))
    points = embedding.features.T[order[places]]
    features = _in_blocks(points, BLOCK)
    leaves = _enclose(features, features)
    return Index(
        features=_in_blocks(points, PART),
        sketches=_in_blocks(sketch(points), BLOCK),
        rows=order[places].astype(np.int32),
        live=np.packbits(np.arange(len(places)) < len(order), bitorder="little").view("<i8"),
        leaves=leaves,
        branches=_enclose(leaves.lows, leaves.highs),
        gap_costs=embedding.gap_costs,
        has_gaps=bool(np.isnan(leaves.lows).any()),
        point=np.empty(len(embedding.features), np.float32),
        point_sketch=np.empty(len(embedding.features), np.int16),
        buffer=np.empty(PART, np.float32),
        keys=np.empty(k, np.int64),
    )


def _sort_into_leaves(features: Singles, rows: Rows) -> None:
    """Halve the rows along their widest feature, again and again, at the edges of blocks."""
    waiting = [rows] if len(features) else []
    while waiting:
        part = waiting.pop()
        if len(part) > BLOCK:
            sample = features[:, part[:: len(part) // _SAMPLED]]
            sample[np.isnan(sample)] = 0
            sample -= sample.sum(axis=1, keepdims=True) / sample.shape[1]
            widest = (sample * sample).sum(axis=1).argmax()
            unit = BLOCK * BLOCK if len(part) > BLOCK * BLOCK else BLOCK
            middle = (len(part) // unit + 1) // 2 * unit
            part[:] = part[features[widest, part].argpartition(middle)]
            waiting += [part[:middle], part[middle:]]


def _padded(count: int) -> Rows:
    """The numbers below `count`, with the last repeated to fill a block."""
    return np.arange(count + -count % BLOCK).clip(max=count - 1)


def _in_blocks(points: np.ndarray, width: int) -> np.ndarray:
    """(points, features) as (blocks, features, width)."""
    n_blocks, n_features = len(points) // width, points.shape[1]
    blocks = aligned(points.nbytes // 8).view(points.dtype).reshape(n_blocks, n_features, width)
    blocks[:] = points.reshape(n_blocks, width, n_features).transpose(0, 2, 1)
    return blocks


def _enclose(lows: Singles, highs: Singles) -> Boxes:
    """A box around each block."""
    places = _padded(len(lows))
    return Boxes(
        _in_blocks(lows.min(axis=2)[places], BLOCK),
        _in_blocks(highs.max(axis=2)[places], BLOCK),
        np.empty(len(places), np.float32),
    )
