"""The numeric form of a labelled table, on which every algorithm works."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Rows = NDArray[np.integer]
Singles = NDArray[np.float32]
Words = NDArray[np.int64]
Flags = NDArray[np.bool_]
Records = NDArray[Any]


class Dataset(NamedTuple):
    """Rows and their classes, as writable C-contiguous arrays.

    A gap is NaN. A nominal cell holds its category's number, from 0; the number `arity`
    itself stands for a category that training never saw. A class may have no rows.

    With a numeric target the classes are its strata, which are ranges of about equal counts, in
    rising order. So whatever stratifies by class serves both kinds of target.
    """

    values: Floats  # (rows, columns)
    labels: Ints  # (rows,), each below n_classes
    arity: Ints  # (columns,): the count of categories, or 0 for a numeric column
    n_classes: int
    targets: Floats | None = None  # (rows,), if the target is numeric

    @property
    def n_outputs(self) -> int:
        """The numbers that a model gives for a row: one for each class, or a numeric target."""
        return self.n_classes if self.targets is None else 1

    def take(self, rows: Rows) -> "Dataset":
        """A copy with the given rows, in the given order."""
        targets = None if self.targets is None else self.targets[rows]
        return self._replace(values=self.values[rows], labels=self.labels[rows], targets=targets)

    def take_columns(self, columns: Rows) -> "Dataset":
        """The given columns, which are distinct and in order. If they are all, with no copy."""
        if len(columns) == len(self.arity):
            return self
        return self._replace(values=self.values.take(columns, axis=1), arity=self.arity[columns])
