"""The server's store of live contexts and their arrays."""

from ateam.errors import ProtocolError
from ateam.protocol.arrays import CHUNK_BYTES, Manifest
from ateam.protocol.messages import Chunk, GetChunk, GetContext, Gone, Offer
from ateam_memory.server.control import ArrayPart, Open


class ContextStore:
    def __init__(self) -> None:
        self.opened = 0  # one past the latest epoch stored
        self._manifests: dict[int, list[Manifest]] = {}
        self._arrays: dict[str, bytearray] = {}
        self._live: list[str] = []

    def extend(self, part: ArrayPart) -> None:
        self._arrays.setdefault(part.digest, bytearray()).extend(part.data)

    def open(self, order: Open) -> None:
        self.opened = order.epoch + 1
        kept = {epoch: items for epoch, items in self._manifests.items() if epoch >= order.oldest}
        self._manifests = kept | {order.epoch: order.manifests}
        live = {
            info.digest
            for manifests in self._manifests.values()
            for manifest in manifests
            for info in manifest.arrays.values()
        }
        self._arrays = {digest: data for digest, data in self._arrays.items() if digest in live}
        self._live = sorted(live)

    def offer(self, request: GetContext) -> Offer | Gone:
        manifests = self._manifests.get(request.epoch)
        if manifests is None:
            return Gone()
        if not 0 <= request.team < len(manifests):
            raise ProtocolError("there is no such team")
        return Offer(manifests[request.team], self._live)

    def chunk(self, request: GetChunk) -> Chunk | Gone:
        # After a restart an array may be half here. An agent then drops its job and pulls anew.
        if request.digest not in self._live:
            return Gone()
        data = self._arrays.get(request.digest, b"")
        if not 0 <= request.offset < len(data):
            raise ProtocolError("the offset is outside the array")
        return Chunk(bytes(data[request.offset : request.offset + CHUNK_BYTES]))
