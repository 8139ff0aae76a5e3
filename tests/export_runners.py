"""Runs exported models, as their users would. Each gives predictions and probabilities.

A frame has floats with NaN for gaps, and text with None. `MISSING` says what this machine lacks.
"""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from importlib.util import find_spec

import numpy as np
import pandas as pd

from ateam import export_model

POSTGRES = os.environ.get("ATEAM_TEST_POSTGRES")  # a connection string; `.ci/run` sets it
MISSING = {
    "c": not shutil.which("gcc"),
    "onnx": not (find_spec("onnx") and find_spec("onnxruntime")),
    "sqlite": ("ENABLE_MATH_FUNCTIONS",)
    not in sqlite3.connect(":memory:").execute("PRAGMA compile_options"),
    "duckdb": not find_spec("duckdb"),
    "postgres": not (POSTGRES and find_spec("psycopg")),
}
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wdouble-promotion", "-Werror"]

_SANITIZED = ["-O1", "-fsanitize=undefined", "-fno-sanitize-recover"]

# Reads cells that end in NUL, and writes each row's class name and probabilities likewise.
_MAIN = r"""
#include <stdio.h>
#include <stdlib.h>
#include "model.h"

static const char is_category[] = {%s};

int main(void)
{
    static char text[4096];
    ateam_real row[ATEAM_COLUMNS];
    for (int column = 0, length = 0, c; (c = getchar()) != EOF;) {
        if ((text[length++] = (char)c))
            continue;
        row[column] = is_category[column] ? ateam_category(column, text) : (ateam_real)atof(text);
        length = 0;
        if (++column < ATEAM_COLUMNS)
            continue;
        column = 0;
#if ATEAM_CLASSES
        ateam_real proba[ATEAM_CLASSES];
        if (ateam_label(row) != ateam_predict(row, proba))
            return 1;
        printf("%%s%%c", ateam_class_name(ateam_label(row)), 0);
        for (int label = 0; label < ATEAM_CLASSES; label++)
            printf("%%.17g%%c", (double)proba[label], 0);
#else
        printf("%%.17g%%c", (double)ateam_predict(row), 0);
#endif
    }
    return 0;
}
"""


def run_c(model, frame, folder, flags=_SANITIZED, **options):
    export_model(model, folder / "model.h", **options)
    columns = model.schema.features
    (folder / "main.c").write_text(_MAIN % ", ".join(str(len(c.categories[:1])) for c in columns))
    subprocess.run(["gcc", *STRICT, *flags, "main.c", "-o", "main", "-lm"], cwd=folder, check=True)
    cells = frame[[column.name for column in columns]].to_numpy(object).ravel()
    given = "".join(f"{'' if cell is None else cell}\0" for cell in cells).encode()
    printed = subprocess.run([folder / "main"], input=given, capture_output=True, check=True).stdout
    fields = np.array(printed.decode().split("\0")[:-1], object).reshape(len(frame), -1)
    labels = {str(label): label for label in model.classes.tolist()}
    return [labels[name] if labels else float(name) for name in fields[:, 0]], fields[:, 1:].astype(
        float
    )


def run_onnx(model, frame, folder, **given):
    import onnx
    import onnxruntime

    export_model(model, folder / "model.onnx", **given)
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    feed = {}
    read = [model.schema.features[at] for at in model.ensemble.columns_read.tolist() or [0]]
    for own, column in zip(session.get_inputs(), read, strict=True):
        assert own.name == column.name + "_" * (column.name in ("label", "probabilities"))
        cells = frame[[column.name]]
        feed[own.name] = cells.fillna("").to_numpy(object) if column.categories else cells.values
    if not len(model.classes):
        return session.run(["prediction"], feed)[0].tolist(), np.empty((len(frame), 0))
    labels, shares = session.run(["label", "probabilities"], feed)
    return labels.tolist(), shares


def connect(engine):
    if engine == "postgres":
        import psycopg

        return psycopg.connect(POSTGRES, cursor_factory=psycopg.RawCursor)
    if engine == "duckdb":
        import duckdb

        return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    return sqlite3.connect(":memory:")


def query(engine, text, frame, table="data"):
    """A query's result over a temporary table of the frame, in the order of its first column."""
    types = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "O": "TEXT"}
    table, *names = ('"' + name.replace('"', '""') + '"' for name in (table, *frame))
    declared = ", ".join(f"{n} {types[d.kind]}" for n, d in zip(names, frame.dtypes, strict=True))
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    with closing(connect(engine)) as database:
        cursor = database.cursor()
        cursor.execute(f"CREATE TEMPORARY TABLE {table} ({declared})")
        if engine == "duckdb":  # It inserts single rows very slowly.
            cursor.register("given", frame.set_axis(map(str, range(len(names))), axis=1))
            cursor.execute(f"INSERT INTO {table} SELECT * FROM given")
        else:
            marks = (f"{'$' if engine == 'postgres' else '?'}{at + 1}" for at in range(len(names)))
            cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join(marks)})", rows)
        cursor.execute(text)
        found = sorted(cursor.fetchall(), key=lambda row: row[0])
        return pd.DataFrame(found, columns=[column[0] for column in cursor.description])


def run_sql(engine, model, frame, folder, **options):
    export_model(model, folder / "model.sql", **options)
    frame = frame.reset_index(drop=True).reset_index(names="row number")
    found = query(engine, (folder / "model.sql").read_bytes().decode(), frame)
    assert found["row number"].tolist() == frame["row number"].tolist()
    assert found.columns[frame.shape[1]] == "prediction" and found.columns.is_unique
    return found["prediction"].tolist(), found.iloc[:, frame.shape[1] + 1 :].to_numpy(float)


def run(target, model, frame, folder, **options):
    if target in ("c", "onnx"):
        return (run_c if target == "c" else run_onnx)(model, frame, folder, **options)
    return run_sql(target, model, frame, folder, **options)
