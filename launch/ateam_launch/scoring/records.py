"""The scores and curves that a run folder keeps. Fields with a default came with format 2."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Score:
    """One model on held-out rows."""

    kind: str  # "kept" for the run's own result; the baselines are "random", "all" and "majority"
    name: str
    rows: int  # that it was fitted on
    scored_rows: int  # fewer than were held out, if all would take long
    accuracy: float
    balanced_accuracy: float
    auc: float | None = None  # None, like the log loss, if the model gives no probabilities
    log_loss: float | None = None
    size: int | None = None
    learner: str = ""  # of a reduction: the title of the learner that was fitted on the rows
    draws: int = 1  # of a random baseline, whose figures are their means
    # By how much the run's own result beats this baseline in the run's metric, on the same rows.
    lead: float | None = None
    # Half the width of a 95% interval: of a baseline's `lead`, or of the run's own metric.
    noise: float | None = None
    # Likewise for the log loss: by how much the run's own is lower, and the noise of that.
    loss_lead: float | None = None
    loss_noise: float | None = None


@dataclass(frozen=True)
class ClassScore:
    """How the run's own result does on one class of the held-out rows."""

    label: str
    rows: int
    predicted_rows: int
    precision: float | None  # None if the class is never predicted
    recall: float | None  # None if it has no rows
    auc: float | None


@dataclass(frozen=True)
class Curve:
    name: str
    x: list[float]
    y: list[float]


@dataclass(frozen=True)
class Curves:
    """Of the run's own probabilities on held-out rows: for the rarer of two classes, or several."""

    roc: list[Curve]  # true alarms against false ones, as shares of their classes
    precision: list[Curve]  # against recall
    calibration: list[Curve]  # the observed share against the mean probability, in bins
