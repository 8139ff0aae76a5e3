"""A plan and a worker that need no compiler, for tests of the memory and its transports."""

import numpy as np

from ateam.protocol.jobs import RESCORE, Brief, Context, Result, Rules
from ateam_launch.cluster.deployment import Deployment
from ateam_launch.coordinator.coordinator import Coordinator
from ateam_launch.coordinator.in_process import work_here
from ateam_launch.plans.base import Plan

ROWS, SIZE = 200, 6


class ToyPlan(Plan):
    """An individual's fitness is the sum of its rows' values, which depend on the history."""

    def __init__(self, teams=3, epochs=4, jobs=12, width=3, strategy="elitist", patience=40):
        self.rules = Rules(teams, ROWS, 4, width, strategy, seed=7)
        self.epochs = epochs
        self.brief = Brief(SIZE, 100 * SIZE, jobs, 5, patience)
        self.calls = []

    def contexts(self, epoch, history):
        self.calls.append((epoch, len(history)))
        past = sum(int(standing.individuals.sum()) for teams in history for standing in teams)
        values = np.random.default_rng([epoch, past]).integers(0, 101, (self.rules.teams, ROWS))
        return [Context(self.brief, {}, {"values": row}) for row in values]


class ToyWorker:
    def __init__(self, allow=()):
        pass

    def fitness(self, team, epoch, fetch, individual):
        return int(fetch().arrays["values"][individual].sum())

    def run(self, job, fetch):
        values, random = fetch().arrays["values"], np.random.default_rng(job.seed)
        individuals, gains = job.parents.copy(), []
        if job.kind != RESCORE:
            moves = random.integers(0, (SIZE, ROWS), (job.evaluations, 2))
            for slot, row in [*job.hints.tolist(), *moves.tolist()]:
                if row not in individuals[0] and values[row] > values[individuals[0, slot]]:
                    individuals[0, slot] = row
                    gains.append((slot, row))
        elif not len(individuals):
            rows = [random.choice(ROWS, SIZE, replace=False) for _ in range(job.evaluations)]
            individuals = np.array(rows, np.int32)
        fitness = values[individuals].sum(axis=1)
        swaps = np.array(gains, np.int32).reshape(-1, 2)
        return Result(job.team, job.epoch, job.number, individuals, fitness, swaps, job.evaluations)


def essence(outcome):
    """All of an outcome that a seed fixes, in a form that compares with ==."""
    return [listed(outcome.history), outcome.evaluations, outcome.improvements]


def listed(history):
    return [
        [s and [np.asarray(value).tolist() for value in vars(s).values()] for s in standings]
        for standings in history
    ]


def search_in_process(plan, monitor=None, *, worker, seconds=None, stop=None):
    stopped = stop.is_set if stop else lambda: False
    coordinator = Coordinator(plan, Deployment(seconds=seconds), monitor, stopped, worker)
    work_here(coordinator)
    return coordinator.finish()
