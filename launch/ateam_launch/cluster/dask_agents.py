"""Keeps one agent on each thread of a Dask cluster, as its workers come and go."""

import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from ateam.errors import AteamError, InputError, RunError
from ateam.protocol.join import Join
from ateam_launch.cluster.deployment import Deployment
from ateam_launch.cluster.endpoint import route_to
from ateam_launch.folder.recorder import Recorder

CONNECT_SECONDS = 5
POLL_SECONDS = 0.5
DRAIN_SECONDS = 10.0
MAX_FAILURES = 3  # of one thread's agent, after which the thread is left alone

WorkerThread = tuple[str, int]  # a worker's address, and one of its threads


def connect(address: str) -> Any:
    """A new client for a scheduler's address. The caller closes it."""
    try:
        distributed = import_module("distributed")
    except ImportError as error:
        raise InputError("--dask needs Dask: pip install 'ateam-learn[dask]'.") from error
    secure = address.startswith(("tls://", "wss://"))
    mend = "Check the address"
    if secure:
        mend += ", and the certificates under distributed.comm.tls in Dask's configuration"
    try:
        # Asked first, since a client that fails for want of them cannot be closed cleanly.
        if secure and not distributed.Security().get_connection_args("client")["ssl_context"]:
            raise ValueError("there are no certificates")
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot connect to a Dask scheduler at {address}. {mend}.") from error


@contextmanager
def outside_the_worker_pool() -> Iterator[None]:
    """If the caller is itself a Dask task, free its worker's thread, which an agent may need."""
    distributed = import_module("distributed")
    try:
        distributed.get_worker()
    except ValueError:
        yield
        return
    with distributed.worker_client():
        yield


class DaskAgents:
    def __init__(
        self, deployment: Deployment, recorder: Recorder, post: Callable[[object], None]
    ) -> None:
        self._deployment, self._recorder, self._post = deployment, recorder, post
        self._ours = isinstance(deployment.dask, str)
        self._client = connect(deployment.dask) if self._ours else deployment.dask
        self._prefix = f"ateam-agent-{secrets.token_hex(4)}"
        self._futures: dict[WorkerThread, Any] = {}
        self._requests: list[Any] = []  # idle tasks, which show the demand for more workers
        self._failures: Counter[WorkerThread] = Counter()
        self._submitted = 0
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None

    def our_address(self) -> str:
        """The interface that leads to the scheduler, which the workers can most likely reach."""
        scheduler = urlsplit(self._client.scheduler.address)
        if scheduler.scheme == "inproc":
            return "127.0.0.1"
        return route_to(scheduler.hostname or "127.0.0.1")

    def begin(self, join: Join) -> None:
        self._thread = threading.Thread(target=self._follow, args=(join,), daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Call the agents off, and wait until the workers' threads are free."""
        self._closing.set()
        if self._thread:
            self._thread.join(DRAIN_SECONDS)
        with suppress(Exception):  # A cluster that is gone holds no task.
            if self._client.status == "running":
                self._client.cancel([*self._futures.values(), *self._requests])
                self._futures, self._requests = {}, []
                deadline = time.monotonic() + DRAIN_SECONDS
                while time.monotonic() < deadline and self._any_running():
                    time.sleep(0.05)
        if self._ours:
            self._client.close()

    def _any_running(self) -> bool:
        keys = self._client.run(_running_keys, on_error="ignore", callback_timeout=DRAIN_SECONDS)
        return any(key.startswith(self._prefix) for running in keys.values() for key in running)

    def _follow(self, join: Join) -> None:
        try:
            if not self._place(join):
                self._recorder.notice("The Dask cluster has no workers yet. Waiting for them.")
            while not self._closing.wait(POLL_SECONDS):
                self._place(join)
        except Exception as error:
            text = str(error) if isinstance(error, AteamError) else f"Lost Dask: {error!r}."
            if self._deployment.agents:
                self._recorder.notice(f"{text} The run goes on with its other agents.")
            else:
                self._post(RunError(text))

    def _place(self, join: Join) -> int:
        """Give every free thread an agent. Returns the count of threads."""
        if self._client.status != "running":
            raise RunError("The connection to the Dask scheduler is lost.")
        threads = self._client.nthreads()
        present = {(worker, i) for worker, count in threads.items() for i in range(count)}
        for thread, future in list(self._futures.items()):
            if thread not in present or future.done():
                del self._futures[thread]
                if thread in present and future.status == "error":
                    self._failed(thread, future.exception(), present)
                future.cancel()
        task = import_module("ateam_agents.process.dask_task").agent_task
        for thread in sorted(present - set(self._futures)):
            if self._failures[thread] < MAX_FAILURES:
                # Dask logs a failed task's arguments by their repr, and a Join's hides the secret.
                arguments = join, self._deployment.allow
                self._futures[thread] = self._submit(task, *arguments, workers=[thread[0]])
        self._ask_for_threads(self._recorder.in_flight - self._deployment.agents - len(present))
        return len(present)

    def _ask_for_threads(self, count: int) -> None:
        """An adaptive cluster starts workers only for pending tasks, so keep some pending."""
        self._requests = [future for future in self._requests if not future.done()]
        wanted = max(count, 0 if self._futures else 1)
        self._requests += [self._submit(int) for _ in range(wanted - len(self._requests))]

    def _submit(self, task: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        self._submitted += 1
        key = f"{self._prefix}-{self._submitted}"
        return self._client.submit(task, *arguments, key=key, pure=False, **options)

    def _failed(
        self, thread: WorkerThread, error: BaseException, present: set[WorkerThread]
    ) -> None:
        hopeless = isinstance(error, InputError | ImportError)
        self._failures[thread] += MAX_FAILURES if hopeless else 1
        text = f"The agent on the Dask worker {thread[0]} ended: {error}"
        self._recorder.note("crashed", text=text)
        if all(self._failures[thread] >= MAX_FAILURES for thread in present):
            raise RunError(f"No Dask worker can run an agent. {text}")


def _running_keys(dask_worker: Any) -> list[str]:
    return [str(task.key) for task in dask_worker.state.executing]
