"""How many jobs the memory server commits a second, from 256 agents that answer at once.

    python -m benchmarks.server DATA_FOLDER

The coordinator and the server are real, with encryption, logs and checkpoints. The agents are
sockets in one more process, and hand each parent back unchanged. No data set is read.
"""

import argparse
import math
import multiprocessing
import os
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import zmq

from ateam.protocol import messages
from ateam.protocol.jobs import RESCORE, Brief, Context, Job, Result, Rules
from ateam.protocol.join import Join, read_join
from ateam.protocol.progress import Progress
from ateam_agents.process.connection import Connection, dealer
from ateam_launch.cluster.deployment import Deployment
from ateam_launch.coordinator.coordinator import Coordinator
from ateam_launch.coordinator.distributed import DistributedSearch
from ateam_launch.folder.run_folder import RunFolder
from ateam_launch.plans.base import History, Plan

AGENTS, TEAMS, SLOTS, WIDTH = 256, 10, 200, 64
TARGET = 5000
WARM_UP_SECONDS = 2.0


class EndlessPlan(Plan):
    rules = Rules(TEAMS, rows=100_000, population=8, width=WIDTH, strategy="elitist", seed=0)
    epochs = 1

    def contexts(self, epoch: int, history: History) -> list[Context]:
        brief = Brief(SLOTS, total=1000, jobs=1 << 40, evaluations=100, patience=1 << 60)
        return [Context(brief, {}, {"values": np.zeros((self.rules.rows, 20))})] * TEAMS


class Sample(NamedTuple):
    time: float
    jobs: int
    cpu: float  # the server's, in seconds
    memory: int  # the server's resident bytes


class Sampler:
    """A monitor that samples the server while all agents are at work."""

    def __init__(self, seconds: float) -> None:
        self.samples: list[Sample] = []
        self._seconds, self._full = seconds, math.inf

    def progress(self, progress: Progress) -> None:
        if sum(agent.present for agent in progress.agents) >= AGENTS:
            self._full = min(self._full, progress.seconds)
        if progress.seconds >= self._full + WARM_UP_SECONDS and not self.done():
            server = psutil.Process(progress.server_pid)
            usage = sum(server.cpu_times()[:2]), server.memory_info().rss
            self.samples.append(Sample(progress.seconds, progress.jobs_done, *usage))

    def notice(self, text: str) -> None:
        pass

    def done(self) -> bool:
        return bool(self.samples) and self.samples[-1].time - self.samples[0].time >= self._seconds


def answer(job: Job) -> Result:
    individuals = job.parents
    if job.kind == RESCORE:
        individuals = np.tile(np.arange(SLOTS, dtype=np.int32), (job.evaluations, 1))
    fitness, gains = np.full(len(individuals), 500), np.array([[0, 1]], np.int32)
    return Result(job.team, job.epoch, job.number, individuals, fitness, gains, job.evaluations)


def stalled_client(join: Join) -> Connection:
    """It takes a job and keeps it, asks for a gigabyte of data, and reads none."""
    link = Connection(join)
    link.socket.rcvhwm = 1
    link.ask(messages.Hello("stalled", None, "simulated", os.getpid(), None), messages.Welcome)
    while not isinstance(link.ask(messages.Pull(None), Job, messages.Idle), Job):
        pass
    digest = link.ask(messages.GetContext(0, 0), messages.Offer).live[0]
    for _ in range(1000):
        link.socket.send(messages.REQUESTS.encode(messages.GetChunk(digest, 0)))
    return link


def simulate_agents(join_file: Path, stall: bool) -> None:
    while not join_file.exists():
        time.sleep(0.05)
    join, context, poller = read_join(join_file), zmq.Context(), zmq.Poller()
    _kept_open = stalled_client(join) if stall else None
    for number in range(AGENTS):
        socket = dealer(context, join)
        socket.connect(f"tcp://{join.address}")
        socket.send(
            messages.REQUESTS.encode(messages.Hello(str(number), None, "simulated", 0, None))
        )
        poller.register(socket, zmq.POLLIN)
    while True:
        for socket, _ in poller.poll():
            if data := socket.recv():
                reply = messages.REPLIES.decode(data)[0]
                result = answer(reply) if isinstance(reply, Job) else None
                socket.send(messages.REQUESTS.encode(messages.Pull(result)))


def measure(seconds: float, stall: bool) -> list[Sample]:
    sampler = Sampler(seconds)
    with tempfile.TemporaryDirectory() as scratch:
        folder = RunFolder.create(Path(scratch) / "run")
        spawn = multiprocessing.get_context("spawn").Process
        agents = spawn(target=simulate_agents, args=(folder.join, stall), daemon=True)
        agents.start()
        deployment = Deployment(listen="127.0.0.1:0", seconds=seconds + 60)
        try:
            DistributedSearch(
                Coordinator(EndlessPlan(), deployment, sampler, sampler.done, folder=folder)
            ).run()
        finally:
            agents.kill()
            agents.join()
    return sampler.samples


def report(name: str, samples: list[Sample]) -> float:
    first, middle, last = samples[0], samples[len(samples) // 2], samples[-1]
    jobs = last.jobs - first.jobs
    rate = jobs / (last.time - first.time)
    memory = ", ".join(f"{sample.memory / 1e6:.1f}" for sample in (first, middle, last))
    print(f"{name}: {rate:,.0f} jobs a second (target {TARGET:,})")
    print(f"  server CPU: {1e6 * (last.cpu - first.cpu) / jobs:.0f} microseconds a job")
    print(f"  server memory at the start, middle and end of {jobs:,} jobs: {memory} MB")
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_folder", nargs="?", help="not used")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--job-ms", type=float, default=20, help="a real agent's time for a job")
    arguments = parser.parse_args()
    rate = report(f"{AGENTS} agents", measure(arguments.seconds, stall=False))
    stalled = report("The same beside a stalled client", measure(arguments.seconds, stall=True))
    print(f"With the stalled client: {stalled / rate:.0%} of the rate without it")
    agents = int(rate * arguments.job_ms / 1000)
    print(
        f"At {arguments.job_ms:g} ms a job that feeds {agents} agents. They need at least "
        f"--width {agents} with one team, and --width {math.ceil(agents / TEAMS)} with {TEAMS}."
    )


if __name__ == "__main__":
    main()
