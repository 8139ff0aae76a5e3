"""Limits on the threads of BLAS and OpenMP, which several Python threads may ask for at once."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

from threadpoolctl import ThreadpoolController


@contextmanager
def one_thread(api: str | None = None) -> Iterator[None]:
    """Run BLAS and OpenMP on one thread, or only the `api` named: "blas" or "openmp".

    Then the count of cores cannot change the rounding of a result, and no idle thread spins.
    It covers the libraries that are loaded by then, so import a learner before it.
    """
    pools = _loaded_pools(len(sys.modules), api)
    with _SHARED_LIMIT.hold(pools), pools.limit(limits=1):
        yield


@lru_cache(maxsize=4)
def _loaded_pools(module_count: int, api: str | None) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so it is repeated only after an import."""
    pools = ThreadpoolController()
    return pools.select(user_api=api) if api else pools


class _SharedLimit:
    """Keeps the pools that belong to the whole process at one thread until the last holder leaves.

    If each holder restored what it had found, one that came second would restore the first's limit.
    """

    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0
        self._limits: dict[ThreadpoolController, Any] = {}

    @contextmanager
    def hold(self, pools: ThreadpoolController) -> Iterator[None]:
        with self._lock:
            if pools not in self._limits:
                self._limits[pools] = _in_new_thread(partial(pools.limit, limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                while self._limits and not self._holders:
                    _in_new_thread(self._limits.popitem()[1].restore_original_limits)


def _in_new_thread(action: Callable[[], Any]) -> Any:
    """A limit that is set from there leaves alone the pools that each thread has for itself."""
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(action).result()


_SHARED_LIMIT = _SharedLimit()
