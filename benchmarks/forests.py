"""Our forests beside aeon's and Weka's Rotation Forest, and scikit-learn's random forest.

aeon needs an older numba, so install it apart, and name that environment's Python in AEON_PYTHON.
"""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from ateam import (
    ExtendedSpaceForestClassifier,
    FastRotationForestClassifier,
    RotationForestClassifier,
)
from benchmarks.suites import Split, geometric_mean, measure_all, timed, verdict
from benchmarks.weka import run_weka

_AEON = """
import pickle, sys, time
from aeon.classification.sklearn import RotationForestClassifier
X, X_test, y, y_test, seed = pickle.load(sys.stdin.buffer)
import numpy as np
X, X_test, y, y_test = map(np.array, (X, X_test, y, y_test))
began = time.perf_counter()
model = RotationForestClassifier(n_estimators=30, random_state=seed).fit(X, y)
print(time.perf_counter() - began, 100 * np.mean(model.predict(X_test) == y_test))
"""


def rotation_peers(split: Split, seed: int) -> dict[str, float]:
    ours = RotationForestClassifier(30, random_state=seed)
    figures = {"our fit": timed(lambda: ours.fit(split.X, split.y), 2), "ours": split.score(ours)}
    said, figures["Weka fit"] = run_weka(split, "meta.RotationForest", "-I", "30")
    figures["Weka"] = 100 * np.mean(said == split.y_test)
    if python := os.environ.get("AEON_PYTHON"):
        given = pickle.dumps([*(np.asarray(part).tolist() for part in split), seed])
        printed = subprocess.check_output([python, "-c", _AEON], input=given)
        figures["aeon fit"], figures["aeon"] = map(float, printed.split())
    return figures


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
        figures[f"{name} fit"] = timed(lambda f=forest, s=own: f.fit(s.X, s.y))
        figures[name] = own.score(forest)
    return figures


def main(folder: Path) -> None:
    table = measure_all(rotation_peers, folder, "medium")
    peers = {name: least for name, least in (("aeon", 8), ("Weka", 15)) if name in table}
    for name, least in peers.items():
        ratio = geometric_mean(table[f"{name} fit"] / table["our fit"])
        verdict(f"Rotation Forest, times faster than {name}'s", ratio, least=least)
    gap = table[list(peers)].mean().max() - table["ours"].mean()
    verdict(f"Points below the best of {', '.join(peers)}", gap, most=0.3)
    for suite in "small", "medium":
        mean = measure_all(all_forests, folder, suite).mean()
        gain = mean["fast rotation"] - mean["scikit-learn"]
        verdict(f"{suite}, Fast Rotation Forest's points above scikit-learn's", gain, least=0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
