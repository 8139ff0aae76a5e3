"""Messages to bytes and back.

A message is the length of its header (four bytes, little-endian), the header, and the raw bytes
of its arrays. The header is the msgpack list [version, serial, class name, fields]. Keeping bulk
out of it lets us cap the header, which may unpack to seventy times its size.
"""

import io
from typing import Any

import msgpack

from ateam import __version__
from ateam.errors import ProtocolError
from ateam.records import packer_of

PROTOCOL = 3
VERSION = f"{__version__} (protocol {PROTOCOL})"
MAX_HEADER_BYTES = 4 << 20


class VersionError(ProtocolError):
    """The message comes from another version of ateam."""

    def __init__(self, version: str) -> None:
        self.version = version[:60]
        super().__init__(f"it comes from ateam {self.version}, and this is ateam {VERSION}")


class Codec:
    """Encodes the given dataclasses, and decodes no others."""

    def __init__(self, *classes: type, max_header_bytes: int = MAX_HEADER_BYTES) -> None:
        self._packers = {cls.__name__: packer_of(cls) for cls in classes}
        self._max_header_bytes = max_header_bytes

    def encode(self, message: object, serial: int = 0) -> bytes:
        name = type(message).__name__
        bulk: list[bytes] = []
        fields = self._packers[name].pack(message, bulk)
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
        match header:
            case [str(), int(serial), str(name), list(fields)] if name in self._packers:
                try:
                    message = self._packers[name].unpack(fields, bulk)
                except ValueError as error:
                    raise ProtocolError(f"a {name} is malformed: {error}") from error
            case _:
                raise ProtocolError("the kind of message is unknown")
        if bulk.tell() != len(data):
            raise ProtocolError("the message is longer than its header says")
        return message, int(serial)
