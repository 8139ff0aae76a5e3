"""C4.5 beside Weka's J48 and scikit-learn's entropy tree."""

import sys
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from ateam import C45Classifier
from benchmarks.suites import SUITES, geometric_mean, splits, verdict
from benchmarks.timing import timed_fit
from benchmarks.weka import run_weka


def main(folder: Path) -> None:
    agreements, against_weka, against_scikit = [], [], []
    for name in SUITES["small"] + SUITES["medium"] + SUITES["mixed"]:
        split, ours = next(splits(folder, name)), C45Classifier()
        said, weka_time = run_weka(split, "trees.J48", fits=5)
        our_time = timed_fit(ours.fit, split.X, split.y, 5)
        agreements.append(100 * np.mean(ours.predict(split.X_test) == said))
        print(f"{name}: {agreements[-1]:.2f}% agree; {our_time:.4f} s, J48 {weka_time:.4f} s")
        if name in SUITES["medium"]:
            peer = DecisionTreeClassifier(criterion="entropy")
            against_scikit.append(timed_fit(peer.fit, split.X, split.y, 5) / our_time)
            against_weka.append(weka_time / our_time)
    verdict("Agreement with J48 on the worst set, %", min(agreements), least=99)
    verdict("Times faster than J48", geometric_mean(against_weka), least=10)
    verdict("Times faster than scikit-learn", geometric_mean(against_scikit), least=3)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
