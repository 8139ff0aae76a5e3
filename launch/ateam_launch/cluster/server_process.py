"""The coordinator's handle on one process of the memory server. A restart makes a new one."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from ateam.errors import InputError, RunError
from ateam.protocol.arrays import CHUNK_BYTES, Manifest, array_bytes
from ateam.protocol.jobs import Context
from ateam.protocol.messages import MAX_MESSAGE_BYTES
from ateam_launch.cluster.children import end, spawn
from ateam_launch.folder.recorder import Recorder
from ateam_memory.server import control


@dataclass(frozen=True)
class ServerGone:
    """The last event of a server."""


class ServerProcess:
    """A thread records the server's reports, so logs and views go on while the plan computes.

    It passes every other message to `post`, and any error of its own too.
    """

    def __init__(self, start: control.Start, recorder: Recorder, post: Callable[[object], None]):
        self.process = spawn("ateam_memory.server.process")
        self._population = start.memory.rules.population
        self._digests: dict[int, set[str]] = {}  # the arrays that the server holds, by epoch
        assert self.process.stdout
        try:
            self.send(start)
            answer = control.read_message(self.process.stdout)
            if isinstance(answer, control.Failure):
                raise InputError(answer.text)
            if answer is None:
                raise RunError("The memory server died as it started.")
        except BaseException:
            end(self.process)
            self.process.stdout.close()
            raise
        self.port: int = answer.port
        self._reader = threading.Thread(target=self._read, args=(recorder, post), daemon=True)
        self._reader.start()

    def send(self, order: object) -> None:
        assert self.process.stdin
        with suppress(OSError):  # If the server has died, the reader tells.
            control.write_message(self.process.stdin, order)

    def open(
        self, epoch: int, contexts: list[Context], manifests: list[Manifest], oldest: int
    ) -> None:
        """Send an epoch's contexts, with the arrays that the server lacks."""
        if 4 * self._population * max(c.brief.size for c in contexts) > 0.99 * MAX_MESSAGE_BYTES:
            raise InputError(
                f"A population exceeds the {MAX_MESSAGE_BYTES >> 20} MB that a message may hold. "
                "Keep fewer rows, or use --agents 0."
            )
        arrays = {
            manifest.arrays[name].digest: array
            for context, manifest in zip(contexts, manifests, strict=True)
            for name, array in context.arrays.items()
        }
        for digest in set(arrays).difference(*self._digests.values()):
            data = array_bytes(arrays[digest])
            for offset in range(0, len(data), CHUNK_BYTES):
                self.send(control.ArrayPart(digest, bytes(data[offset : offset + CHUNK_BYTES])))
        self.send(control.Open(epoch, manifests, oldest))
        kept = {number: held for number, held in self._digests.items() if number >= oldest}
        self._digests = kept | {epoch: set(arrays)}

    def close(self) -> None:
        """Let the server dismiss its agents, and see it gone."""
        self.send(control.Finish())
        self._reader.join(5)
        end(self.process, 1)
        self._reader.join()

    def _read(self, recorder: Recorder, post: Callable[[object], None]) -> None:
        assert self.process.stdout
        with self.process.stdout as pipe:
            while frame := control.read_frame(pipe):
                try:
                    message = control.CONTROL.decode(frame)[0]
                    if isinstance(message, control.Report):
                        recorder.report(message.progress, message.entries)
                    else:
                        post(message)
                except Exception as error:
                    post(error)
        post(ServerGone())
