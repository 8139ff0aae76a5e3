"""Pessimistic pruning: keep a subtree, make it a leaf, or raise its largest branch."""

from typing import Any

import numpy as np

from ateam.bits import narrow, signed
from ateam.jit import step
from ateam.trees.layout import DECIDE, LEAF, SETTLE, TRY, Presorted, TreeOptions, Workspace
from ateam.trees.partitioning import copy_node, copy_rows, push_task
from ateam.trees.splitting import TINY

_PRUNING_SLACK = 0.1  # errors that the simpler tree may cost
_COLLAPSE_SLACK = 1e-3


@step
def leaf_errors(space: Workspace, index: int) -> float:
    """The weight outside a node's commonest class."""
    most = 0.0
    for count in space.counts[index]:
        most = max(most, count)
    return max(0.0, space.nodes[index].weight - most)


@step
def leaf_estimate(options: TreeOptions, space: Workspace, index: int) -> float:
    """The upper confidence bound on the errors that a node would make as a leaf."""
    if not options.prune:
        return 0.0
    weight, errors = space.nodes[index].weight, leaf_errors(space, index)
    if errors >= 1:
        return _upper_bound(weight, errors, space.state[0].deviations)
    # The normal approximation fails below one error. There, interpolate from the exact bound.
    clean = weight * (1 - np.exp(np.log(options.confidence) / weight))
    if errors == 0:
        return clean
    at_one = _upper_bound(weight, 1.0, space.state[0].deviations) - 1
    return errors + clean + errors * (at_one - clean)


@step
def _upper_bound(weight: float, errors: float, z: float) -> float:
    if errors + 0.5 >= weight:
        return max(weight, errors)
    seen = errors + 0.5
    spread = z * np.sqrt(seen * (1 - seen / weight) + z * z / 4)
    return (seen + z * z / 2 + spread) * weight / (weight + z * z)


@step
def review(table: Presorted, options: TreeOptions, space: Workspace, task: Any) -> None:
    """Sum up a node whose children are finished, and set its largest branch on trial."""
    state, node = space.state[0], space.nodes[task.node]
    errors, node.estimate = 0.0, 0.0
    for child in range(node.first, node.first + node.children):
        errors += space.nodes[child].errors
        node.estimate += space.nodes[child].estimate
    if task.grown:
        node.errors = errors
        if errors >= leaf_errors(space, task.node) - _COLLAPSE_SLACK:
            _make_leaf(options, space, task)
            return
    if not options.prune:
        return
    task.action = DECIDE  # The task stays on the stack, to go on after the trial.
    state.tasks += 1
    state.tried = np.inf
    largest = _largest_child(space, node)
    if not options.subtree_raising or space.nodes[largest].column == LEAF:
        return
    state.tried = 0.0
    task.gap_start = trial = state.nodes
    state.nodes += 1
    copy_node(space, largest, trial)
    if table.has_gaps:  # New rows change the shares in which the branch's own rows divide.
        push_task(space, TRY, trial, task.start, task.end, task.free_row)
        return
    # Otherwise the branch's own rows stay where they are, and only the others need sending.
    end, code = task.free_row, space.nodes[largest].code
    for i in range(task.start, task.end):
        value = table.values[narrow(space.rows[i]), node.column]
        if (value if np.isnan(node.threshold) else 1.0 * (value > node.threshold)) != code:
            end = copy_rows(space, i, i + 1, 1.0, end)
    push_task(space, TRY, trial, task.free_row, end, end)


@step
def decide(options: TreeOptions, space: Workspace, task: Any) -> None:
    """Take the simplest of leaf, largest branch and subtree that is about as good as the rest."""
    state, node = space.state[0], space.nodes[task.node]
    if state.tried < np.inf:
        state.nodes = task.gap_start  # The nodes of the trial are free again.
    limit = _PRUNING_SLACK + TINY
    if leaf_estimate(options, space, task.node) < min(node.estimate, state.tried) + limit:
        _make_leaf(options, space, task)
    elif state.tried < node.estimate + limit:
        raised = space.nodes[_largest_child(space, node)]
        node.column, node.threshold = raised.column, raised.threshold
        node.first, node.children = raised.first, raised.children
        push_task(space, SETTLE, task.node, task.start, task.end, task.free_row)


@step
def _largest_child(space: Workspace, node: Any) -> int:
    largest = signed(node.first)
    for child in range(node.first, node.first + node.children):
        if space.nodes[child].weight > space.nodes[largest].weight - TINY:
            largest = child
    return largest


@step
def _make_leaf(options: TreeOptions, space: Workspace, task: Any) -> None:
    node = space.nodes[task.node]
    node.column, node.first, node.children, node.threshold = LEAF, 0, 0, np.nan
    node.estimate = leaf_estimate(options, space, task.node)
    space.state[0].nodes = task.free_node
