"""The pieces of text that the descriptions of both kinds of ensemble share."""

from collections.abc import Sequence

import numpy as np

from ateam.tables.columns import Column

_FIRST_DAY, _LAST_DAY = -719162, 2932896  # the years 1 to 9999, in days since 1970
_DEEPEST = 40  # Levels below this are numbered, since indenting them would fill the line.


def indent(depth: int) -> str:
    return "|   " * min(depth, _DEEPEST) + (f"[{depth}] " if depth > _DEEPEST else "")


def derived_name(number: int, columns: Sequence[Column]) -> str:
    """`z1` for the first derived feature, with primes if a column has that name."""
    name, taken = f"z{number}", {column.name for column in columns}
    while name in taken:
        name += "'"
    return name


def cut(threshold: float, column: Column | None) -> str:
    """A threshold on a column, or on a derived feature if that is None.

    A column's keeps its digits, except for the tiny shift that settles a value right on it.
    """
    if column and column.temporal == "date" and _FIRST_DAY <= threshold < _LAST_DAY:
        return column.spell(threshold).partition(".")[0]  # to the whole second
    if column and column.temporal == "time" and abs(threshold) < 86400 * _LAST_DAY:
        return column.spell(threshold)
    if column and column.unit == "%":
        return f"{100 * float(threshold):.12g}%"
    short = f"{threshold:.6g}"
    shifted = abs(float(short) - threshold) <= 1e-7 * min(1, abs(threshold))
    return short if shifted or column is None else f"{threshold:.15g}"


def votes_text(classes: np.ndarray, votes: np.ndarray) -> str:
    """The votes that are not 0, largest first, as in `yes +0.52, no -0.1`."""
    order = np.argsort(-votes, kind="stable")
    return ", ".join(f"{classes[label]} {votes[label]:+.4g}" for label in order if votes[label])
