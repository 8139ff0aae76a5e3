"""What `launch`, `reduce` and `resume` have in common."""

import secrets
from contextlib import suppress
from dataclasses import fields
from typing import Any

import click

from ateam.errors import InputError
from ateam.system.machine import count_cores
from ateam_launch.cluster.deployment import Deployment
from ateam_launch.commands._options import given, reading_from
from ateam_launch.folder.run_folder import RunFolder
from ateam_launch.runs.conduct import conduct
from ateam_launch.runs.outputs.closing import closing_lines
from ateam_launch.runs.records.request import Request
from ateam_launch.settings import Settings, parse_keep

_FEWEST_AGENTS = 4  # one of each kind


def settings_from(options: dict[str, Any], **fixed: Any) -> Settings:
    chosen = given(options, tuple(field.name for field in fields(Settings))) | fixed
    chosen["keep"] = parse_keep(chosen.get("keep", "auto"))
    if (size := chosen.get("size", "auto")).isdecimal() and len(size) < 20:
        chosen["size"] = int(size)
    with suppress(KeyError, ValueError):  # `Settings` refuses any other word than "max".
        chosen["effort"] = float(chosen["effort"])
    chosen.setdefault("seed", secrets.randbelow(10**6))
    return Settings(**chosen)


def deployment_from(options: dict[str, Any], **defaults: Any) -> dict[str, Any]:
    names = [field.name for field in fields(Deployment)]
    return defaults | {name: options[name] for name in names if options.get(name) is not None}


def start(data: list[str], settings: Settings, options: dict[str, Any], **more: Any) -> None:
    """Check the request, run it in a new folder, and print the result."""
    holdout = options["holdout"]
    if holdout and options["test"]:
        raise InputError("Give --holdout or --test, not both.")
    if holdout is not None and not 0 <= holdout < 1:
        raise InputError(f"--holdout is {holdout:g}; give a share from 0 to below 1, such as 0.2.")
    request = Request(
        data=data,
        reading=reading_from(options),
        settings=settings,
        deployment=Deployment(
            **deployment_from(options, agents=max(_FEWEST_AGENTS, count_cores()))
        ),
        holdout=(0.0 if options["test"] else 0.2) if holdout is None else holdout,
        test=options["test"],
        default_agents=options.get("agents") is None,
        **more,
    )
    request.check_output()
    folder = RunFolder.create(options["out"], request.to_json())
    conduct(request, folder, new=True)
    print_result(folder, options["as_json"])


def print_result(folder: RunFolder, as_json: bool) -> None:
    if as_json:
        click.echo(folder.summary.read_text(encoding="ascii"), nl=False)
    else:
        click.echo("\n".join(closing_lines(folder)))
