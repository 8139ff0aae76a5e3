import gzip
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest

from ateam import InputError, read_table
from ateam.tables import limits

ROWS = "1.5,a\n2.5,b\n" * 50


@pytest.mark.parametrize(
    "text",
    [
        "x,class\n" + ROWS,
        "x,class\r" + ROWS.replace("\n", "\r"),
        "x,class\n" + ROWS.replace("\n", '\n\n,\n"",""\n# a note\nx,class\n'),
        "x,class\n" + ROWS.replace("a", '"a\n1,b\nc"'),
        "x,y,class\n" + ROWS.replace("1.5", ",1").replace("2.5", ",2"),
        "@relation r\n@attribute x real\n@attribute class {a,b}\n@data\n" + ROWS + "% a note\n",
        "1 1:2\n# a note\n0 1:3\n" * 50,
    ],
    ids=["plain", "cr", "no rows", "quoted lines", "gaps first", "arff", "libsvm"],
)
def test_the_limit_falls_exactly_at_the_count_of_rows(save, monkeypatch, text):
    monkeypatch.setattr(limits, "MAX_ROWS", 100)
    assert len(read_table(save(text))) == 100
    monkeypatch.setattr(limits, "MAX_ROWS", 99)
    monkeypatch.setattr(pd, "read_csv", None)
    with pytest.raises(InputError, match="100 rows"):
        read_table(save(text))


def test_a_gzip_is_not_judged_by_its_start(save, monkeypatch):
    idle = gzip.compress(b"x,class\n" + b"0.00000000000000000000000,idle\n" * 150_000)
    busy = "".join(f"{x},run\n" for x in np.random.default_rng(0).random(20_000))
    monkeypatch.setattr(limits, "MAX_ROWS", 170_000)
    assert len(read_table(save(idle + gzip.compress(busy.encode(), 1)))) == 170_000


@pytest.mark.parametrize(
    ("piece", "message"),
    [(b"1,a\n", "memory"), (b"1," + b"a" * 5000 + b"\n", "memory"), (b"1111", "characters")],
    ids=["rows", "long cells", "one line"],
)
def test_a_gzip_that_expands_late_is_refused_before_it_fills_the_memory(
    save, monkeypatch, piece, message
):
    start = gzip.compress(("x,class\n" + ROWS * 10).encode())
    path = save(start + gzip.compress(piece * (10**6 // len(piece))) * 2000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**8))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            read_table(path)
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()
