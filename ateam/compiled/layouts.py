"""A test, in a fraction of a microsecond, that arguments have the types of some earlier ones.

It compares words of the Python objects' own memory: their classes, a tuple's length and items,
and an array's axes, order and type of cell. These places are part of CPython's and numpy's ABI.
"""

from collections.abc import Callable
from ctypes import c_int64
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from ateam.compiled.jit import kernel
from ateam.dataset import Words

_HEAD, _WORD = object.__basicsize__, 8
_CLASS, _LENGTH, _ITEMS = _HEAD - _WORD, _HEAD, tuple.__basicsize__
_AXES, _DTYPE, _FLAGS = (_HEAD + field * _WORD for field in (1, 5, 6))  # of PyArrayObject
_CELL_CLASS = _HEAD  # of PyArray_Descr
_C_ORDER, _F_ORDER, _ALIGNED, _WRITEABLE = 0x1, 0x2, 0x100, 0x400
_ALL_BITS, _INT_BITS = -1, 0xFFFFFFFF


def layout_test(sample: tuple[Any, ...]) -> Callable[[int], bool]:
    """A test of whether the tuple with a given `id` holds the same types as `sample`.

    It may also fail equal types, such as two copies of a record's dtype. It keeps no array alive.
    """
    # A probe reads the word at an offset from an earlier probe's word. Word 0 is the tuple's id.
    probes, words, alive = [(0, 0, 0, 0)], [id(sample)], []

    def probe(base: int, offset: int, mask: int) -> int:
        words.append(c_int64.from_address(words[base] + offset).value)
        probes.append((base, offset, mask, words[-1] & mask))
        return len(words) - 1

    pending: list[tuple[int, Any]] = [(0, sample)]
    while pending:
        at, item = pending.pop()
        probe(at, _CLASS, _ALL_BITS)
        if isinstance(item, tuple):
            probe(at, _LENGTH, _ALL_BITS)
            pending += [(probe(at, _ITEMS + n * _WORD, 0), part) for n, part in enumerate(item)]
        elif isinstance(item, np.ndarray):
            order = _C_ORDER if item.flags.c_contiguous else _C_ORDER | _F_ORDER
            probe(at, _AXES, _INT_BITS)
            probe(at, _FLAGS, order | _ALIGNED | _WRITEABLE)
            probe(probe(at, _DTYPE, _ALL_BITS if item.dtype.names else 0), _CELL_CLASS, _ALL_BITS)
            alive.append(item.dtype)
    test = partial(_compiled(), np.array(probes, np.int64), np.array(words, np.int64))
    vars(test)["alive"] = alive  # or another dtype could come to lie at a compared address
    return test


@cache
def _compiled() -> Callable[..., bool]:
    # It keeps Python's lock, so that no object moves and threads can share `words`.
    dispatcher: Any = kernel(_probes_hold, nogil=False)
    return dispatcher.compile((numba.int64[:, ::1], numba.int64[::1], numba.int64))


def _probes_hold(probes: Words, words: Words, address: int) -> bool:
    words[0] = address
    for at in range(1, len(probes)):
        words[at] = _word_at(words[probes[at, 0]] + probes[at, 1])
        if words[at] & probes[at, 2] != probes[at, 3]:
            return False
    return True


def _load(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], arguments[0].type.as_pointer()))

    return numba.int64(numba.int64), generate


_word_at: Any = intrinsic(_load)
