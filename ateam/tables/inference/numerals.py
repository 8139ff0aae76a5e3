"""Numbers as people write them: decimal commas, thousands, currencies, percentages and units."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ateam.errors import InputError
from ateam.tables.inference.cells import BadCell, as_number, as_text, distinct_cells
from ateam.tables.inference.dates import as_seconds, is_date
from ateam.text import quoted

_SYMBOL = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪₫₱฿])"
_CODE = r"(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|ZAR|kr\.?|Rs\.?|zł|Kč)"
_MONEY = rf"(?:{_SYMBOL}|{_CODE})"
_MINUS = "[-\u2212\u2013]"
# The currency may stand inside or outside the brackets that mark a loss.
_DRESSED = re.compile(
    rf"(?P<open>\(\s*)?(?P<sign>\+|{_MINUS})?((?P<money>{_SYMBOL}|{_CODE}(?=[\s(]))\s*)?"
    rf"(?P<inner>{_MINUS})?(?(open)|(?P<late>\(\s*)?)"
    r"(?P<digits>[.,]?[0-9]([0-9.,]|[\s'\u2019][0-9]{3})*)(?P<power>[eE][-+]?[0-9]+)?"
    r"(?P<minus>-)?(?P<early>\s*\))?\s*"
    r"(?![xX]{2}|(?<=[0-9]{3})[xX]$)"  # These mask the end of a code, as in 860xx.
    rf"(?P<unit>%|{_MONEY}|[a-zA-Zµ°][a-zA-Z/²³]{{0,4}})?(?P<close>\s*\))?"
)
# How an accounting format shows zero. A dash with no currency is a gap.
_ZERO_AMOUNT = re.compile(rf"(?P<money>{_MONEY})\s*{_MINUS}|{_MINUS}\s*(?P<unit>{_MONEY})")
_GROUPED = (
    r"([1-9][0-9]{{0,2}}([{0}\s'\u2019][0-9]{{3}})+|[1-9][0-9]?({0}[0-9]{{2}})+{0}[0-9]{{3}}|[0-9]*)"
    r"({1}[0-9]*)?"
)
_WITH_DECIMAL = {
    ".": re.compile(_GROUPED.format(",", r"\.")),
    ",": re.compile(_GROUPED.format(r"\.", ",")),
}
_PLAIN = re.compile(r"-?[0-9]+\.?[0-9]*")
_SOME = 1000  # distinct cells that show what a column holds
_MANY_UNITS = 11  # With fewer, `2a` and `4wd` are taken for categories.


def _dressed(cell: Any) -> re.Match[str] | None:
    match = _DRESSED.fullmatch(cell.strip()) if isinstance(cell, str) else None
    return match if match and match[0].count("(") == match[0].count(")") else None


def _marks(cell: Any) -> set[str]:
    """The decimal marks under which a cell is a number."""
    if match := _dressed(cell):
        return {mark for mark, form in _WITH_DECIMAL.items() if form.fullmatch(match["digits"])}
    return {".", ","} if isinstance(cell, str) and _ZERO_AMOUNT.fullmatch(cell.strip()) else set()


def looks_numeric(cell: str) -> bool:
    """Whether the text is a number with either decimal mark, and ends in no letter."""
    return not cell[-1:].isalpha() and bool(_marks(cell))


def find_decimal(cells: Iterable[Any]) -> str | None:
    """The decimal mark that most cells prove, if any does. `1,234` proves neither."""
    proofs = [marks.pop() for marks in map(_marks, cells) if len(marks) == 1]
    return max(".,", key=proofs.count) if proofs else None


def usual_decimal(rows: Sequence[Sequence[Any]], names: Sequence[str], wary: bool) -> str | None:
    """The decimal mark that a file's first rows prove, if any.

    If none does, be `wary` in a kind of file that is common where 3.661 means thousands.
    """
    mark = find_decimal(itertools.islice(itertools.chain.from_iterable(rows), 2000))
    for name, cells in (
        zip(names, zip(*rows, strict=False), strict=False) if wary and not mark else ()
    ):
        # Three places throughout, but none below 1000, is how thousands look.
        points = [c for c in cells if isinstance(c, str) and "." in c]
        bare = [c for c in map(as_text, cells) if re.fullmatch("[1-9][0-9]{1,2}", c)]
        if (
            points
            and len(bare) > 1
            and all(re.fullmatch(r"-?[1-9][0-9]{0,2}\.[0-9]{3}", c) for c in points)
        ):
            raise InputError(
                f"{quoted(points[0])} in column {quoted(name)} could have a decimal point or a "
                "thousands point; pass --decimal . or --decimal ,"
            )
    return mark


def _undress(cell: Any, decimal: str) -> tuple[Any, str]:
    """The cell's number, or the cell itself if it is none, and its unit."""
    if decimal == "." and isinstance(cell, str) and _PLAIN.fullmatch(cell):
        return float(cell), ""
    match = _dressed(cell)
    if match is None or not _WITH_DECIMAL[decimal].fullmatch(match["digits"]):
        zero = _ZERO_AMOUNT.fullmatch(cell.strip()) if isinstance(cell, str) else None
        return (0.0, zero["money"] or zero["unit"]) if zero else (cell, "")
    digits = re.sub(f"[^0-9{decimal}]", "", match["digits"]).replace(",", ".")
    negative = any(match.group("open", "late", "minus", "inner")) or match["sign"] not in (
        None,
        "+",
    )
    number = float(digits + (match["power"] or "")) * (-1 if negative else 1)
    unit = match["money"] or match["unit"] or ""
    return (number / 100 if unit == "%" else number), unit


def _is_lettered(unit: str) -> bool:
    return (unit[:1].isalpha() or unit[:1] == "°") and not re.fullmatch(_MONEY, unit)


def holds_numerals(name: str, cells: pd.Series) -> bool:
    """Whether a column's text is mostly numbers, on one scale."""
    if cells.dtype.kind in "biufmM":
        return False
    distinct = distinct_cells(cells, f"column {quoted(name)}")[1][:_SOME]
    texts = [cell for cell in distinct if isinstance(cell, str)]
    numerals = [text for text in texts if _marks(text) and as_seconds(text) is None]
    words = [text for text in {*texts} - {*numerals} if as_number(text) is None]
    if len(words) > max(1, len(texts) / 10) or any(map(is_date, words)):
        return False
    units = Counter(_undress(text, min(_marks(text)))[1] for text in numerals)
    del units[""]
    if len(units) > 1 or any(_is_lettered(u) and n < _MANY_UNITS for u, n in units.items()):
        return False
    return len(words) != 1 or len(numerals) > 10


class Numerals:
    """Turns one column's numerals into floats. Later batches go by what earlier ones showed."""

    def __init__(self, name: str, usual: str | None, asked: str | None) -> None:
        """`usual` is the decimal mark of the rest of the file, and `asked` that of --decimal."""
        self._name, self._usual, self._asked = name, usual, asked
        self._proved: str | None = None
        self.unit = ""  # of the cells so far
        self._has_thousands = False

    @property
    def comma(self) -> bool:
        """Whether the cells so far have a decimal comma."""
        return (self._proved or self._usual) == ","

    def convert(self, cells: pd.Series) -> pd.Series:
        """The cells, with floats for the numerals. Others stay, so that they can be named."""
        if cells.dtype.kind in "biufmM":
            return cells
        places, distinct = distinct_cells(cells, f"column {quoted(self._name)}")
        self._proved = self._proved or find_decimal(distinct[:_SOME])
        mark = self._proved or self._usual
        pairs = [_undress(cell, mark or ".") for cell in distinct]
        self.unit = self.unit or _common_unit(pairs, distinct)
        values = [
            value if unit in ("", self.unit) else cell
            for cell, (value, unit) in zip(distinct, pairs, strict=True)
        ]
        if (at := self._first_ambiguous(distinct, values, mark)) is not None:
            sign = "comma" if "," in distinct[at] else "point"
            raise BadCell(
                f"{quoted(distinct[at])} in column {quoted(self._name)} could have a decimal "
                f"{sign} or a thousands {sign}; mend the cell, or pass --decimal , or --decimal .",
                int(np.argmax(places == at)),
            )
        return pd.Series(np.array([*values, None], dtype=object)[places], cells.index)

    def _first_ambiguous(self, cells: list[Any], values: list[Any], mark: str | None) -> int | None:
        """The first cell such as 75.787 whose mark was taken for thousands with too little sign."""
        other = "." if mark == "," else ","
        if self._has_thousands or (self._asked and self._asked == mark):
            return None
        numerals = [at for at, value in enumerate(values) if value is not cells[at]]
        grouped = [at for at in numerals if other in cells[at]]
        if not grouped:
            return None
        doubtful = {at for at in grouped if len(_marks(cells[at])) == 2}
        if len(doubtful) == len(grouped):
            if mark is None:
                return grouped[0]
            rest = [v for at, v in enumerate(values) if isinstance(v, float) and at not in doubtful]
            # Among fractions, thousands must lie near the rest, and have more places than they do.
            far = min(abs(values[at]) for at in doubtful) > 10 * max(map(abs, rest), default=0)
            if any(v % 1 for v in rest) and (far or any(round(v, 2) != v for v in rest)):
                return grouped[0]
        self._has_thousands = True
        return None


def _common_unit(pairs: list[tuple[Any, str]], cells: list[Any]) -> str:
    """The unit of the most cells. A few with letters among bare numbers are slips, not units."""
    units = Counter(unit for _, unit in pairs if unit)
    unit, count = units.most_common(1)[0] if units else ("", 0)
    numerals = sum(value is not cell for (value, _), cell in zip(pairs, cells, strict=True))
    return "" if _is_lettered(unit) and count < min(_MANY_UNITS, 0.9 * numerals) else unit
