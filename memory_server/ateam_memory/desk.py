"""The server's side of the protocol, without sockets or a clock: a request in, replies out."""

import os
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ateam import wire
from ateam.errors import ProtocolError
from ateam.jobs import KINDS, RESCORE
from ateam.wire_arrays import CHUNK_BYTES
from ateam_memory import control
from ateam_memory.board import Board
from ateam_memory.ledger import Account
from ateam_memory.library import Library

MAX_AGENTS = 10_000  # over a whole run
MAX_LOSSES = 6  # agents that one job may take with it
MAX_COMPLAINTS = 20  # lines of log a second about dropped messages
IDLE_SECONDS = 1.0
REPORT_SECONDS = 0.25
SNAPSHOT_SECONDS = 1.0


@dataclass(eq=False)
class _Seat:
    """An agent's connection."""

    peer: bytes
    account: Account
    heard: float
    serial: int = 0  # of its latest Pull


class Desk:
    """`send(peer, data)` returns False if the peer is gone; `tell` reaches the coordinator."""

    def __init__(
        self,
        start: control.Start,
        send: Callable[[bytes, bytes], bool],
        tell: Callable[[object], None],
    ) -> None:
        self.memory, self.ledger, self.finished = start.memory, start.ledger, False
        self._run, self._log_path, self._send, self._tell = start.run, start.log_path, send, tell
        self._library, self._board = Library(), Board(self.memory.awaited)
        self._seats: dict[bytes, _Seat] = {}
        self._idle: dict[_Seat, None] = {}  # in the order in which they began to wait
        self._readers: deque[bytes] = deque(maxlen=100)  # of the log
        self._now = self._reported = self._saved = 0.0
        self._complaints, self._saved_jobs = 0, self.memory.jobs_done
        self.ledger.dismiss_all()
        self._progress = self.ledger.progress(self.memory, os.getpid())

    def obey(self, order: object, now: float) -> None:
        """Carry out one of the coordinator's orders."""
        self._now = now
        if isinstance(order, control.ArrayPart):
            self._library.extend(order)
        elif isinstance(order, control.Open):
            self._library.open(order)
            if order.epoch == self.memory.opened:
                self.memory.open_epoch([manifest.brief for manifest in order.manifests])
            self._hand_out()
        else:
            self.finished = True
            self._report()
            self._snapshot(final=True)
            for peer in self._seats:
                self._reply(peer, wire.Goodbye(), 0)

    def receive(self, peer: bytes, data: bytes, now: float) -> None:
        """Answer a client. A bad message is dropped and logged."""
        self._now, serial, seat = now, 0, self._seats.get(peer)
        try:
            request, serial = wire.REQUESTS.decode(data)
            reply = self._answer(peer, seat, request, serial)
        except ProtocolError as error:
            self.complain("dropped", str(error), seat.account if seat else None)
            reply = wire.Refusal(str(error))
        if reply is not None:
            self._reply(peer, reply, serial)

    def tick(self, now: float) -> None:
        """Do what time alone brings about. Call it many times a second."""
        self._now = now
        idle = list(self._idle)
        overdue = self._board.take_overdue([seat.account.name for seat in idle], now)
        for seat, job in zip(idle, overdue, strict=False):
            self._wake(seat, job)
        if now - self._reported >= REPORT_SECONDS:
            self._call_roll()
            self._report()
        if now - self._saved >= SNAPSHOT_SECONDS:
            if self._complaints > MAX_COMPLAINTS:
                self.ledger.note("dropped", text=f"{self._complaints - MAX_COMPLAINTS} more")
            self._saved, self._complaints = now, 0
            if self.memory.jobs_done > self._saved_jobs:
                self._snapshot()

    def dismiss_readers(self) -> None:
        for peer in self._readers:
            self._reply(peer, wire.Goodbye(), 0)

    def complain(self, event: str, text: str, account: Account | None = None) -> None:
        self._complaints += 1
        if self._complaints <= MAX_COMPLAINTS:
            self.ledger.note(event, account, text=text)

    def _answer(self, peer: bytes, seat: _Seat | None, request: Any, serial: int) -> object:
        match request:
            case wire.GetLog():
                if peer not in self._readers:
                    self._readers.append(peer)
                return self._read_log(request.offset)
            case _ if self.finished:
                return wire.Goodbye()
            case wire.Hello():
                return self._greet(peer, request)
            case wire.GetStatus():
                return self._progress
        if seat is None:
            return wire.Stranger()
        seat.heard = self._now
        match request:
            case wire.Pull():
                self._pull(seat, request, serial)
                return None  # The answer comes when there is a job for it.
            case wire.GetContext():
                return self._library.offer(request)
            case wire.GetChunk():
                return self._library.chunk(request)
        return self._leave(seat, request)

    def _greet(self, peer: bytes, hello: wire.Hello) -> wire.Welcome:
        too_long = max(len(hello.slot), len(hello.host)) > wire.MAX_NAME_LENGTH
        if too_long or hello.kind not in (None, *KINDS) or not 0 <= hello.pid < 1 << 32:
            raise ProtocolError("an agent's name, kind or process id is out of range")
        known = self.ledger.find(hello.slot)
        if known is None and len(self.ledger.accounts) >= MAX_AGENTS:
            raise ProtocolError(f"a run takes at most {MAX_AGENTS:,} agents")
        reconnects = known is not None and known.present and known.pid == hello.pid
        for seat in [s for s in self._seats.values() if s.account is known or s.peer == peer]:
            if reconnects and seat.account is known:
                self._vacate(seat)
            else:
                self._part(seat, "lost", "another agent took its place")
        if known and hello.crash:
            self.ledger.note("crashed", known, text=hello.crash[-wire.MAX_TEXT_LENGTH :])
        account = self.ledger.enrol(hello.slot, hello.kind, hello.host, hello.pid)
        if not reconnects:
            self.ledger.note("joined", account, pid=hello.pid)
        self._seats[peer] = _Seat(peer, account, self._now)
        return wire.Welcome(self._run, account.name)

    def _pull(self, seat: _Seat, pull: wire.Pull, serial: int) -> None:
        name = seat.account.name
        if pull.result is not None:
            try:
                self.ledger.credit(self.memory.submit(pull.result, name), self.memory)
            except ProtocolError as error:
                self._release(seat, lost=True, text=str(error))
                raise
        self._board.release(name, self._now, done=pull.result is not None)
        seat.serial = serial
        self._idle[seat] = None
        self._hand_out()
        if self.memory.standings and all(self.memory.standings[0]):
            self._snapshot()

    def _leave(self, seat: _Seat, leave: wire.Leave) -> wire.Idle:
        if leave.how not in ("left", "crashed", "failed"):
            raise ProtocolError("that is no way to leave")
        text = leave.text[-wire.MAX_TEXT_LENGTH :]
        self._part(seat, leave.how, text)
        if leave.how == "failed":
            self._fail(text)
        return wire.Idle()

    def _hand_out(self) -> None:
        """Give waiting jobs to idle agents: to one of the job's kind, if there is one."""
        board = self._board
        if self._library.opened >= self.memory.opened:  # After a restart, contexts come later.
            board.post(self.memory.take_jobs())
        while self._idle and (kinds := board.waiting_kinds()):
            seat, kind = self._match(kinds)
            if job := board.take(kind, seat.account.name, self._now):
                self._wake(seat, job)

    def _match(self, kinds: list[str]) -> tuple[_Seat, str]:
        if RESCORE in kinds:  # A whole team waits for it.
            return next(iter(self._idle)), RESCORE
        for seat in self._idle:
            if seat.account.kind in kinds:
                return seat, seat.account.kind
        return next(iter(self._idle)), min(kinds, key=self._board.seniority)

    def _wake(self, seat: _Seat, reply: object) -> None:
        del self._idle[seat]
        self._reply(seat.peer, reply, seat.serial)

    def _call_roll(self) -> None:
        """Find the agents whose connection is gone. Only sending to them reveals it."""
        for seat in list(self._seats.values()):
            silent = self._now - seat.heard
            if silent >= REPORT_SECONDS and not self._send(seat.peer, b""):
                self._part(seat, "lost", "its connection closed")
            elif silent >= IDLE_SECONDS and seat in self._idle:
                self._wake(seat, wire.Idle())
        self._hand_out()

    def _part(self, seat: _Seat, event: str, text: str) -> None:
        self._vacate(seat)
        seat.account.present = False
        self.ledger.note(event, seat.account, text=text)
        self._release(seat, lost=event != "left", text=text)

    def _vacate(self, seat: _Seat) -> None:
        del self._seats[seat.peer]
        self._idle.pop(seat, None)

    def _release(self, seat: _Seat, *, lost: bool, text: str) -> None:
        if self._board.release(seat.account.name, self._now, lost=lost) >= MAX_LOSSES:
            self._fail(
                f"Agents keep dying: one job has defeated {MAX_LOSSES} of them, the last on "
                f"{seat.account.host} ({text.strip().rpartition(chr(10))[2]}). "
                "Check the learner, and that the machine has enough memory."
            )

    def _fail(self, text: str) -> None:
        self._report()
        self._tell(control.Failure(text))

    def _read_log(self, offset: int) -> wire.Chunk:
        if self._log_path is None:
            raise ProtocolError("this run keeps no log")
        try:
            with Path(self._log_path).open("rb") as file:
                file.seek(offset)
                return wire.Chunk(file.read(CHUNK_BYTES))
        except (OSError, ValueError, OverflowError) as error:
            raise ProtocolError("the log cannot be read at that offset") from error

    def _report(self) -> None:
        self._reported = self._now
        self._progress = self.ledger.progress(self.memory, os.getpid())
        self._tell(control.Report(self._progress, self.ledger.take_entries()))

    def _snapshot(self, *, final: bool = False) -> None:
        self._saved_jobs = self.memory.jobs_done
        self._tell(control.Snapshot(self.memory.take_epochs(), self.memory, self.ledger, final))

    def _reply(self, peer: bytes, reply: object, serial: int) -> None:
        self._send(peer, wire.REPLIES.encode(reply, serial))
