"""`ateam status`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ateam.errors import InputError, RunError
from ateam.protocol.join import Join
from ateam.protocol.progress import Progress
from ateam.records import from_json
from ateam.text import printable
from ateam_launch.commands._watch import find_run, join_option, run_argument
from ateam_launch.watching.progress_lines import agent_table, duration, headline, work_done


@click.command()
@run_argument
@join_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def status(run: Path | None, join_file: Path | None, as_json: bool) -> None:
    """Show a run's score, progress and agents. RUN defaults to the latest under ./ateam-runs."""
    source = find_run(run, join_file)
    fields = _ask(source) if isinstance(source, Join) else source.status()
    if fields["state"] == "running":  # Scripts signal the pids in `agents`, so list only live ones.
        fields["former_agents"] = [agent for agent in fields["agents"] if not agent["present"]]
        fields["agents"] = [agent for agent in fields["agents"] if agent["present"]]
    if as_json:
        click.echo(json.dumps(fields, indent=2))
        return
    name = source.address if isinstance(source, Join) else source.path
    for line in [f"{name}: {fields['state']}", *_lines(fields)]:
        click.echo(printable(line))


def _ask(join: Join) -> dict[str, Any]:
    from ateam_agents.process.connection import RunOver, ask_status  # Only --join needs ZeroMQ.

    try:
        return {"state": "running", **asdict(ask_status(join))}
    except RunOver:
        raise RunError(f"The run at {join.address} is over.") from None


def _lines(fields: dict[str, Any]) -> list[str]:
    if "epochs" not in fields:  # The search has not reported yet.
        lines, table = [], []
    else:
        everyone = fields["agents"] + fields.get("former_agents", [])
        try:
            progress = from_json(fields | {"agents": everyone}, Progress)
        except ValueError as error:
            raise InputError(f"The run's status is damaged: {error}.") from error
        lines = [", ".join(headline(progress))]
        lines.append(f"{work_done(progress)} in {duration(progress.seconds)}")
        table = agent_table(progress.agents, len(everyone))
    if fields.get("error"):
        lines.append(fields["error"])
    if fields["state"] == "crashed":
        lines.append("Its coordinator died. `ateam resume` goes on from the checkpoint.")
    return [*lines, "", *table] if table else lines
