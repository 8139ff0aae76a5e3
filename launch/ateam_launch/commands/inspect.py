"""`ateam inspect`"""

import json
from collections.abc import Iterator
from typing import Any

import click

from ateam.tables.read import read_table
from ateam.text import table_lines, without_empty_columns
from ateam_launch.commands._options import (
    file_groups_option,
    json_option,
    reading_from,
    reading_options,
    weight_option,
)


@click.command()
@click.argument("data", nargs=-1, required=True)
@json_option
@reading_options
@weight_option
@file_groups_option
def inspect(data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Show how DATA is read: its rows, its target and the type of each column."""
    found = read_table(data, **reading_from(options)).overview()
    click.echo(json.dumps(found, indent=2) if as_json else "\n".join(_lines(found)))


def _lines(found: dict[str, Any]) -> Iterator[str]:
    yield f"{found['rows']:,} rows."
    yield from found["notices"]
    yield ""
    if spread := found["numeric_target"]:
        yield from table_lines(
            [["", *spread], [found["target"], *(f"{x:,.7g}" for x in spread.values())]]
        )
    else:
        yield from table_lines(
            [["class", "rows"], *([c, f"{n:,}"] for c, n in found["classes"].items())]
        )
    yield ""
    rows = [["column", "type", "numbers are", "missing"]]
    for column in found["columns"]:
        detail = column.get("reason") or column.get("temporal") or column.get("categories")
        kind = f"{column['type']} ({detail})" if detail else column["type"]
        rows.append([column["name"], kind, column.get("scale", ""), f"{column['missing']:,}"])
    yield from table_lines(rows := without_empty_columns(rows), texts=len(rows[0]) - 1)
