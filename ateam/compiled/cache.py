"""Compiled kernels on disk, one file each, named by a digest of all that shapes the code.

numba's own cache misses a change to a callee in another file, ignores a folder that it cannot
write to, and has an index that two writers can corrupt. This one takes its place through numba's
internals, which is why pyproject.toml bounds numba's version.
"""

import gc
import hashlib
import logging
import os
import pickle
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from filelock import FileLock
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from ateam.system.atomic import write_whole
from ateam.system.interrupts import interruptible

log = logging.getLogger("ateam")

_LOCK_SECONDS = 120  # after which a process no longer waits for another one's compilation
_TOOLS = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__
_SETTINGS: Any = numba.config  # numba makes its attributes at run time


def keep_on_disk(dispatcher: Any) -> None:
    """Let a numba function load its compiled code from the cache, and save it there."""
    dispatcher._cache = store = _KernelCache(dispatcher)
    load_or_compile = dispatcher.compile

    def compile_in_turn(signature: Any) -> Any:
        with (
            interruptible(),
            global_compiler_lock,
            store.turn_to_compile(signature),
            _no_collection(),
        ):
            return load_or_compile(signature)

    dispatcher.compile = compile_in_turn


@contextmanager
def _no_collection() -> Iterator[None]:
    """Pause the garbage collector, which would take a tenth of the time of a compilation."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class _KernelCache(NullCache):
    def __init__(self, dispatcher: Any) -> None:
        self._function, self._target = dispatcher.py_func, dispatcher.targetctx
        # Read now: by the first call, an upgrade may have replaced the files that were imported.
        self._source = _source_digest(self._function.__module__)

    @contextmanager
    def turn_to_compile(self, signature: Any) -> Iterator[None]:
        """Wait while another process compiles the same code. This only saves work."""
        paths = self._paths(signature)
        with ExitStack() as stack:
            if not any(os.access(path, os.R_OK) for path in paths):
                with suppress(OSError):  # The folder is read-only, or the lock is another user's.
                    lock = FileLock(paths[-1].with_suffix(".lock"), _LOCK_SECONDS)
                    stack.enter_context(lock)
            yield

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba's own cache also loads all its implementations, which only a compilation needs.
        rtsys.initialize(target_context)
        paths = self._paths(sig)
        for place, path in enumerate(paths):
            with suppress(OSError):
                data = path.read_bytes()
                if data[:32] == hashlib.sha256(data[32:]).digest():
                    _save(data, paths[:place])
                    return CompileResult._rebuild(target_context, *pickle.loads(data[32:]))
        _say_once(logging.INFO, "Compiling for this machine. The first run takes a minute longer.")
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            raise TypeError(f"{self._function.__name__} holds an address, so it cannot be cached")
        data = serialize.dumps(cres._reduce())
        if not _save(hashlib.sha256(data).digest() + data, self._paths(sig)):
            _say_once(
                logging.WARNING,
                "The compiled code cannot be saved, so every run compiles it again. "
                "Set NUMBA_CACHE_DIR to a folder that you may write to.",
            )

    def _paths(self, signature: Any) -> list[Path]:
        """Where the code may lie, in the order in which to look."""
        function, processor = self._function, self._target.codegen().magic_tuple()
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        identity = self._source, function.__qualname__, closure, signature
        key = repr((identity, _TOOLS, processor, _SETTINGS.BOUNDSCHECK))
        name = f"{function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"
        # The package's folder serves all its users, and the user's folder outlives a reinstall.
        usual = [Path(__file__).parent / "__pycache__", Path(user_cache_dir("ateam", False))]
        if not _SETTINGS.CACHE_DIR:
            return [folder / name for folder in usual]
        chosen = Path(_SETTINGS.CACHE_DIR) / name
        return [chosen] if _is_usable(chosen) else [folder / name for folder in usual]


def _save(data: bytes, paths: list[Path]) -> bool:
    """Write each file that can be written, and return whether any could."""
    saved = False
    for path in paths:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, data)
            saved = True
    return saved


def _is_usable(path: Path) -> bool:
    """Whether this user can read the file or, if there is none, make it."""
    if os.path.exists(path):
        return os.access(path, os.R_OK)
    return os.access(next(filter(os.path.exists, path.absolute().parents)), os.W_OK)


@cache
def _say_once(level: int, text: str) -> None:
    log.log(level, text)


@cache
def _source_digest(module_name: str) -> str:
    """A digest of a module's source, and of all that it imports from this project."""
    module = sys.modules[module_name]
    source = Path(str(module.__file__)).read_text(encoding="utf-8")
    names = set(re.findall(r"^from (ateam[\w.]*) import", source, re.MULTILINE))
    if not hasattr(module, "__path__"):  # A package also holds submodules that others imported.
        names |= {item.__name__ for item in vars(module).values() if isinstance(item, ModuleType)}
    ours = sorted(name for name in names - {__name__} if name.startswith("ateam"))
    return hashlib.sha256(
        repr((module_name, source, *map(_source_digest, ours))).encode()
    ).hexdigest()
