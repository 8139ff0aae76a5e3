"""The memory's rules, and the coordinator's part in a search, with no process or socket."""

import threading
from dataclasses import replace

import numpy as np
import pytest

from ateam.errors import ProtocolError
from ateam.protocol.jobs import KINDS, MAX_SWAPS, RESCORE, Brief, Context, Result, Rules, Standing
from ateam_launch.coordinator.epochs import Epochs
from ateam_memory.population.memory import Memory
from toy_search import ROWS, SIZE, ToyPlan, ToyWorker, essence, search_in_process


def answer(job, *fitness, gains=()):
    """An individual's first row says which job made it."""
    rows = [[job.number + 10 * i, 198, 199] for i in range(len(fitness))]
    swaps = np.array(gains, np.int32).reshape(-1, 2)
    return Result(
        job.team, job.epoch, job.number, np.array(rows, np.int32), np.array(fitness), swaps, 1
    )


def started(strategy="elitist", width=2, jobs=20, patience=99, teams=1):
    memory = Memory(Rules(teams, ROWS, 3, width, strategy, seed=1))
    memory.open_epoch([Brief(3, 100, jobs, 5, patience)] * teams)
    for job in memory.take_jobs():
        assert (job.kind, job.evaluations, job.parents.shape) == (RESCORE, 3, (0, 3))
        memory.submit(answer(job, 20, 30, 10), "a")
    return memory


def test_job_k_is_drawn_after_commit_k_minus_width_whatever_arrives_first():
    memory = started()
    first, second = memory.take_jobs()
    assert memory.submit(answer(second, 50), "a") == []
    assert memory.take_jobs() == []
    commits = memory.submit(answer(first, 40), "b")
    assert [(c.job.number, c.agent, c.before, c.after) for c in commits] == [
        (1, "b", 30, 40),
        (2, "a", 40, 50),
    ]
    assert [(job.number, job.parents[0, 0]) for job in memory.take_jobs()] == [(3, 1), (4, 2)]


def test_kinds_rotate_with_an_offset_by_team():
    kinds = [job.kind for job in started(width=4, teams=2).take_jobs()]
    assert kinds == [*KINDS, *KINDS[1:], KINDS[0]]


def test_hints_are_the_gains_of_the_last_width_commits_latest_first():
    memory, hints = started(), []
    jobs = memory.take_jobs()
    for gains in ([(0, 1)], [(1, 2), (2, 3)], [], [(0, 4)] * MAX_SWAPS, [(1, 5)]):
        memory.submit(answer(jobs.pop(0), 30, gains=gains), "a")
        jobs += memory.take_jobs()
        hints.append(jobs[-1].hints[:, 1].tolist())
    assert hints == [[1], [2, 3, 1], [2, 3], [4] * MAX_SWAPS, [5] + [4] * (MAX_SWAPS - 1)]


@pytest.mark.parametrize("strategy", ["rm-rr", "rm-rw"])
def test_the_papers_strategies_hand_out_any_individual_and_no_hints(strategy):
    memory = started(strategy, width=20)
    jobs = memory.take_jobs()
    assert {job.parents[0, 0] for job in jobs} == {0, 10, 20}
    memory = started(strategy)
    memory.submit(answer(memory.take_jobs()[0], 50, gains=[(0, 1)]), "a")
    assert memory.take_jobs()[0].hints.shape == (0, 2)


def test_patience_ends_the_epoch_at_a_commit_and_later_results_do_not_count():
    memory = started(width=3, patience=2)
    first, second, third = memory.take_jobs()
    for job, fitness in [(third, 99), (second, 30), (first, 30)]:
        memory.submit(answer(job, fitness), "a")
    [[standing]] = memory.take_epochs()
    assert (standing.jobs, standing.fitness[0], standing.start_fitness) == (3, 30, 30)
    assert memory.jobs_done == 3


def test_a_team_goes_on_into_an_open_epoch_without_waiting_for_the_others():
    memory = started(width=1, jobs=1, teams=2)
    memory.open_epoch([Brief(3, 100, 0, 5, 99)] * 2)
    memory.submit(answer(memory.take_jobs()[1], 60), "a")
    [job] = memory.take_jobs()
    assert (job.team, job.epoch, job.kind, job.parents[0, 0]) == (1, 1, RESCORE, 1)
    assert memory.take_epochs() == []


@pytest.mark.parametrize(
    "fault",
    [
        {"individuals": np.array([[1, 2]], np.int32)},
        {"individuals": np.array([1, 2, 3], np.int32)},
        {"individuals": np.array([[1, 2, ROWS]], np.int32)},
        {"individuals": np.array([[1, -1, 2]], np.int32)},
        {"individuals": np.array([[2, 1, 2]], np.int32)},
        {"fitness": np.array([101])},
        {"fitness": np.array([-1])},
        {"fitness": np.array([1, 1])},
        {"evaluations": -1},
        {"evaluations": 10**6},
        {"gains": np.array([[3, 0]], np.int32)},
        {"gains": np.array([[0, ROWS]], np.int32)},
        {"gains": np.zeros((MAX_SWAPS + 1, 2), np.int32)},
        {"gains": np.zeros(2, np.int32)},
    ],
)
def test_a_result_out_of_range_is_refused_and_its_job_stays_open(fault):
    memory = started()
    good = answer(memory.take_jobs()[0], 50)
    with pytest.raises(ProtocolError):
        memory.submit(replace(good, **fault), "a")
    assert len(memory.submit(good, "a")) == 1
    assert memory.submit(good, "a") == []


def test_the_plan_sees_whole_epochs_up_to_two_before():
    plan = ToyPlan(epochs=5)
    outcome = search_in_process(plan, worker=ToyWorker())
    assert plan.calls == [(0, 0), (1, 0), (2, 1), (3, 2), (4, 3)]
    assert (len(outcome.history), outcome.stopped) == (5, False)
    assert outcome.evaluations == sum(s.evaluations for teams in outcome.history for s in teams)


def test_a_plan_may_end_before_its_last_epoch():
    class Short(ToyPlan):
        def contexts(self, epoch, history):
            return super().contexts(epoch, history) if epoch < 2 else None

    short = search_in_process(Short(), worker=ToyWorker())
    assert essence(short) == essence(search_in_process(ToyPlan(epochs=2), worker=ToyWorker()))
    assert not short.stopped


@pytest.mark.parametrize("jobs", [0, 2, 41])
def test_after_any_stop_every_team_has_a_population(jobs):
    stop, done = threading.Event(), []

    class Stopping(ToyWorker):
        def run(self, job, fetch):
            done.append(job)
            if len(done) >= jobs:
                stop.set()
            return super().run(job, fetch)

    seconds = None if jobs else 0
    outcome = search_in_process(
        ToyPlan(patience=999), stop=stop, seconds=seconds, worker=Stopping()
    )
    assert outcome.stopped
    assert [standing.individuals.shape for standing in outcome.history[0]] == [(4, SIZE)] * 3
    later = [[standing is None for standing in teams] for teams in outcome.history[1:]]
    assert later == ([[False, False, True]] if jobs == 41 else [])


def test_a_misreported_fitness_never_reaches_the_outcome(caplog):
    class Boasting(ToyWorker):
        def run(self, job, fetch):
            result = super().run(job, fetch)
            return replace(result, fitness=result.fitness * 0 + 600) if job.number < 2 else result

    caplog.set_level("INFO", "ateam")
    plan = ToyPlan(epochs=1)
    [standings] = search_in_process(plan, worker=Boasting()).history
    for standing, context in zip(standings, plan.contexts(0, []), strict=True):
        true = context.arrays["values"][standing.individuals].sum(axis=1)
        assert standing.fitness[0] == true[0] == true.max() < 600
        assert standing.start_fitness == context.arrays["values"][standing.start].sum()
    assert "a fitness of 600" in caplog.text


@pytest.mark.parametrize("shared", [True, False])
def test_an_individual_is_checked_once_in_each_distinct_context(shared):
    class Counting(ToyWorker):
        checks = 0

        def fitness(self, *arguments):
            self.checks += 1
            return super().fitness(*arguments)

    class Copies(ToyPlan):
        def contexts(self, epoch, history):
            values = [np.arange(ROWS) % 50 + team * (not shared) for team in range(3)]
            briefs = [replace(self.brief, jobs=team) for team in range(3)]
            return [Context(b, {}, {"values": v}) for b, v in zip(briefs, values, strict=True)]

    worker, rows = Counting(), np.arange(SIZE, dtype=np.int32)
    epochs = Epochs(Copies(), worker, lambda *_, **__: None, ())
    contexts = epochs.open_next()
    epochs.close_next([Standing(rows[None], np.array([600]), rows, 600, 0, 0)] * 3)
    for standing, context in zip(epochs.history[0], contexts, strict=True):
        assert standing.fitness[0] == standing.start_fitness == context.arrays["values"][rows].sum()
    assert worker.checks == (1 if shared else 3)
