"""The fitness of a model that is refitted for each batch: its clipped loss against a teacher."""

from abc import abstractmethod

import numpy as np

from ateam.dataset import Ints, Singles
from ateam.errors import ProtocolError
from ateam.protocol.jobs import Swaps
from ateam.reduction.growth import draw_best, odds_of
from ateam.reduction.student import chance_right, shortfall, worth
from ateam.reduction.teaching import Teaching
from ateam_agents.search.batches import TOP_SCORE, BatchEvaluator, Trial
from ateam_agents.search.moves import Generator
from ateam_agents.search.problem import Problem

_WORST_LOSS = 4.0


# An objective takes the teacher's shares and the learner's. It gives each row's loss, which is
# clipped at 1, and the worth of bringing that row in.


def _for_accuracy(taught: Singles, learned: Singles) -> tuple[np.ndarray, np.ndarray]:
    """Only rows whose labels the teacher believes are worth bringing in."""
    believed = taught.argmax(axis=0) == 0
    return _lost_accuracy(taught, learned), (taught[0] - learned[0]).clip(0) * believed


def _for_probabilities(taught: Singles, learned: Singles) -> tuple[np.ndarray, np.ndarray]:
    losses = shortfall(taught, learned) + 2 * _lost_accuracy(taught, learned)
    return losses / _WORST_LOSS, worth(taught, learned)


def _lost_accuracy(taught: Singles, learned: Singles) -> np.ndarray:
    return taught.max(axis=0) - chance_right(taught, learned)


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
        calibrated = problem.extra("calibrated", np.int64)
        self._objective = _for_probabilities if calibrated else _for_accuracy

    @abstractmethod
    def _learn(self, prototypes: Ints) -> Singles:
        """Fit on some candidates, and give the shares of `teaching.classes`."""

    def _try(self, prototypes: Ints) -> Trial:
        taught, learned = self.teaching.shares, self._learn(prototypes)
        losses, worths = self._objective(taught, learned)
        scores = TOP_SCORE - np.rint(losses.clip(0, 1) * TOP_SCORE).astype(np.int64)
        misses = np.flatnonzero(learned.argmax(axis=0) != taught.argmax(axis=0))
        return Trial(int((self.problem.weights * scores).sum()), misses, worths, learned[0])

    def _propose(self, offered: Swaps, rng: Generator, forced: bool) -> Ints:
        """Rows with much to teach come in. Those that the learner is surest of make room."""
        (*_, worths, own_shares), candidates = self.trial, offered[:, 1]
        assert worths is not None and own_shares is not None
        odds = odds_of(worths[candidates], np.maximum(self.problem.weights[candidates], 1e-9))
        swaps = offered[draw_best(odds, 4 * self._batch, rng)]
        doubts = 1.001 - own_shares[self.individual].astype(np.float64)
        swaps[:, 0] = np.resize(draw_best(1 / (doubts * doubts), len(swaps), rng), len(swaps))
        return self.with_swaps(swaps, self._batch)
