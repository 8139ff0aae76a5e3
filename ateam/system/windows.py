"""What files need on Windows, where an open file is locked and a mode keeps nobody out."""

import ctypes
import sys
import time
from ctypes import byref
from pathlib import Path

_BUSY_SECONDS = 2.0
_OWN_TOKEN = ctypes.c_void_p(-4)  # GetCurrentProcessToken()
_TOKEN_USER = 1
_PROTECTED_ACCESS_LIST = ctypes.c_uint(0x80000004)  # [PROTECTED_]DACL_SECURITY_INFORMATION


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
    """Give a file an access list that inherits nothing and names this user alone, like 0600."""
    if sys.platform != "win32":
        raise NotImplementedError("only Windows needs this")

    def call(function: str, *arguments: object) -> None:
        if not ctypes.windll.advapi32[function](*arguments):
            raise ctypes.WinError()

    # Windows writes the address of the user's SID first, and the SID behind it.
    token_user, size = (ctypes.c_void_p * 32)(), ctypes.c_uint()
    user, descriptor = ctypes.c_wchar_p(), ctypes.c_void_p()
    try:
        room = ctypes.sizeof(token_user)
        call("GetTokenInformation", _OWN_TOKEN, _TOKEN_USER, token_user, room, byref(size))
        call("ConvertSidToStringSidW", ctypes.c_void_p(token_user[0]), byref(user))
        rule = f"D:P(A;;FA;;;{user.value})"
        call(
            "ConvertStringSecurityDescriptorToSecurityDescriptorW", rule, 1, byref(descriptor), None
        )
        call("SetFileSecurityW", str(path), _PROTECTED_ACCESS_LIST, descriptor)
    finally:
        for allocated in user, descriptor:
            ctypes.windll.kernel32.LocalFree(allocated)
