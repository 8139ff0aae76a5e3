"""HVDM straight from its definition, and small tables to try it on."""

import numpy as np

from ateam.dataset import Dataset


def mixed_table(seed, n_rows=120, arity=(0, 0, 0, 2, 3, 7), n_classes=3, gaps=0.08):
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_classes, size=n_rows).astype(np.int32)
    values = rng.normal(size=(n_rows, len(arity))) + labels[:, None]
    for column, count in enumerate(arity):
        if count:
            values[:, column] = np.floor(values[:, column] * max(1, count / 6)) % count
    values[rng.random(values.shape) < gaps] = np.nan
    return Dataset(values, labels, np.array(arity, np.int32), n_classes)


def squared_hvdm(train, left, right):
    total = np.zeros((len(left), len(right)))
    for column, arity in enumerate(train.arity):
        cells = train.values[:, column]
        known = ~np.isnan(cells)
        if len(set(cells[known])) < 2:
            continue

        def place(x, cells=cells, known=known, arity=arity):
            if not arity or np.isnan(x):
                return np.full(train.n_classes if arity else 1, x / (4 * cells[known].std()))
            labels = train.labels[cells == x if x in cells else known]
            return np.bincount(labels, minlength=train.n_classes) / len(labels)

        a, b = (np.array([place(x) for x in side[:, column]]) for side in (left, right))
        total += np.nan_to_num(((a[:, None] - b) ** 2).sum(axis=2), nan=1.0)
    return total
