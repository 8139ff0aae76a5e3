"""The methods: how each turns a table into contexts, and the teams' results into a model."""

from ateam.errors import InputError
from ateam_launch.plans.base import Fit, Method, Training
from ateam_launch.plans.published.stacking import PresetPlan
from ateam_launch.plans.reduction import ReducePlan, make_reduction
from ateam_launch.plans.stack.plan import StackPlan
from ateam_launch.settings import Settings

__all__ = ["Fit", "Method", "ReducePlan", "Training", "make_plan"]


def make_plan(training: Training, settings: Settings, allow: tuple[str, ...] = ()) -> Method:
    """The plan of a run. Bad settings are refused here, and slow work waits for `contexts`."""
    if len(set(training.data.labels.tolist())) < 2:
        raise InputError("the training rows hold only one class; a classifier needs two or more")
    if settings.task == "reduce":
        return make_reduction(training, settings, allow)
    if settings.preset != "default":
        return PresetPlan(training, settings)
    return StackPlan(training, settings)
