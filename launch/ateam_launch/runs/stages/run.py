"""What the stages of one run share, and what they hand on to be written."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import numpy as np

from ateam.dataset import Floats, Rows
from ateam.ensembles.interface import TreeEnsemble
from ateam.models.intervals import Intervals
from ateam.models.model import Model
from ateam.system.interrupts import interrupt_sets
from ateam.tables.table import Table
from ateam.text import printable
from ateam_launch.coordinator.search import search
from ateam_launch.folder.run_folder import RunFolder
from ateam_launch.plans import Method
from ateam_launch.plans.base import Outcome
from ateam_launch.runs.records.request import Request
from ateam_launch.runs.records.results import Earlier, SizeCurve
from ateam_launch.runs.stages.timer import Stop, Timer
from ateam_launch.watching.view import View


@dataclass(frozen=True)
class Run:
    request: Request
    folder: RunFolder
    view: View
    timer: Timer
    stop: Stop
    until_the_end: ExitStack

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.request.settings.seed, *purpose.encode()])

    def begin(self, notices: Iterable[str], plan: Method | None) -> None:
        """The input is good, so say how it was read. From now on, Ctrl-C keeps the best so far."""
        for line in notices:
            self.view.notice(line)
        if plan:
            seed, agents = self.request.settings.seed, self._agents_for(plan)
            who = f"{agents} agent{'s' * (agents != 1)}"
            if self.request.default_agents and not agents:
                who = "and no agent starts, since the jobs take less time than their messages would"
            self.view.notice(printable(f"Run {self.folder.path}: seed {seed}, {who}."))
            self.until_the_end.enter_context(interrupt_sets(self.stop))

    def _agents_for(self, plan: Method) -> int:
        """As many as the user asked for or, by default, only those that the plan can keep busy."""
        deployment = self.request.deployment
        if not self.request.default_agents:
            return deployment.agents
        if plan.work == 0 and replace(deployment, agents=0).in_process:
            return 0
        if plan.rules.elastic:
            return deployment.agents
        return min(deployment.agents, plan.rules.teams * plan.rules.width)

    def search(self, plan: Method) -> Outcome:
        """The search that the folder logs. It goes on from a checkpoint, if there is one."""
        agents, seconds = self._agents_for(plan), self.timer.for_search()
        deployment = replace(self.request.deployment, agents=agents, seconds=seconds)
        rows = len(plan.data.labels)
        self.view.stage(f"Searching {rows:,} training rows")
        outcome = search(plan, deployment, self.view, stop=self.stop, folder=self.folder)
        self.view.stage("Assembling the result")
        return outcome


@dataclass
class SearchCost:
    """What one or more searches spent."""

    evaluations: int = 0
    seconds: float = 0.0
    stopped: bool = False
    improvements: dict[str, int] = field(default_factory=dict)

    def add(self, other: "Outcome | SearchCost") -> "SearchCost":
        self.evaluations += int(other.evaluations)
        self.seconds += other.seconds
        self.stopped |= other.stopped
        for kind, count in other.improvements.items():
            self.improvements[kind] = self.improvements.get(kind, 0) + count
        return self


@dataclass(frozen=True)
class Kept:
    """A run's result."""

    table: Table
    rows: Rows  # of the table, in order
    teams: list[list[int]]  # for each of them
    ensemble: TreeEnsemble | None  # None if no model file can hold the learner
    cost: SearchCost
    curve: SizeCurve | None = None  # by which the size was found
    barely_searched: bool = False
    positive: int | None = None  # as in `Model`
    intervals: Intervals | None = None
    earlier: Earlier | None = None
    class_weights: Floats | None = None  # as in `Fit`

    @property
    def model(self) -> Model | None:
        table = self.table
        if self.ensemble is None:
            return None
        model = Model(self.ensemble, table.schema, table.classes, table.target)
        return replace(model, positive=self.positive, intervals=self.intervals)
