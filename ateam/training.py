"""The training rows, with all that a method may know about them."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ateam.dataset import Dataset, Floats, Ints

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
