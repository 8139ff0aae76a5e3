"""Exports and prediction: python -m benchmarks.export DATA_FOLDER [agreement|speed]...

`agreement` needs gcc, gcc-arm-none-eabi and, for PostgreSQL, a connection string in
ATEAM_TEST_POSTGRES. `speed` times the default model on 1,000,000 rows in Python and in C, on one
core for both sides. Its targets are for the medium suite. `--sets letter covertype-116k`
gives far larger models. It compiles LightGBM's, which takes minutes; `--peers FOLDER` keeps them.
"""

import argparse
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ateam import ATeamClassifier, export_model
from benchmarks.peers import default_lightgbm
from benchmarks.suites import SUITES, Split, geometric_mean, splits, timed, verdict
from tests.export_runners import MISSING, run, run_c

TIMED_ROWS = 1_000_000
ROWS = 3000  # of the test rows, for the agreement
CORTEX_M4 = ["-mcpu=cortex-m4", "-mthumb", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"]

# Both models are shared libraries, built with -O3, and give all probabilities for one row a call.
# A cell of tl2cgen's is a union of a double and a mark for gaps, of which these tables have none.
_TIMER = r"""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int ateam_predict(const double *row, double *proba);
void predict(const double *row, int margin, double *proba);
static double cells[ROWS][COLUMNS], proba[CLASSES];

int main(void)
{
    double best[2] = {1e9, 1e9};
    if (!fread(cells, sizeof cells, 1, stdin))
        return 1;
    for (int turn = 0; turn < 4; turn++) {
        struct timespec start, end;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
        for (int row = 0; row < ROWS; row++) {
            for (int label = 0; label < CLASSES; label++)
                proba[label] = 0;
            if (turn % 2)
                predict(cells[row], 0, proba);
            else
                ateam_predict(cells[row], proba);
        }
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
        double took = end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) * 1e-9;
        best[turn % 2] = took < best[turn % 2] ? took : best[turn % 2];
    }
    printf("%g %g\n", 1e6 * best[0] / ROWS, 1e6 * best[1] / ROWS);
}
"""


def spoiled(X: pd.DataFrame) -> pd.DataFrame:
    """Some rows, with a tenth of the cells emptied and a twentieth of the categories unseen."""
    rng, frame = np.random.default_rng(0), X[:ROWS].copy()
    for name, cells in frame.items():
        draws = rng.random(len(cells))
        if cells.dtype == "category":
            kept = cells.astype(object).where(draws > 0.15, "never seen")
            frame[name] = kept.where((draws > 0.1) & cells.notna(), None)
        else:
            frame[name] = cells.astype(float).where(draws > 0.1)
    return frame


def compiled_bytes(model: ATeamClassifier, folder: Path, *compiler: str) -> int:
    """Code and constants of the function that predicts."""
    export_model(model, folder / "model.h")
    subprocess.run([*compiler, "-Os", "-c", "-x", "c", "model.h"], cwd=folder, check=True)
    printed = subprocess.check_output([compiler[0].replace("gcc", "size"), folder / "model.o"])
    return int(printed.split()[-3])


def agreement(data: Path, folder: Path) -> None:
    print("Not set up:", ", ".join(name for name in MISSING if MISSING[name]) or "nothing")
    lines = {}
    for name in SUITES["mixed"]:
        split = next(splits(data, name))
        fitted = ATeamClassifier(random_state=0).fit(split.X, split.y)
        model, frame = fitted.to_model(), spoiled(split.X_test)
        labels, shares = fitted.predict(frame), fitted.predict_proba(frame)
        found = [run(target, model, frame, folder) for target in MISSING if not MISSING[target]]
        single = run_c(model, frame, folder, ["-O2", "-DATEAM_FLOAT"])[0]
        small = ATeamClassifier(size=500, random_state=0).fit(split.X, split.y)
        taken = compiled_bytes(fitted, folder, "gcc")
        lines[name] = {
            "size": fitted.size_,
            "other labels": sum(np.sum(labels != said) for said, _ in found),
            "difference": max(np.abs(shares - given).max() for _, given in found),
            "float agrees": 100 * np.mean(labels == single),
            "bytes": taken,
            "beyond 8 N": taken - 8 * fitted.size_,
            "small size": small.size_,
            "flash": compiled_bytes(
                small, folder, "arm-none-eabi-gcc", *CORTEX_M4, "-DATEAM_FLOAT"
            ),
        }
    table = pd.DataFrame(lines).T
    print(table.to_string(float_format="{:.5g}".format))
    verdict("Labels that differ from predict's", table["other labels"].sum(), most=0)
    verdict("Largest difference of a probability", table["difference"].max(), most=1e-6)
    verdict("Labels on which float agrees, %, at worst", table["float agrees"].min(), least=99.9)
    verdict("Bytes beyond 8 for each number, at worst", table["beyond 8 N"].max(), most=2048)
    verdict("Bytes of flash at size 500, at worst", table["flash"].max(), most=5 * 1024)


def compile_peer(split: Split, path: Path) -> None:
    import lightgbm
    import tl2cgen
    import treelite

    fitted = lightgbm.LGBMClassifier(reg_lambda=1, verbose=-1).fit(split.X.to_numpy(), split.y)
    tl2cgen.export_lib(treelite.frontend.from_lightgbm(fitted.booster_), "gcc", path)


def speed(data: Path, folder: Path, peers: Path, names: list[str]) -> None:
    ratios, in_python = [], []
    (folder / "timer.c").write_text(_TIMER)
    for name in names:
        split, peer = next(splits(data, name)), peers.absolute() / f"{name}.so"
        if not peer.exists():
            compile_peer(split, peer)
        model = ATeamClassifier(random_state=0).fit(split.X, split.y)
        export_model(model, folder / "model.h")
        rows = split.X_test.sample(TIMED_ROWS, replace=True, random_state=0)
        own, theirs = (
            timed(partial(fitted.predict_proba, rows), 2)
            for fitted in (model, default_lightgbm(split))
        )
        print(f"{name}: size {model.size_:,}, {own:.3f} s in Python; LightGBM {theirs:.3f} s")
        in_python.append(theirs / own)
        cells, ours = rows.to_numpy(float), folder / "ours.so"
        shape = zip(
            ("ROWS", "COLUMNS", "CLASSES"), (*cells.shape, len(model.classes_)), strict=True
        )
        for arguments in (
            ["-shared", "-fPIC", "-std=c99", "-x", "c", "model.h", "-o", ours],
            [
                *(f"-D{macro}={count}" for macro, count in shape),
                "timer.c",
                ours,
                peer,
                "-o",
                "timer",
            ],
        ):
            subprocess.run(["gcc", "-O3", *arguments, "-lm"], cwd=folder, check=True)
        printed = subprocess.check_output(folder / "timer", input=cells.tobytes())
        own, theirs = map(float, printed.split())
        print(f"{name}: {own:.3f} µs a row in C; LightGBM {theirs:.3f} µs")
        ratios.append(theirs / own)
    verdict("Times faster than LightGBM in Python", geometric_mean(in_python), least=5)
    verdict("Times faster than LightGBM under tl2cgen", geometric_mean(ratios), least=5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["agreement", "speed"])
    parser.add_argument("--sets", nargs="+", default=SUITES["medium"], help="with no gaps or text")
    parser.add_argument("--peers", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if "agreement" in given.parts:
            agreement(given.data, Path(name))
        if "speed" in given.parts:
            speed(given.data, Path(name), given.peers or Path(name), given.sets)


if __name__ == "__main__":
    main()
