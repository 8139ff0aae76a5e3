"""Our forests beside aeon's and Weka's Rotation Forest, and scikit-learn's random forest.

aeon needs an older numba, so install it apart, and name that environment's Python in AEON_PYTHON.
A count after the data folder runs only the comparison with aeon, on that many splits of each set.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from ateam import (
    ExtendedSpaceForestClassifier,
    FastRotationForestClassifier,
    RotationForestClassifier,
)
from benchmarks.suites import Split, geometric_mean, measure_all, verdict
from benchmarks.timing import fit_apart, timed_fit
from benchmarks.weka import run_weka

_REPEATS = 2
_OURS = {"rotation": RotationForestClassifier, "fast rotation": FastRotationForestClassifier}


def rotation_peers(split: Split, seed: int) -> dict[str, float]:
    figures = {}
    for name, kind in _OURS.items():
        ours = kind(30, random_state=seed)
        figures[f"{name} fit"] = timed_fit(ours.fit, split.X, split.y, _REPEATS)
        figures[name] = split.score(ours)
    if python := os.environ.get("AEON_PYTHON"):
        tables = (np.asarray(part).tolist() for part in (split.X, split.y, split.X_test))
        job = {"n_estimators": 30, "random_state": seed}, *tables
        name = "aeon.classification.sklearn.RotationForestClassifier"
        ((figures["aeon fit"], said),) = fit_apart(name, [job], _REPEATS, python)
        figures["aeon"] = 100 * np.mean(said == split.y_test)
    return figures


def with_weka(split: Split, seed: int) -> dict[str, float]:
    said, seconds = run_weka(split, "meta.RotationForest", "-I", "30", fits=_REPEATS)
    weka = {"Weka fit": seconds, "Weka": 100 * np.mean(said == split.y_test)}
    return rotation_peers(split, seed) | weka


def all_forests(split: Split, seed: int) -> dict[str, float]:
    forests = {
        "fast rotation": FastRotationForestClassifier(),
        "rotation": RotationForestClassifier(),
        "fast random": FastRotationForestClassifier(rotate=False),
        "extended space": ExtendedSpaceForestClassifier(),
        "scikit-learn": RandomForestClassifier(),
    }
    figures = {}
    for name, forest in forests.items():
        own = split.one_hot() if name == "scikit-learn" else split
        forest.set_params(random_state=seed)
        figures[f"{name} fit"] = timed_fit(forest.fit, own.X, own.y, 1)
        figures[name] = own.score(forest)
    return figures


def against_peers(table: pd.DataFrame) -> None:
    for peer in table.columns.intersection(["aeon", "Weka"]):
        for name in _OURS:
            ratio = geometric_mean(table[f"{peer} fit"] / table[f"{name} fit"])
            verdict(f"{name}, times faster than {peer}'s Rotation Forest", ratio, least=20)
            verdict(f"{name}, points below it", (table[peer] - table[name]).mean(), most=0.2)


def main(folder: Path, aeon_repeats: str | None = None) -> None:
    if aeon_repeats:
        against_peers(measure_all(rotation_peers, folder, "medium", int(aeon_repeats), jobs=1))
        return
    against_peers(measure_all(with_weka, folder, "medium"))
    for suite in "small", "medium":
        mean = measure_all(all_forests, folder, suite).mean()
        gain = mean["fast rotation"] - mean["scikit-learn"]
        verdict(f"{suite}, Fast Rotation Forest's points above scikit-learn's", gain, least=0)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
