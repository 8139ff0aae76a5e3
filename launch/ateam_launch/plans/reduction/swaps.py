"""A reduction for a learner whose evaluator scores single swaps quickly."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ateam.dataset import Dataset, Floats, Rows
from ateam.protocol.jobs import Context
from ateam.reduction.growth import grow_rows
from ateam.reduction.lesson import grouped_teacher, prepare_lesson
from ateam.reduction.pool import class_floors, draw_pool, first_rows, rarity
from ateam.sampling import sample_by_importance, whole_weights
from ateam.teaching.blending import make_blends
from ateam.teaching.teacher import Teacher
from ateam_agents.learners.base import Learner
from ateam_agents.search.problem import MAX_SCORING_ROWS, Problem
from ateam_launch.plans.base import History, Training
from ateam_launch.plans.reduction.base import ReducePlan, starting_clusters
from ateam_launch.settings import Settings

_CANDIDATES = 16_000
_CELLS = 2_000_000  # of a wide table's candidates, and of its scoring rows
_FEWEST_ROWS = 500  # of candidates, and of scoring rows, however wide the table
_MOST_WORK = 20.0  # forecast seconds of one core, at an effort of 1
_EVALUATIONS_PER_EPOCH, _EPOCHS = 3000, (3, 12)  # Drawing an epoch's rows takes time too.
_LEVEL_EPOCHS = 4  # in a row with no gain on fresh rows, after which the search ends
_MANY_EVALUATIONS = 15_000
_GROWTH_ROUNDS = 8
_REAL_WEIGHT = 2  # of a training row, beside a blended one


class SwapPlan(ReducePlan):
    """Each epoch scores on fresh rows: a sample of a large table, or blends of a small one's."""

    threaded = True

    def __init__(self, training: Training, settings: Settings, learner: Learner) -> None:
        super().__init__(training, settings, learner)
        budget = self.learner.budget
        rows, columns = self.data.values.shape
        self._most_rows = max(_FEWEST_ROWS, _CELLS // columns)
        wanted = max(budget.scoring_rows, budget.scoring_rows * self.keep // 300)
        wanted = int(wanted * np.clip(np.sqrt(settings.effort), 1, 4))
        self.scoring_rows = min(wanted, MAX_SCORING_ROWS, self._most_rows, 12 * rows)
        seconds = budget.seconds + columns * (
            budget.per_kept_cell * self.keep + budget.per_scoring_cell * self.scoring_rows
        )
        seconds *= 1 + self.data.n_classes / 50
        self._evaluations = min(
            budget.evaluations_per_row * max(self.keep, 50), _MOST_WORK / seconds
        )
        self._totals: list[int] = []  # the highest fitness that there could be, by epoch
        self.work = settings.effort * self._evaluations * seconds
        epochs = round(settings.effort * self._evaluations / _EVALUATIONS_PER_EPOCH)
        if settings.width is None and settings.effort * self._evaluations < _MANY_EVALUATIONS:
            # Jobs in flight start from stale parents, which a short search cannot afford.
            self.rules = replace(self.rules, width=2)
        self.epochs = int(np.clip(epochs, *_EPOCHS))

    def contexts(self, epoch: int, history: History) -> list[Context] | None:
        if _levels_off(history, self._totals) or (epoch and self.keep == self.rules.rows):
            return None
        scoring, weights = self._scoring(epoch)
        problem = Problem(
            **self._choice,
            strict=False,
            scoring=scoring,
            weights=whole_weights(weights),
            hvdm=self.hvdm,
            learner=self.learner.name,
            details=self.learner.details,
        )
        self.note_choice(problem)
        self._totals.append(problem.total)
        evaluations = self._evaluations / self.epochs
        per_job = int(
            np.clip(evaluations / self.rules.width, 4, self.learner.budget.evaluations_per_job)
        )
        return [self.context(problem, evaluations, per_job)]

    @cached_property
    def _choice(self) -> dict[str, Any]:
        """The fields of a problem that say what may be chosen, and where the search starts."""
        rng, most = self.rng("candidates"), max(min(_CANDIDATES, self._most_rows), 4 * self.keep)
        first: Rows
        if self.learner.budget.grown_start:
            teacher = self._teacher if self.rules.rows <= most else None  # Blends need it too.
            lesson = prepare_lesson(self.training, self.importance, self.keep, rng, teacher, most)
            rows, first = lesson.rows, grow_rows(lesson, self.keep, _GROWTH_ROUNDS, rng, by_panel=0)
        else:
            rows, odds = draw_pool(self.data, self.importance, self.included, self.keep, most, rng)
            pool, pinned = self.data.take(rows), np.isin(rows, self.included)
            floors = class_floors(pool, odds, pinned, self.keep)
            first = first_rows(pool.labels, odds, pinned, floors, rng)[: self.keep]
        return {
            "rows": rows,
            "candidates": self.data.take(rows),
            "clusters": starting_clusters(first, len(rows)),
            "pinned": np.searchsorted(rows, self.included).astype(np.int32),
            "floors": self.floors.astype(np.int32),
        }

    @cached_property
    def _teacher(self) -> Teacher:
        return grouped_teacher(self.training, self.importance, self.rng("teacher"))

    def _scoring(self, epoch: int) -> tuple[Dataset, Floats]:
        rng = self.rng("score", epoch)
        odds = self.importance * np.sqrt(rarity(self.data.labels, self.importance))
        rows, weights = sample_by_importance(odds, self.scoring_rows, rng)
        real, lacking = self.data.take(rows), self.scoring_rows - len(rows)
        # The teacher that labels blends knows too little of rare classes to protect them.
        if lacking < len(rows) // 4 or self.balanced or self.keep == self.rules.rows:
            return real, weights
        values = make_blends(self.data, lacking, rng, self.importance)[0]
        labels = self._teacher.predict(values).argmax(axis=1).astype(np.int32)
        both = real._replace(
            values=np.vstack([real.values, values]),
            labels=np.concatenate([real.labels, labels]),
        )
        return both, np.concatenate([_REAL_WEIGHT * weights / weights.mean(), np.ones(lacking)])


def _levels_off(history: History, totals: list[int]) -> bool:
    """An epoch begins by scoring the last one's best on fresh rows, which is a fair test."""
    tests = [s.start_fitness / total for (s,), total in zip(history, totals, strict=False) if s]
    recent, earlier = tests[-_LEVEL_EPOCHS:], tests[:-_LEVEL_EPOCHS]
    return bool(earlier) and max(recent) <= max(earlier)
