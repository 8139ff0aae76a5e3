"""All that fixes a run's result, apart from the table. It is plain data, kept in the run folder."""

import math
import re
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any

from ateam.checks import choice, flag, number, whole
from ateam.errors import InputError
from ateam.protocol.jobs import STRATEGIES

TASKS = ("ensemble", "reduce")
METRICS = ("accuracy", "balanced", "rmse", "mae")
NUMERIC_METRICS = METRICS[2:]
COMBINERS = ("majority", "weighted", "learned")
CLUSTERINGS = ("kernel", "similarity")
SCORED_ON = ("training", "omitted")
SELECTOR_NAMES = ("cnn", "snn", "ib2", "enn", "drop3", "drop4")
VOTERS = ("best", "population")
_DEFAULT_MODEL_ONLY = ("rising", "falling", "plain", "max_columns")
_ENDLESS_EFFORT = 10.0  # with which an endless search climbs its ladder of sizes

# The stacking paper's settings. It leaves the size of a job open. Its minute of patience is
# counted in evaluations, so that a seed still fixes the result.
_PAPER: dict[str, Any] = {
    "population": 40,
    "iterations": 100,
    "patience": 10_000,
    "strategy": "rm-rw",
    "combine": "majority",
    "clustering": "similarity",
    "folds": 10,
    "voters": "best",
}
PRESETS: dict[str, dict[str, Any]] = {
    "default": _PAPER
    | {
        "folds": 4,
        "population": 1,  # The default model's plan has its own.
        "iterations": None,
        "patience": None,
        "strategy": "elitist",
        "combine": "learned",
        "clustering": "kernel",
    },
    "abdrkfste": _PAPER | {"clustering": "kernel"},
    "abdrste": _PAPER,
    "abis": _PAPER | {"folds": 1},
    "abdre-rr": _PAPER | {"folds": 1, "voters": "population", "strategy": "rm-rr"},
    "abdre-rw": _PAPER | {"folds": 1, "voters": "population"},
}

# Each setting's check, and that check's arguments.
_CHECKS: dict[str, tuple[Any, ...]] = {
    "task": (choice, *TASKS),
    "preset": (choice, *PRESETS),
    "metric": (choice, *METRICS),
    "combine": (choice, *COMBINERS),
    "clustering": (choice, *CLUSTERINGS),
    "strategy": (choice, *STRATEGIES),
    "score_on": (choice, *SCORED_ON),
    "voters": (choice, *VOTERS),
    "prune": (flag,),
    "plain": (flag,),
    "endless": (flag,),
    "max_columns": (whole, 1, 10**9),
    "seed": (whole, 0, 2**63 - 1),
    "folds": (whole, 1, 100),
    "width": (whole, 1, 4096),
    "population": (whole, 1, 1000),
    "iterations": (whole, 0, 1_000_000),
    "patience": (whole, 1, 10**12),
    "effort": (number, 0, 10_000),
    "within": (number, 0, 100),
    "delta": (number, 1e-9, 1e9),
    "kernel_width": (number, 1e-6, 1e6),
    "fuzziness": (number, 1.001, 100),
}


@dataclass(frozen=True)
class Settings:
    """None leaves a setting to the preset. Bad values are refused on construction."""

    task: str = "ensemble"
    keep: int | float | str = "auto"  # a count, a share or "auto"
    seed: int = 0
    metric: str | None = None  # None leaves it to the target's kind
    effort: float = 1.0  # multiplies the search's budget and its patience
    endless: bool = False  # The effort "max": search on for as long as that gains.
    width: int | None = None  # jobs in flight per team
    learner: Any = "c45"  # of `reduce`: a name or a recipe, from `learners.recipe_of`
    within: float | None = None  # of `reduce`, in place of `keep`: points below all rows
    size: int | str = "auto"  # of the default model: the most numbers, or bytes as "2KB"
    positive: str | None = None  # the label of the positive class
    rising: tuple[str, ...] = ()  # columns with which the prediction may only rise
    falling: tuple[str, ...] = ()
    plain: bool = False  # only steps on single columns
    max_columns: int | None = None
    preset: str = "default"
    folds: int | None = None
    combine: str | None = None
    prune: bool = False  # Keep only the trees that forward search chooses.
    voters: str | None = None  # a team's best individual, or its whole population
    score_on: str = "training"  # a team's training rows, or its omitted fold
    population: int | None = None
    strategy: str | None = None
    iterations: int | None = None  # jobs per individual, per epoch
    patience: int | None = None  # evaluations without a better best that end a team's epoch
    clustering: str | None = None
    delta: float = 1.0
    kernel_width: float = 1.0  # as a multiple of the median squared distance
    fuzziness: float = 1.1

    def __post_init__(self) -> None:
        if isinstance(self.effort, str) and self.effort == "max":
            object.__setattr__(self, "effort", _ENDLESS_EFFORT)
            object.__setattr__(self, "endless", True)
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if name in _CHECKS and not (value is None and field.default is None):
                check, *arguments = _CHECKS[name]
                object.__setattr__(self, name, check(name, value, *arguments))
        object.__setattr__(self, "keep", _checked_keep(self.keep))
        if not (isinstance(self.size, str) and self.size == "auto"):
            if not isinstance(self.size, str):
                object.__setattr__(self, "size", whole("size", self.size, 1, 10**9))
            elif self.flash is None:
                raise InputError(
                    f"size is {self.size!r}; give numbers (500), bytes (600B, 2KB) or auto"
                )
            if not self.sparse:
                raise InputError(
                    "size bounds only the default preset with its learned vote; "
                    "leave out size, or preset and combine"
                )
        asked = {name: getattr(self, name) or None for name in _DEFAULT_MODEL_ONLY}
        self.require_default_model({'the effort "max"': self.endless or None} | asked)

    def require_default_model(self, options: dict[str, Any]) -> None:
        """Refuse any of these options that is not None, unless the default model is made."""
        for name, value in options.items():
            if value is not None and not (self.preset == "default" and self.task == "ensemble"):
                raise InputError(f"{name} is only for the default model of launch; leave it out")

    @property
    def flash(self) -> int | None:
        """The size in bytes, if it is given so. A KB is 1,024 bytes."""
        found = re.fullmatch(r"(\d{1,7}(?:\.\d{1,4})?) ?(K?)B", str(self.size), re.IGNORECASE)
        return found and int(float(found[1]) * (1024 if found[2] else 1))

    @property
    def sparse(self) -> bool:
        """Whether these settings make the default ensemble."""
        return self.preset == "default" and self.combine in (None, "learned")

    def resolved(self) -> "Settings":
        """These settings, with the preset's in place of each None."""
        preset = PRESETS[self.preset].items()
        return replace(self, **{name: v for name, v in preset if getattr(self, name) is None})

    def for_target(self, numeric: bool) -> "Settings":
        """These settings with a metric. Those that are for the other kind of target are refused."""
        metric = self.metric or ("rmse" if numeric else "accuracy")
        if (metric in NUMERIC_METRICS) != numeric:
            kind, fitting = (
                ("numeric", "rmse or mae") if numeric else ("classes", "accuracy or balanced")
            )
            raise InputError(f"metric is {metric!r}, but the target is {kind}; choose {fitting}")
        if numeric and self.task == "ensemble" and self.preset != "default":
            raise InputError(
                "the papers' methods are for classes, and the target is numeric; leave out preset"
            )
        return replace(self, metric=metric)

    def rows_to_keep(self, n_rows: int, n_classes: int) -> int:
        """`keep` as a count of a table's rows."""
        if isinstance(self.keep, str):
            return _auto_keep(n_rows, n_classes)
        count = self.keep if isinstance(self.keep, int) else math.floor(self.keep * n_rows + 1e-9)
        if count < n_classes:
            raise InputError(
                f"keep asks for {count} rows, but each of the {n_classes} classes needs one; "
                f"keep at least {n_classes}"
            )
        if count > n_rows and self.task == "reduce":
            raise InputError(
                f"keep asks for {count:,} rows, but there are only {n_rows:,} to choose from; "
                "keep fewer, or hold fewer out"
            )
        return min(count, n_rows)


def parse_keep(text: str) -> int | float | str:
    """`keep` from the command line: 500, 5%, 0.05 or auto."""
    try:
        if text.endswith("%"):
            return _checked_keep(float(text[:-1]) / 100)
        return _checked_keep(
            text if text == "auto" else int(text) if text.isdigit() else float(text)
        )
    except ValueError as error:
        raise InputError(f"keep is {text!r}; give a count (500), a share (5%) or auto") from error


def _checked_keep(keep: Any) -> int | float | str:
    if isinstance(keep, str) and keep == "auto":
        return keep
    if isinstance(keep, Integral) and not isinstance(keep, bool) and int(keep) > 0:
        return int(keep)
    if isinstance(keep, Real) and not isinstance(keep, Integral) and 0 < float(keep) <= 1:
        return float(keep)
    raise InputError(f"keep is {keep!r}; give a count, a share above 0 and up to 1, or 'auto'")


def _auto_keep(n_rows: int, n_classes: int) -> int:
    """A quarter of a small table, and 8 √n of a large one. Tiny tables keep up to 3 per class."""
    return max(min(n_rows // 4, round(8 * math.sqrt(n_rows))), min(n_rows, 3 * n_classes))
