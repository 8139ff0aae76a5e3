"""Who did what: the agents' counts, the lines of the log, and the figures of a live view."""

import time
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from ateam.protocol.jobs import KINDS, RESCORE
from ateam.protocol.progress import AgentProgress, LiveScore, Progress, TeamProgress, gain_of
from ateam_memory.population.memory import Memory
from ateam_memory.population.team import Commit, Team

Entry = dict[str, bool | int | float | str | None]  # one line of the log

RATE_SECONDS = 2.0  # An agent's rate is a moving average over about this long.


@dataclass(eq=False)
class Account:
    """One agent. A restarted agent has the same `slot`, and so keeps its name and counts."""

    slot: str
    name: str
    kind: str
    host: str
    pid: int
    present: bool = True
    jobs: int = 0
    evaluations: int = 0
    improvements: int = 0
    rate: float = 0.0
    unrated: int = 0  # evaluations since the rate was last updated
    gain: float = 0.0  # as in `AgentProgress`

    def progress(self, elapsed: float) -> AgentProgress:
        self.rate = (self.rate * RATE_SECONDS + self.unrated) / (RATE_SECONDS + elapsed)
        self.unrated = 0
        counts = self.jobs, self.evaluations, self.improvements, self.rate, self.gain
        return AgentProgress(self.name, self.kind, self.host, self.pid, self.present, *counts)


@dataclass(eq=False)
class Activity:
    """The fields are what a checkpoint stores."""

    epochs: int
    seconds: float = 0.0  # of search, over all resumes, when `progress` was last called
    accounts: dict[str, Account] = field(default_factory=dict)  # by name
    best: list[float | None] = field(default_factory=list)  # by team
    fitness_name: str | None = None  # what a fitness is to a user, if it can serve as the score
    score: LiveScore | None = None  # the plan's own, which comes before that

    def __post_init__(self) -> None:
        self._zero = time.monotonic() - self.seconds
        self._entries: list[Entry] = []

    def find(self, slot: str) -> Account | None:
        return next((item for item in self.accounts.values() if item.slot == slot), None)

    def enrol(self, slot: str, kind: str | None, host: str, pid: int) -> Account:
        """The account of a slot, which is opened if need be, by default for the rarest kind."""
        account = self.find(slot)
        if account is None:
            present = [item.kind for item in self.accounts.values() if item.present]
            kind = kind or min(KINDS, key=present.count)
            name = f"{kind}-{1 + sum(item.kind == kind for item in self.accounts.values())}"
            account = self.accounts[name] = Account(slot, name, kind, host, pid)
        account.host, account.pid, account.present = host, pid, True
        return account

    def dismiss_all(self) -> None:
        """After a restart nobody is present until they say so."""
        for account in self.accounts.values():
            account.present, account.rate, account.unrated = False, 0.0, 0

    def note(self, event: str, account: Account | None = None, **fields: Any) -> None:
        """Add a line to the log."""
        seconds = round(time.monotonic() - self._zero, 3)
        entry: Entry = {"time": round(time.time(), 3), "seconds": seconds, "event": event}
        if account:
            entry |= {"agent": account.name, "agent_kind": account.kind, "host": account.host}
        self._entries.append(entry | fields)

    def credit(self, commits: list[Commit], memory: Memory) -> None:
        """Count commits for their agents, and log those that start an epoch or improve a team."""
        for job, agent, evaluations, before, after, brief, size in commits:
            account = self.accounts[agent]
            account.jobs += 1
            account.evaluations += evaluations
            account.unrated += evaluations
            account.improvements += after > before
            account.gain += gain_of(before, after, brief.total)
            if after > before or job.kind == RESCORE:
                self.best[job.team] = after / max(brief.total, 1)
                of_model = {
                    "stage": brief.stage,
                    "loss_before": (brief.total - before) * brief.loss_unit,
                    "loss": (brief.total - after) * brief.loss_unit,
                    "size": size,
                }
                self.note(
                    "rescored" if job.kind == RESCORE else "improved",
                    account,
                    job_kind=job.kind,
                    team=job.team,
                    epoch=job.epoch,
                    job=job.number,
                    **{"from": before, "to": after},
                    total=brief.total,
                    evaluations=evaluations,
                    run_evaluations=memory.evaluations,
                    **(of_model if brief.genes else {}),
                )

    def take_entries(self) -> list[Entry]:
        entries, self._entries = self._entries, []
        return entries

    def progress(self, memory: Memory, server_pid: int | None) -> Progress:
        elapsed = time.monotonic() - self._zero - self.seconds
        self.seconds += elapsed
        return Progress(
            sum(map(_epochs_done, memory.teams)) / (memory.rules.teams * self.epochs),
            self.seconds,
            self.epochs,
            memory.jobs_done,
            memory.evaluations,
            server_pid,
            [TeamProgress(team.epoch, self.best[team.index]) for team in memory.teams],
            [account.progress(elapsed) for account in self.accounts.values()],
            self.score or self._fitness_as_score(),
        )

    def _fitness_as_score(self) -> LiveScore | None:
        known = [best for best in self.best if best is not None]
        return LiveScore(self.fitness_name, fmean(known)) if self.fitness_name and known else None


def _epochs_done(team: Team) -> float:
    return team.epoch + (1 if team.finished else team.commits / (team.brief.jobs + 1))
