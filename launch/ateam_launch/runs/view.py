"""What a run shows on standard error: a live view on a terminal, and plain lines elsewhere."""

import threading
import time
from typing import Self

import click
from rich.columns import Columns
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ateam.protocol.progress import AgentProgress, Progress
from ateam.text import printable

_LINE_SECONDS = 5.0  # between the plain lines of one stage
_MOST_TEAMS = 30


class View:
    """A `Monitor` that also names the stage. Use it as a context manager."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._stage, self._since = "Starting", time.monotonic()
        self._progress: Progress | None = None
        self._count = ""
        self._over = threading.Event()
        self._live: Live | None = None

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live = Live(console=self._console, get_renderable=self._draw, transient=True)
            self._live.start()
        else:
            threading.Thread(target=self._write_lines, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        if self._live:
            self._live.stop()

    def stage(self, text: str) -> None:
        self._stage, self._since, self._progress = printable(text), time.monotonic(), None

    def count(self, text: str) -> None:
        """How far a stage is that is not a search."""
        self._count = f", {text}"

    def progress(self, progress: Progress) -> None:
        self._progress = progress

    def notice(self, text: str) -> None:
        if self._live:
            self._console.print(Text(text), soft_wrap=True)
        else:
            click.echo(text, err=True)

    def _headline(self) -> str:
        line = f"{self._stage}: {time.monotonic() - self._since:.0f} s"
        if (progress := self._progress) is None:
            return line + self._count
        agents = sum(agent.present for agent in progress.agents)
        return f"{line}, {progress.done:.0%}, {progress.evaluations:,} evaluations, {agents} agents"

    def _write_lines(self) -> None:
        while not self._over.wait(_LINE_SECONDS):
            self.notice(self._headline())

    def _draw(self) -> RenderableType:
        headline, progress = Text(self._headline(), style="bold"), self._progress
        if progress is None:
            return headline
        teams = [
            Text(f"team {number}: {'...' if team.best is None else format(team.best, '6.1%')} ")
            for number, team in enumerate(progress.teams[:_MOST_TEAMS])
        ]
        epoch = 1 + min((team.epoch for team in progress.teams), default=0)
        return Group(
            headline,
            ProgressBar(1.0, progress.done, width=min(60, self._console.width)),
            Text(f"\nBest fitness in epoch {epoch} of {progress.epochs}", style="dim"),
            Columns(teams),
            _agent_table(progress.agents, max(4, self._console.height - 14)),
        )


def _agent_table(agents: list[AgentProgress], most: int) -> Table:
    hidden = len(agents) - most
    table = Table(box=None, pad_edge=False, caption=f"and {hidden} more" if hidden > 0 else None)
    for title in ("agent", "kind", "host"):
        table.add_column(title, no_wrap=True)
    for title in ("jobs", "evaluations/s", "improvements"):
        table.add_column(title, justify="right")
    for agent in sorted(agents, key=lambda agent: (not agent.present, agent.name))[:most]:
        rate = f"{agent.rate:,.0f}" if agent.present else "gone"
        cells = agent.name, agent.kind, agent.host, f"{agent.jobs:,}", rate, agent.improvements
        table.add_row(*(Text(printable(cell)) for cell in cells))
    return table
