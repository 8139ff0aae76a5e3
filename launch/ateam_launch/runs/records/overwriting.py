"""Keep an output from taking the place of a file that a run reads or holds."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from ateam.errors import InputError
from ateam_launch.folder.run_folder import RunFolder, refuse_run_file
from ateam_launch.runs.records.request import Request


def refuse_overwrite(output: Path, source: Path) -> None:
    """`source` is what a command works from: a run's folder, or a model file in or outside one."""
    refuse_run_file(output)
    if not output.is_file():
        return
    if source.is_file() and output.samefile(source):
        raise InputError(f"{output} is an input and would be overwritten. Choose another name.")
    run = RunFolder(source if source.is_dir() else Path(os.path.realpath(source)).parent)
    if _is_input(output, run):
        raise InputError(
            f"{output} is an input of the run {run.path} and would be overwritten. "
            "Choose another name."
        )


def _is_input(file: Path, run: RunFolder) -> bool:
    with suppress(OSError, ValueError, TypeError):  # A model may have no run around it.
        inputs = [Path(name) for name in Request.of(run).inputs]
        if any(path.exists() and file.samefile(path) for path in inputs):
            return True
        if not all(path.exists() for path in inputs):  # They have moved, perhaps with the run.
            with file.open("rb") as content:
                digest = hashlib.file_digest(content, "sha256").hexdigest()
            return digest in json.loads(run.inputs.read_bytes())
    return False
