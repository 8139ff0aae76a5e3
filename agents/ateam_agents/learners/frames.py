"""Encoded rows, back in the form in which a user would pass them to a classifier.

A *form* is plain data: the kind of container, and an entry for each column of the user's table.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ateam.dataset import Floats
from ateam.tables.columns import Column
from ateam.training import Training

Form = dict[str, Any]


def form_of(training: Training) -> Form:
    """The form of the caller's table or, for a file, that of the frame that pandas would read."""
    schema, given = training.schema, training.given
    if schema is None:
        return {"container": "plain"}
    if sparse.issparse(given) and len(schema.features) == len(schema.columns):
        return {"container": "sparse"}
    container, dtype = "frame" if schema.named or schema.arity.any() else "array", "float64"
    if isinstance(given, list | tuple):
        given = np.array(given, object if schema.arity.any() else None)
    if isinstance(given, np.ndarray):
        container, dtype, given = "array", given.dtype.str, pd.DataFrame(given)
    elif isinstance(given, pd.DataFrame):
        container = "frame"
    else:
        given = None
    encoded, entries = iter(training.data.values.T), []
    for place, column in enumerate(schema.columns):
        entry = {"name": column.name if given is None else given.columns.tolist()[place]}
        if column.type == "ignored":
            entry["ignored"] = True
        elif given is None:
            entry |= _as_read(column, next(encoded))
        else:
            entry |= _as_given(column, next(encoded), given.iloc[:, place])
        entries.append(entry)
    return {"container": container, "dtype": dtype, "columns": entries}


def _as_read(column: Column, encoded: Floats) -> Form:
    if column.type == "numeric":
        return {"dtype": "float64"}
    cells: list[Any] = list(column.categories)
    codes = list(range(len(cells)))
    if {cell.lower() for cell in cells} == {"true", "false"} and not np.isnan(encoded).any():
        return {"dtype": "bool", "codes": codes, "cells": [c.lower() == "true" for c in cells]}
    if all(cell.removeprefix("-").isdecimal() and str(int(cell)) == cell for cell in cells):
        cells = [int(cell) for cell in cells]
    return {"codes": codes, "cells": cells, "categories": sorted(cells), "ordered": False}


def _as_given(column: Column, encoded: Floats, cells: pd.Series) -> Form:
    entry: Form = {"dtype": str(cells.dtype)}
    if isinstance(cells.dtype, pd.CategoricalDtype):
        entry = {"categories": cells.cat.categories.tolist(), "ordered": bool(cells.cat.ordered)}
    elif column.holds_numbers:
        return entry
    codes, firsts = np.unique(encoded, return_index=True)
    examples = cells.iloc[firsts[~np.isnan(codes)]]
    examples = examples.astype(str) if cells.dtype.kind in "mM" else examples
    return entry | {"codes": codes[~np.isnan(codes)].tolist(), "cells": examples.tolist()}


def decode(form: Form, values: Floats) -> Any:
    """An ignored column is all zeros: it holds its place, and tells nothing."""
    if "columns" not in form:
        return sparse.csr_matrix(values) if form["container"] == "sparse" else values
    encoded, entries = iter(values.T), form["columns"]
    columns = [
        np.zeros(len(values)) if "ignored" in entry else _column(entry, next(encoded))
        for entry in entries
    ]
    if form["container"] == "array":
        kind = object if np.dtype(form["dtype"]).kind in "OSU" else None
        return np.column_stack([np.asarray(c, kind) for c in columns]).astype(form["dtype"])
    return pd.DataFrame(dict(enumerate(columns))).set_axis([e["name"] for e in entries], axis=1)


def _column(entry: Form, encoded: Floats) -> Any:
    cells = pd.Series(encoded)
    if "codes" in entry:  # A gap or an unseen category has place -1.
        places = pd.Index(entry["codes"], dtype=float).get_indexer(encoded)
        cells = (
            pd.Series([*entry["cells"], np.nan], dtype=object).take(places).reset_index(drop=True)
        )
    if "categories" in entry:
        return pd.Categorical(cells, entry["categories"], entry["ordered"])
    return cells.astype(float if entry["dtype"] == "bool" and cells.hasnans else entry["dtype"])
