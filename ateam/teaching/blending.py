"""Made-up rows between a table's own, for the teacher to label.

A search that is scored on the same rows thousands of times learns their accidents. Blends leave it
only the teacher's smooth borders to learn.
"""

import numpy as np

from ateam.dataset import Dataset, Floats, Ints, Rows
from ateam.neighbours.hvdm import embed, fit_hvdm
from ateam.neighbours.index import nearest
from ateam.sampling import sample_by_importance

_PARTNERS = 20
# A number may lie outside its parents' by this share of their distance. Without that, blends would
# huddle closer together than real rows do.
_STRETCH = 0.5
_SEARCH_WORK = 4e9  # squared rows times features, in the search for partners


def make_blends(
    data: Dataset, count: int, rng: np.random.Generator, weights: Floats | None = None
) -> tuple[Floats, Ints]:
    """The blends' values, and their parents (count, 2): a row drawn by weight, and a near one.

    No label has a say. Every cell is a value that its column has, so a count stays whole.
    """
    weights = np.ones(len(data.labels)) if weights is None else weights
    features = np.clip(data.arity, 1, 32).sum()
    rows, weights = sample_by_importance(weights, int(np.sqrt(_SEARCH_WORK / features)), rng)
    some = data.take(rows)._replace(labels=np.zeros(len(rows), np.int32), n_classes=1)
    firsts = rng.choice(len(rows), count, p=weights / weights.sum())
    seconds: Rows = firsts
    if len(rows) > 1:
        points, most = embed(fit_hvdm(some), some.values), min(_PARTNERS, len(rows) // 4 + 1)
        partners = nearest(points, points, most, skip_self=True).rows
        seconds = partners[firsts, rng.integers(partners.shape[1], size=count)]
    values = _between(some.values[firsts], some.values[seconds], data.arity, rng)
    for column in np.flatnonzero(data.arity == 0):
        known, cells = np.unique(some.values[:, column]), values[:, column]
        known, filled = known[~np.isnan(known)], ~np.isnan(cells)
        cells[filled] = known[np.searchsorted(known[1:] / 2 + known[:-1] / 2, cells[filled])]
    return values, rows[np.column_stack([firsts, seconds])]


def _between(own: Floats, other: Floats, arity: Ints, rng: np.random.Generator) -> Floats:
    """Each cell lies about between the two rows', or is one of them."""
    shares = rng.uniform(-_STRETCH, 1 + _STRETCH, own.shape)
    with np.errstate(over="ignore", invalid="ignore"):
        between = (1 - shares) * own + shares * other
    copied = (arity > 0) | ~np.isfinite(between) | (own == other)
    return np.where(copied, np.where(shares < 0.5, own, other), between)
