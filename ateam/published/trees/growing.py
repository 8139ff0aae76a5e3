"""Growing and pruning a tree, in one walk over a stack of tasks."""

from functools import lru_cache
from typing import Any

import numpy as np

from ateam.compiled.bits import narrow, unsigned
from ateam.compiled.jit import kernel, step
from ateam.dataset import Dataset, Floats, Records, Words
from ateam.published.trees import arrays
from ateam.published.trees.arrays import (
    DECIDE,
    GROW,
    LEAF,
    REVIEW,
    TRY,
    Presorted,
    Scan,
    Tree,
    TreeOptions,
    Workspace,
)
from ateam.published.trees.partitioning import copy_rows, hand_down, push_task, start_leaf
from ateam.published.trees.presorting import presort
from ateam.published.trees.pruning import decide, leaf_errors, leaf_estimate, review
from ateam.published.trees.splitting import TINY, prepare_columns, split_node

C45 = TreeOptions()


def grow_tree(
    data: Dataset | Presorted,
    options: TreeOptions = C45,
    weights: Floats | None = None,
    seed: int = 0,
) -> Tree:
    """Fit one tree. Rows of weight 0 are left out, and some row must weigh more.

    Presort a table once to grow many trees on it. The seed matters only with `tried_columns`.
    """
    table = presort(data) if isinstance(data, Dataset) else data
    weights = np.ones(len(table.labels)) if weights is None else np.array(weights, np.float64)
    options = options._replace(min_leaf=float(options.min_leaf))
    room = 1
    while True:
        work = make_workspace(table, options, room, total=weights.sum())
        work.state["random"] = seed
        if grow(table, options, weights, work):
            order = np.empty(work.state["nodes"][0], np.int64)
            order = order[: _renumber(work.nodes, order)]
            return Tree(work.nodes[order], work.counts[order])
        room *= 4


def make_workspace(
    table: Presorted, options: TreeOptions, room: int, total: float = 0, memo: int = 1
) -> Workspace:
    """Space to grow trees on a table, which remembers `memo` splits (a power of 2).

    Gaps make the size of a tree hard to foresee: when `grow` fails, ask for more `room`.
    """
    n_rows, n_columns = table.values.shape
    n_nodes, words = room * (3 * n_rows + 64), -(-n_rows // 64)
    branches = max(2, int(table.arity.max())) + 2
    scan = Scan(
        weighed=arrays.Sides.sized(n_rows, table.n_classes, np.float64),
        counted=arrays.Sides.sized(n_rows, table.n_classes, np.int64),
        bits=np.zeros((n_columns, words), np.int64),
        busy=np.zeros((n_columns, -(-words // 64)), np.int64),
        run=np.empty(n_rows + 1, np.int64),
        labels=np.empty(table.n_classes, np.int32),
        known=np.empty(table.n_classes),
        terms=np.empty(table.n_classes),
        columns=np.empty(n_columns, np.int32),
        averaged=np.empty(n_columns, np.bool_),
        offers=np.empty(n_columns, arrays.OFFER),
        xlogx=_xlogx_table(int(max(n_rows, min(total, 8 * n_rows))).bit_length()),
        memo=np.zeros(memo, arrays.SPLIT),
    )
    state = np.zeros(1, arrays.STATE)
    state["deviations"] = options.deviations
    return Workspace(
        nodes=np.empty(n_nodes, arrays.NODE),
        counts=np.empty((n_nodes, table.n_classes)),
        tasks=np.empty(n_nodes, arrays.TASK),
        rows=np.empty(room * 8 * n_rows, np.int32),
        weights=np.empty(room * 8 * n_rows),
        spare_rows=np.empty(n_rows, np.int32),
        spare_weights=np.empty(n_rows),
        branches=np.empty(n_rows, np.int32),
        present=np.zeros(branches // 64 + 1, np.int64),
        ends=np.zeros(branches, np.int32),
        state=state,
        scan=scan,
    )


@lru_cache(maxsize=4)
def _xlogx_table(bits: int) -> Floats:
    whole = np.arange(1 << bits, dtype=np.float64)
    return whole * np.log2(np.maximum(whole, 1))


@kernel
def grow(table: Presorted, options: TreeOptions, weights: Floats, work: Workspace) -> bool:
    """Leave a tree in the workspace, or return False if there is no room for it.

    Three actions pass rows down: GROW chooses splits, SETTLE refills a subtree that was raised,
    and TRY sums the errors that a branch would make if it were. Two act on the way back up:
    REVIEW starts that trial, and DECIDE prunes.
    """
    state, size = work.state[0], 0
    for row in range(len(weights)):
        if weights[row] > 0:
            work.rows[size], work.weights[size] = row, weights[row]
            size += 1
    prepare_columns(table, work)
    state.nodes, state.tasks = 1, 0
    start_leaf(work, 0, 0)
    push_task(work, GROW, 0, 0, size, size)
    while state.tasks > 0:
        state.tasks -= 1
        task = work.tasks[state.tasks]
        size = task.end - task.start + task.gap_end - task.gap_start
        nodes = max(state.nodes, state.tasks) + min(size, len(work.ends)) + 2
        if task.action == DECIDE:
            decide(options, work, task)
        elif task.free_row + size > len(work.rows) or nodes > len(work.nodes):
            return False
        elif task.action == REVIEW:
            review(table, options, work, task)
        else:
            _visit(table, options, work, task)
    return True


@step
def _visit(table: Presorted, options: TreeOptions, work: Workspace, task: Any) -> None:
    """Count the rows that reach a node, and pass them on unless it is a leaf."""
    action, index, start, end, free = task.action, task.node, task.start, task.end, task.free_row
    state, node = work.state[0], work.nodes[index]
    if task.gap_start < task.gap_end:
        middle = copy_rows(work, start, end, 1.0, free)
        start, end = free, copy_rows(work, task.gap_start, task.gap_end, task.share, middle)
        free = end
    _count_classes(table, work, index, start, end, action == TRY and not table.has_gaps)
    if action == GROW:
        node.errors = leaf_errors(work, index)
        if node.errors > TINY and node.weight > 2 * options.min_leaf - TINY:
            split_node(table, options, work, index, start, end)
    if node.column == LEAF:
        node.estimate = leaf_estimate(options, work, index)
        if action == TRY:
            state.tried += node.estimate
        return
    if action != TRY:
        later = push_task(work, REVIEW, index, start, end, free)
        later.free_node, later.grown = state.nodes, action == GROW
    idle = hand_down(table, work, action, index, start, end, free)
    if action == TRY:
        state.tried += idle


@step
def _count_classes(
    table: Presorted, work: Workspace, index: int, start: int, end: int, add: bool
) -> None:
    counts = work.counts[index]
    if not add:
        for label in range(len(counts)):
            counts[label] = 0.0
    for i in range(unsigned(start), unsigned(end)):
        counts[narrow(table.labels[narrow(work.rows[i])])] += work.weights[i]
    weight = 0.0
    for count in counts:
        weight += count
    work.nodes[index].weight = weight


@kernel
def _renumber(nodes: Records, order: Words) -> int:
    """List the live nodes level by level, point each at its children's places, and count them."""
    order[0], done, size = 0, 0, 1
    while done < size:
        node = nodes[order[done]]
        done += 1
        for child in range(node.children):
            order[size + child] = node.first + child
        node.first = size if node.children else 0
        size += node.children
    return size
