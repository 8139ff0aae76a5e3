"""The search in the calling process: the same memory and worker, and no socket."""

import os
import platform
import threading
import time
from collections import defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ateam.protocol.jobs import Job
from ateam.system.machine import own_cores
from ateam_launch.coordinator.coordinator import Coordinator
from ateam_memory.population.memory import key_of

REPORT_SECONDS = 0.25
MOST_THREADS = 4  # that do jobs. More would only wait for Python's lock.


def work_here(coordinator: Coordinator) -> None:
    """Do the jobs. If the plan is `threaded`, a thread on each further core does some of them."""
    coordinator.begin()
    rules, threaded = coordinator.memory.rules, coordinator.epochs.plan.threaded
    crew = _Crew(
        coordinator, min(own_cores() - 1, rules.teams * rules.width, MOST_THREADS) * threaded
    )
    with ThreadPoolExecutor(max(1, crew.helpers)) as pool:
        helping = [pool.submit(crew.help) for _ in range(crew.helpers)]
        try:
            crew.lead()
        finally:
            crew.dismiss()
    for helper in helping:
        helper.result()
    crew.close_epochs()
    crew.report()


class _Crew:
    """The threads of one search. The lock guards the memory; jobs and plans are made without it."""

    def __init__(self, coordinator: Coordinator, helpers: int) -> None:
        self._coordinator, self._memory, self.helpers = coordinator, coordinator.memory, helpers
        self._lock = threading.Lock()
        self._changed, self._dismissed = threading.Condition(self._lock), False
        self._changes = self._waiting = 0  # of the memory, so far; threads that wait for the next
        self._jobs: deque[Job] = deque()
        self._busy: list[int] = []  # the team of each job that is under way
        # Those that are free, by team. A worker holds the context and the state of one job.
        self._workers: defaultdict[int, list[Any]] = defaultdict(list)
        account = coordinator.activity.enrol("coordinator", "local", platform.node(), os.getpid())
        self._agent = account.name

    def lead(self) -> None:
        """Only this thread speaks to the plan. Alone, it keeps just one set of contexts alive."""
        coordinator, epochs, next_report = self._coordinator, self._coordinator.epochs, 0.0
        while not (epochs.finished or self._dismissed or coordinator.must_stop()):
            seen = self._changes
            if (now := time.monotonic()) >= next_report:
                next_report = now + REPORT_SECONDS
                with self._lock:
                    self.report()
                    coordinator.checkpoint()
            if self.helpers and epochs.opened < epochs.plan.epochs and self._plan_ahead():
                continue
            if not (self._do_job() or self._plan_ahead() or epochs.finished):
                self._wait(seen)

    def help(self) -> None:
        try:
            while not self._dismissed:
                seen = self._changes
                if not self._do_job():
                    self._wait(seen)
        finally:
            self.dismiss()

    def dismiss(self) -> None:
        with self._lock:
            self._dismissed = True
            self._announce()

    def close_epochs(self) -> None:
        with self._lock:
            self._coordinator.close_epochs(self._memory.take_epochs())

    def report(self) -> None:
        activity = self._coordinator.activity
        self._coordinator.recorder.report(
            activity.progress(self._memory, None), activity.take_entries()
        )

    def _announce(self) -> None:
        self._changes += 1
        if self._waiting:
            self._changed.notify_all()

    def _wait(self, seen: int) -> None:
        with self._lock:
            if self._changes == seen and not self._dismissed:
                self._waiting += 1
                self._changed.wait(REPORT_SECONDS)
                self._waiting -= 1

    def _plan_ahead(self) -> bool:
        """Open the next epoch, if it can be planned by now."""
        self.close_epochs()
        if not self._coordinator.epochs.can_open:
            return False
        if contexts := self._coordinator.open_next():
            with self._lock:
                self._memory.open_epoch([context.brief for context in contexts])
                self._announce()
        return True

    def _do_job(self) -> bool:
        """Do a job, if there is one."""
        memory, epochs = self._memory, self._coordinator.epochs
        with self._lock:
            self._jobs += memory.take_jobs()
            if not self._jobs:
                return False
            job = self._take_job()
            if not memory.awaited(key := key_of(job)):
                return True
            context, free = epochs.contexts[job.epoch][job.team], self._workers[job.team]
            worker = free.pop() if free else epochs.new_worker() if self.helpers else epochs.worker
            self._busy.append(job.team)
        result = worker.run(job, lambda: context)
        with self._lock:
            self._busy.remove(job.team)
            free.append(worker)
            if not self.helpers or memory.awaited(key):
                self._coordinator.activity.credit(memory.accept(result, self._agent), memory)
            self._announce()
        return True

    def _take_job(self) -> Job:
        """If possible, not a busy team's, which would need a second worker for the same context."""
        for job in self._jobs:
            if job.team not in self._busy:
                self._jobs.remove(job)
                return job
        return self._jobs.popleft()
