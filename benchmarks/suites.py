"""The benchmark protocol: the suites, their splits, timing, and printing beside a target."""

import functools
import statistics
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split
from threadpoolctl import threadpool_limits

from ateam import ATeamClassifier, ATeamSelector, C45Classifier, RotationForestClassifier
from ateam.dataset import Dataset
from ateam.sampling import stratified_sample
from ateam.tables.labels import encode_labels
from ateam.tables.learning import learn_schema

SUITES = {
    "small": ["heart", "diabetes", "wbc", "acredit", "gcredit", "sonar"],
    "medium": ["pendigits", "satimage", "magic", "phoneme", "waveform", "spambase"],
    "mixed": ["adult", "hypothyroid", "splice", "soybean", "bank-marketing"],
    "business": [
        "eye-movements",
        "card-default",
        "credit-risk",
        "heloc",
        "electricity",
        "california-class",
        "lending-club",
    ],
    "large": ["shuttle", "connect-4", "sleep", "fars", "covertype-116k"],
    "hard": ["letter", "krkopt", "covertype-15k", "covertype-116k", "connect-4"],
    "long": ["adult", "bank-marketing", "connect-4", "sleep", "covertype-116k"],
    "varied": [
        "magic",
        "phoneme",
        "satimage",
        "pendigits",
        "spambase",
        "adult",
        "covertype-116k",
        "letter",
    ],
    "numeric": [
        "california",
        "cpu-act",
        "pol",
        "elevators",
        "diamonds",
        "bike",
        "miami",
        "house-sales",
    ],
}
# Columns of categories that are written as numbers, by position.
CODED = {
    "acredit": [0, 3, 4, 5, 7, 8, 10, 11],
    "krkopt": [0, 2, 4],
    "connect-4": list(range(42)),
}
_PARTS = ("paper", "more", "numeric")
_FARS_NUMERIC = ("AGE", "ALCOHOL_TEST_RESULT", "DRUG_TEST_RESULTS")
Figures = dict[str, float]


class Split(NamedTuple):
    """Training and test rows, in the order of scikit-learn's `train_test_split`."""

    X: pd.DataFrame
    X_test: pd.DataFrame
    y: np.ndarray
    y_test: np.ndarray

    @property
    def numeric(self) -> bool:
        return self.y.dtype.kind == "f"

    @property
    def n_outputs(self) -> int:
        """The scores that a model needs for a row."""
        return 1 if self.numeric or (count := len(np.unique(self.y))) == 2 else count

    def figures(self, outputs: np.ndarray) -> Figures:
        """How good some probabilities or predictions for the test rows are."""
        if self.numeric:
            return {"RMSE": root_mean_squared_error(self.y_test, outputs)}
        classes = np.unique(self.y)
        found = {
            "accuracy": 100 * np.mean(classes[outputs.argmax(axis=1)] == self.y_test),
            "log loss": log_loss(self.y_test, outputs, labels=classes),
        }
        if len(classes) == 2:
            found["AUC"] = 100 * roc_auc_score(self.y_test == classes[1], outputs[:, 1])
        return found

    def one_hot(self) -> "Split":
        """The same rows as numbers, for peers that take no text. Gaps stay."""
        X = pd.get_dummies(self.X, dtype=float)
        X_test = pd.get_dummies(self.X_test, dtype=float).reindex(columns=X.columns, fill_value=0)
        return self._replace(X=X, X_test=X_test)

    def take(self, rows: np.ndarray) -> "Split":
        """Only the given training rows."""
        return self._replace(X=self.X.iloc[rows], y=self.y[rows])

    def sample(self, size: int, seed: int) -> "Split":
        """A random sample of the training rows."""
        return self.take(np.random.default_rng(seed).permutation(len(self.y))[:size])

    def stratified(self, size: int, seed: int) -> "Split":
        """A random sample with the same share of each class."""
        labels = np.unique(self.y, return_inverse=True)[1].astype(np.int32)
        return self.take(stratified_sample(labels, size, np.random.default_rng(seed)))

    def datasets(self) -> tuple[Dataset, Dataset]:
        """The training and the test rows in ateam's numeric form."""
        (schema, values), (classes, labels) = learn_schema(self.X), encode_labels(self.y)
        train = Dataset(values, labels, schema.arity, len(classes))
        tested = np.searchsorted(classes, self.y_test).astype(np.int32)
        return train, train._replace(values=schema.encode(self.X_test), labels=tested)

    def score(self, model: Any) -> float:
        """A fitted model's accuracy on the test rows, in percent."""
        return 100 * model.score(self.X_test, self.y_test)

    def accuracy(self, model: Any) -> float:
        """Fit a model, and give its accuracy on the test rows in percent."""
        return self.score(model.fit(self.X, self.y))


def load(folder: Path, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """A public data set, with its nominal columns as categories, and names that LightGBM takes.

    NAME-exp is NAME with the exponential of its target.
    """
    if name.endswith("-exp"):
        X, y = load(folder, name.removesuffix("-exp"))
        return X, np.exp(y)
    (path,) = [path for part in _PARTS for path in (folder / part).glob(f"{name}.csv*")]
    X = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype={"class": str})
    y = X.pop("class").to_numpy(str) if "class" in X else X.pop("target").to_numpy(float)
    for position, column in enumerate(X.columns):
        coded = name == "fars" and not column.startswith(_FARS_NUMERIC)
        if coded or position in CODED.get(name, ()) or X[column].dtype.kind not in "if":
            X[column] = X[column].astype("category")
    return X.set_axis([f"x{place}" for place in range(X.shape[1])], axis=1), y


def generate(rows: int) -> Split:
    """The generated table of 20 columns: `rows` for training, and 50,000 more for testing."""
    X, y = make_classification(
        rows + 50_000, 20, n_informative=10, n_classes=3, n_clusters_per_class=3, random_state=0
    )
    frame = pd.DataFrame(X, columns=[f"x{column}" for column in range(20)])
    return Split(frame[:rows], frame[rows:], y[:rows], y[rows:])


def splits(folder: Path, name: str, repeats: int | None = None) -> Iterator[Split]:
    """A set's splits under the protocol, or only the first `repeats` repeats of them."""
    if name == "million":
        yield generate(1_000_000)
        return
    X, y = load(folder, name)
    if name in SUITES["small"]:
        folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=repeats or 10, random_state=0)
        for train, test in folds.split(X, y):
            yield Split(X.iloc[train], X.iloc[test], y[train], y[test])
        return
    seeds = 2 if name in SUITES["hard"] else 1 if name in SUITES["large"] else 5
    for seed in range(min(seeds, repeats or seeds)):
        strata = None if y.dtype.kind == "f" else y
        yield Split(*train_test_split(X, y, test_size=0.3, stratify=strata, random_state=seed))


def measure_all(
    measure: Callable[[Split, int], dict[str, float]],
    folder: Path,
    suite: str,
    repeats: int | None = None,
    jobs: int = -1,
) -> pd.DataFrame:
    """Print and return each set's mean figures. Splits run in parallel, each on one core."""
    work = [(n, i, s) for n in SUITES[suite] for i, s in enumerate(splits(folder, n, repeats))]
    task = joblib.delayed(_warmed)
    found = joblib.Parallel(jobs, max_nbytes=None)(task(measure, s, i) for _, i, s in work)
    table = pd.DataFrame(found, [name for name, _, _ in work]).groupby(level=0, sort=False).mean()
    shown = pd.concat([table, table.mean().to_frame("mean").T]).T
    print(f"\n{suite}\n{shown.to_string(float_format=lambda x: f'{x:.5g}')}", flush=True)
    return table


def _warmed(measure: Callable[..., dict[str, float]], split: Split, seed: int) -> dict[str, float]:
    _load_compiled_code()
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        return measure(split, seed)


@functools.cache
def _load_compiled_code() -> None:
    X, y = make_classification(100, 4, random_state=0)
    for model in (
        ATeamClassifier(n_folds=2, effort=0.1),
        RotationForestClassifier(1),
        C45Classifier(),
    ):
        model.fit(X, y).predict(X)
    for learner in "c45", "knn":
        ATeamSelector(5, learner=learner, effort=0.01).fit(X, y)


def timed(work: Callable[[], Any], repeats: int = 1) -> float:
    """The shortest of some runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def cpu_seconds(work: Callable[[], Any]) -> tuple[Any, float]:
    """Some work's result, and its CPU time."""
    began = time.process_time()
    return work(), time.process_time() - began


def shared_tenth(first: np.ndarray, second: np.ndarray) -> float:
    """Of the tenth of the rows with the highest risks, the percentage on which two models agree."""
    riskiest = [np.argsort(-risks)[: len(risks) // 10] for risks in (first, second)]
    return 100 * float(np.isin(*riskiest).mean())


def geometric_mean(ratios: Iterable[float]) -> float:
    """The mean of speed ratios."""
    return statistics.geometric_mean(ratios)


def verdict(what: str, measured: float, *, least: float = -np.inf, most: float = np.inf) -> None:
    """Print a figure beside its target."""
    target = f"at least {least:g}" if most == np.inf else f"at most {most:g}"
    outcome = "met" if least <= measured <= most else "MISSED"
    print(f"{what}: {measured:.4g} (target: {target}) {outcome}", flush=True)
