"""Keeping a learner's printing off standard output, which carries a command's results."""

import atexit
import os
import sys
from contextlib import AbstractContextManager, ExitStack, redirect_stdout

from ateam.system.threads import SharedChanges

# It stays open, since a logging handler that was made during a fit keeps writing to it.
_NOWHERE = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
atexit.register(_NOWHERE.close)
_SILENCE = SharedChanges()


def silenced() -> AbstractContextManager[None]:
    """Drop whatever the process prints meanwhile."""
    return _SILENCE.hold("stdout", _redirect)


def _redirect(undo: ExitStack) -> None:
    """Compiled libraries write to the descriptor, past `sys.stdout`."""
    sys.stdout.flush()
    saved = os.dup(1)
    undo.callback(os.close, saved)
    undo.callback(os.dup2, saved, 1)
    os.dup2(_NOWHERE.fileno(), 1)
    undo.enter_context(redirect_stdout(_NOWHERE))
