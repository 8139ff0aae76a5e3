"""An agent: pull a job, do it, hand in the result. It keeps nothing that it cannot fetch again."""

import os
import platform
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ateam.errors import AteamError, ProtocolError, RunError
from ateam.protocol import messages
from ateam.protocol.jobs import Context, Job, Result
from ateam.protocol.join import Join
from ateam_agents.process.array_cache import ArrayCache
from ateam_agents.process.connection import (
    CONNECT_SECONDS,
    SILENCE_SECONDS,
    Connection,
    RunOver,
    Unreachable,
)
from ateam_agents.worker import Worker

LEAVE_SECONDS = 2.0  # for the server to confirm that the agent has left


@dataclass(frozen=True)
class Orders:
    join: Join
    slot: str
    kind: str | None = None
    allow: tuple[str, ...] = ()  # packages, besides scikit-learn, from which to build learners
    connect_seconds: float = CONNECT_SECONDS
    silence_seconds: float = SILENCE_SECONDS
    crash: str | None = None  # how this slot's last agent died


class _Interruption(BaseException):
    """Carries a failed fetch out through the worker, which must not take it for the learner's."""


class _JobGone(Exception):
    """The job's epoch is over."""


class _AnotherRun(Exception):
    """The port now serves another run, or a resumed one."""


def run_agent(
    orders: Orders,
    on_job: Callable[[Result], None] = lambda _: None,
    called_off: Callable[[], bool] = lambda: False,
) -> None:
    """Work until the run is over. An AteamError means that starting again would not help."""
    link = Connection(orders.join, orders.connect_seconds, orders.silence_seconds, called_off)
    hello = messages.Hello(orders.slot, orders.kind, platform.node(), os.getpid(), orders.crash)
    with link, suppress(RunOver):
        while True:
            welcome = link.ask(hello, messages.Welcome)
            hello = replace(hello, crash=None)
            with closing(ArrayCache(orders.join.secret, welcome.run)) as cache:
                agent = _Agent(link, hello, welcome, cache, orders.allow)
                with suppress(_AnotherRun):
                    agent.work(on_job)


@dataclass
class _Agent:
    link: Connection
    hello: messages.Hello
    welcome: messages.Welcome
    cache: ArrayCache
    allow: tuple[str, ...]

    def work(self, on_job: Callable[[Result], None]) -> None:
        worker, result = Worker(self.allow), None
        try:
            self.welcome.conditions.require_here(self.allow)
            while True:
                reply = self._ask(messages.Pull(result), Job, messages.Idle)
                result = self._do(worker, reply) if isinstance(reply, Job) else None
                if result is not None:
                    on_job(result)
        except (RunOver, _AnotherRun, Unreachable):
            raise
        except AteamError as error:
            self._leave("left", str(error))
            raise
        except Exception:
            self._leave("crashed", traceback.format_exc())
            raise

    def _do(self, worker: Worker, job: Job) -> Result | None:
        try:
            return worker.run(job, partial(self._fetch, job))
        except _Interruption as interruption:
            if not isinstance(interruption.args[0], _JobGone):
                raise interruption.args[0] from None
            return None
        except RunError as error:  # The learner raised, and would raise in any other agent too.
            self._leave("failed", str(error))
            raise

    def _fetch(self, job: Job) -> Context:
        try:
            try:
                return self._context(job)
            except OSError as error:
                raise RunError(
                    f"Cannot keep the run's data in the temporary folder: {error}. "
                    "Free some space there, or set TMPDIR to another folder."
                ) from error
        except Exception as error:
            raise _Interruption(error) from error

    def _context(self, job: Job) -> Context:
        held = self.cache.digests()  # Listed before the offer, so no newer array is deleted.
        offer = self._ask(messages.GetContext(job.team, job.epoch), messages.Offer)
        self.cache.discard(held.difference(offer.live))
        arrays = {
            name: self.cache.get(info, partial(self._chunk, info.digest))
            for name, info in offer.manifest.arrays.items()
        }
        return Context(offer.manifest.brief, offer.manifest.options, arrays)

    def _chunk(self, digest: str, offset: int) -> bytes:
        return self._ask(messages.GetChunk(digest, offset), messages.Chunk).data

    def _ask(self, request: object, *expected: type) -> Any:
        for _ in range(10):
            reply = self.link.ask(request, messages.Stranger, messages.Gone, *expected)
            if isinstance(reply, messages.Gone):
                raise _JobGone
            if not isinstance(reply, messages.Stranger):
                return reply
            if self.link.ask(self.hello, messages.Welcome).run != self.welcome.run:
                raise _AnotherRun
        raise ProtocolError("The server keeps forgetting this agent.")

    def _leave(self, how: str, text: str) -> None:
        leave = messages.Leave(how, text[-messages.MAX_TEXT_LENGTH :])
        with suppress(AteamError, RunOver):
            self.link.ask(leave, messages.Idle, seconds=LEAVE_SECONDS)
