"""A model that is turned into a draft and back, against the model itself."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ateam.dataset import Dataset
from ateam.models.files import read_model
from ateam.stack.fitting.assembling import OutputScale, assemble
from ateam.stack.fitting.axes import fit_axes
from ateam.stack.fitting.constraints import is_monotone
from ateam.stack.fitting.disassembling import disassemble
from ateam.stack.fitting.start import Start
from ateam.stack.fitting.task import Prices, Task
from ateam.stack.model.gaps import Fills
from ateam.tables.new_rows import read_new_rows
from sparse_models import random_ensemble, random_rows

ARITY = np.array([0, 3, 0, 0, 5, 0], np.int32)


def model_and_rows(n_classes, seed):
    rng = np.random.default_rng(seed)
    model, values = random_ensemble(ARITY, n_classes, rng), random_rows(ARITY, 400, rng)
    sums = np.flatnonzero(np.bincount(model.terms["feature"]) > 1)
    model.splits["width"][np.isin(model.splits["feature"], sums)] += 0.1  # Sums are ramps.
    model = replace(model, fills=Fills.constant(model.fills.constants))
    return model.with_statistics(values, None, rng), values


def there_and_back(model, values, columns=None, directions=None, **rules):
    """The draft, its task, and its model's outputs, on a table with the given columns."""
    codes = [np.arange(arity + 1 if arity else 0) for arity in model.arity]
    start = Start(model, np.arange(len(codes)), codes, np.arange(model.n_classes))
    columns = np.arange(len(codes)) if columns is None else np.array(columns)
    values, arity = np.ascontiguousarray(values[:, columns]), model.arity[columns]
    axes = fit_axes(Dataset(values, np.zeros(len(values), np.int32), arity, 1))
    fills = model.fills if len(columns) == len(codes) else Fills.constant(model.fills[0][columns])
    axes = axes._replace(fills=fills, bounds=model.bounds[columns])
    inputs = axes.inputs(np.ones(len(arity)), np.array(directions or [0] * len(arity)))
    task = Task(None, None, None, inputs, Prices(), 0, 99, 99, True, False, 0, 0)._replace(**rules)
    outputs = OutputScale(1, 0.7, 0.3, model.output_range) if model.output_range else None
    outputs = outputs or OutputScale(model.n_classes)
    draft = disassemble(start.take_columns(columns), task, axes, outputs)
    return draft, task, assemble(draft, inputs, axes, outputs)[0].outputs(values)


@pytest.mark.parametrize("n_classes", [1, 2, 4])
@pytest.mark.parametrize("seed", range(4))
def test_a_model_predicts_the_same(n_classes, seed):
    model, values = model_and_rows(n_classes, seed)
    found = there_and_back(model, values, shared=seed % 2)[2]
    assert_allclose(found, model.outputs(values), atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_gates_on_gaps_that_the_table_no_longer_has_are_folded_in(seed):
    model, values = model_and_rows(3, seed)
    values = np.nan_to_num(values, nan=0)
    assert_allclose(there_and_back(model, values)[2], model.outputs(values), atol=1e-4)


def test_a_model_of_format_2_predicts_the_same():
    folder = Path(__file__).parents[2] / "stored/format-2"
    stored = read_model(folder / "run")
    model, values = stored.ensemble, read_new_rows(folder / "new.csv", stored.schema).values
    assert_allclose(there_and_back(model, values)[2], model.outputs(values), atol=1e-4)


def test_columns_that_the_model_does_not_read_may_be_dropped():
    model, values = model_and_rows(3, 0)
    wide = model.widened(own := np.array([1, 2, 4, 5, 6, 8]), np.insert(ARITY, [0, 2, 5], 0))
    table = np.insert(values, [0, 2, 5], 1.0, axis=1)
    assert_allclose(there_and_back(wide, table, own)[2], model.outputs(values), atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_dropped_column_is_held_at_its_mean(seed):
    model, values = model_and_rows(2, seed)
    values[:, 2] = 0.3
    model = replace(model, bounds=100 * model.bounds)  # A term that is left alone is not clipped.
    model = model.with_statistics(values, None, np.random.default_rng(0))
    found = there_and_back(model, values, [0, 1, 3, 4, 5])[2]
    assert_allclose(found, model.outputs(values), atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_the_draft_keeps_the_rules(seed):
    model, values = model_and_rows(2, seed)
    rules = {"plain": seed % 2, "most_columns": 4, "deepest": 2}
    draft, task, _ = there_and_back(model, values, None, [1, 0, -1, 0, 0, 1], **rules)
    assert is_monotone(draft, task) and len(draft.splits)
    assert len(draft.columns(task)) <= 4 and draft.depths().max() <= 2
    sums = (draft.term_counts() > 1) & ~draft.sets()
    assert not task.plain or not (sums.any() or draft.splits["slope"].any())
