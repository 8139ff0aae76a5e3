"""Workbooks: xlsx, and the other kinds that calamine reads."""

import warnings
import zipfile
from collections.abc import Sequence, Set
from pathlib import Path
from typing import Any

import pandas as pd

from ateam.errors import InputError
from ateam.tables.formats.source import Options, Record, Source, check_size
from ateam.tables.inference.cells import as_text
from ateam.tables.inference.headers import find_header
from ateam.tables.limits import check_memory
from ateam.text import listed, quoted


class Workbook(Source):
    """The sheet that `options.sheet` names, or else the visible one with the most cells."""

    def __init__(self, path: Path, options: Options) -> None:
        super().__init__(path, options)
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_memory(3 * sum(entry.file_size for entry in archive.infolist()))
        self._sheet = options.sheet
        lines, rows = self._read()
        sample = [[as_text(cell) for cell in cells] for cells in rows[:300]]
        start, self.has_header, self.names = find_header(sample, lines, options)
        if start:
            self.notices.append(f"Skipped the notes above row {lines[start]:,}.")
        self._start = start + self.has_header
        self._unloaded: list[list[Any]] | None = rows[self._start :]

    def _read(self) -> tuple[list[int], list[list[Any]]]:
        """The number and cells of each row that is not empty."""
        from python_calamine import CalamineWorkbook

        with self.path.open("rb") as file, warnings.catch_warnings():
            # New releases ask for an argument about merged cells that older ones do not take.
            warnings.filterwarnings("ignore", "The default load_merged_cells", DeprecationWarning)
            sheet = self._choose(CalamineWorkbook.from_filelike(file))
        check_size(sheet.height, sheet.width)
        top = (sheet.start or (0, 0))[0] + 1
        filled = {
            line: cells
            for line, cells in enumerate(sheet.to_python(), top)
            if line > (self.options.skip or 0) and any(map(as_text, cells))
        }
        return list(filled), list(filled.values())

    def _choose(self, book: Any) -> Any:
        from python_calamine import SheetVisibleEnum

        if self._sheet is not None:
            if self._sheet not in book.sheet_names:
                raise InputError(
                    f"it has no sheet {quoted(self._sheet)}, only {listed(book.sheet_names)}"
                )
            return book.get_sheet_by_name(self._sheet)
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if not names:
            raise InputError("it has no visible sheet; name one with --sheet")
        sheet = max(map(book.get_sheet_by_name, names), key=lambda s: s.height * s.width)
        self._sheet = sheet.name
        if len(names) > 1:
            self.notices.append(
                f"Read {quoted(sheet.name)}, the largest of the sheets {listed(names)}; "
                "--sheet chooses another."
            )
        return sheet

    def load(self, text: Set[int]) -> pd.DataFrame:
        rows = self._read()[1][self._start :] if self._unloaded is None else self._unloaded
        self._unloaded = None
        frame = pd.DataFrame(rows, columns=range(len(self.names)), dtype=object)
        return frame.mask(frame == "").infer_objects()

    def fetch(self, rows: Sequence[int]) -> list[Record]:
        cells = self._read()[1]
        return [Record(self, row, cells[self._start + row]) for row in rows]

    def locate(self, row: int) -> str:
        return f"row {self._read()[0][self._start + row]:,}"
