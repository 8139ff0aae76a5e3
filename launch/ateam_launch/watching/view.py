"""What a run shows on standard error.

That is a live view on a terminal, one line that rewrites itself in a notebook, and plain lines
elsewhere.
"""

import sys
import threading
import time
from contextlib import suppress
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from ateam.protocol.progress import Progress
from ateam.text import counted, printable
from ateam_launch.watching.progress_lines import (
    agent_table,
    duration,
    headline,
    sparkline,
    work_done,
)

_LINE_SECONDS = 5.0  # between plain lines
_NOTEBOOK_SECONDS = 0.5


class View:
    """A `Monitor` that also names the stage. Use it as a context manager."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._stage, self._since = "Starting", time.monotonic()
        self._progress: Progress | None = None
        self._scores: list[float] = []  # one for each report of the present search
        self._count = ""
        self._over = threading.Event()
        self._live: Live | None = None
        self._writer = threading.Thread(target=self._write_lines, daemon=True)
        self._stream, self._open_width = sys.stderr, 0  # of a notebook's line that is not ended

    def __enter__(self) -> Self:
        if self._console.is_interactive and not self._console.is_jupyter:
            self._live = Live(console=self._console, get_renderable=self._draw, transient=True)
            self._live.start()
        else:
            self._writer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        if self._live:
            self._live.stop()
        else:
            self._writer.join()
            if self._open_width:
                self._write("", end="\r")

    def stage(self, text: str) -> None:
        self._stage, self._since, self._progress = printable(text), time.monotonic(), None
        self._scores = []

    def count(self, text: str) -> None:
        """How far a stage is that is not a search."""
        self._count = f", {text}"

    def progress(self, progress: Progress) -> None:
        self._progress = progress
        self._scores += [progress.score.value] if progress.score else []

    def notice(self, text: str) -> None:
        if self._live:
            self._console.print(Text(text), soft_wrap=True)
        else:
            self._write(text)

    def line(self) -> str:
        """The present state, on one line."""
        seconds = duration(time.monotonic() - self._since)
        if (progress := self._progress) is None:
            return f"{self._stage}: {seconds}{self._count}"
        return f"{self._stage}: {', '.join([*headline(progress), seconds])}"

    def _write_lines(self) -> None:
        in_place = self._console.is_jupyter
        while not self._over.wait(_NOTEBOOK_SECONDS if in_place else _LINE_SECONDS):
            self._write(self.line(), end="" if in_place else "\n")

    def _write(self, text: str, end: str = "\n") -> None:
        """Write over the line that is still open, if there is one."""
        if self._open_width:
            text = "\r" + text.ljust(self._open_width)
        self._open_width = 0 if end else len(text.strip())
        with suppress(OSError):  # A reader that has gone is no reason to lose the run.
            print(text + end, end="", file=self._stream, flush=True)

    def _draw(self) -> RenderableType:
        if (progress := self._progress) is None:
            return Text(self.line(), style="bold")
        seconds = duration(time.monotonic() - self._since)
        agents = counted(sum(agent.present for agent in progress.agents), "agent")
        table = agent_table(progress.agents, max(4, self._console.height - 13))
        width = max(2, min(60, self._console.width))
        bars = "" if self._console.options.ascii_only else sparkline(self._scores, width)
        return Group(
            Text(", ".join(headline(progress)), style="bold"),
            *[Text(bars, style="blue")] * bool(bars),
            ProgressBar(1.0, progress.done, width=width),
            Text(f"\n{self._stage} with {agents}: {work_done(progress)} in {seconds}"),
            Text("\n".join(table), style="dim", no_wrap=True, overflow="ellipsis"),
        )
