"""Scores on held-out rows, and a baseline on all rows that stays cheap on any table."""

import logging
import time

import numpy as np

from ateam.dataset import Dataset, Ints, Rows
from ateam.errors import InputError
from ateam_launch.learners import Learner
from ateam_launch.results import Score

log = logging.getLogger("ateam")

# Each of these budgets is a few seconds of one core.
_TREE_CELLS = 4_000_000
_DISTANCE_TERMS = 20_000_000_000
_ESTIMATOR_SECONDS = 10.0
_FEWEST_ROWS = 1000
_MOST_ESTIMATOR_TESTS = 10_000
HURRIED = 0.1  # the share of those budgets after an early stop


def confusion(test: Dataset, predicted: Rows) -> np.ndarray:
    """Counts by [true, predicted] class. The last row is for classes that training lacks."""
    size = test.n_classes + 1
    cells = test.labels.astype(np.int64) * size + predicted
    return np.bincount(cells, minlength=size * size).reshape(size, size)


def score(kind: str, name: str, rows: int, counts: np.ndarray) -> Score:
    right, sizes = counts.diagonal(), counts.sum(axis=1)
    balanced = np.mean(right[sizes > 0] / sizes[sizes > 0])
    total = int(sizes.sum())
    return Score(kind, name, rows, total, int(right.sum()) / total, float(balanced))


def title(learner: Learner) -> str:
    return {"c45": "C4.5", "knn": "1-NN"}.get(learner.evaluator, learner.name)


def try_learner(learner: Learner, train: Dataset, test: Dataset) -> np.ndarray | None:
    """The confusion counts, or None if a user's learner fails on these rows."""
    try:
        return confusion(test, learner.predict(train, test.values))
    except Exception as error:
        if learner.evaluator != "estimator" or isinstance(error, InputError):
            raise
        log.info("%s fails on %d rows: %s", learner.name, len(train.labels), error)
        return None


def on_all_rows(
    learner: Learner, train: Dataset, test: Dataset, rng: np.random.Generator, budget: float
) -> Score | None:
    """The learner on all training rows or, where that would take long, on as many as it can."""
    total, columns = train.values.shape
    size, tests = total, len(test.labels)
    if learner.evaluator == "c45":
        size = max(_FEWEST_ROWS, int(budget * _TREE_CELLS / columns))
    elif learner.evaluator == "knn":
        pairs = int(budget * _DISTANCE_TERMS / columns)
        tests = max(_FEWEST_ROWS, pairs // total)
        size = max(_FEWEST_ROWS, pairs // min(tests, len(test.labels)))
    else:
        size, tests = _FEWEST_ROWS, _MOST_ESTIMATOR_TESTS
    test, result = thinned(test, tests, rng), None
    while True:
        began, size = time.monotonic(), min(size, total)
        counts = try_learner(learner, thinned(train, size, rng), test)
        if counts is None:
            return result
        rows = "all rows" if size == total else "a large random sample"
        result = score("all", f"{title(learner)} on {rows}", size, counts)
        # An unknown learner's cost is found by doubling, which may take 8 times as long.
        slow = 8 * (time.monotonic() - began) > budget * _ESTIMATOR_SECONDS
        if size == total or learner.evaluator != "estimator" or slow:
            return result
        size *= 2


def thinned(data: Dataset, size: int, rng: np.random.Generator) -> Dataset:
    """At most `size` random rows."""
    return data if size >= len(data.labels) else data.take(sample(len(data.labels), size, rng))


def sample(total: int, size: int, rng: np.random.Generator) -> Ints:
    """At most `size` random numbers below `total`, in order."""
    return np.sort(rng.choice(total, min(size, total), replace=False)).astype(np.int32)
