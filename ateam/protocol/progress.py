"""What a search tells of itself while it runs. Kinds and hosts come from peers: escape them."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class LiveScore:
    """How good the result is so far, in terms that a user knows."""

    name: str  # such as "accuracy on validation rows"
    value: float  # from 0 to 1 and the higher the better, unless it is a loss
    lower_is_better: bool = False


@dataclass(frozen=True)
class TeamProgress:
    epoch: int  # from 0
    best: float | None  # the best fitness as a share of the total; None before the first job


@dataclass(frozen=True)
class AgentProgress:
    name: str
    kind: str
    host: str
    pid: int
    present: bool  # False once it has left or died
    jobs: int
    evaluations: int
    improvements: int
    rate: float  # evaluations a second, lately
    gain: float = 0.0  # the sum, over its jobs, of the share of its team's loss that each removed


@dataclass(frozen=True)
class Progress:
    done: float  # 0 to 1 of the most that the plan may ask for; patience can end a run sooner
    seconds: float
    epochs: int  # at most
    jobs_done: int
    evaluations: int
    server_pid: int | None  # None for a search in one process
    teams: list[TeamProgress]  # empty until the first epoch opens
    agents: list[AgentProgress]
    score: LiveScore | None = None  # None until there is one


class Monitor(Protocol):
    """A live view. Calls may come from any thread, one at a time, and should return quickly."""

    def progress(self, progress: Progress) -> None:
        """Called a few times a second, and once at the end."""

    def notice(self, text: str) -> None:
        """One printable line for the user: a crash, a restart, the command that joins the run."""


def gain_of(before: float, after: float, total: float) -> float:
    """The share of a team's loss or errors that a job removed, from its fitness before and after.

    A fitness of 0 is that of a start which broke the rules, and says nothing of its loss.
    """
    return (after - before) / (total - before) if 0 < before < after <= total else 0.0
