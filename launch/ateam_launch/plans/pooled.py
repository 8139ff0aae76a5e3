"""The default ensemble: the teams share one pool of rows, and each epoch adds a tree per team."""

import json
from functools import cached_property

import numpy as np

from ateam.clustering import share_out
from ateam.combining import Stack
from ateam.dataset import Floats, Ints
from ateam.jobs import Context
from ateam.sampling import sample_by_importance, sample_classes, whole_weights
from ateam.spaces.basis import Basis, fit_basis
from ateam.spaces.mixing import extended_space, rotated_space
from ateam.spaces.space import Space, plain_space
from ateam.trees.layout import TreeOptions
from ateam_agents.problem import Problem
from ateam_launch.plan import History
from ateam_launch.plans.base import Choice, Training
from ateam_launch.plans.voting import P, VotingMethod
from ateam_launch.settings import Settings


class PooledPlan(VotingMethod):
    """Later epochs score on the rows that the trees of earlier ones get wrong."""

    options = TreeOptions(min_leaf=1.0, prune=False, cautious=False, midpoints=True)

    def __init__(self, training: Training, settings: Settings) -> None:
        super().__init__(training, settings)
        self.epochs = P.get("epochs", 5)
        self.work = 5.0
        self._spaces: dict[tuple[int, int], Space] = {}

    def contexts(self, epoch: int, history: History) -> list[Context] | None:
        importance = self.importance * self._hardness(history)
        return [self._context(team, epoch, importance) for team in range(self.rules.teams)]

    def choices(self, history: History, searched: bool) -> list[Choice]:
        return [
            Choice(
                team,
                standing.individuals[0] if searched else standing.start,
                self._spaces[team, epoch],
            )
            for epoch, standings in enumerate(history)
            for team, standing in enumerate(standings)
            if standing is not None
        ]

    @cached_property
    def _basis(self) -> Basis:
        return fit_basis(self.data, self.rng("basis"))

    @cached_property
    def _stack(self) -> Stack:
        return self.new_stack(0.25)

    @cached_property
    def _pool(self) -> Ints:
        counts = self.sizes.copy()
        counts[counts > 0] = share_out(counts[counts > 0], self.keep)
        return sample_classes(self.data.labels, counts, self.rng("pool"))

    def _hardness(self, history: History) -> Floats:
        if not history:
            return np.ones(self.rules.rows)
        for choice in self.choices(history, True)[-self.rules.teams :]:
            self._stack.add(self.member(choice))
        shares = self.learn(self._stack, 20).predict_proba(self.data.values)
        wrong = 1 - shares[np.arange(len(shares)), self.data.labels]
        return 2 ** np.rint(np.log2(wrong + 0.02))

    def _context(self, team: int, epoch: int, importance: Floats) -> Context:
        rng = self.rng("team", team, epoch)
        rows = self.candidates(team, self._pool)
        scoring, weights = sample_by_importance(importance * self.scored_by(team), 2048, rng)
        kind = (team + epoch) % 3
        n_columns = len(self.data.arity)
        space = (
            plain_space(np.arange(n_columns))
            if kind == 0
            else rotated_space(self._basis, rng)
            if kind == 1
            else extended_space(self._basis, rng, n_columns)
        )
        self._spaces[team, epoch] = space
        size = max(int(np.count_nonzero(self.sizes)), min(100, len(rows) // 2))
        clusters = self.cluster(rows, size, team, epoch)
        problem = Problem(
            rows=rows,
            candidates=self.data.take(rows),
            clusters=clusters,
            strict=False,
            scoring=self.data.take(scoring),
            weights=whole_weights(weights),
            metric=self.metric,
            learner="c45",
            details=json.dumps(self.options._asdict()),
            space=space,
        )
        return self.context(problem, 400, 50)
