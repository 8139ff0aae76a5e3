"""A client's link to the memory server: it asks, and repeats itself until it has an answer."""

import time
from collections.abc import Callable
from socket import AF_INET, SOCK_STREAM, getaddrinfo
from typing import Any, Self

import zmq
from zmq.utils import z85
from zmq.utils.monitor import recv_monitor_message

from ateam.errors import InputError, ProtocolError, RunError
from ateam.protocol import messages
from ateam.protocol.codec import VERSION, VersionError
from ateam.protocol.join import Join
from ateam.protocol.progress import Progress

CONNECT_SECONDS = 5.0  # for the first answer
SILENCE_SECONDS = 30.0  # for any later one; long enough for a restart, or a short partition
REPEAT_SECONDS = 10.0
MAX_FAILED_HANDSHAKES = 3  # a server that dies in the middle of one also makes it fail

_KEY_MISMATCH = zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL


class Unreachable(RunError):
    """The server does not answer."""


# How an agent tells its host, and the host its parent, which error ended it.
EXIT_CODES = {1: RunError, 2: InputError, 3: Unreachable}


class RunOver(Exception):
    """The server said goodbye, or the client was called off."""


def resolve(name: str) -> str | None:
    """A host's IPv4 address or, if it has none, its IPv6 address. None if the name is unknown."""
    try:
        found = getaddrinfo(name, None, type=SOCK_STREAM)
    except (OSError, UnicodeError):
        return None
    return str(min(found, key=lambda item: item[0] != AF_INET)[4][0])


def dealer(context: zmq.Context, join: Join) -> zmq.Socket:
    """A socket with the run's keys, not yet connected."""
    socket = context.socket(zmq.DEALER)
    secret = z85.encode(bytes.fromhex(join.secret))
    socket.curve_secretkey, socket.curve_publickey = secret, zmq.curve_public(secret)
    socket.curve_serverkey = bytes.fromhex(join.server_key)
    # With this option ZeroMQ prefers a name's IPv6 address, where a server may not listen.
    socket.ipv6 = ":" in (resolve(join.host) or "")
    socket.maxmsgsize = messages.MAX_MESSAGE_BYTES
    socket.hwm = 0  # No limit, since the server's empty probes pile up during a long job.
    socket.heartbeat_ivl, socket.heartbeat_timeout = 2000, 10_000
    socket.connect_timeout = 2000
    return socket


def ask_status(join: Join) -> Progress:
    """How far a live run is. Raises RunOver or Unreachable if it is not live."""
    with Connection(join) as link:
        return link.ask(messages.GetStatus(), Progress)


class Connection:
    def __init__(
        self,
        join: Join,
        connect_seconds: float = CONNECT_SECONDS,
        silence_seconds: float = SILENCE_SECONDS,
        called_off: Callable[[], bool] = lambda: False,
    ) -> None:
        self._address, self._called_off = join.address, called_off
        self._patience, self._silence_seconds = connect_seconds, silence_seconds
        self._serial = self._handshakes = self._failed_handshakes = 0
        self._answered = False
        self._context = zmq.Context()
        self.socket = socket = dealer(self._context, join)
        self._events = socket.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH | _KEY_MISMATCH
        )
        self._poller = zmq.Poller()
        self._poller.register(socket, zmq.POLLIN)
        self._poller.register(self._events, zmq.POLLIN)
        try:
            socket.connect(f"tcp://{join.address}")
        except zmq.ZMQError as error:
            self.close()
            raise InputError(f"{join.address} is no address. Check --advertise.") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.socket.disable_monitor()
        self._context.destroy(linger=0)

    def ask(self, request: object, *expected: type, seconds: float | None = None) -> Any:
        """The reply, which is of an expected class."""
        self._serial += 1
        data = messages.REQUESTS.encode(request, self._serial)
        self.socket.send(data)
        waited = since_sent = 0.0
        while waited < (seconds or self._patience):
            if self._called_off():
                raise RunOver
            began = time.monotonic()
            ready = dict(self._poller.poll(250))
            if self.socket in ready and (reply := self._read()) is not None:
                if isinstance(reply, expected):
                    return reply
                text = reply.text if isinstance(reply, messages.Refusal) else "an unexpected reply"
                raise ProtocolError(f"The server at {self._address} answered: {text}.")
            # Time in which this process was suspended is not the server's silence.
            elapsed = min(time.monotonic() - began, 1.0)
            waited, since_sent = waited + elapsed, since_sent + elapsed
            reconnected = self._events in ready and self._reconnected()
            if reconnected or (self._handshakes and since_sent > REPEAT_SECONDS):
                self.socket.send(data)
                since_sent = 0.0
        if self._answered:
            raise Unreachable(f"The server at {self._address} has been silent for {waited:.0f} s.")
        raise Unreachable(
            f"Cannot reach a server at {self._address}. Check that the run is on, and its "
            "--listen, --advertise and firewall. An agent stands by with --wait SECONDS."
        )

    def _read(self) -> Any:
        """The reply to the latest request, or None for anything else."""
        data = self.socket.recv()
        if not data:  # The server probes whether the connection is open.
            return None
        try:
            reply, serial = messages.REPLIES.decode(data)
        except VersionError as error:
            raise InputError(
                f"The server at {self._address} runs ateam {error.version}, and this is version "
                f"{VERSION}. Install the same version on both machines."
            ) from None
        self._answered, self._patience = True, self._silence_seconds
        if isinstance(reply, messages.Goodbye):
            raise RunOver
        return reply if serial == self._serial else None

    def _reconnected(self) -> bool:
        """Read an event of the link. Only these tell a wrong key from an absent server."""
        event = recv_monitor_message(self._events)["event"]
        if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            self._handshakes += 1
            return self._handshakes > 1
        if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            raise InputError(
                f"The server at {self._address} refused the secret. Copy the run's join file again."
            )
        self._failed_handshakes += 1
        if not self._handshakes and self._failed_handshakes >= MAX_FAILED_HANDSHAKES:
            raise InputError(
                f"What answers at {self._address} does not have this run's key. The join file and "
                "its secret may be those of another run: copy the right one."
            )
        return False
