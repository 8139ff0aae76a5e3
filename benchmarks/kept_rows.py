"""Probabilities and numbers from kept rows: `python -m benchmarks.kept_rows DATA [PART ...]`.

`--repeats 1` takes only the first split of each set. The six judges' accuracy at 500 rows, and
LightGBM on a tenth of the long suite, are the parts `few` and `tenth` of `any_learner`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVR

from ateam.objectives.strata import strata_of
from ateam.sampling import stratified_sample
from benchmarks.any_learner import JUDGES, KEEP, Jury, chosen, standardised
from benchmarks.suites import Split, geometric_mean, measure_all, splits, verdict

_OF_PROBABILITIES = "forest", "LightGBM", "logistic"
_SIZES = 100, 300, 1000, 2000, 2001, 5000
_REGRESSORS = {
    "forest": RandomForestRegressor(random_state=0),
    "LightGBM": LGBMRegressor(verbose=-1, n_jobs=1),
    "Ridge": Ridge(),
    "SVR": SVR(),
    "5-NN": KNeighborsRegressor(),
}


def _probabilities(jury: Jury, draws: list[np.ndarray]) -> pd.Series:
    """The mean over the three judges of probabilities, and over the draws."""
    found = []
    for name in _OF_PROBABILITIES:
        for some in map(jury.view(name).take, draws):
            model = clone(JUDGES[name]).fit(some.X, some.y)
            said, truth = model.predict_proba(some.X_test), some.y_test[:, None] == model.classes_
            found.append(
                {
                    "accuracy": 100 * truth[np.arange(len(said)), said.argmax(axis=1)].mean(),
                    "log loss": -np.log((said * truth).sum(axis=1).clip(1e-3)).mean(),
                    "share": 50 * np.abs(said.mean(axis=0) - truth.mean(axis=0)).sum(),
                }
            )
    return pd.DataFrame(found).mean()


def _honest(split: Split, seed: int) -> dict[str, float]:
    jury = Jury(split)
    ours = _probabilities(jury, [chosen(split, KEEP, seed, n_agents=0)])
    return {**ours, "1,000 random": _probabilities(jury, jury.draws(1000))["log loss"]}


def honest(folder: Path, repeats: int | None) -> None:
    """500 rows of the business suite."""
    means = measure_all(_honest, folder, "business", repeats).mean()
    verdict("500 rows, log loss", means["log loss"], most=means["1,000 random"])
    verdict("500 rows, error of the mean predicted share in points", means["share"], most=1.5)


def _sizes(split: Split, seed: int) -> dict[str, float]:
    jury, figures = Jury(split), {}
    for size in (size for size in _SIZES if 2 * size <= len(split.y)):
        ours = _probabilities(jury, [chosen(split, size, seed, n_agents=0)])
        random = _probabilities(jury, jury.draws(size))
        figures[f"loss {size}"] = ours["log loss"] / random["log loss"]
        figures[f"points {size}"] = ours["accuracy"] - random["accuracy"]
    return figures


def sizes(folder: Path, repeats: int | None) -> None:
    """Every set at every size, beside as many random rows."""
    table = pd.concat(measure_all(_sizes, folder, s, repeats) for s in ("business", "varied"))
    verdict("the worst ratio of log losses", table.filter(like="loss").max(axis=None), most=1.05)
    verdict("the worst accuracy", table.filter(like="points").min(axis=None), least=-0.5)


def nested(folder: Path, repeats: int | None) -> None:
    """Two Gaussian classes about one centre, of which one is 1.5 times as wide."""
    gains = []
    for seed in range(repeats or 5):
        rng = np.random.default_rng(seed)
        y = rng.integers(2, size=10_000)
        X = pd.DataFrame(rng.normal(size=(len(y), 20)) * (1 + y[:, None] / 2)).add_prefix("x")
        jury = Jury(split := Split(X[:7000], X[7000:], y[:7000], y[7000:]))
        gains.append(jury.scores(chosen(split, 200, seed, n_agents=0)) - jury.at_random(200))
    for name, gain in pd.DataFrame(gains).mean().items():
        verdict(f"{name}, points above 200 random rows", gain, least=-1.5)


def _error(split: Split, name: str, rows: np.ndarray | slice) -> float:
    """The RMSE of a judge, on a standardised target."""
    centre, spread, some = split.y.mean(), split.y.std(), split.take(np.arange(len(split.y))[rows])
    model = clone(_REGRESSORS[name]).fit(some.X, (some.y - centre) / spread)
    return float(
        np.sqrt(np.mean((model.predict(split.X_test) - (split.y_test - centre) / spread) ** 2))
    )


def _numbers(split: Split, seed: int) -> dict[str, float]:
    rows, strata = chosen(split, KEEP, seed, numeric_target=True, n_agents=0), strata_of(split.y)[0]
    coded, figures = standardised(split), {}

    def at_random(name: str, size: int) -> float:
        draws = (stratified_sample(strata, size, np.random.default_rng(d)) for d in range(3))
        return float(np.mean([_error(coded, name, some) for some in draws]))

    for name in _REGRESSORS:
        unit = at_random(name, KEEP)
        figures[name] = _error(coded, name, rows) / unit
        figures[f"random {name}"] = at_random(name, 1200) / unit
    return figures


def numbers(folder: Path, repeats: int | None) -> None:
    """RMSE as a share of that on 500 random rows. `random` has 1,200."""
    table = measure_all(_numbers, folder, "numeric", repeats)
    ours, random = table[list(_REGRESSORS)], table.filter(like="random")
    verdict("500 rows", geometric_mean(ours.stack()), most=geometric_mean(random.stack()))
    verdict("the worst judge and set", ours.max(axis=None), most=1.1)


def particulates(folder: Path, repeats: int | None) -> None:
    """LightGBM on a tenth of the long numeric table."""
    ratios = []
    for seed, split in enumerate(splits(folder, "particulates", repeats or 2)):
        rows = chosen(split, len(split.y) // 10, seed, numeric_target=True, n_agents=0)
        ratios.append(_error(split, "LightGBM", rows) / _error(split, "LightGBM", slice(None)))
    verdict("RMSE as a share of that on all rows", geometric_mean(ratios), most=1.01)


PARTS = {part.__name__: part for part in (honest, sizes, nested, numbers, particulates)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--repeats", type=int)
    arguments = parser.parse_args()
    for wanted in arguments.parts or PARTS:
        PARTS[wanted](arguments.folder, arguments.repeats)
