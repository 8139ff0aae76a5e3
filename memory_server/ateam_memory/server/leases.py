"""Which agent holds which job. Jobs are pure, so handing one out twice only costs time."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from ateam.protocol.jobs import KINDS, RESCORE, Job
from ateam_memory.population.memory import Key, key_of

FIRST_LEASE = 5.0  # seconds, before any job has been timed
SHORTEST_LEASE = 0.25
LEASE_FACTOR = 4  # times the upper quartile of the latest jobs' durations


@dataclass(eq=False)
class _Ticket:
    job: Job
    order: int
    holders: int = 0
    since: float = 0.0  # when it was last handed out
    losses: int = 0  # agents that died or vanished with it


@dataclass
class Leases:
    awaited: Callable[[Key], Job | None]
    _waiting: dict[str, deque[_Ticket]] = field(
        default_factory=lambda: {kind: deque() for kind in (RESCORE, *KINDS)}
    )
    _leases: dict[str, tuple[_Ticket, float]] = field(default_factory=dict)  # by agent
    _durations: dict[bool, deque[float]] = field(  # by whether the job rescores
        default_factory=lambda: {False: deque(maxlen=64), True: deque(maxlen=64)}
    )
    _posted: int = 0

    def post(self, jobs: list[Job]) -> None:
        for job in jobs:
            self._posted += 1
            self._waiting[job.kind].append(_Ticket(job, self._posted))

    def waiting_kinds(self) -> list[str]:
        return [kind for kind, queue in self._waiting.items() if queue]

    def first_posted(self, kind: str) -> int:
        """Lowest for the kind whose first job has waited longest."""
        return self._waiting[kind][0].order

    def take(self, kind: str, agent: str, now: float) -> Job | None:
        """Lease the first waiting job of a kind, or drop it if it is no longer wanted."""
        ticket = self._waiting[kind].popleft()
        return self._lease(ticket, agent, now) if self.awaited(key_of(ticket.job)) else None

    def take_overdue(self, agents: list[str], now: float) -> list[Job]:
        """Lease to idle agents, in their order, one more copy of each job that takes too long.

        Every copy doubles the wait for the next, so a slow learner is not flooded with them.
        """
        allowed = {rescore: _allowance(times) for rescore, times in self._durations.items()}
        overdue = {
            ticket.order: ticket
            for ticket, _ in self._leases.values()
            if now - ticket.since > allowed[ticket.job.kind == RESCORE] * 2 ** (ticket.holders - 1)
            and self.awaited(key_of(ticket.job))
        }
        pairs = zip(sorted(overdue), agents, strict=False)
        return [self._lease(overdue[order], agent, now) for order, agent in pairs]

    def release(self, agent: str, now: float, *, done: bool = False, lost: bool = False) -> int:
        """End an agent's lease, if it has one. Returns how many agents its job has lost."""
        if agent not in self._leases:
            return 0
        ticket, since = self._leases.pop(agent)
        ticket.holders -= 1
        if done:
            self._durations[ticket.job.kind == RESCORE].append(now - since)
        if not self.awaited(key_of(ticket.job)):
            return 0
        ticket.losses += lost
        if not ticket.holders:
            self._waiting[ticket.job.kind].appendleft(ticket)
        return ticket.losses

    def _lease(self, ticket: _Ticket, agent: str, now: float) -> Job:
        ticket.holders += 1
        ticket.since = now
        self._leases[agent] = ticket, now
        return ticket.job


def _allowance(durations: deque[float]) -> float:
    if not durations:
        return FIRST_LEASE
    return max(SHORTEST_LEASE, LEASE_FACTOR * sorted(durations)[3 * len(durations) // 4])
