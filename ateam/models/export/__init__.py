"""The default model as a C header, an ONNX graph or an SQL query, none of which needs ateam."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ateam.errors import InputError
from ateam.models.decisions import Reasons, parse_threshold
from ateam.models.export.c import c_header
from ateam.models.export.footprint import footprint
from ateam.models.export.lowering import Program, lower
from ateam.models.export.sql import sql_query
from ateam.models.export.sql_cells import conversion
from ateam.models.model import Model
from ateam.positive import positive_class
from ateam.stack.model.ensemble import SparseEnsemble
from ateam.system.atomic import replacing
from ateam.text import counted, quoted


def export_model(
    model: Any,
    path: str | os.PathLike[str],
    *,
    name: str = "ateam",
    table: str = "data",
    threshold: str | None = None,
    reasons: int | None = None,
    positive: str | None = None,
) -> list[str]:
    """Write a fitted default model in the form that the extension names: .h, .onnx or .sql.

    `name` starts the C names, and names the ONNX graph. `table` is the one that the query reads.
    `threshold`, as "LABEL=P", and `reasons` and `positive` are as in `ateam predict`. It returns
    what the user should know: the columns that are read, conversions, and the flash and RAM.
    """
    path, extension = Path(path), Path(path).suffix.lower()
    if extension not in (".h", ".onnx", ".sql"):
        raise InputError(f"cannot export to {quoted(path, 200)}; end the name in .h, .onnx or .sql")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", name):
        raise InputError(
            f"the name {quoted(name)} is no identifier; give a letter, and then up to 39 letters, "
            "digits or underscores"
        )
    if reasons is not None and extension != ".sql":
        raise InputError("--reasons is for the SQL query; leave it out, or end the name in .sql")
    model = model.to_model() if hasattr(model, "to_model") else model
    program = _lowered(model, threshold)
    if positive is not None:
        model = replace(model, positive=positive_class(model.classes, positive))
    try:
        if extension == ".onnx":
            content = _onnx_file(program, name)
        elif extension == ".h":
            content = c_header(program, name).encode()
        else:
            rule = None if reasons is None else Reasons.of(model, reasons)
            content = sql_query(program, name, table, rule).encode()
        with replacing(path) as file:
            file.write(content)
    except UnicodeEncodeError:
        raise InputError("a name is not valid Unicode; mend it and train again") from None
    except OSError as error:
        raise InputError(
            f"cannot write {quoted(path, 200)}: {error.strerror}; name another file"
        ) from None
    return list(_notes(program, extension, name))


def _lowered(model: Any, threshold: str | None) -> Program:
    if not isinstance(model, Model):
        raise InputError(f"export takes a fitted model of ateam's, not a {type(model).__name__}")
    # Exports read the default model's own arrays, which `TreeEnsemble` does not offer.
    if not isinstance(model.ensemble, SparseEnsemble):
        raise InputError(
            "only the default ensemble can be exported, and this model is of another kind; "
            "train one with launch or ATeamClassifier, and leave the preset alone"
        )
    rule = parse_threshold([] if threshold is None else [threshold], model.classes)
    return lower(model.ensemble, model.schema.features, model.classes, rule)


def _onnx_file(program: Program, name: str) -> bytes:
    try:
        from ateam.models.export.onnx import onnx_model
    except ImportError:
        raise InputError("ONNX export needs one more package: pip install onnx") from None
    return onnx_model(program, name).SerializeToString()


def _notes(program: Program, extension: str, name: str) -> Iterator[str]:
    read = [program.columns[at] for at in program.ensemble.columns_read]
    names = ", ".join(quoted(column.name) for column in read)
    count = f"{len(read):,} of {counted(len(program.columns), 'column')}"
    yield f"It reads {count}{names and ': '}{names}."
    if extension == ".sql":
        yield from (conversion(column) for column in read if column.example)
    else:
        yield from (f"Give {quoted(c.name)} as a number: {c.scale}." for c in read if c.scale)
    if extension == ".h":
        yield from footprint(program, name)
