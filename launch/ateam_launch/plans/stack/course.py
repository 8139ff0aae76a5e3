"""The course of the default model's search, epoch by epoch: what the teams do, and from where."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from ateam.dataset import Floats
from ateam.stack.fitting.draft import Draft
from ateam.stack.fitting.merging import merged
from ateam_agents.model_search.problem import TOTAL, ModelProblem
from ateam_launch.plans.stack.budget import StackBudget
from ateam_launch.plans.stack.sizing import Ladder
from ateam_launch.plans.stack.workshop import Workshop
from ateam_launch.settings import Settings

_TEACHING_TEAMS, _VOTING_TEAMS = 8, 4
_SEARCH_EPOCHS = 2  # on all rows
# Under the effort "max", the search goes on until two epochs together gain less than this share.
_ENDLESS_EPOCHS, _LEAST_GAIN = 200, 3e-4


class Epoch(NamedTuple):
    stage: str
    problems: list[ModelProblem]  # one for each team
    jobs: list[int]  # for each team


class Rung(NamedTuple):
    found: list[list[Draft]]  # each team's models, the best first
    scores: Floats  # (rows of the lesson, outputs), out of fold; NaN where there is none

    @property
    def best(self) -> list[Draft]:
        return [drafts[0] for drafts in self.found]

    @property
    def pairs(self) -> list[Draft]:
        """Each team's two best models in one. Each has grown parts that the other lacks."""
        return [merged(drafts[:2]) for drafts in self.found]


_Steps = Generator[Epoch, list[list[Draft]], None]  # It is sent each team's models.


def most_epochs(ladder: Ladder, endless: bool) -> int:
    return len(ladder.rungs) + (_ENDLESS_EPOCHS if endless else _SEARCH_EPOCHS) + 1


class Course:
    """`epoch` is what the teams are to do next, or None at the end."""

    def __init__(
        self, shop: Workshop, ladder: Ladder, budget: StackBudget, settings: Settings
    ) -> None:
        self._shop, self._ladder, self._budget, self._settings = shop, ladder, budget, settings
        self._rungs: list[Rung] = []
        self._final: tuple[Draft, int] | None = None
        self.least_loss = np.inf  # out of fold
        self._steps = self._run()
        self.epoch: Epoch | None = next(self._steps)

    def take_in(self, found: list[list[Draft]]) -> None:
        """Go on with the models that the teams found in `epoch`."""
        try:
            self.epoch = self._steps.send(found)
        except StopIteration:
            self.epoch = None

    @property
    def rung(self) -> Rung:
        """The best one so far."""
        return self._rungs[self._ladder.best]

    def result(self) -> tuple[Draft, int]:
        """The best model so far, and the size that it is to have."""
        if self._final:
            return self._final
        starts, size = self._first_models()
        return starts[0], size

    def _run(self) -> _Steps:
        yield from self._climb()
        if self._settings.combine == "learned":
            yield from self._search_all_rows()
            yield from self._polish()

    def _climb(self) -> _Steps:
        """Each team grows a model without its fold, rung by rung, while those folds gain."""
        shop, ladder, omitted = self._shop, self._ladder, self._settings.score_on == "omitted"
        starts, ladder.blind_loss = [shop.start()] * shop.teams, shop.blind_loss()
        losses = []
        while not ladder.finished:
            bound = ladder.rungs[len(ladder.losses)]
            problems = [shop.problem(own, bound, team, omitted) for team, own in enumerate(starts)]
            jobs = self._budget.rung_jobs(bound / ladder.number)
            found = yield Epoch("folds", problems, [jobs] * shop.teams)
            self._rungs.append(rung := Rung(found, shop.out_of_fold([own[0] for own in found])))
            self.least_loss = min(self.least_loss, loss := shop.loss_of(rung.scores))
            losses.append((loss, shop.loss_on_blends(rung.best) or loss))
            # The teacher's outputs are less noisy than labels, but only labels show its mistakes.
            # Blends that hardly count in the fit are fitted badly at any size, so they count less.
            trust = shop.lesson.trust_teacher(rung.scores) * min(1, 4 * shop.lesson.blend_share)
            ladder.losses = [(real + trust * taught) / (1 + trust) for real, taught in losses]
            starts = rung.pairs

    def _first_models(self) -> tuple[list[Draft], int]:
        """Where each team begins on all rows, and the size: its own model, or the teams' vote."""
        shop, ladder = self._shop, self._ladder
        shop.fill_only(self.rung.best)
        if ladder.voters == 1:
            best, size = self.rung.best, ladder.rungs[ladder.best]
            voters = best[:_VOTING_TEAMS]
            if size == ladder.most or not (room := ladder.room_for_vote(shop.gain_of_vote(voters))):
                return best, size
            used, vote = max(map(shop.size_for, voters)), merged(voters)
            return [vote] * len(best), min(used + room, shop.size_for(vote), ladder.most)
        pairs = self.rung.pairs
        for count in range(1, min(ladder.voters, len(pairs)) + 1):
            if (size := shop.size_for(vote := merged(pairs[:count]))) >= ladder.most:
                break
        return [vote] * len(pairs), min(size, ladder.most)

    def _search_all_rows(self) -> _Steps:
        """After each epoch, all teams go on from the best model of any."""
        shop, (starts, size) = self._shop, self._first_models()
        shop.measure_code(starts[0])
        shop.take_in_vote(self.rung.best[:_TEACHING_TEAMS], self.rung.scores)
        self._final, losses = (starts[0], size), [np.inf, np.inf]
        jobs, steps = self._budget.final_search(size / self._ladder.number, self._ladder.given)
        epochs = _ENDLESS_EPOCHS if self._settings.endless else _SEARCH_EPOCHS
        if not (jobs or self._settings.endless):  # Only a model that is too large needs a search.
            epochs = int(not shop.problem(starts[0], size).admits(starts[0]))
        for _ in range(epochs):
            problems = [shop.problem(start, size, steps=steps) for start in starts]
            found = yield Epoch("all rows", problems, [max(jobs, 1)] * shop.teams)
            fitness = [problems[0].fitness(drafts[0]) for drafts in found]
            starts = [found[int(np.argmax(fitness))][0]] * len(starts)
            self._final = starts[0], size
            losses.append(TOTAL - max(fitness))
            if losses[-1] > (1 - _LEAST_GAIN) * losses[-3]:
                break

    def _polish(self) -> _Steps:
        """All jobs polish the same model, and the mean of their numbers has the least noise."""
        draft, size = self.result()
        jobs, steps = self._budget.last_polish(size / self._ladder.number)
        problem = self._shop.problem(draft, size, steps=steps)._replace(polish_only=True)
        teams, width = self._shop.teams, self._budget.width
        shares = [min(width, len(range(team, jobs, teams))) for team in range(teams)]
        found = yield Epoch("polish", [problem] * teams, shares)
        self._final = merged([draft for drafts in found[:jobs] for draft in drafts]), size
