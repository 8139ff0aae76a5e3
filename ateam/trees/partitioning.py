"""Handing a node's rows to its children."""

from typing import Any

import numpy as np

from ateam.bits import lowest_bit, narrow, signed, unsigned
from ateam.jit import step
from ateam.trees.layout import LEAF, Presorted, Workspace


@step
def push_task(space: Workspace, action: int, node: int, start: int, end: int, free_row: int) -> Any:
    """Add a task on rows[start:end], with no rows shared through gaps."""
    state = space.state[0]
    task = space.tasks[state.tasks]
    state.tasks += 1
    task.action, task.node, task.start, task.end, task.free_row = action, node, start, end, free_row
    task.gap_start = task.gap_end = 0
    return task


@step
def copy_node(space: Workspace, source: int, target: int) -> None:
    """Copy a node, which then shares its children with the original."""
    space.nodes[target] = space.nodes[source]
    for label in range(space.counts.shape[1]):
        space.counts[target, label] = space.counts[source, label]


@step
def copy_rows(space: Workspace, start: int, end: int, share: float, target: int) -> int:
    """Copy rows to `target`, at a share of their weight, and return where the copy ends."""
    for i in range(start, end):
        space.rows[target] = space.rows[i]
        space.weights[target] = space.weights[i] * share
        target += 1
    return target


@step
def hand_down(
    table: Presorted, space: Workspace, action: int, index: int, start: int, end: int, free_row: int
) -> float:
    """Give a split node new children, and each child a task on its rows.

    A child starts as a copy of the old child on its branch, if there was one. Returns the
    pessimistic errors of the old children that got no row.
    """
    node, state = space.nodes[index], space.state[0]
    gap_start = _sort_by_branch(table, space, node, start, end)
    known = 0.0
    if gap_start < end:
        for i in range(start, gap_start):
            known += space.weights[i]
    old, old_end = signed(node.first), node.first + node.children
    node.first, node.children = state.nodes, 0
    idle = 0.0
    for word in range((table.arity[node.column] >> 6) + 1):
        present = space.present[word]
        space.present[word] = 0
        while present:
            code = 64 * word + lowest_bit(present)
            present &= present - 1
            while old < old_end and space.nodes[old].code < code:
                idle += space.nodes[old].estimate
                old += 1
            child = state.nodes
            state.nodes += 1
            node.children += 1
            if old < old_end and space.nodes[old].code == code:
                copy_node(space, old, child)
                old += 1
            else:
                start_leaf(space, child, code)
            task = push_task(space, action, child, start, signed(space.ends[code]), free_row)
            if gap_start < end:
                task.gap_start, task.gap_end, task.share = gap_start, end, 0.0
                for i in range(task.start, task.end):
                    task.share += space.weights[i]
                task.share /= known
            start = task.end
            space.ends[code] = 0
    for rest in range(old, old_end):
        idle += space.nodes[rest].estimate
    return idle


@step
def start_leaf(space: Workspace, index: int, code: int) -> None:
    """Make a node an empty leaf."""
    node = space.nodes[index]
    node.column, node.first, node.children, node.code, node.threshold = LEAF, 0, 0, code, np.nan
    for label in range(space.counts.shape[1]):
        space.counts[index, label] = 0.0


@step
def _sort_by_branch(table: Presorted, space: Workspace, node: Any, start: int, end: int) -> int:
    """Order the rows by branch, gaps last. Fill `present` and `ends`, and return the first gap."""
    rows, weights = space.rows[start:end], space.weights[start:end]
    column, threshold = narrow(node.column), node.threshold
    nominal = table.arity[column] > 0
    gap = len(space.ends) - 1
    for i in range(len(rows)):
        value = table.values[narrow(rows[i]), column]
        branch = signed(value) if nominal else signed(value > threshold)
        branch = gap if np.isnan(value) else branch
        space.branches[i], space.spare_rows[i], space.spare_weights[i] = branch, rows[i], weights[i]
        space.ends[unsigned(branch)] += 1
    if nominal:
        for i in range(len(rows)):
            if space.branches[i] != gap:
                space.present[space.branches[i] >> 6] |= 1 << (space.branches[i] & 63)
    else:
        space.present[0] = (space.ends[0] > 0) + 2 * (space.ends[1] > 0)
    at = start
    for word in range((table.arity[column] >> 6) + 1):
        present = space.present[word]
        while present:
            code = 64 * word + lowest_bit(present)
            present &= present - 1
            at, space.ends[code] = at + space.ends[code], at
    space.ends[gap] = at
    for i in range(len(rows)):
        taken = narrow(space.branches[i])
        target = narrow(space.ends[taken])
        space.ends[taken] += 1
        space.rows[target], space.weights[target] = space.spare_rows[i], space.spare_weights[i]
    space.ends[gap] = 0
    return at
