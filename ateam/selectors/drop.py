"""Wilson and Martinez's DROP3 and DROP4: a noise pass, and then DROP2.

Every row of the table, dropped or not, lists its k + 1 nearest kept rows, and is an *associate* of
each. DROP2 drops a row if at least as many of its associates are classified rightly without it.
It visits first the rows that are farthest from an enemy that survived the noise pass.
"""

from typing import NamedTuple

import numpy as np

from ateam.compiled.jit import kernel, step
from ateam.dataset import Flags, Ints, Rows
from ateam.neighbours.hvdm import Embedding
from ateam.neighbours.index import (
    Index,
    Neighbours,
    build_index,
    commonest_class,
    nearest_outside,
    search,
)
from ateam.selectors.edited import enn

_SPARES = 12  # further neighbours on each list, so that few drops need a new search
_KEPT, _DROPPED = 0, 1


class _Graph(NamedTuple):
    """Row r has the k + 1 links from r * (k + 1) on. Each is in the chain of a row that r lists."""

    embedding: Embedding
    labels: Ints
    k: int
    leaves: Index
    states: Ints
    lists: Neighbours  # The first k + 1 are kept rows; the spares may have been dropped since.
    first_links: Ints  # (rows,): the start of each row's chain of associates, or -1
    next_links: Ints  # (rows * (k + 1),)


def drop3(embedding: Embedding, labels: Ints, k: int) -> Flags:
    """The noise pass is ENN."""
    return _drop2(_link(embedding, labels, k, enn(embedding, labels, k)))


def drop4(embedding: Embedding, labels: Ints, k: int) -> Flags:
    """The noise pass drops a misclassified row only if its associates do as well without it."""
    graph = _link(embedding, labels, k, np.ones(len(labels), bool))
    _drop_each(graph, np.arange(len(labels)), True)
    return _drop2(graph)


def _link(embedding: Embedding, labels: Ints, k: int, kept: Flags) -> _Graph:
    index = build_index(embedding, np.flatnonzero(kept))
    lists = nearest_outside(
        embedding, index, k + 1 + _SPARES, np.arange(len(labels), dtype=np.int32)
    )
    states = np.where(kept, _KEPT, _DROPPED).astype(np.int32)
    chains = (np.full(len(labels) * size, -1, np.int32) for size in (1, k + 1))
    graph = _Graph(embedding, labels, k, index, states, lists, *chains)
    _chain_associates(graph)
    return graph


def _drop2(graph: _Graph) -> Flags:
    rows = np.flatnonzero(graph.states == _KEPT)
    enemies = nearest_outside(graph.embedding, build_index(graph.embedding, rows), 1, graph.labels)
    _drop_each(graph, rows[np.argsort(-enemies.distances[rows, 0], kind="stable")], False)
    return graph.states == _KEPT


@kernel
def _chain_associates(graph: _Graph) -> None:
    for link in range(len(graph.next_links)):
        row, place = divmod(link, graph.k + 1)
        _attach(graph, link, graph.lists.rows[row, place])


@kernel
def _drop_each(graph: _Graph, rows: Rows, noise_only: bool) -> None:
    for row in rows:
        if noise_only and _is_right(graph, row, -1):
            continue
        if _gain_without(graph, row) >= 0:
            graph.states[row] = _DROPPED
            link = graph.first_links[row]
            while link >= 0:
                following = graph.next_links[link]
                _attach(graph, link, _next_neighbour(graph, link // (graph.k + 1)))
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
def _next_neighbour(graph: _Graph, row: int) -> int:
    """Clear a row's list of dropped rows, and return its new neighbour k + 1, or -1."""
    listed, count = graph.lists.rows[row], 0
    for i in range(len(listed)):
        other, listed[i] = listed[i], -1
        if other >= 0 and graph.states[other] == _KEPT:
            listed[count] = other
            count += 1
    if count <= graph.k:
        state, graph.states[row] = graph.states[row], _DROPPED  # so that it cannot find itself
        search(graph.embedding, row, graph.leaves, graph.states, _DROPPED, graph.lists)
        graph.states[row] = state
    return listed[graph.k]
