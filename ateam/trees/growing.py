"""Growing and pruning a tree, in one walk over a stack of tasks."""

from functools import lru_cache
from typing import Any

import numpy as np

from ateam.bits import narrow, unsigned
from ateam.dataset import Dataset, Floats
from ateam.jit import kernel, step
from ateam.trees import layout
from ateam.trees.layout import (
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
from ateam.trees.partitioning import copy_rows, hand_down, push_task, start_leaf
from ateam.trees.presorting import presort
from ateam.trees.pruning import decide, leaf_errors, leaf_estimate, review
from ateam.trees.splitting import TINY, prepare_columns, split_node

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
        space = make_workspace(table, options, room, total=weights.sum())
        space.state["random"] = seed
        if grow(table, options, weights, space):
            order = np.empty(space.state["nodes"][0], np.int64)
            order = order[: _renumber(space.nodes, order)]
            return Tree(space.nodes[order], space.counts[order])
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
        weighed=layout.Sides.sized(n_rows, table.n_classes, np.float64),
        counted=layout.Sides.sized(n_rows, table.n_classes, np.int64),
        bits=np.zeros((n_columns, words), np.int64),
        busy=np.zeros((n_columns, -(-words // 64)), np.int64),
        run=np.empty(n_rows + 1, np.int64),
        known=np.empty(table.n_classes),
        terms=np.empty(table.n_classes),
        columns=np.empty(n_columns, np.int32),
        averaged=np.empty(n_columns, np.bool_),
        offers=np.empty(n_columns, layout.OFFER),
        xlogx=_xlogx_table(int(max(n_rows, min(total, 8 * n_rows))).bit_length()),
        memo=np.zeros(memo, layout.SPLIT),
    )
    state = np.zeros(1, layout.STATE)
    state["deviations"] = options.deviations
    return Workspace(
        nodes=np.empty(n_nodes, layout.NODE),
        counts=np.empty((n_nodes, table.n_classes)),
        tasks=np.empty(n_nodes, layout.TASK),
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
def grow(table: Presorted, options: TreeOptions, weights: Floats, space: Workspace) -> bool:
    """Leave a tree in the workspace, or return False if there is no room for it.

    Three actions pass rows down: GROW chooses splits, SETTLE refills a subtree that was raised,
    and TRY sums the errors that a branch would make if it were. Two act on the way back up:
    REVIEW starts that trial, and DECIDE prunes.
    """
    state, size = space.state[0], 0
    for row in range(len(weights)):
        if weights[row] > 0:
            space.rows[size], space.weights[size] = row, weights[row]
            size += 1
    prepare_columns(table, space)
    state.nodes, state.tasks = 1, 0
    start_leaf(space, 0, 0)
    push_task(space, GROW, 0, 0, size, size)
    while state.tasks > 0:
        state.tasks -= 1
        task = space.tasks[state.tasks]
        size = task.end - task.start + task.gap_end - task.gap_start
        nodes = max(state.nodes, state.tasks) + min(size, len(space.ends)) + 2
        if task.action == DECIDE:
            decide(options, space, task)
        elif task.free_row + size > len(space.rows) or nodes > len(space.nodes):
            return False
        elif task.action == REVIEW:
            review(table, options, space, task)
        else:
            _visit(table, options, space, task)
    return True


@step
def _visit(table: Presorted, options: TreeOptions, space: Workspace, task: Any) -> None:
    """Count the rows that reach a node, and pass them on unless it is a leaf."""
    action, index, start, end, free = task.action, task.node, task.start, task.end, task.free_row
    state, node = space.state[0], space.nodes[index]
    if task.gap_start < task.gap_end:
        middle = copy_rows(space, start, end, 1.0, free)
        start, end = free, copy_rows(space, task.gap_start, task.gap_end, task.share, middle)
        free = end
    _count_classes(table, space, index, start, end, action == TRY and not table.has_gaps)
    if action == GROW:
        node.errors = leaf_errors(space, index)
        if node.errors > TINY and node.weight > 2 * options.min_leaf - TINY:
            split_node(table, options, space, index, start, end)
    if node.column == LEAF:
        node.estimate = leaf_estimate(options, space, index)
        if action == TRY:
            state.tried += node.estimate
        return
    if action != TRY:
        later = push_task(space, REVIEW, index, start, end, free)
        later.free_node, later.grown = state.nodes, action == GROW
    idle = hand_down(table, space, action, index, start, end, free)
    if action == TRY:
        state.tried += idle


@step
def _count_classes(
    table: Presorted, space: Workspace, index: int, start: int, end: int, add: bool
) -> None:
    counts = space.counts[index]
    if not add:
        for label in range(len(counts)):
            counts[label] = 0.0
    for i in range(unsigned(start), unsigned(end)):
        counts[narrow(table.labels[narrow(space.rows[i])])] += space.weights[i]
    weight = 0.0
    for count in counts:
        weight += count
    space.nodes[index].weight = weight


@kernel
def _renumber(nodes: layout.Records, order: layout.Words) -> int:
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
