"""Keeping a learner's printing off standard output, which carries a command's results."""

import atexit
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout


class _Silence:
    """Standard output belongs to the whole process, so it returns when the last holder leaves."""

    def __init__(self) -> None:
        self._lock, self._holders, self._undo = threading.Lock(), 0, ExitStack()

    @contextmanager
    def hold(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._begin()
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._undo.close()

    def _begin(self) -> None:
        """Compiled libraries write to the descriptor, past `sys.stdout`."""
        sys.stdout.flush()
        saved = os.dup(1)
        self._undo.callback(os.close, saved)
        self._undo.callback(os.dup2, saved, 1)
        os.dup2(_NOWHERE.fileno(), 1)
        self._undo.enter_context(redirect_stdout(_NOWHERE))


# It stays open, since a logging handler that was made during a fit keeps writing to it.
_NOWHERE = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
atexit.register(_NOWHERE.close)
silenced = _Silence().hold
