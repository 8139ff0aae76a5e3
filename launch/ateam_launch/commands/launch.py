"""`ateam launch`"""

from dataclasses import replace
from typing import Any

import click

from ateam_launch.commands._help import GroupedHelp
from ateam_launch.commands._options import file_groups_option, paper_options, run_options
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
@run_options
@file_groups_option
@paper_options
def launch(data: tuple[str, ...], **options: Any) -> None:
    """Choose rows of DATA and build a small tree ensemble. With no DATA, run a demo.

    Several files of the same columns are read as one table.
    """
    settings = settings_from(options)
    if not data and settings.sparse and not options["size"]:
        settings = replace(settings, size=_DEMO_SIZE)  # The search matters most in a small model.
    start(list(data), settings, options)
