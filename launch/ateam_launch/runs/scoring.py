"""Scores on held-out rows, and a baseline on all rows that stays cheap on any table."""

import logging
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ateam.dataset import Dataset, Floats, Ints
from ateam.errors import RunError
from ateam_agents.learners.base import Learner
from ateam_launch.runs.results import Score

log = logging.getLogger("ateam")

HURRIED = 0.1  # the share of a baseline's usual time that it gets after an early stop


class Entrant(NamedTuple):
    """A model to be scored."""

    kind: str  # as in `Score`
    name: str
    rows: int
    predict: Callable[[Floats], np.ndarray]

    def confusion(self, test: Dataset) -> np.ndarray | None:
        """Counts by [true, predicted] class, or None if a user's learner fails.

        The last row is for classes that training lacks.
        """
        try:
            predicted = self.predict(test.values)
        except RunError as error:
            log.info("%s is not scored: %s", self.name, error)
            return None
        size = test.n_classes + 1
        cells = test.labels.astype(np.int64) * size + predicted
        return np.bincount(cells, minlength=size * size).reshape(size, size)


def row_entrants(learner: Learner, chosen: Dataset, drawn: Dataset) -> list[Entrant]:
    """A learner on the kept rows, and on a random sample."""
    return [
        _entrant("kept", "the kept rows", learner, chosen),
        _entrant("random", "a random sample", learner, drawn),
    ]


def _entrant(kind: str, what: str, learner: Learner, train: Dataset) -> Entrant:
    name = f"{learner.title} on {what}"
    return Entrant(kind, name, len(train.labels), partial(learner.predict, train))


def scores_of(entrants: list[Entrant], confusions: list[np.ndarray | None]) -> list[Score]:
    """The scores of those that have counts. Without the first one's, there are none."""
    scores = []
    for entrant, counts in zip(entrants, confusions, strict=True):
        if counts is not None and confusions[0] is not None:
            right, sizes = counts.diagonal(), counts.sum(axis=1)
            total, balanced = int(sizes.sum()), float(np.mean(right[sizes > 0] / sizes[sizes > 0]))
            scores.append(Score(*entrant[:3], total, int(right.sum()) / total, balanced))
    return scores


def on_all_rows(
    learner: Learner, train: Dataset, test: Dataset, rng: np.random.Generator, budget: float
) -> Score | None:
    """The learner on all training rows or, where that would take long, on as many as it can."""
    total, result, judged = len(train.labels), None, None
    for size, tests in learner.baseline_sizes(len(test.labels), budget):
        judged = judged or thinned(test, tests, rng)
        what = "all rows" if size >= total else "a large random sample"
        entrant = _entrant("all", what, learner, thinned(train, size, rng))
        if (counts := entrant.confusion(judged)) is None:
            break
        (result,) = scores_of([entrant], [counts])
        if size >= total:
            break
    return result


def thinned(data: Dataset, size: int, rng: np.random.Generator) -> Dataset:
    """At most `size` random rows."""
    return data if size >= len(data.labels) else data.take(sample(len(data.labels), size, rng))


def sample(total: int, size: int, rng: np.random.Generator) -> Ints:
    """At most `size` random numbers below `total`, in order."""
    return np.sort(rng.choice(total, min(size, total), replace=False)).astype(np.int32)
