"""A finished run as data: `summary.json`, and `figures.json`, from which a report is drawn.

Neither needs the user's table. Names and labels in them are the user's text: escape them.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ateam.errors import InputError
from ateam.records import Record, from_json
from ateam.system.atomic import write_whole
from ateam_launch.folder.formats import FORMAT, damaged, read_fields
from ateam_launch.folder.run_folder import RunFolder
from ateam_launch.scoring.records import ClassScore, Curve, Curves, Score, ThresholdScore
from ateam_launch.settings import METRICS, NUMERIC_METRICS


@dataclass(frozen=True)
class SizeScore:
    rows: int
    chosen: float  # the score of so many chosen rows
    random: float
    auc: float | None = None  # of the chosen rows, if the learner gives probabilities
    log_loss: float | None = None


@dataclass(frozen=True)
class SizeCurve:
    """What `--within` tried. Scores are by the run's metric, on validation rows."""

    points: float  # as asked
    learner: str
    validation_rows: int
    all_rows: float  # the score to come near
    reached: bool
    sizes: list[SizeScore]  # rising
    metric: str = "accuracy"
    auc: float | None = None  # of all rows, as in `SizeScore`
    log_loss: float | None = None

    @property
    def enough(self) -> float:
        """The worst score that is near enough."""
        share = self.points / 100
        return self.all_rows + (share * self.all_rows if self.metric in NUMERIC_METRICS else -share)

    @property
    def conclusion(self) -> str:
        unit = "% of the error" if self.metric in NUMERIC_METRICS else " point(s)"
        near = f"within {self.points:g}{unit} of all rows"
        if self.reached:
            return f"These are about the fewest rows that score {near}."
        return f"No size up to {self.sizes[-1].rows:,} rows scored {near}, so all rows are kept."


@dataclass(frozen=True)
class ClassShare:
    """Of the training rows, and of the kept ones."""

    label: str
    before: float
    after: float


@dataclass(frozen=True)
class TimeOrder:
    """The clock whose latest rows were held out."""

    column: str
    cut: str | None  # the first held-out time; None if classes or groups each have their own
    recorded_in_turn: bool = False  # The classes were recorded one after another.
    new_recordings: bool = False  # Then, whether whole recordings were held out.


@dataclass(frozen=True)
class Earlier:
    """The run or model file from which the search started."""

    name: str
    seen_test_rows: int | None  # held-out rows with the features of one of its training rows


@dataclass(frozen=True)
class Summary:
    task: str  # "ensemble" or "reduce"
    method: str  # a preset, or a classical selector
    data: list[str]  # the files' names
    target: str
    ignored: list[str]  # columns
    train_rows: int
    test_rows: int
    duplicate_test_rows: int  # held-out rows with the very features of a training row
    kept_rows: int
    accuracy: float | None  # None with no held-out rows, or for a numeric target
    balanced_accuracy: float | None
    baselines: list[Score]
    trees: int | None  # None if the run made no model
    nodes: int | None
    evaluations: int
    improvements: dict[str, int]  # by the job's kind
    search_seconds: float
    seconds: float  # of the command that wrote this
    stopped: bool  # by the clock or the user, so the seed alone does not fix the result
    seed: int
    settings: dict[str, Any]  # as resolved
    headline: str  # the measure that the verdict goes by: the metric, or "log_loss"
    size: int | None = None  # None if the run made no model
    flash_bytes: int | None = None  # at most, linked for a Cortex-M0; with a size in bytes
    auc: float | None = None
    log_loss: float | None = None
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    interval_coverage: float | None = None  # the share of held-out targets in their 90% interval
    positive: str | None = None  # the label of the positive class
    thresholds: list[ThresholdScore] = field(default_factory=list)  # falling
    results: list[Score] = field(default_factory=list)  # the run's own, one for each judge
    classes: list[ClassScore] = field(default_factory=list)
    within: SizeCurve | None = None
    barely_searched: bool = False  # A reduction's search got almost no evaluations done.
    class_shares: list[ClassShare] = field(default_factory=list)  # of a reduction
    # By label, if a rare class is over-represented among the kept rows: they restore its share.
    class_weights: dict[str, float] | None = None
    time_order: TimeOrder | None = None
    untested_dates: list[str] = field(default_factory=list)  # that the model leans on
    earlier: Earlier | None = None


@dataclass(frozen=True)
class Points:
    x: list[float]
    y: list[float]
    labels: list[int]  # places in `Figures.classes`


@dataclass(frozen=True)
class Projection:
    """Training rows on the first two principal components of their standardised columns."""

    explained: list[float]  # each axis's share of the variance
    sample: Points
    kept: Points  # or a sample of them, if they are very many


@dataclass(frozen=True)
class TreePair:
    """A point of the kappa-error diagram. Trees are numbered from 0."""

    first: int
    second: int
    kappa: float
    error: float  # the mean of the two trees'


@dataclass(frozen=True)
class Effect:
    """The mean prediction, or mean probabilities, when all rows are given each value in turn."""

    column: str
    nominal: bool
    values: list[str]  # the commonest categories, or quantiles
    curves: list[Curve]  # over places in `values`


@dataclass(frozen=True)
class Figures:
    classes: list[str]  # for a numeric target, the ranges of its strata
    counts_before: list[int]  # training rows of each class
    counts_after: list[int]  # kept rows of each class
    confusion: list[list[int]] | None  # [true][predicted], on held-out rows; None with none
    scores: list[Score]  # each own result, then its baselines; empty with no held-out rows
    projection: Projection
    pairs: list[TreePair]  # on held-out rows, else on training rows; empty without two trees
    curves: Curves | None = None
    predictions: Curve | None = None  # some held-out numeric targets, against their predictions
    effects: list[Effect] = field(default_factory=list)


def write_results(run: RunFolder, summary: Summary, figures: Figures) -> None:
    """The summary goes last, so a run that has one has all its files."""
    for path, record, indent in ((run.figures, figures, None), (run.summary, summary, 2)):
        text = json.dumps({"format": FORMAT, **vars(record)}, default=vars, indent=indent)
        write_whole(path, f"{text}\n".encode())


def read_summary(run: RunFolder) -> Summary:
    summary = _read(run, run.summary, Summary)
    sized_by = summary.within.metric if summary.within else "accuracy"
    if summary.headline not in (*METRICS, "log_loss") or sized_by not in METRICS:
        raise damaged(run.summary)
    return summary


def read_figures(run: RunFolder) -> Figures:
    """The figures, with lengths that agree and labels in range."""
    figures = _read(run, run.figures, Figures)
    size, view = len(figures.classes), figures.projection
    per_class: list[list[Any]] = [figures.counts_before, figures.counts_after]
    if figures.confusion is not None:
        per_class += [figures.confusion, *figures.confusion]
    points_agree = all(
        len(points.x) == len(points.y) == len(points.labels)
        and all(0 <= label < size for label in points.labels)
        for points in (view.sample, view.kept)
    )
    curves = [c for own in vars(figures.curves).values() for c in own] if figures.curves else []
    curves += [figures.predictions] if figures.predictions else []
    curves += [curve for effect in figures.effects for curve in effect.curves]
    points_agree &= all(len(c.x) == len(e.values) > 1 for e in figures.effects for c in e.curves)
    points_agree &= all(len(curve.x) == len(curve.y) for curve in curves)
    if not points_agree or len(view.explained) != 2 or any(len(x) != size for x in per_class):
        raise damaged(run.figures)
    return figures


def _read(run: RunFolder, path: Path, kind: type[Record]) -> Record:
    if not path.exists():
        raise InputError(f"{run.path} has no result yet. Wait for it, or use `ateam resume`.")
    return read_record(path, kind)


def read_record(path: Path, kind: type[Record]) -> Record:
    fields = read_fields(path)
    try:
        return from_json(fields, kind)
    except (ValueError, OverflowError, RecursionError) as error:
        raise damaged(path) from error
