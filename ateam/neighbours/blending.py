"""Made-up rows between a table's own, which a forest labels.

A search that is scored on the same rows thousands of times learns their accidents. Fresh rows in
every epoch leave it only the borders between the classes to learn.
"""

import numpy as np

from ateam.dataset import Dataset, Floats
from ateam.forests.designs import DESIGNS
from ateam.forests.growing import grow_forest
from ateam.neighbours.hvdm import Hvdm, embed
from ateam.neighbours.index import nearest

_NEIGHBOURS = 20
_TREES = 32


class Blender:
    def __init__(self, data: Dataset, importance: Floats, hvdm: Hvdm, seed: int) -> None:
        self._data, self._odds = data, importance / importance.sum()
        embedding = embed(hvdm, data.values)
        k = min(_NEIGHBOURS, len(data.labels) - 1)
        self._neighbours = nearest(embedding, embedding, k, skip_self=True).rows
        self._forest = grow_forest(data, DESIGNS["fast-rotation-forest"], _TREES, seed, 1).ensemble

    def draw(self, count: int, rng: np.random.Generator) -> Dataset:
        """Each cell lies between those of a row and of a near neighbour, or is one of the two."""
        data = self._data
        rows = rng.choice(len(self._odds), count, p=self._odds)
        others = self._neighbours[rows, rng.integers(self._neighbours.shape[1], size=count)]
        own, other = data.values[rows], data.values[others]
        shares = rng.random(own.shape)
        between = (1 - shares) * own + shares * other
        values = np.where(
            (data.arity > 0) | np.isnan(between), np.where(shares < 0.5, own, other), between
        )
        labels = self._forest.predict(values)
        return data._replace(values=values, labels=labels.astype(np.int32))
