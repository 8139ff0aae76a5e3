"""Arrays from the bytes of a model file, which may be damaged."""

import numpy as np

from ateam.errors import InputError


def read_array(raw: bytes, kind: np.dtype) -> np.ndarray:
    require(len(raw) % kind.itemsize == 0, "an array is cut short")
    return np.frombuffer(raw, kind).copy()


def require(holds: bool | np.bool_, otherwise: str) -> None:
    if not holds:
        raise InputError(otherwise)


def all_below(numbers: np.ndarray, limit: np.ndarray | int) -> bool:
    """Whether all numbers are valid indices below the limit."""
    return bool(((numbers >= 0) & (numbers < limit)).all())
