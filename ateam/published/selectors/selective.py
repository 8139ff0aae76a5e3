"""The selective nearest neighbour rule of Ritter and others.

A row is *covered* by itself, and by each row of its class that is nearer to it than its nearest
enemy. The rule asks for the fewest rows that cover all, which can take exponential time. A class
of up to `EXACT_ROWS` rows is solved exactly, within a fixed budget of branches. Otherwise the row
that covers the most is taken again and again, and rows that turn out needless are dropped.
"""

from typing import NamedTuple

import numpy as np

from ateam.compiled.jit import kernel, step
from ateam.dataset import Flags, Ints, Singles
from ateam.neighbours.hvdm import Embedding, distances_from, squared_distances
from ateam.neighbours.index import enemy_distances

EXACT_ROWS = 200
_MAX_BRANCHES = 100


class _Cover(NamedTuple):
    embedding: Embedding  # of one class
    radii: Singles  # each row's squared distance to its nearest enemy
    gains: Ints  # how many uncovered rows each row would cover
    covers: Ints  # how many kept rows cover each row
    picks: Ints  # the kept rows, in the order of their choice
    distances: Singles  # from the row in hand
    spare: Singles


def snn(embedding: Embedding, labels: Ints, k: int) -> Flags:
    """The rule is about the one nearest neighbour, so `k` plays no part."""
    everyone = np.ones(len(labels), bool)
    radii = enemy_distances(embedding, labels, everyone, everyone)
    kept = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        own = embedding.take(rows)
        exact = _exact_cover(own, radii[rows]) if len(rows) <= EXACT_ROWS else None
        kept[rows] = _greedy_cover(own, radii[rows]) if exact is None else exact
    return kept


def _exact_cover(embedding: Embedding, radii: Singles) -> Flags | None:
    from scipy.optimize import milp  # slow to import, and only this needs it

    covered_by = (squared_distances(embedding, embedding) < radii[:, None]) | np.eye(
        len(radii), dtype=bool
    )
    result = milp(
        np.ones(len(radii)),
        integrality=1,
        bounds=(0, 1),
        constraints=(covered_by, 1, np.inf),
        options={"node_limit": _MAX_BRANCHES},
    )
    return result.x > 0.5 if result.success else None


def _greedy_cover(embedding: Embedding, radii: Singles) -> Flags:
    gains, covers, picks = np.zeros((3, len(radii)), np.int32)
    distances, spare = np.empty((2, len(radii)), np.float32)
    kept = np.zeros(len(radii), bool)
    _cover(_Cover(embedding, radii, gains, covers, picks, distances, spare), kept)
    return kept


@kernel
def _cover(cover: _Cover, kept: Flags) -> None:
    for row in range(len(kept)):
        _change_gains(cover, row, 1)
    n_picks, best = 0, _most_gainful(cover.gains)
    while cover.gains[best]:
        cover.picks[n_picks] = best
        n_picks += 1
        _measure(cover.embedding, best, cover.distances)
        for row in range(len(kept)):
            if cover.distances[row] < cover.radii[row]:
                if not cover.covers[row]:
                    _change_gains(cover, row, -1)
                cover.covers[row] += 1
        best = _most_gainful(cover.gains)
    for pick in cover.picks[:n_picks]:
        kept[pick] = not _drop_if_needless(cover, pick)


@step
def _measure(embedding: Embedding, row: int, out: Singles) -> None:
    distances_from(embedding, row, embedding, out)
    out[row] = -1  # A row covers itself, even with gaps or with an enemy on the same spot.


@step
def _change_gains(cover: _Cover, row: int, change: int) -> None:
    """Add to the gain of each row that covers `row`."""
    gains, distances, radius = cover.gains, cover.spare, cover.radii[row]
    _measure(cover.embedding, row, distances)
    for other in range(len(gains)):
        gains[other] += change * (distances[other] < radius)


@step
def _most_gainful(gains: Ints) -> int:
    best, most = 0, 0
    for row in range(len(gains)):
        if gains[row] > most:
            best, most = row, gains[row]
    return best


@step
def _drop_if_needless(cover: _Cover, pick: int) -> bool:
    _measure(cover.embedding, pick, cover.distances)
    for row in range(len(cover.covers)):
        if cover.distances[row] < cover.radii[row] and cover.covers[row] == 1:
            return False
    for row in range(len(cover.covers)):
        cover.covers[row] -= cover.distances[row] < cover.radii[row]
    return True
