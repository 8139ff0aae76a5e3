"""An agent as a task on a Dask worker."""

from distributed import get_worker

from ateam.protocol.join import Join


def agent_task(join: Join, allow: tuple[str, ...]) -> None:
    # Imported here, so that the scheduler need not load the compiler in order to pass the task on.
    from ateam_agents.process.agent import Orders, run_agent

    worker = get_worker()
    key = worker.get_current_task()

    def called_off() -> bool:
        """Dask cannot interrupt a task that is cancelled, or whose client has died."""
        task = worker.state.tasks.get(key)
        return task is None or task.state != "executing" or worker.status.name.startswith("clos")

    run_agent(Orders(join, str(key), allow=allow), called_off=called_off)
