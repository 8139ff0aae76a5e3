"""`--include`: finding the rows of another file in the table."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ateam.dataset import Flags, Floats, Ints
from ateam.errors import InputError
from ateam.tables.columns import Column, categories_among
from ateam.tables.new_rows import read_new_rows
from ateam.tables.table import Table
from ateam_launch.runs.records.request import Request


def find_included(request: Request, table: Table) -> tuple[Ints, Flags]:
    """The table's rows that the file lists, and whether each of the file's rows was found.

    A row is known by its features and, if the file has them, its label. Among equal rows, ignored
    columns such as an identifier decide, and otherwise the first ones are taken.
    """
    assert request.include
    listed = read_new_rows(request.include, table.schema, **request.layout)
    wanted, known = listed.values, table.dataset.values
    if listed.y is not None and table.schema.numeric_target:
        wanted, known = np.column_stack([wanted, listed.y]), np.column_stack([known, table.y])
    elif listed.y is not None:
        wanted = np.column_stack([wanted, listed.labels(table.classes)])
        known = np.column_stack([known, table.dataset.labels])
    wanted_keys, known_keys = row_hashes(wanted), row_hashes(known)
    places = np.flatnonzero(np.isin(known_keys, wanted_keys))
    found = np.isin(wanted_keys, known_keys[places])
    taken, unmatched = np.zeros(len(places), np.bool_), found.copy()
    wanted_names, known_names = _ignored_keys(request, table, places)
    for ours, theirs in (wanted_names, known_names), (np.uint64(0), np.uint64(0)):
        left, right = np.flatnonzero(unmatched), np.flatnonzero(~taken)
        partners = _numbered((known_keys[places] ^ theirs)[right]).get_indexer(
            _numbered((wanted_keys ^ ours)[left])
        )
        taken[right[partners[partners >= 0]]], unmatched[left[partners >= 0]] = True, False
    return places[taken].astype(np.int32), found


def require_found(request: Request, found: Flags) -> None:
    if not found.all():
        raise InputError(
            f"{request.include}: {np.count_nonzero(~found):,} of its {len(found):,} rows are not "
            f"in the table, first row {found.argmin() + 1:,}; add them to it, or take them out"
        )


def row_hashes(values: Floats) -> np.ndarray:
    """64 bits for each row. Adding 0 makes -0 equal to 0, and infinity stands in for any NaN."""
    chunks = np.array_split(values, values.size // (1 << 21) + 1)
    frames = (pd.DataFrame(np.where(np.isnan(chunk), np.inf, chunk + 0.0)) for chunk in chunks)
    return np.concatenate([pd.util.hash_pandas_object(frame, index=False) for frame in frames])


def _numbered(keys: np.ndarray) -> pd.MultiIndex:
    """Each key with the count of its earlier occurrences, so that copies pair off one to one."""
    return pd.MultiIndex.from_arrays([keys, pd.Series(keys).groupby(keys).cumcount()])


def _ignored_keys(request: Request, table: Table, places: np.ndarray) -> tuple[Any, Any]:
    """Hashes of the ignored cells of the file's rows and of the table's at `places`, or zeros."""
    assert request.include
    cells = {name: column.iloc[places] for name, column in table.ignored_cells.items()}
    as_text = {
        name: Column(
            name, "nominal", tuple(sorted(categories_among(some.unique().tolist()) or {"none"}))
        )
        for name, some in cells.items()
    }
    columns = tuple(as_text.get(c.name, Column(c.name, "ignored")) for c in table.schema.columns)
    schema = replace(table.schema, columns=columns)
    try:
        listed = read_new_rows(request.include, schema, **request.layout).values if cells else None
    except InputError:  # The file lacks those columns.
        listed = None
    if listed is None:
        return np.uint64(0), np.uint64(0)
    known = np.column_stack([column.encode(cells[column.name]) for column in schema.features])
    return row_hashes(listed), row_hashes(known)
