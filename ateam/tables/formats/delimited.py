"""CSV, TSV and space-separated text."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Set
from functools import partial
from operator import length_hint
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ateam.errors import InputError
from ateam.tables.formats.counting import check_rows
from ateam.tables.formats.dialect import Dialect, find_dialect
from ateam.tables.formats.parser import NOT_TEXT, Blocks, in_blocks, is_word, parse
from ateam.tables.formats.source import Options, TextSource, in_batches, is_gzip
from ateam.tables.inference.cells import as_number, distinct_cells
from ateam.tables.inference.headers import find_header
from ateam.tables.inference.numerals import usual_decimal

_SAMPLE_LINES = 500
_SAMPLE_CHARACTERS = 100_000


class Delimited(TextSource):
    """`records` says what a row is. pandas gets the file directly when a count shows it agrees."""

    def __init__(self, path: Path, options: Options) -> None:
        super().__init__(path, options)
        self.first_line = (options.skip or 0) + 1
        self.dialect = self._find_dialect()
        self.quote = self.dialect.quote
        self.form = ("delimited", *self.dialect)
        records = self._sample_records()
        sample = [[cell.strip() for cell in self.split(raw)] for _, raw in records]
        _refuse_quoted_lines(records, sample)
        start, end, self.names = find_header(sample, [n for n, _ in records], options)
        self.note_header(end - start, f"line {records[start][0]:,}" if start else "")
        self._head_cells = sample[start:end]
        self._heads = [raw for _, raw in records[start:end]]
        self.head, self.first_line = "".join(self._heads), records[start][0]
        if self.has_header:
            last, raw = records[end - 1]
            self.first_line = last + len(raw.encode(errors="replace").splitlines())
        body = sample[end:]
        self.decimal = self.decimal or usual_decimal(body, self.names, wary=self.dialect.sep == ";")
        self._text = self._text_columns(body[:30])
        columns = enumerate(itertools.zip_longest(*body, fillvalue=""))
        self._worded = {
            at
            for at, cells in columns
            if at in self._text and len(set(cells)) <= len(cells) / 2 and any(map(is_word, cells))
        }
        bare = ("".join(raw.split(self.dialect.quote)[::2]) for _, raw in records)
        self._padded = any(f"{self.dialect.sep} " in text for text in bare)

    def _lines(self) -> Iterator[tuple[int, str]]:
        return itertools.islice(self.lines(), self.first_line - 1, None)

    def _find_dialect(self) -> Dialect:
        sample, size = [], 0
        for _, line in self._lines():
            if line.strip():
                sample.append(line)
                size += len(line)
            if len(sample) >= _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and len(sample) > 12):
                break
        if not sample:
            raise InputError("it is empty; give a table with a row for each example")
        if any("\0" in line for line in sample):
            raise InputError(NOT_TEXT)
        self._sample_size = len(sample)
        sep = self.options.sep
        if sample[0].startswith("sep=") and len(sample[0].rstrip("\r\n")) == 5:  # Excel's hint
            self.first_line += 1
            sep = sep or sample[0][4]
        return find_dialect(sample, sep)

    def _sample_records(self) -> list[tuple[int, str]]:
        records = self.dialect.records(self._lines())
        filled = ((line, raw) for line, raw, _ in records if not self._is_empty(raw))
        return list(itertools.islice(filled, self._sample_size))

    def _is_empty(self, raw: str) -> bool:
        sep, quote = self.dialect
        # A lone pair of quotes is how programs write the gap of a one-column table.
        return not raw.strip(f" \t\r\n\x1a{sep}{quote}") and (sep in raw or quote not in raw)

    def _text_columns(self, body: list[list[str]]) -> set[int]:
        """Columns in which the sample has text. Knowing them saves a second parse."""
        mark = self.decimal or "."
        return {
            at
            for cells in body
            for at, cell in enumerate(cells[: len(self.names)])
            if as_number(cell.replace(mark, ".")) is None
        }

    def split(self, raw: str) -> list[str]:
        return self.dialect.split(raw)

    def records(self, skipped: Counter[str] | None = None) -> Iterator[tuple[int, str]]:
        return self._rows(
            self.dialect.records(self._lines()), Counter() if skipped is None else skipped
        )

    def _rows(
        self, records: Iterator[tuple[int, str, int]], skipped: Counter[str]
    ) -> Iterator[tuple[int, str]]:
        """The records that are rows. The others are counted in `skipped`, or refused."""
        width = len(self.names)
        heads = {head.strip() for head in self._heads if not head.strip()[0].isdecimal()}
        for line, raw, count in records:
            if self._is_empty(raw):
                skipped["empty row(s)"] += count > 1
            elif raw.strip().lstrip("\ufeff") in heads:
                skipped["repeat(s) of the header"] += 1
            elif count == width or (count > width and not "".join(self.split(raw)[width:]).strip()):
                yield line, raw
            elif raw.startswith("#"):
                skipped["comment line(s)"] += 1
            else:
                raise InputError(
                    f"line {line:,} has {count:,} cell(s) where the table has {width:,} columns; "
                    "mend the line (quote a cell that holds the separator), or name the separator "
                    "with --sep or the count of lines above the table with --skip"
                )

    def load(self, text: Set[int]) -> pd.DataFrame:
        check_rows(self)
        if not self._starts_whole(self._lines()):
            frame = None
        elif self._survey_bytes():  # Given a path, pandas parses on all cores.
            frame = self._parse_lines(self.path, text, skiprows=self.first_line - 1)
        else:
            frame = self._parse_lines(self._blocks, text)
        if frame is None:
            skipped: Counter[str] = Counter()
            count = sum(1 for _ in self.records(skipped))
            self._note(skipped)
            frame = self._parse_rows(self.records, count, text)
        return frame

    def _frames(self, text: Set[int], rows: int) -> Iterator[pd.DataFrame]:
        lines = self._lines()
        skipped: Counter[str] = Counter()
        for batch in in_batches(lines, rows):
            block = "".join([line for _, line in batch]).replace("\r\n", "\n").replace("\r", "\n")
            blocks = partial(self._counted, [block])
            frame = self._parse_lines(blocks, text) if self._starts_whole(batch) else None
            if frame is None:
                records = list(self._rows(self._records_from(batch, lines), skipped))
                frame = self._parse_rows(records.__iter__, len(records), text)
            yield frame
        self._note(skipped)

    def _starts_whole(self, lines: Iterable[tuple[int, str]]) -> bool:
        """pandas cuts a long first line short, and a short line could even out the count."""
        first = next((line for _, line in lines if line.strip()), None)
        return first is not None and len(self.split(first)) == len(self.names)

    def _records_from(
        self, batch: list[tuple[int, str]], rest: Iterator[tuple[int, str]]
    ) -> Iterator[tuple[int, str, int]]:
        """The records that start in a batch of lines. The last may end among the `rest`."""
        pending = iter(batch)
        records = self.dialect.records(itertools.chain(pending, rest))
        while length_hint(pending):
            yield next(records)

    def _note(self, skipped: Counter[str]) -> None:
        self.notices += [f"Skipped {count:,} {what}." for what, count in (+skipped).items()]

    def _parse(self, blocks: Blocks | Path, text: Set[int], **more: Any) -> pd.DataFrame:
        sep, quote = self.dialect
        return parse(
            blocks,
            len(self.names),
            text | self._text,
            self._worded,
            sep=r"\s+" if sep == " " else sep,
            quotechar=quote,
            decimal="." if sep == self.decimal else self.decimal or ".",
            **more,
        )

    def _parse_lines(
        self, blocks: Blocks | Path, text: Set[int], **more: Any
    ) -> pd.DataFrame | None:
        """The lines as rows, if each is one whole row. Their separators must get counted."""
        with contextlib.suppress(pd.errors.ParserError, pd.errors.EmptyDataError):
            frame = self._parse(blocks, text, skipinitialspace=self._padded, **more)
            if self._is_regular(frame):
                return frame
        return None

    def _parse_rows(
        self, records: Callable[[], Iterator[tuple[int, str]]], count: int, text: Set[int]
    ) -> pd.DataFrame:
        columns = range(len(self.names))
        if count == 0:
            return pd.DataFrame(columns=columns)
        frame = self._parse(
            lambda: in_blocks(raw for _, raw in records()),
            text,
            skipinitialspace=True,
            usecols=columns,
        )
        if len(frame) != count:
            raise InputError("its quotes are uneven, so rows cannot be told apart; save it again")
        return frame

    def _survey_bytes(self) -> bool:
        """Count as `_counted` does, if pandas can take the file as it is: plain UTF-8 lines."""
        sep, quote = (mark.encode() for mark in self.dialect)
        if self.options.encoding != "utf-8" or len(sep) > 1 or is_gzip(self.path):
            return False
        self._separators, self._has_quotes = 0, False
        with self.path.open("rb") as file:
            above = b"".join(file.readline() for _ in range(self.first_line - 1))
            if above.count(b"\r") != above.count(b"\r\n"):
                return False
            while block := file.read(1 << 18):
                block += file.read(1) if block.endswith(b"\r") else b""
                codes = np.frombuffer(block, np.uint8)
                if b"\0" in block or (b"\r" in block and _has_lone_return(codes)):
                    return False
                self._separators += int(np.count_nonzero(codes == sep[0]))
                self._has_quotes |= quote in block
        return True

    def _blocks(self) -> Iterator[str]:
        """The text below the header."""
        with self.open(newline=None) as stream:
            for _ in range(self.first_line - 1):
                stream.readline()
            yield from self._counted(iter(partial(stream.read, 1 << 16), ""))

    def _counted(self, blocks: Iterable[str]) -> Iterator[str]:
        """The blocks, whose separators are counted on the way."""
        sep, quote = self.dialect
        self._separators, self._has_quotes = 0, False
        for block in blocks:
            codes = np.frombuffer(block.encode(), np.uint8)  # far quicker than str.count
            self._separators += int(np.count_nonzero(codes == ord(sep)))
            self._has_quotes |= quote in block
            yield block

    def _is_regular(self, frame: pd.DataFrame) -> bool:
        """Whether each line was one whole row. pandas pads short ones, and cuts some long ones."""
        (rows, width), (sep, quote) = frame.shape, self.dialect
        worded = {at for at, dtype in enumerate(frame.dtypes) if dtype.kind == "O"}
        expected = rows * (width - 1)
        for at in worded if self._has_quotes else ():
            places, distinct = distinct_cells(frame[at], "")
            if any("\n" in text or (text[:1] == " " and quote in text) for text in distinct):
                return False
            expected += int(np.array([*(text.count(sep) for text in distinct), 0])[places].sum())
        if self._separators != expected or width == 1:
            return False
        # With runs of spaces, a spare one could make up for a missing cell in that count.
        if sep == " " and (frame[width - 1].isna() | (frame[width - 1] == "")).any():
            return False
        # Empty rows and repeats of the header have the right count of cells.
        suspects = np.arange(rows)
        for at in sorted(range(width), key=lambda at: at in worded):
            cells = frame[at] if len(suspects) == rows else frame[at].iloc[suspects]
            if at in worded:
                places, distinct = distinct_cells(cells, "")
                names = {"", self.names[at], *("".join(c[at : at + 1]) for c in self._head_cells)}
                odd = [text.strip() in names for text in distinct]
                suspects = suspects[np.array([*odd, True])[places]]
            else:
                suspects = suspects[cells.isna()]
            if len(suspects) == 0:
                return True
        return False


def _has_lone_return(codes: np.ndarray) -> bool:
    return bool(codes[-1] == 13 or ((codes[:-1] == 13) & (codes[1:] != 10)).any())


def _refuse_quoted_lines(records: list[tuple[int, str]], sample: list[list[str]]) -> None:
    wrapped = sum(
        raw.startswith('"') and len(cells) == 1 and any(sep in cells[0] for sep in ",;\t")
        for (_, raw), cells in zip(records, sample, strict=True)
    )
    if wrapped > 1 and wrapped >= len(sample) - 1:
        raise InputError(
            "each whole line is wrapped in quotes, so it has one column; remove the outer quotes "
            "(in a spreadsheet, use Text to Columns and save it again)"
        )
