"""The weights of a file's rows."""

import numpy as np
import pandas as pd

from ateam.dataset import Floats
from ateam.tables.columns import Column
from ateam.tables.formats.source import Source
from ateam.tables.inference.cells import BadCell, as_text
from ateam.text import quoted


def read_weights(source: Source, name: str, cells: pd.Series) -> Floats:
    """The numbers of the column that --weight names."""
    weights = Column(name, "numeric").read(source.numerals(name).convert(cells))[0]
    bad = ~np.isfinite(weights) | (weights < 0)
    if bad.any():
        row = int(bad.argmax())
        text = as_text(cells.iloc[row])
        raise BadCell(
            f"the weight in column {quoted(name)} is {quoted(text) if text else 'missing'}; "
            "give each row a number from 0 up",
            row,
        )
    return weights.copy()
