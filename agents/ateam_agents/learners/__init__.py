"""The learners that rows are chosen for: one file each, and one line of `LEARNERS`."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from ateam.errors import InputError, ProtocolError

if TYPE_CHECKING:  # The command line reads this table, and must not load the compiler for it.
    from ateam.training import Training
    from ateam_agents.learners.base import Learner
    from ateam_agents.search.evaluator import Evaluator
    from ateam_agents.search.problem import Problem

# Imported on first use: scikit-learn takes a second to load, and most agents never need it.
LEARNERS = {
    "any": "ateam_agents.learners.any:AnyLearner",
    "c45": "ateam_agents.learners.c45:C45Learner",
    "knn": "ateam_agents.learners.knn:NearestLearner",
    "estimator": "ateam_agents.learners.sklearn:EstimatorLearner",
}
DEFAULT_LEARNER = "any"
_FOR_RECIPES = "estimator"  # It serves any estimator that is given by its class or as an object.


def learner_names(plan: str | None = None) -> list[str]:
    """The names by which a user asks for a built-in learner: all, or those with that plan."""
    names = [name for name in LEARNERS if name != _FOR_RECIPES]
    return [name for name in names if not plan or resolve_name(LEARNERS[name]).plan == plan]


def recipe_of(learner: Any, parameters: dict[str, Any] | None = None) -> Any:
    """`Settings.learner` from a built-in name, a dotted name and its parameters, or an instance.

    It is JSON data, except for an instance that cannot travel to agents, which stays as it is.
    """
    if isinstance(learner, str) and learner in learner_names():
        if parameters:
            raise InputError(f"the learner {learner} takes no parameters")
        return learner
    if isinstance(learner, str):
        return {"$class": learner, **(parameters or {})}
    if isinstance(learner, type) or not (hasattr(learner, "fit") and hasattr(learner, "predict")):
        names = ", ".join(learner_names())
        raise InputError(f"the learner {learner!r} is not {names} or a scikit-learn estimator")
    from ateam_agents.learners.recipes import travelling_form

    return travelling_form(learner)


def packages_in(recipe: Any) -> set[str]:
    """The packages from which a recipe builds."""
    if isinstance(recipe, dict):
        own = {recipe["$class"].partition(".")[0]} if "$class" in recipe else set()
        return own | packages_in(list(recipe.values()))
    return set().union(*map(packages_in, recipe)) if isinstance(recipe, list) else set()


def make_learner(recipe: Any, training: "Training", allow: tuple[str, ...] = ()) -> "Learner":
    """The learner that `recipe_of` described. `allow` names packages beside scikit-learn."""
    name = recipe if isinstance(recipe, str) and recipe in learner_names() else _FOR_RECIPES
    return resolve_name(LEARNERS[name])(name, recipe, training, allow)


def make_evaluator(problem: "Problem", allow: tuple[str, ...] = ()) -> "Evaluator":
    """The evaluator of a problem's learner."""
    if problem.learner not in LEARNERS:
        raise ProtocolError("a context names an unknown learner")
    return resolve_name(LEARNERS[problem.learner]).evaluator(problem, allow)
