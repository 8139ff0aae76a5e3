"""Checks of settings. Each error names the setting and what it may be."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from ateam.errors import InputError


def whole(name: str, value: Any, least: int = 1, most: int = 1_000_000) -> int:
    """A setting that must be a whole number in a closed range."""
    return int(_in_range(name, value, Integral, "a whole number", least, most))


def number(name: str, value: Any, least: float, most: float) -> float:
    """A setting that must be a number in a closed range."""
    return float(_in_range(name, value, Real, "a number", least, most))


def _in_range(name: str, value: Any, kind: Any, what: str, least: float, most: float) -> Any:
    if isinstance(value, bool) or not isinstance(value, kind) or not least <= value <= most:
        raise InputError(f"{name} must be {what} from {least:,} to {most:,}, not {value!r}")
    return value


def choice(name: str, value: Any, *choices: str) -> str:
    """A setting that must be one of some words."""
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} is {value!r}; choose from {', '.join(choices)}")
    return value


def flag(name: str, value: Any) -> bool:
    """A setting that must be True or False."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def row_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """scikit-learn's `sample_weight`, as one number for each row."""
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("sample_weight must hold numbers") from error
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}; give one for each row")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must hold finite numbers, none of them negative")
    if not weights.any():
        raise InputError("sample_weight is zero for all rows; give some row a weight")
    return weights


def row_groups(groups: Any, n_rows: int) -> np.ndarray:
    """scikit-learn's `groups`, numbered from 0. Rows with a gap form one group."""
    import pandas as pd  # The light commands check settings too.

    if np.shape(groups) != (n_rows,):
        raise InputError(f"groups has shape {np.shape(groups)}; give one for each row")
    return pd.factorize(np.asarray(groups), use_na_sentinel=False)[0].astype(np.int32)


def seed_from(random_state: Any) -> int:
    """A seed from scikit-learn's `random_state`: None, a whole number or a numpy generator."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint(2**31 - 1))
    return whole("random_state", random_state, 0, 2**63 - 1)


def thread_count(n_jobs: Any) -> int:
    """The threads that scikit-learn's `n_jobs` asks for: None is one, and -1 is one per core."""
    from joblib import effective_n_jobs  # The light commands check settings too.

    if n_jobs is not None and whole("n_jobs", n_jobs, -1024, 1024) == 0:
        raise InputError("n_jobs cannot be 0; give a count of threads, or -1 for one per core")
    return effective_n_jobs(n_jobs)
