"""Whether a target's whole numbers are amounts or codes, by the rows that have them.

Rows with neighbouring amounts are alike. Rows with neighbouring codes are no more alike than any.
"""

from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np
import pandas as pd

from ateam.dataset import Floats, Rows
from ateam.sampling import plain_sample
from ateam.tables.inference.guessing import as_identifier

_MOST_ROWS, _MOST_COLUMNS, _MOST_CATEGORIES = 20_000, 200, 8
_SHUFFLES = 200
_ERRORS = 3  # standard errors by which a difference must exceed chance


def compare_neighbours(
    targets: Floats, columns: Mapping[str, pd.Series]
) -> Literal["alike", "unlike", "unclear"]:
    """A nested analysis of variance: of the columns, by the target's values within its ranges.

    Amounts have most of their differences between ranges, and codes within them.
    """
    rng = np.random.default_rng(0)
    rows, names = plain_sample(len(targets), _MOST_ROWS, rng), list(columns)
    chosen = (names[at] for at in plain_sample(len(names), _MOST_COLUMNS, rng))
    features = [x for name in chosen for x in _standardised(name, columns[name].iloc[rows])]
    _, places, counts = np.unique(targets[rows], return_inverse=True, return_counts=True)
    n_values = len(counts)
    if not features or n_values < 8:
        return "unclear"
    n_ranges = min(n_values // 4, 10)
    ranges = np.arange(n_values) * n_ranges // n_values

    def sums(places: Rows) -> Floats:
        return np.column_stack([np.bincount(places, feature) for feature in features])

    def between_ranges(ranges: Rows) -> float:
        members = np.eye(n_ranges)[ranges].T
        return _explained(members @ by_value, members @ counts)

    by_value = sums(places)
    shuffled = [between_ranges(rng.permutation(ranges)) for _ in range(_SHUFFLES)]
    smooth = (between_ranges(ranges) - np.mean(shuffled)) * (n_values - 1) / (n_values - n_ranges)
    by_chance = [_explained(sums(rng.permutation(places)), counts) for _ in range(10)]
    total, error = _explained(by_value, counts) - np.mean(by_chance), np.std(by_chance)
    if smooth > _ERRORS * np.std(shuffled) and smooth > (total - 2 * error) / 2:
        return "alike"
    return "unlike" if total > 2 * _ERRORS * error and smooth < total / 4 else "unclear"


def _explained(sums: Floats, counts: np.ndarray) -> float:
    """The squares that the means of some sets of rows explain, from their (sets, columns) sums."""
    return float(np.sum(sums**2 / counts[:, None]))


def _standardised(name: str, cells: pd.Series) -> Iterator[Floats]:
    """A column's ranks, or indicators of its commonest texts, with a variance of 1 in all."""
    if cells.dtype.kind not in "biufmM":
        codes = pd.factorize(cells.astype(str))[0] + 1
        parts = codes == np.argsort(-np.bincount(codes), kind="stable")[:_MOST_CATEGORIES, None]
    elif as_identifier(name, cells) or (cells.is_monotonic_increasing and cells.is_unique):
        return  # In a file that is sorted by class, row numbers would make neighbours look alike.
    else:
        parts = cells.rank(na_option="top").to_numpy(float)[None]
    if spread := np.sqrt(parts.var(axis=1).sum()):
        yield from ((part - part.mean()) / spread for part in parts)
