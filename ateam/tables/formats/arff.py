"""Weka's ARFF and its relative, KEEL's .dat.

liac-arff and scipy each reject files that Weka writes, so lines are recast as CSV for pandas.
"""

import itertools
import math
import re
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ateam.dataset import Floats
from ateam.errors import InputError
from ateam.tables.columns import Column
from ateam.tables.formats.counting import check_rows
from ateam.tables.formats.parser import in_blocks, is_word, parse
from ateam.tables.formats.source import MAX_LINE, Options, TextSource, distinct_names, in_batches
from ateam.tables.inference.cells import BLANKS, as_number
from ateam.tables.inference.dates import DATE_ORDERS
from ateam.text import quoted

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.I)
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[,{{}}]|[^\s,{{}}%]+")
# For Weka, % always starts a comment. KEEL and other programs write values such as 10% unquoted.
_TOKEN_WITH_PERCENT = re.compile(rf"{_QUOTED}|%.*|[,{{}}]|[^\s,{{}}%][^\s,{{}}]*")
_NOT_PLAIN = re.compile(r"""['"{%]""")
_DIGIT_FIELDS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MM": "%m",
    "dd": "%d",
    "HH": "%H",
    "mm": "%M",
    "ss": "%S",
}
_DIGIT_FIELD = "|".join(_DIGIT_FIELDS)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def _unquote(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return "" if token in BLANKS else token  # Only in quotes is ? a value.
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def quote(text: str) -> str:
    """A name or value as ARFF spells it."""
    if re.fullmatch(r"[\w.+/<>=-]+", text):
        return text
    escaped = re.sub(r"['\\]", r"\\\g<0>", text)
    return "'" + escaped.replace("\n", "\\n").replace("\r", "\\r").replace("\t", "\\t") + "'"


def _groups(text: str, tokens: re.Pattern[str] = _TOKEN_WITH_PERCENT) -> list[list[str]]:
    """The words between commas, up to a closing brace, a comment or a row's `{weight}`."""
    groups: list[list[str]] = [[]]
    for token in tokens.findall(text):
        if token == "{" and not groups[-1]:
            groups.pop()
        if token in "{}" or token.startswith("%"):
            break
        if token == ",":
            groups.append([])
        else:
            groups[-1].append(_unquote(token))
    return groups


class Arff(TextSource):
    def __init__(self, path: Path, options: Options) -> None:
        super().__init__(path, options)
        self.decimal = "."
        declarations, lists = self._read_head()
        self.names = distinct_names(name for name, _ in declarations)
        self.form = ("keel" if lists else "arff", *map(repr, declarations))
        self._zeros = ["0"] * len(self.names)  # what a sparse row leaves out
        self._text: set[int] = set()
        self._digit_dates: dict[int, str] = {}  # formats of the dates that look like numbers
        for at, (name, (_, kind)) in enumerate(zip(self.names, declarations, strict=True)):
            self._declare(at, name, kind)
        bare = (re.sub(_QUOTED, "", kind).partition("}")[0] for _, kind in declarations)
        percent = any(kind.startswith("{") and "%" in kind for kind in bare)
        self._tokens = _TOKEN_WITH_PERCENT if percent else _TOKEN
        self._has_quoted_gap = any(self.blanks(at) != BLANKS for at in self.declared)
        self._weights: dict[int, float] = {}  # of the loaded rows that have one
        self._rows = 0
        if len(outputs := lists.get("@output", [])) == 1 and outputs[0] in self.names:
            self.target = self.names.index(outputs[0])

    def _read_head(self) -> tuple[list[tuple[str, str]], dict[str, list[str]]]:
        """Each attribute's name and type, and KEEL's lists of inputs and outputs."""
        declarations: list[tuple[str, str]] = []
        lists: dict[str, list[str]] = {}
        head, size = [], 0
        for number, line in self.lines():
            head.append(line)
            if (size := size + len(line) + 50) > 8 * MAX_LINE:  # A string takes 50 bytes at least.
                raise InputError(f"it has no @data line among its first {number:,} lines")
            keyword, rest = [*line.split(maxsplit=1), "", ""][:2]
            keyword = keyword.lower()
            if keyword == "@data" and declarations:
                self.head, self.first_line = "".join(head), number + 1
                return declarations, lists
            if match := _ATTRIBUTE.match(line.strip()):
                declarations.append((_unquote(match[1]) or match[1], match[2]))
            elif keyword.startswith(("@input", "@output")):
                lists[keyword.rstrip("s")] = [" ".join(words) for words in _groups(rest)]
            elif keyword[:1] not in ("", "%") and keyword not in ("@relation", "@end"):
                raise InputError(f"line {number:,} should be an @attribute, or @data after those")
        raise InputError("it has no @data line, so it holds no rows")

    def _declare(self, at: int, name: str, kind: str) -> None:
        if kind.lower().startswith(("numeric", "real", "integer")):
            return
        self._text.add(at)
        if kind.startswith("{"):
            values = [" ".join(words) for words in _groups(kind[1:])]
            self._zeros[at] = values[0] if values else ""
            self.declared[at] = Column(name, "nominal", tuple(values))
        elif kind.lower().startswith("date"):
            order = "".join(dict.fromkeys(re.findall("[dMy]", kind[4:].partition("%")[0]))).lower()
            # A year of four digits at the start needs no order, and new rows may have another.
            order = order if order in DATE_ORDERS and "yyyy" not in kind[4:11] else ""
            self.declared[at] = Column(name, "numeric", temporal="date", date_order=order)
            self._zeros[at] = "1970-01-01"
            form = "".join(_groups(kind[4:], _TOKEN)[0])
            if re.fullmatch(rf"(({_DIGIT_FIELD})\.?)+", form) and form.count(".") < 2:
                self._digit_dates[at] = re.sub(_DIGIT_FIELD, lambda m: _DIGIT_FIELDS[m[0]], form)
        elif kind.lower().startswith("string"):
            self._zeros[at] = ""
        elif kind.lower().startswith("relational"):
            raise InputError(
                f"attribute {quoted(name)} is relational, a table inside each cell; "
                "flatten it to one row for each example, with a class"
            )
        else:
            raise InputError(f"attribute {quoted(name)} has the unknown type {quoted(kind)}")

    def records(self) -> Iterator[tuple[int, str]]:
        for number, line in self.lines():
            if number >= self.first_line and line.lstrip()[:1] not in ("", "%", "\x1a"):
                yield number, line

    def split(self, raw: str) -> list[str]:
        """The cells of a row, which are none if a sparse row is malformed."""
        cells = self._cells(raw.strip())
        for at, form in self._digit_dates.items():
            with suppress(ValueError, IndexError):
                cells[at] = str(datetime.strptime(cells[at], form)).removesuffix(" 00:00:00")
        return cells

    def _cells(self, text: str) -> list[str]:
        if text.startswith("{"):
            return self._sparse_cells(text)
        groups = _groups(text, self._tokens)
        if len(groups) == len(self.names) + 1 and not groups[-1]:
            groups.pop()
        if len(groups) == len(self.names):
            return [" ".join(words) for words in groups]
        words = [word for group in groups for word in group]  # spaces may separate cells too
        return words if len(groups) == 1 else [""] * len(groups)

    def _sparse_cells(self, text: str) -> list[str]:
        cells = self._zeros.copy()
        for index, *words in filter(None, _groups(text[1:], self._tokens)):
            if not (words and index.isdecimal() and len(index) < 10 and int(index) < len(cells)):
                return []
            cells[int(index)] = " ".join(words)
        return cells if "}" in text else []

    def _as_csv(self, number: int, raw: str) -> str:
        width = len(self.names)
        recast = self._has_quoted_gap or self._digit_dates or _NOT_PLAIN.search(raw)
        if raw.count(",") == width - 1 and not recast:
            return raw
        cells = self.split(raw)
        if len(cells) != width:
            raise InputError(
                f"line {number:,} does not give a value for each of the {width:,} attributes; "
                "mend the line, and write ? for a missing value"
            )
        return '"' + '","'.join(cell.replace('"', '""') for cell in cells) + '"'

    def _csv_lines(self) -> Iterator[str]:
        """The rows as CSV. Their weights are noted on the way."""
        for row, (number, raw) in enumerate(self.records()):
            if raw.rfind("{") > 0 and (weight := self._weight(number, raw)) is not None:
                self._weights[row] = weight
            self._rows = row + 1
            yield self._as_csv(number, raw)

    def _weight(self, number: int, raw: str) -> float | None:
        """The number in braces that may follow a row's values."""
        tokens = [token for token in self._tokens.findall(raw) if not token.startswith("%")]
        if "{" not in tokens[1:]:
            return None
        braces = tokens[tokens.index("{", 1) :]
        weight = as_number(braces[1]) if braces[2:] == ["}"] else None
        if weight is None or not 0 <= weight < math.inf:
            raise InputError(
                f"line {number:,} has the weight {quoted(''.join(braces))}; "
                "give a number from 0 up, as in {2.5}"
            )
        return weight

    def weights(self) -> Floats | None:
        if not self._weights:
            return None
        weights = np.ones(self._rows)
        weights[list(self._weights)] = list(self._weights.values())
        self._weights = {}  # A source travels with its kept rows, so it stays small.
        return weights

    def load(self, text: Set[int]) -> pd.DataFrame:
        check_rows(self)
        if next(self.records(), None) is None:
            return pd.DataFrame(columns=range(len(self.names)))
        return self._parse(self._csv_lines, text)

    def _frames(self, text: Set[int], rows: int) -> Iterator[pd.DataFrame]:
        for records in in_batches(self.records(), rows):
            yield self._parse(partial(itertools.starmap, self._as_csv, records), text)

    def _parse(self, lines: Callable[[], Iterator[str]], text: Set[int]) -> pd.DataFrame:
        return parse(
            lambda: in_blocks(lines()),
            len(self.names),
            text | self._text,
            worded={at for at, c in self.declared.items() if any(map(is_word, c.categories))},
            skipinitialspace=True,
        )
