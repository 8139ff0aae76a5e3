"""Wilson and Martinez's DROP3 and DROP4: a noise pass, and then DROP2.

Every row of the table, dropped or not, lists its k + 1 nearest kept rows, and is an *associate* of
each. DROP2 drops a row if at least as many of its associates are classified rightly without it.
It visits first the rows that are farthest from an enemy that survived the noise pass.
"""

from typing import NamedTuple

import numpy as np

from ateam.compiled.jit import kernel, step
from ateam.dataset import Flags, Ints, Rows, Singles
from ateam.neighbours.hvdm import Embedding
from ateam.neighbours.index import (
    build_index,
    enemy_distances,
    leaf_order,
    nearest,
    search_on_cores,
)
from ateam.neighbours.searching import Index, Neighbours, search
from ateam.neighbours.voting import commonest_class, commonest_classes

_SPARES = 14  # further neighbours on each list, so that few drops need a new search
_FREE = 4  # places on a list, below which a search would add too little to it
_MOST_ROUNDS, _ROUND_ROWS = 48, 2000  # of DROP2. Between rounds, the index and lists are renewed.


class _Graph(NamedTuple):
    """Row r has the k + 1 links from r * (k + 1) on. Each is in the chain of a row that r lists."""

    embedding: Embedding
    labels: Ints
    k: int
    kept: Flags
    lists: Neighbours  # The first k + 1 are kept rows; the spares may have been dropped since.
    first_links: Ints  # (rows,): the start of each row's chain of associates, or -1
    next_links: Ints  # (rows * (k + 1),)
    kept_index: Index
    places: Ints  # (rows,): where each kept row stands in the index


def drop3(embedding: Embedding, labels: Ints, k: int) -> Flags:
    """The noise pass is ENN."""
    lists = nearest(embedding, embedding, k + 1 + _SPARES, skip_self=True)
    kept = commonest_classes(lists.rows[:, :k].copy(), labels) == labels
    return _drop2(_link(embedding, labels, k, kept, lists))


def drop4(embedding: Embedding, labels: Ints, k: int) -> Flags:
    """The noise pass drops a misclassified row only if its associates do as well without it."""
    lists = nearest(embedding, embedding, k + 1 + _SPARES, skip_self=True)
    graph = _link(embedding, labels, k, np.ones(len(labels), bool), lists)
    _drop_each(graph, np.arange(len(labels)), True)
    return _drop2(graph)


def _link(embedding: Embedding, labels: Ints, k: int, kept: Flags, lists: Neighbours) -> _Graph:
    first_links, next_links = (np.full(len(labels) * size, -1, np.int32) for size in (1, k + 1))
    index, places = _index_kept(embedding, kept, lists)
    graph = _Graph(embedding, labels, k, kept, lists, first_links, next_links, index, places)
    _chain_associates(graph)
    return graph


def _index_kept(embedding: Embedding, kept: Flags, lists: Neighbours) -> tuple[Index, Ints]:
    rows, places = np.flatnonzero(kept), np.empty(len(kept), np.int32)
    index = build_index(embedding, lists.rows.shape[1], rows)
    places[index.rows[: len(rows)]] = np.arange(len(rows))
    return index, places


def _drop2(graph: _Graph) -> Flags:
    rows = np.flatnonzero(graph.kept)
    rows = rows[np.argsort(-_enemy_distances(graph)[rows], kind="stable")]
    nearby = leaf_order(graph.embedding)
    for visited in np.array_split(rows, min(_MOST_ROUNDS, 1 + len(rows) // _ROUND_ROWS)):
        if np.count_nonzero(graph.kept) < 0.7 * len(graph.kept_index.rows):
            index, places = _index_kept(graph.embedding, graph.kept, graph.lists)
            graph = graph._replace(kept_index=index, places=places)
        _refill_lists(graph, visited, nearby)
        _drop_each(graph, visited, False)
    return graph.kept


def _refill_lists(graph: _Graph, visited: Rows, nearby: Ints) -> None:
    """Search anew for the rows whose lists the next visits may use up.

    That changes no row's nearest. It is quicker than a search at the moment of need, since it takes
    all cores, and rows that are `nearby` in turn.
    """
    staying, low = graph.kept.copy(), np.empty(len(nearby), np.bool_)
    staying[visited] = False
    _find_low_lists(graph, staying, low)
    search_on_cores(graph.embedding, nearby[low[nearby]], graph.kept_index, True, graph.lists)


@kernel
def _find_low_lists(graph: _Graph, staying: Flags, low: Flags) -> None:
    for row in range(len(low)):
        lasting = free = 0
        for other in graph.lists.rows[row]:
            free += other < 0
            lasting += (other >= 0) & staying[other]
        low[row] = lasting <= graph.k and free >= _FREE


def _enemy_distances(graph: _Graph) -> Singles:
    """From each kept row to its nearest kept enemy. A row that lists one needs no search."""
    (listed, distances), labels = graph.lists, graph.labels
    enemies = (listed >= 0) & graph.kept[listed] & (labels[listed] != labels[:, None])
    known = distances.min(axis=1, where=enemies, initial=np.inf)
    found = enemy_distances(graph.embedding, labels, graph.kept, np.isinf(known))
    return np.minimum(known, found)


@kernel
def _chain_associates(graph: _Graph) -> None:
    for row in range(len(graph.kept)):
        _renew_list(graph, row)
        for place in range(graph.k + 1):
            _attach(graph, row * (graph.k + 1) + place, graph.lists.rows[row, place])


@kernel
def _drop_each(graph: _Graph, rows: Rows, noise_only: bool) -> None:
    for row in rows:
        if noise_only and _is_right(graph, row, -1):
            continue
        if _gain_without(graph, row) >= 0:
            graph.kept[row] = False
            graph.kept_index.live[graph.places[row] >> 6] &= ~(1 << (graph.places[row] & 63))
            link = graph.first_links[row]
            while link >= 0:
                associate, following = link // (graph.k + 1), graph.next_links[link]
                _renew_list(graph, associate)
                _attach(graph, link, graph.lists.rows[associate, graph.k])
                link = following


@step
def _is_right(graph: _Graph, row: int, ignored: int) -> bool:
    return (
        commonest_class(graph.lists.rows[row], graph.labels, graph.k, ignored) == graph.labels[row]
    )


@step
def _gain_without(graph: _Graph, row: int) -> int:
    gain, link = 0, graph.first_links[row]
    while link >= 0:
        associate = link // (graph.k + 1)
        gain += _is_right(graph, associate, row) - _is_right(graph, associate, -1)
        link = graph.next_links[link]
    return gain


@step
def _attach(graph: _Graph, link: int, row: int) -> None:
    if row >= 0:
        graph.next_links[link] = graph.first_links[row]
        graph.first_links[row] = link


@step
def _renew_list(graph: _Graph, row: int) -> None:
    """Clear a row's list of dropped rows, and search anew if that leaves fewer than k + 1."""
    listed, distances, count = graph.lists.rows[row], graph.lists.distances[row], 0
    for i in range(len(listed)):
        other, listed[i] = listed[i], -1
        if other >= 0 and graph.kept[other]:
            listed[count], distances[count] = other, distances[i]
            count += 1
    if count <= graph.k:
        search(graph.embedding, row, graph.kept_index, row, graph.lists)
