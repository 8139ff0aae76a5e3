"""The files that a run reads, and the record by which a resume knows that they are the same."""

import gzip
import hashlib
import json
import logging
from importlib.util import find_spec
from pathlib import Path

from ateam.errors import InputError
from ateam.system.atomic import write_whole
from ateam.tables.formats.opening import reading
from ateam_launch.folder.run_folder import RunFolder

log = logging.getLogger("ateam")


def digest(name: str) -> str:
    path = Path(name)
    with reading(path):
        if not path.exists():
            raise InputError("there is no such file; check the name and the folder")
        if not path.is_file():
            raise InputError("it is a folder or a pipe; give a file, which can be read twice")
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def require_unchanged(run: RunFolder, names: list[str], digests: list[str]) -> None:
    """Record the inputs' digests in a new run, or compare them with those of an old one."""
    if not run.inputs.exists():
        write_whole(run.inputs, json.dumps(digests).encode())
        return
    try:
        pairs = list(zip(json.loads(run.inputs.read_bytes()), digests, strict=True))
    except (ValueError, TypeError) as error:
        raise InputError(f"{run.inputs} is damaged. Start a new run.") from error
    for name, (then, now) in zip(names, pairs, strict=True):
        if then != now:
            raise InputError(
                f"{name} has changed since the run began. Restore it, or start a new run."
            )


def write_demo(run: RunFolder) -> str:
    """Put the demo's table into the run's folder, where `predict` and a resume find it."""
    if not run.demo.exists():
        # Importing scikit-learn for `load_digits` would take a tenth of the demo's time.
        package = find_spec("sklearn")
        assert package and package.origin
        packed = Path(package.origin).parent / "datasets" / "data" / "digits.csv.gz"
        names = [f"pixel_{row}_{column}" for row in range(8) for column in range(8)]
        header = ",".join([*names, "digit\n"]).encode()
        write_whole(run.demo, header + gzip.decompress(packed.read_bytes()))
    log.info("With no DATA, this is a demo on scikit-learn's 8 x 8 images of handwritten digits.")
    return str(run.path / run.demo.name)
