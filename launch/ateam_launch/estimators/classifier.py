"""The small ensemble as a scikit-learn classifier."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from ateam.checks import row_groups, row_weights, whole
from ateam.dataset import Dataset
from ateam.ensembles.interface import TreeEnsemble
from ateam.estimators.base import EnsembleClassifier
from ateam_launch.estimators.searching import Searching, run_search
from ateam_launch.plans import Training


class ATeamClassifier(EnsembleClassifier, Searching):
    """A small ensemble of trees, grown on a few rows that teams of agents choose.

    The trees are grown on the kept rows alone. The search and the combiner look at all rows.

    Parameters
    ----------
    keep : int, float or "auto"
        The most distinct rows over the whole ensemble, as a count or a share.
    size : int or "auto"
        The most numbers in the model. "auto" takes the fewest that validation rows cannot tell
        from the best.
    n_folds : int, optional
        Stacking folds, each with a team of its own. The default preset has 4.
    n_agents : int, optional
        Agent processes. 0 searches in this process, and None decides by the size of the job.
        It never changes the result.
    preset : "default", "abdrkfste", "abdrste", "abis", "abdre-rr" or "abdre-rw"
    combine : "majority", "weighted" or "learned", optional
    prune : bool
        Keep only the trees that forward search chooses on the rows that were not kept.
    metric : "accuracy" or "balanced"
    effort : float
        Multiplies the search's budget and its patience.
    random_state : int, optional
        Fixes the result, unless `max_seconds` cuts the search short.
    nominal : list of names or positions, optional
        Columns of numbers that stand for categories.
    max_seconds : float, optional
        Stop the search then, with the best model so far.
    verbose : bool
        Show the progress of a fit on standard error, in a notebook too.
    dask : address or distributed.Client, optional
        Run agents on that cluster's workers.
    listen, advertise, join_file : optional
        Admit agents from other machines, as the command line's options do.
    width, population, strategy, iterations, patience, score_on, clustering, delta, \
kernel_width, fuzziness
        The papers' settings, as on the command line. None leaves one to the preset.

    Attributes
    ----------
    sample_indices_ : the positions of the kept rows, in rising order.
    size_ : the numbers that prediction needs.
    n_nodes_ : splits and leaves, over all trees.
    n_evaluations_ : the candidates that the search scored.
    """

    _saved = ("sample_indices_", "n_evaluations_")

    def __init__(
        self,
        keep: int | float | str = "auto",
        *,
        size: int | str = "auto",
        n_folds: int | None = None,
        n_agents: int | None = None,
        preset: str = "default",
        combine: str | None = None,
        prune: bool = False,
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
        population: int | None = None,
        strategy: str | None = None,
        iterations: int | None = None,
        patience: int | None = None,
        score_on: str = "training",
        clustering: str | None = None,
        delta: float = 1.0,
        kernel_width: float = 1.0,
        fuzziness: float = 1.1,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from an array or frame, which may hold numbers, text, categories and gaps.

        `sample_weight` says how much each row counts. Rows with equal `groups` stay on one side of
        every split into folds and validation rows.
        """
        return self._fit(X, y, sample_weight=sample_weight, groups=groups)

    def pruned(self, X: Any, y: Any, n_trees: int | None = None) -> Self:
        """A copy with fewer trees, a vote that is fitted again, and only those trees' rows.

        Give rows that it was not fitted on. Without `n_trees`, it keeps the size of least error.
        A model file does not say which tree has which rows, so a loaded model keeps them all.
        """
        smaller, trees = self._with_fewer_trees(X, y, n_trees)
        if rows := getattr(self, "_rows_of_trees", None):
            smaller._rows_of_trees = [rows[tree] for tree in trees]
            smaller.sample_indices_ = np.unique(np.concatenate(smaller._rows_of_trees)).astype(
                np.intp
            )
        return smaller

    def _grow(self, data: Dataset, sample_weight: Any = None, groups: Any = None) -> TreeEnsemble:
        folds = None if self.n_folds is None else whole("n_folds", self.n_folds, 1, 100)
        count = len(data.labels)
        weights = None if sample_weight is None else row_weights(sample_weight, count)
        groups = None if groups is None else row_groups(groups, count)
        fit = run_search(self, Training(data, groups, weights=weights), folds=folds)
        self.sample_indices_ = fit.rows.astype(np.intp)
        self._rows_of_trees = [choice.rows for choice in fit.choices]
        assert fit.ensemble is not None
        return fit.ensemble
