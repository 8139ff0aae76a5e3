"""The server process: one encrypted port for clients, and two pipes to the coordinator."""

import errno
import os
import sys
import threading
import time
from collections import deque
from functools import partial
from typing import IO

import zmq
from zmq.auth.thread import ThreadAuthenticator
from zmq.utils import z85

from ateam.protocol.join import format_address
from ateam.protocol.messages import MAX_MESSAGE_BYTES
from ateam_memory.server import control
from ateam_memory.server.dispatcher import Dispatcher

DOMAIN = "ateam"
ZAP_ENFORCE_DOMAIN = 93  # pyzmq has no name for it
TICK_SECONDS = 0.05
PARTING_SECONDS = 0.15  # for agents that are just connecting, and for the last lines of the log
BIND_SECONDS = 1.0  # a server that was just killed may still hold the port
# Plain integers, since arithmetic on pyzmq's flags costs more than sending.
_NOW, _MORE = int(zmq.DONTWAIT), int(zmq.DONTWAIT | zmq.SNDMORE)


class KeyCheck:
    """Admits the holders of the join secret. pyzmq calls it from a thread of its own."""

    def __init__(self, client_key: str) -> None:
        self._key = z85.encode(bytes.fromhex(client_key))
        self.refusals: deque[None] = deque(maxlen=100)

    def callback(self, domain: str, key: bytes) -> bool:
        if key != self._key:
            self.refusals.append(None)
        return key == self._key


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
    orders, reports = sys.stdin.buffer, sys.stdout.buffer
    start = control.read_message(orders)
    if start is None:
        return
    tell = partial(control.write_message, reports)
    context, key_check = zmq.Context(), KeyCheck(start.client_key)
    authenticator = ThreadAuthenticator(context)
    authenticator.start()
    authenticator.configure_curve_callback(DOMAIN, key_check)
    router = guarded_router(context, start.private_key)
    try:
        tell(control.Listening(_bind(router, start.host, start.port)))
    except zmq.ZMQError as error:
        address = format_address(start.host, start.port)
        cause = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror
        tell(
            control.Failure(f"Cannot listen on {address}: {cause}. Give --listen another address.")
        )
        return
    inbox, outbox = context.socket(zmq.PAIR), context.socket(zmq.PAIR)
    inbox.hwm = outbox.hwm = 8
    inbox.bind("inproc://orders")
    outbox.connect("inproc://orders")
    threading.Thread(target=_relay, args=(orders, outbox), daemon=True).start()
    _serve(Dispatcher(start, partial(_send, router), tell), router, inbox, key_check)


def _bind(router: zmq.Socket, host: str, port: int) -> int:
    router.ipv6 = ":" in host
    deadline = time.monotonic() + BIND_SECONDS
    while True:
        try:
            router.bind(f"tcp://{format_address(host, port)}")
            return int(router.get_string(zmq.LAST_ENDPOINT).rpartition(":")[2])
        except zmq.ZMQError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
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
    dispatcher: Dispatcher, router: zmq.Socket, inbox: zmq.Socket, key_check: KeyCheck
) -> None:
    poller = zmq.Poller()
    poller.register(router, zmq.POLLIN)
    poller.register(inbox, zmq.POLLIN)
    while not dispatcher.finished:
        next_tick = time.monotonic() + TICK_SECONDS
        while not dispatcher.finished and (left := next_tick - time.monotonic()) > 0:
            if inbox in dict(poller.poll(1 + int(1000 * left))):
                dispatcher.obey(control.CONTROL.decode(inbox.recv())[0], time.monotonic())
            _answer_all(dispatcher, router, next_tick)
        while key_check.refusals:
            key_check.refusals.pop()
            dispatcher.complain("refused", "a client came with a wrong secret")
        if not dispatcher.finished:
            dispatcher.tick(time.monotonic())
    end = time.monotonic() + PARTING_SECONDS
    while time.monotonic() < end:
        router.poll(10)
        _answer_all(dispatcher, router, end)
    dispatcher.dismiss_readers()
    time.sleep(TICK_SECONDS / 2)  # for ZeroMQ's thread to send that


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
    os._exit(0)  # The threads that wait on the pipe and on the authenticator never end.
