"""Write batches of cells in each format. No text becomes a formula on the way."""

import csv
import datetime
import io
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import pandas as pd

from ateam.errors import InputError
from ateam.tables.formats.arff import quote
from ateam.tables.formats.parquet import import_pyarrow
from ateam.tables.inference.cells import BLANKS, as_number, as_text, is_null
from ateam.text import quoted, spreadsheet_safe, without_escapes

XLSX_ROWS, XLSX_COLUMNS, XLSX_CELL = 1_048_576, 16_384, 32_767


@dataclass(frozen=True)
class Sheet:
    """What is to be written. `frames(True)` gives numeric columns as numbers, not as typed."""

    names: list[str]
    frames: Callable[[bool], Iterable[pd.DataFrame]]
    numeric: frozenset[str]
    categories: dict[str, tuple[str, ...]]  # of the nominal columns
    target: str | None = None
    fields: Any = None  # the column types of a Parquet source

    def rows(self, numbers: bool) -> Iterator[list[Any]]:
        for frame in self.frames(numbers):
            yield from frame.to_numpy(dtype=object).tolist()


def _safe_cell(cell: Any) -> str:
    return spreadsheet_safe(without_escapes(cell if isinstance(cell, str) else as_text(cell)))


def delimited_lines(sheet: Sheet, sep: str) -> Iterator[str]:
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=sep)  # its own line end makes it quote both CR and LF
    for cells in itertools.chain([sheet.names], sheet.rows(numbers=False)):
        writer.writerow(map(_safe_cell, cells))
        yield buffer.getvalue()[:-2] + "\n"
        buffer.seek(0)
        buffer.truncate()


def arff_lines(sheet: Sheet, keel: bool = False) -> Iterator[str]:
    yield "@relation prototypes\n"
    for name in sheet.names:
        kind = "real" if name in sheet.numeric else "string"
        if name in sheet.categories:
            kind = "{" + ",".join(map(quote, sheet.categories[name])) + "}"
        yield f"@attribute {quote(name)} {kind}\n"
    if keel and sheet.target:
        yield f"@inputs {', '.join(quote(name) for name in sheet.names if name != sheet.target)}\n"
        yield f"@outputs {quote(sheet.target)}\n"
    yield "@data\n"
    declared = [set(sheet.categories.get(name, ())) for name in sheet.names]
    for cells in sheet.rows(numbers=True):
        texts = zip(map(as_text, cells), declared, strict=True)
        gaps = ((text, text not in known if known else text in BLANKS) for text, known in texts)
        yield ",".join("?" if gap else quote(text) for text, gap in gaps) + "\n"


def check_libsvm(features: Iterable[tuple[str, bool]], labels: Iterable[str]) -> None:
    """`features` pairs each name with whether the column is numeric and has no gaps."""
    mend = "choose another format, such as .csv"
    for name, fits in features:
        if not fits:
            raise InputError(f"LIBSVM holds only full numeric features, not {quoted(name)}; {mend}")
    for label in labels:
        if not math.isfinite(math.nan if (number := as_number(label)) is None else number):
            raise InputError(f"LIBSVM holds only numeric labels, not {quoted(label)}; {mend}")


def libsvm_lines(sheet: Sheet) -> Iterator[str]:
    if sheet.target is None:
        raise InputError("LIBSVM holds only labelled rows; choose another format, such as .csv")
    for frame in sheet.frames(True):
        labels = [as_text(label) for label in frame.pop(sheet.target)]
        check_libsvm(((n, n in sheet.numeric and frame[n].notna().all()) for n in frame), labels)
        for label, row in zip(labels, frame.to_numpy().tolist(), strict=True):
            pairs = (f"{at}:{as_text(value)}" for at, value in enumerate(row, 1) if value)
            yield " ".join([label, *pairs]) + "\n"


def write_xlsx(sheet: Sheet, file: IO[bytes]) -> None:
    import xlsxwriter

    settings = {"constant_memory": True, "remove_timezone": True}
    with xlsxwriter.Workbook(file, settings) as book:
        page = book.add_worksheet()
        day = book.add_format({"num_format": "yyyy-mm-dd"})
        moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for row, cells in enumerate(itertools.chain([sheet.names], sheet.rows(numbers=True))):
            for at, cell in enumerate(cells):
                if _write_cell(page, row, at, cell, day, moment):
                    raise InputError(
                        f"xlsx holds {XLSX_ROWS:,} rows, {XLSX_COLUMNS:,} columns and "
                        f"{XLSX_CELL:,} characters in a cell; choose another format, such as .csv"
                    )


def _write_cell(page: Any, row: int, at: int, cell: Any, day: Any, moment: Any) -> int:
    """xlsxwriter's status, which is not 0 if the cell did not fit."""
    if isinstance(cell, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,14}", cell):
        cell = int(cell)  # it reads back as the same text
    if isinstance(cell, bool):
        return page.write_boolean(row, at, cell)
    if isinstance(cell, int | float) and abs(cell) < (1e15 if isinstance(cell, int) else math.inf):
        return page.write_number(row, at, cell)
    if not as_text(cell):
        return 0
    if isinstance(cell, datetime.date):
        return page.write_datetime(row, at, cell, moment if hasattr(cell, "hour") else day)
    text = cell if isinstance(cell, str) else as_text(cell)
    if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would pass it on as XML
        return page.write_rich_string(row, at, text[:1], text[1:2], text[2:])
    return page.write_string(row, at, text)


def write_parquet(sheet: Sheet, file: IO[bytes]) -> None:
    arrow = import_pyarrow()
    fields = sheet.fields or arrow.schema(
        (name, arrow.float64() if name in sheet.numeric else arrow.string()) for name in sheet.names
    )
    with arrow.parquet.ParquetWriter(file, fields) as writer:
        for frame in sheet.frames(sheet.fields is None):
            columns = []
            for name, field in zip(sheet.names, fields, strict=True):
                cells = frame[name].tolist()
                if sheet.fields is None and name not in sheet.numeric:
                    cells = [None if is_null(cell) else as_text(cell) or None for cell in cells]
                columns.append(arrow.array(cells, field.type, from_pandas=True))
            writer.write_table(arrow.Table.from_arrays(columns, schema=fields))
