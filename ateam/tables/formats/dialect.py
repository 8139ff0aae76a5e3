"""The separator and quotes of a delimited file: finding them, and cutting lines with them."""

import contextlib
import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ateam.errors import InputError
from ateam.text import quoted

MAX_CELL = 1 << 24  # characters
_SEPARATORS = ("\t", ";", "|", ",")  # commas last, since they also stand inside numbers
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " "}
_WORD = re.compile(r"[^ \t\r\n]+")  # As for pandas, a no-break space parts nothing.
_QUOTED = r"(?:^|[,;|\t ]){0}[^{0}\n]*{0}(?=$|[,;|\t\r ])"


class Dialect(NamedTuple):
    """A space as `sep` stands for any run of spaces and tabs."""

    sep: str = ","
    quote: str = '"'

    def _reader(self, lines: Iterator[str], strict: bool = False) -> Iterator[list[str]]:
        if csv.field_size_limit() < MAX_CELL:
            csv.field_size_limit(MAX_CELL)
        if self.sep == " ":
            lines = (line.replace("\t", " ").strip(" \r\n") + "\n" for line in lines)
        return csv.reader(
            lines, delimiter=self.sep, quotechar=self.quote, skipinitialspace=True, strict=strict
        )

    def split(self, raw: str) -> list[str]:
        """The cells of one record."""
        if self.quote in raw:
            return next(self._reader(iter([raw])))
        return _WORD.findall(raw) if self.sep == " " else raw.rstrip("\r\n").split(self.sep)

    def records(self, lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str, int]]:
        """Each record's line number, text and count of cells. A quoted cell may span lines."""
        sep, quote = self
        for number, line in lines:
            if quote in line:
                yield number, *self._quoted_record(number, line, lines)
            else:
                yield number, line, len(_WORD.findall(line)) if sep == " " else line.count(sep) + 1

    def _quoted_record(
        self, number: int, first: str, lines: Iterator[tuple[int, str]]
    ) -> tuple[str, int]:
        taken = [first]

        def feed() -> Iterator[str]:
            yield first
            for _, line in itertools.chain(lines, [(0, "")]):
                taken.append(line)
                yield line

        try:
            width = len(next(self._reader(feed())))
            if len(taken) > 1:  # a stray quote would swallow rows, so insist on a proper end
                next(self._reader(iter(taken), strict=True))
        except csv.Error:
            raise InputError(
                f"line {number:,} opens a quote that is not closed; close it or remove it"
            ) from None
        return "".join(taken), width


def find_dialect(sample: list[str], sep: str | None) -> Dialect:
    """The dialect that cuts the most lines of the sample into the same count of cells."""
    quote = _find_quote("".join(sample))
    if sep is not None:
        sep = _SPELLED.get(sep, sep)
        if len(sep) != 1 or not sep.isascii() or sep in "\r\n\0\"'":
            raise InputError(f"--sep takes one character, `tab` or `space`, not {quoted(sep)}")
        return Dialect(sep, quote)
    scores = {sep: _agreement(sample, Dialect(sep, quote)) for sep in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    spaces = _agreement(sample, Dialect(" ", quote))
    decimal_commas = re.fullmatch(r"[^,;|\t]*( +-?\d+,\d+(?=\s)[^,;|\t]*)+", " " + sample[-1] + " ")
    if spaces > 2 * scores[best] or (decimal_commas and spaces >= scores[best] and best == ","):
        best = " "
    return Dialect(best if scores.get(best, spaces) else ",", quote)


def _find_quote(text: str) -> str:
    singles = len(re.findall(_QUOTED.format("'"), text, re.M))
    opened = len(re.findall(r"(?:^|[,;|\t]) *'", text, re.M))
    doubles = re.search(_QUOTED.format('"'), text, re.M)
    return "'" if 0 < opened <= singles and 2 * singles == text.count("'") and not doubles else '"'


def _agreement(sample: list[str], dialect: Dialect) -> int:
    """How many lines have the commonest count of cells, if that is more than one."""
    widths: Counter[int] = Counter()
    with contextlib.suppress(InputError):  # the sample may end inside a quote
        for _, raw, width in dialect.records(enumerate(sample)):
            cells = dialect.split(raw) if dialect.sep == "\t" else []
            padding = bool(cells) and (
                cells[0].endswith((",", ";")) or sum(bool(cell.strip()) for cell in cells) < 2
            )
            if width > 1 and not padding:
                widths[width] += raw.count("\n") or 1
    return max(widths.values(), default=0)
