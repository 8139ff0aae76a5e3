"""What files need on Windows, where an open file is locked and a mode keeps nobody out."""

import ctypes
import sys
import time
from pathlib import Path

_BUSY_SECONDS = 2.0
_OWNER_ONLY = "D:P(A;;FA;;;OW)"  # An access list that inherits nothing, and gives the owner all.
_ACCESS_LIST = 0x80000004  # DACL_SECURITY_INFORMATION, and the flag that protects it


def replace_when_free(source: Path, target: Path) -> None:
    """`Path.replace`, which on Windows fails for as long as a reader has the target open."""
    deadline = time.monotonic() + (_BUSY_SECONDS if sys.platform == "win32" else 0)
    while True:
        try:
            source.replace(target)
            return
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.01)


def admit_only_the_owner(path: Path) -> None:
    """Give a file the access list that mode 0600 stands for."""
    if sys.platform != "win32":
        raise NotImplementedError("only Windows needs this")
    security, descriptor = ctypes.WinDLL("advapi32", use_last_error=True), ctypes.c_void_p()
    parse = security.ConvertStringSecurityDescriptorToSecurityDescriptorW
    try:
        if not (
            parse(_OWNER_ONLY, 1, ctypes.byref(descriptor), None)
            and security.SetFileSecurityW(str(path), ctypes.c_uint(_ACCESS_LIST), descriptor)
        ):
            raise ctypes.WinError(ctypes.get_last_error())
    finally:
        ctypes.WinDLL("kernel32").LocalFree(descriptor)
