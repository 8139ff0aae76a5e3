"""The file from which a run goes on after its coordinator has died."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ateam.errors import InputError, ProtocolError
from ateam.protocol.arrays import Manifest
from ateam.protocol.codec import Codec, VersionError
from ateam.protocol.jobs import Standing
from ateam.system.atomic import replacing
from ateam.system.windows import replace_when_free
from ateam_memory.population.memory import Memory
from ateam_memory.server.activity import Activity

MAGIC = b"ateam checkpoint 1\n"  # then the SHA-256 of the rest, a message that names its version


@dataclass(frozen=True)
class Checkpoint:
    history: list[list[Standing]]  # as checked by the coordinator
    fingerprints: list[str]  # of each opened epoch's contexts, which a resume computes anew
    memory: Memory
    activity: Activity


@dataclass(frozen=True)
class _Contexts:
    manifests: list[Manifest]


_CODEC = Codec(Checkpoint, _Contexts, max_header_bytes=1 << 28)


def fingerprint(manifests: list[Manifest]) -> str:
    return hashlib.sha256(_CODEC.encode(_Contexts(manifests))).hexdigest()


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    body = _CODEC.encode(checkpoint)
    with replacing(path) as file:
        file.write(MAGIC + hashlib.sha256(body).digest() + body)
        file.flush()  # On a full disk this raises before the last good checkpoint is moved.
        if path.exists():
            replace_when_free(path, _previous(path))


def load_checkpoint(path: Path, notice: Callable[[str], None]) -> Checkpoint | None:
    """The latest checkpoint. None if the run died before its first, or another version wrote it."""
    file = next((file for file in (path, _previous(path)) if file.exists()), None)
    if file is None:
        return None
    try:
        data = file.read_bytes()
        head, body = data[: len(MAGIC) + 32], data[len(MAGIC) + 32 :]
        if head == MAGIC + hashlib.sha256(body).digest():
            return _CODEC.decode(body)[0]
    except OSError as error:
        raise InputError(f"Cannot read the checkpoint {file}: {error.strerror}.") from error
    except VersionError as error:
        notice(f"The search begins again, since its checkpoint is from ateam {error.version}.")
        return None
    except ProtocolError:
        pass
    before = (
        "the checkpoint before it" if file == path and _previous(path).exists() else "the start"
    )
    raise InputError(f"The checkpoint {file} is damaged. Delete it to resume from {before}.")


def _previous(path: Path) -> Path:
    return path.with_suffix(".previous")
