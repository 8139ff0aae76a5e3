"""Tables in the containers that callers bring: frames, arrays, sparse matrices and lists."""

import sys
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from ateam.dataset import Rows
from ateam.errors import InputError
from ateam.tables.limits import check_memory, check_shape
from ateam.text import listed

FEW_ROWS = 16  # up to here, going cell by cell costs less than setting up each column


def take_rows_of(table: Any, rows: Rows) -> Any:
    """Some rows of a caller's table or labels, in the same kind of container."""
    if isinstance(table, pd.DataFrame | pd.Series):
        return table.iloc[rows]
    if hasattr(table, "tocsr"):  # Not every sparse format can be indexed.
        return table.tocsr()[rows].asformat(table.format)
    if isinstance(table, list | tuple):
        kept = [table[row] for row in rows]
        return kept if isinstance(table, list) else tuple(kept)
    return table[rows] if hasattr(table, "__getitem__") else np.asarray(table)[rows]


def column_names(table: Any) -> list[str]:
    """A frame's column names, or none for an array or a frame with numbered columns."""
    if isinstance(table, np.ndarray) or table.columns.dtype.kind in "iu":
        return []
    names = [str(name) for name in table.columns.tolist()]
    if len(set(names)) < len(names):
        twice = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"several columns share a name: {listed(twice)}; rename them")
    return names


def column_cells(table: Any, at: int) -> pd.Series:
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, at]
    if table.dtype.kind in "OUT":
        return pd.Series(table[:, at], dtype=object)
    return pd.Series(table[:, at], copy=False)


def as_table(X: Any, dtypes: bool = True) -> Any:
    """X as a pandas frame or a 2-D array, with at least one cell. `dtypes` must survive."""
    polars = sys.modules.get("polars")
    if polars and isinstance(X, polars.DataFrame):
        X = _from_polars(X, polars, dtypes)
    table = X if isinstance(X, pd.DataFrame) else _as_array(X)
    for count, unit in zip(table.shape, ("sample", "feature"), strict=True):
        if count == 0:
            raise InputError(
                f"Found a table with 0 {unit}(s) (shape={table.shape}) "
                "while a minimum of 1 is required."
            )
    check_shape(*table.shape)
    return table


def _from_polars(X: Any, polars: Any, dtypes: bool) -> pd.DataFrame:
    # Polars' own `to_pandas` needs pyarrow.
    if len(X) <= FEW_ROWS and not dtypes:
        cells = np.array(X.rows(), dtype=object)
        if cells.shape == X.shape:
            return pd.DataFrame(cells, columns=pd.Index(X.columns, dtype=object), dtype=object)
    declared = (polars.Categorical, polars.Enum)
    return pd.DataFrame(
        {s.name: pd.Categorical(s.to_numpy()) if s.dtype in declared else s.to_numpy() for s in X},
        copy=False,
    )


def _from_sparse(X: Any) -> np.ndarray:
    """One of scipy's sparse matrices with its zeros filled in, if that is within the limits."""
    if X.ndim == 2:
        check_shape(*X.shape)
        check_memory(8 * X.shape[0] * X.shape[1], "keep fewer rows or columns of the sparse X")
    return X.toarray(order="C")


def _as_array(X: Any) -> np.ndarray:
    if hasattr(X, "toarray"):
        X = _from_sparse(X)
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float if X.dtype.kind in "iuf" else object), np.nan)
    try:
        array = np.asarray(X)
    except ValueError:
        raise InputError("the rows of X differ in length; give each the same columns") from None
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8", "backslashreplace")
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported: X must hold reals or text")
    if array.ndim != 2:
        raise InputError(
            f"Expected a 2D table, got {array.ndim}D input. Reshape your data with "
            "X.reshape(-1, 1) for one column or X.reshape(1, -1) for one row."
        )
    return array
