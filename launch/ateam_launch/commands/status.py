"""`ateam status`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ateam.errors import RunError
from ateam.protocol.join import Join
from ateam.text import aligned, printable
from ateam_launch.commands._watch import find_run, join_option, run_argument

_COLUMNS = ("name", "kind", "host", "pid", "jobs", "improvements", "rate")


@click.command()
@run_argument
@join_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def status(run: Path | None, join_file: Path | None, as_json: bool) -> None:
    """Show how far a run is, and its agents. RUN defaults to the latest under ./ateam-runs."""
    source = find_run(run, join_file)
    fields = _ask(source) if isinstance(source, Join) else source.status()
    if fields["state"] == "running":  # Scripts act on these process ids.
        fields["former_agents"] = [agent for agent in fields["agents"] if not agent["present"]]
        fields["agents"] = [agent for agent in fields["agents"] if agent["present"]]
    if as_json:
        click.echo(json.dumps(fields, indent=2))
        return
    name = source.address if isinstance(source, Join) else source.path
    for line in [f"{name}: {fields['state']}", *_lines(fields)]:
        click.echo(printable(line))


def _ask(join: Join) -> dict[str, Any]:
    from ateam.protocol import messages  # Only here is there a need for numpy and ZeroMQ.
    from ateam.protocol.progress import Progress
    from ateam_agents.process.connection import Connection, RunOver

    try:
        with Connection(join) as link:
            return {"state": "running", **asdict(link.ask(messages.GetStatus(), Progress))}
    except RunOver:
        raise RunError(f"The run at {join.address} is over.") from None


def _lines(fields: dict[str, Any]) -> list[str]:
    lines = [
        f"{fields['done']:.0%} done: {fields['jobs_done']:,} jobs and "
        f"{fields['evaluations']:,} evaluations in {fields['seconds']:.1f} s"
    ]
    if fields.get("error"):
        lines.append(fields["error"])
    if fields["state"] == "crashed":
        lines.append("Its coordinator died. `ateam resume` goes on from the checkpoint.")
    for number, team in enumerate(fields["teams"]):
        best = "none yet" if team["best"] is None else f"{team['best']:.2%}"
        lines.append(f"team {number}: epoch {team['epoch']}, best fitness {best}")
    rows = [["agent", *_COLUMNS[1:-1], "evaluations/s"]]
    for agent in fields["agents"] + fields.get("former_agents", []):
        rate = f"{agent['rate']:,.0f}" if agent["present"] else "gone"
        rows.append([*(agent[column] for column in _COLUMNS[:-1]), rate])
    return [*lines, "", *aligned(rows, texts=3)] if len(rows) > 1 else lines
