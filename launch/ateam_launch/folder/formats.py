"""The format of a run's JSON files, and the one place where earlier ones are brought up to it.

A field that a later format added, and that has a default in its record, needs no step here.
"""

import json
from pathlib import Path
from typing import Any

from ateam.errors import InputError

FORMAT = 3


def read_fields(path: Path) -> dict[str, Any]:
    """A JSON file of a run or a comparison, as this version would have written it."""
    try:
        fields = dict(json.loads(path.read_bytes()))
        if known := fields["format"] in range(1, FORMAT + 1):
            for version in range(fields["format"], FORMAT):
                if step := _STEPS.get((path.name, version)):
                    fields |= step(fields)
    except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise damaged(path) from error
    if not known:
        raise InputError(f"{path} was made by another version of ateam. Use that version.")
    return fields | {"format": FORMAT}


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged or cannot be read. Copy or make the run again.")


def _rename_placement(marker: dict[str, Any]) -> dict[str, Any]:
    return {"settings": marker["settings"] | {"deployment": marker["settings"].get("placement")}}


def _list_own_result(summary: dict[str, Any]) -> dict[str, Any]:
    own = {name: summary[name] for name in ("accuracy", "balanced_accuracy")}
    own |= {"kind": "kept", "name": "The result"}
    own |= {"rows": summary["kept_rows"], "scored_rows": summary["test_rows"]}
    return {"results": [] if summary["accuracy"] is None else [own]}


def _name_headline(summary: dict[str, Any]) -> dict[str, Any]:
    return {"headline": summary["settings"]["metric"]}


# For a file of a format, the fields that the next format has otherwise.
_STEPS = {
    ("run.json", 1): _rename_placement,
    ("summary.json", 1): _list_own_result,
    ("summary.json", 2): _name_headline,
}
