"""The default model's peers: with their defaults, and at their best for a size in numbers."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.fitting import outputs_of
from benchmarks.harness import Contender, Harness
from benchmarks.suites import Figures, Split


def lightgbm(split: Split, **settings: Any) -> Any:
    """Not yet fitted. Without `reg_lambda` it can diverge on many classes."""
    kind = LGBMRegressor if split.numeric else LGBMClassifier
    return kind(**{"reg_lambda": 1, "n_jobs": 1, "verbose": -1} | settings)


def default_lightgbm(split: Split, cores: int = 1) -> Any:
    return lightgbm(split, n_jobs=cores).fit(split.X, split.y)


def lightgbm_size(model: Any) -> int:
    """The numbers in a model, counted as ateam counts its own."""

    def count(node: dict[str, Any]) -> int:
        if "leaf_value" in node:
            return 1
        named = str(node["threshold"]).count("||") + 1 if node["decision_type"] == "==" else 1
        return 1 + named + count(node["left_child"]) + count(node["right_child"])

    return sum(count(tree["tree_structure"]) for tree in model.booster_.dump_model()["tree_info"])


def best_lightgbm(split: Split, size: int) -> Any:
    """As many trees as fit."""
    models = [
        lightgbm(split, n_estimators=rounds, num_leaves=leaves, learning_rate=rate, reg_lambda=3)
        for leaves, rate in product((3, 4, 8, 16, 31), (0.3, 0.6, 1.0))
        if (rounds := size // (3 * leaves - 2) // split.n_outputs)
    ]
    return _best(split, models)


def best_network(split: Split, size: int) -> Any:
    """As wide as fits, in one hidden layer or two equal ones. The split must be one-hot."""

    def network(depth: int, alpha: float) -> Any:
        widths = np.arange(1, size)
        taken = widths * (split.X.shape[1] + 1 + (depth - 1) * (widths + 1))
        width = widths[taken + split.n_outputs * (widths + 1) <= size].max()
        kind = MLPRegressor if split.numeric else MLPClassifier
        layers = {"hidden_layer_sizes": (width,) * depth, "activation": "tanh"}
        net = kind(**layers, solver="lbfgs", alpha=alpha, random_state=0)
        whole = make_pipeline(SimpleImputer(), StandardScaler(), net)
        if split.numeric:
            return TransformedTargetRegressor(whole, transformer=StandardScaler())
        return whole

    return _best(split, [network(*own) for own in product((1, 2), (0.1, 3))])


def _best(split: Split, models: list[Any]) -> Any:
    """The model that does best on a quarter of the training rows, fitted on all of them."""
    strata = None if split.numeric else split.y
    inner = Split(*train_test_split(split.X, split.y, stratify=strata, random_state=0))
    return max(models, key=inner.accuracy).fit(split.X, split.y)


def catboost_outputs(split: Split, seed: int) -> np.ndarray:
    """It takes no gap in a column of categories, so a gap is one more category."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    nominal = split.X.select_dtypes("category").columns.tolist()
    X, X_test = (
        own.assign(**{name: own[name].cat.codes for name in nominal})
        for own in (split.X, split.X_test)
    )
    kind = CatBoostRegressor if split.numeric else CatBoostClassifier
    quiet = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    return outputs_of(kind(cat_features=nominal, random_seed=seed, **quiet).fit(X, split.y), X_test)


def _measure_lightgbm(fit: Callable[..., Any], split: Split, **settings: Any) -> Figures:
    model = fit(split, **settings)
    return split.figures(outputs_of(model, split.X_test)) | {"size": lightgbm_size(model)}


def _measure_network(split: Split, seed: int, size: int) -> Figures:
    plain = split.one_hot()
    return split.figures(outputs_of(best_network(plain, size), plain.X_test))


LIGHTGBM = Contender("LightGBM", lambda split, _: _measure_lightgbm(default_lightgbm, split))


def with_defaults(harness: Harness) -> dict[str, Contender | None]:
    catboost = harness.peer("CatBoost", lambda s, seed: s.figures(catboost_outputs(s, seed)))
    return {"LightGBM": LIGHTGBM, "CatBoost": catboost}


def at_size(harness: Harness, size: int) -> dict[str, Contender | None]:
    def best(split: Split, seed: int, size: int) -> Figures:
        return _measure_lightgbm(best_lightgbm, split, size=size)

    return {
        "LightGBM's best": harness.peer("LightGBM-best", best, size=size),
        "network": harness.peer("network", _measure_network, size=size),
    }
