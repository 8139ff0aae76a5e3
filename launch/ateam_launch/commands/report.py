"""`ateam report`"""

from pathlib import Path

import click

from ateam.errors import InputError
from ateam.system.atomic import write_whole
from ateam.text import printable
from ateam_launch.commands._options import PATH
from ateam_launch.commands._watch import run_argument
from ateam_launch.comparison.records import MARKER, ComparisonFolder
from ateam_launch.folder.run_folder import RunFolder, latest
from ateam_launch.runs.records.overwriting import refuse_overwrite


@click.command()
@run_argument
@click.option("--output", "-o", type=PATH, metavar="FILE", help="[default: report.html in RUN]")
def report(run: Path | None, output: Path | None) -> None:
    """Draw a run or a comparison as one HTML page. RUN defaults to the latest of either."""
    if output and output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output} is not the name of a page. End it in .html.")
    path = run or latest("run.json", MARKER)
    if output and output.absolute() != RunFolder(path).report:
        refuse_overwrite(output, path)
    if (path / MARKER).exists():
        from ateam_launch.reports.comparison_page import comparison_page

        text = comparison_page(ComparisonFolder(path))
    else:
        from ateam_launch.reports.run_page import run_page

        text = run_page(RunFolder.find(path))
    output = output or RunFolder(path).report
    try:
        write_whole(output, text.encode())
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}.") from error
    click.echo(printable(output))
