"""What is done to one part of a table, here or on a Dask worker. Only results leave it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ateam.dataset import Dataset, Floats, Ints, Rows
from ateam.sampling import stratified_sample
from ateam.tables.new_rows import read_new_rows
from ateam.tables.parts import Part, take_rows
from ateam.tables.read import notices
from ateam.tables.schema import Schema
from ateam_launch.coordinator.search import WORTH_AGENTS, Deployment, search
from ateam_launch.plans import Training, make_plan
from ateam_launch.runs.holdout import read_split, repeats
from ateam_launch.runs.inputs import digest
from ateam_launch.runs.request import Request
from ateam_launch.runs.run import Effort
from ateam_launch.scoring.answers import Answers, Entrant, answer_all

_TYPICAL_ROWS = 32_000  # over all parts
_EFFORT = 0.25  # The union's search does the rest.


class Reduced(NamedTuple):
    """A part's prototypes: the rows that its search chose, and a sample of typical ones."""

    prototypes: Part
    counts: Floats  # how many of the part's training rows each prototype stands for
    weights: Floats  # the weight of those rows
    held_out: np.ndarray  # bits, packed, for the file's rows
    test_rows: int
    duplicates: int
    digest: str
    notices: tuple[str, ...]
    effort: Effort


def reduce_part(request: Request, number: int, deployment: Deployment) -> Reduced:
    name, settings = request.data[number], request.settings
    rng = np.random.default_rng([settings.seed, number])
    split = read_split(request, name, rng, part=True)
    table, labels, given = split.table, split.training.data.labels, split.training.weights
    size, sizes = len(labels), np.bincount(labels)
    # One more than a share, so that rounding cannot leave the union short of it.
    keep = settings.keep if isinstance(settings.keep, int) else settings.rows_to_keep(size, 0) + 1
    keep = min(size, max(keep, int(np.count_nonzero(sizes))))
    chosen, effort = _choose(request, split.training, keep, deployment, rng)
    typical = stratified_sample(labels, min(size // 4, _TYPICAL_ROWS // len(request.data)), rng)
    rows = np.union1d(chosen, typical)
    counts = _stand_for(rows, typical, labels, np.ones(size))
    held_out = np.zeros(table.source_rows.max(), bool)
    held_out[table.source_rows - 1] = True
    held_out[table.source_rows[split.rows] - 1] = False
    common = notices(table.schema, table.classes, 0)  # The union says these for all.
    return Reduced(
        prototypes=take_rows(table, split.rows[rows]),
        counts=counts,
        weights=counts if given is None else _stand_for(rows, typical, labels, given),
        held_out=np.packbits(held_out),
        test_rows=len(split.test.labels),
        duplicates=int(repeats(split.test.values, split.training.data.values).sum()),
        digest=digest(name),
        notices=tuple(line for line in table.notices if line not in common),
        effort=effort,
    )


def _stand_for(rows: Rows, typical: Rows, labels: Ints, weights: Floats) -> Floats:
    """Each of `rows` has its own weight, and the typical ones share the rest of their class's."""
    whole, taken, sharing = (
        np.bincount(labels[some], weights[some], minlength=labels.max() + 1)
        for some in (slice(None), rows, typical)
    )
    rest = np.divide(whole - taken, sharing, out=np.zeros(len(whole)), where=sharing > 0)
    return weights[rows] * (1 + np.isin(rows, typical) * rest[labels[rows]])


def _choose(
    request: Request,
    training: Training,
    keep: int,
    deployment: Deployment,
    rng: np.random.Generator,
) -> tuple[Rows, Effort]:
    labels, settings = training.data.labels, request.settings
    if keep == len(labels) or labels.min() == labels.max():
        return stratified_sample(labels, keep, rng), Effort()
    settings = replace(settings, keep=keep, effort=settings.effort * _EFFORT)
    plan = make_plan(training, settings, request.allow)
    outcome = search(
        plan, deployment if plan.work > WORTH_AGENTS else replace(deployment, agents=0)
    )
    return plan.finish(outcome).rows, Effort().add(outcome)


def score_part(
    request: Request,
    number: int,
    held_out: np.ndarray,
    schema: Schema,
    classes: np.ndarray,
    entrants: list[Entrant],
    total: int,
) -> list[Answers] | None:
    """Each entrant's answers on the part's held-out rows. All parts have `total` of those."""
    found = read_new_rows(request.data[number], schema, labelled=True, **request.layout)
    data = Dataset(found.values, found.labels(classes), schema.arity, len(classes))
    test = data.take(np.flatnonzero(np.unpackbits(held_out)))
    return answer_all(entrants, test, total)
