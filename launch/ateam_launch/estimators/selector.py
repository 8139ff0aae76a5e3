"""A reduction as an imbalanced-learn sampler."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ateam.dataset import Dataset, Rows
from ateam.estimators.sampler import Sampler
from ateam_agents.learners import DEFAULT_LEARNER, recipe_of
from ateam_launch.estimators.searching import Searching, run_search
from ateam_launch.plans import Training


class ATeamSelector(Sampler, Searching):
    """Exactly `keep` of a table's own rows, chosen for the learner that will use them.

    Parameters
    ----------
    keep : int, float or "auto"
        A count or a share of the rows. Every class keeps at least one.
    learner : "c45", "knn", a scikit-learn classifier, or the dotted name of its class
        "c45" stands for `C45Classifier()`, and "knn" for the nearest-neighbour rule.

    The other parameters are those of `ATeamClassifier`.

    Attributes
    ----------
    sample_indices_ : the positions of the kept rows, in rising order.
    n_evaluations_ : the candidates that the search scored.
    """

    def __init__(
        self,
        keep: int | float | str = "auto",
        *,
        learner: Any = DEFAULT_LEARNER,
        n_agents: int | None = None,
        metric: str = "accuracy",
        effort: float = 1.0,
        random_state: Any = None,
        nominal: Sequence[str | int] | None = None,
        max_seconds: float | None = None,
        dask: Any = None,
        listen: str | None = None,
        advertise: str | None = None,
        join_file: str | Path | None = None,
        width: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _select(self, dataset: Dataset) -> Rows:
        training = Training(dataset, schema=self.schema_, classes=self.classes_)
        return run_search(self, training, task="reduce", learner=recipe_of(self.learner)).rows
