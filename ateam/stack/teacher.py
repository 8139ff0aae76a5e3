"""A strong, large model that labels made-up rows, from which a small one learns smooth borders."""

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


def fit_mix(logs: Singles, labels: Ints, weights: Floats) -> Floats:
    """The weights of the two opinions that best predict some rows which they did not learn from."""
    mix, own = _USUAL_MIX, logs[:, np.arange(len(labels)), labels]
    for _ in range(10):  # Newton's method
        shares = taught_shares(logs, mix)
        means = (logs * shares).sum(axis=2)
        centred = logs - means[:, :, None]
        slope = (means - own) @ weights + _HOLD * (mix - _USUAL_MIX)
        curve = np.einsum("ark,brk,rk->ab", centred, centred, shares * weights[:, None])
        mix = (mix - 0.7 * np.linalg.solve(curve + _HOLD * np.eye(2), slope)).clip(0, 4)
    return mix


def taught_shares(logs: Singles, mix: Floats) -> Singles:
    return softmax(np.tensordot(mix.astype(np.float32), logs, 1), axis=1)
