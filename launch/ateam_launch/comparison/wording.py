"""A comparison's standings as tables and notes, for the terminal and for the page."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from ateam.text import listed, printable, table_lines, without_empty_columns
from ateam_launch.comparison.standings import Line

_SHOWN = {
    "accuracy": ("accuracy", ".1%"),
    "accuracy_sd": ("sd", ".1%"),
    "balanced_accuracy": ("balanced", ".1%"),
    "auc": ("AUC", ".3f"),
    "log_loss": ("log loss", ".3f"),
    "rmse": ("RMSE", ",.5g"),
    "rmse_sd": ("sd", ",.3g"),
    "mae": ("MAE", ",.5g"),
    "r2": ("R²", ".3f"),
    "size": ("size", ",.0f"),
    "kept": ("kept", ".1%"),
    "kappa": ("kappa", ".2f"),
    "tree_accuracy": ("trees", ".1%"),
    "fit_seconds": ("fit s", ".3f"),
    "p_value": ("p", ".3f"),
}


def tables(lines: list[Line]) -> Iterator[list[list[str]]]:
    """Cells for people to read: a table for each data set, then the means over them."""
    datasets = dict.fromkeys(line["dataset"] for line in lines)
    for dataset in datasets:
        rows = [[dataset, *(title for title, _ in _SHOWN.values())]]
        for line in (own_lines := [line for line in lines if line["dataset"] == dataset]):
            figures = ((name, line[name]) for name in _SHOWN)
            rows.append([line["label"], *_cells(figures, bool(line["error"]), own_lines)])
        yield without_empty_columns(rows)
    if len(datasets) > 1:
        rows = [[f"mean of {len(datasets)} tables", "accuracy", "R²", "kept", "rank"]]
        for name, own in pd.DataFrame(lines).groupby("label", sort=False):
            means = own[["accuracy", "r2", "kept"]].astype(float).mean()
            cells = _cells(means.items(), own["error"].notna().any(), lines)
            rows.append([name, *cells, f"{own['rank'].mean():.2f}"])
        yield without_empty_columns(rows)


def _cells(figures: Iterable[tuple[Any, Any]], failed: bool, lines: list[Line]) -> list[str]:
    """A line's figures, or the word failed in the first column that the `lines` fill."""
    shown = {
        name: "" if failed or pd.isna(x) else format(x, _SHOWN[name][1]) for name, x in figures
    }
    if failed:
        filled = (name for name in shown if any(line[name] is not None for line in lines))
        shown[next(filled, "accuracy")] = "failed"
    return list(shown.values())


def notes(lines: list[Line]) -> Iterator[str]:
    yield "size: the numbers that prediction needs. kept: the share of the training rows."
    if timed := dict.fromkeys(line["dataset"] for line in lines if line["later_rows"]):
        yield f"On {listed(timed)}, each split tests a span of time after all its training rows."
    if any(line["kappa"] is not None for line in lines):
        yield "kappa: the trees' agreement. trees: their mean accuracy alone."
    yield "p: corrected paired t-test against the first method. Above 0.05 is within the noise."
    for line in lines:
        if line["error"]:
            yield printable(f"{line['label']} failed on {line['dataset']}: {line['error']}")


def standings_text(lines: list[Line]) -> str:
    blocks = [*map(table_lines, tables(lines)), list(notes(lines))]
    return "\n\n".join("\n".join(block) for block in blocks)
