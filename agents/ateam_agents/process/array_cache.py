"""A machine's one copy of a run's arrays, in a private temporary folder that its agents share.

Each agent marks the folder with a file that names its process. Whoever finds no living process
named there deletes the folder, so even one that a power cut left behind goes with the next run.
"""

import getpass
import hashlib
import mmap
import os
import secrets
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet, WeakValueDictionary

import psutil
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from ateam.errors import ProtocolError
from ateam.protocol.arrays import ArrayInfo

PREFIX = "ateam-arrays-"
SHARED_BYTES = 1 << 17  # A smaller array takes less time to fetch again than to share.
_SLOW_BYTES_A_SECOND = 2e6  # An agent waits for another's download as if it were this slow.


class ArrayCache:
    def __init__(self, secret: str, run: str) -> None:
        # Other users of the machine cannot guess the name, and so cannot plant the folder.
        user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
        name = hashlib.sha256(f"{secret} {run} {user}".encode()).hexdigest()[:24]
        self._folder = Path(tempfile.gettempdir()) / f"{PREFIX}{name}"
        self._marker = self._folder / f"{_identity(os.getpid())}-{secrets.token_hex(4)}.agent"
        _caches.add(self)
        self._loaded: WeakValueDictionary[str, NDArray[Any]] = WeakValueDictionary()

    def close(self) -> None:
        self._marker.unlink(missing_ok=True)
        sweep()

    def digests(self) -> set[str]:
        return {path.stem for path in self._folder.glob("*.array")}

    def discard(self, digests: Iterable[str]) -> None:
        for digest in digests:
            for suffix in ("array", "lock"):
                with suppress(OSError):  # Windows keeps a file that is still mapped.
                    (self._folder / f"{digest}.{suffix}").unlink()

    def get(self, info: ArrayInfo, chunk_at: Callable[[int], bytes]) -> NDArray[Any]:
        """The array. `chunk_at(offset)` is called only if no agent here has fetched it yet."""
        if (array := self._loaded.get(repr(info))) is None:
            array = self._loaded[repr(info)] = info.view(self._buffer(info, chunk_at))
        return array

    def _buffer(self, info: ArrayInfo, chunk_at: Callable[[int], bytes]) -> Any:
        if info.size < SHARED_BYTES:
            return bytearray().join(_checked_chunks(info, chunk_at))
        path = self._folder / f"{info.digest}.array"
        for _ in range(5):  # Another agent's cleaning may take the file from under us.
            with suppress(FileNotFoundError), ExitStack() as stack:
                self._enter()
                if not path.exists():
                    lock = FileLock(path.with_suffix(".lock"))
                    with suppress(Timeout):  # Its holder may be frozen. Two downloads do no harm.
                        patience = 1 + info.size / _SLOW_BYTES_A_SECOND
                        stack.enter_context(lock.acquire(patience, poll_interval=0.002))
                if not path.exists():
                    _download(info, chunk_at, path)
                return _load(info, path)
        raise FileNotFoundError(f"files keep vanishing from {self._folder}")

    def _enter(self) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        if not _is_private(self._folder):
            raise PermissionError(f"{self._folder} is open to other users")
        self._marker.touch()


_caches: WeakSet[ArrayCache] = WeakSet()


def leave_all() -> None:
    """Close the caches of a process that is about to end without unwinding."""
    for cache in list(_caches):
        cache.close()


def sweep() -> None:
    """Delete this user's array folders that no living agent uses."""
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError, ValueError):  # An agent that arrives meanwhile makes rmdir fail.
            if _is_private(folder):
                paths = list(folder.iterdir())
                users = [path.stem.split("-") for path in paths if path.suffix == ".agent"]
                if not any(_identity(int(pid)) == f"{pid}-{born}" for pid, born, _ in users):
                    for path in paths:
                        path.unlink(missing_ok=True)
                    folder.rmdir()


def _identity(pid: int) -> str | None:
    """A living process's id and time of birth, since ids are used again."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return f"{pid}-{process.create_time():.0f}"
    return None


def _is_private(folder: Path) -> bool:
    status = folder.lstat()
    mine = not hasattr(os, "getuid") or (status.st_uid == os.getuid() and not status.st_mode & 0o77)
    return stat.S_ISDIR(status.st_mode) and mine


def _checked_chunks(info: ArrayInfo, chunk_at: Callable[[int], bytes]) -> Iterator[bytes]:
    offset, digest = 0, hashlib.sha256()
    while offset < info.size:
        chunk = chunk_at(offset)
        if not 0 < len(chunk) <= info.size - offset:
            raise ProtocolError("A chunk of an array has the wrong length.")
        digest.update(chunk)
        offset += len(chunk)
        yield chunk
    if digest.hexdigest() != info.digest:
        raise ProtocolError("An array does not match its checksum.")


def _download(info: ArrayInfo, chunk_at: Callable[[int], bytes], path: Path) -> None:
    part = path.with_suffix(f".{secrets.token_hex(4)}")
    try:
        with part.open("wb") as file:
            file.writelines(_checked_chunks(info, chunk_at))
        with suppress(PermissionError):  # On Windows, another agent has fetched and mapped it.
            part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def _load(info: ArrayInfo, path: Path) -> Any:
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size != info.size:
            raise ProtocolError("An array does not match its shape.")
        # Copy-on-write shares the pages and is writable, as numba's compiled signatures expect.
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
