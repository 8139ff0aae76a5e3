"""Where a search runs. None of it changes the result, except `seconds`."""

from dataclasses import dataclass
from typing import Any

from ateam.errors import InputError

MAX_LOCAL_AGENTS = 1024


@dataclass(frozen=True)
class Deployment:
    agents: int = 0  # processes on this machine
    listen: str | None = None  # HOST:PORT; by default loopback, on a free port
    advertise: str | None = None  # the host name that other machines dial
    join_file: str | None = None  # written, or its keys and port are used again
    dask: Any = None  # a scheduler's address, or a distributed.Client
    seconds: float | None = None  # stop then, with the best so far
    allow: tuple[str, ...] = ()  # packages, besides scikit-learn, from which to build learners

    def __post_init__(self) -> None:
        if not 0 <= self.agents <= MAX_LOCAL_AGENTS:
            raise InputError(f"The number of agents must be from 0 to {MAX_LOCAL_AGENTS}.")
        if self.seconds is not None and not self.seconds >= 0:
            raise InputError("The time limit must be a number of seconds, and not negative.")
        if self.advertise and not (self.listen or self.dask is not None):
            raise InputError("--advertise needs --listen, as in --listen 0.0.0.0:5555.")
        self.listen_address()

    @property
    def in_process(self) -> bool:
        return not (self.agents or self.listen or self.join_file or self.dask is not None)

    def listen_address(self) -> tuple[str, int] | None:
        if self.listen is None:
            return None
        host, _, port = self.listen.rpartition(":")
        if not (host and port.isdecimal() and len(port) <= 5 and int(port) < 1 << 16):
            raise InputError(
                f"--listen takes HOST:PORT, not {self.listen!r}. "
                "0.0.0.0:5555 is port 5555 on every interface, and port 0 is any free one."
            )
        return "0.0.0.0" if host == "*" else host.strip("[]"), int(port)
