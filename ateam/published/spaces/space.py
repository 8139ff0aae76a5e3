"""A feature space, and the one routine that puts rows into it."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.simd import BLOCK
from ateam.dataset import Dataset, Floats, Ints
from ateam.errors import InputError
from ateam.published.spaces.projecting import AXIS, COPY, NUMBER, Projector, project

__all__ = ["COPY", "NUMBER", "Space", "join_spaces", "make_projector", "plain_space"]

_LARGEST = 1e300  # Sums of terms below this cannot overflow.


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

    def sums(self) -> np.ndarray:
        """Which features are sums, not copies."""
        return self.categories[self.starts[:-1]] != COPY

    def pick(self, features: np.ndarray) -> "Space":
        """A space of only the given features."""
        lengths = np.diff(self.starts)[features]
        starts = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
        terms = np.repeat(self.starts[features] - starts[:-1], lengths) + np.arange(starts[-1])
        return Space(starts, *(part[terms] for part in self[1:]))

    def project(self, values: Floats) -> Floats:
        """The features of some rows, (rows, features). No BLAS, so every machine agrees."""
        features = np.empty((len(values), self.size))
        projector, lines = make_projector(self)
        project(projector, lines, values, projector.new_block(len(projector.starts) - 1), features)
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


def make_projector(space: Space) -> tuple[Projector, Ints]:
    """A space's projector, and the line of each feature when all the sums are made at once."""
    columns, lines = np.unique(space.columns, return_inverse=True)
    terms = np.flatnonzero(space.categories != COPY)
    keys = np.array([part[terms] for part in (space.centres, space.categories, lines)])
    order = np.lexsort(keys)
    new = np.ones(len(terms), np.bool_)
    new[1:] = (keys[:, order[1:]] != keys[:, order[:-1]]).any(axis=0)
    axis_of = np.empty(len(terms), np.int64)
    axis_of[order] = np.cumsum(new) - 1
    axes = np.empty(np.count_nonzero(new), AXIS)
    axes["centre"], axes["category"], axes["line"] = keys[:, order[new]]
    coefficients, largest = space.coefficients[terms], np.full(len(axes), 1e-8)
    np.maximum.at(largest, axis_of, np.abs(coefficients))
    axes["limit"] = _LARGEST / largest
    sums = space.sums()
    starts = np.concatenate([[0], np.cumsum(np.diff(space.starts)[sums], dtype=np.int64)])
    places = BLOCK * (len(columns) + axis_of)
    homes = np.where(sums, len(columns) + len(axes) + np.cumsum(sums) - 1, lines[space.starts[:-1]])
    projector = Projector(columns.astype(np.int32), axes, starts, places, coefficients)
    return projector, homes.astype(np.int32)
