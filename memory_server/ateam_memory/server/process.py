"""The server process: one encrypted port for clients, and two pipes to the coordinator."""

import os
import sys
import threading
import time
from functools import partial
from typing import IO

import zmq

from ateam.protocol.join import format_address
from ateam.protocol.messages import MAX_MESSAGE_BYTES
from ateam.protocol.pipes import take_standard_input
from ateam_memory.server import control
from ateam_memory.server.dispatcher import Dispatcher

DOMAIN = "ateam"
ZAP_ENFORCE_DOMAIN = 93  # pyzmq has no name for it
TICK_SECONDS = 0.05
CLOSING_SECONDS = 0.15  # after the run, to dismiss late agents and serve the log's last lines
BIND_SECONDS = 1.0  # a server that was just killed may still hold the port
# Plain integers, since arithmetic on pyzmq's flags costs more than sending.
_NOW, _MORE = int(zmq.DONTWAIT), int(zmq.DONTWAIT | zmq.SNDMORE)


class Authenticator:
    """Admits the holders of the join secret, by answering ZeroMQ's ZAP requests (RFC 27).

    It runs in the server's own loop, since pyzmq's thread for this dies on Windows.
    """

    def __init__(self, context: zmq.Context, client_key: str) -> None:
        self._key = bytes.fromhex(client_key)
        self.socket = context.socket(zmq.REP)
        self.socket.bind("inproc://zeromq.zap.01")

    def answer(self) -> bool:
        """Answer one waiting request, and return whether its client was admitted."""
        version, serial, _, _, _, mechanism, *keys = self.socket.recv_multipart()
        admitted = mechanism == b"CURVE" and keys == [self._key]
        self.socket.send_multipart([version, serial, b"200" if admitted else b"400", b"", b"", b""])
        return admitted


def guarded_router(context: zmq.Context, private_key: str) -> zmq.Socket:
    """A socket that admits nobody unless an authenticator runs and says yes."""
    router = context.socket(zmq.ROUTER)
    router.curve_server = True
    router.curve_secretkey = bytes.fromhex(private_key)
    router.zap_domain = DOMAIN.encode()
    router.set(ZAP_ENFORCE_DOMAIN, 1)
    router.router_mandatory = True
    router.maxmsgsize = MAX_MESSAGE_BYTES
    router.sndhwm = 16  # bounds what a client that asks and never reads can cost us
    router.backlog = 1024
    router.heartbeat_ivl, router.heartbeat_timeout = 2000, 10_000
    return router


def main() -> None:
    orders, reports = take_standard_input(), sys.stdout.buffer
    start = control.read_message(orders)
    if start is None:
        return
    tell = partial(control.write_message, reports)
    context = zmq.Context()
    authenticator = Authenticator(context, start.client_key)
    router = guarded_router(context, start.private_key)
    try:
        tell(control.Listening(_bind(router, start.host, start.port)))
    except zmq.ZMQError as error:
        address = format_address(start.host, start.port)
        cause = "the port is in use" if error.errno == zmq.EADDRINUSE else error.strerror
        tell(
            control.Failure(f"Cannot listen on {address}: {cause}. Give --listen another address.")
        )
        return
    inbox, outbox = context.socket(zmq.PAIR), context.socket(zmq.PAIR)
    inbox.hwm = outbox.hwm = 8
    inbox.bind("inproc://orders")
    outbox.connect("inproc://orders")
    threading.Thread(target=_relay, args=(orders, outbox), daemon=True).start()
    _serve(Dispatcher(start, partial(_send, router), tell), router, inbox, authenticator)


def _bind(router: zmq.Socket, host: str, port: int) -> int:
    router.ipv6 = ":" in host
    deadline = time.monotonic() + BIND_SECONDS
    while True:
        try:
            router.bind(f"tcp://{format_address(host, port)}")
            return int(router.get_string(zmq.LAST_ENDPOINT).rpartition(":")[2])
        except zmq.ZMQError as error:
            if error.errno != zmq.EADDRINUSE or time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def _relay(orders: IO[bytes], outbox: zmq.Socket) -> None:
    """Windows cannot poll a pipe, so a thread reads it."""
    while frame := control.read_frame(orders):
        outbox.send(frame)
    os._exit(0)  # With no Goodbye: remote agents may wait for the run to be resumed.


def _send(router: zmq.Socket, peer: bytes, data: bytes) -> bool:
    try:
        router.send(peer, _MORE)
        router.send(data, _NOW)
    except zmq.Again:  # The client has stopped reading. If it wakes, it asks again.
        pass
    except zmq.ZMQError as error:
        if error.errno != zmq.EHOSTUNREACH:
            raise
        return False
    return True


def _serve(
    dispatcher: Dispatcher, router: zmq.Socket, inbox: zmq.Socket, authenticator: Authenticator
) -> None:
    poller = zmq.Poller()
    for socket in router, inbox, authenticator.socket:
        poller.register(socket, zmq.POLLIN)

    def serve_once(until: float) -> None:
        ready = dict(poller.poll(1 + int(1000 * max(0, until - time.monotonic()))))
        if authenticator.socket in ready and not authenticator.answer():
            dispatcher.complain("refused", "a client came with a wrong secret")
        if inbox in ready:
            dispatcher.obey(control.CONTROL.decode(inbox.recv())[0], time.monotonic())
        _answer_all(dispatcher, router, until)

    next_tick = 0.0
    while not dispatcher.finished:
        if (now := time.monotonic()) >= next_tick:
            dispatcher.tick(now)
            next_tick = now + TICK_SECONDS
        serve_once(next_tick)
    poller.unregister(inbox)
    end = time.monotonic() + CLOSING_SECONDS
    while time.monotonic() < end:
        serve_once(end)
    dispatcher.dismiss_readers()
    time.sleep(TICK_SECONDS / 2)  # ZeroMQ's own thread needs a moment to send the last replies.


def _answer_all(dispatcher: Dispatcher, router: zmq.Socket, until: float) -> None:
    while (now := time.monotonic()) < until:
        try:
            peer = router.recv(_NOW)
        except zmq.Again:
            return
        frame = router.recv(copy=False)
        if frame.more:
            router.recv_multipart(copy=False)
            dispatcher.complain("dropped", "a message must be a single frame")
        else:
            dispatcher.receive(peer, frame.bytes, now)


if __name__ == "__main__":
    try:
        main()
    except BrokenPipeError:  # The coordinator has died.
        pass
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)
    os._exit(0)  # A usual exit would wait for ZeroMQ's sockets and the thread on the pipe.
