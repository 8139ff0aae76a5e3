"""Seeded ways to divide and to sample the rows of a table."""

from bisect import bisect_left
from numbers import Integral

import numpy as np

from ateam.dataset import Flags, Floats, Ints, Rows
from ateam.errors import InputError

Generator = np.random.Generator


def spread_rows(labels: Ints, rng: Generator) -> Floats:
    """A random place from 0 to 1 for each row, evenly spaced within each class."""
    shuffled = rng.permutation(len(labels))
    order = shuffled[np.argsort(labels[shuffled].astype(np.int16), kind="stable")]
    sizes = np.bincount(labels)
    within = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    places = np.empty(len(labels))
    places[order] = (within + np.repeat(rng.random(len(sizes)), sizes)) / np.repeat(sizes, sizes)
    return places


def ranks_in_groups(groups: Rows) -> Rows:
    """For each place, how many earlier ones are of its group."""
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    ranks = np.empty(len(groups), np.intp)
    ranks[order] = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks


def required_first(groups: Ints, pinned: Flags, floors: Ints) -> Rows:
    """All places in order, but led by the pinned ones and the first `floors` of each group."""
    required = pinned | (ranks_in_groups(groups) < floors[groups])
    return np.argsort(~required, kind="stable")


def share_out(sizes: Rows, total: int) -> Ints:
    """Divide `total` about in proportion to `sizes`: at least 1 each, and never above the size."""
    sizes = np.asarray(sizes, np.int64)
    least, most = np.count_nonzero(sizes), sizes.sum()
    if not (isinstance(total, Integral) and least <= total <= most):
        raise InputError(
            f"cannot make {total} clusters: ask for a whole number from {least:,} (one for each "
            f"class) to {most:,} (one for each row)"
        )
    small = np.zeros(len(sizes), bool)
    while True:  # Raising a small class to 1 leaves less for the others, which may then be small.
        left, rest = int(total) - small.sum(), np.where(small, 0, sizes)
        quotas, remainders = np.divmod(rest * left, rest.sum())
        starved = (rest > 0) & (quotas == 0)
        if not starved.any():
            break
        small |= starved
    quotas[np.argsort(-remainders, kind="stable")[: left - quotas.sum()]] += 1
    return (quotas + small).astype(np.int32)


def plain_sample(total: int, size: int, rng: Generator) -> Ints:
    """At most `size` random numbers below `total`, in order."""
    return np.sort(rng.choice(total, min(size, total), replace=False)).astype(np.int32)


def stratified_sample(labels: Ints, size: int, rng: Generator, even: bool = False) -> Ints:
    """The same share of each class or, if `even`, the same count, and at least one row of each.

    The rows come in the order of the table.
    """
    sizes = np.bincount(labels)
    counts = class_quotas(sizes, size, even)
    ranks = np.floor(spread_rows(labels, rng) * sizes[labels])
    return np.flatnonzero(ranks < counts[labels]).astype(np.int32)


def class_quotas(sizes: Rows, total: int, even: bool) -> Ints:
    """Each class's count of rows in a `stratified_sample`."""
    rows = int(sizes.sum())
    total = min(max(total, int(np.count_nonzero(sizes))), rows)
    if not even:
        return share_out(sizes, total)
    # The lowest cap on the classes that leaves enough rows.
    cap = bisect_left(range(rows), total, key=lambda cap: sizes.clip(max=cap).sum())
    return share_out(sizes.clip(max=cap), total)


def draw_by_odds(odds: np.ndarray, count: int, rng: Generator) -> np.ndarray:
    """At most `count` distinct places, drawn in turn by their odds, and none with odds 0."""
    places = np.flatnonzero(odds)
    return places[np.argsort(rng.exponential(size=len(places)) / odds[places])[:count]]


def draw_by_priority(odds: np.ndarray, count: int, rng: Generator) -> Ints:
    """`draw_by_odds` for jobs, whose results must be the same on every machine.

    Exponential numbers take a logarithm, which machines round differently. Uniform ones take
    none, and their draws follow the odds only roughly.
    """
    keys = rng.random(len(odds)) / (odds.astype(float) + 1e-300)
    places = np.argsort(keys, kind="stable")[:count]
    return places[odds[places] > 0].astype(np.int32)


def class_weights(labels: Rows, balanced: bool, weights: Floats | None = None) -> Floats:
    """Each row's importance. If `balanced`, all classes weigh the same."""
    weights = np.ones(len(labels)) if weights is None else weights
    return weights / np.bincount(labels, weights).clip(1e-300)[labels] if balanced else weights


def unit_weight(labels: Ints, weights: Floats) -> float:
    """The weight that counts as one row of evidence: the mean of the lightest class, within reason.

    Weighing one class up then takes no evidence away from the others.
    """
    sizes = np.bincount(labels)
    means = np.bincount(labels, weights)[sizes > 0] / sizes[sizes > 0]
    return float(max(means.min(), weights.mean() / 30))


def sample_by_importance(importance: Floats, size: int, rng: Generator) -> tuple[Ints, Floats]:
    """At most `size` rows, and weights with which they stand in for all rows without bias.

    This is priority sampling (Duffield, Lund and Thorup): important rows are all taken, at their
    own weight, and the others by chance, at one common weight. `draw_by_odds` gives no weights.
    """
    rows = np.flatnonzero(importance)
    if len(rows) <= size:
        return rows.astype(np.int32), importance[rows]
    priorities = importance[rows] / (1 - rng.random(len(rows)))
    order = np.argpartition(-priorities, size)
    rows = np.sort(rows[order[:size]])
    return rows.astype(np.int32), np.maximum(importance[rows], priorities[order[size]])


def whole_weights(weights: Floats) -> Ints:
    """Weights as whole numbers in nearly the same proportions, so that fitness is exact."""
    if weights.min() == weights.max():
        return np.ones(len(weights), np.int32)
    return np.rint(np.minimum(weights / weights.min() * 100, 2**30)).astype(np.int32)
