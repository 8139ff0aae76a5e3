"""Quick calls of kernels that are called hundreds of thousands of times."""

from collections.abc import Callable
from typing import Any, cast

import numba

from ateam.compiled.jit import Function, kernel


def pinned_kernel(function: Function) -> Function:
    """A `kernel` for Python alone to call, which takes the types of its first call for granted.

    numba works out the arguments' types anew at each call, and for nested tuples of arrays that
    takes ten times as long as the call. The caller must see to it that the types never change.
    """
    return _pinned(kernel(function))


def brief_kernel(function: Function) -> Function:
    """A `pinned_kernel` that keeps Python's lock, as it ends before another thread could wake."""
    return _pinned(kernel(function, nogil=False))


def _pinned(compiled: Function) -> Function:
    dispatcher: Any = compiled
    entry: Callable[..., Any] | None = None

    def call(*arguments: Any) -> Any:
        nonlocal entry
        if entry is None:
            entry = dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return entry(*arguments)

    return cast(Function, call)
