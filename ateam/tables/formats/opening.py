"""Tell a file's format from its content, and word whatever goes wrong in reading it."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ateam.dataset import Rows
from ateam.errors import InputError
from ateam.tables.formats import libsvm
from ateam.tables.formats.arff import Arff
from ateam.tables.formats.delimited import Delimited
from ateam.tables.formats.excel import Workbook
from ateam.tables.formats.parquet import Parquet
from ateam.tables.formats.source import Options, Source, TextSource
from ateam.tables.inference.cells import BadCell
from ateam.tables.limits import IN_PARTS
from ateam.text import printable

_BINARY = {b"PAR1": Parquet, b"PK\x03\x04": Workbook, b"\xd0\xcf\x11\xe0": Workbook}
# Formats that are not read, with how their files start and how their names end.
_FOREIGN = {
    "Stata": ((b"<stata_dta>",), (".dta",)),
    "SAS": ((bytes(12) + b"\xc2\xea\x81\x60", b"HEADER RECORD*******"), (".sas7bdat", ".xpt")),
    "SPSS": ((b"$FL2", b"$FL3"), (".sav", ".zsav", ".por")),
}


def open_source(path: Path, options: Options) -> Source:
    """Open a file as the format that it holds, whatever its name."""
    if not path.exists():
        raise InputError("there is no such file; check the name and the folder")
    if not path.is_file():
        raise InputError("it is a folder or a pipe; give a file, which can be read twice")
    if path.suffix.lower() in (".zip", ".bz2", ".xz", ".zst", ".7z", ".tar", ".tgz"):
        raise InputError("it is an archive; unpack it first (only .gz is read directly)")
    with path.open("rb") as file:
        start = file.read(20)
    if binary := _BINARY.get(start[:4]):
        return binary(path, options)
    for name, (starts, suffixes) in _FOREIGN.items():
        if start.startswith(starts) or path.suffix.lower() in suffixes:
            raise InputError(f"it is in the format of {name}, which is not read; save it as CSV")
    return _text_format(TextSource(path, options))(path, options)


def _text_format(text: TextSource) -> type[Source]:
    filled = (line.strip() for _, line in text.lines() if line.lstrip()[:1] not in ("", "%", "#"))
    start = list(itertools.islice(filled, 20))
    if start and start[0].lower().startswith(("@relation", "@attribute")):
        return Arff
    if start and start[0].startswith(('{"', "[{", "<?xml", "<!")):
        raise InputError("it holds JSON, XML or HTML; save the table as CSV")
    pairs = sum(":" in line and libsvm.ROW.fullmatch(line) is not None for line in start)
    if pairs and libsvm.ROW.fullmatch(start[0]) and text.options.sep is None:
        return libsvm.Libsvm
    return Delimited


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turn any failure to read a file into one line that starts with the file's name."""
    try:
        yield
    except BaseException as error:
        if not (problem := _problem(error)):
            raise
        raise InputError(printable(f"{path}: {problem}")) from error


def _problem(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, UnicodeError):
        return (
            "its text is not in the expected encoding; name the right one with --encoding, "
            "such as cp1252 for Excel's CSV or utf-16 for its Unicode text"
        )
    if isinstance(error, MemoryError):
        return f"it does not fit in memory; {IN_PARTS}"
    if isinstance(error, OSError) and error.strerror:
        return f"it cannot be read ({error.strerror})"
    if "Cell limit exceeded" in str(error):  # calamine's, which has no class of its own
        return (
            "its sheet spans too many cells; delete stray cells far from the table, or save as CSV"
        )
    # The libraries' own errors share no base class. calamine may even raise a Rust panic.
    library = type(error).__module__.partition(".")[0].lstrip("_")
    parsers = ("csv", "pandas", "pyarrow", "pyo3_runtime", "python_calamine", "zipfile", "zlib")
    if library in parsers or isinstance(error, OSError | EOFError | NotImplementedError):
        return f"it is damaged or cut short ({str(error).strip()[:200]}); save or fetch it again"
    return ""


@contextmanager
def naming_lines(source: Source, rows: range | Rows) -> Iterator[None]:
    """Give a bad cell its line in the file. `rows` maps the rows in use to the file's."""
    try:
        yield
    except BadCell as error:
        raise InputError(f"{source.locate(int(rows[error.row]))}: {error.problem}") from None
