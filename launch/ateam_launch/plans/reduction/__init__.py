"""The plans that choose exactly `keep` rows for a learner."""

from collections.abc import Callable

from ateam.training import Training
from ateam_agents.learners import make_learner
from ateam_agents.learners.base import Learner
from ateam_launch.plans.reduction.base import ReducePlan
from ateam_launch.plans.reduction.batches import AnyPlan, RefitPlan
from ateam_launch.plans.reduction.swaps import SwapPlan
from ateam_launch.settings import Settings

__all__ = ["ReducePlan", "make_reduction"]

PLANS: dict[str, Callable[[Training, Settings, Learner], ReducePlan]] = {
    "any": AnyPlan,
    "refit": RefitPlan,
    "swaps": SwapPlan,
}


def make_reduction(training: Training, settings: Settings, allow: tuple[str, ...]) -> ReducePlan:
    """The plan that suits the learner."""
    learner = make_learner(settings.learner, training, allow)
    return PLANS[learner.plan](training, settings, learner)
