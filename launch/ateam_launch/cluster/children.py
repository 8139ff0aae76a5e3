"""The child processes: the memory server and the agents' host.

They are plain subprocesses, since multiprocessing fails in an unguarded script and in a loky
worker. Each one exits when its standard input closes, so none outlives a parent that is killed.
"""

import json
import logging
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from ateam.errors import AteamError, RunError
from ateam.protocol.join import VARIABLE, Join
from ateam_agents.process.array_cache import sweep
from ateam_agents.process.connection import EXIT_CODES

EXIT_SECONDS = 10.0
_THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR")


def spawn(module: str, *arguments: str, stderr: int | None = None) -> subprocess.Popen[bytes]:
    """Start a module with our import path, one thread of BLAS, and out of Ctrl-C's reach."""
    environment = {name: value for name, value in os.environ.items() if name != VARIABLE}
    environment |= {f"{library}_NUM_THREADS": "1" for library in _THREAD_LIMITS}
    environment["VECLIB_MAXIMUM_THREADS"] = "1"
    environment["PYTHONIOENCODING"] = "utf-8:backslashreplace"
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        env=environment,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def end(process: subprocess.Popen[bytes], seconds: float = EXIT_SECONDS) -> None:
    """Ask a child to exit, and kill it if it does not."""
    assert process.stdin
    with suppress(OSError):
        process.stdin.close()
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


class AgentHost:
    """A machine's agents. The host loads their code at once, and starts them upon `begin`."""

    def __init__(
        self,
        on_output: Callable[[str], None],
        on_exit: Callable[[], None] = lambda: None,
        kernels: tuple[str, ...] = (),
    ) -> None:
        """`kernels` are the arguments of `warm_up`."""
        self.process = spawn("ateam_agents.process.host", *kernels, stderr=subprocess.STDOUT)
        self._last_line = ""  # why it gave up, or else its last line
        self.jobs = self.evaluations = 0  # that its agents have done
        self._reader = threading.Thread(target=self._read, args=(on_output,), daemon=True)
        self._reaper = threading.Thread(target=self._reap, args=(on_exit,), daemon=True)
        self._reader.start()
        self._reaper.start()

    def begin(
        self, join: Join, count: int, kind: str | None, allow: tuple[str, ...], patience: float
    ) -> None:
        """Start the agents. They give up once the server is silent for `patience` seconds."""
        assert self.process.stdin
        orders = {"join": join.text(), "count": count, "kind": kind, "allow": allow}
        with suppress(OSError):  # If the host has died, `on_exit` tells.
            self.process.stdin.write(json.dumps(orders | {"patience": patience}).encode() + b"\n")
            self.process.stdin.flush()

    def has_ended(self, within: float | None = None) -> bool:
        """Wait up to some seconds for the host and all its agents to be gone."""
        self._reaper.join(within)
        return not self._reaper.is_alive()

    def failure(self) -> AteamError | None:
        """Why a host that has ended gave up. None if its run was over, or if it was killed."""
        code = self.process.returncode  # On Windows it is positive for a killed process too.
        if code > 0 and self._last_line:
            return EXIT_CODES.get(code, RunError)(self._last_line)
        return None

    def close(self) -> None:
        end(self.process)
        self.has_ended()

    def _read(self, on_output: Callable[[str], None]) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for data in iter(lambda: lines.readline(2000), b""):
                line = data.decode(errors="replace").rstrip()
                if line.startswith("notice: "):
                    logging.getLogger("ateam").info(line.removeprefix("notice: "))
                elif counts := re.fullmatch(r"worked: (\d+) (\d+)", line):
                    self.jobs += int(counts[1])
                    self.evaluations += int(counts[2])
                elif line:
                    self._last_line = line.removeprefix("error: ")
                    if line == self._last_line:
                        on_output(line)

    def _reap(self, on_exit: Callable[[], None]) -> None:
        if self.process.wait() < 0 and hasattr(os, "killpg"):
            with suppress(OSError):  # An agent that is stopped cannot notice its host's death.
                os.killpg(self.process.pid, signal.SIGKILL)
        self._reader.join(EXIT_SECONDS)  # It ends when the last agent has closed the pipe.
        sweep()
        on_exit()
