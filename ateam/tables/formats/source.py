"""What every file format gives the reader: names, columns, and single rows as they came."""

import gzip
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, TextIO, cast

import pandas as pd

from ateam.dataset import Floats
from ateam.errors import InputError
from ateam.tables.columns import Column
from ateam.tables.inference.cells import BLANKS
from ateam.tables.inference.dates import DATE_ORDERS
from ateam.tables.inference.numerals import Numerals
from ateam.tables.limits import check_memory, check_shape
from ateam.text import quoted

ROW_NAMES = "row names"
JOINED = " - "  # between the parts of a name that several lines give
MAX_LINE = 1 << 24  # characters
LONG_LINE = f"has over {MAX_LINE:,} characters"
_BYTES_PER_CELL = 24  # the parser's chunks, the joined columns and the encoded values

Cells = Any  # some of a column's cells: a Series, a numpy array, or from Parquet an Arrow array
Batch = dict[str, Cells]  # some rows, by the names of their columns


@dataclass(frozen=True)
class Options:
    """How to read a file. None leaves a choice to the reader."""

    header: bool | None = None
    encoding: str = "utf-8"
    sep: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    skip: int | None = None  # lines above the table
    date_order: str | None = None
    expected: tuple[str, ...] = ()  # names that would mark a line as the header
    trained: bool = False  # whether `expected` holds all the columns of a model

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {quoted(self.decimal)}")
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(f"--date-order takes dmy, mdy or ymd, not {quoted(self.date_order)}")
        if self.skip is not None and self.skip < 0:
            raise InputError("--skip takes a count of lines, from 0")
        try:
            "".encode(self.encoding)
        except (LookupError, ValueError):
            raise InputError(
                f"unknown encoding {quoted(self.encoding)}; try utf-8, cp1252 or utf-16"
            ) from None


class Source:
    """An opened file. It holds no rows and no handle, so it can travel with a few records."""

    names: list[str]  # distinct and not empty
    has_header = True
    target: int | None = None  # the column that the format itself marks as the class
    index: Set[int] = frozenset()  # columns that the format marks as naming the rows
    header_lines = 1  # that the names come from

    def __init__(self, path: Path, options: Options) -> None:
        self.path = path.absolute()
        self.options = options
        self.decimal = options.decimal
        self.declared: dict[int, Column] = {}  # types that the file states
        self.notices: list[str] = []
        self._stamp = _stamp(path)
        self._numerals: dict[str, Numerals] = {}

    def note_header(self, lines: int, below_notes: str) -> None:
        """Record a count of header lines. `below_notes` is where it starts, if not at the top."""
        self.has_header, self.header_lines = lines > 0, lines
        if below_notes:
            self.notices.append(f"Skipped the notes above {below_notes}.")
        if lines > 1:
            self.notices.append(
                f"The column names come from {lines} lines; --header takes only one."
            )

    def load(self, text: Set[int]) -> pd.DataFrame:
        """All rows, with columns numbered from 0. Those in `text` are not parsed as numbers.

        A categorical column is only a compact form of its cells: `declared` states types.
        """
        raise NotImplementedError

    def batches(
        self, text: Set[int], rows: int, carried: Sequence[int]
    ) -> Iterator[tuple[pd.DataFrame, list[Cells]]]:
        """What `load` gives, at most `rows` at a time, and the `carried` columns as they came."""
        for frame in self._frames(text | {*carried}, rows):
            yield frame, [frame[at] for at in carried]

    def _frames(self, text: Set[int], rows: int) -> Iterator[pd.DataFrame]:
        frame = self.load(text)
        for start in range(0, len(frame), rows):
            yield frame.iloc[start : start + rows].reset_index(drop=True)

    def weights(self) -> Floats | None:
        """The weight that the format itself gives each loaded row, if it gives any."""
        return None

    def blanks(self, at: int) -> Set[str]:
        """The texts that are gaps in a column of labels or of declared categories."""
        declared = self.declared.get(at)
        return BLANKS - ({*declared.categories} - {""}) if declared else BLANKS

    def unchanged(self) -> bool:
        """Whether the file is as it was when it was opened."""
        return _stamp(self.path) == self._stamp

    def origin(self, row: int) -> tuple["Source", int]:
        """The single file that holds a row, and the row's number there."""
        return self, row

    def date_order(self, name: str) -> str:
        """The order of day, month and year that an option or the file gives a column, if any."""
        declared = self.declared.get(self.names.index(name))
        return self.options.date_order or (declared.date_order if declared else "")

    def names_classes(self, at: int) -> bool:
        """Whether a column's name says that it holds classes."""
        return not {"class", "label"}.isdisjoint(self.names[at].casefold().split(JOINED))

    def numerals(self, name: str) -> Numerals:
        """What turns a column's numerals into floats. A few rows go by what all of them showed."""
        if name not in self._numerals:
            self._numerals[name] = Numerals(name, self.decimal, self.options.decimal)
        return self._numerals[name]

    def fetch(self, rows: Sequence[int]) -> list["Record"]:
        """The given rows, counted from 0, read again from the file."""
        raise NotImplementedError

    def split(self, raw: Any) -> list[Any]:
        """The cells of a record."""
        return list(raw)

    def columns(self, raws: Sequence[Any]) -> list[Cells]:
        """The cells of some records, by column."""
        rows = [self.split(raw)[: len(self.names)] for raw in raws]
        return [pd.Series(cells, dtype=object) for cells in zip(*rows, strict=True)]

    def locate(self, row: int) -> str:
        """Where a user finds a row."""
        return f"row {row + 1:,}"


class Record(NamedTuple):
    """One row as it came: a text file's line, or what its source gives `columns`."""

    source: Source
    row: int
    raw: Any


class TextSource(Source):
    """A file with a record on each line, which can be copied to a file of its kind."""

    head = ""  # the header as it came
    bom = ""  # the byte order mark, which Excel needs to see again
    first_line = 1  # no row starts above it
    quote = '"'  # around a cell that may span lines
    form: tuple[str, ...]  # equal for sources whose lines may share a file

    def records(self) -> Iterator[tuple[int, str]]:
        """The line number and text of each row."""
        raise NotImplementedError

    def open_bytes(self) -> IO[bytes]:
        return cast(IO[bytes], gzip.open(self.path)) if is_gzip(self.path) else self.path.open("rb")

    def open(self, newline: str | None = "") -> TextIO:
        return io.TextIOWrapper(self.open_bytes(), self.options.encoding, newline=newline)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number and its line end."""
        with self.open() as stream:
            for number, line in enumerate(iter(partial(stream.readline, MAX_LINE), ""), 1):
                if len(line) == MAX_LINE:
                    raise InputError(f"line {number:,} {LONG_LINE}")
                if number == 1:
                    self.bom, line = "\ufeff" * (line[0] == "\ufeff"), line.lstrip("\ufeff")
                yield number, line

    def fetch(self, rows: Sequence[int]) -> list[Record]:
        wanted, found = set(rows), {}
        for row, (_, raw) in enumerate(self.records()):
            if row in wanted:
                found[row] = Record(self, row, raw)
            if len(found) == len(wanted):
                break
        return [found[row] for row in rows]

    def locate(self, row: int) -> str:
        lines = (line for at, (line, _) in enumerate(self.records()) if at == row)
        return f"line {next(lines, 0):,}"


def in_batches(lines: Iterator[tuple[int, str]], most: int) -> Iterator[list[tuple[int, str]]]:
    """Lists of at most so many numbered lines, and of fewer where lines are long."""
    while True:
        batch: list[tuple[int, str]] = []
        size = 0
        while size < MAX_LINE // 2 and (
            more := [*itertools.islice(lines, min(most - len(batch), 64))]
        ):
            batch += more
            size += sum([len(line) for _, line in more])
        if not batch:
            return
        yield batch


def _stamp(path: Path) -> tuple[int, int] | None:
    """What changes when a file does."""
    if not path.exists():
        return None
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def check_size(rows: int, columns: int) -> None:
    """Refuse a table that is past the limits or the free memory, before it is loaded."""
    check_shape(rows, columns)
    check_memory(rows * columns * _BYTES_PER_CELL)


def made_up_name(at: int) -> str:
    return f"column {at + 1}"


def distinct_names(cells: Iterable[str]) -> list[str]:
    """Column names with no padding. Empty ones are made up, and repeats get a number."""
    names: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for at, cell in enumerate(cells):
        name = base = cell.strip() or made_up_name(at)
        while name in names:
            repeats[base] = repeats.get(base, 1) + 1
            name = f"{base} ({repeats[base]})"
        names[name] = None
    return list(names)
