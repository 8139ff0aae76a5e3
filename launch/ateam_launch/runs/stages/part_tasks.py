"""What is done to one part of a table, here or on a Dask worker. Only results leave it."""

import logging
import zlib
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ateam.dataset import Floats, Ints, Rows
from ateam.errors import InputError
from ateam.sampling import stratified_sample
from ateam.tables.new_rows import read_new_rows
from ateam.tables.parts import Part, take_rows
from ateam.tables.schema import Schema
from ateam.tables.table import notices
from ateam_launch.coordinator.search import WORTH_AGENTS, Deployment, search
from ateam_launch.plans import Training, make_plan
from ateam_launch.runs.inputs.files import digest
from ateam_launch.runs.inputs.holdout import read_split, repeats
from ateam_launch.runs.records.request import Request
from ateam_launch.runs.stages.run import SearchCost
from ateam_launch.scoring.answers import Answers, Entrant, answer_all

log = logging.getLogger("ateam")

_TYPICAL_ROWS = 32_000  # over all parts
_EFFORT = 0.25  # The union's search does the rest.


class HeldOut(NamedTuple):
    """A part's test rows, which stay in its file."""

    bits: np.ndarray  # packed, for the file's rows
    checksum: int  # of their labels, which tells if the rows are still in their places


class Reduced(NamedTuple):
    """A part's prototypes: the rows that its search chose, and a sample of typical ones."""

    prototypes: Part
    counts: Floats  # how many of the part's training rows each prototype stands for
    weights: Floats  # the weight of those rows
    held_out: HeldOut
    test_rows: int
    duplicates: int
    digest: str
    notices: tuple[str, ...]
    cost: SearchCost


def reduce_part(request: Request, number: int, deployment: Deployment) -> Reduced:
    name, settings = request.data[number], request.settings
    rng = np.random.default_rng([settings.seed, number])
    split, as_read = read_split(request, name, rng, part=True), digest(name)
    table, labels, given = split.table, split.training.data.labels, split.training.weights
    settings.for_target(table.schema.numeric_target)  # A wrong metric is refused at once.
    size, sizes = len(labels), np.bincount(labels)
    # One more than a share, so that rounding cannot leave the union short of it.
    keep = settings.keep if isinstance(settings.keep, int) else settings.rows_to_keep(size, 0) + 1
    keep = min(size, max(keep, int(np.count_nonzero(sizes))))
    chosen, cost = _choose(request, split.training._replace(included=None), keep, deployment, rng)
    if split.training.included is not None:
        chosen = np.union1d(chosen, split.training.included)
    typical = stratified_sample(labels, min(size // 4, _TYPICAL_ROWS // len(request.data)), rng)
    rows = np.union1d(chosen, typical)
    counts = _stand_for(rows, typical, labels, np.ones(size))
    held_out = np.zeros(table.source_rows.max(), bool)
    held_out[table.source_rows[table.held_out] - 1] = True
    common = notices(table.schema, table.classes, 0)  # The union says these for all.
    return Reduced(
        prototypes=take_rows(table, split.rows[rows]),
        counts=counts,
        weights=counts if given is None else _stand_for(rows, typical, labels, given),
        held_out=HeldOut(np.packbits(held_out), _checksum(table.y[table.held_out])),
        test_rows=len(split.test.labels),
        duplicates=int(repeats(split.test.values, split.training.data.values).sum()),
        digest=as_read,
        notices=tuple(line for line in table.notices if line not in common),
        cost=cost,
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
) -> tuple[Rows, SearchCost]:
    labels, settings = training.data.labels, request.settings
    if keep == len(labels) or labels.min() == labels.max():
        return stratified_sample(labels, keep, rng), SearchCost()
    settings = replace(settings, keep=keep, effort=settings.effort * _EFFORT)
    plan = make_plan(training, settings, request.allow)
    outcome = search(
        plan, deployment if plan.work > WORTH_AGENTS else replace(deployment, agents=0)
    )
    return plan.finish(outcome).rows, SearchCost().add(outcome)


def score_part(
    request: Request,
    number: int,
    held_out: HeldOut,
    schema: Schema,
    classes: np.ndarray,
    entrants: list[Entrant],
    total: int,
) -> list[Answers] | None:
    """Each entrant's answers on the part's held-out rows. All parts have `total` of those."""
    name, rows = request.data[number], np.flatnonzero(np.unpackbits(held_out.bits))
    found = None
    with suppress(InputError):
        found = read_new_rows(name, schema, lenient=True, **request.layout)
    labels = None if found is None or found.y is None or len(found) <= rows[-1] else found.y[rows]
    if found is None or labels is None or _checksum(labels) != held_out.checksum:
        log.warning("%s has changed since it was read, so the kept rows cannot be scored.", name)
        return None
    return answer_all(entrants, found.dataset(classes).take(rows), total)


def _checksum(labels: np.ndarray) -> int:
    return zlib.crc32(pd.util.hash_array(labels).tobytes())
