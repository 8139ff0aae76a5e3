"""The scores and curves that a run folder keeps."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Score:
    """One model on held-out rows. It has the measures for its kind of target, and no others."""

    # "kept" for the run's own result. Baselines are "random", "all", "teacher" and "majority", or
    # for a numeric target "linear" and "mean" in place of the last.
    kind: str
    name: str
    rows: int  # that it was fitted on; 0 if that is not known
    scored_rows: int  # fewer than were held out, if all would take long
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    auc: float | None = None  # None, like the log loss, if the model gives no probabilities
    log_loss: float | None = None
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None  # None too if all held-out targets are equal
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
    auc_noise: float | None = None  # of the run's own AUC, with two classes
    # Of a teacher: the share of rows on which its copy gives its class, or the copy's R² for it.
    agreement: float | None = None

    def figure(self, measure: str) -> float | None:
        """The value of a metric, or of any other measure by the name of its field."""
        return getattr(self, "balanced_accuracy" if measure == "balanced" else measure)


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
class ThresholdScore:
    """What comes of flagging the held-out rows whose probability of a class is above a value."""

    label: str
    threshold: float
    flagged: float  # as a share of all rows
    precision: float | None  # None if no row is flagged
    recall: float


@dataclass(frozen=True)
class Curve:
    name: str
    x: list[float]
    y: list[float]


@dataclass(frozen=True)
class Curves:
    """Of the run's own probabilities on held-out rows: for one of two classes, or for several."""

    roc: list[Curve]  # true alarms against false ones, as shares of their classes
    precision: list[Curve]  # against recall
    calibration: list[Curve]  # the observed share against the mean probability, in bins
