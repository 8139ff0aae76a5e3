"""How many test rows a 90% interval holds: python -m benchmarks.intervals DATA_FOLDER"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from ateam import ATeamRegressor
from benchmarks.suites import verdict

SETS = "california cpu-act pol elevators diamonds bike miami house-sales"
SKEWED = "diamonds-exp house-sales-exp"  # with the exponential of the target


def coverage(folder: Path, name: str, seed: int, effort: float) -> list[float]:
    """In percent: over all test rows, and then in each fifth of the predictions."""
    X = pd.read_csv(folder / "numeric" / f"{name.removesuffix('-exp')}.csv.gz")
    y = X.pop("target").to_numpy(float)
    y = np.exp(y) if name.endswith("-exp") else y
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, random_state=seed)
    model = ATeamRegressor(effort=effort, random_state=seed).fit(X, y)
    low, high = model.predict_interval(X_test, 0.9).T
    inside = ((low <= y_test) & (y_test <= high))[np.argsort(model.predict(X_test), kind="stable")]
    return [100 * rows.mean() for rows in (inside, *np.array_split(inside, 5))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--effort", type=float, default=1)
    parser.add_argument("--sets", nargs="+", default=f"{SETS} {SKEWED}".split())
    given, found = parser.parse_args(), []
    for name in given.sets:
        seeds = range(given.repeats)
        found.append(np.mean([coverage(given.folder, name, s, given.effort) for s in seeds], 0))
        print(f"{name}: {found[-1][0]:.1f}, and by fifths {found[-1][1:].round(1)}", flush=True)
    whole, fifths = np.array(found)[:, 0], np.array(found)[:, 1:]
    verdict("Coverage, at least", whole.min(), least=88)
    verdict("Coverage, at most", whole.max(), most=92)
    verdict("In a fifth, at least", fifths.min(), least=85)
    verdict("In a fifth, at most", fifths.max(), most=95)


if __name__ == "__main__":
    main()
