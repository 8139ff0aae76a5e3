"""From an estimator's parameters to a search."""

import copy
import time
import warnings
from dataclasses import fields, replace
from functools import partial
from typing import Any, Self

from sklearn.base import BaseEstimator

from ateam.checks import flag, seed_from, whole
from ateam.protocol.progress import Monitor
from ateam.system.machine import own_cores
from ateam_agents.learners import packages_in
from ateam_launch.coordinator.in_process import MOST_THREADS
from ateam_launch.coordinator.search import WORTH_AGENTS, Deployment, search
from ateam_launch.plans import Fit, Method, ReducePlan, Training, make_plan
from ateam_launch.plans.base import Outcome
from ateam_launch.runs.stages.within import find_size
from ateam_launch.settings import Settings


class Searching(BaseEstimator):
    """What the A-Teams' estimators do with their parameters."""

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store the arguments of `__init__` under their own names, as scikit-learn asks."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def __sklearn_clone__(self) -> Self:
        """Clones share a Dask client, which cannot be copied, and models that must stay fitted."""
        shared = {
            name: vars(self)[name] for name in ("dask", "init", "teacher") if name in vars(self)
        }
        bare = copy.copy(self).set_params(**dict.fromkeys(shared))
        return super(Searching, bare).__sklearn_clone__().set_params(**shared)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle keeps a Dask client's address."""
        state = dict(super().__getstate__())
        if not isinstance(self.dask, str | None):
            state["dask"] = self.dask.scheduler and self.dask.scheduler.address
        return state


def run_search(estimator: Any, training: Training, **given: Any) -> Fit:
    """Search with an estimator's parameters, of which most are named as `Settings` are."""
    if not _is_verbose(estimator.verbose):
        return _fit(estimator, training, given, None)
    from ateam_launch.watching.view import View  # loads rich

    with View() as view:
        view.stage(f"Searching {len(training.data.labels):,} rows")
        fit = _fit(estimator, training, given, view)
        view.notice(view.line())
        view.notice(f"Kept {len(fit.rows):,} rows after {estimator.n_evaluations_:,} evaluations.")
    return fit


def _is_verbose(verbose: Any) -> bool:
    """scikit-learn's estimators also take a level, such as 1."""
    return verbose > 0 if type(verbose) is int else flag("verbose", verbose)


def _fit(estimator: Any, training: Training, given: dict[str, Any], monitor: Monitor | None) -> Fit:
    parameters = estimator.get_params(deep=False)
    shared = {f.name: parameters[f.name] for f in fields(Settings) if f.name in parameters}
    settings = Settings(**shared | given, seed=seed_from(estimator.random_state))
    # The caller has already built this learner, so its agents on this machine may do so too.
    allow = tuple(sorted(packages_in(settings.learner)))
    began, estimator.n_evaluations_ = time.monotonic(), 0

    def run(plan: Method, share: float = 1.0, monitor: Monitor | None = None) -> Outcome:
        """Search for a share of the time that is left."""
        deployment = _deployment(estimator, plan, allow)
        if deployment.seconds is not None:
            left = max(0.0, deployment.seconds - (time.monotonic() - began))
            deployment = replace(deployment, seconds=share * left)
        outcome = search(plan, deployment, monitor)
        estimator.n_evaluations_ += outcome.evaluations
        return outcome

    if settings.within is not None:
        settings, estimator.curve_, _ = find_size(
            training, settings, allow, partial(run, share=0.3)
        )
    plan = make_plan(training, settings, allow)
    outcome = run(plan, monitor=monitor)
    if isinstance(plan, ReducePlan) and plan.barely_searched(outcome):
        advice = "raise effort or max_seconds"
        warnings.warn(f"the search got almost no evaluations done; {advice}", stacklevel=2)
    return plan.finish(outcome)


def _deployment(estimator: Any, plan: Method, allow: tuple[str, ...]) -> Deployment:
    if isinstance(plan, ReducePlan) and plan.learner.homebound:
        warnings.warn(f"{plan.learner.homebound}, so the search runs in this process", stacklevel=2)
        return Deployment(seconds=estimator.max_seconds, allow=allow)
    agents = estimator.n_agents
    if agents is None:
        cores, rules = own_cores(), plan.rules
        threads_do = plan.threaded and min(cores, rules.teams * rules.width) <= MOST_THREADS
        worth = estimator.dask is None and plan.work > WORTH_AGENTS and cores > 1
        agents = cores if worth and not threads_do else 0
    return Deployment(
        agents=whole("n_agents", agents, 0),
        listen=estimator.listen,
        advertise=estimator.advertise,
        join_file=estimator.join_file and str(estimator.join_file),
        dask=estimator.dask,
        seconds=estimator.max_seconds,
        allow=allow,
    )
