"""The default model on numeric targets. An error is the RMSE as a share of default LightGBM's."""

import numpy as np
import pandas as pd

from ateam import ATeamRegressor
from benchmarks import peers
from benchmarks.harness import Contender, Harness, main, show
from benchmarks.suites import SUITES, Figures, Split, geometric_mean, verdict

SKEWED = ["diamonds-exp", "house-sales-exp"]


def errors(
    harness: Harness, names: list[str], contenders: dict[str, Contender | None]
) -> tuple[pd.Series, pd.DataFrame]:
    """ateam's error on each set, and the table of all figures."""
    table = harness.table(names, contenders | {"LightGBM": peers.LIGHTGBM})
    shares = table.xs("RMSE", axis=1, level=1).div(table["LightGBM", "RMSE"], axis=0)
    show("ateam's errors", shares["ateam"].to_dict())
    show("Mean errors", shares.apply(geometric_mean).to_dict())
    return shares["ateam"], table


def default(harness: Harness) -> None:
    contenders = {"ateam": harness.ateam()} | peers.with_defaults(harness)
    shares, table = errors(harness, SUITES["numeric"], contenders)
    verdict("Error", geometric_mean(shares), most=0.92)
    verdict("The median set's", shares.median(), most=0.97)
    verdict("The worst set's", shares.max(), most=1.02)
    sizes = table["ateam", "size"] / table["LightGBM", "size"]
    verdict("Share of LightGBM's size", geometric_mean(sizes), most=1 / 3)


def size_500(harness: Harness) -> None:
    contenders = {"ateam": harness.ateam(size=500)} | peers.at_size(harness, 500)
    verdict("Error", geometric_mean(errors(harness, SUITES["numeric"], contenders)[0]), most=0.95)


def size_1kb(harness: Harness) -> None:
    shares, _ = errors(harness, SUITES["numeric"], {"ateam": harness.ateam(size="1KB")})
    verdict("Error", geometric_mean(shares), most=1.03)


def exponential(harness: Harness) -> None:
    for name, share in errors(harness, SKEWED, {"ateam": harness.ateam()})[0].items():
        verdict(f"Error on {name}", share, most=1)


def _coverage(split: Split, seed: int, effort: float) -> Figures:
    """In percent: over all test rows, and in each fifth of the predictions."""
    model = ATeamRegressor(effort=effort, random_state=seed).fit(split.X, split.y)
    low, high = model.predict_interval(split.X_test, 0.9).T
    inside = 100 * ((low <= split.y_test) & (split.y_test <= high))
    fifths = np.array_split(inside[np.argsort(model.predict(split.X_test), kind="stable")], 5)
    return {"all": inside.mean()} | {f"fifth {n}": own.mean() for n, own in enumerate(fifths, 1)}


def intervals(harness: Harness) -> None:
    contenders = {"ateam": harness.own("ateam intervals", _coverage)}
    fifths = harness.table(SUITES["numeric"] + SKEWED, contenders)["ateam"].copy()
    whole = fifths.pop("all")
    verdict("Coverage, at least", whole.min(), least=88)
    verdict("Coverage, at most", whole.max(), most=92)
    verdict("In a fifth, at least", fifths.min(axis=None), least=85)
    verdict("In a fifth, at most", fifths.max(axis=None), most=95)


def cost(harness: Harness) -> None:
    """Beside the same table with two classes, cut at the median. It needs a quiet machine."""
    numbers = harness.apart()

    def as_classes(split: Split, seed: int) -> Figures:
        cut = np.median(split.y)
        return numbers.measure(split._replace(y=split.y > cut, y_test=split.y_test > cut), seed)

    contenders = {"numbers": numbers, "classes": Contender("classes", as_classes)}
    table = harness.table(SUITES["numeric"], contenders, timed=True)
    for figure in "seconds", "MB":
        ratios = table["numbers", figure] / table["classes", figure]
        verdict(f"{figure}, over those of two classes", geometric_mean(ratios), most=1.5)


PARTS = {
    "default": default,
    "500": size_500,
    "1KB": size_1kb,
    "exponential": exponential,
    "intervals": intervals,
    "cost": cost,
}

if __name__ == "__main__":
    main(__doc__, PARTS)
