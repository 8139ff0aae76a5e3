"""The options that several commands share."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ateam.errors import InputError
from ateam.protocol.jobs import STRATEGIES
from ateam_launch.runs.records.request import COLUMN_OPTIONS, LAYOUT_OPTIONS
from ateam_launch.settings import CLUSTERINGS, COMBINERS, METRICS, NUMERIC_METRICS, SCORED_ON

Decorator = Callable[[Any], Any]
PATH = click.Path(path_type=Path)


def _all(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _option(name: str, metavar: str | None, text: str, **more: Any) -> Decorator:
    return click.option(name, metavar=metavar, help=text, **more)


def _choice(name: str, choices: tuple[str, ...], text: str) -> Decorator:
    return click.option(name, type=click.Choice(choices), help=text)


def allow_option(text: str) -> Decorator:
    """--allow, with what it lets the command do."""
    return _option("--allow", "PACKAGE", text, multiple=True)


def given(options: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """Those of the named options that the user set, as JSON data."""
    values = {name: options.get(name) for name in names}
    return {
        k: list(v) if isinstance(v, tuple) else v for k, v in values.items() if v not in (None, ())
    }


def reading_from(options: dict[str, Any]) -> dict[str, Any]:
    """The options of `read_table` that a command's options stand for."""
    reading = given(options, COLUMN_OPTIONS + LAYOUT_OPTIONS)
    reading["guess_order"] = "order_by" not in reading
    if reading.get("order_by") == "none":
        del reading["order_by"]
    if metric := options.get("metric"):
        reading["numeric_target"] = metric in NUMERIC_METRICS
    return reading


def parameters_from(text: str | None) -> dict[str, Any]:
    """What --params gives."""
    try:
        parameters = json.loads(text or "{}")
    except (ValueError, RecursionError):
        parameters = None
    if not isinstance(parameters, dict):
        raise InputError("""--params takes a JSON object, as in --params '{"C": 10}'.""")
    return parameters


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

layout_options = _all(
    _option("--header/--no-header", None, "Whether the first row holds names.", default=None),
    _option("--encoding", "NAME", "The text's encoding.  [default: utf-8]"),
    _option("--sep", "CHARACTER", "What separates the cells."),
    _option("--decimal", "MARK", "'.' or ','."),
    _option("--sheet", "NAME", "The sheet of a workbook."),
    _option("--skip", "LINES", "Lines above the table.", type=int),
    _choice("--date-order", ("dmy", "mdy", "ymd"), "How to read a date such as 01/02/2024."),
)
reading_options = _all(
    _option(
        "--target",
        "COLUMN",
        "The column to predict, by name or by position from 1.  "
        "[default: class, label or target, else the last]",
    ),
    _option("--ignore", "COLUMN", "Do not use it as a feature. May be repeated.", multiple=True),
    _option("--nominal", "COLUMN", "It holds categories. May be repeated.", multiple=True),
    _option("--numeric", "COLUMN", "It holds measurements. May be repeated.", multiple=True),
    _option("--group", "COLUMN", "Rows that agree in it stay on one side of every split."),
    _option(
        "--order-by",
        "COLUMN|none",
        "The clock: test on its latest rows.  [default: one by which the file is sorted]",
    ),
    layout_options,
)
file_groups_option = _option(
    "--group-by-file/--no-group-by-file",
    None,
    "Hold out whole files.  [default: if every class has several]",
    default=None,
)
weight_option = _option("--weight", "COLUMN", "How much each row counts. It is no feature.")
search_options = _all(
    _choice("--metric", METRICS, "balanced protects rare classes.  [default: accuracy, or rmse]"),
    _option("--seed", "S", "Fixes the result.  [default: drawn and printed]", type=int),
    _option("--effort", "X|max", "Multiplies the search's budget. max goes on while it gains."),
    _option("--width", "W", "Jobs in flight per team. It changes the result.", type=int),
)
paper_options = _all(
    _choice("--combine", COMBINERS, "How the trees vote.  [default: the preset's]"),
    _option("--population", "N", "Individuals per team.", type=int),
    _choice("--strategy", STRATEGIES, "Which individual a result replaces."),
    _option("--iterations", "N", "Stop an epoch after N jobs per individual.", type=int),
    _option("--patience", "N", "Stop it after N evaluations with no gain.", type=int),
    _choice("--score-on", SCORED_ON, "A team's scoring rows.  [default: training]"),
    _choice("--clustering", CLUSTERINGS, "How the papers' presets cluster each class."),
    _option("--delta", "X", "Kernel eigenvalues above it count the clusters.", type=float),
    _option("--kernel-width", "X", "As a multiple of the median squared distance.", type=float),
    _option("--fuzziness", "M", "The exponent of fuzzy c-means.  [default: 1.1]", type=float),
)
deployment_options = _all(
    _option(
        "--agents", "N", "Agent processes here.  [default: one per core, at least 4]", type=int
    ),
    click.option(
        "--time", "seconds", type=float, metavar="SECONDS", help="Finish about then, at the latest."
    ),
    _option("--listen", "HOST:PORT", "Admit agents from other machines."),
    _option("--advertise", "HOST", "The name that those agents dial."),
    click.option(
        "--join", "join_file", metavar="FILE", help="Write this join file, or use its keys again."
    ),
    _option("--dask", "ADDRESS", "Run agents on this Dask cluster."),
)
run_options = _all(
    _option("--holdout", "SHARE", "Of the rows, for testing.  [default: 0.2]", type=float),
    _option("--test", "FILE", "Test on this file, and hold nothing out."),
    _option("--out", "RUN", "The run's folder.  [default: under ./ateam-runs]", type=PATH),
    json_option,
    search_options,
    deployment_options,
    reading_options,
    weight_option,
)
