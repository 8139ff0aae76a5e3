"""The training rows, with all that a method may know about them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ateam.dataset import Dataset, Floats, Ints, Rows

if TYPE_CHECKING:  # It loads pandas, which agents seldom need.
    from ateam.tables.schema import Schema


class Training(NamedTuple):
    """The training rows. Test rows never come this far."""

    data: Dataset
    groups: Ints | None = None  # (rows,), from 0: rows of one group share a fold
    # A scikit-learn learner is given the table with these names, categories and labels.
    schema: "Schema | None" = None
    classes: np.ndarray | None = None
    weights: Floats | None = None  # (rows,): how many rows of a larger table each stands for
    included: Ints | None = None  # distinct rows that a reduction must keep
    given: Any = None  # the table as a Python caller passed it, for the types of its cells
    order: Floats | None = None  # (rows,): each row's time, where later rows are to be predicted
    positive: int | None = None  # the class of two that constraints speak of
    teacher: Callable[[Floats], Floats] | None = None  # a user's model, from values to outputs
    start: Any = None  # a `stack.fitting.start.Start`: an earlier model, from which to search on

    @property
    def row_weights(self) -> Floats:
        """`weights`, or 1 for each row if there are none."""
        return np.ones(len(self.data.labels)) if self.weights is None else self.weights

    def take(self, rows: Rows) -> "Training":
        """The given distinct rows, in the given order. Groups keep their numbers."""
        per_row = {"groups": self.groups, "weights": self.weights, "order": self.order}
        taken: dict[str, Any] = {k: v[rows] for k, v in per_row.items() if v is not None}
        if self.included is not None:
            taken["included"] = np.flatnonzero(np.isin(rows, self.included)).astype(np.int32)
        if self.given is not None:
            from ateam.tables.containers import take_rows_of  # loads pandas

            taken["given"] = take_rows_of(self.given, rows)
        return self._replace(data=self.data.take(rows), **taken)
