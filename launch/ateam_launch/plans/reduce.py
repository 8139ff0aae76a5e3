"""One team, and exactly `keep` rows for one learner."""

from functools import cached_property

import numpy as np

from ateam.blending import Blender, P
from ateam.dataset import Ints
from ateam.jobs import Context
from ateam.sampling import sample_by_importance, whole_weights
from ateam_agents.problem import Problem
from ateam_launch.learners import Learner
from ateam_launch.plan import History
from ateam_launch.plans.base import Choice, Fit, Method, Training
from ateam_launch.settings import Settings


class ReducePlan(Method):
    """Each epoch scores on a fresh sample."""

    def __init__(self, training: Training, settings: Settings, allow: tuple[str, ...]) -> None:
        super().__init__(training, settings, teams=1)
        self.learner = Learner(settings.learner, training, allow)
        self.epochs = P.get("epochs", 8)
        self.work = 5.0
        if self.learner.evaluator == "estimator":
            trial = self.stratified(self.keep, self.rng("trial"))
            gaps = np.isnan(self.data.values).argmax(axis=0)
            self.learner.try_out(self.data.take(trial), self.data.values[np.unique(gaps)])

    def contexts(self, epoch: int, history: History) -> list[Context] | None:
        rows, clusters = self._candidates
        scoring, weights = sample_by_importance(
            self.importance, P.get("S", 8192), self.rng("score", epoch)
        )
        data, weights = self.data.take(scoring), weights / weights.mean() * P.get("real", 1)
        if n := P.get("B", 0):
            extra = self._blender.draw(n, self.rng("blend", epoch))
            data = data._replace(
                values=np.vstack([data.values, extra.values]),
                labels=np.concatenate([data.labels, extra.labels]),
            )
            weights = np.concatenate([weights, np.ones(n)])
        problem = Problem(
            rows=rows,
            candidates=self.data.take(rows),
            clusters=clusters,
            strict=False,
            scoring=data,
            weights=whole_weights(weights),
            metric=self.metric,
            learner=self.learner.evaluator,
            details=self.learner.details,
        )
        total, job = {"c45": (30000, 100), "knn": (100000, 400), "estimator": (1000, 8)}[
            self.learner.evaluator
        ]
        return [self.context(problem, P.get("ev", total) / self.epochs, P.get("job", job))]

    def choices(self, history: History, searched: bool) -> list[Choice]:
        standings = [standing for (standing,) in history if standing is not None]
        return [Choice(0, standings[-1].individuals[0] if searched else standings[0].start)]

    def assemble(self, choices: list[Choice]) -> Fit:
        return Fit(choices, None)

    @cached_property
    def _blender(self):
        rows = self._candidates[0]
        return Blender(self.data.take(rows), self.importance[rows], self.metric, self.settings.seed)

    @cached_property
    def _candidates(self) -> tuple[Ints, Ints]:
        rows = self.stratified(max(16_000, 4 * self.keep), self.rng("candidates"))
        from ateam.sampling import random_clusters

        return rows, self.cluster(rows, self.keep) if P.get("cl", 1) else random_clusters(
            self.data.labels[rows], self.keep, self.rng("c")
        )
