"""Made-up rows between a table's own, which a forest labels.

A search that is scored on the same rows thousands of times learns their accidents. Fresh rows in
every epoch leave it only the borders between the classes to learn.
"""

import numpy as np

from ateam.dataset import Dataset, Floats, Ints, Rows
from ateam.neighbours.hvdm import Hvdm, embed
from ateam.neighbours.index import nearest
from ateam.published.forests.designs import DESIGNS
from ateam.published.forests.growing import grow_forest
from ateam.system.machine import own_cores

_NEIGHBOURS, _STRETCH = 20, 0.4
_TREES = 32


class Blender:
    def __init__(self, data: Dataset, importance: Floats, hvdm: Hvdm, seed: int) -> None:
        self._data, self._odds = data, importance / importance.sum()
        self._partners = find_partners(data, hvdm, _NEIGHBOURS)
        self._forest = grow_forest(
            data, DESIGNS["fast-rotation-forest"], _TREES, seed, own_cores()
        ).ensemble

    def draw(self, count: int, rng: np.random.Generator) -> Dataset:
        """Blends of random rows, with the forest's labels."""
        rows = rng.choice(len(self._odds), count, p=self._odds)
        values = blend_rows(self._data, self._partners, rows, rng, _STRETCH)
        labels = self._forest.predict(values)
        return self._data._replace(values=values, labels=labels.astype(np.int32))


def find_partners(data: Dataset, hvdm: Hvdm, count: int) -> Ints:
    """Each row's nearest others, (rows, at most `count`)."""
    embedding = embed(hvdm, data.values)
    return nearest(embedding, embedding, min(count, len(data.labels) - 1), skip_self=True).rows


def blend_rows(
    data: Dataset, partners: Ints, rows: Rows, rng: np.random.Generator, stretch: float
) -> Floats:
    """Each cell lies between those of a row and of one of its partners, or is one of the two.

    A number may lie outside the two by up to `stretch` of their distance. Without that, blends
    would huddle closer together than real rows do.
    """
    others = partners[rows, rng.integers(partners.shape[1], size=len(rows))]
    own, other = data.values[rows], data.values[others]
    shares = rng.uniform(-stretch, 1 + stretch, own.shape)
    with np.errstate(over="ignore", invalid="ignore"):
        between = (1 - shares) * own + shares * other
    copied = (data.arity > 0) | ~np.isfinite(between) | (own == other)
    return np.where(copied, np.where(shares < 0.5, own, other), between)
