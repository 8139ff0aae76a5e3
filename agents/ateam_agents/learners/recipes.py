"""A scikit-learn classifier as plain data: the name of its class, and its parameters.

Nothing is unpickled, and only estimators from the allowed packages are ever built.
"""

import inspect
from importlib import import_module
from typing import Any

import numpy as np
from sklearn import feature_selection
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.compose import make_column_selector

from ateam.errors import InputError
from ateam_agents.learners import packages_in

_MAX_NESTING = 20
# Parameters that make an estimator read or write files.
_FILE_PARAMETERS = {"memory": None, "input": "content"}
# Types and functions that compute and do nothing else. They travel by name.
_NAMED: dict[str, Any] = {
    **{kind.__name__: kind for kind in (bool, int, float, str, object)},
    **{
        f"numpy.{name}": item
        for name, item in vars(np).items()
        if isinstance(item, np.ufunc) or (isinstance(item, type) and issubclass(item, np.generic))
    },
    **{name: getattr(feature_selection, name) for name in ("chi2", "f_classif")},
}


def travelling_form(learner: Any) -> Any:
    """The recipe from which an agent builds the same learner or, if there is none, the learner."""
    try:
        recipe = write_recipe(learner)
        _build(recipe, tuple(packages_in(recipe)), 0)
    except InputError:
        return learner
    return recipe


def write_recipe(value: Any) -> Any:
    """An estimator, or one of its parameters, as JSON data."""
    match value:
        case None | bool() | int() | float() | str():
            return value
        case np.generic() if value.dtype.kind in "biufU":
            return value.item()
        case np.ndarray() if value.dtype.kind in "biufUO":
            kind = value.dtype.name if value.dtype.kind != "U" else "str"
            return {"$array": write_recipe(value.tolist()), "dtype": kind}
        case slice():
            return {"$slice": write_recipe([value.start, value.stop, value.step])}
        case range():
            return list(value)
        case make_column_selector():
            return {"$selector": write_recipe(vars(value))}
        case list():
            return [write_recipe(item) for item in value]
        case tuple():
            return {"$tuple": [write_recipe(item) for item in value]}
        case dict():
            return {"$pairs": [write_recipe(list(pair)) for pair in value.items()]}
        case BaseEstimator() if _is_plain(value):
            parameters = value.get_params(deep=False)
            defaults = inspect.signature(type(value)).parameters
            changed = {
                name: write_recipe(item)
                for name, item in parameters.items()
                if name not in defaults or item is not defaults[name].default
            }
            # scikit-learn has no public way to read what `set_output` was told.
            if output := getattr(value, "_sklearn_output_config", {}).get("transform"):
                changed["$output"] = output
            return {"$class": f"{type(value).__module__}.{type(value).__qualname__}", **changed}
    for name, item in _NAMED.items():
        if value is item:
            return {"$named": name}
    raise InputError(f"a {type(value).__name__} cannot travel to agents")


def _is_plain(estimator: BaseEstimator) -> bool:
    """Whether its parameters say all. A frozen estimator is its own clone, and keeps its fit."""
    return clone(estimator) is not estimator


def build_learner(recipe: Any, allow: tuple[str, ...] = ()) -> Any:
    """The estimator of a recipe, or a copy of one that could not travel.

    It is seeded, so that the same rows always give the same model, and uses one thread.
    """
    if isinstance(recipe, dict):
        estimator = _build(recipe, ("sklearn", *allow), 0)
    else:
        estimator = clone(recipe, safe=False)
    if not hasattr(estimator, "fit") or (
        isinstance(estimator, BaseEstimator)
        and not (is_classifier(estimator) or is_regressor(estimator))
    ):
        raise InputError(f"the learner {type(estimator).__name__} is no classifier or regressor")
    for name, value in getattr(estimator, "get_params", dict)().items():
        last = name.rpartition("__")[2]
        if last == "n_jobs" or (last == "random_state" and value is None):
            estimator.set_params(**{name: int(last == "n_jobs")})
    return estimator


def build_teacher(recipe: Any, allow: tuple[str, ...]) -> Any:
    """The classifier or regressor of a recipe, with just the parameters that it gives."""
    return _build(recipe, ("sklearn", *allow), 0, "teacher")


def _build(recipe: Any, packages: tuple[str, ...], depth: int, role: str = "learner") -> Any:
    if depth > _MAX_NESTING:
        raise InputError(f"the {role}'s parameters nest more than {_MAX_NESTING} deep")

    def inner(item: Any) -> Any:
        return _build(item, packages, depth + 1, role)

    match recipe:
        case {"$class": str(name), **given}:
            parameters = {str(key): inner(item) for key, item in given.items()}
            output = parameters.pop("$output", None)
            estimator = _instance(_find_class(name, packages, role), parameters, role)
            return estimator.set_output(transform=output) if output else estimator
        case {"$array": items, "dtype": str(kind)}:
            return np.array(inner(items), kind)
        case {"$slice": list(items)}:
            return slice(*items)
        case {"$selector": items}:
            return make_column_selector(**inner(items))
        case {"$named": str(name)} if name in _NAMED:
            return _NAMED[name]
        case {"$tuple": list(items)}:
            return tuple(map(inner, items))
        case {"$pairs": list(pairs)}:
            return dict(map(inner, pairs))
        case dict():
            return {key: inner(item) for key, item in recipe.items()}
        case list():
            return list(map(inner, recipe))
    return recipe


def _find_class(name: str, packages: tuple[str, ...], role: str) -> Any:
    module, _, attribute = name.rpartition(".")
    package = module.partition(".")[0]
    if module and package not in packages:
        raise InputError(
            f"the {role} {name} is not from scikit-learn; pass --allow {package} "
            "to let this machine build it"
        )
    try:
        found = None if "__main__" in name else getattr(import_module(module), attribute)
    except (AttributeError, ImportError, ValueError):
        found = None
    if not (isinstance(found, type) and hasattr(found, "__sklearn_tags__")):
        built_in = "any, c45, knn, or " * (role == "learner")
        raise InputError(
            f"there is no {role} {name!r}; use {built_in}the dotted name of a model "
            "that can be imported, such as sklearn.linear_model.LogisticRegression"
        )
    return found


def _instance(kind: Any, given: dict[str, Any], role: str) -> Any:
    for name, harmless in _FILE_PARAMETERS.items():
        if given.get(name, harmless) != harmless:
            raise InputError(f"the {role}'s parameter {name!r} would use files; leave it out")
    known = inspect.signature(kind).parameters
    try:
        return kind(**given)
    except TypeError as error:
        raise InputError(f"{error}; {kind.__name__} takes {', '.join(known)}") from error
