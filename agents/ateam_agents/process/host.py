"""The process that keeps a machine's agents alive: `python -m ateam_agents.process.host`.

Its orders are one line of JSON on standard input, and it ends with all its agents as soon as that
pipe closes. On standard output, a line that starts with "notice: " is for the user, "worked: "
gives counts of jobs and evaluations since the last such line, and "error: " says why it gives up.
"""

import gc
import json
import logging
import multiprocessing
import os
import queue
import secrets
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import wait
from typing import Any

from ateam.errors import AteamError
from ateam.protocol.jobs import Result
from ateam.protocol.join import parse_join
from ateam.protocol.pipes import take_standard_input
from ateam_agents.process.agent import Orders, run_agent
from ateam_agents.process.array_cache import leave_all, sweep
from ateam_agents.process.connection import EXIT_CODES
from ateam_agents.worker import warm_up

MAX_FRUITLESS_DEATHS = 8  # of one slot's agents in a row, none of which finished a job
POLL_SECONDS = 0.05
MOST_HANDLES = 60  # Windows waits on no more at once.

# Forked agents share the compiled code that the host has loaded. Windows cannot fork, and on macOS
# the system's libraries may crash in a child that was forked from a process with threads.
_PROCESSES: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


@dataclass(eq=False)
class _Slot:
    """The place of one agent. When the agent dies, a new one takes it."""

    orders: Orders
    process: Any = None
    pipe: Any = None  # from the agent: the evaluations of each job, and then its ending
    ending: tuple[int, str] | None = None  # the exit code that it asks of the host, and why
    fruitless_deaths: int = 0
    has_worked: bool = False


class _Host:
    def __init__(self) -> None:
        self._slots: list[_Slot] = []
        self._lifeline = _PROCESSES.Pipe(duplex=False)  # Agents exit when the host's end closes.
        self._changing = threading.Lock()

    def supervise(self, orders: list[Orders]) -> None:
        """Return when the run is over. Raises AteamError once no agent can go on."""
        self._slots = [_Slot(item) for item in orders]
        for slot in self._slots:
            self._start(slot)
        failure = None
        while self._slots:
            wait([slot.process.sentinel for slot in self._slots[:MOST_HANDLES]], POLL_SECONDS)
            with self._changing:  # `exit` never releases it, so what that kills is not restarted.
                ended = [slot for slot in self._slots if not slot.process.is_alive()]
            if work := [count for slot in self._slots for count in _read_reports(slot)]:
                print(f"worked: {len(work)} {sum(work)}", flush=True)
            for slot in ended:
                try:
                    if _ended_with_run(slot):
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
            slot.pipe, agents_end = _PROCESSES.Pipe(duplex=False)
            arguments = slot.orders, agents_end, *self._lifeline
            process = _PROCESSES.Process(target=_be_agent, args=arguments)
            process.start()
            slot.process, slot.has_worked = process, False
            agents_end.close()


def _read_reports(slot: _Slot) -> list[int]:
    """The evaluations of each job that the agent has finished since the last call."""
    evaluations = []
    with suppress(EOFError, OSError):  # The agent has died, perhaps within a message.
        while slot.pipe.poll():
            match json.loads(slot.pipe.recv_bytes()):
                case [code, text]:
                    slot.ending = code, text
                case count:
                    slot.has_worked = True
                    evaluations.append(count)
    return evaluations


def _ended_with_run(slot: _Slot) -> bool:
    """Whether the agent ended because the run did. If not, prepare its successor."""
    slot.pipe.close()
    if slot.ending:
        if slot.ending[0]:
            raise EXIT_CODES[slot.ending[0]](slot.ending[1])
        return True
    code = slot.process.exitcode
    how = f"killed by signal {-code}" if code < 0 else f"ended with exit code {code}"
    slot.orders = replace(slot.orders, crash=how)
    slot.fruitless_deaths = 0 if slot.has_worked else slot.fruitless_deaths + 1
    if slot.fruitless_deaths >= MAX_FRUITLESS_DEATHS:
        raise AteamError(
            f"Agents keep dying before they finish a job (the last one: {how}). "
            "Check the learner, and that the machine has enough memory."
        )
    return False


def _be_agent(orders: Orders, pipe: Any, lifeline: Any, hosts_end: Any) -> None:
    hosts_end.close()
    threading.Thread(target=_die_with_host, args=(lifeline,), daemon=True).start()

    def report(value: object) -> None:
        pipe.send_bytes(json.dumps(value).encode())

    def on_job(result: Result) -> None:
        report(int(result.evaluations))

    try:
        run_agent(orders, on_job)
        report([0, ""])
    except AteamError as error:
        report([_exit_code(error), str(error)[:1000]])


def _exit_code(error: AteamError) -> int:
    return next((code for code, kind in EXIT_CODES.items() if type(error) is kind), 1)


def _die_with_host(lifeline: Any) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    leave_all()
    os._exit(1)


def main() -> None:
    logging.basicConfig(format="notice: %(message)s", stream=sys.stdout)
    logging.getLogger("ateam").setLevel(logging.INFO)
    host, parent, lines = _Host(), take_standard_input(), queue.SimpleQueue[bytes]()

    def listen() -> None:
        for line in parent:
            lines.put(line)
        host.exit(0)

    threading.Thread(target=listen, daemon=True).start()
    warm_up(*sys.argv[1:])
    gc.freeze()  # Otherwise the collector would write to, and so copy, every shared page.
    given, token = json.loads(lines.get()), secrets.token_hex(8)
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
    try:
        main()
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)  # A usual exit would wait for the agents, and for the thread on the pipe.
