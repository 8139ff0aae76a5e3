"""Writing a file so that a reader sees the old one or the whole new one, never a part."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ateam.system import windows

DRAFT = ".{}.ateam-part"


@contextmanager
def replacing(path: Path, *, private: bool = False, durable: bool = True) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and, if `durable`, on the disk.

    A symbolic link stays, and its target is replaced. Unless the new file is `private`, it gets
    the owner and the permissions of the old one.
    """
    if path.exists() and not path.is_file():  # A device or a pipe must stay what it is.
        with path.open("wb") as file:
            yield file
        return
    path = Path(os.path.realpath(path))
    inherits = path.exists() and not private
    draft = path.parent / DRAFT.format(secrets.token_hex(8))
    mode = 0o600 if private or inherits else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if inherits:
                _copy_access(path, draft)
            elif private and sys.platform == "win32":
                windows.admit_only_the_owner(draft)
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        windows.replace_when_free(draft, path)
    finally:
        with suppress(OSError):
            draft.unlink()


def write_whole(path: Path, data: bytes, *, private: bool = False) -> None:
    """Replace a small file in one step. After a power cut it may be empty."""
    with replacing(path, private=private, durable=False) as file:
        file.write(data)


def _copy_access(old: Path, new: Path) -> None:
    """As far as this user and file system allow. Where they do not, the new file stays private."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)
    with suppress(OSError):
        shutil.copystat(old, new)  # The mode, and on Linux the access list.
        os.utime(new)
