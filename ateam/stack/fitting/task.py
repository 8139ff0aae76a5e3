"""What a model is fitted on, and under which rules. It is all that an agent knows."""

import math
from typing import NamedTuple

import numpy as np

from ateam.dataset import Ints, Records, Singles

_FEW_OUTPUTS = 12

# An input is what a term multiplies: the cell of an axis or, if `category` is not -1, 1 where
# the cell is that category and else 0. A column's inputs stand together.
INPUT = np.dtype(
    [
        ("column", "<i4"),
        ("axis", "<i4"),
        ("category", "<i4"),
        ("direction", "<i4"),  # 1 or -1 if the prediction may only rise or fall with it, else 0
        ("low", "<f4"),  # In a sum of several terms, the cell is clipped to these.
        ("high", "<f4"),
        ("odds", "<f4"),  # of being tried
        ("least", "<f4"),  # A threshold on this input alone stays between these.
        ("most", "<f4"),
    ]
)


class Blocks(NamedTuple):
    """Rows in blocks of LANES. A row that only fills a block up weighs 0."""

    cells: Singles  # (blocks, axes, LANES)
    targets: Singles  # (blocks, outputs, LANES)
    weights: Singles  # (blocks, LANES)
    baseline: Singles  # (outputs,): the best constant scores
    loss: int  # a place in `LOSSES`


class Prices(NamedTuple):
    """What each part adds to a model's size: in numbers, or in bits."""

    split: int = 2
    ramp: int = 1  # on top of its split
    feature: int = 0  # with its first term
    term: int = 2  # each further one of a sum
    category: int = 1  # each further one of a set
    vote: int = 1
    column: int = 0  # each that the model reads

    @property
    def number(self) -> float:
        """The price of a typical number."""
        return self.term / 2


def vote_penalties(values: np.ndarray) -> np.ndarray:
    """What each vote's square counts for. Large ones count less, so a rare class can be sure."""
    return 1 / np.maximum(1, np.abs(values.astype(np.float64)))


class Task(NamedTuple):
    rows: Blocks
    fitted: Ints  # the blocks to fit on, in random order
    prototypes: Ints  # blocks that hold the kept rows, from which new splits come
    inputs: Records  # of INPUT
    prices: Prices
    bound: int  # on the size, in the units of the prices
    most_columns: int
    deepest: int  # splits on one path
    shared: bool  # whether several splits may test one sum
    plain: bool  # Only steps on single columns are allowed.
    regularisation: float  # The loss grows by half of this times each small squared vote.
    steps: int  # of gradient descent, in one job
    least_gain: float = 0.02  # in loss, for a number to stay even where there is room for it

    @property
    def crowding(self) -> float:
        """A split serves all outputs. With many, splits get this much less room, and this much
        more of the possible votes are tried."""
        return math.sqrt(max(1, self.rows.targets.shape[1] / _FEW_OUTPUTS))
