"""Write chosen rows or results in the format that a file's extension names."""

import codecs
import gzip
import itertools
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from ateam.dataset import Rows
from ateam.errors import InputError
from ateam.system.atomic import replacing
from ateam.tables import writers
from ateam.tables.formats.parquet import Parquet, import_pyarrow, plain_cells
from ateam.tables.formats.source import Batch, TextSource
from ateam.tables.inference.cells import as_text
from ateam.tables.parts import Part, join_parts, take_rows
from ateam.tables.table import Table
from ateam.tables.writers import Sheet
from ateam.text import printable, quoted

AnyPath = str | os.PathLike[str]

_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".txt": "text",
    ".data": "text",
    ".dat": "keel",
    ".arff": "arff",
    ".libsvm": "libsvm",
    ".svm": "libsvm",
    ".xlsx": "xlsx",
    ".parquet": "parquet",
}


def _format(path: Path) -> str:
    name = path.name.lower()
    kind = _FORMATS.get(Path(name.removesuffix(".gz")).suffix)
    if kind is None or (name.endswith(".gz") and kind in ("xlsx", "parquet")):
        raise InputError(
            f"cannot tell which format to write from the name {quoted(path.name)}; end it in "
            f"{', '.join(_FORMATS)} (text formats may add .gz)"
        )
    return kind


def check_output_path(
    path: AnyPath, inputs: Iterable[AnyPath] = (), table: Table | None = None
) -> None:
    """Refuse now what writing would refuse after a long run, and an output that is an input."""
    path = Path(path)
    shown = printable(path)
    if path.exists() and any(os.path.exists(other) and path.samefile(other) for other in inputs):
        raise InputError(f"{shown} is an input and would be overwritten; choose another name")
    kind = _format(path)
    if path.is_dir():
        raise InputError(f"{shown} is a folder; give a file name")
    folder = Path(os.path.realpath(path)).parent
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"cannot write {shown}: it is read-only")
    if (path.is_file() or not path.exists()) and not (
        folder.is_dir() and os.access(folder, os.W_OK)
    ):
        raise InputError(f"cannot write {shown}: its folder is missing or read-only")
    if kind == "parquet":
        import_pyarrow()
    if table is not None and kind == "libsvm":
        pairs = zip(table.schema.columns, table.missing, strict=True)
        fits = ((column.name, column.holds_numbers and not gaps) for column, gaps in pairs)
        writers.check_libsvm(fits, table.classes)
    if table is not None and kind == "xlsx" and len(table.schema.columns) >= writers.XLSX_COLUMNS:
        raise InputError(f"xlsx holds {writers.XLSX_COLUMNS:,} columns; choose another format")


def write_rows(table: Table, rows: Rows | Sequence[int], path: AnyPath) -> None:
    """Write the given rows of a table, in that order and with all columns, atomically."""
    write_parts([take_rows(table, rows)], path)


def write_parts(parts: Sequence[Part], path: AnyPath) -> None:
    """Write the rows of parts with the same columns into one file, atomically."""
    part, path = join_parts(parts), Path(path)
    sources = list({id(record.source): record.source for record in part.records}.values())
    check_output_path(path, [source.path for source in sources])
    first = sources[0]
    if isinstance(first, TextSource) and all(_copies(s, first, _format(path)) for s in sources):
        lines = itertools.chain([first.head] if first.head else [], (r.raw for r in part.records))
        ending = "\r\n" if (first.head or part.records[0].raw).endswith("\r\n") else "\n"
        ended = (line if line.endswith(("\n", "\r")) else line + ending for line in lines)
        _write_lines(itertools.chain([first.bom], ended), path, first.options.encoding)
        return
    target = part.schema.target or ""
    numeric = {c.name for c in part.schema.features if c.holds_numbers}
    categories: dict[str, set[str]] = {target: set()}
    if _format(path) in ("arff", "keel"):
        nominal = [column for column in part.schema.features if column.type == "nominal"]
        for batch in part.batches(numbers=False):
            categories[target].update(map(as_text, plain_cells(batch[target])))
            for column in nominal:
                seen = column.with_cells(plain_cells(batch[column.name])).categories
                categories.setdefault(column.name, set()).update(seen)
    if part.schema.numeric_target:
        numeric.add(target)
        del categories[target]
    fields = [source.fields if isinstance(source, Parquet) else None for source in sources]
    sheet = Sheet(
        names=part.names,
        batches=part.batches,
        numeric=frozenset(numeric),
        categories={name: tuple(sorted(values)) for name, values in categories.items()},
        target=target,
        fields=fields[0]
        if fields[0] and all(other and other.equals(fields[0]) for other in fields)
        else None,
    )
    _write_sheet(sheet, path)


def _copies(source: object, first: TextSource, kind: str) -> bool:
    """Whether a source's lines can go as they came into this kind of file, beside `first`'s."""
    if not isinstance(source, TextSource) or source.form != first.form:
        return False
    if source.form[0] != "delimited":
        return source.form[0] == kind
    alike = source.names == first.names and source.options.encoding == first.options.encoding
    separators = {"csv": ",;", "tsv": "\t", "text": source.form[1], "keel": source.form[1]}
    return alike and source.form[1] in separators.get(kind, "")


def write_frame(frame: pd.DataFrame, path: AnyPath | None = None) -> None:
    """`write_batches` for the rows of one frame."""
    pieces = (frame.iloc[at : at + 20_000] for at in range(0, len(frame) or 1, 20_000))
    write_batches(({str(n): cells for n, cells in piece.items()} for piece in pieces), path)


def write_batches(batches: Iterator[Batch], path: AnyPath | None = None) -> None:
    """Write results to a file, or as CSV to standard output if `path` is None or -.

    There is at least one batch, and all have the same columns. If one fails, nothing is written.
    """
    first = next(batches)
    arrays = {n: cells for n, cells in first.items() if isinstance(cells, pd.Series | np.ndarray)}
    sheet = Sheet(
        names=list(first),
        batches=lambda _: itertools.chain([first], batches),
        numeric=frozenset(name for name, cells in arrays.items() if cells.dtype.kind == "f"),
        categories={},
    )
    if path is None or path == "-":
        with tempfile.SpooledTemporaryFile(1 << 22, "w+", encoding="utf-8", newline="") as draft:
            for text in writers.delimited_lines(sheet, ","):
                draft.write(text)  # `writelines` would hold all in memory until its end.
            draft.seek(0)
            shutil.copyfileobj(draft, sys.stdout)
    else:
        check_output_path(path)
        _write_sheet(sheet, Path(path))


def _write_sheet(sheet: Sheet, path: Path) -> None:
    kind = _format(path)
    if kind in ("xlsx", "parquet"):
        with _replacing(path) as file:
            (writers.write_xlsx if kind == "xlsx" else writers.write_parquet)(sheet, file)
    elif kind in ("arff", "keel"):
        _write_lines(writers.arff_lines(sheet, keel=kind == "keel"), path)
    elif kind == "libsvm":
        _write_lines(writers.libsvm_lines(sheet), path)
    else:
        _write_lines(writers.delimited_lines(sheet, "\t" if kind == "tsv" else ","), path)


def _write_lines(lines: Iterable[str], path: Path, encoding: str = "utf-8") -> None:
    encoded = codecs.iterencode(lines, encoding)
    with _replacing(path) as file:
        if path.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                packed.writelines(encoded)
        else:
            file.writelines(encoded)


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    try:
        with replacing(path) as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot write {printable(path)}: {error.strerror}") from error
