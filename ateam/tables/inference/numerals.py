"""Numbers as people write them: decimal commas, thousands, currencies, percentages and units."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ateam.tables.columns import BadCell
from ateam.tables.inference.cells import as_number, distinct_cells, is_date
from ateam.text import quoted

_DRESSED = re.compile(
    r"(?P<open>\()?(?P<sign>[-+\u2212])?(?P<money>[$€£¥₹]\s?)?(?P<inner>-)?"
    r"(?P<digits>[.,]?[0-9]([0-9.,]|[\s'\u2019][0-9]{3})*)(?P<power>[eE][-+]?[0-9]+)?"
    r"(?P<minus>-)?\s?(?P<unit>[%$€£¥₹]|[a-zA-Zµ°][a-zA-Z/²³]{0,4})?(?(open)\))"
)
_GROUPED = r"([1-9][0-9]{{0,2}}([{0}\s'\u2019][0-9]{{3}})+|[0-9]*)({1}[0-9]*)?"
_WITH_DECIMAL = {
    ".": re.compile(_GROUPED.format(",", r"\.")),
    ",": re.compile(_GROUPED.format(".", ",")),
}


def _marks(cell: Any) -> set[str]:
    """The decimal marks under which a cell is a number."""
    match = _DRESSED.fullmatch(cell.strip()) if isinstance(cell, str) else None
    if match is None:
        return set()
    return {mark for mark, form in _WITH_DECIMAL.items() if form.fullmatch(match["digits"])}


def looks_numeric(cell: str) -> bool:
    """Whether the text is a number with either decimal mark, and ends in no letter."""
    return not cell[-1:].isalpha() and bool(_marks(cell))


def find_decimal(cells: Iterable[Any]) -> str | None:
    """The decimal mark that most cells prove, if any does. `1,234` proves neither."""
    proofs = [marks.pop() for marks in map(_marks, cells) if len(marks) == 1]
    return max(".,", key=proofs.count) if proofs else None


def _undress(cell: Any, decimal: str) -> tuple[Any, str]:
    """The cell's number, or the cell itself if it is none, and its unit."""
    match = _DRESSED.fullmatch(cell.strip()) if isinstance(cell, str) else None
    if match is None or not _WITH_DECIMAL[decimal].fullmatch(match["digits"]):
        return cell, ""
    digits = re.sub(f"[^0-9{decimal}]", "", match["digits"]).replace(",", ".")
    negative = match["open"] or match["minus"] or match["inner"] or match["sign"] not in (None, "+")
    number = float(digits + (match["power"] or "")) * (-1 if negative else 1)
    unit = (match["money"] or match["unit"] or "").strip()
    return (number / 100 if unit == "%" else number), unit


def with_numbers(name: str, cells: pd.Series, decimal: str | None, sure: bool) -> pd.Series:
    """The column with its numerals as floats, if it is mostly numerals or `sure` to be numeric.

    Other cells stay, so that they can be named. `decimal` is the mark of the rest of the file.
    """
    if cells.dtype.kind in "biufmM":
        return cells
    places, distinct = distinct_cells(cells, f"column {quoted(name)}")
    texts = [cell for cell in distinct[:1000] if isinstance(cell, str)]
    words = [text for text in texts if not _marks(text) and as_number(text) is None]
    if not sure and (len(words) > max(1, len(texts) / 10) or any(map(is_date, words))):
        return cells
    proved = find_decimal(texts)
    mark = proved or decimal
    pairs = [_undress(cell, mark or ".") for cell in distinct]
    units = {unit for _, unit in pairs if unit}
    lettered = [unit for _, unit in pairs if unit[:1].isalpha() or unit[:1] == "°"]
    if len(units) > 1 or (lettered and len(lettered) < (len(texts) * 0.9 if sure else 11)):
        return cells  # `2a` and `4wd` are categories, and mixed units are no one scale
    numerals = [at for at, (value, _) in enumerate(pairs) if value is not distinct[at]]
    if not sure and len(words) == 1 and len(numerals) < 11:
        return cells
    for at in numerals if mark is None else ():
        if "," in distinct[at]:
            raise BadCell(
                f"{quoted(distinct[at])} in column {quoted(name)} could have a decimal comma or "
                "a thousands comma; pass --decimal , or --decimal .",
                int(np.argmax(places == at)),
            )
    return pd.Series(np.array([*(value for value, _ in pairs), None], dtype=object)[places])
