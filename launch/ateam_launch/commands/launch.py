"""`ateam launch`"""

from dataclasses import replace
from typing import Any

import click

from ateam.errors import InputError
from ateam_launch.commands._help import GroupedHelp
from ateam_launch.commands._options import (
    allow_option,
    file_groups_option,
    paper_options,
    parameters_from,
    run_options,
)
from ateam_launch.commands._start import settings_from, start
from ateam_launch.settings import PRESETS

_DEMO_SIZE = 500


@click.command(cls=GroupedHelp)
@click.argument("data", nargs=-1)
@click.option(
    "--size",
    metavar="NUMBERS|600B|2KB|auto",
    help="The most numbers in the model, or bytes of flash.  [default: by the out-of-fold loss]",
)
@click.option(
    "--keep",
    metavar="500|5%|auto",
    help="The most distinct rows over the whole ensemble.  [default: auto]",
)
@click.option(
    "--folds",
    type=int,
    metavar="Q",
    help="Stacking folds, one team each.  [default: 4; 10 in the papers]",
)
@click.option("--preset", type=click.Choice(tuple(PRESETS)), help="A published method.")
@click.option("--prune", is_flag=True, help="Keep only the trees that forward search chooses.")
@click.option(
    "--positive", metavar="LABEL", help="The positive class of two.  [default: 1, true or yes]"
)
@click.option(
    "--rising", multiple=True, metavar="COLUMN", help="The prediction never falls with it."
)
@click.option(
    "--falling", multiple=True, metavar="COLUMN", help="The prediction never rises with it."
)
@click.option("--plain", is_flag=True, help="Only steps on single columns, to check by hand.")
@click.option("--max-columns", type=int, metavar="N", help="The most columns that the model reads.")
@click.option("--from", "earlier", metavar="RUN", help="Start from this run's model, or this file.")
@click.option(
    "--teacher", metavar="DOTTED.NAME", help="Fit this model, and make a small copy of it."
)
@click.option("--params", metavar="JSON", help="The teacher's parameters.")
@allow_option("Build the teacher from this package, as well as from scikit-learn.")
@run_options
@file_groups_option
@paper_options
def launch(
    data: tuple[str, ...],
    earlier: str | None,
    teacher: str | None,
    params: str | None,
    **options: Any,
) -> None:
    """Choose rows of DATA and build a small tree ensemble. With no DATA, run a demo.

    Several files of the same columns are read as one table.
    """
    settings = settings_from(options)
    settings.require_default_model({"--from": earlier, "--teacher": teacher})
    if params and not teacher:
        raise InputError("--params is for a teacher. Give --teacher, or leave it out.")
    recipe = None if teacher is None else {**parameters_from(params), "$class": teacher}
    if not data and settings.sparse and not options["size"]:
        settings = replace(settings, size=_DEMO_SIZE)  # The search matters most in a small model.
    start(list(data), settings, options, teacher=recipe, earlier=earlier)
