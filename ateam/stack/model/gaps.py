"""The default ensemble's rule for gaps: each is filled before any tree sees the row."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.jit import kernel, step
from ateam.dataset import Dataset, Floats, Ints, Records, Rows

FILL_TERM = np.dtype([("column", "<i4"), ("source", "<i4"), ("weight", "<f4")])
_MOST_SOURCES = 4
_LEAST_GAIN = 0.04  # the share of a column's variance that one more source must explain
_CHANCE = 4  # Among unrelated columns, the best gains about half this, times log(columns) / rows.
_RIDGE = 0.1  # It spreads the weight over several sources, of which some may be gaps too.


class Fills(NamedTuple):
    """What stands in for a gap in each column.

    In a nominal column, a gap or an unseen category becomes the category `constants[column]`.
    That may be the number `arity`, which is then a category of its own.

    In a numeric column, a gap becomes `constants[column]`, to which each of the column's terms in
    turn adds `weight * (row[source] - constants[source])`, unless `row[source]` is a gap too.
    """

    constants: Floats  # (columns,)
    terms: Records  # of FILL_TERM, in order of their column; sources are numeric columns

    @classmethod
    def constant(cls, constants: Floats) -> "Fills":
        return cls(constants, np.empty(0, FILL_TERM))


def fit_fill_terms(data: Dataset, constants: Floats, columns: Rows) -> Records:
    """For each numeric one of some columns, a linear guess from the few that tell most about it."""
    columns, terms = columns[data.arity[columns] == 0], []
    with np.errstate(all="ignore"):
        centred = np.nan_to_num(data.values[:, columns] - constants[columns])
        spreads = np.sqrt((centred * centred).mean(axis=0))
        usable = (spreads > 1e-15) & (spreads < 1e15)
    columns, spreads = columns[usable], spreads[usable]
    scaled = (centred[:, usable] / spreads).clip(-4, 4)
    products = scaled.T @ scaled / len(scaled)
    ridged = products + _RIDGE * np.eye(len(columns))
    least_gain = max(_LEAST_GAIN, _CHANCE * np.log1p(len(columns)) / len(scaled))
    for place, column in enumerate(columns):
        sources, weights = list[int](), np.empty(0)
        while len(sources) < _MOST_SOURCES:
            shared = np.linalg.solve(ridged[np.ix_(sources, sources)], ridged[sources])
            left = ridged.diagonal() - (shared * ridged[sources]).sum(axis=0)
            gains = (products[place] - weights @ products[sources]) ** 2 / left.clip(_RIDGE)
            gains[[place, *sources]] = 0
            if gains.max() < least_gain:
                break
            sources.append(int(gains.argmax()))
            weights = np.linalg.solve(ridged[np.ix_(sources, sources)], products[place, sources])
        raw = weights * spreads[place] / spreads[sources]
        terms += [(column, *term) for term in zip(columns[sources], raw, strict=True)]
    return np.array(terms, FILL_TERM)


def filled(fills: Fills, arity: Ints, values: Floats) -> Floats:
    """A copy of some rows, with their gaps filled."""
    copy = np.empty(values.shape)
    # Copies are writable, whereas joblib's memory maps would make numba compile again.
    _fill_rows(Fills(*map(np.array, fills)), np.array(arity), values, copy)
    return copy


@kernel
def _fill_rows(fills: Fills, arity: Ints, values: Floats, copy: Floats) -> None:
    for row in range(len(values)):
        fill_row(fills, arity, values[row], copy[row])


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
