"""`ateam predict`"""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from ateam.dataset import Floats, Rows
from ateam.ensembles.explaining import contributions
from ateam.errors import InputError
from ateam.models.decisions import Reasons, choose, parse_threshold
from ateam.models.files import read_model
from ateam.models.model import Model
from ateam.positive import positive_class
from ateam.tables.formats.source import Batch
from ateam.tables.new_rows import NewFile, NewRows
from ateam.tables.write import check_output_path, write_batches
from ateam.text import amount, listed, quoted
from ateam_launch.commands._options import PATH, given, layout_options
from ateam_launch.runs.records.overwriting import refuse_overwrite
from ateam_launch.runs.records.request import LAYOUT_OPTIONS

log = logging.getLogger("ateam")


@click.command()
@click.argument("source", metavar="RUN_OR_MODEL", type=PATH)
@click.argument("data", type=PATH)
@click.option("--output", "-o", metavar="FILE", help="[default: CSV on standard output]")
@click.option("--proba", is_flag=True, help="Add a column for each class's probability.")
@click.option(
    "--with",
    "carry",
    metavar="COLUMN",
    multiple=True,
    help="Copy this column of DATA, such as an id, into the output. May be repeated.",
)
@click.option(
    "--threshold",
    "thresholds",
    metavar="LABEL=P",
    multiple=True,
    help="Predict LABEL where its probability is above P, and else the likeliest other class.",
)
@click.option("--explain", is_flag=True, help="Add what each column contributes.")
@click.option(
    "--interval",
    type=float,
    metavar="LEVEL",
    help="Add bounds that hold this share of a numeric target's true values, such as 0.9.",
)
@click.option(
    "--reasons",
    type=int,
    metavar="N",
    help="Name the N columns that most raise the positive class's probability, or the prediction.",
)
@click.option("--positive", metavar="LABEL", help="The positive class.  [default: the model's]")
@layout_options
def predict(
    source: Path,
    data: Path,
    output: str | None,
    proba: bool,
    carry: tuple[str, ...],
    thresholds: tuple[str, ...],
    explain: bool,
    interval: float | None,
    reasons: int | None,
    positive: str | None,
    **options: Any,
) -> None:
    """Predict the class or number of each row of DATA, read with the training file's types."""
    if output not in (None, "-"):
        check_output_path(output, [data, source])
        refuse_overwrite(Path(output), source)
    model = read_model(source)
    if positive is not None:
        model = replace(model, positive=positive_class(model.classes, positive))
    numeric = model.ensemble.output_range is not None
    if numeric and proba:
        raise InputError("--proba is for classes, and this model predicts numbers")
    if interval is not None:
        model.bounds(np.empty(0), interval)  # Refuse it before any row is read.
    threshold = parse_threshold(thresholds, model.classes)
    rule = None if reasons is None else Reasons.of(model, reasons)
    file = NewFile(
        data, model.schema, read=model.ensemble.columns_read, **given(options, LAYOUT_OPTIONS)
    )
    tally = _Tally(model)
    more_cells = len(model.ensemble.base) * (
        1 + bool(explain or rule) * (2 + len(model.schema.features))
    )

    def batches() -> Iterator[Batch]:
        for rows in file.batches(carry, more_cells):
            outputs = model.ensemble.outputs(rows.values)
            chosen = choose(outputs, threshold)
            results: Batch = {"prediction": outputs[:, 0] if numeric else model.classes[chosen]}
            tally.add(rows, outputs[:, 0] if numeric else chosen)
            if proba:
                results |= {f"proba_{c}": outputs[:, at] for at, c in enumerate(model.classes)}
            if interval is not None:
                results["lower"], results["upper"] = model.bounds(outputs[:, 0], interval).T
            if rule:
                results |= zip(rule.names, rule.find(model, rows.values).T, strict=True)
            if explain:
                results |= _contributions(model, rows.values, chosen)
            if shared := rows.carried.keys() & results.keys():
                raise InputError(
                    f"--with {listed(sorted(shared))} has the name of a result; rename the column"
                )
            yield rows.carried | results

    write_batches(batches(), output)
    for notice in file.notices:
        log.info(notice)
    if explain and (label := _explained_class(model)) is not None:
        log.info(f"A contribution above 0 speaks for {quoted(model.classes[label])}.")
    if tally.labelled:
        log.info(tally.sentence())


class _Tally:
    """How the predictions do on the rows that come with their target."""

    def __init__(self, model: Model) -> None:
        self._model, self.labelled = model, 0
        self._right, self._squares, self._sizes = 0, 0.0, 0.0

    def add(self, rows: NewRows, predicted: np.ndarray) -> None:
        data = rows.dataset(self._model.classes)
        self.labelled += int((data.labels >= 0).sum())
        self._right += int((predicted == data.labels).sum())
        if data.targets is not None:
            self._squares += float(np.nansum((predicted - data.targets) ** 2))
            self._sizes += float(np.nansum(np.abs(predicted - data.targets)))

    def sentence(self) -> str:
        count, right = self.labelled, self._right
        if len(self._model.classes):
            return f"{right:,} of the {count:,} labelled rows are right ({right / count:.1%})."
        rmse, mae = amount((self._squares / count) ** 0.5), amount(self._sizes / count)
        return f"On the {count:,} rows with a target, the RMSE is {rmse} and the MAE {mae}."


def _explained_class(model: Model) -> int | None:
    """Of two classes it is the same in every row, so that a contribution's sign means one thing."""
    if len(model.classes) != 2:
        return None
    return 1 if model.positive is None else model.positive


def _contributions(model: Model, values: Floats, chosen: Rows) -> Batch:
    names = ["base_score", *(f"contribution_{column.name}" for column in model.schema.features)]
    names += ["clipping"] * (model.ensemble.output_range is not None)
    label = _explained_class(model)
    found = contributions(model.ensemble, values)
    parts = found[np.arange(len(values)), :, chosen] if label is None else found[:, :, label]
    return dict(zip(names, parts.T, strict=True))
