"""The server's side of the protocol, without sockets or a clock: a request in, replies out."""

import os
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ateam.errors import ProtocolError
from ateam.protocol import messages
from ateam.protocol.arrays import CHUNK_BYTES
from ateam.protocol.jobs import KINDS, RESCORE
from ateam_memory.server import control
from ateam_memory.server.activity import Account
from ateam_memory.server.context_store import ContextStore
from ateam_memory.server.leases import Leases

MAX_AGENTS = 10_000  # over a whole run
MAX_LOSSES = 6  # agents that may die or vanish over one job before the run fails
MAX_COMPLAINTS = 20  # lines of log a second about dropped messages
IDLE_SECONDS = 1.0
REPORT_SECONDS = 0.25
SNAPSHOT_SECONDS = 1.0


@dataclass(eq=False)
class _Session:
    """An agent's connection."""

    peer: bytes
    account: Account
    heard: float
    serial: int = 0  # of its latest Pull


class Dispatcher:
    """`send(peer, data)` returns False if the peer is gone; `tell` reaches the coordinator."""

    def __init__(
        self,
        start: control.Start,
        send: Callable[[bytes, bytes], bool],
        tell: Callable[[object], None],
    ) -> None:
        self.memory, self.activity, self.finished = start.memory, start.activity, False
        self._run, self._log_path, self._send, self._tell = start.run, start.log_path, send, tell
        self._conditions = start.conditions
        self._contexts, self._leases = ContextStore(), Leases(self.memory.awaited)
        self._sessions: dict[bytes, _Session] = {}
        self._idle: dict[_Session, None] = {}  # in the order in which they began to wait
        self._readers: deque[bytes] = deque(maxlen=100)  # of the log
        self._now = self._reported = self._saved = 0.0
        self._complaints, self._saved_jobs = 0, self.memory.jobs_done
        self.activity.dismiss_all()
        self._progress = self.activity.progress(self.memory, os.getpid())

    def obey(self, order: object, now: float) -> None:
        """Carry out one of the coordinator's orders."""
        self._now = now
        if isinstance(order, control.ArrayPart):
            self._contexts.extend(order)
        elif isinstance(order, control.Open):
            self._contexts.open(order)
            if order.epoch == self.memory.opened:
                self.memory.open_epoch([manifest.brief for manifest in order.manifests])
            self._hand_out()
        elif isinstance(order, control.SetScore):
            self.activity.score = order.score
        else:
            self.finished = True
            self._report()
            self._snapshot(final=True)
            for peer in self._sessions:
                self._reply(peer, messages.Goodbye(), 0)

    def receive(self, peer: bytes, data: bytes, now: float) -> None:
        """Answer a client. A bad message is dropped and logged."""
        self._now, serial, session = now, 0, self._sessions.get(peer)
        try:
            request, serial = messages.REQUESTS.decode(data)
            reply = self._answer(peer, session, request, serial)
        except ProtocolError as error:
            self.complain("dropped", str(error), session.account if session else None)
            reply = messages.Refusal(str(error))
        if reply is not None:
            self._reply(peer, reply, serial)

    def tick(self, now: float) -> None:
        """Hand out overdue jobs, report and take snapshots. Call it many times a second."""
        self._now = now
        idle = list(self._idle)
        overdue = self._leases.take_overdue([session.account.name for session in idle], now)
        for session, job in zip(idle, overdue, strict=False):
            self._wake(session, job)
        if now - self._reported >= REPORT_SECONDS:
            self._probe_connections()
            self._report()
        if now - self._saved >= SNAPSHOT_SECONDS:
            if self._complaints > MAX_COMPLAINTS:
                self.activity.note("dropped", text=f"{self._complaints - MAX_COMPLAINTS} more")
            self._saved, self._complaints = now, 0
            if self.memory.jobs_done > self._saved_jobs:
                self._snapshot()

    def dismiss_readers(self) -> None:
        for peer in self._readers:
            self._reply(peer, messages.Goodbye(), 0)

    def complain(self, event: str, text: str, account: Account | None = None) -> None:
        self._complaints += 1
        if self._complaints <= MAX_COMPLAINTS:
            self.activity.note(event, account, text=text)

    def _answer(self, peer: bytes, session: _Session | None, request: Any, serial: int) -> object:
        match request:
            case messages.GetLog():
                if peer not in self._readers:
                    self._readers.append(peer)
                return self._read_log(request.offset)
            case _ if self.finished:
                return messages.Goodbye()
            case messages.Hello():
                return self._greet(peer, request)
            case messages.GetStatus():
                return self._progress
        if session is None:
            return messages.Stranger()
        session.heard = self._now
        match request:
            case messages.Pull():
                self._pull(session, request, serial)
                return None  # The answer comes when there is a job for it.
            case messages.GetContext():
                return self._contexts.offer(request)
            case messages.GetChunk():
                return self._contexts.chunk(request)
        return self._leave(session, request)

    def _greet(self, peer: bytes, hello: messages.Hello) -> messages.Welcome:
        too_long = max(len(hello.slot), len(hello.host)) > messages.MAX_NAME_LENGTH
        if too_long or hello.kind not in (None, *KINDS) or not 0 <= hello.pid < 1 << 32:
            raise ProtocolError("an agent's name, kind or process id is out of range")
        known = self.activity.find(hello.slot)
        if known is None and len(self.activity.accounts) >= MAX_AGENTS:
            raise ProtocolError(f"a run takes at most {MAX_AGENTS:,} agents")
        reconnects = known is not None and known.present and known.pid == hello.pid
        for session in [s for s in self._sessions.values() if s.account is known or s.peer == peer]:
            if reconnects and session.account is known:
                self._close(session)
            else:
                self._remove(session, "lost", "another agent took its place")
        if known and hello.crash:
            self.activity.note("crashed", known, text=hello.crash[-messages.MAX_TEXT_LENGTH :])
        account = self.activity.enrol(hello.slot, hello.kind, hello.host, hello.pid)
        if not reconnects:
            self.activity.note("joined", account, pid=hello.pid)
        self._sessions[peer] = _Session(peer, account, self._now)
        return messages.Welcome(self._run, account.name, self._conditions)

    def _pull(self, session: _Session, pull: messages.Pull, serial: int) -> None:
        name = session.account.name
        if pull.result is not None:
            try:
                self.activity.credit(self.memory.submit(pull.result, name), self.memory)
            except ProtocolError as error:
                self._release(session, lost=True, text=str(error))
                raise
        self._leases.release(name, self._now, done=pull.result is not None)
        session.serial = serial
        self._idle[session] = None
        self._hand_out()
        if self.memory.standings and all(self.memory.standings[0]):
            self._snapshot()

    def _leave(self, session: _Session, leave: messages.Leave) -> messages.Idle:
        if leave.how not in ("left", "crashed", "failed"):
            raise ProtocolError("that is no way to leave")
        text = leave.text[-messages.MAX_TEXT_LENGTH :]
        self._remove(session, leave.how, text)
        if leave.how == "failed":
            self._fail(text)
        return messages.Idle()

    def _hand_out(self) -> None:
        """Give waiting jobs to idle agents: to one of the job's kind, if there is one."""
        leases = self._leases
        if self._contexts.opened >= self.memory.opened:  # After a restart, contexts come later.
            self.memory.feed(len(self._sessions))
            leases.post(self.memory.take_jobs())
        while self._idle and (kinds := leases.waiting_kinds()):
            session, kind = self._match(kinds)
            if job := leases.take(kind, session.account.name, self._now):
                self._wake(session, job)

    def _match(self, kinds: list[str]) -> tuple[_Session, str]:
        if RESCORE in kinds:  # A whole team waits for it.
            return next(iter(self._idle)), RESCORE
        for session in self._idle:
            if session.account.kind in kinds:
                return session, session.account.kind
        return next(iter(self._idle)), min(kinds, key=self._leases.first_posted)

    def _wake(self, session: _Session, reply: object) -> None:
        del self._idle[session]
        self._reply(session.peer, reply, session.serial)

    def _probe_connections(self) -> None:
        """Find the agents whose connection is gone. Only sending to them reveals it."""
        for session in list(self._sessions.values()):
            silent = self._now - session.heard
            if silent >= REPORT_SECONDS and not self._send(session.peer, b""):
                self._remove(session, "lost", "its connection closed")
            elif silent >= IDLE_SECONDS and session in self._idle:
                self._wake(session, messages.Idle())
        self._hand_out()

    def _remove(self, session: _Session, event: str, text: str) -> None:
        self._close(session)
        session.account.present = False
        self.activity.note(event, session.account, text=text)
        self._release(session, lost=event != "left", text=text)

    def _close(self, session: _Session) -> None:
        del self._sessions[session.peer]
        self._idle.pop(session, None)

    def _release(self, session: _Session, *, lost: bool, text: str) -> None:
        if self._leases.release(session.account.name, self._now, lost=lost) >= MAX_LOSSES:
            self._fail(
                f"Agents keep dying: {MAX_LOSSES} of them were lost over one job, the last on "
                f"{session.account.host} ({text.strip().rpartition(chr(10))[2]}). "
                "Check the learner, and that the machine has enough memory."
            )

    def _fail(self, text: str) -> None:
        self._report()
        self._tell(control.Failure(text))

    def _read_log(self, offset: int) -> messages.Chunk:
        if self._log_path is None:
            raise ProtocolError("this run keeps no log")
        try:
            with Path(self._log_path).open("rb") as file:
                file.seek(offset)
                return messages.Chunk(file.read(CHUNK_BYTES))
        except (OSError, ValueError, OverflowError) as error:
            raise ProtocolError("the log cannot be read at that offset") from error

    def _report(self) -> None:
        self._reported = self._now
        self._progress = self.activity.progress(self.memory, os.getpid())
        self._tell(control.Report(self._progress, self.activity.take_entries()))

    def _snapshot(self, *, final: bool = False) -> None:
        self._saved_jobs = self.memory.jobs_done
        self._tell(control.Snapshot(self.memory.take_epochs(), self.memory, self.activity, final))

    def _reply(self, peer: bytes, reply: object, serial: int) -> None:
        self._send(peer, messages.REPLIES.encode(reply, serial))
