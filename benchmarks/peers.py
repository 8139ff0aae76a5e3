"""LightGBM as the default ensemble's peer: with its defaults, and at its best for a size."""

from itertools import product
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.model_selection import train_test_split

from benchmarks.suites import Split


def default_lightgbm(split: Split, cores: int = 1) -> LGBMClassifier:
    """Without `reg_lambda` it can diverge on many classes."""
    return LGBMClassifier(reg_lambda=1, n_jobs=cores, verbose=-1).fit(split.X, split.y)


def lightgbm_size(model: LGBMClassifier) -> int:
    """The numbers in a model, counted as ateam counts its own."""

    def count(node: dict[str, Any]) -> int:
        if "leaf_value" in node:
            return 1
        named = str(node["threshold"]).count("||") + 1 if node["decision_type"] == "==" else 1
        return 1 + named + count(node["left_child"]) + count(node["right_child"])

    return sum(count(tree["tree_structure"]) for tree in model.booster_.dump_model()["tree_info"])


def best_lightgbm(split: Split, size: int) -> LGBMClassifier:
    """As many trees as fit, with the leaves and rate that do best on a quarter of the rows."""
    n_classes = len(np.unique(split.y))
    inner = Split(*train_test_split(split.X, split.y, stratify=split.y, random_state=0))
    models = [
        LGBMClassifier(
            n_estimators=rounds,
            num_leaves=leaves,
            learning_rate=rate,
            reg_lambda=3,
            n_jobs=1,
            verbose=-1,
        )
        for leaves, rate in product((3, 4, 8, 16, 31), (0.3, 0.6, 1.0))
        if (rounds := size // (3 * leaves - 2) // (1 if n_classes == 2 else n_classes))
    ]
    return max(models, key=inner.accuracy).fit(split.X, split.y)
