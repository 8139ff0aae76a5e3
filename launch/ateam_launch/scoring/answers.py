"""What a model says of the held-out rows, in a form that stays small and joins across files."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ateam.dataset import Dataset, Flags, Floats, Singles
from ateam.errors import RunError
from ateam_launch.scoring.measures import log_losses

log = logging.getLogger("ateam")

MOST_PROBABILITIES = 1 << 21  # rows times classes, that are kept for AUC and curves
_CHUNK_CELLS = 1 << 24


class Answers(NamedTuple):
    """The last three are None if the model gives no probabilities."""

    truth: np.ndarray  # (rows,): targets, or classes with `n_classes` for one that training lacks
    predicted: np.ndarray  # (rows,), likewise
    losses: Singles | None = None  # (rows,): minus the logarithm of the true class's probability
    sampled: Flags | None = None  # (rows,): those whose probabilities are kept
    probabilities: Singles | None = None  # (sampled rows, classes)


class Entrant(NamedTuple):
    """A model to be scored. Several with one name are draws, and their scores are averaged."""

    kind: str  # as in `Score`
    name: str
    rows: int
    # It gives probabilities (rows, classes), class numbers, or numeric predictions.
    predict: Callable[[Floats], np.ndarray]
    size: int | None = None
    learner: str = ""

    def answer(self, test: Dataset, total: int | None = None) -> Answers | None:
        """None if a user's learner fails. `total` counts the test rows of all files."""
        count = len(test.labels)
        chunks = np.array_split(np.arange(count), 1 + count * test.n_classes // _CHUNK_CELLS)
        try:
            return joined([self._answer(test.take(rows), total or count) for rows in chunks])
        except RunError as error:
            log.info("%s is not scored: %s", self.name, error)
            return None

    def _answer(self, test: Dataset, total: int) -> Answers:
        predicted = self.predict(test.values)
        if test.targets is not None:
            return Answers(test.targets, predicted.ravel().astype(np.float64))
        if predicted.ndim == 1:
            return Answers(test.labels, predicted.astype(np.int16))
        count, n_classes = predicted.shape
        # Every model is given the same sample.
        sampled = np.random.default_rng(0).random(count) < MOST_PROBABILITIES / (total * n_classes)
        return Answers(
            test.labels,
            predicted.argmax(axis=1).astype(np.int16),
            log_losses(predicted, test.labels).astype(np.float32),
            sampled,
            predicted[sampled].astype(np.float32),
        )


def answer_all(
    entrants: Sequence[Entrant], test: Dataset, total: int | None = None
) -> list[Answers] | None:
    """Each entrant's answers, or None if one fails."""
    found = [answers for entrant in entrants if (answers := entrant.answer(test, total))]
    return found if len(found) == len(entrants) else None


def joined(parts: Sequence[Answers]) -> Answers:
    """One model's answers on several sets of rows, end to end."""
    fields = zip(*parts, strict=True)
    return Answers._make(None if own[0] is None else np.concatenate(own) for own in fields)
