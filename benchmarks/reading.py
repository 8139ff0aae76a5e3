"""Time `read_table` beside `pandas.read_csv`: python -m benchmarks.reading DATA_FOLDER [ROWS]"""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ateam.tables.read import read_table
from ateam.tables.write import write_rows
from benchmarks.suites import timed, verdict


def tables(rows: int) -> Iterator[tuple[str, pd.DataFrame]]:
    """Tables of 20 columns and a class."""
    random = np.random.default_rng(0)
    numbers = pd.DataFrame(random.normal(size=(rows, 20)).round(6)).add_prefix("x")
    label = {"class": random.choice(["low", "middle", "high"], rows)}
    yield "numbers", numbers.assign(**label)
    words = {f"x{at}": random.choice(["red", "green", "blue, dark"], rows) for at in range(5)}
    gaps = numbers.mask(random.random(numbers.shape) < 0.05)
    yield "text and gaps", gaps.assign(**words, **label)


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, chosen = Path(folder, "table.csv"), Path(folder, "chosen.csv")
        for name, frame in tables(rows):
            frame.to_csv(path, index=False)
            ours, theirs = (timed(partial(read, path), 3) for read in (read_table, pd.read_csv))
            copy = timed(partial(write_rows, read_table(path), range(0, rows, 100), chosen))
            print(f"{name}, {rows:,} rows: read_table {ours:.2f} s, pandas {theirs:.2f} s")
            print(f"{name}: copying 1% of the rows {copy:.2f} s")
            verdict(f"{name}: time over pandas'", ours / theirs, most=1.5)


if __name__ == "__main__":
    main(int(sys.argv[2]) if len(sys.argv) > 2 else 1_000_000)
