"""`ateam logs`"""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from ateam.errors import InputError
from ateam.protocol.join import Join
from ateam.text import listed, quoted
from ateam_launch.commands._watch import find_run, join_option, run_argument
from ateam_launch.folder.log_lines import entries, timed_line
from ateam_launch.folder.run_folder import RunFolder

POLL_SECONDS = 0.1


@click.command()
@run_argument
@join_option
@click.option("--follow", "-f", is_flag=True, help="Go on printing until the run ends.")
@click.option("--agent", metavar="NAME", help="Only this agent's lines, as in tabu-1.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object per line.")
def logs(
    run: Path | None, join_file: Path | None, follow: bool, agent: str | None, as_json: bool
) -> None:
    """Show a run's log, from all its machines. RUN defaults to the latest under ./ateam-runs."""
    source, names = find_run(run, join_file), set()
    chunks = fetch_log(source, follow) if isinstance(source, Join) else _read(source, follow)
    with suppress(KeyboardInterrupt):
        for entry in entries(chunks):
            names.add(str(entry.get("agent", "")))
            if agent in (None, entry.get("agent")):
                click.echo(json.dumps(entry) if as_json else timed_line(entry))
        if agent is not None and agent not in names:
            known = listed(sorted(names - {""})) or "none"
            raise InputError(f"The log has no agent {quoted(agent)}. Its agents: {known}.")


def _read(run: RunFolder, follow: bool) -> Iterator[bytes]:
    offset = 0
    while True:
        more_to_come = follow and run.is_live()
        with suppress(FileNotFoundError), run.log.open("rb") as file:
            file.seek(offset)
            yield from iter(lambda: file.read(1 << 20), b"")
            offset = file.tell()
        if not more_to_come:
            return
        time.sleep(POLL_SECONDS)


def fetch_log(join: Join, follow: bool) -> Iterator[bytes]:
    """The bytes of a live run's log, from its server."""
    from ateam.protocol import messages  # Only --join needs numpy and ZeroMQ.
    from ateam_agents.process.connection import Connection, RunOver

    offset = 0
    with Connection(join) as link, suppress(RunOver):
        while (data := link.ask(messages.GetLog(offset), messages.Chunk).data) or follow:
            offset += len(data)
            yield data
            if not data:
                time.sleep(POLL_SECONDS)
