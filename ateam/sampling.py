"""Seeded ways to divide and to sample the rows of a table."""

import numpy as np

from ateam.dataset import Floats, Ints

Generator = np.random.Generator


def spread_rows(labels: Ints, rng: Generator) -> Floats:
    """A random place from 0 to 1 for each row, evenly spaced within each class."""
    shuffled = rng.permutation(len(labels))
    order = shuffled[np.argsort(labels[shuffled].astype(np.int16), kind="stable")]
    sizes = np.bincount(labels)
    within = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    places = np.empty(len(labels))
    places[order] = (within + np.repeat(rng.random(len(sizes)), sizes)) / np.repeat(sizes, sizes)
    return places


def make_folds(labels: Ints, n_folds: int, rng: Generator, groups: Ints | None = None) -> Ints:
    """Each row's fold: stratified, or with each of the given groups whole."""
    if groups is not None:
        return (rng.permutation(groups.max() + 1) % n_folds).astype(np.int32)[groups]
    return (spread_rows(labels, rng) * n_folds).astype(np.int32).clip(max=n_folds - 1)


def sample_classes(labels: Ints, counts: np.ndarray, rng: Generator) -> Ints:
    """So many random rows of each class, or all that it has, in the order of the table."""
    sizes = np.bincount(labels, minlength=len(counts))
    ranks = np.floor(spread_rows(labels, rng) * sizes[labels])
    return np.flatnonzero(ranks < counts[labels]).astype(np.int32)


def class_weights(labels: Ints, balanced: bool) -> Floats:
    """Each row's importance, with a mean of 1. If `balanced`, all classes weigh the same."""
    if not balanced:
        return np.ones(len(labels))
    sizes = np.bincount(labels)
    return len(labels) / np.count_nonzero(sizes) / sizes[labels]


def sample_by_importance(importance: Floats, size: int, rng: Generator) -> tuple[Ints, Floats]:
    """At most `size` rows, and weights with which they stand in for all rows without bias.

    This is priority sampling (Duffield, Lund and Thorup): important rows are all taken, at their
    own weight, and the others by chance, at one common weight.
    """
    rows = np.flatnonzero(importance)
    if len(rows) <= size:
        return rows.astype(np.int32), importance[rows]
    priorities = importance[rows] / (1 - rng.random(len(rows)))
    order = np.argpartition(-priorities, size)
    rows = np.sort(rows[order[:size]])
    return rows.astype(np.int32), np.maximum(importance[rows], priorities[order[size]])


def whole_weights(weights: Floats) -> Ints:
    """Weights as whole numbers in nearly the same proportions, so that fitness is exact."""
    if weights.min() == weights.max():
        return np.ones(len(weights), np.int32)
    return np.rint(np.minimum(weights / weights.min() * 100, 2**30)).astype(np.int32)
