"""What the methods share whose individuals are sets of rows: `reduce` and the papers' presets."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from ateam.neighbours.hvdm import Hvdm, fit_hvdm
from ateam.protocol.jobs import Context
from ateam_agents.search.problem import Problem
from ateam_launch.plans.base import Choice, Fit, History, Method, Outcome


class RowMethod(Method):
    """A method whose individuals are sets of rows."""

    @abstractmethod
    def choices(self, history: History, searched: bool) -> list[Choice]:
        """The teams' best prototypes, or those that they started from."""

    @abstractmethod
    def assemble(self, choices: list[Choice], hurried: bool) -> Fit:
        """Grow the trees, if the method has any, and combine them."""

    def finish(self, outcome: Outcome, searched: bool = True) -> Fit:
        """The result of the search or, with `searched` false, of its starting populations."""
        return self.assemble(self.choices(outcome.history, searched), outcome.stopped)

    def on_random_sample(self, fit: Fit, draw: int = 0) -> Fit:
        """The same method with no search: a random row stands in for each kept one."""
        rng = self.rng("baseline", draw)
        stand_ins = rng.permutation(self.stratified(len(fit.rows), rng))
        return self.assemble(
            [c._replace(rows=stand_ins[np.searchsorted(fit.rows, c.rows)]) for c in fit.choices],
            fit.hurried,
        )

    @cached_property
    def hvdm(self) -> Hvdm:
        """The distance, learned from all training rows."""
        return fit_hvdm(self.data)

    def context(self, problem: Problem, evaluations: float, per_job: int) -> Context:
        """A team's orders to spend some evaluations, unless the settings give a count of jobs."""
        settings, jobs = self.settings, evaluations / per_job
        if settings.iterations is not None:
            jobs = settings.iterations * self.rules.population
        if problem.size == len(problem.rows):
            jobs = 0  # There is nothing to choose.
        return problem.to_context(int(np.ceil(jobs * settings.effort)), per_job, self.patience)
