"""Handing a node's rows to its children."""

from typing import Any

import numpy as np

from ateam.compiled.bits import lowest_bit, narrow, signed, unsigned
from ateam.compiled.jit import step
from ateam.published.trees.arrays import LEAF, Presorted, Workspace


@step
def push_task(work: Workspace, action: int, node: int, start: int, end: int, free_row: int) -> Any:
    """Add a task on rows[start:end], with no rows shared through gaps."""
    state = work.state[0]
    task = work.tasks[state.tasks]
    state.tasks += 1
    task.action, task.node, task.start, task.end, task.free_row = action, node, start, end, free_row
    task.gap_start = task.gap_end = 0
    return task


@step
def copy_node(work: Workspace, source: int, target: int) -> None:
    """Copy a node, which then shares its children with the original."""
    work.nodes[target] = work.nodes[source]
    for label in range(work.counts.shape[1]):
        work.counts[target, label] = work.counts[source, label]


@step
def copy_rows(work: Workspace, start: int, end: int, share: float, target: int) -> int:
    """Copy rows to `target`, at a share of their weight, and return where the copy ends."""
    for i in range(start, end):
        work.rows[target] = work.rows[i]
        work.weights[target] = work.weights[i] * share
        target += 1
    return target


@step
def hand_down(
    table: Presorted, work: Workspace, action: int, index: int, start: int, end: int, free_row: int
) -> float:
    """Give a split node new children, and each child a task on its rows.

    A child starts as a copy of the old child on its branch, if there was one. Returns the
    pessimistic errors of the old children that got no row.
    """
    node, state = work.nodes[index], work.state[0]
    gap_start = _sort_by_branch(table, work, node, start, end)
    known = 0.0
    if gap_start < end:
        for i in range(start, gap_start):
            known += work.weights[i]
    old, old_end = signed(node.first), node.first + node.children
    node.first, node.children = state.nodes, 0
    idle = 0.0
    for word in range((table.arity[node.column] >> 6) + 1):
        present = work.present[word]
        work.present[word] = 0
        while present:
            code = 64 * word + lowest_bit(present)
            present &= present - 1
            while old < old_end and work.nodes[old].code < code:
                idle += work.nodes[old].estimate
                old += 1
            child = state.nodes
            state.nodes += 1
            node.children += 1
            if old < old_end and work.nodes[old].code == code:
                copy_node(work, old, child)
                old += 1
            else:
                start_leaf(work, child, code)
            task = push_task(work, action, child, start, signed(work.ends[code]), free_row)
            if gap_start < end:
                task.gap_start, task.gap_end, task.share = gap_start, end, 0.0
                for i in range(task.start, task.end):
                    task.share += work.weights[i]
                task.share /= known
            start = task.end
            work.ends[code] = 0
    for rest in range(old, old_end):
        idle += work.nodes[rest].estimate
    return idle


@step
def start_leaf(work: Workspace, index: int, code: int) -> None:
    """Make a node an empty leaf."""
    node = work.nodes[index]
    node.column, node.first, node.children, node.code, node.threshold = LEAF, 0, 0, code, np.nan
    for label in range(work.counts.shape[1]):
        work.counts[index, label] = 0.0


@step
def _sort_by_branch(table: Presorted, work: Workspace, node: Any, start: int, end: int) -> int:
    """Order the rows by branch, gaps last. Fill `present` and `ends`, and return the first gap."""
    rows, weights = work.rows[start:end], work.weights[start:end]
    column, threshold = narrow(node.column), node.threshold
    nominal = table.arity[column] > 0
    gap = len(work.ends) - 1
    for i in range(len(rows)):
        value = table.values[narrow(rows[i]), column]
        branch = signed(value) if nominal else signed(value > threshold)
        branch = gap if np.isnan(value) else branch
        work.branches[i], work.spare_rows[i], work.spare_weights[i] = branch, rows[i], weights[i]
        work.ends[unsigned(branch)] += 1
    if nominal:
        for i in range(len(rows)):
            if work.branches[i] != gap:
                work.present[work.branches[i] >> 6] |= 1 << (work.branches[i] & 63)
    else:
        work.present[0] = (work.ends[0] > 0) + 2 * (work.ends[1] > 0)
    at = start
    for word in range((table.arity[column] >> 6) + 1):
        present = work.present[word]
        while present:
            code = 64 * word + lowest_bit(present)
            present &= present - 1
            at, work.ends[code] = at + work.ends[code], at
    work.ends[gap] = at
    for i in range(len(rows)):
        taken = narrow(work.branches[i])
        target = narrow(work.ends[taken])
        work.ends[taken] += 1
        work.rows[target], work.weights[target] = work.spare_rows[i], work.spare_weights[i]
    work.ends[gap] = 0
    return at
