"""The fitness of a model that is refitted for each batch: its clipped loss against a teacher."""

from abc import abstractmethod

import numpy as np

from ateam.dataset import Ints, Singles
from ateam.errors import ProtocolError
from ateam.protocol.jobs import Swaps
from ateam.reduction.growth import draw_best, odds_of
from ateam.reduction.student import shortfall, worth
from ateam.reduction.teacher import Teaching
from ateam_agents.search.batches import TOP_SCORE, BatchEvaluator, Trial
from ateam_agents.search.moves import Generator
from ateam_agents.search.problem import Problem

_WORST_LOSS = 4.0


def read_teaching(problem: Problem) -> Teaching:
    """What the teacher says of the scoring rows."""
    classes = problem.extra("classes", np.int32, None, len(problem.weights))
    if not (classes.size and 0 <= classes.min() <= classes.max() < problem.scoring.n_classes):
        raise ProtocolError("a context's teacher names classes out of range")
    return Teaching(classes, problem.extra("shares", np.float32, *classes.shape).clip(0, 1))


class TaughtEvaluator(BatchEvaluator):
    """The scoring rows are the candidates, so one fit also shows which to bring in next."""

    def __init__(self, problem: Problem, allow: tuple[str, ...] = ()) -> None:
        super().__init__(problem)
        if len(problem.weights) != len(problem.rows):
            raise ProtocolError("a context's scoring rows are not its candidates")
        self.teaching, self._batch = read_teaching(problem), int(problem.extra("batch", np.int64))

    @abstractmethod
    def _learn(self, prototypes: Ints) -> Singles:
        """Fit on some candidates, and give the shares of `teaching.classes`."""

    def _try(self, prototypes: Ints) -> Trial:
        taught, learned = self.teaching.shares, self._learn(prototypes)
        wrong = learned.argmax(axis=0) != taught.argmax(axis=0)
        # Log loss moves with every fit, and the lost share of right answers is what users count.
        lost = taught.max(axis=0) - np.take_along_axis(taught, learned.argmax(axis=0)[None], 0)[0]
        losses = ((shortfall(taught, learned) + 2 * lost) / _WORST_LOSS).clip(0, 1)
        scores = TOP_SCORE - np.rint(losses * TOP_SCORE).astype(np.int64)
        fitness = int((self.problem.weights * scores).sum())
        return Trial(fitness, np.flatnonzero(wrong), worth(taught, learned))

    def _propose(self, offered: Swaps, rng: Generator, forced: bool) -> Ints:
        worths, candidates = self.trial.worths, offered[:, 1]
        assert worths is not None
        odds = odds_of(worths[candidates], np.maximum(self.problem.weights[candidates], 1e-9))
        return self.with_swaps(offered[draw_best(odds, 4 * self._batch, rng)], self._batch)
