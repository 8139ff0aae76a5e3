"""A lesson's rows in blocks, each of which holds rows of one kind and one fold."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.lanes import LANES
from ateam.dataset import Floats, Ints, Rows, Singles
from ateam.stack.fitting.axes import Axes, in_blocks

# The kinds: each training row once; further copies of hard ones; blends; blends with made-up gaps;
# and copies of the kept rows, which only propose splits.
REAL, REPEATED, BLEND, GAPPY, PROTOTYPE = range(5)
_CHUNK_CELLS = 2_000_000


class Entries(NamedTuple):
    """Rows of one kind."""

    kind: int
    sources: Rows  # places among the training rows and then the blends
    weights: Floats


class Layout:
    def __init__(self, entries: list[Entries], folds: Ints, rng: np.random.Generator) -> None:
        """`folds` gives that of each source. The rows of a block are in random order."""
        sources, weights, kinds, block_folds = [], [], [], []
        for kind, own, own_weights in entries:
            for fold in np.unique(folds[own]):
                places = rng.permutation(np.flatnonzero(folds[own] == fold))
                padding = 0, -len(places) % LANES
                sources.append(np.pad(own[places], padding, constant_values=-1))
                weights.append(np.pad(own_weights[places], padding))
                kinds += [kind] * (len(sources[-1]) // LANES)
                block_folds += [fold] * (len(sources[-1]) // LANES)
        self.sources = np.concatenate(sources).reshape(-1, LANES)  # -1 only fills a block up.
        self.weights = np.concatenate(weights).astype(np.float32).reshape(-1, LANES)
        self._kinds, self._folds = np.array(kinds), np.array(block_folds)

    def blocks(self, kinds: tuple[int, ...], folds: Rows | None = None) -> Ints:
        """The numbers of the blocks of some kinds, and of some folds or all."""
        wanted = np.isin(self._kinds, kinds)
        if folds is not None:
            wanted &= np.isin(self._folds, folds)
        return np.flatnonzero(wanted).astype(np.int32)

    def cells(self, values: Floats, axes: Axes) -> Singles:
        chunks = np.array_split(self.sources, 1 + values.size // _CHUNK_CELLS)
        return np.concatenate([axes.place(values[chunk.ravel()]) for chunk in chunks])

    def targets(self, targets: Singles) -> Singles:
        return in_blocks(targets[self.sources.ravel()])
