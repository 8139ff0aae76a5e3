import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from ateam import C45Classifier, read_table, save_model
from ateam.errors import InputError
from ateam.tables.new_rows import NewFile

ROWS = np.arange(60)
FRAME = pd.DataFrame(
    {
        "id": ROWS + 500,
        "used": [f"{row * 7 % 60}.5%" for row in ROWS],
        "day": (pd.Timestamp("2024-01-01") + pd.to_timedelta(ROWS, "D")).strftime("%d/%m/%Y"),
        "colour": ["red", "blue", "green"] * 20,
        "size": ROWS % 7 + 0.5,
        "class": np.where((ROWS > 40) | (ROWS * 7 % 60 > 40), "a", "b"),
    }
)


@pytest.mark.parametrize(
    ("change", "line"),
    [
        ({}, None),
        ({"size": [7.0, *FRAME["size"][1:]]}, None),
        ({"size": FRAME["size"] + 50}, "'size' lies mostly outside its training range, 0.5 to 6.5"),
        ({"colour": "RED"}, "'colour' holds mostly categories that training never saw"),
        ({"used": FRAME["used"].str[:-1]}, "'used' .*percent sign"),
        ({"day": "01/01/1999"}, "'day' lies mostly outside .* 2024-01-01 to 2024-02-29"),
    ],
)
def test_a_column_unlike_its_training_rows_is_named_once(save, change, line):
    schema, new = read_table(save(FRAME.to_csv(index=False))).schema, FRAME.assign(**change)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(2):
            schema.encode_new(new, np.arange(4))
    in_files = NewFile(save(new.to_csv(index=False)), schema).whole().notices
    for lines in [str(warning.message) for warning in caught], in_files:
        assert len(lines) == bool(line)
        assert not line or pd.Series(lines).str.contains(line).all()


@pytest.mark.parametrize("header", [True, False])
def test_a_model_fitted_on_a_table_predicts_its_file_and_the_raw_frame(ateam, save, header):
    path = save(FRAME.assign(id=ROWS).to_csv(index=False, header=header))
    table = read_table(path)
    model = C45Classifier().fit(table.X.iloc[1:], table.y[1:])
    expected = model.predict(table.X)
    assert table.schema.columns[0].type == "ignored" and (expected == table.y).mean() > 0.9
    save_model(model, "m.ateam")
    assert ateam("predict", "m.ateam", path).stdout.split()[1:] == expected.tolist()
    raw = pd.read_csv(path, header=0 if header else None).iloc[:, :-1]
    assert_array_equal(model.predict(raw), expected)
    rescaled = C45Classifier().fit(table.X.select_dtypes("number") / 1000, table.y)
    assert not any(column.temporal for column in rescaled.schema_.features)


def test_new_rows_need_only_the_columns_that_the_model_reads(save):
    schema, read = read_table(save(FRAME.to_csv(index=False))).schema, np.array([0, 3])
    expected, few = schema.encode(FRAME), FRAME[["size", "used"]]
    expected[:, 1:3] = np.nan
    assert_array_equal(schema.encode_new(few, read), expected)
    assert_array_equal(
        NewFile(save(few.to_csv(index=False)), schema, read=read).whole().values, expected
    )
    with pytest.raises(InputError, match="trained on: 'size';"):
        schema.encode_new(FRAME[["used"]], read)
