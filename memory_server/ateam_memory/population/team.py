"""One team in one epoch: it draws numbered jobs, and commits their results in order."""

import hashlib
import struct
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ateam.errors import ProtocolError
from ateam.protocol.jobs import (
    KINDS,
    MAX_SWAPS,
    NO_SWAPS,
    RESCORE,
    Brief,
    Individuals,
    Job,
    Result,
    Rules,
    Standing,
    Swaps,
)
from ateam_memory.population import strategies


class Commit(NamedTuple):
    """A result that now counts, with the team's record fitness before and after it."""

    job: Job
    agent: str
    evaluations: int
    before: int
    after: int
    brief: Brief
    size: int  # of the result's model


@dataclass(eq=False)
class Team:
    """The fields are the whole state, so a checkpoint simply stores them."""

    rules: Rules
    brief: Brief
    index: int
    epoch: int
    pending: list[Job] = field(default_factory=list)  # drawn and not committed, in order
    individuals: list[NDArray[np.int32]] = field(default_factory=list)
    fitness: list[int] = field(default_factory=list)
    born: list[int] = field(default_factory=list)
    hints: Swaps = field(default_factory=lambda: NO_SWAPS)
    # Of the last `width` commits, the latest first.
    gain_counts: list[int] = field(default_factory=list)
    start: NDArray[np.int32] | None = None
    start_fitness: int = 0
    record: int = 0  # the highest fitness of the epoch
    commits: int = 0
    evaluations: int = 0
    agents: int = 0  # that an elastic team must keep busy
    fruitless: int = 0  # evaluations since the record last rose

    def begin(self, last_population: Individuals | None) -> Job:
        """Draw job 0."""
        if last_population is None:
            last_population = np.empty((0, self.brief.size), np.int32)
        seed, count = self._random_numbers(0)[0], self.rules.population
        job = Job(self.index, self.epoch, 0, RESCORE, seed, count, last_population, NO_SWAPS)
        self.pending.append(job)
        return job

    @property
    def finished(self) -> bool:
        return not self.pending

    def job(self, number: int) -> Job | None:
        """The job of that number, if it is drawn and not yet committed."""
        place = number - self.commits
        return self.pending[place] if 0 <= place < len(self.pending) else None

    def check(self, job: Job, result: Result) -> None:
        """Refuse a result that does not fit its job. Compiled code checks no bounds."""
        count = self.rules.population if job.kind == RESCORE else 1
        size, rows, gains = self.brief.size, self.rules.rows, result.gains
        if result.individuals.shape != (count, size) or result.fitness.shape != (count,):
            raise ProtocolError(f"a result must hold {count} individuals of {size} rows")
        for place, fitness in enumerate(result.fitness.tolist()):
            if not self.brief.genes:
                _check_rows(result.individuals[place], rows)
            if not 0 <= fitness <= self.brief.total:
                raise ProtocolError("a fitness is out of range")
        # Scoring the parent and trying its hints may come on top of the job's budget.
        if not 0 <= result.evaluations <= job.evaluations + MAX_SWAPS + 1:
            raise ProtocolError("the count of evaluations is out of range")
        if gains.ndim != 2 or gains.shape[1] != 2 or len(gains) > MAX_SWAPS:
            raise ProtocolError(f"gains must be at most {MAX_SWAPS} pairs")
        for slot, row in gains.tolist():
            if not (0 <= slot < size and 0 <= row < rows):
                raise ProtocolError("a gain is out of range")

    def commit(self, result: Result, agent: str) -> tuple[Commit, list[Job]]:
        """Take in the result of the first pending job, and draw the jobs that this allows."""
        job, before = self.pending.pop(0), self.record
        self.commits += 1
        self.evaluations += result.evaluations
        if job.kind == RESCORE:
            self._populate(result)
            before = self.record
        else:
            self._admit(job, result)
        if job.number and self.fruitless >= self.brief.patience:
            self.pending.clear()
            drawn = []
        else:
            drawn = self.draw_jobs()
        figures = result.evaluations, before, self.record, self.brief, result.size
        return Commit(job, agent, *figures), drawn

    def draw_jobs(self) -> list[Job]:
        """Draw as many more as may be under way at once. Job 0 must be committed."""
        last = min(self.commits - 1 + max(self.rules.width, self.agents), self.brief.jobs)
        drawn = [self._draw(k) for k in range(self.commits + len(self.pending), last + 1)]
        self.pending += drawn
        return drawn

    def standing(self) -> Standing | None:
        """The team as it is now, or None before job 0 is committed."""
        if self.start is None:
            return None
        order = sorted(range(len(self.born)), key=lambda i: (-self.fitness[i], -self.born[i]))
        return Standing(
            np.stack([self.individuals[i] for i in order]),
            np.array([self.fitness[i] for i in order], np.int64),
            self.start,
            self.start_fitness,
            self.commits,
            self.evaluations,
        )

    def _populate(self, result: Result) -> None:
        self.individuals = list(result.individuals.copy())
        self.fitness = result.fitness.tolist()
        self.born = [-place for place in range(len(self.fitness))]  # ties go to the earlier one
        self.record = self.start_fitness = max(self.fitness)
        self.start = self.individuals[self.fitness.index(self.record)].copy()

    def _admit(self, job: Job, result: Result) -> None:
        strategy, fitness = strategies.BY_NAME[self.rules.strategy], int(result.fitness[0])
        place = strategy.displace(self.fitness, self.born, job.seed, fitness)
        if place is not None:
            self.individuals[place] = result.individuals[0].copy()
            self.fitness[place], self.born[place] = fitness, result.number
        self.fruitless = 0 if fitness > self.record else self.fruitless + result.evaluations
        self.record = max(self.record, fitness)
        if strategy.hints:
            self.gain_counts.insert(0, len(result.gains))
            del self.gain_counts[self.rules.width :]
            count = min(sum(self.gain_counts), MAX_SWAPS)
            self.hints = np.concatenate((result.gains, self.hints))[:count]

    def _draw(self, number: int) -> Job:
        seed, draw = self._random_numbers(number)
        place = strategies.BY_NAME[self.rules.strategy].choose(self.fitness, self.born, draw)
        kind = KINDS[(self.index + self.epoch * self.brief.genes + number - 1) % len(KINDS)]
        parents = self.individuals[place][None]
        budget = self.brief.evaluations
        return Job(self.index, self.epoch, number, kind, seed, budget, parents, self.hints)

    def _random_numbers(self, number: int) -> tuple[int, int]:
        """A job's 63-bit seed, and the random number that chooses its parent."""
        text = f"{self.rules.seed} {self.index} {self.epoch} {number}".encode()
        seed, parent = struct.unpack("<2Q", hashlib.blake2b(text, digest_size=16).digest())
        return seed >> 1, parent


def _check_rows(individual: NDArray[np.int32], rows: int) -> None:
    ordered = np.sort(individual)
    if ordered.item(0) < 0 or ordered.item(-1) >= rows:
        raise ProtocolError("an individual names a row outside the table")
    if 1 in (ordered[1:] == ordered[:-1]).tobytes():  # several times quicker than any()
        raise ProtocolError("an individual holds a row twice")
