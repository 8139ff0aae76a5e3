"""Rows for any learner and for a named one: `python -m benchmarks.any_learner DATA [PART ...]`.

The parts `times`, `million` and `agents` measure time, and need two quiet cores.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from ateam import ATeamSelector
from ateam.reduction.growth import grow_rows
from ateam.reduction.lesson import prepare_lesson
from ateam.sampling import stratified_sample
from ateam_launch.coordinator.search import search
from ateam_launch.plans import Training, make_plan
from ateam_launch.settings import Settings
from benchmarks.row_peers import PEERS
from benchmarks.suites import SUITES, Split, generate, measure_all, splits, timed, verdict

KEEP = 500
JUDGES = {
    "forest": RandomForestClassifier(random_state=0),
    "LightGBM": LGBMClassifier(verbose=-1, n_jobs=1),
    "logistic": LogisticRegression(),
    "SVC": SVC(),
    "5-NN": KNeighborsClassifier(),
    "MLP": MLPClassifier(random_state=0),
}
_MOST_TEST_ROWS = 10_000  # for the six judges
_AGENTS_EFFORT = 12


def standardised(split: Split) -> Split:
    """Standardised numbers and one-hot categories, as all judges but LightGBM get them."""
    coded, numeric = split.one_hot(), split.X.select_dtypes("number").columns
    centre, spread = split.X[numeric].mean(), split.X[numeric].std().replace(0, 1)
    X, X_test = (part.assign(**((part[numeric] - centre) / spread).fillna(0)) for part in coded[:2])
    return coded._replace(X=X, X_test=X_test)


class Jury:
    """Scores choices of one split's training rows."""

    def __init__(self, split: Split, names: tuple[str, ...] = tuple(JUDGES)) -> None:
        tests = slice(_MOST_TEST_ROWS)
        plain = [f"x{at}" for at in range(split.X.shape[1])]  # LightGBM refuses some names.
        X, X_test = (part.set_axis(plain, axis=1) for part in split[:2])
        self.native = Split(X, X_test[tests], split.y, split.y_test[tests])
        self.coded, self.names = standardised(self.native), names
        self.labels = np.unique(split.y, return_inverse=True)[1].astype(np.int32)

    def view(self, name: str) -> Split:
        return self.native if name == "LightGBM" else self.coded

    def scores(self, rows: np.ndarray) -> pd.Series:
        return pd.Series(
            {n: self.view(n).take(rows).accuracy(clone(JUDGES[n])) for n in self.names}
        )

    def draws(self, size: int) -> list[np.ndarray]:
        return [stratified_sample(self.labels, size, np.random.default_rng(d)) for d in range(3)]

    def at_random(self, size: int) -> pd.Series:
        return pd.concat(map(self.scores, self.draws(size)), axis=1).mean(axis=1)


def chosen(split: Split, keep: int, seed: int, **options: Any) -> np.ndarray:
    return ATeamSelector(keep, random_state=seed, **options).fit(split.X, split.y).sample_indices_


def _few(split: Split, seed: int) -> dict[str, float]:
    jury = Jury(split)
    random = jury.at_random(KEEP)
    gains = jury.scores(chosen(split, KEEP, seed, n_agents=0)) - random
    return {**gains, "any": gains.mean(), "1,500 random": (jury.at_random(1500) - random).mean()}


def few(folder: Path) -> None:
    """Points above 500 random rows."""
    table = measure_all(_few, folder, "varied", 2)
    verdict("500 rows, points", table["any"].mean(), least=table["1,500 random"].mean())
    verdict("the worst judge and set", table[list(JUDGES)].min(axis=None), least=-1)


def _peers(split: Split, seed: int) -> dict[str, float]:
    jury, data = Jury(split), split.datasets()[0]
    features = jury.coded.X.to_numpy()
    found = {name: peer(features, jury.labels, KEEP, seed) for name, peer in PEERS.items()}
    plan = make_plan(Training(data), Settings("reduce", KEEP, seed, learner="any"))
    outcome = search(plan)
    found |= {"any": plan.finish(outcome).rows, "first rows": plan.finish(outcome, False).rows}
    # Growth by the trees alone needs no panel. These rounds take about as long as the search.
    rng = np.random.default_rng(seed)
    lesson = prepare_lesson(Training(data), np.ones(len(data.labels)), KEEP, rng)
    found["growth"] = lesson.rows[grow_rows(lesson, KEEP, 100, rng, by_panel=0)]
    return {name: jury.scores(rows).mean() for name, rows in found.items()}


def peers(folder: Path) -> None:
    """The six judges' mean accuracy on the rows of each method."""
    means = measure_all(_peers, folder, "varied", 1).mean()
    for name in PEERS:
        verdict(f"points above {name}", means["any"] - means[name], least=0)
    for name in "growth", "first rows":
        verdict(f"points that the agents add to {name}", means["any"] - means[name], least=0.3)


def _named(split: Split, seed: int) -> dict[str, float]:
    figures = {}
    for name in "LightGBM", "forest":
        jury = Jury(split, (name,))
        view, began = jury.view(name), time.process_time()
        rows = chosen(view, KEEP, seed, learner=JUDGES[name], n_agents=0)
        seconds, began = time.process_time() - began, time.process_time()
        tested = view.X.sample(5000, replace=True, random_state=0)
        for some in map(view.take, jury.draws(KEEP)):
            clone(JUDGES[name]).fit(some.X, some.y).predict(tested)
        figures[f"{name} rounds"] = 3 * seconds / (time.process_time() - began)
        figures[name] = (jury.scores(rows) - jury.at_random(2000)).mean()
    return figures


def named(folder: Path) -> None:
    """Points above 2,000 random rows, and the time on one core in rounds of fit and predict."""
    table = measure_all(_named, folder, "varied", 1)
    for name in "LightGBM", "forest":
        verdict(f"{name}, points above 2,000 random", table[name].mean(), least=0)
        verdict(f"{name}, most rounds", table[f"{name} rounds"].max(), most=500)


def _boosted(split: Split) -> pd.Series:
    model = clone(JUDGES["LightGBM"]).fit(split.X, split.y)
    shares, truth = model.predict_proba(split.X_test), split.y_test[:, None] == model.classes_
    return pd.Series(
        {
            "accuracy": 100 * np.mean(model.classes_[shares.argmax(axis=1)] == split.y_test),
            "log loss": log_loss(truth, shares),
            "AUC": 100 * roc_auc_score(truth, shares),
        }
    )


def _tenth(split: Split, seed: int) -> dict[str, float]:
    rows = len(split.y)
    ours = _boosted(split.take(chosen(split, rows // 10, seed, n_agents=0)))
    draws = (_boosted(split.take(some)) for some in Jury(split).draws(3 * rows // 10))
    differences = ours - pd.concat(draws, axis=1).mean(axis=1)
    return {**differences, "accuracy": ours["accuracy"] - _boosted(split)["accuracy"]}


def tenth(folder: Path) -> None:
    """LightGBM on a tenth: accuracy less that on all rows, the others less a random 30%."""
    means = measure_all(_tenth, folder, "long", 2).mean()
    verdict("a tenth, accuracy beside all rows", means["accuracy"], least=-0.2)
    verdict("a tenth, log loss beside a random 30%", means["log loss"], most=0)
    verdict("a tenth, AUC beside a random 30%", means["AUC"], least=0)


def times(folder: Path) -> None:
    """A warm `fit_resample`, over 3 times the forest's fit or 5 s, whichever is more."""
    for keep in 100, 2001:
        chosen(generate(3000), keep, 0)
    for name in dict.fromkeys(SUITES["varied"] + SUITES["long"]):
        split = next(splits(folder, name, 1))
        coded, forest = standardised(split), RandomForestClassifier(n_jobs=2)
        limit = max(5, 3 * timed(lambda c=coded, f=forest: f.fit(c.X, c.y)))
        for suite, keep in ("varied", KEEP), ("long", len(split.y) // 10):
            if name in SUITES[suite]:
                seconds = timed(lambda s=split, k=keep: chosen(s, k, 0))
                verdict(f"{name}, {keep:,} rows in {seconds:.1f} s", seconds / limit, most=0.5)


def million(folder: Path) -> None:
    """The forest's time is that of its first four trees, times 25. Memory is this process's."""
    chosen(generate(3000), 2001, 0)
    split, began = generate(1_000_000), time.perf_counter()
    rows = chosen(split, 100_000, 0, n_agents=0)
    seconds = time.perf_counter() - began
    verdict("peak GB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, most=3)
    forest = 25 * timed(lambda: RandomForestClassifier(4, n_jobs=2).fit(split.X, split.y))
    verdict(f"{seconds:.0f} s, over the forest's", seconds / forest, most=1 / 3)
    ours, whole = (s.accuracy(LGBMClassifier(verbose=-1)) for s in (split.take(rows), split))
    verdict("LightGBM, points beside all rows", ours - whole, least=-0.3)


def agents(folder: Path) -> None:
    """The whole command on covertype-116k."""
    command = [sys.executable, "-m", "ateam_launch", "reduce", "--keep", "500", "--seed", "0"]
    command.append(str((folder / "more" / "covertype-116k.csv.gz").absolute()))

    def seconds(count: int, effort: float) -> float:
        with tempfile.TemporaryDirectory() as scratch:
            line = [*command, "--agents", str(count), "--effort", str(effort)]
            return timed(lambda: subprocess.run(line, cwd=scratch, check=True, capture_output=True))

    seconds(2, 0.1)
    one, two = seconds(1, _AGENTS_EFFORT), seconds(2, _AGENTS_EFFORT)
    verdict(f"two agents against one, which takes {one:.0f} s", one / two, least=1.6)


def _effort(split: Split, seed: int) -> dict[str, float]:
    jury = Jury(split)
    found = {e: chosen(split, KEEP, seed, effort=e, n_agents=0) for e in (1, _AGENTS_EFFORT)}
    return {f"effort {effort}": jury.scores(rows).mean() for effort, rows in found.items()}


def effort(folder: Path) -> None:
    """Whether the effort of the part `agents` gives better rows."""
    means = measure_all(_effort, folder, "varied", 1).mean()
    verdict("points from more effort", means.iloc[1] - means.iloc[0], least=0)


PARTS = {part.__name__: part for part in (million, times, agents, few, tenth, peers, effort, named)}

if __name__ == "__main__":
    for wanted in sys.argv[2:] or PARTS:
        PARTS[wanted](Path(sys.argv[1]))
