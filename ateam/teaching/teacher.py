"""What all the rows say about each row: class shares from models that never saw it."""

from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from ateam.compiled.portable import logarithm, softmax
from ateam.dataset import Floats, Ints, Rows, Singles
from ateam.system.threads import side_by_side
from ateam.teaching.binning import Binned
from ateam.teaching.boosting import MOST_CLASSES, Booster, suitable_leaves
from ateam.teaching.forest import QuickForest

RIVALS = 4  # classes noted for each row, so that memory does not grow with the count of classes
_FOLDS = 3
_RATE, _LEAF_ROWS = 0.2, 10
_STAGE, _MOST_STAGES = 10, 8  # The booster adds trees in stages, for as long as they help.
_FEWEST_TREES, _MOST_TREES = 24, 80  # of the forest
# Trees on more rows would know fine detail, which no learner can pick up from a part of the table.
_TREE_ROWS = 8000
_LONG_TABLE = 30_000  # rows, from which the booster teaches better alone, with twice the stages
_SHARPNESS = 1.25  # Learners hedge on rows that were chosen as hard, so the teacher is bolder.
_BLOCK_CELLS = 1 << 21
_TUNING_ROWS = 4000


class Teaching(NamedTuple):
    """Each row's own class, then the likeliest others. What the shares lack of 1 is the rest's."""

    classes: Ints  # (up to RIVALS, rows)
    shares: Singles  # likewise

    def take(self, rows: Rows) -> "Teaching":
        """A copy with the given rows, in the given order."""
        return Teaching(self.classes.take(rows, axis=1), self.shares.take(rows, axis=1))

    @property
    def doubt(self) -> Singles:
        """The chance that two rows like this one differ in class."""
        return (1 - (self.shares * self.shares).sum(axis=0)).clip(0)


def teach(
    table: Binned, weights: Floats, rng: np.random.Generator, groups: Rows | None = None
) -> Teaching:
    """Blend a forest's and a booster's scores, in the proportions that predict the labels best.

    No model judges a row of a group that it learned from, unless the groups are too few for that.
    """
    groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
    if groups is None or groups.max() < 2 * _FOLDS:
        groups = np.arange(len(weights))
    rows, n_classes = len(table.labels), table.n_classes
    long = rows > _LONG_TABLE and n_classes <= MOST_CLASSES
    votes = np.empty((0, rows), np.int16) if long else _forest_votes(table, groups, rng)
    boosted = _boosted_scores(table, weights, groups, rng) if n_classes <= MOST_CLASSES else None
    sizes = np.bincount(table.labels, minlength=n_classes)
    class_weights = (np.bincount(table.labels, weights / weights.mean(), n_classes) + 1e-3) / (
        sizes + 1
    )

    def scores(some: Rows) -> tuple[Singles, Singles]:
        cells = votes[:, some].astype(np.intp) * len(some) + np.arange(len(some))
        counts = np.bincount(cells.ravel(), minlength=(n_classes + 1) * len(some))
        counts = counts.reshape(-1, len(some))[:n_classes]
        voted = logarithm(((counts + 1 / n_classes) * class_weights[:, None]).astype(np.float32))
        return voted, 0 * voted if boosted is None else boosted[:, some]

    block = _BLOCK_CELLS // n_classes
    some = rng.permutation(rows)[: min(_TUNING_ROWS, 50_000 // n_classes + 200)]
    a, b = (0, 0.9) if long else _proportions(*scores(some), table.labels[some], weights[some])
    parts = []
    for some in np.array_split(np.arange(rows), -(-rows // block)):
        voted, learned = scores(some)
        parts.append(_rivals(softmax(_SHARPNESS * (a * voted + b * learned)), table.labels[some]))
    return Teaching(*(np.hstack(arrays) for arrays in zip(*parts, strict=True)))


def _forest_votes(table: Binned, groups: Rows, rng: np.random.Generator) -> np.ndarray:
    """(trees, rows). A tree's vote on its own rows is `n_classes`, which counts for nothing."""
    rows, forest = len(table.labels), QuickForest(table)
    share, n_groups = min(0.5, max(_TREE_ROWS, 50 * table.n_classes) / rows), groups.max() + 1
    trees = int(np.clip(1_200_000 // rows, _FEWEST_TREES, _MOST_TREES))
    votes = np.full((trees, rows), table.n_classes, np.int16)
    for found in votes:
        drawn = np.zeros(n_groups, np.bool_)
        drawn[rng.choice(n_groups, max(1, int(share * n_groups)), replace=False)] = True
        asked = np.flatnonzero(~drawn[groups])
        found[asked] = forest.tree(np.flatnonzero(drawn[groups]), asked, rng)[1]
    return votes


def _boosted_scores(
    table: Binned, weights: Floats, groups: Rows, rng: np.random.Generator
) -> Singles:
    rows = len(table.labels)
    scores = np.empty((table.n_classes, rows), np.float32)
    leaves = suitable_leaves(rows, table.n_classes)
    folds = rng.permutation(groups.max() + 1)[groups] % _FOLDS

    def score(fold: int, rng: np.random.Generator) -> None:
        fitted, left_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        order, count = np.concatenate([fitted, left_out]), len(left_out)
        booster, least = (
            Booster(table.take(order), weights[fitted], leaves, _LEAF_ROWS, rng),
            np.inf,
        )
        for _ in range(_MOST_STAGES * (2 if rows > _LONG_TABLE else 1)):
            logs = logarithm(booster.add_trees(_STAGE, _RATE) + 1e-5)
            loss = -(weights[left_out] * logs[table.labels[left_out], np.arange(count)]).sum()
            if loss < least:
                scores[:, left_out] = logs
            if loss > 0.995 * least:
                break
            least = loss

    present = np.unique(folds)
    side_by_side(*(partial(score, *pair) for pair in zip(present, rng.spawn(_FOLDS), strict=False)))
    return scores


def _proportions(
    voted: Singles, learned: Singles, labels: Ints, weights: Floats
) -> tuple[float, float]:
    def loss(pair: tuple[float, float]) -> float:
        right = softmax(pair[0] * voted + pair[1] * learned)[labels, np.arange(len(labels))]
        return float(-(weights * logarithm(right + 1e-3)).sum())

    return min(product([0.1, 0.3, 0.5, 0.75, 1.0, 1.5], [0.0, 0.2, 0.4, 0.6, 0.8]), key=loss)


def _rivals(shares: Singles, labels: Ints) -> Teaching:
    rows = np.arange(len(labels))
    classes = np.empty((min(RIVALS, len(shares)), len(labels)), np.int32)
    found = np.empty(classes.shape, np.float32)
    for rank in range(len(classes)):
        classes[rank] = shares.argmax(axis=0) if rank else labels
        found[rank], shares[classes[rank], rows] = shares[classes[rank], rows], -1
    return Teaching(classes, found)
