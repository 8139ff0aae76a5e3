"""A cell means the same to `predict` and to the query, in tables loaded the usual way."""

import csv
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ateam import export_model, read_table
from ateam.models.model import Model
from ateam.stack.model.records import NUMBER
from ateam.tables.new_rows import NewFile
from export_runners import connect, query
from sparse_models import in_units, random_ensemble

pytestmark = pytest.mark.parametrize("target", ["sqlite", "duckdb", "postgres"], indirect=True)

ROWS = 60
PAIRS = ["No Yes", "f t", "n y", "FALSE TRUE", "0 1"]


def moments(rng, form):
    return pd.to_datetime(rng.integers(-3 * 10**9, 5 * 10**9, ROWS), unit="s").strftime(str(form))


def draw(rng, kind):
    """A column's cells in training, its new cells, and the types that a database may give those."""
    if kind == "flag":
        old, new = (rng.choice(pair.split(), ROWS) for pair in rng.choice(PAIRS, 2))
        return old, new, ["BOOLEAN", "TEXT"]
    if kind == "code":
        old, new = (rng.choice([1, 7, 30, 2.5, 0.1, *unseen], ROWS) for unseen in ([], [8]))
        form = rng.choice(["{:g}", "{:.2f}", "{}"])
        return map("{:g}".format, old), map(form.format, new), ["NUMERIC(10,2)", "REAL", "TEXT"]
    if kind == "word":
        return *rng.choice(["red", "Red", "it's", "7", "true", "é"], (2, ROWS)), ["TEXT"]
    if kind == "percent":
        return *([f"{x:.1f}%" for x in rng.normal(40, 30, ROWS)] for _ in "ab"), ["TEXT"]
    if kind == "number":
        form = rng.choice(["{:.3f}", "{:.4e}", "{:+.0f}"])
        cells = (map(form.format, rng.normal(0, 50, ROWS)) for _ in "ab")
        return *cells, ["DOUBLE PRECISION", "NUMERIC(14,8)", "TEXT"]
    form, declared = {
        "date": ("%Y-%m-%d", "DATE"),
        "timestamp": (rng.choice(["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.25"]), "TIMESTAMP"),
        "zoned": ("%Y-%m-%d %H:%M:%S" + rng.choice(["Z", "+02", "-03:30"]), "TEXT"),
        "time": ("%H:%M:%S", "TIME"),
    }[kind]
    return moments(rng, form), moments(rng, form), [declared, "TEXT"]


def random_model(table, rng):
    """Ramps and steps across the range of every column."""
    schema, values = table.schema, table.schema.encode(table.X)
    ensemble = random_ensemble(schema.arity, 3, rng, 60, 30)
    centres, spreads = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    ensemble = in_units(ensemble, *np.where(schema.arity, [[0], [1]], [centres, spreads]))
    assert len(ensemble.columns_read) == len(schema.arity) and NUMBER in ensemble.terms["category"]
    return Model(ensemble, schema, np.array(["a", "A", "b"]))


def load(cursor, target, path, types):
    """As `.import`, `read_csv` and `COPY` do. Types are declared only if some are given."""
    names, *rows = csv.reader(path.read_text().splitlines())
    if target == "duckdb" and not types:
        return cursor.execute(f"CREATE TABLE data AS FROM read_csv('{path}')")
    declared = ", ".join(f'"{name}" {types.get(name, "TEXT")}' for name in names)
    cursor.execute(f"CREATE TEMPORARY TABLE data ({declared})")
    if target == "sqlite":
        return cursor.executemany(f"INSERT INTO data VALUES ({', '.join('?' * len(names))})", rows)
    if target == "duckdb":
        return cursor.execute(f"COPY data FROM '{path}' (HEADER)")
    with cursor.copy("COPY data FROM STDIN (FORMAT csv, HEADER)") as copy:
        return copy.write(path.read_text())


@pytest.mark.parametrize("seed", range(6))
def test_any_small_table_gives_the_labels_of_predict(target, seed, tmp_path):
    rng = np.random.default_rng(seed)
    kinds = ["flag", "code", "word", "percent", "number", "date", "timestamp", "zoned", "time"]
    drawn = {f"{kind} {at}": draw(rng, kind) for at, kind in enumerate([*kinds, "flag", "flag"])}
    for side, name in enumerate(["old.csv", "new.csv"]):
        frame = pd.DataFrame({column: list(own[side]) for column, own in drawn.items()})
        frame = frame.mask(rng.random(frame.shape) < 0.08)
        frame = frame.reset_index() if side else frame.assign(label=rng.choice(["a", "b"], ROWS))
        frame.to_csv(tmp_path / name, index=False)
    model = random_model(read_table(tmp_path / "old.csv", target="label", nominal=["code 1"]), rng)
    assert len(model.schema.features) == len(drawn)
    (rows,) = NewFile(tmp_path / "new.csv", model.schema).batches((), 0)
    export_model(model, tmp_path / "model.sql")
    types = {name: rng.choice(own[2]) for name, own in drawn.items() if seed % 2}
    with closing(connect(target)) as database:
        load(cursor := database.cursor(), target, tmp_path / "new.csv", types)
        cursor.execute((tmp_path / "model.sql").read_text())
        found = pd.DataFrame(sorted(cursor.fetchall(), key=lambda row: int(row[0])))
        assert [column[0] for column in cursor.description[-3:]] == [
            "proba_a_0",
            "proba_A_1",
            "proba_b",
        ]
    assert found.iloc[:, -4].tolist() == model.classes[model.ensemble.predict(rows.values)].tolist()
    assert_allclose(found.iloc[:, -3:], model.ensemble.predict_proba(rows.values), 0, 1e-8)


def test_other_forms_get_advice_and_null(target, tmp_path):
    days = [f"{day}/01/2024" for day in range(13, 29)]
    amounts = [f"1.{at:03},50 €" for at in range(len(days))]
    frame = pd.DataFrame({"day": days, "paid": amounts, "label": ["a", "b"] * 8})
    frame.to_csv(tmp_path / "old.csv", index=False)
    model = random_model(read_table(tmp_path / "old.csv", target="label"), np.random.default_rng(0))
    notes = export_model(model, tmp_path / "model.sql")
    assert "13/01/2024" in notes[1] and "dmy" in notes[1] and "1.000,50" in notes[2]
    good = [("2024-01-15", "1003.5"), ("19740", "NA"), (None, "")]
    odd_days = [days[0], "20240115", "2024-13-01", "2024-01-15 1:00 pm", "2024-01-15 01:00 pm", "x"]
    odd_amounts = [amounts[0], "1.003", "1,5", "1.2.3", "2024-01-15", "12 kg", "1e", "e5", "%"]
    cells = [*good, *((day, "5") for day in odd_days), *((None, paid) for paid in odd_amounts)]
    given = pd.DataFrame(cells, columns=["day", "paid"], dtype=object).reset_index()
    found = query(target, (tmp_path / "model.sql").read_text(), given)
    assert found["prediction"].notna().tolist() == [True] * 3 + [False] * (len(cells) - 3)
