"""`ateam predict`"""

import logging
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from ateam.models.files import read_model
from ateam.tables.new_rows import read_new_rows
from ateam.tables.write import check_output_path, write_frame
from ateam_launch.commands._options import PATH, given, layout_options
from ateam_launch.runs.request import LAYOUT_OPTIONS
from ateam_launch.runs.run_folder import refuse_run_file

log = logging.getLogger("ateam")


@click.command()
@click.argument("source", metavar="RUN_OR_MODEL", type=PATH)
@click.argument("data", type=PATH)
@click.option("--output", "-o", metavar="FILE", help="[default: CSV on standard output]")
@click.option("--proba", is_flag=True, help="Add a column for each class's probability.")
@layout_options
def predict(source: Path, data: Path, output: str | None, proba: bool, **options: Any) -> None:
    """Predict the class of each row of DATA, which is read with the training file's types."""
    if output not in (None, "-"):
        check_output_path(output, [data, source])
        refuse_run_file(Path(output))
    model = read_model(source)
    rows = read_new_rows(data, model.schema, **given(options, LAYOUT_OPTIONS))
    shares = model.ensemble.predict_proba(rows.values)
    numbers, labels = shares.argmax(axis=1), rows.labels(model.classes)
    frame = pd.DataFrame({"prediction": model.classes[numbers]})
    if proba:
        frame = frame.join(pd.DataFrame(shares, columns=[f"proba_{c}" for c in model.classes]))
    write_frame(frame, output)
    for notice in rows.notices:
        log.info(notice)
    if known := np.count_nonzero(labels >= 0):
        right = np.count_nonzero(numbers == labels)
        log.info(f"{right:,} of the {known:,} labelled rows are right ({right / known:.1%}).")
