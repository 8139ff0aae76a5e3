import datetime as dt
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from ateam import InputError, read_table
from ateam.tables.learning import learn_schema
from ateam.tables.new_rows import read_new_rows
from ateam.tables.parts import combine, take_rows
from ateam.tables.schema import Schema

STAMPS = pd.Series(pd.date_range("1968-11-20 00:05", periods=40, freq="10007min"))
SECONDS = np.array([stamp.timestamp() for stamp in STAMPS])
DAYS, CLOCK = SECONDS // 86400, SECONDS % 86400


def table_of(save, cells, name="table.csv", **options):
    frame = pd.DataFrame({"x": 0.5, "when": cells, "class": np.arange(len(cells)) % 2})
    return read_table(save(frame.to_csv(index=False), name), **options)


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        *((form, DAYS) for form in ("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m-%d-%Y", "%d.%m.%y")),
        *((form, DAYS) for form in ("%y-%m-%d", "%d %b %Y", "%A, %B %d, %Y", "%d-%b-%y", "%d%b%Y")),
        *((form, SECONDS / 86400) for form in ("%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p")),
        ("%d.%m.%Y %H:%M:%S +0130", (SECONDS - 5400) / 86400),
        ("%Y-%m-%d %H:%M:%S-02:00", (SECONDS + 7200) / 86400),
        *((form, CLOCK) for form in ("%H:%M", "%Hh%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S%p")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_dates_are_days_since_1970_and_times_are_seconds(save, form, expected):
    cells = [*STAMPS.dt.strftime(form), "", "n/a"]
    table = table_of(save, cells)
    assert_array_equal(table.X["when"], [*expected, np.nan, np.nan])
    assert "Used as features: 'when'" in table.notices[-1]
    assert table_of(save, cells, numeric="when").schema == table.schema
    schema = Schema.from_dict(json.loads(json.dumps(table.schema.to_dict())))
    assert_array_equal(schema.encode(table.X), table.dataset.values)
    column = schema.features[1]
    for cell, value in zip(cells, expected, strict=False):
        assert schema.encode([[0.5, cell]])[0, 1] == column.read_cell(column.spell(value)) == value


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (STAMPS, SECONDS / 86400),
        (STAMPS.astype("datetime64[ns]"), SECONDS / 86400),
        (STAMPS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), SECONDS / 86400),
        (STAMPS.astype("timestamp[ms][pyarrow]"), SECONDS / 86400),
        (STAMPS.dt.date.astype("date32[pyarrow]"), DAYS),
        (STAMPS.dt.date, DAYS),
        (STAMPS.dt.to_period("D"), DAYS),
        (STAMPS.dt.time, CLOCK),
        (STAMPS - STAMPS.dt.normalize(), CLOCK),
    ],
    ids=lambda value: str(value.dtype),
)
def test_a_frames_dates_and_times_are_features(cells, expected):
    frame = pd.DataFrame({"when": cells.where(cells.index != 1)})
    expected = np.where(cells.index != 1, expected, np.nan)
    schema, values = learn_schema(frame)
    assert_array_equal(values[:, 0], expected)
    for rows in slice(1), slice(1, 2), slice(3):
        assert_array_equal(schema.encode(frame[rows])[:, 0], expected[rows])


def test_polars_and_numpy_dates():
    frame = pl.DataFrame({"day": [dt.date(1970, 1, 3), None], "at": [dt.time(0, 1), None]})
    schema, values = learn_schema(frame)
    assert_array_equal(values, [[2, 60], [np.nan, np.nan]])
    assert_array_equal(schema.encode(frame[:1]), [[2, 60]])
    days = np.array([["0000-01-01"], ["9999-12-31"]], "datetime64[D]")
    for X in days, days.astype(str):
        assert_array_equal(learn_schema(X)[1], days.astype(float))


def test_unclear_dates_wait_for_the_option(save):
    cells = ["01/02/1970", "03/01/1970"]
    table = table_of(save, cells)
    assert list(table.X) == ["x"] and "--date-order" in table.notices[-1]
    with pytest.raises(InputError, match=r"line 2: .*ambiguous.*--date-order"):
        table_of(save, cells, numeric="when")
    assert table_of(save, cells, date_order="dmy").X["when"].tolist() == [31, 2]
    assert table_of(save, cells, date_order="mdy").X["when"].tolist() == [1, 59]
    with pytest.warns(UserWarning, match="dayfirst"):
        learn_schema(table.X.assign(when=cells))


def test_new_dates_follow_the_training_order_and_are_never_guessed(save):
    def read(schema, *cells, **options):
        path = save("x,when\n" + "".join(f"1,{cell}\n" for cell in cells), "new.csv")
        return read_new_rows(path, schema, **options).values[:, 1].tolist()

    day_first = table_of(save, ["13/01/1970", "01/02/1970"]).schema
    assert read(day_first, "02/01/1970", "1970-01-05") == [1, 4]
    assert read(day_first, "02/01/1970", date_order="mdy") == [31]
    iso = table_of(save, ["1970-01-13", "1970-02-01"]).schema
    assert read(iso, "01/02/1970", "01/13/1970") == [1, 12]
    for schema, cell in (day_first, "01/13/1970"), (iso, "01/02/1970"), (iso, "45000"):
        with pytest.raises(InputError, match=f"line 2: .*'{cell}'"):
            read(schema, cell)


def test_a_stray_cell_among_dates_or_times_is_named(save):
    table = table_of(save, [*STAMPS.dt.strftime("%Y-%m-%d"), "2023-02-30"])
    assert "'when' (dates, but '2023-02-30' is not one)" in table.notices[-1]
    table = table_of(save, [*STAMPS.dt.strftime("%H:%M"), "closed"] * 3)
    assert "'closed' is not one" in table.notices[-1] and table.schema.arity[1] == 41


@pytest.mark.parametrize(
    "cells", [["09:00-17:00", "10:00-18:00"], ["1.2.10", "1.3.11"], ["Junior 2020", "Mayor 2021"]]
)
def test_spans_and_versions_are_no_dates(save, cells):
    assert table_of(save, cells).schema.arity[1] == 2


def test_one_part_settles_the_order_for_another(save):
    def combined(*parts):
        tables = [table_of(save, cells, f"{at}.csv") for at, cells in enumerate(parts)]
        return combine([take_rows(table, [0, 1]) for table in tables]).X

    day_first = ["13/01/1970", "14/01/1970"]
    assert combined(["01/02/1970", "02/01/1970"], day_first)["when"].tolist() == [31, 1, 12, 13]
    assert "when" not in combined(["01/13/1970", "02/01/1970"], day_first)


def test_a_stored_schema_keeps_its_types():
    columns = [
        {"name": "day", "type": "ignored", "categories": [], "reason": "dates"},
        {"name": "at", "type": "nominal", "categories": ["09:00", "10:00"], "reason": ""},
    ]
    stored = {"named": True, "columns": columns, "target": None, "target_place": None}
    assert Schema.from_dict(stored).encode([["2024-01-01", "10:00"]]).tolist() == [[1]]
