"""What the commands that look at a run have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ateam.errors import InputError
from ateam.protocol.join import Join, read_join
from ateam_launch.folder.run_folder import RunFolder

run_argument = click.argument("run", required=False, type=click.Path(path_type=Path))
join_option: Callable[[Any], Any] = click.option(
    "--join",
    "join_file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Ask the live run of this join file, from any machine.",
)


def find_run(run: Path | None, join_file: Path | None) -> RunFolder | Join:
    if run and join_file:
        raise InputError("Give a run's folder or --join, not both.")
    return read_join(join_file) if join_file else RunFolder.find(run)
