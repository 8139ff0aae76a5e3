"""From the prototypes of the papers' teams to a vote: stacking folds, and the three combiners."""

import logging
from functools import cached_property

import numpy as np

from ateam.dataset import Floats, Ints
from ateam.ensembles.forward_search import forward_search
from ateam.published.spaces.space import plain_space
from ateam.published.trees.growing import grow_tree
from ateam.published.voting.combining import LearnedVote, log_loss, weighted_vote
from ateam.published.voting.ensemble import Ensemble, Member
from ateam.sampling import sample_by_importance
from ateam.splitting import make_folds
from ateam.system.threads import one_thread
from ateam_launch.plans.base import Choice, Fit, Outcome
from ateam_launch.plans.rows import RowMethod

log = logging.getLogger("ateam")

_MOST_LEARNED_VOTES = 6_000_000  # nodes times classes; the optimiser takes 200 bytes for each
_COMBINER_CELLS = 400_000  # rows times classes that the learned combiner looks at
_COMBINER_ROWS = 20_000  # at least
_USUAL_PENALTY = 40.0
_PENALTIES = 800 / 2.5 ** np.arange(7)
_JUDGING_ROWS = 2000
_WEIGHING_ROWS = 20_000


class VotingMethod(RowMethod):
    """One team per fold. Team t leaves fold t out; a single team leaves nothing out."""

    @cached_property
    def folds(self) -> Ints:
        """Each training row's fold."""
        if self.rules.teams == 1:
            return np.full(self.rules.rows, -1, np.int32)
        return make_folds(self.training, self.rules.teams, self.rng("folds"))

    def candidates(self, team: int, pool: Ints) -> Ints:
        """The pool less the team's omitted fold, but with every class of the pool."""
        inside, labels = self.folds[pool] != team, self.data.labels[pool]
        lacking = np.bincount(labels[inside], minlength=self.data.n_classes) == 0
        return pool[inside | lacking[labels]]

    def scored_by(self, team: int) -> np.ndarray:
        """Whether each training row may be one of the team's scoring rows."""
        wanted = (self.folds == team) == (self.settings.score_on == "omitted")
        return wanted if wanted.any() else ~wanted

    def member(self, choice: Choice) -> Member:
        """The tree of some prototypes."""
        tree = grow_tree(self.data.take(choice.rows))
        space = plain_space(np.arange(len(self.data.arity)))
        return Member(space, tree, tree.probabilities).trimmed()

    def finish(self, outcome: Outcome, searched: bool = True) -> Fit:
        fit = super().finish(outcome, searched)
        if not (self.settings.prune and fit.ensemble and len(fit.rows) < self.rules.rows):
            return fit
        importance = self.importance.copy()
        importance[fit.rows] = 0
        rows, _ = sample_by_importance(importance, _WEIGHING_ROWS, self.rng("prune"))
        trees = forward_search(fit.ensemble, self.data.take(rows)).best()
        return self.assemble([fit.choices[tree] for tree in sorted(trees)], fit.hurried)

    def assemble(self, choices: list[Choice], hurried: bool) -> Fit:
        members = [self.member(choice) for choice in choices]
        n_votes = sum(member.votes.size for member in members)
        if self.settings.combine == "learned" and n_votes <= _MOST_LEARNED_VOTES:
            with one_thread():
                vote = self._learned_vote(self.importance, 0.15 if hurried else 1.0, members)
                return Fit(choices, vote.fit(self._penalty(choices, members), 60), hurried)
        if self.settings.combine == "learned":
            log.info(
                "There are too many votes to learn (%d), so the trees vote by majority.", n_votes
            )
        weights = np.ones(len(members))
        if self.settings.combine == "weighted":
            weights[:] = [
                self._omitted_accuracy(c.team, m) for c, m in zip(choices, members, strict=True)
            ]
        return Fit(choices, weighted_vote(members, weights), hurried)

    def _learned_vote(self, importance: Floats, share: float, members: list[Member]) -> LearnedVote:
        """A learned combiner over the training rows, or a sample of a large table's."""
        size = share * max(_COMBINER_ROWS, _COMBINER_CELLS // self.data.n_classes)
        rows, weights = sample_by_importance(importance, int(size), self.rng("stack"))
        return LearnedVote(members, self.data.take(rows), weights / weights.mean())

    def _penalty(self, choices: list[Choice], members: list[Member]) -> float:
        """How hard to hold back the learned votes, judged on the folds that teams left out.

        On all other rows the search has flattered a team's trees. So each team's votes are
        learned alone, with ever less penalty, until its omitted fold says that they overfit.
        """
        trials, judged = [], 0
        for team in sorted({choice.team for choice in choices}):
            omitted = self.folds == team
            if judged < _JUDGING_ROWS and omitted.any() and not omitted.all():
                own = [m for c, m in zip(choices, members, strict=True) if c.team == team]
                importance, rng = self.importance * omitted, self.rng("penalty", team)
                rows, weights = sample_by_importance(importance, _JUDGING_ROWS, rng)
                vote = self._learned_vote(self.importance * ~omitted, 0.1, own)
                trials.append((vote, len(own) / len(members), self.data.take(rows), weights))
                judged += len(rows)
        if not trials:
            return _USUAL_PENALTY
        best, least = _PENALTIES[0], np.inf
        for penalty in _PENALTIES:
            loss = sum(
                log_loss(vote.fit(penalty * share, 12), fold, weights)
                for vote, share, fold, weights in trials
            )
            if loss >= least:
                break
            best, least = penalty, loss
        return best / 2  # All teams together are steadier than one.

    def _omitted_accuracy(self, team: int, member: Member) -> float:
        omitted = self.folds == team
        importance = self.importance * (omitted if omitted.any() else 1)
        rows, weights = sample_by_importance(importance, _WEIGHING_ROWS, self.rng("weights", team))
        right = Ensemble([member]).predict(self.data.values[rows]) == self.data.labels[rows]
        return float(np.average(right, weights=weights))
