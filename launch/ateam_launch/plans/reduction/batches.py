"""Reductions that learn from a teacher, and whose every fit judges a batch of swaps."""

import math
from dataclasses import replace

import numpy as np

from ateam.protocol.jobs import KINDS, Context
from ateam.reduction.growth import grow_rows
from ateam.reduction.lesson import prepare_lesson
from ateam.reduction.panel import PANEL_ROWS
from ateam.sampling import sample_by_importance
from ateam.system.threads import one_thread
from ateam.training import Training
from ateam_agents.learners.base import Learner
from ateam_agents.learners.taught import lesson_extras
from ateam_agents.search.batches import TOP_SCORE
from ateam_agents.search.problem import Problem
from ateam_launch.plans.base import History
from ateam_launch.plans.reduction.base import ReducePlan, starting_clusters
from ateam_launch.settings import Settings

_GROWTH_ROUNDS, _GROWTH_WORK = (16, 30), 1_500_000  # The work is rounds times kept rows.
_TOP_WEIGHT = 1 << 16


class BatchPlan(ReducePlan):
    """One team, which starts from grown rows. A subclass calls `_schedule`."""

    fitness_name, epochs = "agreement with a model of all rows", 1
    scoring_rows: int  # at least

    def _schedule(self, fits: float, seconds_per_fit: float, batch: float, offers: int) -> None:
        """Each fit judges `batch` swaps, which are picked from so many offers."""
        self._fits = self.settings.effort * fits
        self._batch = math.ceil(batch)
        self._offers = offers
        self._batches = int(np.clip(self._fits / 8, 1, 6))  # in a job
        self.work = self._fits * seconds_per_fit
        # Parallel jobs merge only a few of each other's swaps, so few are in flight by default.
        width = self.settings.width or (2 if self._batches > 2 else 1)
        self.rules = replace(self.rules, width=width)

    def contexts(self, epoch: int, history: History) -> list[Context] | None:
        rng, rounds = self.rng("lesson"), int(np.clip(_GROWTH_WORK / self.keep, *_GROWTH_ROUNDS))
        with one_thread():
            lesson = prepare_lesson(self.training, self.importance, self.keep, rng)
            first = grow_rows(lesson, self.keep, rounds, rng)
        size, weights = max(self.scoring_rows, 3 * self.keep), np.zeros(len(lesson.rows))
        drawn, weights[drawn] = sample_by_importance(lesson.weights, size, rng)
        places = np.union1d(first, drawn[lesson.weights[drawn] > 1e-8])
        lesson, weights = lesson.take(places), weights[places] / weights.max()
        candidates = self.data.take(lesson.rows)
        problem = Problem(
            rows=lesson.rows,
            candidates=candidates,
            clusters=starting_clusters(np.searchsorted(places, first), len(places)),
            strict=False,
            scoring=candidates,
            weights=np.ceil(weights * _TOP_WEIGHT).astype(np.int32),
            hvdm=self.hvdm,
            learner=self.learner.name,
            details=self.learner.details,
            pinned=np.flatnonzero(lesson.pinned).astype(np.int32),
            floors=lesson.floors,
            top_score=TOP_SCORE,
            extras=lesson_extras(lesson)
            | {"batch": np.asarray(self._batch), "offers": np.asarray(self._offers)},
        )
        self.floors = lesson.floors
        jobs = math.ceil(self._fits / self._batches) * self.note_choice(problem)
        return [problem.to_context(jobs, self._batches * self._offers, 10**12)]


class AnyPlan(BatchPlan):
    """Rows for any learner, which stand-ins judge. A batch changes one neighbourhood of them."""

    scoring_rows, threaded = 10_000, True

    def __init__(self, training: Training, settings: Settings, learner: Learner) -> None:
        super().__init__(training, settings, learner)
        batch, offers = min(self.keep, PANEL_ROWS) / 10, max(2000, 2 * self.keep)
        self._schedule(len(KINDS), 0.15 + 1e-5 * self.keep, batch, offers)


class RefitPlan(BatchPlan):
    """Rows for the user's own learner."""

    scoring_rows = 5000

    def __init__(self, training: Training, settings: Settings, learner: Learner) -> None:
        super().__init__(training, settings, learner)
        fits, offers = np.clip(150_000 / self.keep, 24, 300), max(self.keep // 4, 500)
        self._schedule(fits, 0.02 + 1e-4 * self.keep, 0.008 * self.keep, offers)
