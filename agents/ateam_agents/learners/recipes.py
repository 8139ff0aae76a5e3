"""A scikit-learn classifier as plain data: the name of its class, and its parameters.

Nothing is unpickled, and only estimators from the allowed packages are ever built.
"""

import inspect
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from ateam.errors import InputError

_MAX_NESTING = 20
# Parameters that make an estimator read or write files.
_FILE_PARAMETERS = {"memory": None, "input": "content"}


def write_recipe(value: Any) -> Any:
    """An estimator, or one of its parameters, as JSON data."""
    match value:
        case None | bool() | int() | float() | str():
            return value
        case np.generic() | np.ndarray():
            return write_recipe(value.tolist())
        case list():
            return [write_recipe(item) for item in value]
        case tuple():
            return {"$tuple": [write_recipe(item) for item in value]}
        case dict():
            return {"$pairs": [write_recipe(list(pair)) for pair in value.items()]}
        case BaseEstimator():
            parameters = value.get_params(deep=False)
            defaults = inspect.signature(type(value)).parameters
            changed = {
                name: write_recipe(item)
                for name, item in parameters.items()
                if name not in defaults or item is not defaults[name].default
            }
            return {"$class": f"{type(value).__module__}.{type(value).__name__}", **changed}
    raise InputError(
        f"the learner has a {type(value).__name__} among its parameters, which cannot travel to "
        "agents; use numbers, text, lists and other estimators"
    )


def packages_in(recipe: Any) -> set[str]:
    """The packages from which a recipe builds."""
    if isinstance(recipe, dict):
        own = {recipe["$class"].partition(".")[0]} if "$class" in recipe else set()
        return own | packages_in(list(recipe.values()))
    return set().union(*map(packages_in, recipe)) if isinstance(recipe, list) else set()


def build_classifier(recipe: Any, allow: tuple[str, ...] = ()) -> Any:
    """The classifier of a recipe, seeded so that the same rows always give the same model."""
    estimator = _build(recipe, ("sklearn", *allow), 0)
    if not (isinstance(estimator, BaseEstimator) and is_classifier(estimator)):
        raise InputError(f"the learner {type(estimator).__name__} is not a classifier")
    return estimator


def _build(recipe: Any, packages: tuple[str, ...], depth: int) -> Any:
    if depth > _MAX_NESTING:
        raise InputError(f"the learner's parameters nest more than {_MAX_NESTING} deep")

    def inner(item: Any) -> Any:
        return _build(item, packages, depth + 1)

    match recipe:
        case {"$class": str(name), **given}:
            parameters = {str(key): inner(item) for key, item in given.items()}
            return _instance(_find_class(name, packages), parameters)
        case {"$tuple": list(items)}:
            return tuple(map(inner, items))
        case {"$pairs": list(pairs)}:
            return dict(map(inner, pairs))
        case dict():
            return {key: inner(item) for key, item in recipe.items()}
        case list():
            return list(map(inner, recipe))
    return recipe


def _find_class(name: str, packages: tuple[str, ...]) -> Any:
    module, _, attribute = name.rpartition(".")
    package = module.partition(".")[0]
    if module and package not in packages:
        raise InputError(
            f"the learner {name} is not from scikit-learn; pass --allow {package} "
            "to let this machine build it"
        )
    try:
        found = None if "__main__" in name else getattr(import_module(module), attribute)
    except (AttributeError, ImportError, ValueError):
        found = None
    if not (isinstance(found, type) and issubclass(found, BaseEstimator)):
        raise InputError(
            f"there is no learner {name!r}; use c45, knn, or the dotted name of a classifier "
            "that can be imported, such as sklearn.svm.SVC"
        )
    return found


def _instance(kind: Any, given: dict[str, Any]) -> Any:
    for name, harmless in _FILE_PARAMETERS.items():
        if given.get(name, harmless) != harmless:
            raise InputError(f"the learner's parameter {name!r} would use files; leave it out")
    known = inspect.signature(kind).parameters
    if "random_state" in known and given.get("random_state") is None:
        given["random_state"] = 0
    try:
        return kind(**given)
    except TypeError as error:
        raise InputError(f"{error}; {kind.__name__} takes {', '.join(known)}") from error
