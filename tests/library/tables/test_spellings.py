from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ateam.errors import InputError
from ateam.tables.learning import learn_schema
from ateam.tables.new_rows import read_new_rows
from ateam.tables.read import read_table
from ateam.tables.schema import Schema

FLAGS = [
    ("No", "Yes"),
    ("f", "t"),
    ("N", "Y"),
    ("FALSE", "TRUE"),
    (False, True),
    (0, 1),
    (0.0, 1.0),
]


@pytest.mark.parametrize("trained", FLAGS)
def test_a_flag_is_one_thing_however_it_is_spelled(save, trained):
    def text(pair):
        return "x,y\n" + f"{pair[0]},a\n{pair[1]},b\n" * 10

    schemas = read_table(save(text(trained))).schema, learn_schema(pd.DataFrame({"x": trained}))[0]
    for schema in (Schema.from_dict(schema.to_dict()) for schema in schemas):
        for given in FLAGS:
            assert schema.encode(pd.DataFrame({"x": given})).ravel().tolist() == [0, 1]
            assert schema.encode(pd.DataFrame({"x": given * 10})).ravel().tolist() == [0, 1] * 10
            assert read_new_rows(save(text(given)), schema).values.ravel().tolist() == [0, 1] * 10


def test_mixed_spellings_merge_but_letters_and_measurements_are_no_flags():
    frame = {"a": ["Yes", "yes", "no", "N", "Y"], "b": [*"FMFMF"], "c": [*"fntfn"], "d": range(5)}
    schema, values = learn_schema(pd.DataFrame(frame))
    assert schema.arity.tolist() == [2, 2, 3, 0] and values[:, 0].tolist() == [1, 1, 0, 0, 1]
    assert schema.encode([["1", "no", "true", 1]]).tolist() == [[1, 2, 3, 1]]
    with pytest.raises(InputError, match="'yes' is not one"):
        schema.encode([["1", "F", "t", "yes"]])


def test_a_code_is_the_same_in_any_numeric_form():
    schema, values = learn_schema([["7"], ["7.0"], ["8.1"], ["007"]], nominal=[0])
    assert values.ravel().tolist() == [1, 1, 2, 0]
    for cell in 7, 7.0, "7.00", Decimal("7.0000000000000000"), np.float32(7):
        assert schema.encode(np.array([[cell]], object)).item() == 1
    assert (schema.encode(np.full((20, 1), 8.1, np.float32)) == 2).all()


@pytest.mark.parametrize(
    ("cells", "values", "unit", "example"),
    [
        (["83.7%", "5%"], [0.837, 0.05], "%", ""),
        (["$1,200.50", "$3"], [1200.5, 3], "$", "$1,200.50"),
        (["1.200,5 €", "1.300 €"], [1200.5, 1300], "€", "1.200,5 €"),
        (["31/01/1970", "01/02/1970"], [30, 31], "", "31/01/1970"),
        (["1970-01-31", "1970-02-01 12:00"], [30, 31.5], "", ""),
    ],
)
def test_python_reads_amounts_and_dates_as_a_file_does(save, cells, values, unit, example):
    frame = pd.DataFrame({"x": cells * 10, "y": [*"ab"] * 10})
    table = read_table(save(frame.to_csv(index=False)))
    assert_allclose(table.dataset.values[:2, 0], values)
    for schema in table.schema, learn_schema(frame[["x"]])[0]:
        assert (schema.columns[0].unit, schema.columns[0].example) == (unit, example)
        for rows in slice(1, 2), slice(None):
            assert_array_equal(schema.encode(frame[rows]), table.dataset.values[rows])
