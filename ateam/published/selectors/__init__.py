"""The classical selectors, as Wilson and Martinez (2000) describe them, under HVDM.

`SELECTORS[name](dataset, seed, k=3)` gives the sorted numbers of the rows to keep. The rows are
visited in an order that the seed draws, which also settles ties in distance. In one thing these
depart from the published rules: a class that would vanish keeps its most central row.

Time can grow with the square of the rows, so a table is refused above `MAX_WORK`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import isqrt
from numbers import Integral

import numpy as np

from ateam.dataset import Dataset, Flags, Ints, Rows
from ateam.errors import InputError
from ateam.neighbours.hvdm import Embedding, embed, fit_hvdm
from ateam.published.selectors.condensed import cnn, ib2
from ateam.published.selectors.drop import drop3, drop4
from ateam.published.selectors.edited import enn
from ateam.published.selectors.selective import snn

MAX_WORK = 5 * 10**12  # rows x rows x features: 500,000 rows of 20 numeric columns
MAX_K = 100


@dataclass(frozen=True)
class Selector:
    """A rule, which flags the rows to keep, with the steps that all rules share."""

    rule: Callable[[Embedding, Ints, int], Flags]

    def __call__(self, dataset: Dataset, seed: int = 0, k: int = 3) -> Rows:
        if not (isinstance(k, Integral) and 1 <= k <= MAX_K):
            raise InputError(f"the count of neighbours must be from 1 to {MAX_K}, not {k!r}")
        hvdm = fit_hvdm(dataset)
        most = isqrt(MAX_WORK // max(int(hvdm.widths.sum()), 4))
        if len(dataset.labels) > most:
            raise InputError(
                f"{self.rule.__name__} compares every pair of rows, and takes at most {most:,} "
                f"rows of this width, not {len(dataset.labels):,}; use ateam's own selector"
            )
        order = np.random.default_rng(seed).permutation(len(dataset.labels))
        embedding, labels = embed(hvdm, dataset.values).take(order), dataset.labels[order]
        kept = self.rule(embedding, labels, int(k))
        for label in np.setdiff1d(labels, labels[kept]):
            kept[_most_central(embedding, np.flatnonzero(labels == label))] = True
        return np.sort(order[kept])


SELECTORS = {rule.__name__: Selector(rule) for rule in (cnn, snn, ib2, enn, drop3, drop4)}


def _most_central(embedding: Embedding, rows: Rows) -> int:
    features = np.nan_to_num(embedding.take(rows).features)
    return rows[((features - features.mean(axis=1, keepdims=True)) ** 2).sum(axis=0).argmin()]
