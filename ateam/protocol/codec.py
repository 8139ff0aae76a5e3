"""Dataclasses to bytes and back. Decoding checks every value against its field's annotation.

A message is the length of its header (four bytes, little-endian), the header, and the raw bytes
of its arrays. The header is the msgpack list [version, serial, class name, fields]. Keeping bulk
out of it lets us cap the header, which may unpack to seventy times its size.
"""

import dataclasses
import io
import math
import operator
from collections.abc import Callable, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin, get_type_hints

import msgpack
import numpy as np

from ateam import __version__
from ateam.errors import ProtocolError

PROTOCOL = 1
VERSION = f"{__version__} (protocol {PROTOCOL})"
MAX_HEADER_BYTES = 4 << 20
_SCALARS = (NoneType, bool, int, float, str)


class VersionError(ProtocolError):
    """The message comes from another version of ateam."""

    def __init__(self, version: str) -> None:
        self.version = version[:60]
        super().__init__(f"it comes from ateam {self.version}, and this is ateam {VERSION}")


class Codec:
    """Encodes the given dataclasses, and decodes no others."""

    def __init__(self, *classes: type, max_header_bytes: int = MAX_HEADER_BYTES) -> None:
        self._forms = {cls.__name__: _form(cls) for cls in classes}
        self._max_header_bytes = max_header_bytes

    def encode(self, message: object, serial: int = 0) -> bytes:
        name = type(message).__name__
        bulk: list[bytes] = []
        fields = self._forms[name].pack(message, bulk)
        header = msgpack.packb([VERSION, serial, name, fields], unicode_errors="replace")
        return b"".join([len(header).to_bytes(4, "little"), header, *bulk])

    def decode(self, data: bytes) -> tuple[Any, int]:
        """The message and its serial number. Raises ProtocolError, and nothing else."""
        bulk = io.BytesIO(data)
        size = int.from_bytes(bulk.read(4), "little")
        if size > self._max_header_bytes:
            raise ProtocolError("the header is too large")
        try:
            header = msgpack.unpackb(bulk.read(size), max_ext_len=0)
        except (ValueError, msgpack.UnpackException) as error:
            raise ProtocolError("the header is not msgpack") from error
        if type(header) is list and header and type(header[0]) is str and header[0] != VERSION:
            raise VersionError(header[0])
        version, serial, name, fields = _sized(header, 4)
        if version != VERSION or _exactly(str, name) not in self._forms:
            raise ProtocolError("the kind of message is unknown")
        message = self._forms[name].unpack(fields, bulk)
        if bulk.tell() != len(data):
            raise ProtocolError("the message is longer than its header says")
        return message, _exactly(int, serial)


class _Form(NamedTuple):
    pack: Callable[[Any, list[bytes]], Any]
    unpack: Callable[[Any, io.BytesIO], Any]


@cache
def _form(annotation: Any) -> _Form:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation in _SCALARS:
        convert = operator.index if annotation is int else annotation
        return _Form(lambda value, _: convert(value), lambda raw, _: _exactly(annotation, raw))
    if annotation is bytes:
        return _Form(_put, lambda raw, bulk: _take(bulk, _exactly(int, raw)))
    if origin in (Union, UnionType):
        return _union_form(arguments)
    if origin is list:
        pack, unpack = _form(arguments[0])
        return _Form(
            lambda items, bulk: [pack(item, bulk) for item in items],
            lambda raw, bulk: [unpack(item, bulk) for item in _exactly(list, raw)],
        )
    if origin in (dict, Mapping):
        pack, unpack = _form(arguments[1])
        return _Form(
            lambda items, bulk: {key: pack(item, bulk) for key, item in items.items()},
            lambda raw, bulk: {
                _exactly(str, key): unpack(item, bulk) for key, item in _exactly(dict, raw).items()
            },
        )
    if dataclasses.is_dataclass(annotation):
        return _record_form(annotation)
    # An NDArray. Its type of item comes from the annotation, never from the peer.
    item = get_args(arguments[1])[0] if origin is np.ndarray else arguments[0]
    return _array_form(np.dtype(item).newbyteorder("<"))


def _union_form(choices: tuple[Any, ...]) -> _Form:
    if all(choice in _SCALARS for choice in choices):
        return _Form(
            lambda value, _: value.item() if isinstance(value, np.generic) else value,
            lambda raw, _: _exactly(type(raw) if type(raw) in choices else choices[0], raw),
        )
    (present,) = set(choices) - {NoneType}
    pack, unpack = _form(present)
    return _Form(
        lambda value, bulk: None if value is None else pack(value, bulk),
        lambda raw, bulk: None if raw is None else unpack(raw, bulk),
    )


def _record_form(cls: Any) -> _Form:
    hints = get_type_hints(cls)
    # A scalar of just the annotated type, which most fields are, needs no call either way.
    fields = [
        (name, hints[name] if hints[name] in _SCALARS else None, *_form(hints[name]))
        for name in (field.name for field in dataclasses.fields(cls))
    ]

    def pack(record: Any, bulk: list[bytes]) -> Any:
        return [
            value if type(value := getattr(record, name)) is scalar else pack(value, bulk)
            for name, scalar, pack, _ in fields
        ]

    def unpack(raw: Any, bulk: io.BytesIO) -> Any:
        pairs = zip(fields, _sized(raw, len(fields)), strict=True)
        return cls(
            *[
                value if type(value) is scalar else unpack(value, bulk)
                for (_, scalar, _, unpack), value in pairs
            ]
        )

    return _Form(pack, unpack)


def _array_form(dtype: np.dtype[Any]) -> _Form:
    def pack(array: Any, bulk: list[bytes]) -> Any:
        bulk.append(array.astype(dtype, copy=False).tobytes())
        return array.shape

    def unpack(shape: Any, bulk: io.BytesIO) -> Any:
        if type(shape) is not list or not 1 <= len(shape) <= 2:
            raise ProtocolError("an array must have one or two axes")
        for length in shape:
            if type(length) is not int or not 0 <= length < 1 << 31:
                raise ProtocolError("an array's shape is out of range")
        data = _take(bulk, math.prod(shape) * dtype.itemsize)
        return np.ndarray(shape, dtype, bytearray(data))

    return _Form(pack, unpack)


def _exactly(kind: type, raw: Any) -> Any:
    if type(raw) is not kind:
        raise ProtocolError(f"expected {kind.__name__}, and found {type(raw).__name__}")
    return raw


def _sized(raw: Any, count: int) -> list[Any]:
    if len(_exactly(list, raw)) != count:
        raise ProtocolError(f"expected {count} fields, and found {len(raw)}")
    return raw


def _put(data: bytes, bulk: list[bytes]) -> int:
    bulk.append(data)
    return len(data)


def _take(bulk: io.BytesIO, size: int) -> bytes:
    if not 0 <= size < 1 << 62 or len(data := bulk.read(size)) != size:
        raise ProtocolError("the message is shorter than its header says")
    return data
