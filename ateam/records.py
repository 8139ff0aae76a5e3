"""Dataclasses to plain data and back. Unpacking checks every value against its annotation.

Messages and the JSON files of a run are both read through this. A record is packed as a list, and
is unpacked from a list or from a dict, in which fields that have a default may be absent.
"""

import dataclasses
import io
import math
import operator
from collections.abc import Callable, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Any, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

Record = TypeVar("Record")
_SCALARS = (NoneType, bool, int, float, str)


def from_json(data: Any, kind: type[Record]) -> Record:
    """JSON data as the given dataclass. Raises ValueError if it does not fit."""
    annotation: Any = kind
    return packer_of(annotation).unpack(data, io.BytesIO())


class Packer(NamedTuple):
    """For one type. The second argument of either function holds the arrays' bytes, kept apart."""

    pack: Callable[[Any, list[bytes]], Any]
    unpack: Callable[[Any, io.BytesIO], Any]


@cache
def packer_of(annotation: Any) -> Packer:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is Any:
        return Packer(lambda value, _: value, lambda raw, _: raw)
    if annotation in _SCALARS:
        convert = operator.index if annotation is int else annotation
        return Packer(lambda value, _: convert(value), lambda raw, _: _exactly(annotation, raw))
    if annotation is bytes:
        return Packer(_put, lambda raw, bulk: _take(bulk, _exactly(int, raw)))
    if origin in (Union, UnionType):
        return _union_packer(arguments)
    if origin in (list, tuple):
        pack, unpack = packer_of(arguments[0])
        return Packer(
            lambda items, bulk: [pack(item, bulk) for item in items],
            lambda raw, bulk: origin([unpack(item, bulk) for item in _exactly(list, raw)]),
        )
    if origin in (dict, Mapping):
        pack, unpack = packer_of(arguments[1])
        return Packer(
            lambda items, bulk: {key: pack(item, bulk) for key, item in items.items()},
            lambda raw, bulk: {
                _exactly(str, key): unpack(item, bulk) for key, item in _exactly(dict, raw).items()
            },
        )
    if dataclasses.is_dataclass(annotation):
        return _record_packer(annotation)
    # An NDArray. Its type of item comes from the annotation, never from the peer.
    item = get_args(arguments[1])[0] if origin is np.ndarray else arguments[0]
    return _array_packer(np.dtype(item).newbyteorder("<"))


def _union_packer(choices: tuple[Any, ...]) -> Packer:
    if all(choice in _SCALARS for choice in choices):
        return Packer(
            lambda value, _: value.item() if isinstance(value, np.generic) else value,
            lambda raw, _: _exactly(type(raw) if type(raw) in choices else choices[0], raw),
        )
    (present,) = set(choices) - {NoneType}
    pack, unpack = packer_of(present)
    return Packer(
        lambda value, bulk: None if value is None else pack(value, bulk),
        lambda raw, bulk: None if raw is None else unpack(raw, bulk),
    )


def _record_packer(cls: Any) -> Packer:
    hints = get_type_hints(cls)
    # A scalar of just the annotated type, which most fields are, needs no call either way.
    fields = [
        (name, hints[name] if hints[name] in (bool, int, str) else None, *packer_of(hints[name]))
        for name in (field.name for field in dataclasses.fields(cls))
    ]

    def pack(record: Any, bulk: list[bytes]) -> Any:
        return [
            value if type(value := getattr(record, name)) is scalar else pack(value, bulk)
            for name, scalar, pack, _ in fields
        ]

    def unpack(raw: Any, bulk: io.BytesIO) -> Any:
        if type(raw) is dict:
            try:
                return cls(
                    **{name: packer(raw[name], bulk) for name, *_, packer in fields if name in raw}
                )
            except TypeError as error:
                raise ValueError(f"a {cls.__name__} lacks a field") from error
        pairs = zip(fields, _exactly(list, raw), strict=True)
        return cls(
            *[
                value if type(value) is scalar else unpack(value, bulk)
                for (_, scalar, _, unpack), value in pairs
            ]
        )

    return Packer(pack, unpack)


def _array_packer(dtype: np.dtype[Any]) -> Packer:
    def pack(array: Any, bulk: list[bytes]) -> Any:
        bulk.append(array.astype(dtype, copy=False).tobytes())
        return array.shape

    def unpack(shape: Any, bulk: io.BytesIO) -> Any:
        if type(shape) is not list or not 1 <= len(shape) <= 2:
            raise ValueError("an array must have one or two axes")
        for length in shape:
            if type(length) is not int or not 0 <= length < 1 << 31:
                raise ValueError("an array's shape is out of range")
        data = _take(bulk, math.prod(shape) * dtype.itemsize)
        return np.ndarray(shape, dtype, bytearray(data))

    return Packer(pack, unpack)


def _exactly(kind: type, raw: Any) -> Any:
    if kind is float and type(raw) in (int, float):
        if not abs(raw) <= 1e308:
            raise ValueError("a number is not finite")
        return float(raw)
    if type(raw) is not kind:
        raise ValueError(f"expected {kind.__name__}, and found {type(raw).__name__}")
    return raw


def _put(data: bytes, bulk: list[bytes]) -> int:
    bulk.append(data)
    return len(data)


def _take(bulk: io.BytesIO, size: int) -> bytes:
    if not 0 <= size < 1 << 62 or len(data := bulk.read(size)) != size:
        raise ValueError("the message is shorter than its header says")
    return data
