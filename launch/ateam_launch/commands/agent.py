"""`ateam agent`"""

import logging
import time
from contextlib import closing, suppress
from pathlib import Path

import click

from ateam.errors import RunError
from ateam.protocol import messages
from ateam.protocol.jobs import KINDS
from ateam.protocol.join import Join, read_join
from ateam.protocol.progress import Progress
from ateam_agents.process.connection import (
    CONNECT_SECONDS,
    EXIT_CODES,
    SILENCE_SECONDS,
    Connection,
    RunOver,
    Unreachable,
)
from ateam_launch.cluster.children import AgentHost
from ateam_launch.cluster.deployment import MAX_LOCAL_AGENTS, count_cores

log = logging.getLogger("ateam")


@click.command()
@click.option(
    "--join",
    "join_file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The run's join file. Without it, the file's text is read from ATEAM_JOIN.",
)
@click.option(
    "--processes",
    type=click.IntRange(1, MAX_LOCAL_AGENTS),
    metavar="N",
    help="How many agents to run.  [default: one per core]",
)
@click.option("--kind", type=click.Choice(KINDS), help="Their kind.  [default: a mix]")
@click.option(
    "--wait",
    type=click.FloatRange(min=0),
    default=0,
    metavar="SECONDS",
    help="Stand by this long for a run to start, and after each run for the next.",
)
@click.option(
    "--allow",
    multiple=True,
    metavar="PACKAGE",
    help="Let the run build its learner from this package, as well as from scikit-learn.",
)
def agent(
    join_file: Path | None,
    processes: int | None,
    kind: str | None,
    wait: float,
    allow: tuple[str, ...],
) -> None:
    """Add this machine's agents to a run. They dial out, and exit when the run ends."""
    count, served = processes or count_cores(), False
    with suppress(KeyboardInterrupt):
        while True:
            try:
                join = _find_server(join_file, wait)
            except Unreachable:
                if served:
                    return
                raise
            log.info("Joining the run at %s with %d agents.", join.address, count)
            with closing(AgentHost(log.info)) as host:
                host.begin(join, count, kind, allow, SILENCE_SECONDS)
                code = host.wait()
            served = served or not code
            error = EXIT_CODES.get(code, RunError)
            if code and not (wait and error is Unreachable):
                raise error(host.last_words if code > 0 else "The agents' host process was killed.")
            log.info(host.last_words if code else "The run is over.")
            if not wait:
                return


def _find_server(join_file: Path | None, wait: float) -> Join:
    """The join string, once its server answers. The file is read anew at each attempt."""
    deadline = time.monotonic() + wait
    if wait:
        log.info("Standing by for a run, for up to %g s.", wait)
    while True:
        left = deadline - time.monotonic()
        if left > 0 and join_file and not join_file.exists():
            time.sleep(0.2)
            continue
        join = read_join(join_file)
        try:
            with Connection(join, CONNECT_SECONDS) as link:
                link.ask(messages.GetStatus(), Progress)
            return join
        except RunOver:
            if left <= 0:
                raise Unreachable(f"The run at {join.address} is over.") from None
            time.sleep(0.2)
        except Unreachable:
            if time.monotonic() >= deadline:
                raise
