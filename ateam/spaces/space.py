"""A feature space, and the one routine that puts rows into it."""

from typing import NamedTuple

import numpy as np

from ateam.dataset import Dataset, Floats, Ints
from ateam.errors import InputError
from ateam.jit import kernel, step

BLOCK = 64  # rows that compiled code handles side by side
NUMBER = -1  # in `categories`: the term reads the column's value
COPY = -2  # in `categories`: the feature is the column itself, gaps and all
_LARGEST = 1e300


class Space(NamedTuple):
    """Features, each a sum of terms `coefficient * (x - centre)`, or a copy of a column.

    x is a column's value, or 1 or 0 for one of its categories. A gap stands at the centre.
    """

    starts: Ints  # (features + 1,): feature f has the terms starts[f] to starts[f + 1]
    columns: Ints  # (terms,)
    categories: Ints  # (terms,): a category, NUMBER or COPY
    centres: Floats  # (terms,)
    coefficients: Floats  # (terms,)

    @property
    def size(self) -> int:
        """The count of features."""
        return len(self.starts) - 1

    def arity(self, table_arity: Ints) -> Ints:
        """Each feature's count of categories."""
        first = self.starts[:-1]
        return table_arity[self.columns[first]] * (self.categories[first] == COPY)

    def pick(self, features: np.ndarray) -> "Space":
        """A space of only the given features."""
        lengths = np.diff(self.starts)[features]
        starts = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
        terms = np.repeat(self.starts[features] - starts[:-1], lengths) + np.arange(starts[-1])
        return Space(starts, *(part[terms] for part in self[1:]))

    def project(self, values: Floats) -> Floats:
        """The features of some rows, (rows, features). No BLAS, so every machine agrees."""
        features = np.empty((len(values), self.size))
        blocks = np.zeros((values.shape[1], BLOCK)), np.empty((self.size, BLOCK))
        _project(self, values, *blocks, features)
        return features

    def apply(self, data: Dataset) -> Dataset:
        """The same rows and classes, in this space."""
        return data._replace(values=self.project(data.values), arity=self.arity(data.arity))

    def check(self, n_columns: int) -> None:
        """Refuse a space, from a file or a peer, that compiled code could not safely use."""
        kinds = [np.int32] * 3 + [np.float64] * 2
        parts: tuple[np.ndarray, ...] = self
        if not (
            all(
                part.ndim == 1 and part.dtype == kind
                for part, kind in zip(parts, kinds, strict=True)
            )
            and self.size >= 0
            and self.starts[0] == 0
            and (self.starts[1:] > self.starts[:-1]).all()
            and all(len(part) == self.starts[-1] for part in self[1:])
            and ((self.columns >= 0) & (self.columns < n_columns) & (self.categories >= COPY)).all()
            and np.isfinite([self.centres, self.coefficients]).all()
            and (np.diff(self.starts)[self.owners()[self.categories == COPY]] == 1).all()
        ):
            raise InputError("a feature space is damaged")

    def owners(self) -> Ints:
        """The feature of each term."""
        return np.repeat(np.arange(self.size, dtype=np.int32), np.diff(self.starts))


def plain_space(columns: np.ndarray) -> Space:
    """The given columns, as they are."""
    size = len(columns)
    starts, copies = np.arange(size + 1, dtype=np.int32), np.full(size, COPY, np.int32)
    return Space(starts, columns.astype(np.int32), copies, np.zeros(size), np.ones(size))


def join_spaces(*spaces: Space) -> Space:
    """All the features of several spaces, in order."""
    lengths = np.concatenate([[0], *(np.diff(space.starts) for space in spaces)])
    parts = zip(*(space[1:] for space in spaces), strict=True)
    return Space(np.cumsum(lengths).astype(np.int32), *map(np.concatenate, parts))


@kernel
def _project(space: Space, values: Floats, block: Floats, made: Floats, features: Floats) -> None:
    for start in range(0, len(values), BLOCK):
        size = load_block(values, start, block)
        project_block(space, 0, len(made), block, made)
        for lane in range(size):
            for feature in range(len(made)):
                features[start + lane, feature] = made[feature, lane]


@step
def load_block(values: Floats, start: int, block: Floats) -> int:
    """Turn the next rows on their side, into `block` (columns, BLOCK), and count them."""
    size = min(BLOCK, len(values) - start)
    for lane in range(size):
        for column in range(values.shape[1]):
            block[column, lane] = values[start + lane, column]
    return size


@step
def project_block(space: Space, first: int, last: int, block: Floats, made: Floats) -> None:
    """Write the features from `first` to `last` of a block's rows to the top of `made`."""
    lanes = block.shape[1]
    for feature in range(first, last):
        sums = made[feature - first]
        for lane in range(lanes):
            sums[lane] = 0.0
        for term in range(space.starts[feature], space.starts[feature + 1]):
            cells, category = block[space.columns[term]], space.categories[term]
            centre, coefficient = space.centres[term], space.coefficients[term]
            if category == COPY:
                for lane in range(lanes):
                    sums[lane] = cells[lane]
            elif category == NUMBER:
                for lane in range(lanes):
                    part = coefficient * (cells[lane] - centre)
                    # False for a gap, and for a value so far out that the sum could overflow.
                    sums[lane] += part if abs(part) < _LARGEST else 0.0
            else:
                for lane in range(lanes):
                    part = coefficient * ((1.0 if cells[lane] == category else 0.0) - centre)
                    sums[lane] += 0.0 if np.isnan(cells[lane]) else part
