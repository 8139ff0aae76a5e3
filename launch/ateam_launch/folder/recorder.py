"""Passes a search's news on to the log, the status file and the monitor."""

import json
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ateam.errors import RunError
from ateam.protocol.progress import Monitor, Progress
from ateam.text import printable
from ateam_launch.folder.log_lines import entry_in_words
from ateam_launch.folder.run_folder import RunFolder
from ateam_memory.server.activity import Entry

log = logging.getLogger("ateam")

_ALARMING = frozenset({"crashed", "misreported", "restarted"})


class Recorder:
    """Any thread may call it."""

    def __init__(self, folder: RunFolder | None, monitor: Monitor | None, in_flight: int) -> None:
        self._folder, self._monitor = folder, monitor
        self.in_flight = in_flight  # the jobs that can be under way at once
        self._lock = threading.RLock()
        self._seconds, self._crowded = 0.0, False
        self._latest: Progress | None = None
        if folder:
            with self.writing(), folder.log.open("ab+") as file:
                file.seek(max(0, file.tell() - 1))
                if file.read(1) not in (b"", b"\n"):  # A crash cut the last line short.
                    file.write(b"\n")

    def notice(self, text: str) -> None:
        with self._lock:
            (self._monitor.notice if self._monitor else log.info)(printable(text))

    def note(self, event: str, **fields: Any) -> None:
        """Log one of the coordinator's own events."""
        now = {"time": round(time.time(), 3), "seconds": round(self._seconds, 3)}
        self._log([{**now, "event": event, **fields}])

    def report(self, progress: Progress, entries: list[Entry]) -> None:
        with self._lock:
            self._seconds, self._latest = progress.seconds, progress
            self._log(entries)
            self.set_status(state="running", **vars(progress))
            if self._monitor:
                self._monitor.progress(progress)
            agents = sum(agent.present for agent in progress.agents)
            if agents > self.in_flight and not self._crowded:
                self._crowded = True
                self.notice(
                    f"There are more agents than the {self.in_flight} jobs in flight, so some "
                    "will idle. A larger --effort or --width would feed them."
                )

    def end(self, stopped: bool) -> None:
        """A search that nobody stopped is all done, even if it needed fewer epochs than it had."""
        self.set_status(state="finishing", stopped=stopped, **({} if stopped else {"done": 1.0}))
        with self._lock:
            if self._monitor and self._latest and not stopped:
                self._monitor.progress(replace(self._latest, done=1.0))

    def set_status(self, **fields: Any) -> None:
        if self._folder:
            with self.writing():
                self._folder.update_status(**fields)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Around every write to the run folder."""
        assert self._folder is not None
        try:
            with self._lock:
                yield
        except OSError as error:
            raise RunError(
                f"Cannot write to {self._folder.path}: {error.strerror}. The last checkpoint is "
                "intact: mend that, and go on with `ateam resume`."
            ) from error

    def _log(self, entries: list[Entry]) -> None:
        if self._folder and entries:
            with self.writing(), self._folder.log.open("a", encoding="ascii") as file:
                file.write("".join(json.dumps(entry) + "\n" for entry in entries))
        for entry in entries:
            if entry["event"] in _ALARMING:
                self.notice(entry_in_words(entry))
