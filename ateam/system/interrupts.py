"""Ctrl-C, which some libraries swallow."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def interruptible() -> Iterator[None]:
    """Let a Ctrl-C within this block or function always come out as KeyboardInterrupt.

    pandas' parser takes Python's own for a parsing error, and one that is raised in a finaliser or
    in a callback of the compiler is dropped. A handler that the caller installed is left alone.
    """
    if not _in_main_thread() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed, report_dropped = False, sys.unraisablehook

    def interrupt() -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    def report_others(dropped: Any) -> None:
        if dropped.exc_type is not KeyboardInterrupt:
            report_dropped(dropped)

    try:
        sys.unraisablehook = report_others
        with _on_interrupt(interrupt):
            yield
    finally:
        sys.unraisablehook = report_dropped
        if pressed:
            raise KeyboardInterrupt


@contextmanager
def interrupt_sets(stop: threading.Event) -> Iterator[None]:
    """A first Ctrl-C sets the event, and a second one raises as usual."""
    previous = signal.getsignal(signal.SIGINT)
    if not _in_main_thread() or previous is None:
        yield
        return

    def interrupt() -> None:
        signal.signal(signal.SIGINT, previous)
        stop.set()

    with _on_interrupt(interrupt):
        yield


@contextmanager
def _on_interrupt(action: Callable[[], None]) -> Iterator[None]:
    previous = signal.signal(signal.SIGINT, lambda *_: action())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
