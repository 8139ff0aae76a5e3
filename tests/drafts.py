"""Small tasks for the default model's fitting."""

import numpy as np

from ateam.compiled.lanes import LANES
from ateam.dataset import Dataset
from ateam.objectives.losses import LOGISTIC, LOSSES, SOFTMAX
from ateam.stack.fitting.assembling import OutputScale
from ateam.stack.fitting.axes import fit_axes, in_blocks
from ateam.stack.fitting.draft import Draft
from ateam.stack.fitting.fitter import Fitter
from ateam.stack.fitting.task import Blocks, Prices, Task


def made_up_task(loss, bound=60, seed=0):
    """A task on three numbers and six categories, with its table, axes and outputs."""
    rng, rows = np.random.default_rng(seed), 12 * LANES
    values = np.column_stack(
        [rng.normal(size=(rows, 3)) * [1, 50, 1e-3], rng.integers(6, size=rows)]
    )
    signal = values[:, 0] - values[:, 1] / 50 + 2 * (values[:, 3] % 2) + (values[:, 2] > 5e-4)
    signal += 0.3 * rng.normal(size=rows)
    values[rng.random(rows) < 0.1, 1] = np.nan
    labels = np.digitize(signal, [0, 2] if loss == SOFTMAX else [1]).astype(np.int32)
    targets = {LOGISTIC: labels[:, None], SOFTMAX: np.eye(3)[labels]}.get(loss, signal[:, None])
    axes = fit_axes(Dataset(values, labels, np.array([0, 0, 0, 6], np.int32), 3))
    weights = rng.uniform(0.5, 1.5, rows)
    baseline = LOSSES[loss].baseline(targets, weights).astype(np.float32)
    weights = weights.astype(np.float32).reshape(-1, LANES)
    blocks = Blocks(axes.place(values), in_blocks(targets), weights, baseline, loss)
    every, inputs = np.arange(12, dtype=np.int32), axes.inputs(np.ones(4), np.zeros(4, np.int32))
    task = Task(blocks, every, every[:2], inputs, Prices(), bound, 5, 8, True, False, 0.1, 200)
    outputs = {LOGISTIC: OutputScale(2), SOFTMAX: OutputScale(3)}.get(
        loss, OutputScale(1, 0, 1, (-99.0, 99.0))
    )
    return task, values, axes, outputs


def fitted_draft(task, seed=0):
    fitter = Fitter(task, np.random.default_rng(seed))
    return fitter.settled(fitter.filled(Draft.constant(task.rows.baseline)))
