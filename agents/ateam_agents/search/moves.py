"""Swaps for the searches to try, and individuals for them to start from."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ateam.compiled.jit import step
from ateam.compiled.pinning import brief_kernel
from ateam.dataset import Flags, Floats, Ints, Singles, Words
from ateam.neighbours.hvdm import Embedding, distances_to_span, embed
from ateam.protocol.jobs import Swaps
from ateam.sampling import required_first
from ateam_agents.search.evaluator import Evaluator

Generator = np.random.Generator

_NEIGHBOURS_SEEN = 64  # a random stretch of the group, of which the nearest row is taken
_SEEN_NEAR_ERRORS = 128


class _Pool(NamedTuple):
    """The candidates by class and group, shuffled within it: any stretch is a random sample."""

    order: Words  # (candidates,): the candidate at each place
    places: Words  # (candidates,): the inverse
    embedding: Embedding  # in that order
    class_spans: Words  # (classes, 2): the first place of each, and its size
    group_spans: Words
    groups: Ints  # (candidates,)
    strict: bool  # whether a candidate can take only the slot of its group
    individual: Ints  # the evaluator's, which changes as the search goes on
    chosen: Flags
    distances: Singles  # scratch


class _Targets(NamedTuple):
    """The scoring rows, at which swaps may be aimed."""

    embedding: Embedding
    labels: Ints
    weights: Ints  # 0 where no candidate has the row's class
    odds: Words  # scratch


class Moves:
    """Draws swaps for the individual that an evaluator holds."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._problem = problem = evaluator.problem
        self._selection = selection = evaluator.selection
        labels = problem.candidates.labels
        order = np.lexsort((np.random.default_rng(0).random(len(labels)), selection.groups, labels))
        self._pool = _Pool(
            order=order,
            places=np.argsort(order),
            embedding=embed(problem.hvdm, problem.candidates.values[order]),
            class_spans=_spans(labels[order], problem.candidates.n_classes),
            group_spans=_spans(selection.groups[order], len(selection.members)),
            groups=selection.groups,
            strict=bool(problem.strict),
            individual=selection.individual,
            chosen=selection.chosen,
            distances=np.empty(max(_NEIGHBOURS_SEEN, _SEEN_NEAR_ERRORS), np.float32),
        )
        self._by_row = np.argsort(problem.rows)

    def anywhere(self, rng: Generator, count: int) -> Swaps:
        """Random candidates in random slots."""
        swaps = np.empty((count, 2), np.int32)
        _draw_anywhere(self._pool, rng.random((count, 2)), swaps)
        return swaps

    def nearby(self, rng: Generator, count: int) -> Swaps:
        """Prototypes, each replaced by a near neighbour from its own group."""
        swaps = np.empty((count, 2), np.int32)
        _draw_nearby(self._pool, rng.random((count, 2)), swaps)
        return swaps

    def towards(self, rng: Generator, misses: np.ndarray, count: int) -> Swaps:
        """Candidates that are near misclassified rows, and of their class."""
        swaps, misses = np.empty((count, 2), np.int32), np.ascontiguousarray(misses, np.int64)
        if _draw_towards(self._pool, self._targets, misses, rng.random((count, 3)), swaps):
            return swaps
        return self.anywhere(rng, count)

    @cached_property
    def _targets(self) -> _Targets:
        problem, labels = self._problem, self._problem.scoring.labels
        weights = problem.weights * (self._pool.class_spans[labels, 1] > 0)
        embedding = embed(problem.hvdm, problem.scoring.values)
        return _Targets(embedding, labels, weights, np.empty(len(labels), np.int64))

    def first_individual(self, rng: Generator) -> Ints:
        """A random row of each cluster."""
        shuffled = rng.permutation(len(self._problem.rows))
        individual = np.empty(self._problem.size + 1, np.int32)  # The last is for cluster -1.
        individual[self._problem.clusters[shuffled]] = shuffled
        return individual[:-1]

    def find(self, rows: Ints) -> Ints:
        """The candidates that are the given training rows, or -1."""
        found = np.full(len(rows), -1, np.int32)
        self._find(rows, found)
        return found

    def _find(self, rows: Ints, found: Ints) -> int:
        rows = np.ascontiguousarray(rows, np.int32)
        return _find(self._problem.rows, self._by_row, self._selection.groups, rows, found)

    def repair(self, rng: Generator, rows: Ints) -> Ints:
        """An individual that keeps as many of the given training rows in their slots as it can."""
        size, groups = self._problem.size, self._selection.groups
        individual = self._selection.individual.copy()
        at_home = self._find(rows[:size], individual)
        if self._problem.strict:
            if at_home == size:
                return individual
            unfit = (individual < 0) | (groups[individual] != np.arange(size))
            return np.where(unfit, self.first_individual(rng), individual)
        kept, slots = np.unique(individual, return_index=True)
        floors, pinned = self._selection.floors, self._selection.pinned
        enough = (np.bincount(groups[kept], minlength=len(floors)) >= floors).all()
        if len(kept) == size and kept[0] >= 0 and enough and pinned[kept].sum() == pinned.sum():
            return individual
        fresh = self.first_individual(rng)
        # Rank the pinned rows, the old, then the fresh. Take each group's floor, and fill up.
        old = individual[np.sort(slots[kept >= 0])]
        offered = np.concatenate([self._problem.pinned, old, rng.permutation(fresh)])
        offered = offered[np.sort(np.unique(offered, return_index=True)[1])]
        return offered[np.sort(required_first(groups[offered], pinned[offered], floors)[:size])]


def _spans(groups: Ints, n_groups: int) -> Words:
    """Each group's first place and size, in an array in which equal groups are side by side."""
    spans = np.zeros((n_groups, 2), np.int64)
    present, first, sizes = np.unique(groups, return_index=True, return_counts=True)
    spans[present, 0], spans[present, 1] = first, sizes
    return spans


@brief_kernel
def _find(known: Ints, by_row: Words, groups: Ints, rows: Ints, found: Ints) -> int:
    """Find each row's candidate, or -1, and count those whose group has the number of their slot.

    `found` comes with guesses, which spare the search where they are right.
    """
    at_home = 0
    for slot in range(len(found)):
        if slot >= len(rows):
            found[slot] = -1
        elif found[slot] < 0 or known[found[slot]] != rows[slot]:
            at, span = 0, len(known)
            while span > 1:
                half = span >> 1
                at += half * (known[by_row[at + half]] <= rows[slot])
                span -= half
            found[slot] = by_row[at] if known[by_row[at]] == rows[slot] else -1
        at_home += found[slot] >= 0 and groups[found[slot]] == slot
    return at_home


# In these kernels, `draws` has a line of random numbers from 0 to 1 for each swap.


@brief_kernel
def _draw_anywhere(pool: _Pool, draws: Floats, swaps: Swaps) -> None:
    for turn in range(len(swaps)):
        candidate = int(draws[turn, 0] * len(pool.order))
        swaps[turn, 0], swaps[turn, 1] = _slot_for(pool, candidate, draws[turn, 1]), candidate


@brief_kernel
def _draw_nearby(pool: _Pool, draws: Floats, swaps: Swaps) -> None:
    for turn in range(len(swaps)):
        swaps[turn, 0] = slot = int(draws[turn, 0] * len(pool.individual))
        leaving = pool.individual[slot]
        stretch = _stretch(pool.group_spans[pool.groups[leaving]], _NEIGHBOURS_SEEN, draws[turn, 1])
        swaps[turn, 1] = _closest(pool, pool.embedding, pool.places[leaving], stretch)


@brief_kernel
def _draw_towards(
    pool: _Pool, targets: _Targets, misses: Words, draws: Floats, swaps: Swaps
) -> bool:
    """Aim at misses by their weight. Returns False if they have none."""
    total = 0
    for place in range(len(misses)):
        targets.odds[place] = total
        total += targets.weights[misses[place]]
    for turn in range(len(swaps) if total else 0):
        at, span, drawn = 0, len(misses), int(draws[turn, 0] * total)
        while span > 1:
            half = span >> 1
            at += half * (targets.odds[at + half] <= drawn)
            span -= half
        aim = misses[at]
        stretch = _stretch(pool.class_spans[targets.labels[aim]], _SEEN_NEAR_ERRORS, draws[turn, 1])
        swaps[turn, 1] = candidate = _closest(pool, targets.embedding, aim, stretch)
        swaps[turn, 0] = _slot_for(pool, candidate, draws[turn, 2])
    return total > 0


@step
def _slot_for(pool: _Pool, candidate: int, draw: float) -> int:
    """The candidate's cluster, or any slot if the problem is not strict."""
    return pool.groups[candidate] if pool.strict else int(draw * len(pool.individual))


@step
def _stretch(span: Words, most: int, draw: float) -> tuple[int, int]:
    """The start and length of a random stretch of a span, of at most half of it."""
    length = min(most, (span[1] + 1) // 2)
    return span[0] + int(draw * (span[1] - length + 1)), length


@step
def _closest(pool: _Pool, source: Embedding, row: int, stretch: tuple[int, int]) -> int:
    """The candidate of a stretch that is nearest to a row of `source`, and is not yet chosen."""
    start, length = stretch
    distances_to_span(source, row, pool.embedding, start, length, pool.distances)
    found, least = pool.order[start], np.inf
    for offset in range(length):
        if pool.distances[offset] < least and not pool.chosen[pool.order[start + offset]]:
            found, least = pool.order[start + offset], pool.distances[offset]
    return found
