import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from ateam import C45Classifier, CNNSelector
from ateam.errors import InputError
from ateam.tables import limits
from ateam.tables.columns import Column
from ateam.tables.labels import encode_labels
from ateam.tables.learning import learn_schema
from ateam.tables.schema import Schema
from ateam.text import printable, spreadsheet_safe

NAN = np.nan
CELLS = {"size": [1.5, None, 3.0], "colour": ["red", "blue", None], "open": [True, False, True]}
ROWS = [list(row) for row in zip(*CELLS.values(), strict=True)]
VALUES = [[1.5, 1, 1], [NAN, 0, 0], [3, NAN, 1]]


@pytest.mark.parametrize("copies", [1, 20])
@pytest.mark.parametrize(
    "make",
    [
        lambda rows: rows,
        lambda rows: np.array(rows, dtype=object),
        lambda rows: np.array([["?" if cell is None else cell for cell in row] for row in rows]),
        lambda rows: pd.DataFrame(rows, columns=list(CELLS)),
        lambda rows: pd.DataFrame(rows, columns=list(CELLS)).convert_dtypes(),
        lambda rows: pd.DataFrame(rows, columns=list(CELLS)).astype({"colour": "category"}),
        lambda rows: pl.DataFrame(rows, schema=list(CELLS), orient="row"),
    ],
)
def test_every_container_encodes_alike(make, copies):
    X = make(ROWS * copies)
    schema, values = learn_schema(X)
    assert schema.arity.tolist() == [0, 2, 2]
    assert_array_equal(values, VALUES * copies)
    assert values.flags.c_contiguous and values.flags.writeable
    for row in range(3):
        assert_array_equal(schema.encode(X[row : row + 1]), [VALUES[row]])


def test_frames_go_by_name_and_unseen_categories_get_the_arity():
    schema, _ = learn_schema(pd.DataFrame(CELLS))
    new = pd.DataFrame({"open": ["TRUE"], "extra": [0], "colour": ["pink"], "size": [2]})
    assert_array_equal(schema.encode(new), [[2, 2, 1]])
    assert_array_equal(schema.encode(schema.decode(schema.encode(new))), [[2, 2, 1]])
    with pytest.raises(InputError, match="trained on: 'size'"):
        schema.encode(new.drop(columns="size"))
    with pytest.raises(InputError, match=r"'size' holds numbers, but 'big'") as caught:
        schema.encode(new.assign(size="big"))
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)  # as joblib does


def test_a_float_array_is_not_copied_and_keeps_every_column():
    X = np.column_stack([np.arange(50.0), np.ones(50), np.full(50, NAN)])
    schema, values = learn_schema(X)
    assert values is X
    X.flags.writeable = False
    assert schema.encode(X).flags.writeable


def test_identifiers_unclear_dates_and_free_text_are_left_out_with_a_warning():
    frame = pd.DataFrame(
        {
            "user_id": range(30),
            "acid": range(30),
            "day": pd.date_range("2024-01-01", periods=30),
            "stamp": ["03/04/2024"] * 30,
            "note": [f"this is note {n} of many" for n in range(30)],
            "declared": pd.Categorical([f"c{n}" for n in range(30)]),
        }
    )
    with pytest.warns(UserWarning, match="'user_id' .identifier"):
        schema, _ = learn_schema(frame)
    assert [column.name for column in schema.features] == ["acid", "day", "declared"]


def test_a_column_that_was_empty_in_training_takes_anything():
    schema, _ = learn_schema(pd.DataFrame({"a": [1, 2], "b": [None, None], "c": [NAN, NAN]}))
    new = pd.DataFrame({"a": [1], "b": ["x"], "c": ["y"]})
    assert_array_equal(schema.encode(new), [[1, NAN, NAN]])


def test_na_is_a_category_only_among_codes_like_it():
    schema, _ = learn_schema([["EU", "red"], ["NA", "NA"], ["AS", "None"]])
    assert [c.categories for c in schema.features] == [("AS", "EU", "NA"), ("None", "red")]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"a": [1, 2], "b": [1, np.inf]}), "row 2: column 'b' contains infinity"),
        (np.ones(3), "Reshape your data"),
        (np.ones((3, 0)), r"0 feature\(s\)"),
        (np.ones((2, 2), complex), "Complex data not supported"),
        (sparse.coo_array((10**7, 10**5)), "MB of memory.*sparse X"),
        ([[1, 2], [3]], "differ in length"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "share a name"),
        (pd.DataFrame({"a": [[1], [2]]}), "'a' holds a list"),
        (pd.DataFrame({"a": ["01/02/2024"]}), "no usable column"),
        (np.ones((1, limits.MAX_COLUMNS + 1)), "limit"),
        (pd.DataFrame({"a": pd.Categorical(range(limits.MAX_CATEGORIES + 1))}), "limit"),
    ],
)
def test_bad_tables_are_named(X, message):
    with pytest.raises(InputError, match=message):
        learn_schema(X)


def test_a_schema_survives_json_and_damage_is_refused():
    schema, _ = learn_schema(pd.DataFrame(CELLS), nominal=["size"])
    schema = Schema((*schema.columns, Column("id", "ignored", reason="as asked")))
    assert schema.columns[0].categories == ("1.5", "3")
    data = json.loads(json.dumps(schema.to_dict()))
    assert Schema.from_dict(data) == schema
    first = data["columns"][0]
    changes = [{"type": "numeric"}, {"categories": [1]}, {"categories": []}, {"name": None}]
    changes += [{"temporal": "date"}, {"temporal": []}, {"date_order": "ddd"}]
    columns = [[], [first, first], *([first | change] for change in changes)]
    for damaged in [
        None,
        {},
        data | {"target_place": 9},
        *(data | {"columns": c} for c in columns),
    ]:
        with pytest.raises(InputError, match="damaged"):
            Schema.from_dict(damaged)


@pytest.mark.parametrize(
    "y", [[10, 2, 10], ["b", "a", "b"], [True, False, True], pd.Categorical(["b", "a", "b"])]
)
def test_labels_keep_their_type(y):
    classes, codes = encode_labels(y)
    assert codes.tolist() == [1, 0, 1]
    assert [(type(label), label) for label in classes[codes].tolist()] == [(type(v), v) for v in y]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0.5, 1], "continuous"),
        (["a", None], "missing"),
        (["a", NAN], "missing"),
        (np.array(["a", 1], dtype=object), "mixes"),
        (None, "requires y"),
        ([*range(limits.MAX_CLASSES + 1)] * 3, "limit"),
        (load_diabetes().target, "looks continuous, with 214 distinct"),
        (load_diabetes().target.astype(int), "looks continuous"),
    ],
)
def test_bad_labels_are_named(y, message):
    with pytest.raises(InputError, match=message):
        encode_labels(y)


def test_categories_and_text_are_always_classes():
    y = pd.Series(load_diabetes().target)
    for labels in y.astype("category"), y.astype(str), pd.Categorical(y / 7):
        classes, codes = encode_labels(labels)
        assert len(classes) == 214 and classes[codes].tolist() == list(labels)
    assert encode_labels(pd.cut([1, 7], [0, 5, 9]))[0].tolist() == ["(0, 5]", "(5, 9]"]
    X = np.arange(1.0, 9)[:, None]
    for ranges in pd.cut(X[:, 0], 2), pd.cut(X[:, 0], 2, labels=[0.5, 1.5]):
        assert C45Classifier().fit(X, ranges).score(X[[0, 7, 7]], ranges[[0, 7, 0]]) == 2 / 3
    assert len(encode_labels([*range(300)] * 3)[0]) == 300


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_estimators_can_follow_a_one_hot_encoder(kind):
    X, y = [["a"], ["b"], ["c"]] * 10, [0, 1, 0] * 10
    assert make_pipeline(OneHotEncoder(), C45Classifier()).fit(X, y).predict(X).tolist() == y
    matrix, selector = kind(OneHotEncoder().fit_transform(X)), CNNSelector(random_state=0)
    kept, _ = selector.fit_resample(matrix, y)
    assert type(kept) is kind
    assert_array_equal(kept.toarray(), matrix.toarray()[selector.sample_indices_])


def test_text_stays_text():
    assert printable("é\x1b[2J\n\u202e") == "é\\x1b[2J\\n\\u202e"
    for cell in ["=1+1", " =A1", "@SUM(A1)", "-2+3", "+cmd", "\t=1"]:
        assert spreadsheet_safe(cell) == "'" + cell
    for cell in ["-1", "+1", "-1.5e-3", "-", "a=b"]:
        assert spreadsheet_safe(cell) == cell
