"""The decorators for compiled code.

Neither uses fastmath, which breaks NaN tests and lets results differ between processors.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from ateam.compiled.cache import keep_on_disk
from ateam.compiled.steps import StepCompiler, ignore_constants
from ateam.errors import InputError

if vars(numba.config)["DISABLE_JIT"]:
    raise InputError("ateam runs only as compiled code; unset NUMBA_DISABLE_JIT")

Function = TypeVar("Function", bound=Callable[..., Any])

# Without the runtime there is no reference counting, which would otherwise cost more than the
# work of a small step that takes tuples of arrays. In return, compiled code cannot allocate.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_njit: Any = numba.njit  # Its annotations lack some of these options.


def step(function: Function) -> Function:
    """Compile a function that only other compiled code calls. It cannot allocate arrays."""
    return _inner(function, inline=True)


def routine(function: Function) -> Function:
    """Like `step`, for a long function that has several callers. They share one copy of it."""
    return _inner(function, inline=False)


def _inner(function: Function, inline: bool) -> Function:
    options = {"forceinline": inline, "no_cpython_wrapper": True, "pipeline_class": StepCompiler}
    dispatcher = _njit(**options, **_OPTIONS)(function)
    ignore_constants(dispatcher)
    return cast(Function, dispatcher)


def kernel(function: Function, nogil: bool = True) -> Function:
    """Compile a function that Python calls, and cache it on disk. The caller owns every array.

    Call it with one signature only: read-only or strided arrays would compile it again.
    """
    dispatcher = _njit(nogil=nogil, **_OPTIONS)(function)
    keep_on_disk(dispatcher)
    return cast(Function, dispatcher)
