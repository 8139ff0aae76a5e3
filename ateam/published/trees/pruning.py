"""Pessimistic pruning: keep a subtree, make it a leaf, or raise its largest branch."""

from typing import Any

import numpy as np

from ateam.compiled.bits import narrow, signed
from ateam.compiled.jit import step
from ateam.published.trees.arrays import (
    DECIDE,
    LEAF,
    SETTLE,
    TRY,
    Presorted,
    TreeOptions,
    Workspace,
)
from ateam.published.trees.partitioning import copy_node, copy_rows, push_task
from ateam.published.trees.splitting import TINY

_PRUNING_SLACK = 0.1  # errors that the simpler tree may cost
_COLLAPSE_SLACK = 1e-3


@step
def leaf_errors(work: Workspace, index: int) -> float:
    """The weight outside a node's commonest class."""
    most = 0.0
    for count in work.counts[index]:
        most = max(most, count)
    return max(0.0, work.nodes[index].weight - most)


@step
def leaf_estimate(options: TreeOptions, work: Workspace, index: int) -> float:
    """The upper confidence bound on the errors that a node would make as a leaf."""
    if not options.prune:
        return 0.0
    weight, errors = work.nodes[index].weight, leaf_errors(work, index)
    if errors >= 1:
        return _upper_bound(weight, errors, work.state[0].deviations)
    # The normal approximation fails below one error. There, interpolate from the exact bound.
    clean = weight * (1 - np.exp(np.log(options.confidence) / weight))
    if errors == 0:
        return clean
    at_one = _upper_bound(weight, 1.0, work.state[0].deviations) - 1
    return errors + clean + errors * (at_one - clean)


@step
def _upper_bound(weight: float, errors: float, z: float) -> float:
    if errors + 0.5 >= weight:
        return max(weight, errors)
    seen = errors + 0.5
    spread = z * np.sqrt(seen * (1 - seen / weight) + z * z / 4)
    return (seen + z * z / 2 + spread) * weight / (weight + z * z)


@step
def review(table: Presorted, options: TreeOptions, work: Workspace, task: Any) -> None:
    """Sum up a node whose children are finished, and set its largest branch on trial."""
    state, node = work.state[0], work.nodes[task.node]
    errors, node.estimate = 0.0, 0.0
    for child in range(node.first, node.first + node.children):
        errors += work.nodes[child].errors
        node.estimate += work.nodes[child].estimate
    if task.grown:
        node.errors = errors
        if errors >= leaf_errors(work, task.node) - _COLLAPSE_SLACK:
            _make_leaf(options, work, task)
            return
    if not options.prune:
        return
    task.action = DECIDE  # The task stays on the stack, to go on after the trial.
    state.tasks += 1
    state.tried = np.inf
    largest = _largest_child(work, node)
    if not options.subtree_raising or work.nodes[largest].column == LEAF:
        return
    state.tried = 0.0
    task.gap_start = trial = state.nodes
    state.nodes += 1
    copy_node(work, largest, trial)
    if table.has_gaps:  # New rows change the shares in which the branch's own rows divide.
        push_task(work, TRY, trial, task.start, task.end, task.free_row)
        return
    # Otherwise the branch's own rows stay where they are, and only the others need sending.
    end, code = task.free_row, work.nodes[largest].code
    for i in range(task.start, task.end):
        value = table.values[narrow(work.rows[i]), node.column]
        if (value if np.isnan(node.threshold) else 1.0 * (value > node.threshold)) != code:
            end = copy_rows(work, i, i + 1, 1.0, end)
    push_task(work, TRY, trial, task.free_row, end, end)


@step
def decide(options: TreeOptions, work: Workspace, task: Any) -> None:
    """Take the simplest of leaf, largest branch and subtree that is about as good as the rest."""
    state, node = work.state[0], work.nodes[task.node]
    if state.tried < np.inf:
        state.nodes = task.gap_start  # The nodes of the trial are free again.
    limit = _PRUNING_SLACK + TINY
    if leaf_estimate(options, work, task.node) < min(node.estimate, state.tried) + limit:
        _make_leaf(options, work, task)
    elif state.tried < node.estimate + limit:
        raised = work.nodes[_largest_child(work, node)]
        node.column, node.threshold = raised.column, raised.threshold
        node.first, node.children = raised.first, raised.children
        push_task(work, SETTLE, task.node, task.start, task.end, task.free_row)


@step
def _largest_child(work: Workspace, node: Any) -> int:
    largest = signed(node.first)
    for child in range(node.first, node.first + node.children):
        if work.nodes[child].weight > work.nodes[largest].weight - TINY:
            largest = child
    return largest


@step
def _make_leaf(options: TreeOptions, work: Workspace, task: Any) -> None:
    node = work.nodes[task.node]
    node.column, node.first, node.children, node.threshold = LEAF, 0, 0, np.nan
    node.estimate = leaf_estimate(options, work, task.node)
    work.state[0].nodes = task.free_node
