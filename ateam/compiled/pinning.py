"""Quick calls of kernels that are called hundreds of thousands of times."""

from collections.abc import Callable
from typing import Any, cast

import numba

from ateam.compiled.jit import Function, kernel
from ateam.compiled.layouts import layout_test


def pinned_kernel(function: Function) -> Function:
    """A `kernel` for Python alone to call, which refuses other types than its first call had.

    numba works out the arguments' types anew at each call, and for nested tuples of arrays that
    takes ten times as long as the call. Here it does so only when a far quicker test fails.
    """
    return _pinned(kernel(function))


def brief_kernel(function: Function) -> Function:
    """A `pinned_kernel` that keeps Python's lock, as it ends before another thread could wake."""
    return _pinned(kernel(function, nogil=False))


def _pinned(compiled: Function) -> Function:
    dispatcher: Any = compiled
    pinned: tuple[Any, ...] | None = None
    entry: Any = None
    unchanged: Callable[[int], bool] | None = None

    def call(*arguments: Any) -> Any:
        nonlocal pinned, entry, unchanged
        if unchanged is None or not unchanged(id(arguments)):
            types = tuple(map(numba.typeof, arguments))
            if types != (pinned := pinned or types):
                raise TypeError(f"{dispatcher.__name__} takes {pinned}, not {types}")
            entry = entry or dispatcher.compile(types)
            unchanged = layout_test(arguments)
        return entry(*arguments)

    return cast(Function, call)
