"""The two decorators for compiled code.

Neither uses fastmath, which breaks NaN tests and lets results differ between processors.
"""

import hashlib
import logging
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from numba.core.compiler_lock import global_compiler_lock

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger("ateam.compiled.jit")

# Without the runtime there is no reference counting, which would otherwise cost more than the
# work of a small step that takes tuples of arrays. In return, compiled code cannot allocate.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_njit: Any = numba.njit  # Its annotations lack some of these options.


def step(function: Function) -> Function:
    """Compile a function that only other compiled code calls. It cannot allocate arrays."""
    return cast(Function, _njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk. The caller owns every array.

    Call it with one signature only: read-only or strided arrays would compile it again.
    """
    # numba names its cache files by this, and would not notice a callee's change in another file.
    function.__qualname__ += "_" + _fingerprint(function.__module__)
    dispatcher = _njit(**_OPTIONS)(function)
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return cast(Function, dispatcher)
    compile_unlocked = dispatcher.compile
    folder = Path(dispatcher.stats.cache_path)

    def compile_locked(signature: Any) -> Any:
        # Two processes that write one function's cache at once can corrupt it.
        with global_compiler_lock, FileLock(folder / f"{function.__qualname__}.lock"):
            if not any(folder.glob(f"*.{function.__qualname__}-*.nbi")):
                _announce_compiling()
            return compile_unlocked(signature)

    dispatcher.compile = compile_locked
    return cast(Function, dispatcher)


@cache
def _announce_compiling() -> None:
    log.info("Compiling for this machine. This happens once, and takes about a minute.")


@cache
def _fingerprint(module_name: str) -> str:
    """A digest of a module's source, and of all that it imports from this project."""
    source = Path(str(sys.modules[module_name].__file__)).read_bytes()
    digest = hashlib.sha256(source)
    for name in re.findall(rb"^from (ateam[\w.]*) import", source, re.MULTILINE):
        digest.update(_fingerprint(name.decode()).encode())
    return digest.hexdigest()[:12]
