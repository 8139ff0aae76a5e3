"""The classical selectors beside Wilson and Martinez's table and imbalanced-learn's speed.

Our soybean and vowel hold the original test rows too, so they are larger than the published ones.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.under_sampling import CondensedNearestNeighbour, EditedNearestNeighbours
from sklearn.datasets import load_iris, load_wine
from sklearn.model_selection import RepeatedKFold
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from ateam import CNNSelector, ENNSelector
from ateam.dataset import Dataset
from ateam.neighbours.hvdm import fit_hvdm
from ateam.neighbours.voting import knn_predict
from ateam.published.selectors import SELECTORS
from ateam.tables.labels import encode_labels
from ateam.tables.learning import learn_schema
from benchmarks.suites import SUITES, geometric_mean, load, splits, verdict
from benchmarks.timing import timed_fit

PUBLISHED_NAMES = {
    "acredit": "Australian",
    "wbc": "Breast Cancer(WI)",
    "credit-a": "Crx",
    "glass": "Glass",
    "heart": "Heart",
    "ionosphere": "Ionosphere",
    "diabetes": "Pima Diabetes",
    "sonar": "Sonar",
    "soybean": "Soybean (Large)",
    "vehicle": "Vehicle",
    "vote": "Voting",
    "vowel": "Vowel",
}


def shared_sets(folder: Path) -> Iterator[tuple[str, Dataset]]:
    tables = {title: load(folder, name) for name, title in PUBLISHED_NAMES.items()}
    tables |= {"Iris": load_iris(return_X_y=True), "Wine": load_wine(return_X_y=True)}
    for title, (X, y) in tables.items():
        (schema, values), (classes, labels) = learn_schema(X), encode_labels(y)
        yield title, Dataset(values, labels, schema.arity, len(classes))


def cross_validate(method: str, dataset: Dataset) -> np.ndarray:
    """The accuracy of 3-NN on the kept rows, and the share kept, in percent."""
    folds = RepeatedKFold(n_splits=10, n_repeats=3, random_state=0).split(dataset.values)
    scores = []
    for seed, parts in enumerate(folds):
        train, test = map(dataset.take, parts)
        kept = SELECTORS[method](train, seed)
        predicted = knn_predict(train.take(kept), test.values, 3, fit_hvdm(train))
        scores.append([np.mean(predicted == test.labels), len(kept) / len(train.labels)])
    return 100 * np.mean(scores, axis=0)


def against_the_table(folder: Path) -> None:
    path = folder / "published" / "wilson_martinez_2000_table1.csv"
    published = pd.read_csv(path, index_col=["method", "dataset"])
    sets = dict(shared_sets(folder))
    for method in SELECTORS:
        table = pd.DataFrame(
            [[*cross_validate(method, sets[t]), *published.loc[method.upper(), t]] for t in sets],
            index=list(sets),
            columns=["accuracy", "kept", "published accuracy", "published kept"],
        )
        table.loc["mean"] = mean = table.mean()
        print(f"\n{method}\n{table.round(1).to_string()}")
        for measure, most in (("accuracy", 2), ("kept", 4)):
            gap = abs(mean[measure] - mean[f"published {measure}"])
            verdict(f"{method}, {measure}, points from the published mean", gap, most=most)


def against_imbalanced_learn(folder: Path) -> None:
    """Both sides reduce every class of the standardised table, on one core."""
    enn = EditedNearestNeighbours(sampling_strategy="all", kind_sel="mode")
    cnn = CondensedNearestNeighbour(sampling_strategy="all", random_state=0)
    for name, ours, peer, repeats, least in [
        ("enn", ENNSelector(random_state=0), enn, 3, 2),
        ("cnn", CNNSelector(random_state=0), cnn, 1, 20),
    ]:
        ratios = []
        for title in SUITES["medium"]:
            split = next(splits(folder, title))
            X, y = scale(split.X), encode_labels(split.y)[1]
            our_time = timed_fit(ours.fit_resample, X, y, repeats)
            peer_time = timed_fit(peer.fit_resample, X, y, repeats)
            print(f"{name}, {title}: {our_time:.3f} s, imbalanced-learn {peer_time:.3f} s")
            ratios.append(peer_time / our_time)
        verdict(f"{name}, times faster than imbalanced-learn", geometric_mean(ratios), least=least)


if __name__ == "__main__":
    with threadpool_limits(1):
        against_the_table(Path(sys.argv[1]))
        against_imbalanced_learn(Path(sys.argv[1]))
