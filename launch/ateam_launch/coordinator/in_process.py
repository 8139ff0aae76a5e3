"""The search in the calling process: the same memory and worker, and no socket."""

import os
import platform
import time
from collections import deque
from functools import partial

from ateam.protocol.jobs import Job
from ateam_launch.coordinator.coordinator import Coordinator
from ateam_memory.population.memory import key_of

REPORT_SECONDS = 0.25


def work_here(coordinator: Coordinator) -> None:
    """Do the jobs in turn. An epoch opens when the last is over, so one set of contexts lives."""
    memory, activity, epochs = coordinator.memory, coordinator.activity, coordinator.epochs
    coordinator.begin()
    agent = activity.enrol("coordinator", "local", platform.node(), os.getpid()).name
    jobs: deque[Job] = deque()
    next_report = 0.0

    def report() -> None:
        coordinator.recorder.report(activity.progress(memory, None), activity.take_entries())

    while not epochs.finished and not coordinator.must_stop():
        if (now := time.monotonic()) >= next_report:
            next_report = now + REPORT_SECONDS
            report()
            coordinator.checkpoint()
        jobs += memory.take_jobs()
        if not jobs:
            coordinator.close_epochs(memory.take_epochs())
            if coordinator.open_next():
                memory.open_epoch([context.brief for context in epochs.contexts[memory.opened]])
        elif memory.awaited(key_of(job := jobs.popleft())):
            fetch = partial(epochs.contexts[job.epoch].__getitem__, job.team)
            activity.credit(memory.accept(epochs.worker.run(job, fetch), agent), memory)
    coordinator.close_epochs(memory.take_epochs())
    report()
