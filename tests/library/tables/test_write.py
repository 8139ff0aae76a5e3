import csv
import os
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from python_calamine import CalamineWorkbook

from ateam import InputError, read_table
from ateam.tables.new_rows import read_new_rows
from ateam.tables.parts import combine, origins, take_rows
from ateam.tables.write import check_output_path, write_frame, write_parts, write_rows

LINES = [
    "\ufeffid;size;note;class\r\n",
    '007;1,50;"two\r\nlines; one cell";a\r\n',
    "008;2,5;left out;\r\n",
    "009;;=1+1;01\r\n",
    "010;-3;it's <r>é</r>;a",
]
FORMATS = ["csv", "csv.gz", "tsv", "txt", "dat", "arff", "arff.gz", "xlsx", "parquet"]


def test_csv_rows_are_copied_as_they_came(save, tmp_path):
    table = read_table(save("".join([*LINES[:2], "\r\n", *LINES[2:]])))
    write_rows(table, [2, 0, 1], tmp_path / "out.csv")
    expected = LINES[0] + LINES[4] + "\r\n" + LINES[1] + LINES[3]
    assert (tmp_path / "out.csv").read_bytes() == expected.encode()


@pytest.mark.parametrize("first", FORMATS)
def test_rows_survive_any_two_formats(save, tmp_path, first):
    table = read_table(save("".join(LINES).replace("=", "")))
    write_rows(table, range(3), tmp_path / f"first.{first}")
    middle = read_table(tmp_path / f"first.{first}")
    for second in FORMATS:
        write_rows(middle, [2, 0, 1], tmp_path / f"second.{second}")
        rows = read_new_rows(tmp_path / f"second.{second}", table.schema)
        assert_array_equal(rows.values, table.dataset.values[[2, 0, 1]], second)
        assert rows.y.tolist() == ["a", "a", "01"]


def test_every_wild_format_converts(data_folder, tmp_path):
    files = {"titanic.parquet": 2, "FilterTest.arff": 2, "horse-colic.data": 24, "heart_scale": 1}
    files |= {"datatest.txt": None, "Raisin_Dataset.xlsx": None, "cleveland.dat": None}
    for name, target in files.items():
        table = read_table(data_folder / "wild" / name, target=target)
        chosen = np.arange(len(table))[::-1][:20]
        for kind in FORMATS:
            write_rows(table, chosen, tmp_path / f"out.{kind}")
            rows = read_new_rows(tmp_path / f"out.{kind}", table.schema)
            assert np.array_equal(rows.values, table.dataset.values[chosen], equal_nan=True), kind
            assert_array_equal(rows.y, table.y[chosen], f"{name} as {kind}")


def test_no_text_becomes_a_formula_markup_or_an_escape(save, tmp_path, capsys):
    texts = ["=1+1", "<r><t>x</t></r>", "\x1b[2J", "-5"]
    table = read_table(save("note\tclass\n" + "".join(f"{t}\t{len(t) % 2}\n" for t in texts)))
    write_rows(table, range(4), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open() as file:
        assert [row["note"] for row in csv.DictReader(file)] == [
            "'=1+1",
            texts[1],
            "\\x1b[2J",
            "-5",
        ]
    write_rows(table, range(2), tmp_path / "out.xlsx")
    with CalamineWorkbook.from_path(tmp_path / "out.xlsx") as book:
        assert [
            row[0] for row in book.get_sheet_by_index(0, load_merged_cells=False).to_python()[1:]
        ] == texts[:2]
    write_frame(pd.DataFrame({"prediction": ["=A1", "-1"], "@p": [0.25, 1.0]}))
    assert capsys.readouterr().out == "prediction,'@p\n'=A1,0.25\n-1,1\n"


def test_libsvm_is_written_where_it_can_hold_the_rows(save, tmp_path):
    write_rows(read_table(save("a,b,y\n0,2.5,1\n3,0,-1\n")), [1, 0], tmp_path / "out.libsvm")
    assert (tmp_path / "out.libsvm").read_text() == "-1 1:3\n1 2:2.5\n"
    table = read_table(save("a,b,y\n0,red,1\n3,blue,-1\n"))
    with pytest.raises(InputError, match="not 'b'"):
        check_output_path(tmp_path / "out.libsvm", table=table)
    with pytest.raises(InputError, match="not 'b'"):
        write_rows(table, [0], tmp_path / "out.libsvm")
    assert (tmp_path / "out.libsvm").read_text() == "-1 1:3\n1 2:2.5\n"
    assert len(list(tmp_path.iterdir())) == 2


def test_bad_outputs_are_refused(save, tmp_path):
    path = save("".join(LINES))
    table = read_table(path)
    for name, message in {
        path.name: "is an input",
        "a.doc": "end it in",
        "b/a.csv": "folder",
    }.items():
        with pytest.raises(InputError, match=message):
            write_rows(table, [0], tmp_path / name)


def test_rows_are_still_copied_after_an_append(save, tmp_path, caplog):
    table = read_table(save("".join(LINES[:4])))
    save("".join(LINES) + "\r\n011;half a li")
    write_rows(table, [1, 0], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == (LINES[0] + LINES[3] + LINES[1]).encode()
    assert not caplog.text


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("now", [[2, 1, 0], [0], None], ids=["sorted", "cut", "deleted"])
def test_rows_outlive_their_file(save, tmp_path, caplog, kind, now):
    text = "id,x,day,kind,class\nk1,0.1,2024-01-31,p,a\nk2,,2024-02-01,q,b\nk3,3,,,a\n"
    first, path = read_table(save(text)), tmp_path / f"input.{kind}"
    write_rows(first, range(3), path)
    table = read_table(path)
    write_rows(first, now, path) if now else path.unlink()
    write_rows(table, range(3), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == text
    assert "written from memory" in caplog.text


def test_parts_may_differ_in_classes_categories_types_and_order(save, tmp_path):
    paths = [
        save("size,code,class\n1.5,01,a\n2.5,02,a\n", "one.csv"),
        save("code;class;size\nX;b;3,5\n01;c;4,5\n", "two.csv"),
    ]
    parts = [pickle.loads(pickle.dumps(take_rows(read_table(p, part=True), [1, 0]))) for p in paths]
    for path in paths:
        path.unlink()
    table = combine(parts)
    assert table.X.to_dict("list") == {
        "size": [2.5, 1.5, 4.5, 3.5],
        "code": ["02", "01", "01", "X"],
    }
    assert table.y.tolist() == ["a", "a", "c", "b"]
    assert origins(table, [0, 3]) == [(str(paths[0]), 2), (str(paths[1]), 1)]
    write_rows(table, [3, 0], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "size,code,class\n3.5,X,b\n2.5,02,a\n"
    other = take_rows(read_table(save("size,kind,class\n1,2,a\n"), part=True), [0])
    with pytest.raises(InputError, match="differ in the columns 'code', 'kind'"):
        write_parts([*parts, other], tmp_path / "out.csv")


def test_libsvm_parts_may_differ_in_width(save):
    tables = [read_table(save(row, f"{row[0]}.svm"), part=True) for row in ("0 1:2\n", "1 2:5\n")]
    table = combine([take_rows(table, [0]) for table in tables])
    assert_array_equal(table.dataset.values, [[2, 0], [0, 5]])


@pytest.mark.skipif(os.name != "posix", reason="needs modes, links and named pipes")
def test_an_output_keeps_its_mode_and_stays_a_link_or_a_pipe(save, tmp_path):
    frame, link, pipe = pd.DataFrame({"a": [1]}), tmp_path / "link.csv", tmp_path / "pipe.csv"
    link.symlink_to("real.csv")
    for mode in 0o600, 0o664:
        real = save("old", "real.csv")
        real.chmod(mode)
        write_frame(frame, link)
        assert link.is_symlink() and real.read_text() == "a\n1\n"
        assert real.stat().st_mode & 0o777 == mode
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_frame(frame, pipe)
        assert reader.read() == b"a\n1\n" and pipe.is_fifo()
