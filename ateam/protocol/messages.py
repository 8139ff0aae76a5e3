"""The messages between the memory server and its clients. See docs/protocol.md.

A client asks and the server answers, with the request's serial number. Any request may be repeated.
"""

from dataclasses import dataclass

from ateam.protocol.arrays import Manifest
from ateam.protocol.codec import Codec
from ateam.protocol.conditions import Conditions
from ateam.protocol.jobs import Job, Result
from ateam.protocol.progress import Progress

MAX_MESSAGE_BYTES = 256 << 20
MAX_NAME_LENGTH = 255
MAX_TEXT_LENGTH = 8000  # of an error's text; the rest is cut off


@dataclass(frozen=True)
class Hello:
    """An agent joins. Answered by Welcome."""

    slot: str  # unique to the agent, and inherited by the one that replaces it
    kind: str | None  # None lets the server choose
    host: str
    pid: int
    crash: str | None  # how the slot's last agent died


@dataclass(frozen=True)
class Welcome:
    run: str  # differs between runs that share keys and a port
    name: str
    conditions: Conditions  # An agent that cannot meet them leaves.


@dataclass(frozen=True)
class Pull:
    """An agent hands in any result. Answered by a Job, or after about a second by Idle."""

    result: Result | None


@dataclass(frozen=True)
class Idle:
    pass


@dataclass(frozen=True)
class GetContext:
    """Answered by Offer, or by Gone when the epoch is over."""

    team: int
    epoch: int


@dataclass(frozen=True)
class Offer:
    manifest: Manifest
    live: list[str]  # the digests of all arrays still in use; a machine may delete any other


@dataclass(frozen=True)
class GetChunk:
    """Answered by Chunk, or by Gone when no context uses the array any more."""

    digest: str
    offset: int


@dataclass(frozen=True)
class Chunk:
    data: bytes


@dataclass(frozen=True)
class Gone:
    pass


@dataclass(frozen=True)
class Leave:
    """An agent says why it goes. Answered by Idle."""

    how: str  # "left", "crashed", or "failed" when the learner raised, which ends the run
    text: str


@dataclass(frozen=True)
class GetStatus:
    """Answered by Progress."""


@dataclass(frozen=True)
class GetLog:
    """Answered by a Chunk of the log file, which is empty at its end."""

    offset: int


@dataclass(frozen=True)
class Stranger:
    """The server does not know this connection, so the agent must say Hello again."""


@dataclass(frozen=True)
class Refusal:
    """The request was dropped."""

    text: str


@dataclass(frozen=True)
class Goodbye:
    """The run is over. It may come unasked."""


REQUESTS = Codec(
    Hello, Pull, GetContext, GetChunk, Leave, GetStatus, GetLog, max_header_bytes=64 << 10
)
REPLIES = Codec(Welcome, Job, Idle, Offer, Chunk, Gone, Progress, Stranger, Refusal, Goodbye)
