"""The process that keeps a machine's agents alive: `python -m ateam_agents.process.host`.

It loads the compiled code once and forks the agents, which then share it. Its orders are one line
of JSON on standard input, and it ends with all its agents as soon as that pipe closes.
"""

import gc
import json
import logging
import multiprocessing
import os
import secrets
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import wait
from typing import Any

from ateam.errors import AteamError
from ateam.protocol.join import parse_join
from ateam_agents.process.agent import Orders, run_agent
from ateam_agents.process.array_cache import leave_all, sweep
from ateam_agents.process.connection import EXIT_CODES
from ateam_agents.search.worker import warm_up

MAX_BARREN_DEATHS = 8  # of one slot's agents in a row, none of which finished a job

_PROCESSES: Any = multiprocessing.get_context("fork" if hasattr(os, "fork") else "spawn")


@dataclass(eq=False)
class _Slot:
    orders: Orders
    process: Any = None
    news: Any = None  # its agent sends one empty message when it has done a job, and any error
    barren_deaths: int = 0


class _Host:
    def __init__(self) -> None:
        self._slots: list[_Slot] = []
        self._lifeline = _PROCESSES.Pipe(duplex=False)
        self._changing = threading.Lock()

    def supervise(self, orders: list[Orders]) -> None:
        """Return when the run is over. Raises AteamError once no agent can go on."""
        self._slots = [_Slot(item) for item in orders]
        for slot in self._slots:
            self._start(slot)
        failure = None
        while self._slots:
            ended = wait([slot.process.sentinel for slot in self._slots])
            for slot in [slot for slot in self._slots if slot.process.sentinel in ended]:
                try:
                    if self._ended_with_run(slot):
                        return
                    self._start(slot)
                except AteamError as error:
                    failure = error
                    self._slots = [other for other in self._slots if other is not slot]
        raise failure or AteamError("There are no agents.")

    def exit(self, code: int) -> None:
        """Agents hold nothing of value, so they are simply killed."""
        self._changing.acquire()
        processes = [slot.process for slot in self._slots if slot.process]
        for process in processes:
            process.kill()
        for process in processes:
            process.join(5)
        sweep()
        os._exit(code)

    def _start(self, slot: _Slot) -> None:
        with self._changing:
            slot.news, news = _PROCESSES.Pipe(duplex=False)
            process = _PROCESSES.Process(target=_live, args=(slot.orders, news, *self._lifeline))
            process.start()
            slot.process = process
            news.close()

    def _ended_with_run(self, slot: _Slot) -> bool:
        """Whether the agent ended because the run did. If not, prepare its successor."""
        with self._changing:  # If `exit` killed it, this waits for the end of the process.
            slot.process.join()
        code, last_words = slot.process.exitcode, []
        with slot.news, suppress(EOFError, BrokenPipeError):
            while slot.news.poll():
                last_words.append(slot.news.recv_bytes().decode())
        last = last_words[-1] if last_words else ""
        if last == "0":
            return True
        if last:
            raise EXIT_CODES[int(last[0])](last[1:])
        how = f"killed by signal {-code}" if code < 0 else f"ended with exit code {code}"
        slot.orders = replace(slot.orders, crash=how)
        slot.barren_deaths = 0 if last_words else slot.barren_deaths + 1
        if slot.barren_deaths >= MAX_BARREN_DEATHS:
            raise AteamError(
                f"Agents keep dying before they finish a job (the last one: {how}). "
                "Check the learner, and that the machine has enough memory."
            )
        return False


def _live(orders: Orders, news: Any, lifeline: Any, hosts_end: Any) -> None:
    """An agent process. Its last word is the exit code that it asks of the host, and a text."""
    hosts_end.close()
    threading.Thread(target=_die_with_host, args=(lifeline,), daemon=True).start()
    worked = False

    def on_job() -> None:
        nonlocal worked
        if not worked:
            worked = True
            news.send_bytes(b"")

    try:
        run_agent(orders, on_job)
        news.send_bytes(b"0")
    except AteamError as error:
        news.send_bytes(f"{_exit_code(error)}{str(error)[:1000]}".encode(errors="replace"))


def _exit_code(error: AteamError) -> int:
    return next((code for code, kind in EXIT_CODES.items() if type(error) is kind), 1)


def _die_with_host(lifeline: Any) -> None:
    wait([lifeline])
    leave_all()
    os._exit(1)


def main() -> None:
    logging.basicConfig(format="notice: %(message)s", stream=sys.stdout)
    logging.getLogger("ateam").setLevel(logging.INFO)
    host, first_line, heard = _Host(), bytearray(), threading.Event()

    def listen() -> None:
        # Not through sys.stdin, whose lock a forked agent would inherit in the locked state.
        while data := os.read(0, 1 << 16):
            first_line.extend(data)
            if data.endswith(b"\n"):
                heard.set()
        host.exit(0)

    threading.Thread(target=listen, daemon=True).start()
    warm_up()
    gc.freeze()  # or the collector would write to, and so copy, every shared page
    heard.wait()
    given, token = json.loads(first_line), secrets.token_hex(8)
    common = Orders(
        parse_join(given["join"], "The host's input"),
        token,
        given["kind"],
        tuple(given["allow"]),
        given["patience"],
        given["patience"],
    )
    try:
        host.supervise([replace(common, slot=f"{token}-{i}") for i in range(given["count"])])
    except AteamError as error:
        print(f"error: {' '.join(str(error).split())}", flush=True)
        host.exit(_exit_code(error))
    host.exit(0)


if __name__ == "__main__":
    main()
