"""`ateam export`"""

from pathlib import Path
from typing import Any

import click

from ateam.models.export import export_model
from ateam.models.files import read_model
from ateam.text import printable
from ateam_launch.commands._options import PATH
from ateam_launch.runs.records.overwriting import refuse_overwrite


@click.command()
@click.argument("source", metavar="RUN_OR_MODEL", type=PATH)
@click.option(
    "--output", "-o", type=PATH, required=True, metavar="FILE", help="Ends in .h, .onnx or .sql."
)
@click.option(
    "--name", default="ateam", show_default=True, metavar="NAME", help="Starts the names in C."
)
@click.option(
    "--table", default="data", show_default=True, metavar="NAME", help="The table that SQL reads."
)
@click.option(
    "--threshold",
    metavar="LABEL=P",
    help="Predict LABEL where its probability is above P, and else the likeliest other class.",
)
@click.option(
    "--reasons", type=int, metavar="N", help="In SQL, name the N columns that raise a row the most."
)
@click.option("--positive", metavar="LABEL", help="The class that the reasons speak for.")
def export(source: Path, output: Path, **options: Any) -> None:
    """Write the default ensemble as a C header, an ONNX model or an SQL query."""
    refuse_overwrite(output, source)
    for note in export_model(read_model(source), output, **options):
        click.echo(printable(note), err=True)
    click.echo(printable(output))
