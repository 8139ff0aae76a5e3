"""Importances beside permutation: python -m benchmarks.importances DATA_FOLDER [SEEDS]"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.inspection import permutation_importance

from ateam import ATeamClassifier
from benchmarks.suites import Split, measure_all, verdict

SCORERS = {"log loss": "neg_log_loss", "AUC": "roc_auc_ovr", "accuracy": "accuracy"}


def measure(split: Split, seed: int) -> dict[str, float]:
    """Rank correlations, and then the importance of an added column of 200 random categories."""
    model, rng = ATeamClassifier(random_state=seed), np.random.default_rng(seed)
    model.fit(split.X, split.y)
    drops = permutation_importance(
        model, split.X_test, split.y_test, scoring=SCORERS, random_state=seed
    )
    found = {
        name: spearmanr(model.feature_importances_, drop.importances_mean.round(12)).statistic
        for name, drop in drops.items()
    }
    noisy = split.X.assign(noise=pd.Categorical(rng.integers(200, size=len(split.y))))
    return found | {"noise": model.fit(noisy, split.y).feature_importances_[-1]}


def main() -> None:
    table = measure_all(measure, Path(sys.argv[1]), "mixed", *map(int, sys.argv[2:3]))
    for name in SCORERS:
        verdict(f"Spearman with the drop in {name}", table[name].mean(), least=0.8)
    verdict("Importance of random categories, at worst", table["noise"].max(), most=0.01)


if __name__ == "__main__":
    main()
