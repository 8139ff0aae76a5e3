"""The memory of `ateam predict` as rows and classes grow: python -m benchmarks.predicting"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ateam import C45Classifier, save_model
from benchmarks.commands import run_ateam
from benchmarks.suites import verdict

BLOCK = 200_000  # rows, which a file repeats


def prepare(folder: Path, classes: int) -> pd.DataFrame:
    """Save a model of so many classes, and return rows for it."""
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=BLOCK)
    numbers = 3 * random.normal(size=(classes, 8))[labels] + random.normal(size=(BLOCK, 8))
    frame = pd.DataFrame(numbers.round(3)).add_prefix("x")
    frame["colour"] = random.choice(["red", "green", "blue"], BLOCK)
    model = C45Classifier().fit(frame[:6000], [f"c{label}" for label in labels[:6000]])
    save_model(model, folder / "model.ateam")
    return frame.assign(id=[f"{row:07}" for row in range(BLOCK)])


def peak(folder: Path, frame: pd.DataFrame, rows: int, kind: str, *options: str) -> float:
    """The megabytes that it takes to predict from a file of this kind into another."""
    data = folder / f"new.{kind}"
    if kind == "csv":
        body = frame.to_csv(index=False, header=False)
        with data.open("w", newline="") as file:
            file.writelines([frame[:0].to_csv(index=False), *[body] * (rows // BLOCK)])
    else:  # One row group is the hardest case for a reader.
        table = pa.concat_tables([pa.Table.from_pandas(frame)] * (rows // BLOCK))
        pq.write_table(table, data, row_group_size=rows)
    arguments = ("predict", "model.ateam", data, "--with", "id", "-o", f"out.{kind}", *options)
    run = run_ateam(folder, *arguments, every=0.1)
    print(f"{rows:,} rows of {kind}", *options, f"- {run.megabytes:.0f} MB, {run.seconds:.1f} s")
    return run.megabytes


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        frame = prepare(folder, 3)
        for kind in "csv", "parquet":
            small, large = (peak(folder, frame, rows, kind) for rows in (1_000_000, 10_000_000))
            verdict(f"{kind}: memory for ten times the rows", large / small, most=1.1)
        print("With 300 classes:")
        frame = prepare(folder, 300)
        peak(folder, frame, 600_000, "csv")
        peak(folder, frame, 600_000, "parquet", "--proba")


if __name__ == "__main__":
    main()
