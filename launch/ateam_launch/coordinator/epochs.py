"""The coordinator's part in a search, whichever transport carries the jobs.

It asks the plan for contexts, and checks each team's best before the plan may see it.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ateam.protocol.jobs import Context, Rules, Standing
from ateam_launch.plans.base import Outcome, Plan
from ateam_memory.population.memory import Memory
from ateam_memory.population.team import Team

if TYPE_CHECKING:
    from ateam_agents.worker import Worker

_Fitness = Callable[[int, NDArray[np.int32]], int]  # of a team's individual


class Epochs:
    """The finished epochs' standings, and the open epochs' contexts."""

    def __init__(
        self, plan: Plan, worker: "Worker | None", note: Callable[..., Any], allow: tuple[str, ...]
    ) -> None:
        self.plan, self._worker, self._note, self._allow = plan, worker, note, allow
        self.history: list[list[Standing]] = []
        self.contexts: dict[int, list[Context]] = {}
        self.opened = 0
        self._limit = plan.epochs

    @cached_property
    def worker(self) -> "Worker":
        """Loaded late, so that the other processes can start meanwhile."""
        return self.new_worker()

    def new_worker(self) -> "Worker":
        return self._worker or import_module("ateam_agents.worker").Worker(self._allow)

    @property
    def finished(self) -> bool:
        return len(self.history) >= self._limit

    @property
    def can_open(self) -> bool:
        """Whether another epoch may follow, and the history that it depends on is whole."""
        return self.opened < self._limit and len(self.history) >= self.opened - self.plan.lag

    def open_next(self) -> list[Context] | None:
        """The next epoch's contexts, or None if there is none or it cannot be planned yet."""
        epoch = self.opened
        if not self.can_open:
            return None
        contexts = self.plan.contexts(epoch, self.history[: max(0, epoch - self.plan.lag)])
        if contexts is None:
            self._limit = epoch
            return None
        self.contexts[epoch] = contexts
        self.opened += 1
        return contexts

    def close_next(self, standings: list[Standing], *, checked: bool = False) -> None:
        """Enter the oldest open epoch into the history, and let go of its contexts."""
        epoch = len(self.history)
        if not checked:
            fitness = self._true_fitness(epoch)
            standings = [self._checked(fitness, t, epoch, s) for t, s in enumerate(standings)]
        self.history.append(standings)
        del self.contexts[epoch]

    def outcome(self, memory: Memory, seconds: float) -> Outcome:
        """What the search found. If it is not finished, the teams count as they stand."""
        history: list[list[Standing | None]] = [list(standings) for standings in self.history]
        unfinished = memory.unfinished_epochs()
        evaluations = memory.evaluations
        if not history:  # A model needs a population from every team, however early the stop.
            if not self.opened:
                self.open_next()
            unfinished = unfinished or [[None] * self.plan.rules.teams]
            for team, standing in enumerate(unfinished[0]):
                if standing is None:
                    unfinished[0][team] = standing = self._first_standing(memory.rules, team)
                    evaluations += standing.evaluations
        for epoch, standings in enumerate(unfinished, len(history)):
            if any(standings):
                fitness = self._true_fitness(epoch)
                history.append(
                    [s and self._checked(fitness, t, epoch, s) for t, s in enumerate(standings)]
                )
        return Outcome(history, evaluations, seconds, not self.finished, dict(memory.improvements))

    def _first_standing(self, rules: Rules, index: int) -> Standing:
        context = self.contexts[0][index]
        team = Team(rules, context.brief, index, 0)
        team.commit(self.worker.run(team.begin(None), lambda: context), "")
        standing = team.standing()
        assert standing is not None
        return standing

    def _true_fitness(self, epoch: int) -> _Fitness:
        """Teams often share a context and a start, so no fitness is worked out twice."""
        contexts = self.contexts[epoch]
        known: defaultdict[bytes, list[tuple[Context, int]]] = defaultdict(list)

        def fitness(team: int, individual: NDArray[np.int32]) -> int:
            earlier, context = known[individual.tobytes()], contexts[team]
            for other, found in earlier:
                if _judge_alike(context, other):
                    return found
            found = self.worker.fitness(team, epoch, lambda: context, individual)
            earlier.append((context, found))
            return found

        return fitness

    def _checked(self, judge: _Fitness, team: int, epoch: int, standing: Standing) -> Standing:
        """The standing with true figures for its start and for whichever individual is best."""

        def true_fitness(individual: NDArray[np.int32], claimed: int) -> int:
            true = judge(team, individual)
            if true != claimed:
                self._note("misreported", team=team, epoch=epoch, claimed=claimed, true=int(true))
            return true

        fitness, seen = standing.fitness.copy(), set()
        while (best := int(fitness.argmax())) not in seen:
            seen.add(best)
            fitness[best] = true_fitness(standing.individuals[best], int(fitness[best]))
        order = np.argsort(-fitness, kind="stable")
        return replace(
            standing,
            individuals=standing.individuals[order],
            fitness=fitness[order],
            start_fitness=true_fitness(standing.start, standing.start_fitness),
        )


def _judge_alike(one: Context, other: Context) -> bool:
    """Whether two contexts differ at most in their counts of jobs."""
    return (
        replace(one.brief, jobs=other.brief.jobs) == other.brief
        and one.options == other.options
        and one.arrays.keys() == other.arrays.keys()
        and all(
            array is other.arrays[name] or np.array_equal(array, other.arrays[name])
            for name, array in one.arrays.items()
        )
    )
