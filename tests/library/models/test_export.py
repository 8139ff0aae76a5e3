"""Exported models against `predict`, in gcc, onnxruntime, SQLite, DuckDB and PostgreSQL."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import chips
from ateam import ATeamClassifier, C45Classifier, InputError, export_model
from ateam.models.decisions import Reasons, choose, parse_threshold
from ateam.models.files import write_model
from ateam.models.model import Model
from ateam.stack.model.records import NUMBER, SPLIT, TERM, VOTE
from ateam.stack.model.rounding import rounded
from ateam.tables.columns import Column
from ateam.tables.schema import Schema
from export_runners import STRICT, query, run, run_c
from made_up import mixed
from sparse_models import random_ensemble, random_integer_model, random_rows

HOSTILE = [
    "it's",
    'a "b"',
    "*/ x /*",
    "back\\",
    "two\nlines",
    "select",
    "??/",
    "'); DROP TABLE data; --",
    "50% $name ü漢",
    "label",
    "t1",
    "é" * 40,
]


def make_model(arity, classes, seed=0, names=None, **sizes):
    names = names or [f"column {at}" for at in range(len(arity))]
    pool = HOSTILE + [f"kind {code}" for code in range(max(arity))]
    columns = [
        Column(name, "nominal", tuple(sorted(pool[:count]))) if count else Column(name, "numeric")
        for name, count in zip(names, arity, strict=True)
    ]
    rng = np.random.default_rng(seed)
    ensemble = random_ensemble(np.array(arity, np.int32), len(classes) or 1, rng, **sizes)
    return Model(ensemble, Schema(tuple(columns)), np.array(classes))


def make_rows(model, count=200):
    """With gaps, unseen categories, and rows that come twice."""
    values = random_rows(model.schema.arity, count, np.random.default_rng(1))
    values[-5:], values[0] = values[1:6], np.nan
    return as_frame(model, values)


def as_frame(model, values):
    frame = model.schema.decode(values)
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].astype(object).where(frame[name].notna(), None)
    return frame


def check(target, model, folder, frame=None):
    frame = make_rows(model) if frame is None else frame
    labels, shares = run(target, model, frame, folder)
    if len(model.classes):
        assert_allclose(shares, model.predict_proba(frame), rtol=0, atol=1e-9)
        assert labels == model.predict(frame).tolist()
    else:
        assert_allclose(labels, model.predict(frame), rtol=0, atol=1e-9)


def with_ensemble(model, **changes):
    return replace(model, ensemble=replace(model.ensemble, **changes))


def test_users_text_stays_text(target, tmp_path):
    classes = sorted([*HOSTILE, "é" * 41, "Select", "SELECT"])
    model = make_model([0, 12, 0, 0, 3, 0, 0, 0, 2, 0, 300, 0], classes, 0, HOSTILE, n_splits=120)
    check(target, model, tmp_path)


@pytest.mark.parametrize(
    ("arity", "classes"),
    [([0, 0], [False, True]), ([4, 2], [-1, 5, 7]), ([0, 3], [0.5, 2.0]), ([0, 3, 0], [])],
)
def test_any_kind_of_column_and_label(target, tmp_path, arity, classes):
    check(target, make_model(arity, classes), tmp_path)


@pytest.mark.parametrize("n_classes", [1, 2, 3, 10])
def test_an_integer_model_is_the_same_in_every_form(target, tmp_path, n_classes):
    model, values, _ = random_integer_model(20 + n_classes, n_classes, 25, 12)
    values[:5] = np.where(model.schema.arity, np.nan, [[1e300], [-1e300], [0], [32768], [-0.5]])
    check(target, model, tmp_path, as_frame(model, values))


def in_integers(model):
    values = model.schema.encode(make_rows(model))
    return replace(model, ensemble=rounded(model.ensemble, values))


@pytest.mark.parametrize(
    ("classes", "text", "form"),
    [("ab", "a=0.2", replace), ("ab", "b=0.9", in_integers), ("abc", "a=0.1", replace)],
)
def test_a_threshold_is_carried_into_every_form(target, tmp_path, classes, text, form):
    model = form(make_model([0, 4, 0], list(classes)))
    frame = make_rows(model)
    chosen = choose(model.predict_proba(frame), parse_threshold([text], model.classes))
    labels = run(target, model, frame, tmp_path, threshold=text)[0]
    assert labels == model.classes[chosen].tolist() != model.predict(frame).tolist()


@pytest.mark.parametrize("target", ["sqlite", "duckdb", "postgres"], indirect=True)
@pytest.mark.parametrize(("classes", "form"), [("ab", replace), ("", replace), ("ab", in_integers)])
def test_the_query_gives_the_reasons_and_needs_only_the_columns_read(
    target, tmp_path, classes, form
):
    model = form(make_model([0, 4, 0, 0, 12], list(classes), names=HOSTILE[:5]))
    columns = (*model.schema.columns, Column("unread", "numeric"))
    wide = model.ensemble.widened(np.arange(5), Schema(columns).arity)
    model = replace(model, ensemble=wide, schema=Schema(columns), positive=0 if classes else None)
    frame = make_rows(model)
    notes = export_model(model, tmp_path / "model.sql", reasons=3)
    given = frame.drop(columns="unread").reset_index()
    found = query(target, (tmp_path / "model.sql").read_text(), given).iloc[:, -3:]
    expected = Reasons.of(model, 3).find(model, model.schema.encode(frame))
    assert found.astype(object).where(found.notna(), None).to_numpy().tolist() == expected.tolist()
    assert list(found) == ["reason_1", "reason_2", "reason_3"] and None in expected[:, 2]
    assert notes[0].startswith("It reads 5 of 6 columns")


@chips.needed
def test_tables_stay_in_the_flash_of_an_arduino_and_a_label_links_no_exp(tmp_path):
    model = make_model([0, 5, 0, 0], ["a", "b", "c"], n_splits=100, n_features=40)
    values = model.schema.encode(make_rows(model, 30))
    found = chips.run_on_avr(model, values, tmp_path)
    assert found.results == model.ensemble.predict(values).tolist() and found.stack < 1200
    assert chips.sections(chips.AVR, tmp_path / "main")[1] == 0 and model.ensemble.size > 500
    assert b" exp" not in subprocess.check_output(["avr-nm", tmp_path / "main"])


@chips.needed
@pytest.mark.parametrize("integer", [False, True])
def test_export_states_the_flash_that_a_linker_finds(ateam, tmp_path, integer):
    model = (in_integers if integer else replace)(make_model([0, 5, 0, 0], ["a", "b"], seed=4))
    write_model(model, "small.ateam")
    note = ateam("export", "small.ateam", "-o", "small.h").stderr.splitlines()[-1]
    stated = [int(x.replace(",", "")) for x in re.findall(r"(?:about|or) ([\d,]+)", note)]
    call = "ateam_cells(row, cells)" if integer else "result = ateam_label(row)"
    linked = [chips.float_bytes(model, call, tmp_path, single) for single in (False, True)]
    assert_allclose(stated, linked, rtol=0.06)


def test_a_header_in_integers_refuses_what_it_cannot_hold(tmp_path):
    with pytest.raises(InputError, match="only for two classes"):
        export_model(in_integers(make_model([0], [1, 2, 3])), tmp_path / "a.h", threshold="1=0.1")
    with pytest.raises(InputError, match="32,767"):
        export_model(in_integers(make_model([40_000], [1, 2], n_splits=3)), tmp_path / "a.h")


def test_a_date_is_given_as_days_since_1970(target, tmp_path):
    days = 19_000 + np.arange(200) / 4
    dates = pd.DataFrame({"day": pd.to_datetime(days, unit="D")})
    fitted = ATeamClassifier(size=10, effort=0.1, random_state=0).fit(dates, days > 19_020.1)
    model = Model(fitted.ensemble_, fitted.schema_, fitted.classes_)
    labels, shares = run(target, model, pd.DataFrame({"day": days}), tmp_path)
    assert_allclose(shares, fitted.predict_proba(dates), rtol=0, atol=1e-9)
    assert np.mean(np.array(labels, bool) == (days > 19_020.1)) > 0.97


@pytest.mark.parametrize("arity", [[0], [3]])
def test_a_model_with_no_tree(target, tmp_path, arity):
    model = make_model(arity, ["a", "b"])
    model = replace(model, ensemble=model.ensemble.subset([]))
    check(
        target, with_ensemble(model, votes=np.array([(0, 1, 0.5)] * arity[0], VOTE)[:1]), tmp_path
    )


def test_a_deep_tree_many_trees_extreme_votes_and_cells_on_a_threshold(target, tmp_path):
    chain = [(2 * at, 0, -1, 0, at / 10, 0) for at in range(150)]
    stumps = [(0, 0, -1, 0, at / 100, 0) for at in range(1100)]
    voting = [*range(0, 150, 7), *range(150, 1250)]
    votes = [(2 * at + 2, 1, (-1) ** at * (2000 if at < 150 else 0.5)) for at in voting]
    model = with_ensemble(
        make_model([0], ["a", "b"]),
        terms=np.array([(0, 0, NUMBER, 1, 0)], TERM),
        splits=np.array(chain + stumps, SPLIT),
        votes=np.array(votes, VOTE),
        shares=np.ones(2501),
    )
    check(target, model, tmp_path, pd.DataFrame({"column 0": np.arange(-1, 320) / 20}))


def test_more_derived_features_and_classes_than_one_step_of_sql_takes(tmp_path, monkeypatch):
    monkeypatch.setattr("ateam.models.export.sql_steps._MOST_COLUMNS", 250)
    model = make_model([0, 0, 5, 0], list(range(111)), n_splits=300, n_features=300)
    model = with_ensemble(model, votes=model.ensemble.votes[::20])
    check("sqlite", model, tmp_path)
    with pytest.raises(InputError, match="too many for an SQL query"):
        export_model(make_model([0] * 4, list(range(250))), tmp_path / "wide.sql")


@pytest.mark.parametrize("target", ["sqlite", "duckdb", "postgres"], indirect=True)
def test_sql_takes_columns_as_databases_hold_them(target, tmp_path):
    model = make_model([0, 2, 3, 3, 0], ["a", "b"], n_splits=80)
    columns = list(model.schema.columns)
    for at, names in (1, ("False", "True")), (2, ("1", "2", "3")), (3, ("1", "2", "3")):
        columns[at] = replace(columns[at], categories=names)
    model, rng = replace(model, schema=Schema(tuple(columns))), np.random.default_rng(0)
    cells = (
        range(-30, 30),
        rng.random(60) < 0.5,
        rng.integers(5, size=60),
        rng.choice([1.0, 2.0, 3.0, np.nan], 60),
        rng.choice(["", "NA", "NaN", "-.5", " 2", "1e-1"], 60),
    )
    frame = pd.DataFrame(dict(zip((c.name for c in columns), cells, strict=True)))
    export_model(model, tmp_path / "model.sql", table='my "rows"')
    found = query(target, (tmp_path / "model.sql").read_text(), frame, 'my "rows"')
    assert list(found) == [*frame, "prediction", "proba_a", "proba_b"]
    assert_allclose(found[["proba_a", "proba_b"]], model.predict_proba(frame), atol=1e-9)


@pytest.mark.parametrize("target", ["c"], indirect=True)
def test_c_builds_with_float_and_beside_another_model(target, tmp_path):
    model = make_model([0, 5, 0], ["a", "b", "c"])
    frame = make_rows(model)
    labels, shares = run_c(model, frame, tmp_path, ["-Os", "-DATEAM_FLOAT"])
    assert labels == model.predict(frame).tolist()
    assert 1e-9 < np.abs(shares - model.predict_proba(frame)).max() < 1e-5
    export_model(model, tmp_path / "other.h", name="other")
    (tmp_path / "both.c").write_text('#include "model.h"\n#include "other.h"\n#include "model.h"\n')
    subprocess.run(["gcc", *STRICT, "-c", "both.c"], cwd=tmp_path, check=True)
    listed = subprocess.check_output(["nm", "-g", "both.o"], cwd=tmp_path, text=True)
    names = {line.split()[-1] for line in listed.splitlines()} - {"__stack_chk_fail"}
    assert names == {"ateam_predict", "ateam_label", "other_predict", "other_label", "exp"}
    if shutil.which("g++"):
        subprocess.run(["g++", "-Wall", "-Werror", "-c", "both.c"], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("small.ateam -o model.py", ".h, .onnx or .sql"),
        ("small.ateam -o model.h --name 1st", "no identifier"),
        ("small.ateam -o model.sql --table a..b", "SCHEMA.NAME"),
        ("small.ateam -o nowhere/model.h", "nowhere"),
        ("tree.ateam -o model.h", "only the default ensemble"),
        ("small.ateam -o model.h --reasons 1", "for the SQL query"),
        ("small.ateam -o model.sql --reasons 1", "--positive"),
        ("small.ateam -o model.sql --reasons 2 --positive a", "--reasons"),
        ("small.ateam -o model.sql --threshold c=0.5", "is no class"),
        ("data.csv -o model.h", "not an ateam model"),
    ],
)
def test_bad_input_gets_one_line_and_no_file(ateam, tmp_path, arguments, cause):
    write_model(make_model([0], ["a", "b"]), "small.ateam")
    write_model(C45Classifier().fit(*mixed(50)).to_model(), "tree.ateam")
    before = set(tmp_path.iterdir())
    printed = ateam("export", *arguments.split(), code=2)
    assert cause in printed.stderr and len(printed.output.splitlines()) == 1
    assert set(tmp_path.iterdir()) == before
