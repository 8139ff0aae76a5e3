"""Run a plan's search, in this process or over many."""

import threading
from contextlib import nullcontext

from ateam.protocol.progress import Monitor
from ateam.system.threads import one_thread
from ateam_launch.cluster.deployment import Deployment
from ateam_launch.coordinator.coordinator import Coordinator
from ateam_launch.coordinator.in_process import work_here
from ateam_launch.folder.run_folder import RunFolder
from ateam_launch.plans.base import Outcome, Plan

__all__ = ["WORTH_AGENTS", "Deployment", "search"]

WORTH_AGENTS = 4.0  # seconds of search on one core, below which starting agents gains nothing


def search(
    plan: Plan,
    deployment: Deployment | None = None,
    monitor: Monitor | None = None,
    *,
    stop: threading.Event | None = None,
    folder: RunFolder | None = None,
) -> Outcome:
    """Search until the plan ends, the time is up, `stop` is set or the user stops the run.

    Raises InputError for an address, join file or checkpoint that cannot be used, and RunError
    if the run cannot finish. No process is left either way. Without a monitor, notices go to the
    "ateam" logger. With a folder, the search is logged there and goes on from any checkpoint.
    """
    deployment, stop = deployment or Deployment(), stop or threading.Event()
    # After each use, BLAS's threads would spin for a while on the cores that the agents need.
    with folder.hold() if folder else nullcontext(), one_thread("blas"):
        coordinator = Coordinator(plan, deployment, monitor, stop.is_set, folder=folder)
        if deployment.in_process:
            work_here(coordinator)
        else:
            from ateam_launch.coordinator.distributed import DistributedSearch  # loads ZeroMQ

            DistributedSearch(coordinator).run()
        return coordinator.finish()
