"""`ateam agent`"""

import logging
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import click

from ateam.errors import AteamError, RunError
from ateam.protocol.jobs import KINDS
from ateam.protocol.join import Join, read_join
from ateam.system.machine import count_cores
from ateam.text import counted
from ateam_agents.process.connection import SILENCE_SECONDS, RunOver, Unreachable, ask_status
from ateam_launch.cluster.children import AgentHost
from ateam_launch.cluster.deployment import MAX_LOCAL_AGENTS
from ateam_launch.commands._options import allow_option
from ateam_launch.commands.logs import fetch_log
from ateam_launch.folder.log_lines import entries, timed_line
from ateam_launch.watching.progress_lines import duration, headline

log = logging.getLogger("ateam")

LINE_SECONDS = 10.0  # before the first line of progress; later ones come ever more rarely
LONGEST_SILENCE = 300.0  # seconds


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
@allow_option("Let the run build its learner from this package, as well as from scikit-learn.")
@click.option("--verbose", "-v", is_flag=True, help="Print every event of the run's log.")
def agent(
    join_file: Path | None,
    processes: int | None,
    kind: str | None,
    wait: float,
    allow: tuple[str, ...],
    verbose: bool,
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
            log.info("Joining the run at %s with %s.", join.address, counted(count, "agent"))
            try:
                with closing(AgentHost(log.info)) as host:
                    host.begin(join, count, kind, allow, SILENCE_SECONDS)
                    _watch(host, join, verbose)
                served = True
            except Unreachable as error:
                if not wait:
                    raise
                log.info(error)
            if not wait:
                return


def _watch(host: AgentHost, join: Join, verbose: bool) -> None:
    """Tell of the agents' work until they end, and raise the error that ended them, if any."""
    began = time.monotonic()
    printer = threading.Thread(target=_print_log, args=(join,), daemon=True)
    if verbose:
        printer.start()
    next_line = began + LINE_SECONDS
    try:
        while not host.has_ended(0.2):  # On Windows, Ctrl-C cannot interrupt a long wait.
            if (now := time.monotonic()) >= next_line:
                log.info("%s. %s", _work_done(host, began), _state_of_run(join))
                next_line = now + min(max(LINE_SECONDS, (now - began) / 2), LONGEST_SILENCE)
        if host.process.returncode:
            raise host.failure() or RunError("The agents' host process was killed.")
        if verbose:
            printer.join(1)
        log.info("The run is over.")
    finally:
        if host.jobs or host.process.returncode == 0:
            log.info("%s.", _work_done(host, began))


def _work_done(host: AgentHost, began: float) -> str:
    work = f"{counted(host.jobs, 'job')} and {counted(host.evaluations, 'evaluation')}"
    return f"This machine did {work} in {duration(time.monotonic() - began)}"


def _state_of_run(join: Join) -> str:
    try:
        progress = ask_status(join)
    except (AteamError, RunOver):
        return "The run does not answer."
    return f"The run: {', '.join(headline(progress))}."


def _print_log(join: Join) -> None:
    try:
        for entry in entries(fetch_log(join, follow=True)):
            log.info(timed_line(entry))
    except AteamError as error:
        log.info("The run's log cannot be shown. %s", error)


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
            ask_status(join)
            return join
        except RunOver:
            if left <= 0:
                raise Unreachable(f"The run at {join.address} is over.") from None
            time.sleep(0.2)
        except Unreachable:
            if time.monotonic() >= deadline:
                raise
