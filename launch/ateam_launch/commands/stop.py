"""`ateam stop`"""

import logging
import time
from pathlib import Path

import click

from ateam.errors import InputError
from ateam.text import printable
from ateam_launch.commands._watch import run_argument
from ateam_launch.folder.run_folder import RunFolder

WAIT_SECONDS = 60


@click.command()
@run_argument
def stop(run: Path | None) -> None:
    """End a run now, with the best result so far. RUN defaults to the latest."""
    folder = RunFolder.find(run)
    if folder.is_live():
        try:
            folder.stop_request.touch()
        except OSError as error:
            raise InputError(f"Cannot write to {folder.path}: {error.strerror}.") from error
        logging.getLogger("ateam").info("Asked the run to stop, and waiting for its result.")
        deadline = time.monotonic() + WAIT_SECONDS
        while folder.is_live() and time.monotonic() < deadline:
            time.sleep(0.05)
    click.echo(printable(f"{folder.path}: {folder.status()['state']}"))
