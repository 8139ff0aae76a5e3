"""Work on several threads, and limits on those of BLAS and OpenMP."""

import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from typing import Any

from threadpoolctl import ThreadpoolController

from ateam.system.machine import own_cores


@contextmanager
def one_thread(api: str | None = None) -> Iterator[None]:
    """Run BLAS and OpenMP on one thread, or only the `api` named: "blas" or "openmp".

    Then the count of cores cannot change the rounding of a result, and no idle thread spins.
    It covers the libraries that are loaded by then, so import a learner before it.
    """
    pools = _loaded_pools(len(sys.modules), api)
    with _SHARED_LIMIT.hold(pools, partial(_limit_shared, pools)), pools.limit(limits=1):
        yield


@lru_cache(maxsize=4)
def _loaded_pools(module_count: int, api: str | None) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so it is repeated only after an import."""
    pools = ThreadpoolController()
    return pools.select(user_api=api) if api else pools


def side_by_side(*actions: Callable[[], Any]) -> list[Any]:
    """The results of some actions that do not depend on each other, worked out on several cores.

    A failure or Ctrl-C is raised at once. Actions that have begun by then still run to their end.
    """
    if len(actions) == 1 or (cores := own_cores()) == 1:
        return [action() for action in actions]
    pool = ThreadPoolExecutor(cores)
    try:
        return list(pool.map(_on_one_thread, actions))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _on_one_thread(action: Callable[[], Any]) -> Any:
    """A new thread does not inherit the limits that some libraries keep for each thread."""
    with one_thread():
        return action()


class SharedChanges:
    """Changes to the whole process, which last until the last thread that holds one leaves.

    If each holder restored what it had found, the second would restore the first one's change.
    """

    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0
        self._made: set[Hashable] = set()
        self._undo = ExitStack()

    @contextmanager
    def hold(self, name: Hashable, make: Callable[[ExitStack], None]) -> Iterator[None]:
        """`make` is called unless the change is in force, and leaves its undoing on the stack."""
        with self._lock:
            if name not in self._made:
                make(self._undo)
                self._made.add(name)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._made.clear()
                    self._undo.close()


def _limit_shared(pools: ThreadpoolController, undo: ExitStack) -> None:
    """Put the pools that belong to the whole process on one thread."""
    limits = _in_new_thread(partial(pools.limit, limits=1))
    undo.callback(_in_new_thread, limits.restore_original_limits)


def _in_new_thread(action: Callable[[], Any]) -> Any:
    """A limit that is set from there leaves alone the pools that each thread has for itself."""
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(action).result()


_SHARED_LIMIT = SharedChanges()
