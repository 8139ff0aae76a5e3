"""The published methods: each team keeps one row from each cluster of its training rows."""

import numpy as np

from ateam.dataset import Ints
from ateam.protocol.jobs import Context
from ateam.published.clustering import cluster_classes
from ateam.sampling import sample_by_importance, whole_weights
from ateam_agents.search.problem import MAX_SCORING_ROWS, Problem
from ateam_agents.worker import CACHED_CELLS
from ateam_launch.plans.base import Choice, History, Training
from ateam_launch.plans.published.voting import VotingMethod
from ateam_launch.settings import Settings

_EVALUATIONS_PER_JOB = 4
_FEWEST_PER_CLASS = 5  # prototypes, on average, with which C4.5 still grows a tree
_FEWEST_ROWS = 1000
_MESSAGE_SECONDS = 2e-4  # that the memory server spends on one job


class PresetPlan(VotingMethod):
    """Algorithm 3 of the stacking paper, in one epoch. The presets differ only in settings."""

    threaded = True
    epochs, fitness_name = 1, "mean accuracy of the teams' trees"

    def __init__(self, training: Training, settings: Settings) -> None:
        super().__init__(training, settings)
        # Jobs are short and the teams take turns, so an agent must hold all their contexts at once.
        fitting = CACHED_CELLS // (2 * self.rules.teams * len(self.data.arity))
        self._most_rows = min(max(_FEWEST_ROWS, fitting), MAX_SCORING_ROWS)
        jobs = self.rules.teams * self.rules.population * (self.settings.iterations or 0)
        # Agents can only save the part of a job that takes longer than its messages.
        job_seconds = 6e-9 * min(self.data.values.size, self._most_rows * len(self.data.arity))
        self.work = self.settings.effort * jobs * max(0.0, job_seconds - _MESSAGE_SECONDS)

    def contexts(self, epoch: int, history: History) -> list[Context] | None:
        pool, count = self._pool()
        return [self._context(team, pool, count) for team in range(self.rules.teams)]

    def choices(self, history: History, searched: bool) -> list[Choice]:
        voters = None if self.settings.voters == "population" else 1
        return [
            Choice(team, rows)
            for team, standing in enumerate(history[0])
            if standing is not None
            for rows in (standing.individuals[:voters] if searched else [standing.start])
        ]

    def _pool(self) -> tuple[Ints, int | None]:
        """The rows to choose from, and each team's count of clusters if `keep` sets it."""
        rng, n_classes = self.rng("pool"), int(np.count_nonzero(self.sizes))
        if self.settings.keep == "auto":
            return self.stratified(self._most_rows, rng), None
        voters = self.rules.population if self.settings.voters == "population" else 1
        trees = self.rules.teams * voters
        count = self.keep // trees
        if trees > 1 and count < _FEWEST_PER_CLASS * n_classes:
            # Too few for each tree to have rows of its own, so all choose among `keep` rows.
            return self.stratified(self.keep, rng), max(n_classes, self.keep // 2)
        return self.stratified(max(self._most_rows, 2 * count), rng), count

    def _context(self, team: int, pool: Ints, count: int | None) -> Context:
        rows = self.candidates(team, pool)
        importance = self.importance * self.scored_by(team)
        scoring, weights = sample_by_importance(
            importance, self._most_rows, self.rng("score", team)
        )
        problem = Problem(
            rows=rows,
            candidates=self.data.take(rows),
            clusters=self._cluster(rows, count and min(count, len(rows)), team),
            strict=True,
            scoring=self.data.take(scoring),
            weights=whole_weights(weights),
            hvdm=self.hvdm,
            learner="c45",
        )
        return self.context(problem, 0, _EVALUATIONS_PER_JOB)

    def _cluster(self, rows: Ints, count: int | None, team: int) -> Ints:
        """The clusters of some training rows, by the run's settings."""
        settings = self.settings
        assert settings.clustering
        return cluster_classes(
            self.data.take(rows),
            settings.clustering,
            count,
            int(self.rng("clusters", team).integers(2**32)),
            settings.delta,
            settings.kernel_width,
            settings.fuzziness,
        )
