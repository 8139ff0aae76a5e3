"""The A-Teams as scikit-learn estimators."""

import multiprocessing
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from ateam.checks import seed_from, whole
from ateam.dataset import Dataset, Rows
from ateam.ensembles.ensemble import Ensemble
from ateam.estimators.base import EnsembleClassifier
from ateam.estimators.sampler import Sampler
from ateam_agents.learners.recipes import packages_in
from ateam_launch.cluster.deployment import count_cores
from ateam_launch.coordinator.search import WORTH_AGENTS, Deployment, search
from ateam_launch.learners import recipe_of
from ateam_launch.plans import Fit, Training, make_plan
from ateam_launch.settings import Settings


class _WithDask(BaseEstimator):
    """A Dask client cannot be copied. Clones share it, and a pickle keeps its address."""

    dask: Any

    def __sklearn_clone__(self) -> Self:
        given = self.get_params(deep=False).items()
        return type(self)(**{k: v if k == "dask" else clone(v, safe=False) for k, v in given})

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if not isinstance(self.dask, str | None):
            state["dask"] = self.dask.scheduler and self.dask.scheduler.address
        return state


class ATeamClassifier(EnsembleClassifier, _WithDask):
    """A small ensemble of trees, grown on a few rows that teams of agents choose.

    The trees are grown on the kept rows alone. The search and the combiner look at all rows.

    Parameters
    ----------
    keep : int, float or "auto"
        The most distinct rows over the whole ensemble, as a count or a share.
    n_folds : int, optional
        Stacking folds, each with a team of its own. The default preset has 10.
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
    n_nodes_ : splits and leaves, over all trees.
    n_evaluations_ : the candidates that the search scored.
    """

    _saved = ("sample_indices_", "n_evaluations_")

    def __init__(
        self,
        keep: int | float | str = "auto",
        *,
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
    ) -> None:
        self.keep = keep
        self.n_folds = n_folds
        self.n_agents = n_agents
        self.preset = preset
        self.combine = combine
        self.prune = prune
        self.metric = metric
        self.effort = effort
        self.random_state = random_state
        self.nominal = nominal
        self.max_seconds = max_seconds
        self.dask = dask
        self.listen = listen
        self.advertise = advertise
        self.join_file = join_file
        self.width = width
        self.population = population
        self.strategy = strategy
        self.iterations = iterations
        self.patience = patience
        self.score_on = score_on
        self.clustering = clustering
        self.delta = delta
        self.kernel_width = kernel_width
        self.fuzziness = fuzziness

    def _grow(self, data: Dataset) -> Ensemble:
        folds = None if self.n_folds is None else whole("n_folds", self.n_folds, 1, 100)
        fit = _run(self, Training(data), folds=folds)
        self.sample_indices_ = fit.rows.astype(np.intp)
        assert fit.ensemble is not None
        return fit.ensemble


class ATeamSelector(Sampler, _WithDask):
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
        learner: Any = "c45",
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
    ) -> None:
        self.keep = keep
        self.learner = learner
        self.n_agents = n_agents
        self.metric = metric
        self.effort = effort
        self.random_state = random_state
        self.nominal = nominal
        self.max_seconds = max_seconds
        self.dask = dask
        self.listen = listen
        self.advertise = advertise
        self.join_file = join_file
        self.width = width

    def _select(self, dataset: Dataset) -> Rows:
        training = Training(dataset, schema=self.schema_, classes=self.classes_)
        return _run(self, training, task="reduce", learner=recipe_of(self.learner)).rows


def _run(estimator: Any, training: Training, **given: Any) -> Fit:
    """Search with an estimator's parameters, of which most are named as `Settings` are."""
    parameters = estimator.get_params(deep=False)
    shared = {f.name: parameters[f.name] for f in fields(Settings) if f.name in parameters}
    settings = Settings(**shared | given, seed=seed_from(estimator.random_state))
    # The caller has already built this learner, so its agents on this machine may do so too.
    allow = tuple(sorted(packages_in(settings.learner)))
    plan = make_plan(training, settings, allow)
    agents = estimator.n_agents
    if agents is None:
        in_worker = multiprocessing.parent_process() is not None  # Its siblings use the cores.
        local = estimator.dask is None and not in_worker and plan.work > WORTH_AGENTS
        agents = cores if local and (cores := count_cores()) > 1 else 0
    deployment = Deployment(
        agents=whole("n_agents", agents, 0),
        listen=estimator.listen,
        advertise=estimator.advertise,
        join_file=estimator.join_file and Path(estimator.join_file),
        dask=estimator.dask,
        seconds=estimator.max_seconds,
        allow=allow,
        catch_interrupt=False,  # A grid search must stop, not go on with a half-made model.
    )
    outcome = search(plan, deployment)
    estimator.n_evaluations_ = outcome.evaluations
    return plan.finish(outcome)
