"""The random spaces of Rotation Forest and Extended Space Forest."""

from collections.abc import Callable

import numpy as np

from ateam.published.spaces.basis import Basis
from ateam.published.spaces.space import Space, join_spaces, plain_space

Mixing = Callable[[Basis, np.random.Generator], Space]

_GROUP_SIZE = 3  # axes that are rotated together


def rotated_space(basis: Basis, rng: np.random.Generator) -> Space:
    """All principal components of random groups of axes, each on its own classes and rows."""
    if basis.axes.size == 0:
        return basis.unmixed
    group_size = min(_GROUP_SIZE, basis.axes.size)
    n_groups = -(-basis.axes.size // group_size)
    # The last group is filled up from the first, so that all have one shape.
    groups = np.resize(rng.permutation(basis.axes.size), (n_groups, group_size))
    n_classes = basis.labels.max() + 1
    classes = rng.random((n_groups, n_classes)) < 0.5
    classes[np.arange(n_groups), rng.choice(basis.labels, n_groups)] = True
    taken = classes[:, basis.labels] & (rng.random((n_groups, len(basis.labels))) < 0.5)
    cells = basis.sample.T[groups] * taken[:, None, :]
    count = np.maximum(taken.sum(axis=1), 1)[:, None, None]
    sums = cells.sum(axis=2, keepdims=True)
    scatter = cells @ cells.transpose(0, 2, 1) - sums * sums.transpose(0, 2, 1) / count
    # A symmetric matrix has a full orthonormal set of eigenvectors, however few the rows.
    components = np.linalg.eigh(scatter).eigenvectors.transpose(0, 2, 1)[:, ::-1]
    rotation = basis.mix(np.repeat(groups, group_size, axis=0), components.reshape(-1, group_size))
    return join_spaces(rotation, basis.unmixed)


def extended_space(basis: Basis, rng: np.random.Generator) -> Space:
    """The basis's columns, and as many differences of random pairs of axes."""
    plain = plain_space(np.union1d(basis.axes.columns, basis.unmixed.columns))
    n_columns = plain.size
    if basis.axes.size < 2:
        return plain
    first = np.resize(rng.permutation(basis.axes.size), n_columns)
    second = (first + rng.integers(1, basis.axes.size, n_columns)) % basis.axes.size
    signs = np.tile([1.0, -1.0], (n_columns, 1))
    return join_spaces(plain, basis.mix(np.column_stack([first, second]), signs))
