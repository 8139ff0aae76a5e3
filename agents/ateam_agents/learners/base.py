"""What a reduction needs to know of the learner that it chooses rows for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ateam.dataset import Dataset, Floats
from ateam.published.voting.ensemble import Ensemble
from ateam.training import Training
from ateam_agents.search.evaluator import Evaluator
from ateam_agents.search.problem import Problem

FEWEST_BASELINE_ROWS = 1000


class Budget(NamedTuple):
    """How long to search for a learner. The forecast of its cost depends on no clock."""

    evaluations_per_row: int  # for each row that is kept
    evaluations_per_job: int
    scoring_rows: int
    seconds: float  # for one evaluation: this much,
    per_kept_cell: float  # and this for each cell of the prototypes,
    per_scoring_cell: float  # and this for each cell of the scoring rows
    grown_start: bool = False  # whether to start from rows that suit trees, not from random ones


class Judge(NamedTuple):
    """A model by which a summary scores the kept rows."""

    title: str
    # From training rows and test values: what `Learner.outputs` gives.
    predict: Callable[[Dataset, Floats], np.ndarray]
    baseline_sizes: Callable[[int, float], Iterator[tuple[int, int]]]  # as in `Learner`


class Learner(ABC):
    """A learner as the coordinator sees it. Agents see only its `evaluator`."""

    title: str  # its name in a summary
    evaluator: Callable[[Problem, tuple[str, ...]], Evaluator]  # is called on the class
    plan = "swaps"  # how its rows are searched: a name in `plans.reduction.PLANS`
    budget: ClassVar[Budget]  # for that plan
    estimator = "C45Classifier"  # as which its `model` is loaded
    homebound = ""  # why its evaluator works only in this process, if that is so
    takes_numbers = False  # as its target
    details = "{}"  # JSON that travels to the evaluator

    def __init__(self, name: str, recipe: Any, training: Training, allow: tuple[str, ...]) -> None:
        self.name, self.training = name, training  # `name` is its key in `LEARNERS`.

    @abstractmethod
    def predict(self, train: Dataset, values: Floats) -> np.ndarray:
        """The class numbers or targets that it gives to `values` after fitting on `train`."""

    def outputs(self, train: Dataset, values: Floats) -> np.ndarray:
        """Probabilities (rows, classes) if the learner has them, and else as `predict`."""
        model = self.model(train)
        return model.predict_proba(values) if model else self.predict(train, values)

    def model(self, train: Dataset) -> Ensemble | None:
        """The fitted learner, if a model file can hold it."""
        return None

    def judges(self) -> list[Judge]:
        """The models that a summary fits on the kept rows. The first gives the run's accuracy."""
        return [Judge(self.title, self.outputs, self.baseline_sizes)]

    def try_out(self, train: Dataset) -> None:  # noqa: B027
        """Refuse a table that the learner cannot take, before any agent meets it."""

    def as_published(self) -> Self:
        """The variant with which the literature judges the rows of other selectors."""
        return self

    def baseline_sizes(self, tests: int, budget: float) -> Iterator[tuple[int, int]]:
        """Counts of training and test rows for the baseline on all rows. The last one counts.

        With a `budget` of 1, scoring them all takes a few seconds of one core.
        """
        yield len(self.training.data.labels), tests
