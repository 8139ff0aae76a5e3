"""The search in the calling process: the same memory and worker, and no socket."""

import os
import platform
import threading
import time
from collections import deque
from functools import partial
from importlib import import_module

from ateam.jobs import Job
from ateam.progress import Monitor
from ateam_launch.epochs import Epochs, Worker
from ateam_launch.plan import Outcome, Plan
from ateam_memory.ledger import Ledger
from ateam_memory.memory import Memory, key_of


def search_in_process(
    plan: Plan,
    monitor: Monitor | None = None,
    *,
    seconds: float | None = None,
    stop: threading.Event | None = None,
    allow: tuple[str, ...] = (),
    worker: Worker | None = None,
) -> Outcome:
    """Run a plan to its end, or until `seconds` have passed or `stop` is set."""
    worker = worker or import_module("ateam_agents.work").Worker(allow)
    memory, ledger = Memory(plan.rules), Ledger(plan.epochs, best=[None] * plan.rules.teams)
    epochs = Epochs(plan, worker, ledger.note)
    agent = ledger.enrol("", "local", platform.node(), os.getpid()).name
    start = reported = time.monotonic()
    jobs: deque[Job] = deque()
    while not epochs.finished:
        now = time.monotonic()
        if (stop and stop.is_set()) or (seconds is not None and now - start >= seconds):
            break
        if now - reported > 0.25:
            reported = now
            ledger.take_entries()
            if monitor:
                monitor.progress(ledger.progress(memory, None))
        jobs += memory.take_jobs()
        if not jobs:
            for standings in memory.take_epochs():
                epochs.close_next(standings)
            if epochs.open_next():
                memory.open_epoch([context.brief for context in epochs.contexts[memory.opened]])
        elif memory.awaited(key_of(job := jobs.popleft())):
            result = worker.run(job, partial(epochs.contexts[job.epoch].__getitem__, job.team))
            ledger.credit(memory.submit(result, agent), memory)
    for standings in memory.take_epochs():
        epochs.close_next(standings)
    if monitor:
        monitor.progress(ledger.progress(memory, None))
    return epochs.outcome(memory, time.monotonic() - start)
