"""When a run has to end: at its time limit, on Ctrl-C, or on `ateam stop`."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from ateam.errors import StoppedEmpty

Result = TypeVar("Result")

_POLL_SECONDS = 0.25
_CLOSING_SHARE = 0.15  # of a time limit, for assembling, scoring and writing the result


class Stop(threading.Event):
    """An event that also sets itself once `asked` is true, which it looks at now and then."""

    def __init__(self, asked: Callable[[], bool]) -> None:
        super().__init__()
        self._asked, self._next_look = asked, 0.0

    def is_set(self) -> bool:
        if (now := time.monotonic()) >= self._next_look:
            self._next_look = now + _POLL_SECONDS
            if self._asked():
                self.set()
        return super().is_set()

    def unless_set(self, name: str, work: Callable[[], Result]) -> Result:
        """The result of work that cannot stop halfway. A stop or Ctrl-C abandons it at once."""
        future: Future[Result] = Future()

        def do() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=do, daemon=True).start()  # An executor's would delay the exit.
        while not wait([future], _POLL_SECONDS).done:
            if self.is_set():
                raise StoppedEmpty(
                    f"Stopped before {name} had a result. `ateam resume` starts it again."
                )
        return future.result()


class Timer:
    """The time of the whole command."""

    def __init__(self, limit: float | None) -> None:
        self.limit, self._began = limit, time.monotonic()
        self.reading_seconds = 0.0  # Copying the kept rows takes another pass over the files.

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def for_search(self, share: float = 1.0) -> float | None:
        """A share of the seconds that are left, less those that the closing stages need."""
        if self.limit is None:
            return None
        left = self.limit * (1 - _CLOSING_SHARE) - self.elapsed - self.reading_seconds
        return max(0.0, left * share)
