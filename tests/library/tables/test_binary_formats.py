import datetime as dt
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from ateam import InputError, read_table
from ateam.tables.new_rows import read_new_rows
from ateam.tables.write import write_frame, write_rows

DAYS = [-719_528, 2_932_896, -25_568, -25_509, 19_000]  # 0000, 9999, 1899, February 1900, 2022
AWKWARD = {
    "day": pa.array(DAYS, pa.date32()),
    "old day": pa.array([-100_000, *DAYS[1:]], pa.date32()),
    "stamp": pa.array([day * 86_400_000_000 + 1 for day in DAYS], pa.timestamp("us")),
    "fine stamp": pa.array([1, 2_001, None, 10**18 + 1, 10**9], pa.timestamp("ns")),
    "zoned": pa.array([0, 1000, 2000, None, 10**12], pa.timestamp("ms", "Asia/Tokyo")),
    "time": pa.array([1, 2_001, None, 3_600 * 10**9, 0], pa.time64("ns")),
    "coarse time": pa.array([1, 2_001, None, 3_600_000, 0], pa.time32("ms")),
    "span": pa.array([1, 2_001, None, 10**11, 0], pa.duration("ms")),
    "x": pa.array([0.1 + 0.2, np.nan, None, -0.0, 1e-300]),
    "tags": pa.array([["a"], [], None, ["b", "c"], ["a"]]),
    "class": pa.array(list("ababa")),
}


@pytest.fixture
def awkward(tmp_path):
    pq.write_table(pa.table(AWKWARD), tmp_path / "awkward.parquet")
    return read_table(tmp_path / "awkward.parquet")


def test_parquet_dates_of_any_year_and_fine_times_are_features(awkward):
    assert awkward.X["day"].tolist() == DAYS
    assert_array_equal(awkward.X["time"], [0, 2e-6, np.nan, 3600, 0])
    assert list(awkward.X) == list(AWKWARD)[:-2]


def test_kept_rows_keep_their_values_in_parquet(awkward, tmp_path):
    write_rows(awkward, [4, 2, 1, 0, 3], tmp_path / "out.parquet")
    kept = pq.read_table(tmp_path / "out.parquet")
    expected = pq.read_table(awkward.source.path).take([4, 2, 1, 0, 3])
    assert kept.drop(["x"]).equals(expected.drop(["x"]))
    assert repr(kept["x"].to_pylist()) == "[1e-300, None, nan, 0.30000000000000004, -0.0]"


@pytest.mark.parametrize("kind", ["xlsx", "csv", "arff"])
def test_kept_rows_keep_their_values_in_other_formats(awkward, tmp_path, kind):
    write_rows(awkward, range(5), tmp_path / f"out.{kind}")
    rows = read_new_rows(tmp_path / f"out.{kind}", awkward.schema)
    assert_array_equal(rows.values, awkward.dataset.values)


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="it writes no views")
def test_views_of_text_are_copied(tmp_path):
    views = {"site": pa.string_view(), "tags": pa.list_(pa.string_view()), "y": pa.string_view()}
    cells = {"site": ["north", None, "south"], "tags": [["a"], None, []], "y": list("aba")}
    pq.write_table(pa.table(cells, pa.schema(views)), tmp_path / "views.parquet")
    write_rows(read_table(tmp_path / "views.parquet"), [1, 2, 0], tmp_path / "out.parquet")
    kept = pq.read_table(tmp_path / "out.parquet")
    assert kept.to_pydict() == {name: [*column[1:], column[0]] for name, column in cells.items()}
    assert kept["site"].type == pa.string_view()


@pytest.mark.parametrize("index", [["site"], ["site", "x"]])
def test_a_frames_index_is_not_the_target(tmp_path, index):
    frame = pd.DataFrame({"site": ["n", "s"], "x": [0.5, 1.5], "outcome": ["ok", "bad"]})
    frame.set_index(index).to_parquet(tmp_path / "in.parquet")
    table = read_table(tmp_path / "in.parquet")
    assert table.target == "outcome" and sorted(table.X) == ["site", "x"]
    write_rows(table, [1], tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet").equals(frame.set_index(index)[1:])


def test_a_merged_range_fills_its_cells_but_a_title_or_heading_does_not(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "merged.xlsx") as book:
        page = book.add_worksheet()
        page.merge_range("B2:E2", "Sales")
        page.write_row("B3", ["region", "x", "y", "class"])
        page.merge_range("B4:B6", "east")
        page.merge_range("B7:E7", "Abroad")
        page.merge_range("B8:B9", "west")
        page.merge_range("E4:E5", "a")
        page.merge_range("C9:D9", "")
        for row, cells in {4: [1, 2], 5: [3, 4], 6: [5, 6, "b"], 8: [7, 8, "a"], 9: [9]}.items():
            page.write_row(f"C{row}", cells)
        page.write("E9", "b")
    table = read_table(tmp_path / "merged.xlsx")
    assert table.X["region"].tolist() == ["east"] * 3 + ["west"] * 2
    assert (table.X["y"].tolist(), "".join(table.y)) == ([2, 4, 6, 8, 9], "aabab")
    write_rows(table, [1], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "region,x,y,class\neast,3,4,a\n"


def test_a_sheets_dates_and_times_stay_dates_and_times(tmp_path):
    cells = {"day": [dt.date(1900, 3, 1), dt.date(1850, 1, 1)], "at": [dt.time(6), dt.time(0)]}
    pq.write_table(pa.table(cells | {"class": ["a", "b"]}), tmp_path / "in.parquet")
    write_rows(read_table(tmp_path / "in.parquet"), [0, 1], tmp_path / "out.xlsx")
    written = read_table(tmp_path / "out.xlsx").source.load(set())
    assert written[0].tolist() == [dt.date(1900, 3, 1), "1850-01-01"]
    assert written[1].tolist() == cells["at"]


def test_a_sheets_text_shows_its_decimal_mark(tmp_path):
    def read(amounts, **options):
        frame = pd.DataFrame({"n": ["75.787", "980", "41"], "amount": amounts, "y": list("aba")})
        write_frame(frame, tmp_path / "in.xlsx")
        return read_table(tmp_path / "in.xlsx", **options).X["n"].tolist()

    assert read(["1,5", "2", "3"]) == read([1, 2, 3], decimal=",") == [75787, 980, 41]
    assert read(["1.5", "2", "3"]) == [75.787, 980, 41]
    with pytest.raises(InputError, match=r"'75\.787' in column 'n'.*--decimal"):
        read([1, 2, 3])


def test_a_stray_cell_far_from_the_table_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        page = book.add_worksheet()
        page.write("A1", "x")
        page.write("XFD1048576", "oops")
    with pytest.raises(InputError, match="stray cells"):
        read_table(tmp_path / "far.xlsx")


FULL_DISK = """
import resource, signal, pandas
from ateam.errors import InputError
from ateam.tables.write import write_frame
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
for limit, rows in (100, 1), (100, 5000), (3000, 1), (20_000, 5000):
    for name in "out.xlsx", "out.parquet", "out.csv.gz":
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        try:
            write_frame(pandas.DataFrame({"x": [n / 7 for n in range(rows)]}), name)
        except InputError as error:
            print(error)
"""


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_full_disk_gets_one_line_and_leaves_nothing(tmp_path):
    (tmp_path / "temp").mkdir()
    settings = os.environ | {"TMPDIR": str(tmp_path / "temp"), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", FULL_DISK],
        cwd=tmp_path,
        env=settings,
        capture_output=True,
        text=True,
    )
    assert done.stderr == "" and done.stdout.count("cannot write out.xlsx: File too large") == 4
    assert {path.name for path in tmp_path.rglob("*")} == {"temp", "out.parquet", "out.csv.gz"}
