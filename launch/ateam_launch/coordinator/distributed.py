"""The search over processes: it starts the server and the agents, and replaces what dies."""

import math
import queue
import secrets
import time
from contextlib import ExitStack
from dataclasses import dataclass

from ateam.errors import InputError, RunError
from ateam.protocol.conditions import Conditions
from ateam_launch.cluster.children import AgentHost
from ateam_launch.cluster.dask_agents import DaskAgents, outside_the_worker_pool
from ateam_launch.cluster.endpoint import Endpoint, public_key
from ateam_launch.cluster.server_process import ServerGone, ServerProcess
from ateam_launch.coordinator.coordinator import Coordinator
from ateam_memory.server import control

MAX_FRUITLESS_RESTARTS = 5  # of the server or the host in a row, with no job done in between
MAX_OUTPUT_LINES = 1000  # logged of what local agents print
FINISH_SECONDS = 10.0


@dataclass(frozen=True)
class _HostGone:
    pass


class DistributedSearch:
    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator, self._recorder = coordinator, coordinator.recorder
        self._deployment = coordinator.deployment
        self._events: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._run = secrets.token_hex(8)
        self._restarts = self._jobs_at_restart = self._output_lines = 0

    def run(self) -> None:
        """Leaves the last state of the memory with the coordinator."""
        coordinator = self._coordinator
        with ExitStack() as stack:
            self._start(stack)
            coordinator.begin()
            self._bring_server_up_to_date()
            while not coordinator.epochs.finished and not coordinator.must_stop():
                if self._events.empty() and coordinator.open_next():
                    self._send_epoch(coordinator.epochs.opened - 1)
                elif not coordinator.epochs.finished:
                    self._handle(self._next_event())
            self._collect()

    def _start(self, stack: ExitStack) -> None:
        """Start everything, and note in `stack` how to end it. The server ends first."""
        coordinator, deployment, dask = self._coordinator, self._deployment, None
        if deployment.dask is not None:
            dask = DaskAgents(deployment, self._recorder, self._events.put)
            stack.enter_context(outside_the_worker_pool())
            stack.callback(dask.close)
        default_host = dask.our_address() if dask and not deployment.listen else "127.0.0.1"
        self._endpoint = endpoint = Endpoint(deployment, coordinator.folder, default_host)
        if deployment.agents:
            self._host = self._new_host()
            stack.callback(lambda: self._host.close())
        self._server = self._new_server()
        stack.callback(lambda: self._server.close())
        stack.callback(endpoint.withdraw)
        if invitation := endpoint.publish():
            self._recorder.notice(invitation)
        elif not deployment.agents and not dask:
            raise InputError("No agent could join this run. Give it a join file, or local agents.")
        if deployment.agents:
            self._begin_host()
        if dask:
            dask.begin(endpoint.remote_join())

    def _new_server(self) -> ServerProcess:
        coordinator, endpoint = self._coordinator, self._endpoint
        start = control.Start(
            self._run,
            endpoint.host,
            endpoint.port,
            endpoint.keys.private_key,
            public_key(endpoint.keys.secret),
            str(coordinator.folder.log) if coordinator.folder else None,
            Conditions.here(coordinator.epochs.plan.packages),
            coordinator.memory,
            coordinator.activity,
        )
        server = ServerProcess(start, self._recorder, self._events.put)
        endpoint.port = server.port
        return server

    def _new_host(self) -> AgentHost:
        kernels = self._coordinator.epochs.plan.kernels
        return AgentHost(self._log_output, lambda: self._events.put(_HostGone()), kernels)

    def _begin_host(self) -> None:
        # Local agents end with their host, so they need not judge the server's silence.
        agents, allow = self._deployment.agents, self._deployment.allow
        self._host.begin(self._endpoint.local_join(), agents, None, allow, math.inf)

    def _log_output(self, line: str) -> None:
        self._output_lines += 1
        if self._output_lines <= MAX_OUTPUT_LINES:
            try:
                self._recorder.note("printed", text=line)
            except RunError as error:
                self._events.put(error)

    def _bring_server_up_to_date(self) -> None:
        self._server.send(control.SetScore(self._coordinator.score))
        for epoch in self._coordinator.manifests:
            self._send_epoch(epoch)

    def _send_epoch(self, epoch: int) -> None:
        epochs, manifests = self._coordinator.epochs, self._coordinator.manifests[epoch]
        self._server.open(epoch, epochs.contexts[epoch], manifests, len(epochs.history))

    def _next_event(self) -> object:
        try:
            return self._events.get(timeout=0.05)
        except queue.Empty:
            return None

    def _handle(self, event: object) -> None:
        match event:
            case control.Snapshot():
                self._adopt(event)
            case control.Failure():
                raise RunError(event.text)
            case Exception():
                raise event
            case ServerGone():
                self._server.close()
                self._count_restart("memory server")
                self._server = self._new_server()
                self._bring_server_up_to_date()
            case _HostGone():
                self._host.close()
                if failure := self._host.failure():
                    raise RunError(str(failure))
                self._count_restart("agents' host")
                self._host = self._new_host()
                self._begin_host()

    def _adopt(self, snapshot: control.Snapshot) -> None:
        coordinator = self._coordinator
        coordinator.memory, coordinator.activity = snapshot.memory, snapshot.activity
        coordinator.close_epochs(snapshot.epochs)
        if snapshot.epochs:
            self._server.send(control.SetScore(coordinator.score))
        coordinator.checkpoint()

    def _count_restart(self, what: str) -> None:
        jobs = self._coordinator.memory.jobs_done
        self._restarts = 1 if jobs > self._jobs_at_restart else self._restarts + 1
        self._jobs_at_restart = jobs
        if self._restarts > MAX_FRUITLESS_RESTARTS:
            raise RunError(f"The {what} keeps dying. Check that the machine has enough memory.")
        self._recorder.note("restarted", text=f"the {what} died, and is started again")

    def _collect(self) -> None:
        """Fetch the server's last state. If it cannot answer, its latest snapshot serves."""
        self._server.send(control.Finish())
        deadline = time.monotonic() + FINISH_SECONDS
        while time.monotonic() < deadline or not self._events.empty():
            event = self._next_event()
            if isinstance(event, control.Snapshot):
                self._adopt(event)
            if isinstance(event, ServerGone) or getattr(event, "final", False):
                return
