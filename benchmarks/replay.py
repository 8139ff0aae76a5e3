"""A launch in one process with each job's CPU time, and the time that many agents would take.

`python -m benchmarks.replay FILE ARGUMENT...` runs `ateam ARGUMENT...` and writes its `Recording`.
All that is not a job counts as the coordinator's, on one core, while every agent waits. The time
that contexts and results take on the wire is not counted.
"""

import heapq
import json
import sys
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple
from unittest import mock

Epoch = list[list[float]]  # the seconds of each team's jobs, by their numbers


class Recording(NamedTuple):
    serial: float  # the coordinator's CPU seconds
    width: int
    epochs: list[Epoch]

    def seconds(self, agents: int) -> float:
        """No epoch begins before the last one has ended."""
        return self.serial + sum(makespan(epoch, self.width, agents) for epoch in self.epochs)


def makespan(epoch: Epoch, width: int, agents: int) -> float:
    """Results are committed in order. Job k waits for commit k - width, and for commit 0."""
    ready, now = deque((team, 0) for team in range(len(epoch))), 0.0
    running: list[tuple[float, int, int]] = []
    done, commits = set(), [0] * len(epoch)
    while ready or running:
        while ready and len(running) < agents:
            team, job = ready.popleft()
            heapq.heappush(running, (now + epoch[team][job], team, job))
        now, team, job = heapq.heappop(running)
        done.add((team, job))
        while (team, commit := commits[team]) in done:
            commits[team] += 1
            drawn = range(commit + width if commit else 1, commit + width + 1)
            ready += [(team, job) for job in drawn if job < len(epoch[team])]
    return now


def record(path: Path, arguments: list[str]) -> None:
    from ateam_agents.worker import MODELS, Worker, warm_up
    from ateam_launch.commands.cli import main
    from ateam_launch.coordinator.coordinator import Coordinator

    epochs: list[Epoch] = []
    widths = []

    def work(coordinator: Coordinator) -> None:
        coordinator._trusted = False  # It checks the results, as it does those of agents.
        memory, worker = coordinator.memory, Worker()
        widths.append(memory.rules.width)
        warm_up(MODELS)
        coordinator.begin()
        while contexts := coordinator.open_next():
            memory.open_epoch([context.brief for context in contexts])
            epochs.append([[] for _ in contexts])
            while jobs := memory.take_jobs():
                for job in jobs:
                    began = time.thread_time()
                    result = worker.run(job, lambda own=contexts[job.team]: own)
                    epochs[-1][job.team].append(time.thread_time() - began)
                    memory.submit(result, "")
            coordinator.close_epochs(memory.take_epochs())

    sys.argv[1:] = [*arguments, "--agents", "0"]
    try:
        with mock.patch("ateam_launch.coordinator.search.work_here", work):
            main()
    except SystemExit as end:
        if end.code:
            raise
    jobs = sum(sum(team) for epoch in epochs for team in epoch)
    (width,) = widths
    path.write_text(json.dumps(Recording(time.process_time() - jobs, width, epochs)))


if __name__ == "__main__":
    record(Path(sys.argv[1]), sys.argv[2:])
