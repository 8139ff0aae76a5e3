"""The default ensemble: the teams share one pool of rows, and each epoch adds a tree per team."""

import json
from functools import cached_property

import numpy as np

from ateam.clustering import share_out
from ateam.combining import Stack
from ateam.dataset import Floats, Ints
from ateam.jobs import Context
from ateam.sampling import sample_by_importance, sample_classes, whole_weights, spread_rows
from ateam.spaces.basis import Basis, fit_basis
from ateam.spaces.discriminant import P, discriminant_space, draw_by_odds
from ateam.spaces.mixing import extended_space, rotated_space
from ateam.spaces.relevance import relevance
from ateam.spaces.space import Space, plain_space, join_spaces
from ateam.trees.layout import TreeOptions
from ateam_agents.problem import Problem
from ateam_launch.plan import History
from ateam_launch.plans.base import Choice, Training
from ateam_launch.plans.voting import VotingMethod
from ateam_launch.settings import Settings


class PooledPlan(VotingMethod):
    def __init__(self, training: Training, settings: Settings) -> None:
        super().__init__(training, settings)
        self.options = TreeOptions(min_leaf=P.get("leaf",1.0), prune=False, cautious=False, midpoints=True)
        self.epochs = P.get("epochs", 5)
        self.work = 5.0
        self._spaces: dict[tuple[int, int], Space] = {}
        self._pool = np.empty(0, np.int32)

    def contexts(self, epoch: int, history: History) -> list[Context] | None:
        hard = self._hardness(history)
        importance = self.importance * hard
        self._grow_pool(epoch, hard)
        return [self._context(team, epoch, importance) for team in range(self.rules.teams)]

    def _grow_pool(self, epoch, hard):
        rng = self.rng("pool", epoch)
        first = P.get("first", 1.0)
        if epoch == 0:
            counts = self.sizes.copy()
            n = max(np.count_nonzero(counts), int(self.keep * first))
            sizes = counts[counts > 0]
            counts[counts > 0] = share_out(sizes, n)
            self._pool = sample_classes(self.data.labels, counts, rng)
        elif epoch >= 2 and len(self._pool) < self.keep:
            n = (self.keep - len(self._pool)) // max(1, min(self.epochs, 4) - epoch)
            odds = hard.copy() ** P.get("pow", 1); odds[self._pool] = 1e-30
            self._pool = np.union1d(self._pool, draw_by_odds(odds, n, rng)).astype(np.int32)

    def choices(self, history: History, searched: bool) -> list[Choice]:
        return [
            Choice(team, standing.individuals[0] if searched else standing.start, self._spaces[team, epoch])
            for epoch, standings in enumerate(history)
            for team, standing in enumerate(standings)
            if standing is not None
        ]

    @cached_property
    def _basis(self) -> Basis:
        return fit_basis(self.data, self.rng("basis"))

    @cached_property
    def _odds(self):
        r = relevance(self.data.take(self._basis.rows)) ** P.get("rel", 0.5)
        return r + P.get("relfloor", 0.2) * r.mean() + 1e-9

    @cached_property
    def _stack(self) -> Stack:
        return self.new_stack(0.25)

    def _hardness(self, history: History) -> Floats:
        if not history or not P.get("boost", 1):
            return np.ones(self.rules.rows)
        for choice in self.choices(history, True)[-self.rules.teams :]:
            self._stack.add(self.member(choice))
        shares = self.learn(self._stack, 20).predict_proba(self.data.values)
        wrong = 1 - shares[np.arange(len(shares)), self.data.labels]
        return 2 ** np.rint(np.log2(wrong + P.get("floor", 0.02)))

    def _context(self, team: int, epoch: int, importance: Floats) -> Context:
        rng = self.rng("team", team, epoch)
        rows = self.candidates(team, self._pool)
        mine = importance * self.scored_by(team)
        if P.get("bag"):
            mine = mine * (rng.random(len(mine)) < P["bag"])
        scoring, weights = sample_by_importance(mine, P.get("S", 2048), rng)
        kinds = P.get("kinds", "pr")
        kind = kinds[(team + epoch) % len(kinds)]
        basis, F = self._basis, P.get("F", 16)
        n_columns = len(self.data.arity)
        if P.get("frac"): F = min(F, max(2, int(np.ceil(P["frac"] * n_columns))))
        axis_odds = self._odds[basis.axes.columns]
        if kind == "p":
            space = plain_space(np.sort(draw_by_odds(self._odds, F, rng)))
        else:
            ax = draw_by_odds(axis_odds, F if kind == "r" else F // 2, rng)
            narrow = basis._replace(axes=basis.axes.pick(ax), sample=basis.sample[:, ax])
            if kind == "r":
                space = rotated_space(narrow, rng)
            else:
                space = join_spaces(plain_space(np.unique(narrow.axes.columns)), extended_space(narrow, rng, len(ax)).pick(np.arange(len(ax), 2*len(ax))))
        if P.get("lda", 6):
            space = join_spaces(space, discriminant_space(basis, axis_odds, mine[basis.rows], P.get("lda", 6), rng))
        self._spaces[team, epoch] = space
        labels = self.data.labels[rows]
        sizes = np.bincount(labels)
        k = np.count_nonzero(sizes)
        size = min(len(rows), max(k, min(max(P.get("m", 60), P.get("mk", 4) * k), int(len(rows) * P.get("half", 0.5)))))
        counts = sizes.copy(); counts[sizes > 0] = share_out(sizes[sizes > 0], size)
        clusters = (np.cumsum(counts) - counts)[labels] + (np.floor(spread_rows(labels, rng) * sizes[labels]).astype(int) % counts[labels])
        problem = Problem(
            rows=rows,
            candidates=self.data.take(rows),
            clusters=clusters.astype(np.int32),
            strict=False,
            scoring=self.data.take(scoring),
            weights=whole_weights(weights),
            metric=self.metric,
            learner="c45",
            details=json.dumps(self.options._asdict()),
            space=space,
        )
        return self.context(problem, P.get("ev", 400), P.get("job", 100))
