"""Model files: a zip archive of one JSON header and some arrays of numbers. No code, no pickle."""

import json
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ateam import __version__
from ateam.errors import InputError
from ateam.models.arrays import ARRAYS, pack_ensemble, unpack_ensemble
from ateam.models.model import Model
from ateam.models.stack_arrays import SPARSE_ARRAYS, pack_sparse, unpack_sparse
from ateam.stack.model.ensemble import SparseEnsemble
from ateam.system.atomic import replacing
from ateam.tables.limits import MAX_CLASSES
from ateam.tables.schema import Schema
from ateam.text import quoted

FORMAT = 2  # Format 1 had no sparse ensembles.
MODEL_NAME = "model.ateam"  # in a run folder
_HEADER = "model.json"
_LABEL_TYPES = {
    "bool": bool,
    "str": str,
    "object": str,
    **{f"{sign}int{bits}": int for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": float for bits in (16, 32, 64)},
}
# What zipfile, json and numpy raise on damaged bytes.
_DAMAGE = (zipfile.BadZipFile, ValueError, OverflowError, RuntimeError, EOFError, OSError)


class _NewerFormat(InputError):
    pass


def write_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a model file. A reader sees the old file or the whole new one, never a part."""
    path = Path(path)
    ensemble = model.ensemble
    arrays = (
        pack_sparse(ensemble) if isinstance(ensemble, SparseEnsemble) else pack_ensemble(ensemble)
    )
    entries = {_HEADER: json.dumps(_header(model)).encode(), **arrays}
    try:
        with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
            for name, content in entries.items():
                # A bare ZipInfo has a fixed date, so equal models give equal files.
                archive.writestr(zipfile.ZipInfo(name), content)
    except OSError as error:
        raise InputError(
            f"cannot write the model to {quoted(path, 200)}: {error.strerror}; name another file"
        ) from None


def read_model(path: str | os.PathLike[str]) -> Model:
    """Read a model file, or a run folder's. Any fault in it is an InputError."""
    path = Path(path, MODEL_NAME) if os.path.isdir(path) else Path(path)
    name = quoted(path, 200)
    if not os.path.isfile(path):
        raise InputError(f"there is no model file {name}; launch and reduce make one")
    try:
        with zipfile.ZipFile(path) as archive:
            return _read_archive(archive, path.stat().st_size)
    except _NewerFormat as error:
        raise InputError(f"{name} has {error}; upgrade ateam") from None
    except PermissionError:
        raise InputError(f"you may not read {name}; change its permissions") from None
    except _DAMAGE as error:
        cause = f" ({error})" if isinstance(error, InputError) else ""
        raise InputError(
            f"{name} is damaged or is not an ateam model{cause}; copy or train it again"
        ) from None


def _header(model: Model) -> dict[str, Any]:
    kind = "str" if model.classes.dtype.kind in "UT" else model.classes.dtype.name
    return {
        "format": FORMAT,
        "ateam": __version__,
        "estimator": model.estimator,
        "target": model.target,
        "classes": {"type": kind, "labels": model.classes.tolist()},
        "schema": model.schema.to_dict(),
        "logits": bool(model.ensemble.logits),
        "sparse": isinstance(model.ensemble, SparseEnsemble),
        "params": _plain(model.params),
        "extras": _plain(model.extras),
        "arrays": [name for name, value in model.extras.items() if isinstance(value, np.ndarray)],
    }


def _plain(settings: Mapping[str, Any]) -> Any:
    """Settings as JSON data. One that is no data, such as a random generator, becomes None."""
    return json.loads(
        json.dumps(dict(settings), default=lambda v: v.tolist() if hasattr(v, "tolist") else None)
    )


def _read_archive(archive: zipfile.ZipFile, size: int) -> Model:
    header = json.loads(_read_entry(archive, _HEADER, size))
    match header:
        case {"format": int(version)} if FORMAT < version < 1000:
            raise _NewerFormat(f"model format {version}, and this ateam reads up to {FORMAT}")
        case {
            "format": 1 | 2,
            "estimator": str(estimator),
            "target": str(target),
            "logits": bool(logits),
            "params": dict(params),
            "extras": dict(extras),
            "arrays": list(arrays),
        }:
            schema, classes = Schema.from_dict(header.get("schema")), _classes(header)
            names = SPARSE_ARRAYS if header.get("sparse") else ARRAYS
            packed = {name: _read_entry(archive, name, size) for name in names}
            ensemble = (
                unpack_sparse(packed, schema.arity, len(classes))
                if header.get("sparse")
                else unpack_ensemble(packed, schema.arity, len(classes), logits)
            )
            extras |= {name: _integers(extras.get(name)) for name in set(map(str, arrays))}
            return Model(ensemble, schema, classes, target, estimator, params, extras)
    raise InputError("its header is incomplete")


def _read_entry(archive: zipfile.ZipFile, name: str, size: int) -> bytes:
    if name not in archive.namelist():
        raise InputError(f"it lacks {name}")
    entry = archive.getinfo(name)
    # Nothing is ever inflated, so a small file cannot ask for much memory.
    if entry.compress_type != zipfile.ZIP_STORED or entry.compress_size > size:
        raise InputError(f"{name} is compressed or cut short")
    return archive.read(entry)


def _classes(header: dict[str, Any]) -> np.ndarray:
    match header.get("classes"):
        case {"type": str(kind), "labels": list(labels)} if (
            all(type(label) is _LABEL_TYPES.get(kind) for label in labels)
            and 0 < len(set(labels)) == len(labels) <= MAX_CLASSES
        ):
            # In an array of text, every label takes the room of the longest.
            roomy = kind == "str" and max(map(len, labels)) > 1000
            return np.array(labels, dtype="object" if roomy else kind)
    raise InputError("the list of classes is damaged")


def _integers(items: Any) -> np.ndarray:
    if not isinstance(items, list) or not all(type(item) is int for item in items):
        raise InputError("a list of rows is damaged")
    return np.array(items, dtype=np.int64)
