"""Tables in the containers that callers bring: frames, arrays, sparse matrices and lists."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from ateam.dataset import Rows


def take_rows_of(table: Any, rows: Rows) -> Any:
    """Some rows of a caller's table or labels, in the same kind of container."""
    if isinstance(table, pd.DataFrame | pd.Series):
        return table.iloc[rows]
    if issparse(table):  # Not every format can be indexed.
        return table.tocsr()[rows].asformat(table.format)
    if isinstance(table, list | tuple):
        kept = [table[row] for row in rows]
        return kept if isinstance(table, list) else tuple(kept)
    return table[rows] if hasattr(table, "__getitem__") else np.asarray(table)[rows]
