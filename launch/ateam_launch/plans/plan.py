"""What the coordinator needs from a method, whichever transport carries its jobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ateam.protocol.jobs import Context, Rules, Standing

# history[epoch][team]. After an early stop, a team is None in the epochs that it never began.
History = Sequence[Sequence[Standing | None]]


class Plan(Protocol):
    """A method's decisions. They depend on the data, the settings and the history alone."""

    rules: Rules
    epochs: int  # at most

    def contexts(self, epoch: int, history: History) -> list[Context] | None:
        """Each team's context for an epoch, or None when the run needs no more epochs.

        It is called once for each epoch below `epochs`, in order, with the whole epochs up to
        `epoch - 2`: so `history` is empty for epochs 0 and 1. A resumed run replays the calls.
        """


@dataclass(frozen=True)
class Outcome:
    """What a search found. Each team's best fitness was checked by the coordinator."""

    history: History  # every team has a standing in epoch 0, even after an early stop
    evaluations: int
    seconds: float
    stopped: bool  # by the clock or the user, so the seed alone does not fix the result
    improvements: dict[str, int]  # commits that raised a team's best, by the job's kind
