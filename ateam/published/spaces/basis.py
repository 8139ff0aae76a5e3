"""A table's columns as standardised numbers: the stuff of which other spaces are made."""

from typing import NamedTuple

import numpy as np

from ateam.dataset import Dataset, Floats, Ints
from ateam.published.spaces.space import NUMBER, Space, plain_space
from ateam.sampling import plain_sample, ranks_in_groups

MAX_INDICATORS = 32  # A column with more categories stays nominal, and is mixed with no other.
_SAMPLE_CELLS = 2_000_000


class Basis(NamedTuple):
    """One axis per numeric column and per category, and a sample of rows on those axes."""

    axes: Space  # a single term each
    unmixed: Space  # copies of the columns that have no axis
    sample: Floats  # (rows, axes)
    labels: Ints  # (rows,)

    def mix(self, axes: np.ndarray, weights: Floats) -> Space:
        """Features that are weighted sums of axes. Both arguments are (features, terms)."""
        flat = axes.ravel()
        return Space(
            starts=np.arange(0, flat.size + 1, axes.shape[1], dtype=np.int32),
            columns=self.axes.columns[flat],
            categories=self.axes.categories[flat],
            centres=self.axes.centres[flat],
            coefficients=self.axes.coefficients[flat] * weights.ravel(),
        )


def fit_basis(data: Dataset, rng: np.random.Generator, rows: int = 2000) -> Basis:
    """Measure the axes. Constant and empty columns get one too, on which every row is at 0."""
    mixed = np.flatnonzero(data.arity <= MAX_INDICATORS)
    arity = data.arity[mixed]
    counts = np.where(arity > 2, arity, 1)  # Two categories need only one indicator.
    columns = np.repeat(mixed, counts)
    codes = ranks_in_groups(columns).astype(np.int32)
    categories = np.where(data.arity[columns] > 0, codes, np.int32(NUMBER))
    moments = [
        _moments(data.values[:, column], category)
        for column, category in zip(columns, categories, strict=True)
    ]
    centres, scales = np.array(moments).reshape(-1, 2).T.copy()
    axes = plain_space(columns)._replace(
        categories=categories, centres=centres, coefficients=scales
    )
    size = min(len(data.labels), rows, max(200, _SAMPLE_CELLS // max(1, axes.size)))
    chosen = plain_sample(len(data.labels), size, rng)
    unmixed = plain_space(np.flatnonzero(data.arity > MAX_INDICATORS))
    return Basis(axes, unmixed, axes.project(data.values[chosen]), data.labels[chosen])


def _moments(cells: Floats, category: int) -> tuple[float, float]:
    """The centre of an axis, and the factor that scales it."""
    known = cells[~np.isnan(cells)]
    if category != NUMBER:
        # Standardising would blow up rare categories. This gives an even split a spread of 1.
        return (float(np.mean(known == category)) if len(known) else 0.0), 2.0
    if len(known) == 0 or known.min() == known.max():
        return 0.0, 0.0
    unit = max(np.abs(known).max(), 1e-290)  # so that squares neither overflow nor vanish
    known = known / unit
    return known.mean() * unit, 1 / (max(known.std(), 1e-16) * unit)
