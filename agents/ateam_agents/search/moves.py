"""Swaps for the searches to try, and individuals for them to start from."""

import numpy as np

from ateam.compiled.jit import kernel
from ateam.dataset import Ints, Singles, Words
from ateam.neighbours.hvdm import Embedding, distances_to_span, embed
from ateam.protocol.jobs import Swaps
from ateam_agents.search.evaluator import Evaluator

Generator = np.random.Generator

_NEIGHBOURS_SEEN = 64  # a random stretch of the group, of which the nearest row is taken
_SEEN_NEAR_ERRORS = 128


class Moves:
    """Draws swaps for the individual that an evaluator holds."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._problem = problem = evaluator.problem
        self._selection = evaluator.selection
        labels = problem.candidates.labels
        # Candidates by class, shuffled within it, so that any stretch is a random sample.
        self._order = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
        if problem.strict:
            self._order = self._order[np.argsort(problem.clusters[self._order], kind="stable")]
            self._order = self._order[np.argsort(labels[self._order], kind="stable")]
        self._place = np.argsort(self._order)
        self._classes = _Spans(labels[self._order], problem.candidates.n_classes)
        self._groups = _Spans(self._selection.groups[self._order], len(self._selection.members))
        self._candidates = embed(problem.hvdm, problem.candidates.values[self._order])
        self._by_row = np.argsort(problem.rows)

    def anywhere(self, rng: Generator, count: int) -> Swaps:
        """Random candidates in random slots."""
        return self._with_slots(rng, rng.integers(len(self._order), size=count))

    def nearby(self, rng: Generator, count: int) -> Swaps:
        """Prototypes, each replaced by a near neighbour from its own group."""
        slots = rng.integers(self._problem.size, size=count)
        leaving = self._selection.individual[slots]
        spans = self._groups.draw(rng, self._selection.groups[leaving], _NEIGHBOURS_SEEN)
        found = self._closest(self._candidates, self._place[leaving], spans)
        return np.column_stack([slots, found]).astype(np.int32)

    def towards(self, rng: Generator, misses: np.ndarray, count: int) -> Swaps:
        """Candidates that are near misclassified rows, and of their class."""
        scoring, problem = self._problem.scoring, self._problem
        misses = misses[self._classes.sizes[scoring.labels[misses]] > 0]
        odds = np.cumsum(problem.weights[misses], dtype=np.int64)
        if len(misses) == 0 or odds[-1] == 0:
            return self.anywhere(rng, count)
        aims = misses[np.searchsorted(odds, rng.integers(odds[-1], size=count), side="right")]
        spans = self._classes.draw(rng, scoring.labels[aims], _SEEN_NEAR_ERRORS)
        source = embed(problem.hvdm, scoring.values[aims])
        return self._with_slots(rng, self._closest(source, np.arange(count), spans))

    def first_individual(self, rng: Generator) -> Ints:
        """A random row of each cluster."""
        shuffled = rng.permutation(len(self._order))
        individual = np.empty(self._problem.size, np.int32)
        individual[self._problem.clusters[shuffled]] = shuffled
        return individual

    def find(self, rows: Ints) -> np.ndarray:
        """The candidates that are the given training rows, or -1."""
        known = self._problem.rows
        found = self._by_row[np.searchsorted(known, rows, sorter=self._by_row) % len(known)]
        return np.where(known[found] == rows, found, -1)

    def repair(self, rng: Generator, rows: Ints) -> Ints:
        """An individual that keeps as many of the given training rows in their slots as it can."""
        size, groups = self._problem.size, self._selection.groups
        individual = np.full(size, -1, np.int32)
        individual[: len(rows)] = self.find(rows[:size])
        if self._problem.strict:
            unfit = (individual < 0) | (groups[individual] != np.arange(size))
            return (
                np.where(unfit, self.first_individual(rng), individual)
                if unfit.any()
                else individual
            )
        kept, slots = np.unique(individual, return_index=True)
        present = np.count_nonzero(np.bincount(groups[kept]))
        if len(kept) == size and kept[0] >= 0 and present == np.count_nonzero(self._groups.sizes):
            return individual
        fresh = self.first_individual(rng)
        # Rank the old rows, then the fresh ones. Take the first of each group, and fill up in rank.
        offered = np.concatenate([individual[np.sort(slots[kept >= 0])], rng.permutation(fresh)])
        offered = offered[np.sort(np.unique(offered, return_index=True)[1])]
        leads = np.zeros(len(offered), np.bool_)
        leads[np.unique(groups[offered], return_index=True)[1]] = True
        return offered[np.sort(np.argsort(~leads, kind="stable")[:size])]

    def _with_slots(self, rng: Generator, candidates: np.ndarray) -> Swaps:
        """A slot for each candidate: its cluster's, or any if the problem is not strict."""
        if self._problem.strict:
            slots = self._problem.clusters[candidates]
        else:
            slots = rng.integers(self._problem.size, size=len(candidates))
        return np.column_stack([slots, candidates]).astype(np.int32)

    def _closest(self, source: Embedding, rows: np.ndarray, spans: Words) -> np.ndarray:
        found, taken = spans[:, 0].copy(), self._selection.chosen[self._order]
        buffer = np.empty(spans[:, 1].max(initial=0), np.float32)
        _closest(source, rows, self._candidates, spans, taken, buffer, found)
        return self._order[found]


class _Spans:
    """Where each group stands in an array in which equal groups are side by side."""

    def __init__(self, groups: Ints, n_groups: int) -> None:
        self.sizes = np.bincount(groups, minlength=n_groups)
        self._starts = np.zeros(n_groups, np.int64)
        present, first = np.unique(groups, return_index=True)
        self._starts[present] = first

    def draw(self, rng: Generator, groups: np.ndarray, most: int) -> Words:
        """A random (start, length) within each group, of at most half of it."""
        lengths = np.minimum(most, (self.sizes[groups] + 1) // 2)
        starts = self._starts[groups] + rng.integers(self.sizes[groups] - lengths + 1)
        return np.column_stack([starts, lengths])


@kernel
def _closest(
    source: Embedding,
    rows: Words,
    target: Embedding,
    spans: Words,
    taken: np.ndarray,
    buffer: Singles,
    found: Words,
) -> None:
    """For each row of `source`, the nearest row in its span of `target` that is not taken."""
    for turn in range(len(rows)):
        start, length = spans[turn, 0], spans[turn, 1]
        distances_to_span(source, rows[turn], target, start, length, buffer)
        least = np.inf
        for offset in range(length):
            if buffer[offset] < least and not taken[start + offset]:
                found[turn], least = start + offset, buffer[offset]
