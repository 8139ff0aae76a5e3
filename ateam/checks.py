"""Checks of estimators' settings. Each error names the setting and what it may be."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils import check_random_state

from ateam.errors import InputError


def whole(name: str, value: Any, least: int = 1, most: int = 1_000_000) -> int:
    """A setting that must be a whole number in a closed range."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)


def positive(name: str, value: Any, most: float) -> float:
    """A setting that must be a number above 0."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= most:
        raise InputError(f"{name} must be a number above 0 and at most {most:g}, not {value!r}")
    return float(value)


def flag(name: str, value: Any) -> bool:
    """A setting that must be True or False."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def seed_from(random_state: Any) -> int:
    """A seed from scikit-learn's `random_state`: None, a whole number or a numpy generator."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31 - 1))
    return whole("random_state", random_state, 0, 2**63 - 1)


def thread_count(n_jobs: Any) -> int:
    """The threads that scikit-learn's `n_jobs` asks for: None is one, and -1 is one per core."""
    if n_jobs is not None and whole("n_jobs", n_jobs, -1024, 1024) == 0:
        raise InputError("n_jobs cannot be 0; give a count of threads, or -1 for one per core")
    return effective_n_jobs(n_jobs)
