"""The methods that can be compared. Each is fitted on training rows, and never sees a test row."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)

from ateam.dataset import Dataset, Floats, Rows
from ateam.ensembles.diversity import tree_verdicts
from ateam.ensembles.interface import TreeEnsemble
from ateam.errors import InputError
from ateam.estimators.c45 import C45Classifier
from ateam.published.forests.designs import DESIGNS, Design
from ateam.published.forests.growing import grow_forest, grow_ranked_forest
from ateam.published.selectors import SELECTORS
from ateam.published.voting.ensemble import Ensemble
from ateam.sampling import stratified_sample
from ateam.text import quoted
from ateam_agents.learners import learner_names, make_learner, recipe_of
from ateam_agents.learners.recipes import build_learner
from ateam_launch.coordinator.search import Deployment, search
from ateam_launch.plans import Training, make_plan
from ateam_launch.scoring.boosted import BoostedBaseline
from ateam_launch.settings import PRESETS, Settings

_FOREST_TREES = 100
_RIVAL_TREES = 10  # as many as the stacking paper's largest ensemble
_MOST_INDICATORS = 64  # scikit-learn's forest takes a column of more categories as numbers


class Fitted(NamedTuple):
    outputs: Callable[[Floats], Floats]  # class probabilities, or one column of predictions
    kept: int  # distinct training rows
    nodes: int | None = None
    verdicts: Callable[[Floats], Rows] | None = None  # of each tree
    ranked: Callable[[], Ensemble] | None = None  # the trees in the order of forward search
    size: int | None = None
    probabilities: bool = True  # False if `outputs` only marks the predicted class
    setup_seconds: float = 0.0  # spent on something other than this method


FitFunction = Callable[[Training, Settings], Fitted]


def _of_ensemble(ensemble: TreeEnsemble, kept: int) -> Fitted:
    # The default ensemble's trees correct one another, and none is a classifier alone.
    voters = not ensemble.boosted and ensemble.n_trees > 1
    verdicts = partial(tree_verdicts, ensemble) if voters else None
    return Fitted(ensemble.outputs, kept, ensemble.n_nodes, verdicts, size=ensemble.size)


def _preset(name: str, prune: bool, random: bool, training: Training, settings: Settings) -> Fitted:
    """With `random`, the search only fixes how many random rows each tree gets."""
    began = time.perf_counter()
    plan = make_plan(training, replace(settings, preset=name, prune=prune))
    fit, setup = plan.finish(search(plan, Deployment())), 0.0
    if random:
        setup, fit = time.perf_counter() - began, plan.on_random_sample(fit)
    assert fit.ensemble
    return _of_ensemble(fit.ensemble, len(fit.rows))._replace(setup_seconds=setup)


def _boosted(training: Training, settings: Settings) -> Fitted:
    data = training.data
    model = BoostedBaseline(
        data, np.ones(len(data.labels)), 100, settings.seed % 2**32, settings.metric == "mae"
    )
    return Fitted(model.outputs, len(data.labels), model.n_nodes, size=model.size)


def _forest(design: Design, prune: bool, training: Training, settings: Settings) -> Fitted:
    data = training.data
    job = data, design, _FOREST_TREES, settings.seed, 1
    if prune:
        whole, ranking = grow_ranked_forest(*job)
        fitted = _of_ensemble(whole.subset(ranking.best()), len(data.labels))
        return fitted._replace(ranked=lambda: whole.subset(ranking.order))
    forest = grow_forest(*job)
    fitted = _of_ensemble(forest.ensemble, len(data.labels))
    if not design.bootstrap:
        return fitted
    return fitted._replace(ranked=lambda: forest.ensemble.subset(forest.rank(data).order))


def _on_rows(chooser: str, learner: str, training: Training, settings: Settings) -> Fitted:
    """A learner on the rows of a selector, of `reduce` or of a random sample, or on all rows."""
    # `check_method` has seen to it that the user allows the package.
    data, recipe, allow = training.data, recipe_of(learner), (learner.partition(".")[0],)
    if chooser == "reduce":
        plan = make_plan(training, replace(settings, task="reduce", learner=recipe), allow)
        chosen = data.take(plan.finish(search(plan, Deployment(allow=allow))).rows)
    elif chooser == "random":
        size = settings.rows_to_keep(len(data.labels), 1)
        rng, even = np.random.default_rng(settings.seed), settings.metric == "balanced"
        chosen = data.take(stratified_sample(data.labels, size, rng, even))
    else:
        chosen = data.take(SELECTORS[chooser](data, settings.seed)) if chooser else data
    judge = make_learner(recipe, training, allow)
    if model := judge.model(chosen):
        return _of_ensemble(model, len(chosen.labels))
    predict = partial((judge if chooser == "reduce" else judge.as_published()).predict, chosen)
    if data.targets is not None:
        return Fitted(lambda values: predict(values)[:, None], len(chosen.labels))
    marks = np.eye(data.n_classes)
    return Fitted(lambda values: marks[predict(values)], len(chosen.labels), probabilities=False)


def _scikit(name: str, training: Training, settings: Settings) -> Fitted:
    data, tree = training.data, C45Classifier()
    if data.targets is not None:
        return _regression_forest(data, settings.seed % 2**32)
    model: Any = {
        "bagging": BaggingClassifier(tree, _RIVAL_TREES, max_samples=0.5),
        "subspace": BaggingClassifier(tree, _RIVAL_TREES, max_features=0.5, bootstrap=False),
        "adaboost": AdaBoostClassifier(tree, n_estimators=_RIVAL_TREES),
        "random-forest": RandomForestClassifier(_FOREST_TREES),
    }[name].set_params(random_state=settings.seed % 2**32)
    encode = partial(_indicators if name == "random-forest" else _cells, data)
    model.fit(encode(data.values), data.labels)
    trees = model.estimators_

    def probabilities(values: Floats) -> Floats:
        found = np.zeros((len(values), data.n_classes))
        found[:, model.classes_] = model.predict_proba(encode(values))
        return found

    def verdicts(values: Floats) -> Rows:
        X, columns = encode(values), getattr(model, "estimators_features_", None)
        views = (X[:, own] for own in columns) if columns else [X] * len(trees)
        predicted = np.array([tree.predict(own) for tree, own in zip(trees, views, strict=True)])
        # Only AdaBoost gives its trees the labels themselves, and not their places.
        return predicted if name == "adaboost" else model.classes_[predicted.astype(int)]

    nodes = sum(t.tree_.node_count if name == "random-forest" else t.n_nodes_ for t in trees)
    size = sum(_tree_size(t.tree_) if name == "random-forest" else t.size_ for t in trees)
    return Fitted(
        probabilities, len(data.labels), nodes, verdicts if len(trees) > 1 else None, size=size
    )


def _regression_forest(data: Dataset, seed: int) -> Fitted:
    model = RandomForestRegressor(_FOREST_TREES, random_state=seed)
    trees = [tree.tree_ for tree in model.fit(_indicators(data, data.values), data.targets)]
    return Fitted(
        lambda values: model.predict(_indicators(data, values))[:, None],
        len(data.labels),
        sum(tree.node_count for tree in trees),
        size=sum(map(_tree_size, trees)),
    )


def _tree_size(tree: Any) -> int:
    """Of a scikit-learn tree: 2 for each split, and 1 for each vote that is not 0."""
    leaves = tree.children_left < 0
    return int(2 * np.count_nonzero(~leaves) + np.count_nonzero(tree.value[leaves]))


def _cells(data: Dataset, values: Floats) -> np.ndarray:
    """Categories as text and gaps as None, which survive a meta-estimator's choice of columns."""
    if not data.arity.any() and not np.isnan(values).any():
        return values
    cells = values.astype(object)
    for column in np.flatnonzero(data.arity):
        names = np.array([f"c{code}" for code in range(data.arity[column] + 1)], object)
        cells[:, column] = names[np.nan_to_num(values[:, column]).astype(int)]
    cells[np.isnan(values)] = None
    return cells


def _indicators(data: Dataset, values: Floats) -> Floats:
    pairs = zip(values.T[:, :, None], data.arity, strict=True)
    return np.hstack([x == np.arange(n) if 2 < n <= _MOST_INDICATORS else x for x, n in pairs])


_CHOOSERS = (*SELECTORS, "reduce", "random")
_FOR_NUMBERS = {"default", "prune", "random", "reduce", "any", "random-forest", "boosted-trees"}
_ENDINGS = {"": False, "+prune": True}


def all_methods() -> dict[str, FitFunction]:
    learners, endings = learner_names(), _ENDINGS.items()
    return {
        **{
            start + name + end: partial(_preset, name, prune, bool(start))
            for start in ("", "random+")
            for name in PRESETS
            for end, prune in endings
        },
        **{name: partial(_on_rows, name, "c45") for name in _CHOOSERS},
        **{f"{name}+{x}": partial(_on_rows, name, x) for name in _CHOOSERS for x in learners},
        **{name: partial(_on_rows, "", name) for name in learners},
        **{n: partial(_scikit, n) for n in ("bagging", "adaboost", "subspace", "random-forest")},
        "boosted-trees": _boosted,
        **{n + e: partial(_forest, d, prune) for n, d in DESIGNS.items() for e, prune in endings},
    }


def find_method(name: str) -> FitFunction:
    """One of `all_methods`, or a classifier's dotted name, alone or after a chooser of rows."""
    chooser, _, learner = name.rpartition("+")
    return partial(_on_rows, chooser, learner) if "." in learner else all_methods()[name]


def check_method(name: str, allow: tuple[str, ...] = ()) -> None:
    chooser, _, learner = name.rpartition("+")
    if "." in learner and chooser in ("", *_CHOOSERS):
        build_learner(recipe_of(learner), allow)
    elif name not in all_methods():
        raise InputError(
            f"there is no method {quoted(name)}; choose from "
            f"{', '.join(known for known in all_methods() if '+' not in known)}. A selector, "
            "reduce and random may end in +LEARNER, such as +sklearn.svm.SVC, random in "
            "+PRESET, and a preset and our forests in +prune"
        )


def check_numeric(name: str) -> None:
    """Refuse a method that is for classes."""
    steps = {step for step in name.split("+") if "." not in step}
    if name == "reduce" or not steps <= _FOR_NUMBERS:
        raise InputError(
            f"the method {quoted(name)} is for classes, and a target is numeric; choose from "
            "default, random, reduce+any, random+any, random-forest, boosted-trees and a "
            "regressor's dotted name"
        )


def is_preset(name: str) -> bool:
    return name.partition("+")[0] in PRESETS


def has_folds(name: str) -> bool:
    """Whether a method has stacking folds to sweep."""
    return PRESETS.get(name.partition("+")[0], {}).get("folds", 1) > 1
