"""A run from its request to its summary."""

from contextlib import ExitStack
from dataclasses import replace

from ateam.errors import InputError
from ateam_launch.folder.run_folder import RunFolder
from ateam_launch.runs.records.request import Request
from ateam_launch.runs.stages.timer import Stop, Timer
from ateam_launch.watching.view import View


def conduct(request: Request, folder: RunFolder, *, new: bool) -> None:
    """Do the run, or go on with it. A new one that is refused leaves no folder behind."""
    timer = Timer(request.deployment.seconds)
    try:
        with folder.hold(), View() as view, ExitStack() as stack:
            # These load numba and pandas, and `status` should find the run live meanwhile.
            from ateam_launch.runs.inputs.files import write_demo
            from ateam_launch.runs.pipeline import run_stages
            from ateam_launch.runs.stages.in_parts import RowSourceInParts
            from ateam_launch.runs.stages.run import Run
            from ateam_launch.runs.stages.source import RowSource

            request = replace(request, data=request.data or [write_demo(folder)])
            run = Run(request, folder, view, timer, Stop(folder.stop_request.exists), stack)
            in_parts = len(request.data) > 1 and request.settings.task == "reduce"
            run_stages(run, RowSourceInParts(run) if in_parts else RowSource(run))
    except InputError:
        if new and not folder.checkpoint.exists() and not folder.prototypes.exists():
            folder.discard()
        raise
