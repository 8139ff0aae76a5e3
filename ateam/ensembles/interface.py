"""What every kind of fitted model offers: the default one, its integer form, and C4.5 trees."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ateam.dataset import Floats, Rows
from ateam.ensembles.probabilities import normalise

if TYPE_CHECKING:
    from ateam.tables.columns import Column


class TreeEnsemble(ABC):
    """Trees whose votes are summed into a score for each class, or one for a numeric target."""

    kind: ClassVar[str]  # its name in a model file
    boosted: ClassVar[bool]  # whether the trees correct one another, so that none is a model alone
    importance_measure: ClassVar[str]  # what `column_importances` gives shares of
    logits: bool  # whether votes add up freely, as before a softmax, or are shares of the classes
    output_range: tuple[float, float] | None = None  # of predictions, if the target is numeric

    @property
    @abstractmethod
    def n_trees(self) -> int: ...

    @property
    @abstractmethod
    def n_nodes(self) -> int:
        """Splits and leaves, over all trees."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The count of numbers that prediction needs."""

    @property
    @abstractmethod
    def columns_read(self) -> Rows:
        """The columns on which a prediction can depend, in rising order."""

    @property
    @abstractmethod
    def base(self) -> Floats:
        """The votes that belong to no tree, (outputs,)."""

    @abstractmethod
    def scores(self, values: Floats) -> Floats:
        """The summed votes, (rows, outputs)."""

    @abstractmethod
    def subset(self, trees: Iterable[int]) -> "TreeEnsemble":
        """Only the trees at the given places, and the base."""

    @abstractmethod
    def reweighted(self, factors: Floats, shifts: Floats, values: Floats) -> "TreeEnsemble":
        """With each tree's votes times a factor, and each score shifted, as fitted on `values`."""

    @abstractmethod
    def score_parts(self, values: Floats) -> Floats:
        """A base and each column's part of the scores, (rows, 1 + columns, outputs)."""

    @abstractmethod
    def column_importances(self, n_columns: int) -> Floats:
        """Each column's share of the importance. All 0 if there is no split."""

    @abstractmethod
    def lines(
        self, columns: Sequence["Column"], classes: np.ndarray, trees: Sequence[int]
    ) -> Iterator[str]:
        """Some of the trees as text, with a legend. Users' names stand in it as they are."""

    @property
    def prediction_range(self) -> tuple[float, float] | None:
        """What numeric scores are clipped to: `output_range`, or the nearest values inside it."""
        return self.output_range

    @property
    def flash_bytes(self) -> int | None:
        """The flash that it takes on a chip, if it is an integer model."""
        return None

    def alone(self, tree: int) -> "TreeEnsemble":
        """One tree as a model of its own."""
        return self.subset([tree])

    def tree_scores(self, tree: int, values: Floats) -> Floats:
        """The votes of one tree, (rows, outputs)."""
        return self.subset([tree]).scores(values) - self.base

    def outputs(self, values: Floats) -> Floats:
        """Class probabilities, or one column of numeric predictions."""
        scores = self.scores(values)
        if self.prediction_range:
            return scores.clip(*self.prediction_range)
        normalise(scores, self.logits)
        return scores

    def predict_proba(self, values: Floats) -> Floats:
        """Class probabilities, (rows, classes)."""
        return self.outputs(values)

    def predict(self, values: Floats) -> np.ndarray:
        """Each row's number, or the number of its likeliest class; of equals, the first."""
        outputs = self.outputs(values)
        return outputs[:, 0] if self.output_range else outputs.argmax(axis=1)
