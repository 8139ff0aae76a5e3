"""From a comparison's trials to one line for each table and method."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ateam_launch.comparison.records import ComparisonFolder, Experiment, Trial

Line = dict[str, Any]

_MEANS = (
    *("accuracy", "balanced_accuracy", "auc", "kept", "nodes", "kappa", "tree_accuracy"),
    *("fit_seconds", "size", "log_loss", "rmse", "mae", "r2"),
)


def grouped_trials(folder: ComparisonFolder) -> dict[tuple[str, str, int | None], list[Trial]]:
    """By table, method and stacking folds, in the order that was asked for."""
    experiment = folder.experiment()
    groups: dict[tuple[str, str, int | None], list[Trial]] = {}
    datasets, methods = experiment.datasets, experiment.methods
    trials = [t for t in folder.trials().values() if t.dataset in datasets and t.method in methods]
    trials.sort(
        key=lambda t: (datasets.index(t.dataset), methods.index(t.method), t.folds or 0, t.split)
    )
    for trial in trials:
        groups.setdefault((trial.dataset, trial.method, trial.folds), []).append(trial)
    return groups


def standings(folder: ComparisonFolder) -> list[Line]:
    """Means over the splits. `p_value` is against the table's first method that did not fail."""
    experiment, lines, firsts = folder.experiment(), [], dict[str, pd.DataFrame]()
    labels, merits = [], []
    loss = "mae" if experiment.metric == "mae" else "rmse"
    for (dataset, method, folds), trials in grouped_trials(folder).items():
        line: Line = {"dataset": dataset, "method": method, "folds": folds, "splits": len(trials)}
        error = next((trial.error for trial in trials if trial.error), None)
        measured = {} if error else {t.split: vars(t.measures) for t in trials}
        frame = pd.DataFrame.from_dict(measured, "index", columns=_MEANS).astype(float)
        labels.append(_label(trials[0], experiment))
        spreads = {f"{name}_sd": frame[name].std() for name in ("accuracy", "rmse")}
        line |= dict(frame.mean()) | spreads | {"p_value": np.nan}
        frame["merit"] = frame["accuracy"].fillna(-frame[loss])
        merits.append(float(f"{frame['merit'].mean():.12g}"))
        if not error:
            first = firsts.setdefault(dataset, frame)
            if first is not frame:
                gains = (frame["merit"] - first["merit"]).dropna().to_numpy()
                line["p_value"] = corrected_p_value(gains, experiment.splits)
        lines.append(line | {"error": error, "later_rows": dataset in experiment.timed})
    if not lines:
        return []
    table = pd.DataFrame(lines).assign(label=labels)
    ranks = pd.Series(merits).groupby(table["dataset"])
    table["rank"] = ranks.rank(ascending=False, na_option="bottom")
    table["mean_rank"] = table.groupby("label")["rank"].transform("mean")
    ranked = table[["label", "rank", "mean_rank"]].to_dict("records")
    return [
        {name: None if pd.isna(value) else value for name, value in (line | more).items()}
        for line, more in zip(lines, ranked, strict=True)
    ]


def _label(trial: Trial, experiment: Experiment) -> str:
    name = trial.stands_for or trial.method
    return f"{name}, {trial.folds} folds" if trial.folds and len(experiment.folds) > 1 else name


def corrected_p_value(gains: np.ndarray, splits: int) -> float:
    """Nadeau and Bengio's paired t-test, two-sided, which allows for shared training rows."""
    if len(gains) < 2:
        return np.nan
    error = np.sqrt(gains.var(ddof=1) * (1 / len(gains) + 1 / (splits - 1)))
    if error == 0:
        return float(gains.mean() == 0)
    return float(2 * stats.t.sf(abs(gains.mean()) / error, len(gains) - 1))
