import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ateam.errors import InputError
from ateam.tables.new_rows import read_new_rows
from ateam.tables.parts import combine, take_rows
from ateam.tables.read import read_table
from ateam.tables.write import write_rows

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 3))
COUNTS = np.rint(30 + 6 * X[:, 0] + 3 * RNG.normal(size=600)).astype(int)
CODES = RNG.permutation(60)[np.unique(COUNTS, return_inverse=True)[1]]
NOISE = RNG.integers(30, size=600)


def text(y, name="y"):
    return pd.DataFrame(X, columns=[*"abc"]).assign(**{name: y}).to_csv(index=False)


@pytest.mark.parametrize(
    ("y", "name", "options", "numeric"),
    [
        (X[:, 0], "y", {}, True),
        (X[:, 0], "label", {}, True),
        (NOISE % 5 / 2, "y", {}, True),
        (NOISE % 5 / 2, "class", {}, False),
        ([f"${n % 5}" for n in NOISE], "y", {}, True),
        ([f"0:{n:02}:30" for n in NOISE], "y", {}, True),
        (NOISE % 20, "y", {}, False),
        (NOISE % 20, "y", {"numeric_target": True}, True),
        (COUNTS, "y", {}, True),
        (COUNTS, "label", {}, False),
        (COUNTS, "y", {"nominal": "y"}, False),
        ([f"{n:03}" for n in COUNTS], "y", {}, False),
        (CODES, "y", {}, False),
        (NOISE, "y", {"numeric": "y"}, True),
        (NOISE, "y", {"numeric_target": False}, False),
    ],
)
def test_the_kind_of_target_is_told_and_said(save, y, name, options, numeric):
    table = read_table(save(text(y, name)), **options)
    assert (table.dataset.targets is not None) == (len(table.classes) == 0) == numeric
    assert ("which is numeric" in table.notices[0]) == numeric


def test_row_numbers_of_a_file_sorted_by_class_do_not_make_codes_amounts(save):
    frame = pd.DataFrame({"n": 0, "x": X[:, 0], "y": CODES}).sort_values("y")
    assert len(read_table(save(frame.assign(n=range(600)).to_csv(index=False))).classes) > 20


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (NOISE, {}, "--numeric or in --nominal"),
        ([2.5] * 600, {}, "is 2.5 in every row"),
        ([*X[1:, 0], np.inf], {}, "line 601: .*'inf' is no finite number"),
        ([*X[1:, 0], "ask"], {}, "line 601: .*'ask' is no finite number"),
        (["a", "b"] * 300, {"numeric_target": True}, "line 2: .*'a' is no finite number"),
        (X[:, 0], {"numeric_target": False}, "looks continuous"),
    ],
)
def test_a_bad_target_gets_one_line(save, y, options, message):
    with pytest.raises(InputError, match=message):
        read_table(save(text(y)), **options)


@pytest.mark.parametrize("name", ["out.csv", "out.arff", "out.libsvm", "out.xlsx"])
def test_amounts_survive_gaps_new_rows_parts_and_output(save, tmp_path, name):
    prices = np.round(np.exp(7 + X[:, 0]), 2)
    path = save(text(["NA", "", *(f"${price:,.2f}" for price in prices[2:])]))
    table = read_table(path)
    assert table.unlabelled == 2
    assert_allclose(table.y, prices[2:])
    assert_array_equal(read_new_rows(path, table.schema).y, [np.nan, np.nan, *table.y])
    union = combine([take_rows(table, range(50)), take_rows(table, range(50, 99))])
    write_rows(union, range(99), tmp_path / name)
    for found in union, read_table(tmp_path / name):
        assert_array_equal(found.y, table.y[:99])


def test_a_label_is_one_class_however_its_accents_are_composed(save):
    table = read_table(save(text(["caf\u00e9", "cafe\u0301", "tea"] * 200)))
    assert table.classes.tolist() == ["caf\u00e9", "tea"]
