"""`ateam resume`"""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ateam_launch.commands._options import deployment_options, json_option
from ateam_launch.commands._start import deployment_from, print_result
from ateam_launch.commands._watch import run_argument
from ateam_launch.folder.run_folder import RunFolder
from ateam_launch.runs.conduct import conduct
from ateam_launch.runs.records.request import Request
from ateam_launch.runs.records.results import read_summary


@click.command()
@run_argument
@json_option
@deployment_options
def resume(run: Path | None, as_json: bool, **options: Any) -> None:
    """Go on with a run that crashed or was stopped. RUN defaults to the latest.

    The options default to those that the run began with, apart from --time.
    """
    folder = RunFolder.find(run)
    if folder.summary.exists() and not read_summary(folder).stopped:
        logging.getLogger("ateam").info("This run has already finished.")
    else:
        request = Request.of(folder)
        deployment = replace(request.deployment, **deployment_from(options, seconds=None))
        default_agents = request.default_agents and options.get("agents") is None
        request = replace(request, deployment=deployment, default_agents=default_agents)
        conduct(request, folder, new=False)
    print_result(folder, as_json)
