"""What the teacher says of each row, in a form that does not grow with the count of classes."""

from typing import NamedTuple

import numpy as np

from ateam.dataset import Ints, Rows, Singles
from ateam.teaching.teacher import Teacher

RIVALS = 4  # classes noted for each row
_SHARPNESS = 1.25  # Learners hedge on rows that were chosen as hard, so the teacher is bolder.
_BLOCK_CELLS = 1 << 21


class Teaching(NamedTuple):
    """Each row's own class, then the likeliest others. What the shares lack of 1 is the rest's."""

    classes: Ints  # (up to RIVALS, rows)
    shares: Singles  # likewise

    def take(self, rows: Rows) -> "Teaching":
        """A copy with the given rows, in the given order."""
        return Teaching(self.classes.take(rows, axis=1), self.shares.take(rows, axis=1))

    @property
    def doubt(self) -> Singles:
        """The chance that two rows like this one differ in class."""
        return (1 - (self.shares * self.shares).sum(axis=0)).clip(0)


def teach(teacher: Teacher, rows: Rows, labels: Ints) -> Teaching:
    """For some of the teacher's rows, which have the given labels."""
    parts = []
    for some in np.array_split(
        np.arange(len(rows)), 1 + len(rows) * teacher.n_outputs // _BLOCK_CELLS
    ):
        shares = teacher.predict_rows(rows[some]).T ** _SHARPNESS
        parts.append(_rivals(shares / shares.sum(axis=0), labels[some]))
    return Teaching(*(np.hstack(arrays) for arrays in zip(*parts, strict=True)))


def _rivals(shares: Singles, labels: Ints) -> Teaching:
    rows = np.arange(len(labels))
    classes = np.empty((min(RIVALS, len(shares)), len(labels)), np.int32)
    found = np.empty(classes.shape, np.float32)
    for rank in range(len(classes)):
        classes[rank] = shares.argmax(axis=0) if rank else labels
        found[rank], shares[classes[rank], rows] = shares[classes[rank], rows], -1
    return Teaching(classes, found)
