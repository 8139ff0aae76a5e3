"""The `ateam` command. A subcommand's module is imported only when it runs, so help is quick."""

import io
import logging
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from ateam import __version__
from ateam.errors import AteamError, InputError
from ateam.text import printable

# Each is the click command of the same name in the module ateam_launch.commands.<name>.
COMMANDS = {
    "launch": "Choose rows and build a small tree ensemble from them.",
    "reduce": "Choose an exact number of rows, for a given learner.",
    "predict": "Predict the class of each row of a file.",
    "export": "Write a model as C, ONNX or SQL.",
    "inspect": "Show how a file is read.",
    "show": "Print a model's trees.",
    "report": "Draw a run or a comparison as one HTML page.",
    "compare": "Cross-validate methods on the same splits.",
    "agent": "Add this machine's agents to a run.",
    "logs": "Show which agent improved which team, and who joined or crashed.",
    "status": "Show a run's score, progress and agents.",
    "stop": "End a run now, with the best result so far.",
    "resume": "Go on with a run that crashed or was stopped.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"ateam_launch.commands.{cmd_name}"), cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def main(self, *arguments: Any, **options: Any) -> Any:
        """Run a command, with its notices on standard error and any error as one line."""
        _prepare_streams()
        log, notices = logging.getLogger("ateam"), _Notices()
        level = log.level
        log.setLevel(logging.INFO)
        log.addHandler(notices)
        try:  # click itself ends quietly on a broken pipe, as `ateam show | head` should.
            return super().main(*arguments, **options)
        except (AteamError, OSError, MemoryError) as error:
            log.error("Error: %s", str(error) or "Out of memory.")
            sys.exit(2 if isinstance(error, InputError) else 1)
        finally:
            log.removeHandler(notices)
            log.setLevel(level)


def _prepare_streams() -> None:
    """Let every later write assume a stream that is open and takes any character."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # The caller closed it. No file may take its descriptor.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows would write to a pipe or a file in a code page that lacks most characters.
        encoding = "utf-8" if sys.platform == "win32" else None
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


class _Notices(logging.Handler):
    """Writes to whatever standard error is at the time, since a live view replaces it."""

    _last = ""

    def emit(self, record: logging.LogRecord) -> None:
        # Both this process and the agents' host may say that they are compiling.
        if (text := printable(record.getMessage())) != self._last:
            with suppress(OSError):  # Nobody reads it any more, which is no reason to lose the run.
                print(text, file=sys.stderr, flush=True)  # click.echo would bypass the live view.
        self._last = text


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="ateam")
def main() -> None:
    """Find the few rows of a labelled table that matter, and build a tree ensemble from them."""
