"""`ateam compare`"""

import hashlib
import json
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click
import pandas as pd

from ateam import __version__
from ateam.errors import InputError, RunError
from ateam.system.machine import count_cores
from ateam.tables.read import read_table
from ateam.tables.write import check_output_path, write_frame
from ateam.text import printable, quoted
from ateam_launch.commands import _options
from ateam_launch.commands._help import GroupedHelp
from ateam_launch.commands._start import settings_from
from ateam_launch.comparison.methods import check_method, check_numeric
from ateam_launch.comparison.records import ComparisonFolder, Experiment
from ateam_launch.comparison.running import Comparison
from ateam_launch.comparison.standings import standings
from ateam_launch.comparison.trial import Contest
from ateam_launch.comparison.wording import standings_text
from ateam_launch.folder.run_folder import RUNS, refuse_run_file
from ateam_launch.runs.inputs.files import digest
from ateam_launch.runs.inputs.holdout import training_of
from ateam_launch.watching.view import View


@click.command(cls=GroupedHelp)
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--methods",
    default="default,random,random-forest,boosted-trees",
    show_default=True,
    metavar="A,B",
    help="An unknown name lists them all.",
)
@click.option("--cv", default="5x2", show_default=True, help="Repeats times splits, as in 10x10.")
@click.option("--folds", "sweep", metavar="Q|3..10", help="Stacking folds, or a range to sweep.")
@click.option("--keep", metavar="500|5%|auto", help="For the methods that take a size.")
@_options.allow_option("Build learners from this package too.")
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="[default: one per core]")
@click.option("--dask", metavar="ADDRESS", help="Run the trials on this Dask cluster.")
@click.option("--out", type=_options.PATH, metavar="FOLDER", help="[default: under ./ateam-runs]")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--output", "-o", metavar="FILE", help="Also write the table to this file.")
@_options.json_option
@_options.search_options
@_options.paper_options
@_options.reading_options
def compare(
    data: tuple[str, ...], methods: str, cv: str, sweep: str | None, **options: Any
) -> None:
    """Cross-validate methods on each DATA. Repeat the command to go on after an interruption.

    The seed defaults to 0 here.
    """
    names = list(dict.fromkeys(name.strip() for name in methods.split(",")))
    for name in names:
        check_method(name, options["allow"])
    settings, folds = settings_from(options, seed=options["seed"] or 0), _parse_sweep(sweep)
    repeats, splits = _parse_cv(cv)
    if output := options["output"]:
        check_output_path(output, data)
        refuse_run_file(Path(output))
    reading, files = _options.reading_from(options), _named(data)
    tables = {name: read_table(file, **reading) for name, file in files.items()}
    for table in tables.values():
        settings.for_target(table.schema.numeric_target)
        for name in names if table.schema.numeric_target else ():
            check_numeric(name)
    timed = [name for name, table in tables.items() if table.order is not None]
    experiment = Experiment(
        list(files), names, folds, repeats, splits, settings.seed, "", settings.metric, timed
    )
    inputs = [*map(digest, files.values()), reading, asdict(settings), asdict(experiment)]
    fingerprint = hashlib.sha256(json.dumps([__version__, inputs]).encode()).hexdigest()
    experiment = replace(experiment, fingerprint=fingerprint)
    folder = ComparisonFolder(options["out"] or RUNS / f"compare-{fingerprint[:10]}")
    with folder.hold(experiment), View() as view:
        for name, table in tables.items():
            view.notice(f"{printable(name)}: {' '.join(table.notices)}")
            if table.weights is not None:
                view.notice("A comparison gives all rows the same weight.")
        view.notice(printable(f"The trials are kept in {folder.path}."))
        contests = {
            name: Contest(training_of(t)._replace(weights=None), t.clock)
            for name, t in tables.items()
        }
        comparison = Comparison(experiment, contests, settings, folder)
        comparison.run(options["jobs"] or count_cores(), options["dask"], view)
    lines = standings(folder)
    if output:
        write_frame(pd.DataFrame(lines, dtype=object), output)
    if options["as_csv"]:
        write_frame(pd.DataFrame(lines, dtype=object))
    else:
        click.echo(json.dumps(lines, indent=2) if options["as_json"] else standings_text(lines))
    if all(line["error"] for line in lines):
        raise RunError("No method gave a result.")


def _named(files: tuple[str, ...]) -> dict[str, str]:
    """By stem, or by path where two share one."""
    stems = {file: Path(file.removesuffix(".gz")).stem for file in files}
    return {s if [*stems.values()].count(s) == 1 else file: file for file, s in stems.items()}


def _parse_cv(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(?:(\d{1,3})x)?(\d{1,3})", text.lower())
    repeats, splits = (int(found[1] or 1), int(found[2])) if found else (0, 0)
    if not (1 <= repeats <= 100 and 2 <= splits <= 100):
        raise InputError(
            f"--cv is {quoted(text)}; give 1 to 100 repeats times 2 to 100 splits, as in 10x10"
        )
    return repeats, splits


def _parse_sweep(text: str | None) -> list[int]:
    if text is None:
        return []
    found = re.fullmatch(r"(\d{1,3})(?:\.\.(\d{1,3}))?", text)
    first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
    if not 1 <= first <= last <= 100:
        raise InputError(f"--folds is {quoted(text)}; give 1 to 100, or a range such as 3..10")
    return list(range(first, last + 1))
