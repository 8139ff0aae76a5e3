"""A run's address and keys, and the files that carry them.

The join file goes to other machines. The server's private key stays in a file beside it, so that
no holder of the join secret can pose as the server.
"""

import json
import os
import secrets
import shlex
import socket
import subprocess
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from ipaddress import ip_address
from pathlib import Path

import zmq
from zmq.utils import z85

from ateam.errors import InputError
from ateam.protocol.join import FORMAT, Join, read_join
from ateam.system.atomic import write_whole
from ateam_agents.process.connection import resolve
from ateam_launch.cluster.deployment import Deployment
from ateam_launch.folder.run_folder import RunFolder


@dataclass(frozen=True)
class Keys:
    private_key: str = field(default_factory=lambda: secrets.token_hex(32), repr=False)
    secret: str = field(default_factory=lambda: secrets.token_hex(32), repr=False)
    port: int = 0


def public_key(private_key: str) -> str:
    return z85.decode(zmq.curve_public(z85.encode(bytes.fromhex(private_key)))).hex()


class Endpoint:
    def __init__(self, deployment: Deployment, folder: RunFolder | None, default_host: str) -> None:
        self._deployment, self._folder = deployment, folder
        self._join_file = Path(deployment.join_file) if deployment.join_file else None
        self._name, port = deployment.listen_address() or (default_host, 0)
        self.host = _resolve(self._name)
        self.keys = self._stored_keys() or Keys()
        self.port = port or (self.keys.port if deployment.listen or deployment.join_file else 0)

    def local_join(self) -> Join:
        """For this machine."""
        loopback = "::1" if ":" in self.host else "127.0.0.1"
        host = loopback if ip_address(self.host).is_unspecified else self.host
        return Join(host, self.port, public_key(self.keys.private_key), self.keys.secret)

    def remote_join(self) -> Join:
        name = socket.gethostname() if ip_address(self.host).is_unspecified else self._name
        return replace(self.local_join(), host=(self._deployment.advertise or name).strip("[]"))

    def publish(self) -> str | None:
        """Write the files, once the port is known. Returns what to tell the user, if anything."""
        folder, wanted = self._folder, self._join_file
        files = [file for file in (wanted, folder and folder.join) if file]
        keys = json.dumps({"format": FORMAT, **asdict(replace(self.keys, port=self.port))})
        for file in files:
            try:
                write_whole(_key_file(file), keys.encode(), private=True)
                write_whole(file, f"{self.remote_join().text()}\n".encode(), private=True)
            except OSError as error:
                raise InputError(f"Cannot write the join file {file}: {error.strerror}.") from error
        if not files or not (wanted or self._deployment.listen):
            return None
        where = f"Listening on {self.remote_join().address}. To add agents"
        if ip_address(self.host).is_loopback and not self._deployment.advertise:
            return f"{where} on this machine, run: ateam agent --join {_as_argument(str(files[0]))}"
        return (
            f"{where}, copy {files[0]} to another machine, and run there: "
            f"ateam agent --join {_as_argument(files[0].name)}"
        )

    def withdraw(self) -> None:
        """Remove the run folder's join file. Its keys stay as long as the run may be resumed."""
        wanted = self._join_file
        if self._folder and not (wanted and wanted.resolve() == self._folder.join.resolve()):
            with suppress(PermissionError):  # On Windows, while someone reads it.
                self._folder.join.unlink(missing_ok=True)

    def _stored_keys(self) -> Keys | None:
        wanted = self._join_file
        if wanted and (wanted.exists() or _key_file(wanted).exists()):
            mend = "Give --join a new name."
            try:
                join = read_join(wanted) if wanted.exists() else None
            except InputError:
                raise InputError(f"{wanted} exists and is not a join file. {mend}") from None
            keys = _read_keys(_key_file(wanted))
            if keys is None or (join and join.server_key != public_key(keys.private_key)):
                raise InputError(f"{_key_file(wanted)} does not hold the keys of {wanted}. {mend}")
            return keys if join else None  # Deleting the join file is how to get a new secret.
        return _read_keys(self._folder.keys) if self._folder else None


def route_to(host: str) -> str:
    """This machine's address as seen from a host. No packet is sent."""
    address = _resolve(host)
    with socket.socket(
        socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM
    ) as s:
        s.connect((address, 9))
        return s.getsockname()[0]


def _resolve(name: str) -> str:
    if (address := resolve(name)) is None:
        raise InputError(f"The host {name!r} is unknown. Give an IP address.")
    return address


def _as_argument(text: str) -> str:
    """Quoted for this system's shell."""
    return subprocess.list2cmdline([text]) if os.name == "nt" else shlex.quote(text)


def _key_file(join_file: Path) -> Path:
    return join_file.with_name(f"{join_file.name}.key")


def _read_keys(file: Path) -> Keys | None:
    try:
        fields = json.loads(file.read_bytes())
        keys = Keys(fields["private_key"], fields["secret"], int(fields["port"]))
        lengths = {len(bytes.fromhex(key)) for key in (keys.private_key, keys.secret)}
        return keys if fields["format"] == FORMAT and lengths == {32} else None
    except (OSError, ValueError, TypeError, KeyError):
        return None
