"""The default ensemble as a C header, an ONNX graph or an SQL query, none of which needs ateam."""

import os
import re
from pathlib import Path
from typing import Any

from ateam.errors import InputError
from ateam.models.export.c import c_header
from ateam.models.export.lowering import Program, lower
from ateam.models.export.sql import sql_query
from ateam.models.model import Model
from ateam.stack.model.ensemble import SparseEnsemble
from ateam.system.atomic import replacing
from ateam.text import quoted


def export_model(
    model: Any, path: str | os.PathLike[str], *, name: str = "ateam", table: str = "data"
) -> None:
    """Write a fitted default ensemble in the form that the extension names: .h, .onnx or .sql.

    `name` starts the C names, and names the ONNX graph. `table` is the one that the query reads.
    """
    path, extension = Path(path), Path(path).suffix.lower()
    if extension not in (".h", ".onnx", ".sql"):
        raise InputError(f"cannot export to {quoted(path, 200)}; end the name in .h, .onnx or .sql")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", name):
        raise InputError(
            f"the name {quoted(name)} is no identifier; give a letter, and then up to 39 letters, "
            "digits or underscores"
        )
    program = _lowered(model)
    try:
        if extension == ".onnx":
            content = _onnx_file(program, name)
        else:
            text = c_header(program, name) if extension == ".h" else sql_query(program, name, table)
            content = text.encode()
        with replacing(path) as file:
            file.write(content)
    except UnicodeEncodeError:
        raise InputError("a name is not valid Unicode; mend it and train again") from None
    except OSError as error:
        raise InputError(
            f"cannot write {quoted(path, 200)}: {error.strerror}; name another file"
        ) from None


def _lowered(model: Any) -> Program:
    model = model.to_model() if hasattr(model, "to_model") else model
    if not isinstance(model, Model):
        raise InputError(f"export takes a fitted ATeamClassifier, not a {type(model).__name__}")
    if not isinstance(model.ensemble, SparseEnsemble):
        raise InputError(
            "only the default ensemble can be exported, and this model is of another kind; "
            "train one with launch or ATeamClassifier, and leave the preset and combiner alone"
        )
    return lower(model.ensemble, model.schema.features, model.classes)


def _onnx_file(program: Program, name: str) -> bytes:
    try:
        from ateam.models.export.onnx import onnx_model
    except ImportError:
        raise InputError("ONNX export needs one more package: pip install onnx") from None
    return onnx_model(program, name).SerializeToString()
