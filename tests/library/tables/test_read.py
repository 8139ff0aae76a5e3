import csv
import gzip
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_array_equal

from ateam import InputError, read_table
from ateam.tables.formats.opening import open_source
from ateam.tables.formats.source import Options
from ateam.tables.learning import learn_schema
from ateam.tables.loading import load_batches
from ateam.tables.new_rows import NewFile, read_new_rows

HEAD = "size,count,colour,class\n"
BODY = "1.5,3,red,yes\n2.25,,blue,no\n-0.5,7,red,yes\n4.75,1,,no\n" * 6
CLEAN = HEAD + BODY
VALUES = [[1.5, 3, 1], [2.25, np.nan, 0], [-0.5, 7, 1], [4.75, 1, np.nan]] * 6


def each_line(change):
    return "".join(change(at, line) + "\n" for at, line in enumerate(CLEAN.splitlines()))


SAVED = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "sep hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",,", ",?,").replace(",", "  "),
    "spaces and decimal commas": CLEAN.replace(",,", ",?,").replace(",", " ").replace(".", ","),
    "padded": CLEAN.replace(",", " , "),
    "padded with tabs": CLEAN.replace(",", ",\t"),
    "gap words": CLEAN.replace(",,", ",NA,"),
    "titles": "Survey of 2024\nBy: Lab 4, Leeds\n\n" + CLEAN,
    "padded titles": "Survey,,,\nDate:,2024-01-01,,\n,,,\n" + CLEAN,
    "comments": "# made by hand\n" + CLEAN + "# the end\n",
    "empty rows": CLEAN.replace("no\n", "no\n,,,\n\n  \n"),
    "trailing separators": each_line(lambda _, line: line + ","),
    "trailing separators in rows": each_line(lambda at, line: line + "," * (at > 0)),
    "trailing separator in header": each_line(lambda at, line: line + "," * (at == 0)),
    "all quoted": each_line(lambda _, line: '"' + line.replace(",", '","') + '"'),
    "single quotes": each_line(lambda _, line: "'" + line.replace(",", "','") + "'"),
    "row names": each_line(lambda at, line: f'"{at}",{line}' if at else line),
    "pandas index": each_line(lambda at, line: f"{at * 7 if at else ''},{line}"),
    "repeated header": HEAD + BODY[: len(BODY) // 2] + HEAD + BODY[len(BODY) // 2 :],
    "totals": CLEAN + "Total,66,,\n",
    "money": re.sub(r"(?m)^(-?)(?=\d)", r"\1$", CLEAN),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(save, form):
    table = read_table(save(SAVED[form]))
    assert list(table.X) == ["size", "count", "colour"]
    assert_array_equal(table.dataset.values, VALUES)
    assert table.y.tolist() == ["yes", "no"] * 12
    assert table.source_rows.tolist() == list(range(1, 25))
    assert_array_equal(read_new_rows(save(SAVED[form]), table.schema).values, VALUES)


def test_labels_stay_as_typed_and_unlabelled_rows_are_counted(save):
    labels = ["NA", "None", "", "01", "1", "hid", "?", "hId"]
    rows = "".join(f"{at}.5,{label}\n" for at, label in enumerate(labels))
    table = read_table(save("x,Kind\n" + rows), target="kind")
    assert table.y.tolist() == ["NA", "None", "01", "1", "hid", "hId"]
    assert table.source_rows.tolist() == [1, 2, 4, 5, 6, 8]
    assert table.overview()["unlabelled_rows"] == 2
    assert "Left out 2 row(s) with no label." in table.notices


def test_options_override_guesses(save):
    path = save(CLEAN)
    table = read_table(path, target=3, nominal=["count"], ignore=["1"])
    assert (table.target, table.schema.arity.tolist()) == ("colour", [2, 2])
    grouped = read_table(path, group="colour")
    assert list(grouped.X) == ["size", "count"]
    assert grouped.groups[:8].tolist() == [1, 0, 1, 2, 1, 0, 1, 3]
    assert read_table(save("a,a\nb,a\nb,b\n"), header=False).y.tolist() == ["a", "a", "b"]
    latin = save(CLEAN.replace("yes", "sí").encode("cp1252"))
    assert read_table(latin, encoding="cp1252").classes.tolist() == ["no", "sí"]


def test_estimators_see_the_types_that_the_reader_chose(save):
    rows = "".join(f"{n},0{n},{n % 2}\n" for n in range(30))
    table = read_table(save("id,code,class\n" + rows), numeric="id", nominal="code")
    schema, values = learn_schema(table.X)
    assert schema.features == table.schema.features
    assert_array_equal(values, table.dataset.values)


def test_late_text_keeps_the_spelling_of_early_cells(save):
    table = read_table(save("a,class\n" + "007,x\n7,y\n" * 150_000 + "b,x\n" * 2))
    assert table.schema.features[0].categories == ("007", "7", "b")


def test_numbered_columns_are_a_header(save):
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 3))).assign(**{"3": [0, 1] * 15})
    assert len(read_table(save(frame.to_csv(index=False)))) == 30
    assert len(read_table(save(frame.to_csv(index=False, header=False)))) == 30


MEASURED = "".join(f"{n * 37 % 101}.5,{n % 2}\n" for n in range(40))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "it is empty"),
        (HEAD, {}, "no rows"),
        (CLEAN, {"target": "kind"}, "'kind' is no column.*'size', 'count'"),
        (CLEAN, {"encoding": "utf-9"}, "unknown encoding"),
        (CLEAN.replace("no", "yes"), {}, "only one class"),
        ("x,y\n" + MEASURED, {"target": "x", "numeric_target": False}, "looks continuous"),
        (CLEAN + "1,2,no\n", {}, "line 26 has 3 cell.*--sep"),
        (CLEAN + "1,2,red,no,5\n" + BODY, {}, "line 26 has 5 cell"),
        (CLEAN + '1,"2,3",no\n', {}, "line 26 has 3 cell"),
        (CLEAN + "1,2,no\n1,2,red,no,5\n", {}, "line 26 has 3 cell"),
        (HEAD + "1,2,red,no,5\n" + BODY + "1,2,no\n", {}, "line 2 has 5 cell"),
        ("1,2\n" + BODY, {}, "line 1 has 2 cell"),
        (CLEAN + '1,2,"red,no\n' + BODY + '1,2,"red,no\n', {}, "line 26 opens a quote"),
        ("x,y\n\n" + MEASURED + "oops,1\n", {}, "line 43: column 'x'.*'oops'.*--nominal"),
        (CLEAN + "inf,2,red,no\n", {}, "line 26: column 'size' contains infinity"),
        ('x,y\n"1,234",a\n5,b\n', {}, "line 2: '1,234'.*--decimal"),
        ("7.5,kind\n" + "1.5,a\n2.5,b\n" * 9, {}, "line 1 could be.*--no-header"),
        (CLEAN.encode("utf-16"), {}, "--encoding"),
        (gzip.compress(CLEAN.encode())[:-9], {}, "damaged or cut short"),
        ("a\n1\n2\n", {}, "only one column"),
        ("@relation r\n@attribute a real\n@attribute b {x,y}\n@data\n1,x\n2\n", {}, "line 6"),
        ("1 1:2\n0 1:3 x\n", {}, "line 2"),
        ("1 1:2\n0 99999999:3\n", {}, "limit"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_bad_files_get_one_line_that_names_the_cause(save, content, options, message):
    with pytest.raises(InputError, match=message):
        read_table(save(content), **options)


def test_a_missing_file_and_one_too_large_for_memory(save, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"absent\.csv: there is no such file"):
        read_table(tmp_path / "absent.csv")
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100_000))
    monkeypatch.setattr(pd, "read_csv", None)
    with pytest.raises(InputError, match=r"memory.*in parts"):
        read_table(save(gzip.compress((HEAD + BODY * 500).encode())))


def test_arff_with_sparse_rows_escapes_weights_and_comments(save):
    table = read_table(
        save(
            "% note\n@RELATION r\n@attribute 'a b' integer [1,9]\n@attribute c{2,'x, \\'y'}\n"
            "@attribute d date\n@attribute k {n,p}\n@data\n"
            "2.7,'x, \\'y',2020-01-01,p,{3}\n{0 4}\n?,?,?,p % gap\n{1 'x, \\'y', 3 p}\n"
        )
    )
    assert table.schema.features[1].categories == ("2", "x, 'y")
    expected = [[2.7, 1, 18262], [4, 0, 0], [np.nan] * 3, [0, 1, 0]]
    assert_array_equal(table.dataset.values, expected)
    assert table.weights.tolist() == [3, 1, 1, 1]
    assert table.y.tolist() == ["p", "n", "p", "p"]


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("a,code,b\n1.5,01,2\n", None),
        ("B,extra,kind,Code,a\n2,z,y,1,1.5\n", [1]),
        ("1.5,01,2\n", None),
        ("other,1.5,01,2\n", [2]),
        ("kind;a;code;b\n;1,5;01;2\n", [-1]),
    ],
)
def test_new_rows_take_the_training_types(save, content, labels):
    table = read_table(save("kind,a,code,b\nx,1,01,5\ny,2,A7,6\n"), target=1)
    rows = read_new_rows(save(content, "new.csv"), table.schema)
    assert_array_equal(rows.values, [[1.5, 0, 2]])
    assert labels == (None if rows.y is None else rows.labels(table.classes).tolist())


def test_arff_reads_as_weka_reads_it(save):
    head = "@relation r\n@attribute x numeric\n@attribute k {p,'?'}\n@attribute c {a,b}\n@data\n"
    table = read_table(save(head + "1,p,a,{100}\n1,?,b\n2,'?',b%checked {3}\n{0 5}, {0.5}\n"))
    assert table.y.tolist() == ["a", "b", "b", "a"]
    assert table.weights.tolist() == [100, 1, 1, 0.5]
    assert table.schema.features[1].categories == ("?", "p")
    assert_array_equal(table.dataset.values[:, 1], [1, np.nan, 0, 1])
    with pytest.raises(InputError, match=r"line 6 has the weight '\{-1\}'"):
        read_table(save(head + "1,p,a,{-1}\n"))
    keel = read_table(save(head.replace("a,b", "5%,9%") + "1,p,5%\n2,p,9% % a note\n"))
    assert keel.y.tolist() == ["5%", "9%"] and keel.weights is None


def test_a_column_of_weights_is_no_feature(save):
    table = read_table(save("x;kind;w\n1;a;0,5\n2;;oops\n4;b;0\n"), weight="w")
    assert (table.target, list(table.X), table.weights.tolist()) == ("kind", ["x"], [0.5, 0])
    for new in "x\n7\n", "7;a;2\n":
        assert read_new_rows(save(new), table.schema).values.tolist() == [[7]]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("-1", "line 3: .*'w' is '-1'"),
        ("", "line 3: .*'w' is missing"),
        ("heavy", "line 3: .*'w' is 'heavy'"),
        ("inf", "line 3: .*'w' is 'inf'"),
        ("0", "every row has the weight 0"),
    ],
)
def test_bad_weights_are_named(save, cell, message):
    with pytest.raises(InputError, match=message):
        read_table(save(f"x,w,class\n1,0,a\n2,{cell},b\n"), weight="w")


@pytest.mark.parametrize("spell", ["m{}".format, str])
def test_an_identifier_that_repeats_holds_categories(save, spell):
    rows = "".join(f"{spell(n)},{spell(n * 7 % 80)},{n % 2}\n" for n in range(400))
    table = read_table(save("order_id,merchant_id,class\n" + rows))
    assert (list(table.X), table.schema.arity.tolist()) == (["merchant_id"], [80])
    assert "Used as features: 'merchant_id' (identifiers that repeat)" in table.notices[-1]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ([" $-   ", " $75,50 "], [0, 75.5]),
        ([" $1.250,00 ", " $(2.310,25)"], [1250, -2310.25]),
        (["($1,250.00)", "$ -", "-$3.5", "$-4"], [-1250, 0, -3.5, -4]),
        ([" -   € ", "(2.310,25) €", "7,5- €"], [0, -2310.25, -7.5]),
        (["CHF 1'250.50", "CHF -3"], [1250.5, -3]),
        (["R$ 1.250,5", "R$ 3"], [1250.5, 3]),
        (["₹1,25,000.50", "₹12"], [125000.5, 12]),
        (["980,5", "1.250"], [980.5, 1250]),
        (["0,5", "75.787", "2.310,25"], [0.5, 75787, 2310.25]),
    ],
)
def test_amounts_are_numbers(save, cells, numbers):
    rows = "".join(f"{cell};{at % 2}\n" for at, cell in enumerate(cells))
    table = read_table(save("amount;class\n" + rows))
    assert table.X["amount"].tolist() == numbers


def test_a_point_among_decimal_commas_is_not_taken_for_thousands_on_a_guess(save):
    path = save("x;class\n12,5;a\n3,25;b\n75.787;a\n")
    with pytest.raises(InputError, match=r"line 4: '75.787'.*--decimal"):
        read_table(path)
    assert read_table(path, decimal=",").X["x"].tolist() == [12.5, 3.25, 75787]


def test_held_out_rows_have_no_say_in_the_schema(save):
    def read(last):
        rows = "".join(f"{n % 3},{'ab'[n % 2]},,{n},01/02/2024,{n % 2}\n" for n in range(30))
        path = save("grade,kind,late,line,when,class\n" + rows + last * 2)
        return read_table(path, hold_out=lambda rows: np.arange(len(rows.data.labels)) >= 30)

    plain, odd = read("1,a,,30,01/02/2024,0\n"), read("many,A,text,0,31/01/2024,0\n")
    assert plain.schema == odd.schema
    assert_array_equal(plain.dataset.values[:30], odd.dataset.values[:30])
    assert_array_equal(odd.dataset.values[30], [np.nan, 2, np.nan])
    assert "2 held-out cell(s) of 'grade' count as gaps" in odd.notices[0]
    with pytest.raises(InputError, match=r"line 42: .*'oops'"):
        read_table(save("x,y\n" + MEASURED + "oops,1\n"), hold_out=lambda _: np.arange(41) > 30)


def test_new_rows_must_have_the_used_columns_but_libsvm_may_stop_early(save):
    schema = read_table(save(CLEAN)).schema
    with pytest.raises(InputError, match="trained on: 'count'"):
        read_new_rows(save("size,colour\n1,red\n"), schema)
    with pytest.raises(InputError, match="no labels"):
        read_new_rows(save("size,count,colour\n1,2,red\n"), schema, labelled=True)
    schema = read_table(save("+1 0:5 3:2\n-1 1:4\n")).schema
    assert_array_equal(read_new_rows(save("0 1:7\n0\n"), schema).values, [[0, 7, 0, 0], [0] * 4])


REFUSED = {
    "ReutersCorn-test.arff": "no usable column",
    "PAAweightsTest.arff": "relational",
    "house-votes-84-quoted-lines.data": "wrapped in quotes",
}


def test_files_from_the_wild_match_their_index(data_folder):
    with (data_folder / "wild" / "INDEX.tsv").open(encoding="utf-8") as index:
        entries = [entry for entry in csv.DictReader(index, delimiter="\t") if entry["rows"]]
    assert len(entries) > len(REFUSED)
    for entry in entries:
        path = data_folder / "wild" / entry["file"]
        position = re.search(r"column (\d+)", entry["class_column"])
        target = position and position[1]
        if path.name in REFUSED:
            with pytest.raises(InputError, match=REFUSED[path.name]):
                read_table(path, target=target)
            continue
        table = read_table(path, target=target)
        counts = {f"{label}={count}" for label, count in table.overview()["classes"].items()}
        assert counts == set(entry["class_counts"].split("; ")) - {""}, path.name
        assert (len(table), sum(table.missing)) == (int(entry["rows"]), int(entry["missing_cells"]))
        rows = read_new_rows(path, table.schema)
        assert_array_equal(rows.values, table.dataset.values)
        assert_array_equal(rows.y, table.y)


def test_clean_sets_read_as_pandas_reads_them(data_folder):
    paths = [*data_folder.glob("paper/*.csv*"), *data_folder.glob("more/*.csv*")]
    assert paths
    for path in paths:
        table, expected = read_table(path), pd.read_csv(path).drop(columns="class")
        assert list(table.X) == list(expected), path.name
        assert_array_equal(table.X.select_dtypes("number"), expected.select_dtypes("number"))


@pytest.mark.parametrize("form", [*SAVED, "quoted lines", "arff"])
def test_batches_hold_the_rows_of_the_whole(save, form):
    lines = CLEAN.replace("yes", '"y\n1,2,red,\nes"')
    head = "".join(f"@attribute {name} string\n" for name in HEAD.split(",")).replace("\n s", " s")
    path = save({**SAVED, "quoted lines": lines, "arff": f"{head}@data\n{BODY}"}[form])
    table = read_table(path)
    for size in 1, 5:
        source = open_source(path, Options())
        frames = [frame for frame, _ in load_batches(source, {table.schema.target_place}, size, [])]
        assert max(map(len, frames)) <= size
        labels = pd.concat(frames)[table.schema.target_place].str.strip()
        assert labels.tolist() == table.y.tolist()
        assert source.notices == table.source.notices
    (rows,) = NewFile(path, table.schema).batches()
    assert_array_equal(rows.values, VALUES)


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", ",")])
def test_floats_read_exactly(save, sep, decimal):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=300) * 10.0 ** rng.integers(-30, 30, 300)
    frame = pd.DataFrame({"x": numbers, "class": ["a", "b"] * 150})
    table = read_table(save(frame.to_csv(index=False, sep=sep, decimal=decimal)))
    assert_array_equal(table.X["x"], numbers)


def test_an_accent_apart_from_its_letter_is_the_same_text(save):
    table = read_table(save("caf\xe9,class\nZ\xfcrich,a\nZu\u0308rich,b\nBern,a\n"))
    assert table.dataset.values[:, 0].tolist() == [1, 1, 0]
    assert read_new_rows(save("cafe\u0301\nZu\u0308rich\n"), table.schema).values.tolist() == [[1]]
