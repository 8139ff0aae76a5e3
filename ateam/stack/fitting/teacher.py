"""A strong, large model that labels made-up rows, from which a small one learns smooth borders."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import entr, softmax

from ateam.dataset import Dataset, Floats, Ints, Singles
from ateam.published.forests.designs import DESIGNS
from ateam.published.forests.growing import grow_forest
from ateam.stack.fitting.smoother import smoothed
from ateam.system.machine import own_cores
from ateam.system.threads import side_by_side
from ateam.teaching.binning import Binning
from ateam.teaching.boosting import Booster, TreeShape

_FOREST_TREES = 32
_BOOSTED_TREES, _BOOSTING_RATE = 120, 0.1
_LONG_TREES = 160
_ROWS_PER_LEAF_ROW, _LEAF_ROWS = 500, (2, 20)
MOST_SMOOTHED_ROWS = 1200  # With more, the trees are as good alone, and much quicker.
_UNSURE = 0.04  # shared among the classes, since a forest's shares of 0 are too bold
# Of the logarithms of the forest, the booster and any smoother, by the count of opinions.
_USUAL_MIXES = {2: np.array([0.9, 0.4]), 3: np.array([0.55, 0.3, 0.35])}
_HOLD = 8.0  # how firmly a mix is held near the usual one, against the summed loss
_SHIFT_HOLD = 40.0  # likewise, a class's shift near 0
# A booster that gains more than this share of its loss from its second half has more to learn.
_LEVEL = 0.04


def opinions(
    data: Dataset, weights: Floats, asked: Dataset, smooth: bool, rng: np.random.Generator
) -> Singles:
    """Log shares (models, asked rows, classes) of a forest, a booster and perhaps a smoother.

    The labels of `asked` help to put categories in order, so they must give nothing away.
    """
    seed, design = int(rng.integers(2**32)), DESIGNS["fast-rotation-forest"]
    trees = _FOREST_TREES * int(np.clip(3000 // len(weights), 1, 3))

    def by_forest() -> list[Floats]:
        forest = grow_forest(data, design, trees, seed, own_cores(), weights).ensemble
        return [np.log(forest.predict_proba(asked.values) + _UNSURE / data.n_classes)]

    def by_others() -> list[np.ndarray]:
        shares = next(_boost(data, weights, asked.values, _BOOSTED_TREES, rng))
        return [
            np.log(shares + 1e-4),
            *([smoothed(data, weights, asked.values, rng)] if smooth else []),
        ]

    return np.concatenate(side_by_side(by_forest, by_others), dtype=np.float32)


def denoised(
    data: Dataset, weights: Floats, held: Ints, rng: np.random.Generator
) -> Singles | None:
    """Boosted trees' shares (rows, classes) of a long table's own rows. They do not see `held`.

    None if those rows show that the trees are still learning, so that their errors are not noise.
    """
    fitted, losses = np.delete(np.arange(len(weights)), held), []
    stages = _boost(data.take(fitted), weights[fitted], data.values, _LONG_TREES // 2, rng)
    for _ in range(2):
        shares = next(stages)
        losses.append(-weights[held] @ np.log(shares[held, data.labels[held]] + 1e-4))
    return None if losses[1] < (1 - _LEVEL) * losses[0] else shares


def _boost(
    data: Dataset, weights: Floats, asked: Floats, trees: int, rng: np.random.Generator
) -> Iterator[Singles]:
    leaf_rows = int(np.clip(len(weights) / _ROWS_PER_LEAF_ROW, *_LEAF_ROWS))
    leaves = int(np.clip(np.sqrt(len(weights) * (data.n_classes - 1)) / 4, 4, 128))
    binning = Binning(data, rng)
    booster = Booster(binning.table, weights, TreeShape(leaves, leaf_rows, 0.5), rng)
    while True:
        booster.add_trees(trees, _BOOSTING_RATE)
        yield softmax(booster.model.scores(binning.codes(asked)), axis=1)


class Mix(NamedTuple):
    """How the opinions make the teacher's probabilities."""

    weights: Floats  # (models,)
    shifts: Floats  # (classes,). Full-grown trees hardly heed the weights of classes.

    def shares(self, logs: Singles) -> Singles:
        scores = np.tensordot(self.weights.astype(np.float32), logs, 1)
        return softmax(scores + self.shifts.astype(np.float32), axis=1)

    def loss_share(self, logs: Singles, labels: Ints, weights: Floats) -> float:
        """The loss on some rows, over that of their classes' shares alone. With no rows it is 1."""
        right = self.shares(logs)[np.arange(len(labels)), labels]
        blind = weights.sum() * entr(np.bincount(labels, weights) / max(weights.sum(), 1e-9)).sum()
        return float(-weights @ np.log(right + 1e-4) / blind) if blind > 0 else 1.0


def fit_mix(logs: Singles, labels: Ints, weights: Floats) -> Mix:
    """The mix that best predicts some rows which the teacher did not learn from."""
    usual = _USUAL_MIXES[len(logs)]
    mix, own = Mix(usual, np.zeros(logs.shape[2])), logs[:, np.arange(len(labels)), labels]
    sizes = np.bincount(labels, weights, logs.shape[2])
    for _ in range(15):  # damped steps of Newton's method
        shares = mix.shares(logs)
        means = (logs * shares).sum(axis=2)
        centred = logs - means[:, :, None]
        slope = (means - own) @ weights + _HOLD * (mix.weights - usual)
        curve = np.einsum("ark,brk,rk->ab", centred, centred, shares * weights[:, None])
        step = np.linalg.solve(curve + _HOLD * np.eye(len(logs)), slope)
        lacking = sizes - weights @ shares - _SHIFT_HOLD * mix.shifts
        shift = lacking / (weights @ (shares * (1 - shares)) + _SHIFT_HOLD)
        mix = Mix((mix.weights - step / 2).clip(0, 4), mix.shifts + (shift / 3).clip(-1, 1))
    return mix
