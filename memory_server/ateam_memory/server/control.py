"""The messages between the coordinator and its server.

They travel over the server's standard input and output, so no holder of the join secret can send
them, and the server learns at once that its coordinator has died.
"""

from dataclasses import dataclass, field
from typing import IO, Any

from ateam.protocol.arrays import Manifest
from ateam.protocol.codec import Codec
from ateam.protocol.conditions import Conditions
from ateam.protocol.jobs import Standing
from ateam.protocol.progress import LiveScore, Progress
from ateam_memory.population.memory import Memory
from ateam_memory.server.activity import Activity, Entry


@dataclass(frozen=True)
class Start:
    """The first order. Answered by Listening or Failure."""

    run: str
    host: str  # an IP address
    port: int
    private_key: str = field(repr=False)
    client_key: str  # the public key of the join secret
    log_path: str | None
    conditions: Conditions
    memory: Memory
    activity: Activity


@dataclass(frozen=True)
class ArrayPart:
    """The next bytes of an array that the coming Open needs."""

    digest: str
    data: bytes


@dataclass(frozen=True)
class Open:
    epoch: int
    manifests: list[Manifest]
    oldest: int  # contexts of earlier epochs are dropped, with the arrays that only they use


@dataclass(frozen=True)
class SetScore:
    """The plan's latest score, for the reports."""

    score: LiveScore | None


@dataclass(frozen=True)
class Finish:
    """Answered by a final Snapshot, after which the server dismisses its agents and exits."""


@dataclass(frozen=True)
class Listening:
    port: int


@dataclass(frozen=True)
class Failure:
    text: str


@dataclass(frozen=True)
class Report:
    progress: Progress
    entries: list[Entry]


@dataclass(frozen=True)
class Snapshot:
    """The state from which a new server can go on.

    Standings reach the coordinator only with it, so that the two always agree after a restart.
    """

    epochs: list[list[Standing]]  # finished since the last snapshot
    memory: Memory
    activity: Activity
    final: bool


CONTROL = Codec(
    *(Start, ArrayPart, Open, SetScore, Finish, Listening, Failure, Report, Snapshot),
    max_header_bytes=1 << 32,
)


def write_message(pipe: IO[bytes], message: object) -> None:
    data = CONTROL.encode(message)
    pipe.write(len(data).to_bytes(8, "little"))
    pipe.write(data)
    pipe.flush()


def read_frame(pipe: IO[bytes]) -> bytes | None:
    """The next message's bytes, or None once the other end is gone."""
    size = int.from_bytes(pipe.read(8), "little")
    data = pipe.read(size)
    return data if size and len(data) == size else None


def read_message(pipe: IO[bytes]) -> Any:
    return CONTROL.decode(data)[0] if (data := read_frame(pipe)) else None
