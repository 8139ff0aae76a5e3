"""`ateam export`"""

from pathlib import Path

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
def export(source: Path, output: Path, name: str, table: str) -> None:
    """Write the default ensemble as a C header, an ONNX model or an SQL query."""
    refuse_overwrite(output, source)
    export_model(read_model(source), output, name=name, table=table)
    click.echo(printable(output))
