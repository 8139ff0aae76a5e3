"""What the teacher says of each row, and how a student falls short of that.

There is one class for each kind of target, with the same methods. A student's *answers* are
(outputs, rows), in the form that `read` gives them.
"""

from typing import NamedTuple, Self

import numpy as np

from ateam.compiled.portable import logarithm
from ateam.dataset import Dataset, Floats, Ints, Rows, Singles
from ateam.teaching.teacher import Teacher

_RIVALS = 4  # classes noted for each row, so that memory does not grow with the count of classes
_BLOCK_CELLS = 1 << 21
_FLOOR = 0.01  # is added to a probability before its logarithm is taken, which clips the loss
_ACCURACY_WEIGHT = 0.4  # in a row's worth. More gains accuracy, and spoils the probabilities.
_SHARPNESS = 1.1  # Learners hedge on rows that were chosen as hard, so the teacher is bolder.


class ClassTeaching(NamedTuple):
    """Each row's own class, then the likeliest others."""

    classes: Ints  # (rivals, rows)
    probabilities: Singles  # likewise. What they lack of 1 belongs to the other classes.

    def take(self, rows: Rows) -> Self:
        """A copy with the given rows, in the given order."""
        return type(self)(self.classes.take(rows, axis=1), self.probabilities.take(rows, axis=1))

    def read(self, outputs: np.ndarray) -> Singles:
        """The answers in probabilities (rows, classes)."""
        return np.take_along_axis(outputs.T, self.classes, axis=0).astype(np.float32).clip(0, 1)

    def vote(self, voters: "Teaching", places: Rows) -> Singles:
        """The answers of an even vote of some other rows, whose places are (votes, rows)."""
        labels = voters.own_votes()[0][places]
        return np.array([(labels == own).mean(axis=0) for own in self.classes], np.float32)

    def own_votes(self) -> tuple[Ints, Singles]:
        """The output in which each row's label is not 0, and what it is there."""
        return self.classes[0], np.ones(self.classes.shape[1], np.float32)

    def expected(self, n_classes: int) -> Singles:
        """(rows, outputs): the teacher's probabilities of the rivals, and 0 for the rest."""
        found = np.zeros((self.classes.shape[1], n_classes), np.float32)
        np.put_along_axis(found, self.classes.T, self.probabilities.T, axis=1)
        return found

    def coded(self, codes: Singles) -> Singles:
        """`codes` (codes, outputs) times `expected`, transposed, with no product of matrices."""
        return (codes[:, self.classes] * self.probabilities).sum(axis=1)

    def answers(self) -> Singles:
        """The teacher's own."""
        return self.probabilities

    def worths(self, answers: Singles) -> Singles:
        """How far learning each row would move the student towards the teacher, or else away."""
        ratios = self._log_ratios(answers)
        descent = ratios[0] - (_with_rest(answers) * ratios).sum(axis=0)
        # Without the divisor, surprising rows crowd out the others, and the learner ends up timid.
        descent = descent / np.sqrt(1 + _FLOOR - answers[0])
        accuracy_gain = self.probabilities[0] - self._right(answers)
        return descent + descent.clip(0) * _ACCURACY_WEIGHT * accuracy_gain

    def losses(self, answers: Singles) -> Singles:
        """Each row's log loss and errors beyond the teacher's own, if the teacher is right."""
        beyond = (_with_rest(self.probabilities) * self._log_ratios(answers)).sum(axis=0).clip(0)
        return beyond + 2 * (self.probabilities.max(axis=0) - self._right(answers))

    def residuals(self, answers: Singles) -> Singles:
        """How far each row's label is from the answer."""
        return 1 - answers[0]

    def _log_ratios(self, answers: Singles) -> Singles:
        return logarithm((_with_rest(self.probabilities) + _FLOOR) / (_with_rest(answers) + _FLOOR))

    def _right(self, answers: Singles) -> Singles:
        """The chance of a right label. It is softened, so that a near miss counts for something."""
        sharpened = np.square(np.square(answers))
        total = sharpened.sum(axis=0) + np.float32(1e-9)
        return (sharpened * self.probabilities).sum(axis=0) / total


class NumberTeaching(NamedTuple):
    """Targets and answers are standardised."""

    targets: Singles  # (rows,)
    predictions: Singles  # likewise, the teacher's
    scale: Floats  # the mean and the standard deviation

    def take(self, rows: Rows) -> Self:
        return type(self)(self.targets[rows], self.predictions[rows], self.scale)

    def read(self, outputs: np.ndarray) -> Singles:
        standard = (outputs.T - self.scale[0]) / self.scale[1]
        return np.nan_to_num(standard).clip(-1e4, 1e4).astype(np.float32)

    def vote(self, voters: "Teaching", places: Rows) -> Singles:
        return voters.own_votes()[1][places].mean(axis=0, keepdims=True)

    def own_votes(self) -> tuple[Ints, Singles]:
        return np.zeros(len(self.targets), np.int32), self.targets

    def expected(self, n_classes: int) -> Singles:
        return self.predictions[:, None]

    def coded(self, codes: Singles) -> Singles:
        return self.expected(1).T

    def answers(self) -> Singles:
        return self.predictions[None]

    def worths(self, answers: Singles) -> Singles:
        """The squared error that is saved if the student takes a row's target for its answer."""
        return self.losses(answers) - self.losses(self.targets[None])

    def losses(self, answers: Singles) -> Singles:
        return np.square(self.predictions - answers[0])

    def residuals(self, answers: Singles) -> Singles:
        return np.abs(self.targets - answers[0])


Teaching = ClassTeaching | NumberTeaching


def teach(teacher: Teacher, rows: Rows, data: Dataset) -> Teaching:
    """For some of the teacher's rows, which `data` holds."""
    if data.targets is not None:
        scale = np.array([data.targets.mean(), data.targets.std() or 1])
        both = (np.array([data.targets, teacher.predict_rows(rows)[:, 0]]) - scale[0]) / scale[1]
        return NumberTeaching(both[0].astype(np.float32), both[1].astype(np.float32), scale)
    blocks = np.array_split(np.arange(len(rows)), 1 + len(rows) * data.n_classes // _BLOCK_CELLS)
    parts = [_rivals(teacher.predict_rows(rows[some]), data.labels[some]) for some in blocks]
    return ClassTeaching(*map(np.hstack, zip(*parts, strict=True)))


def _rivals(probabilities: Singles, labels: Ints) -> tuple[Ints, Singles]:
    probabilities = probabilities**_SHARPNESS
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    rows = np.arange(len(labels))
    classes = np.empty((min(_RIVALS, probabilities.shape[1]), len(labels)), np.int32)
    found = np.empty(classes.shape, np.float32)
    for rank in range(len(classes)):
        classes[rank] = probabilities.argmax(axis=1) if rank else labels
        found[rank], probabilities[rows, classes[rank]] = probabilities[rows, classes[rank]], -1
    return classes, found


def _with_rest(probabilities: Singles) -> Singles:
    return np.vstack([probabilities, (1 - probabilities.sum(axis=0)).clip(0)])
