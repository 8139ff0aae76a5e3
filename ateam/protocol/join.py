"""The join string: where a run's server is, how to know it, and the secret that admits a client."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ateam.errors import InputError

FORMAT = 1
VARIABLE = "ATEAM_JOIN"
MAX_BYTES = 4096


@dataclass(frozen=True)
class Join:
    host: str
    port: int
    server_key: str  # the server's public key: 32 bytes in hex
    secret: str = field(repr=False)  # the clients' private key, likewise

    @property
    def address(self) -> str:
        return format_address(self.host, self.port)

    def text(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})


def format_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def parse_join(text: str | bytes, source: str) -> Join:
    """No error repeats the text, since it may hold the secret."""
    try:
        fields = dict(json.loads(text))
        version = fields.pop("format")
        join = Join(**fields)
        keys = bytes.fromhex(join.server_key), bytes.fromhex(join.secret)
        sound = {len(key) for key in keys} == {32} and join.host.isprintable()
        if version == FORMAT and sound and type(join.port) is int and 0 < join.port < 1 << 16:
            return join
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        pass
    raise InputError(
        f"{source} does not hold the address and secret of a run of this version of ateam. "
        "Copy the run's join file again."
    )


def read_join(path: Path | None) -> Join:
    """From a file or, without one, from the environment."""
    if path is None:
        if not os.environ.get(VARIABLE):
            raise InputError(f"Give --join FILE, or put that file's text in {VARIABLE}.")
        return parse_join(os.environ[VARIABLE], VARIABLE)
    try:
        with path.open("rb") as file:
            return parse_join(file.read(MAX_BYTES), str(path))
    except OSError as error:
        raise InputError(
            f"Cannot read the join file {path}: {error.strerror}. Copy it from the run's machine."
        ) from error
