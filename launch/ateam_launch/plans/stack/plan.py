"""The default model: teams climb a ladder of sizes on their folds, then search on all rows."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ateam.dataset import Floats
from ateam.ensembles.pruning import prune_trees
from ateam.protocol.jobs import Context, Standing
from ateam.protocol.progress import LiveScore
from ateam.sampling import sample_by_importance
from ateam.stack.fitting.draft import Draft
from ateam.stack.fitting.fitter import Fitter
from ateam.stack.fitting.lesson import MOST_ROWS, Lesson, Wishes
from ateam.stack.fitting.merging import merged
from ateam.stack.fitting.task import Task
from ateam.system.threads import one_thread
from ateam.training import Training
from ateam_agents.model_search.problem import ModelProblem
from ateam_agents.worker import MODELS
from ateam_launch.plans.base import Choice, Fit, History, Method, Outcome
from ateam_launch.plans.stack.budget import StackBudget
from ateam_launch.plans.stack.course import Course, Epoch, Rung, most_epochs
from ateam_launch.plans.stack.shape import Shape
from ateam_launch.plans.stack.sizing import Ladder
from ateam_launch.plans.stack.workshop import Workshop
from ateam_launch.settings import Settings

_FOLDS_OF_ONE_TEAM = 4
_HURRIED_SIZE = 128  # numbers, to which the coordinator grows a model if the teams had no time
_SAVED_BY_A_START = 0.75  # of the effort, if the earlier model has the whole size
_PRUNING_ROWS = 20_000


class StackPlan(Method):
    """Its course takes in each epoch as the history brings it, so a plan finishes only once."""

    kernels, threaded, lag = (MODELS,), True, 0
    fitness_name = None

    def __init__(self, training: Training, settings: Settings) -> None:
        numeric, classes = training.data.targets is not None, training.data.n_classes
        rows = min(len(training.data.labels), MOST_ROWS)
        self._shape = shape = Shape.of(training, settings)
        effort = settings.effort
        if training.start is not None:
            numbers = shape.most / shape.prices.number if shape.most else training.start.size
            effort *= 1 - _SAVED_BY_A_START * min(1, training.start.size / max(1, numbers))
        self._budget = budget = StackBudget(effort, rows, 1 if numeric or classes == 2 else classes)
        width = settings.width or budget.width
        population = settings.population or min(width, 4)
        super().__init__(training, replace(settings, width=width, population=population))
        self.rules = replace(self.rules, elastic=settings.endless)
        if settings.keep == "auto":
            self.keep = max(self.keep, min(self.rules.rows // 4, round(24 * np.sqrt(rows))))
        self._ladder = Ladder.up_to(
            shape.least, budget.top, shape.most, shape.prices.number, budget.usual.top
        )
        if training.start is not None:
            size = shape.most or max(shape.least, training.start.size)
            self._ladder = replace(self._ladder, rungs=[size], most=size)
        self.epochs = most_epochs(self._ladder, settings.endless)
        numbers = self._ladder.rungs[-1] / shape.prices.number
        self.work = 4 * self.rules.teams * budget.rung_jobs(numbers) * budget.seconds(numbers)
        self._taken = 0  # epochs

    def contexts(self, epoch: int, history: History) -> list[Context] | None:
        if (orders := self._take_in(history)) is None:
            return None
        jobs, unit = orders.jobs, self._workshop.lesson.outputs.unit
        if self.settings.iterations is not None and not orders.problems[0].polish_only:
            per_team = self.settings.effort * self.settings.iterations * self.rules.population
            jobs = [int(np.ceil(per_team))] * len(jobs)
        pairs = zip(orders.problems, jobs, strict=True)
        return [own.to_context(count, self.patience, orders.stage, unit) for own, count in pairs]

    def score(self, history: History) -> LiveScore | None:
        self._take_in(history)
        return self._workshop.as_score(self._course.least_loss) if history else None

    def finish(self, outcome: Outcome) -> Fit:
        """After an early stop, the latest models count as the end of their epoch."""
        self._take_in(outcome.history)
        shop, rung = self._workshop, self._course.rung
        with one_thread():
            if self.settings.combine == "learned":
                draft, size = self._course.result()
                if outcome.stopped and size < (quick := _HURRIED_SIZE * self._ladder.number):
                    size = round(min(quick, self._ladder.most))
                    draft = self._grown(shop.problem(draft, size).task, draft, self.rng("hurried"))
                self._size, factor = size, shop.boldness(rung.scores)
                ensemble, trees = shop.model_of(draft, size, factor, self.rng("model"))
            else:
                vote = merged(rung.best, self._say_of_teams(rung))
                self._size = shop.size_for(vote)
                ensemble, trees = shop.model_of(vote, None, 1.0, self.rng("model"))
            pool = shop.lesson.rows[shop.lesson.kept]
            choices = [Choice(0, rows) for rows in trees]
            fit = Fit(choices, ensemble, outcome.stopped, np.sort(pool))
            fit = self._pruned(fit) if self.settings.prune else fit
        if self.data.targets is not None and self.rules.teams > 1:
            seen = shop.out_of_fold(rung.best[1:] + rung.best[:1])  # each by the next team
            fit = replace(fit, in_fold=shop.as_outputs(seen, self.rules.rows))
        out_of_fold = shop.as_outputs(rung.scores, self.rules.rows)
        return replace(
            fit,
            teams=shop.teams_of_kept_rows(),
            out_of_fold=out_of_fold,
            teacher=self.training.teacher,
        )

    def on_random_sample(self, fit: Fit, draw: int = 0) -> Fit:
        """A model of the same size on random prototypes, grown greedily and polished once."""
        rng, shop = self.rng("baseline", draw), self._workshop
        size = self._size
        if fit.ensemble and not self._shape.flash:  # The fit may not have used all its room.
            size = max(1, fit.ensemble.size)
        task, rows = shop.on_random_rows(size, len(fit.rows), rng)
        with one_thread():
            draft = self._grown(task, shop.start(fresh=True), rng)
            ensemble, _ = shop.model_of(draft, size, 1.0, rng)
        return Fit([], ensemble, fit.hurried, rows)

    def resolved_settings(self, fit: Fit) -> Settings:
        settings = super().resolved_settings(fit)
        if settings.size == "auto" and settings.combine == "learned":
            settings = replace(settings, size=self._size)
        return settings

    @cached_property
    def _workshop(self) -> Workshop:
        settings, teams = self.settings, self.rules.teams
        wishes = Wishes(
            teams if teams > 1 else _FOLDS_OF_ONE_TEAM,
            self.keep,
            self._budget.effort,
            settings.metric == "mae",
            self._shape.fills_gaps,
            self._shape.flash is not None,
        )
        lesson = Lesson(self.training, self.importance, wishes, self.rng("lesson"))
        return Workshop(lesson, self._shape, teams, self._budget.steps, self.training.start)

    @cached_property
    def _course(self) -> Course:
        return Course(self._workshop, self._ladder, self._budget, self.settings)

    def _take_in(self, history: History) -> Epoch | None:
        """Give the course the epochs that it has not met yet, and return its next one."""
        with one_thread():
            while self._course.epoch and self._taken < len(history):
                pairs = zip(self._course.epoch.problems, history[self._taken], strict=True)
                self._course.take_in([_models_of(*pair) for pair in pairs])
                self._taken += 1
            return self._course.epoch

    def _grown(self, task: Task, draft: Draft, rng: np.random.Generator) -> Draft:
        """With no search, and no more steps than a job of the usual effort takes."""
        fitter = Fitter(task._replace(steps=min(task.steps, self._budget.usual.steps)), rng)
        return fitter.shrunk(fitter.filled(draft))

    def _say_of_teams(self, rung: Rung) -> Floats:
        """Each team's share of a plain vote: equal, or the more the less its own fold's loss."""
        says = np.ones(len(rung.found))
        if self.settings.combine == "weighted":
            says /= [self._workshop.loss_of(rung.scores, team) for team in range(len(says))]
        return says / says.sum()

    def _pruned(self, fit: Fit) -> Fit:
        """Only the trees that forward search chooses, on the rows that were not kept."""
        unkept = self.importance.copy()
        unkept[fit.rows] = 0
        if not (fit.ensemble and fit.choices and unkept.any()):
            return fit
        rows, weights = sample_by_importance(unkept, _PRUNING_ROWS, self.rng("prune"))
        ensemble, trees = prune_trees(fit.ensemble, self.data.take(rows), weights)
        return Fit([fit.choices[tree] for tree in trees], ensemble, fit.hurried)


def _models_of(problem: ModelProblem, standing: Standing | None) -> list[Draft]:
    """A team's best model, and any others that its search found and that keep the rules."""
    if standing is None:
        return [problem.start]
    count = max(1, np.count_nonzero(standing.fitness > standing.start_fitness))
    drafts = [problem.read(genes) for genes in standing.individuals[:count]]
    return [draft for draft in drafts if draft] or [problem.start]
