"""Model files: a zip archive of one JSON header and some arrays of numbers. No code, no pickle."""

import json
import os
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ateam import __version__
from ateam.ensembles.interface import TreeEnsemble
from ateam.ensembles.reading import require
from ateam.errors import InputError
from ateam.models.intervals import Intervals
from ateam.models.model import Model
from ateam.positive import positive_class
from ateam.published.voting.arrays import pack_ensemble, unpack_ensemble
from ateam.records import from_json
from ateam.stack.model.arrays import (
    pack_integer,
    pack_sparse,
    unpack_integer,
    unpack_sparse,
    upgrade_sparse,
)
from ateam.system.atomic import replacing
from ateam.tables.limits import MAX_CLASSES
from ateam.tables.schema import Schema
from ateam.text import quoted

FORMAT = 3
MODEL_NAME = "model.ateam"  # in a run folder
_HEADER = "model.json"
_LABEL_TYPES = {
    "bool": bool,
    "str": str,
    "object": str,
    **{f"{sign}int{bits}": int for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": float for bits in (16, 32, 64)},
}
# For each kind of ensemble, the way to its arrays and the way back.
_KINDS: dict[str, tuple[Callable[..., dict[str, bytes]], Callable[..., TreeEnsemble]]] = {
    "forest": (pack_ensemble, unpack_ensemble),
    "integer": (pack_integer, lambda packed, arity, count, _: unpack_integer(packed, arity, count)),
    "sparse": (pack_sparse, lambda packed, arity, count, _: unpack_sparse(packed, arity, count)),
}
# What zipfile, json and numpy raise on damaged bytes.
_DAMAGE = (zipfile.BadZipFile, ValueError, OverflowError, RuntimeError, EOFError, OSError)


class _NewerFormat(InputError):
    pass


class _Entries(dict[str, bytes]):
    def __missing__(self, name: str) -> bytes:
        raise InputError(f"it lacks {name}")


def write_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a model file. A reader sees the old file or the whole new one, never a part."""
    path = Path(path)
    pack, _ = _KINDS[model.ensemble.kind]
    entries = {_HEADER: json.dumps(_header(model)).encode(), **pack(model.ensemble)}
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
        "kind": model.ensemble.kind,
        "positive": model.positive,
        "intervals": model.intervals and vars(model.intervals),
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
    # Nothing is ever inflated, so a small file cannot ask for much memory.
    listed = archive.infolist()
    stored = all(entry.compress_type == zipfile.ZIP_STORED for entry in listed)
    require(
        stored and sum(e.compress_size for e in listed) <= size, "it is compressed or cut short"
    )
    entries = _Entries({entry.filename: archive.read(entry) for entry in listed})
    match header := _upgraded(json.loads(entries[_HEADER]), entries):
        case {
            "format": 3,
            "estimator": str(estimator),
            "target": str(target),
            "logits": bool(logits),
            "kind": str(kind),
            "positive": int() | None as positive,
            "params": dict(params),
            "extras": dict(extras),
            "arrays": list(arrays),
        } if kind in _KINDS:
            schema, classes = Schema.from_dict(header.get("schema")), _classes(header)
            require(positive in (None, *range(len(classes))), "its positive class is no class")
            ensemble = _KINDS[kind][1](entries, schema.arity, len(classes), logits)
            extras |= {name: _integers(extras.get(name)) for name in set(map(str, arrays))}
            model = Model(ensemble, schema, classes, target, estimator, params, extras)
            intervals = from_json(table, Intervals) if (table := header.get("intervals")) else None
            positive = positive_class(classes) if positive is None else positive
            return replace(model, positive=positive, intervals=intervals)
    raise InputError("its header is incomplete")


def _upgraded(header: Any, entries: _Entries) -> Any:
    """The header of any older format as today's. The entries are changed to match."""
    match header:
        case {"format": int(version)} if FORMAT < version < 1000:
            raise _NewerFormat(f"model format {version}, and this ateam reads up to {FORMAT}")
        case {"format": 2, "sparse": True}:
            entries |= upgrade_sparse(entries, len(Schema.from_dict(header.get("schema")).arity))
            return header | {"format": FORMAT, "kind": "sparse", "positive": None}
        case {"format": 1 | 2}:
            return header | {"format": FORMAT, "kind": "forest", "positive": None}
    return header


def _classes(header: dict[str, Any]) -> np.ndarray:
    match header.get("classes"):
        case {"type": str(kind), "labels": list(labels)} if (
            all(type(label) is _LABEL_TYPES.get(kind) for label in labels)
            and len(set(labels)) == len(labels) <= MAX_CLASSES
        ):
            # In an array of text, every label takes the room of the longest.
            roomy = kind == "str" and max(map(len, labels), default=0) > 1000
            return np.array(labels, dtype="object" if roomy else kind)
    raise InputError("the list of classes is damaged")


def _integers(items: Any) -> np.ndarray:
    if not isinstance(items, list) or not all(type(item) is int for item in items):
        raise InputError("a list of rows is damaged")
    return np.array(items, dtype=np.int64)
