"""The default ensemble's rule for gaps: each is filled before any tree sees the row."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.jit import step
from ateam.dataset import Floats, Ints, Records

FILL_TERM = np.dtype([("column", "<i4"), ("source", "<i4"), ("weight", "<f4")])


class Fills(NamedTuple):
    """What stands in for a gap in each column.

    In a nominal column, a gap or an unseen category becomes the category `constants[column]`.
    That may be the number `arity`, which is then a category of its own.

    In a numeric column, a gap becomes `constants[column]`, to which each of the column's terms in
    turn adds `weight * (row[source] - constants[source])`, unless `row[source]` is a gap too.
    """

    constants: Floats  # (columns,)
    terms: Records  # of FILL_TERM, in order of their column; sources are numeric columns


@step
def fill_row(fills: Fills, arity: Ints, row: Floats, filled: Floats) -> None:
    """Copy a row to `filled`, with its gaps filled."""
    gaps = False
    for column in range(len(arity)):
        value = row[column]
        missing = np.isnan(value) | ((arity[column] > 0) & (value >= arity[column]))
        filled[column] = fills.constants[column] if missing else value
        gaps |= missing
    for at in range(len(fills.terms) if gaps else 0):
        term = fills.terms[at]
        if np.isnan(row[term.column]) and not np.isnan(row[term.source]):
            filled[term.column] += term.weight * (row[term.source] - fills.constants[term.source])
