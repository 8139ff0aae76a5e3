"""A strong, large model that labels made-up rows, from which a small one learns smooth borders."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ateam.dataset import Dataset, Floats, Ints, Singles
from ateam.forests.designs import DESIGNS
from ateam.forests.growing import grow_forest
from ateam.machine import count_cores
from ateam.reduction.binning import bin_table
from ateam.reduction.boosting import Booster

_FOREST_TREES = 32
_BOOSTED_TREES, _BOOSTING_RATE = 70, 0.2
_UNSURE = 0.04  # shared among the classes, since a forest's shares of 0 are too bold
_USUAL_MIX = np.array([1.1, 0.3])  # of the forest's and the booster's logarithms
_HOLD = 8.0  # how firmly a mix is held near the usual one, against the summed loss
_SHIFT_HOLD = 40.0  # likewise, a class's shift near 0


def opinions(data: Dataset, weights: Floats, asked: Dataset, rng: np.random.Generator) -> Singles:
    """The log shares of a rotation forest and of boosted trees: (2, asked rows, classes).

    The labels of `asked` help to put categories in order, so they must give nothing away.
    """
    seed, design = int(rng.integers(2**32)), DESIGNS["fast-rotation-forest"]
    trees = _FOREST_TREES * int(np.clip(3000 // len(weights), 1, 3))
    forest = grow_forest(data, design, trees, seed, count_cores(), weights).ensemble
    voted = forest.predict_proba(asked.values) + _UNSURE / data.n_classes
    both = data._replace(
        values=np.vstack([data.values, asked.values]),
        labels=np.concatenate([data.labels, asked.labels]),
    )
    depth = int(np.clip(np.log2(len(weights)) - 5.5, 2, 6))
    booster = Booster(bin_table(both, rng), weights, depth, rng)
    rate = _BOOSTING_RATE * np.clip(len(weights) / 3000, 0.3, 1)
    boosted = booster.add_trees(_BOOSTED_TREES, float(rate)).T + 1e-4
    return np.log(np.array([voted, boosted], np.float32))


class Mix(NamedTuple):
    """How the two opinions make the teacher's probabilities."""

    weights: Floats  # (2,)
    shifts: Floats  # (classes,). Full-grown trees hardly heed the weights of classes.

    def shares(self, logs: Singles) -> Singles:
        scores = np.tensordot(self.weights.astype(np.float32), logs, 1)
        return softmax(scores + self.shifts.astype(np.float32), axis=1)


def fit_mix(logs: Singles, labels: Ints, weights: Floats) -> Mix:
    """The mix that best predicts some rows which the teacher did not learn from."""
    mix, own = Mix(_USUAL_MIX, np.zeros(logs.shape[2])), logs[:, np.arange(len(labels)), labels]
    sizes = np.bincount(labels, weights, logs.shape[2])
    for _ in range(15):  # damped steps of Newton's method
        shares = mix.shares(logs)
        means = (logs * shares).sum(axis=2)
        centred = logs - means[:, :, None]
        slope = (means - own) @ weights + _HOLD * (mix.weights - _USUAL_MIX)
        curve = np.einsum("ark,brk,rk->ab", centred, centred, shares * weights[:, None])
        step = np.linalg.solve(curve + _HOLD * np.eye(2), slope)
        lacking = sizes - weights @ shares - _SHIFT_HOLD * mix.shifts
        shift = lacking / (weights @ (shares * (1 - shares)) + _SHIFT_HOLD)
        mix = Mix((mix.weights - step / 2).clip(0, 4), mix.shifts + (shift / 3).clip(-1, 1))
    return mix
