"""Workbooks: xlsx, and the other kinds that calamine reads."""

import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Sequence, Set
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ateam.errors import InputError
from ateam.tables.formats.source import Options, Record, Source, check_size
from ateam.tables.inference.cells import as_text
from ateam.tables.inference.headers import find_header
from ateam.tables.inference.numerals import usual_decimal
from ateam.tables.limits import check_memory
from ateam.text import listed, quoted


class Merge(NamedTuple):
    """A merged range: its first and last row number, and a slice of a row's cells."""

    first: int
    last: int
    start: int
    stop: int


class Workbook(Source):
    """The sheet that `options.sheet` names, or else the visible one with the most cells."""

    def __init__(self, path: Path, options: Options) -> None:
        super().__init__(path, options)
        self._has_merges = True  # Calamine reads none from OpenDocument, and refuses to try.
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                self._has_merges = "content.xml" not in archive.namelist()
                texts = [e.file_size for e in archive.infolist() if e.filename.endswith(".xml")]
            check_memory(max(texts, default=0))  # A sheet takes more room as cells than as XML.
        self._sheet = options.sheet
        lines, rows, merges = self._read()
        sample = [[as_text(cell) for cell in cells] for cells in rows[:300]]
        start, self._start, self.names = find_header(sample, lines, options)
        self.note_header(self._start - start, f"row {lines[start]:,}" if start else "")
        body = self._body(lines, rows, merges)
        self.decimal = self.decimal or usual_decimal(body[:300], self.names, wary=True)
        self._unloaded: list[list[Any]] | None = body

    def _read(self) -> tuple[list[int], list[list[Any]], list[Merge]]:
        """The number and cells of each row that is not empty, and the merged ranges."""
        from python_calamine import CalamineWorkbook

        with self.path.open("rb") as file:
            sheet = self._choose(CalamineWorkbook.from_filelike(file))
        check_size(sheet.height, sheet.width)
        top, left = sheet.start or (0, 0)
        filled = {
            line: cells
            for line, cells in enumerate(sheet.to_python(), top + 1)
            if line > (self.options.skip or 0) and any(map(as_text, cells))
        }
        merges = [
            Merge(first + 1, last + 1, start - left, min(end - left + 1, sheet.width))
            for (first, start), (last, end) in (
                sheet.merged_cell_ranges if self._has_merges else ()
            )
            if 0 <= start - left < sheet.width
        ]
        return list(filled), list(filled.values()), merges

    def _body(
        self, lines: list[int], rows: list[list[Any]], merges: list[Merge]
    ) -> list[list[Any]]:
        """The rows below the header. The file holds a merged range's value only in its corner."""
        for first, last, start, stop in merges:
            top, end = bisect_left(lines, first), bisect_right(lines, last)
            if self._start <= top < end and lines[top] == first:
                value = rows[top][start]
                heading = stop - start > 1 and sum(cell != "" for cell in rows[top]) == 1
                for cells in () if heading else rows[top:end]:
                    cells[start:stop] = [value] * (stop - start)
        return rows[self._start :]

    def _choose(self, book: Any) -> Any:
        from python_calamine import SheetVisibleEnum

        read = partial(book.get_sheet_by_name, load_merged_cells=self._has_merges)
        if self._sheet is not None:
            if self._sheet not in book.sheet_names:
                raise InputError(
                    f"it has no sheet {quoted(self._sheet)}, only {listed(book.sheet_names)}"
                )
            return read(self._sheet)
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if not names:
            raise InputError("it has no visible sheet; name one with --sheet")
        sheet = max(map(read, names), key=lambda s: s.height * s.width)
        self._sheet = sheet.name
        if len(names) > 1:
            self.notices.append(
                f"Read {quoted(sheet.name)}, the largest of the sheets {listed(names)}; "
                "--sheet chooses another."
            )
        return sheet

    def load(self, text: Set[int]) -> pd.DataFrame:
        rows = self._body(*self._read()) if self._unloaded is None else self._unloaded
        self._unloaded = None
        frame = pd.DataFrame(rows, columns=range(len(self.names)), dtype=object)
        return frame.mask(frame == "").infer_objects()

    def fetch(self, rows: Sequence[int]) -> list[Record]:
        cells = self._body(*self._read())
        return [Record(self, row, cells[row]) for row in rows]

    def locate(self, row: int) -> str:
        return f"row {self._read()[0][self._start + row]:,}"
