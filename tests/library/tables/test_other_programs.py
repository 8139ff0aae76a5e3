import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from ateam.errors import InputError
from ateam.tables.new_rows import read_new_rows
from ateam.tables.parts import combine, take_rows
from ateam.tables.read import read_table
from ateam.tables.write import write_rows


def test_parquets_binary_text_is_text(tmp_path):
    pytest.importorskip("pyarrow")
    cells = {"colour": [b"red", b"gr\xc3\xbcn"], "day": [b"1970-01-03"] * 2, "y": [b"a", b"b"]}
    frame = pd.DataFrame(cells).assign(odd=[b"\xff", b"x"])
    frame.to_parquet(path := tmp_path / "t.parquet")
    table = read_table(path, target="y")
    assert table.X.iloc[1].tolist() == ["gr\xfcn", 2, "x"] and table.y.tolist() == ["a", "b"]
    assert_array_equal(table.schema.encode(frame.assign(day=2)), table.dataset.values)
    write_rows(table, [0], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "red,1970-01-03,a,\\xff"


@pytest.mark.parametrize(
    ("form", "cell", "days"),
    [
        ('"yyyyMMdd"', "19700201", 31),
        ("ddMMyyyy", "01021970", 31),
        ("'yyyyMMddHH' % hourly", "1970020112", 31.5),
        ("yyyy", "1971", 365),
        ("dd.MM.yyyy", "01.02.1970", 31),
    ],
)
def test_arff_dates_of_bare_digits_are_dates(save, form, cell, days):
    head = f"@relation r\n@attribute d date {form}\n@attribute y {{a,b}}\n@data\n"
    table = read_table(path := save(f"{head}{cell},a\n?,b\n"))
    assert table.schema.features[0].temporal == "date"
    for found in table, read_new_rows(path, table.schema), combine([take_rows(table, [0, 1])]):
        assert_array_equal(found.X["d"], [days, np.nan])


@pytest.mark.parametrize(
    ("end", "kind"), [("xx", "nominal"), ("XX", "nominal"), ("1x", "nominal"), ("km", "numeric")]
)
def test_a_masked_code_is_no_number_with_a_unit(save, end, kind):
    rows = "".join(f"{850 + row % 20}{end},{row % 2}\n" for row in range(80))
    assert read_table(save("zip,y\n" + rows)).schema.features[0].type == kind


@pytest.mark.parametrize("lines", [2, 1])
def test_qualtrics_line_of_json_is_neither_names_nor_a_row(save, lines):
    head = ["Q1,Q2,Q3\n", "Your age?,Your team?,Would you stay?\n"][:lines]
    head += [",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in range(3)) + "\n"]
    path = save("".join(head) + "31,red,Yes\n45,blue,No\n" * 12)
    table = read_table(path)
    assert table.source.names[0] == ["Q1", "Q1 - Your age?"][lines - 1] and len(table) == 24
    assert_array_equal(read_new_rows(path, table.schema).values, table.dataset.values)


def test_files_of_statistics_packages_are_named(save, tmp_path):
    for name, version in ("old.dta", 114), ("new.bin", 118):
        pd.DataFrame({"x": [1.5]}).to_stata(tmp_path / name, version=version)
    files = {"old.dta": "Stata", "new.bin": "Stata", save(b"$FL2@(#)\0", "s"): "SPSS"}
    for name, package in (files | {save(bytes(99), "t.sas7bdat"): "SAS"}).items():
        with pytest.raises(InputError, match=f"{package}.*save it as CSV"):
            read_table(tmp_path / name)
