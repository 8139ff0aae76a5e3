"""A context as it travels: a small manifest, and arrays that are known by their content."""

import hashlib
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ateam.errors import ProtocolError
from ateam.protocol.jobs import Brief

CHUNK_BYTES = 1 << 20  # a much larger message would keep the other agents waiting
MAX_ARRAY_BYTES = 1 << 40
DTYPES = frozenset(np.dtype(code).newbyteorder("<").str for code in "?bBhHiIqQefd")


@dataclass(frozen=True)
class ArrayInfo:
    digest: str  # SHA-256 of the bytes, in hex
    dtype: str
    shape: list[int]
    fortran: bool  # kept, since another layout would make numba compile a kernel again

    def __post_init__(self) -> None:
        if not re.fullmatch("[0-9a-f]{64}", self.digest):  # It becomes the name of a file.
            raise ProtocolError("an array's digest is malformed")
        if self.dtype not in DTYPES:
            raise ProtocolError("an array must hold plain numbers")
        extent = math.prod(max(1, length) for length in self.shape[:8])
        if len(self.shape) > 8 or min(self.shape, default=0) < 0 or extent > MAX_ARRAY_BYTES:
            raise ProtocolError("an array's shape is out of range")

    @property
    def size(self) -> int:
        """In bytes."""
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def view(self, buffer: Any) -> NDArray[np.generic]:
        array = np.frombuffer(buffer, self.dtype)
        return array.reshape(self.shape, order="F" if self.fortran else "C")


@dataclass(frozen=True)
class Manifest:
    brief: Brief
    options: Mapping[str, bool | int | float | str]
    arrays: Mapping[str, ArrayInfo]


def array_bytes(array: NDArray[Any]) -> memoryview:
    """The bytes that travel. A contiguous array is not copied."""
    return array.ravel(order="A").view(np.uint8).data


def array_info(array: NDArray[Any]) -> ArrayInfo:
    digest = hashlib.sha256(array_bytes(array)).hexdigest()
    return ArrayInfo(digest, array.dtype.str, list(array.shape), bool(np.isfortran(array)))
