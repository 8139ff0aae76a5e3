"""The rows that are worth choosing from: few enough to study, and with no needless copies."""

import numpy as np

from ateam.compiled.bits import scramble
from ateam.compiled.jit import kernel
from ateam.dataset import Dataset, Flags, Floats, Ints, Rows, Words
from ateam.sampling import draw_by_odds, required_first, sample_by_importance

NO_ROWS = np.empty(0, np.int32)
_RARE_SHARE = 0.05  # A class below this share, and below half an even share, is rare.
# A class that would get next to no rows gets so many, while all such take a quarter of the budget.
_RARE_CLASS_ROWS = 52


def draw_pool(
    data: Dataset,
    importance: Floats,
    included: Rows,
    keep: int,
    most: int,
    rng: np.random.Generator,
) -> tuple[Ints, Floats]:
    """About `most` rows at most and `keep` at least, in order, and the weight of each.

    They hold the included rows, and every class. Copies and rows without importance are there
    only if the others are too few.
    """
    labels, weights = data.labels, _merge_copies(data, importance, included)
    boosts = rarity(labels, weights)
    drawn, stand_for = sample_by_importance(weights * boosts, most, rng)
    found = np.zeros(len(labels))
    found[drawn] = stand_for / boosts[drawn]
    taken = found > 0
    taken[included] = True
    classes, firsts = np.unique(labels, return_index=True)
    taken[firsts[~np.isin(classes, labels[taken])]] = True
    if (lacking := keep - int(taken.sum())) > 0:
        odds = ~taken * (importance + 1e-12 * importance.max())
        taken[draw_by_odds(odds, lacking, rng)] = True
    rows = np.flatnonzero(taken).astype(np.int32)
    return rows, np.maximum(found[rows] / found[drawn].mean(), 1e-9)


def rarity(labels: Ints, weights: Floats) -> Floats:
    """For each row, the factor that lifts its class out of rarity. It is 1 for most."""
    shares = np.bincount(labels, weights) / weights.sum()
    enough = min(_RARE_SHARE, 0.5 / np.count_nonzero(shares))
    return np.clip(enough / shares.clip(1e-12), 1, 1000)[labels]


def class_floors(data: Dataset, weights: Floats, pinned: Flags, keep: int) -> Ints:
    """The fewest kept rows of each class: enough to be learned, if `keep` has room for them."""
    sizes = np.bincount(data.labels, minlength=data.n_classes)
    expected = keep * np.bincount(data.labels, weights, data.n_classes) / weights.sum()
    extra = np.minimum(_RARE_CLASS_ROWS - 12 * expected, sizes - 1).clip(0) * (data.targets is None)
    spare = max(0, keep - int(np.count_nonzero(pinned) + np.count_nonzero(sizes)))
    return (sizes.clip(max=1) + extra * min(1, spare / 4 / (extra.sum() + 1e-9))).astype(np.int32)


def first_rows(
    labels: Ints, odds: Floats, pinned: Flags, floors: Ints, rng: np.random.Generator
) -> Rows:
    """All rows, in the order in which a first choice takes them.

    The pinned rows lead, then those that bring each class up to its floor. The others follow at
    random, by their odds.
    """
    order = np.argsort(np.where(pinned, -1, rng.random(len(labels)) / odds), kind="stable")
    return order[required_first(labels[order], pinned[order], floors)]


def _merge_copies(data: Dataset, importance: Floats, included: Rows) -> Floats:
    """One of a set of equal rows stands for all, at the square root of their count.

    Equal rows with several labels all stay, since their counts tell a learner what to answer.
    """
    keys = np.empty(len(importance), np.int64)
    _hash_rows(data.values.view(np.int64), keys)
    _, sets, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    if len(sizes) == len(keys):
        return importance
    counted = np.flatnonzero(importance)
    leaders = np.zeros(len(sizes), np.intp)
    leaders[sets[counted]] = counted
    leaders[sets[included]] = included
    truth = data.labels if data.targets is None else data.targets
    mixed: Flags = np.bincount(sets, (truth != truth[leaders[sets]]) * importance) > 0
    counts = np.bincount(sets[counted], minlength=len(sizes)).clip(1)
    bearers = np.where(mixed[sets], np.arange(len(keys)), leaders[sets])
    return np.bincount(bearers, importance / np.sqrt(counts)[sets], len(keys)).astype(np.float64)


@kernel
def _hash_rows(cells: Words, keys: Words) -> None:
    for row in range(len(keys)):
        key = 0
        for column in range(cells.shape[1]):
            key = scramble(key ^ cells[row, column])
        keys[row] = key
