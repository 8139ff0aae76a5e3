"""Pieces of the SQL that SQLite, DuckDB and PostgreSQL share, and a query's working columns.

SQLite's parser ends at about 30 levels and PostgreSQL has room for 1,664 columns. So expressions
stay shallow, in steps that each carry only what later ones need. Users' text stands only in quotes.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ateam.errors import InputError
from ateam.text import quoted

ZERO = "CAST(0 AS DOUBLE PRECISION)"  # Without it, PostgreSQL would add in slow decimals.
_MOST_COLUMNS = 1600  # of one step
_RUN = 32  # operands in a row, before parentheses keep an expression shallow
_RIVALS = 10  # operands that one expression finds the highest of
_REFERENCE = re.compile("\0(\\w+)\0")  # No user's text can hold a NUL.

Columns = dict[str, str]  # expressions by name


class Steps:
    """Named expressions, each of which is computed in the first step that has all it refers to."""

    def __init__(self) -> None:
        self.keys: Columns = {}  # over the table. All steps carry them.
        self._defined: Columns = {}
        self._optional: set[str] = set()

    def key(self, expression: str) -> str:
        self.keys[name := f"k{len(self.keys)}"] = expression
        return f"\0{name}\0"

    def define(self, name: str, expression: str, optional: bool = False) -> str:
        """A reference to a column. An optional one is written out where a step is short of room."""
        self._defined[name] = expression
        self._optional |= {name} if optional else set()
        return f"\0{name}\0"

    def highest(self, name: str, rivals: Sequence[str]) -> str:
        """The three engines share no function for the largest of several numbers."""
        while len(rivals) > 1:
            groups = [rivals[start : start + _RIVALS] for start in range(0, len(rivals), _RIVALS)]
            rivals = [
                self.define(f"{name}_{len(rivals)}_{at}", _highest(group))
                for at, group in enumerate(groups)
            ]
        return rivals[0]

    def plan(self, results: Sequence[str]) -> list[Columns]:
        """The columns of each step, beside the keys. The last has those that `results` refer to."""
        wanted = _REFERENCE.findall("".join(results))
        while True:
            steps = list(self._steps(wanted))[::-1]
            widest = max(steps, key=len)
            if (excess := len(self.keys) + len(widest) - _MOST_COLUMNS) <= 0:
                return steps
            uses = Counter(_REFERENCE.findall("".join(self._defined.values())))
            spare = [
                name
                for name in reversed(self._defined)
                if name in widest and name in self._optional
            ]
            if not spare:
                raise InputError(
                    "the model's columns and classes are too many for an SQL query; make it "
                    "smaller, or export it as .h or .onnx"
                )
            self._write_out(
                set(sorted(spare, key=uses.__getitem__)[: max(excess, len(spare) // 16)])
            )

    def _steps(self, wanted: list[str]) -> Iterator[Columns]:
        """From the last to the first."""
        depths = dict.fromkeys(self.keys, 0)
        for name, expression in self._defined.items():
            depths[name] = 1 + max(
                map(depths.__getitem__, _REFERENCE.findall(expression)), default=0
            )
        for depth in range(max(depths[name] for name in wanted), 0, -1):
            names = [name for name in dict.fromkeys(wanted) if name not in self.keys]
            step = {n: self._defined[n] if depths[n] == depth else f"\0{n}\0" for n in names}
            wanted = _REFERENCE.findall("".join(step.values()))
            yield {name: plain(expression) for name, expression in step.items()}

    def _write_out(self, names: set[str]) -> None:
        def expanded(found: re.Match[str]) -> str:
            return f"({self._defined[found[1]]})" if found[1] in names else found[0]

        for name, expression in self._defined.items():
            self._defined[name] = _REFERENCE.sub(expanded, expression)
        self._defined = {name: x for name, x in self._defined.items() if name not in names}


def plain(expression: str, prefix: str = "") -> str:
    """With the names of columns in place of references."""
    return _REFERENCE.sub(lambda found: prefix + found[1], expression)


def _highest(names: Sequence[str]) -> str:
    whens = [
        (" AND ".join(f"{name} >= {other}" for other in names[at + 1 :]), name)
        for at, name in enumerate(names[:-1])
    ]
    return case(whens, names[-1])


def case(whens: Sequence[tuple[str, object]], otherwise: object = "NULL", of: str = "") -> str:
    branches = " ".join(f"WHEN {test} THEN {result}" for test, result in whens)
    return f"CASE {of and of + ' '}{branches} ELSE {otherwise} END" if whens else str(otherwise)


def chain(operands: Sequence[str], operator: str) -> str:
    while len(operands) > _RUN:
        starts = range(0, len(operands), _RUN)
        operands = [f"({operator.join(operands[start : start + _RUN])})" for start in starts]
    return operator.join(operands)


def real(number: float) -> str:
    """With an exponent, since DuckDB reads 0.1 as a decimal and may round it another way."""
    digits = repr(float(number))
    return digits + "e0" * ("e" not in digits)


def text(content: str) -> str:
    return _in_quotes(content, "'")


def identifier(name: str) -> str:
    return _in_quotes(name, '"')


def _in_quotes(content: str, quote: str) -> str:
    if "\0" in content:
        raise InputError(f"SQL cannot hold the NUL in {quoted(content)}; export as .h or .onnx")
    return quote + content.replace(quote, 2 * quote) + quote
