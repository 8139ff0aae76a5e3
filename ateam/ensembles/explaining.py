"""Each column's contribution to a row's scores.

A row starts with the mean scores of the training rows, the base. Each split on its way changes the
scores that it can expect, and the change goes to the columns that the split tests (Saabas's
method). So the base and the contributions add up to the row's scores.
"""

import numpy as np

from ateam.dataset import Floats, Rows
from ateam.published.spaces.space import COPY
from ateam.published.spaces.space import NUMBER as SPACE_NUMBER
from ateam.published.trees.arrays import LEAF
from ateam.published.voting.ensemble import Ensemble, Member
from ateam.stack.model.ensemble import SparseEnsemble
from ateam.stack.model.predicting import GAP, NUMBER, trace_rows

_CHUNK_CELLS = 1 << 22


def contributions(ensemble: Ensemble | SparseEnsemble, values: Floats) -> Floats:
    """(rows, 1 + columns, classes): the base, then each column's contribution.

    Before a softmax, each is given less its mean over the classes, which changes no probability.
    Otherwise a class that wins because others are voted down would have nothing to show.
    """
    n_classes = ensemble.scores(values[:0]).shape[1]
    parts = np.zeros((len(values), 1 + values.shape[1], n_classes))
    if isinstance(ensemble, Ensemble):
        for member in ensemble.members:
            _add_member(member, values, parts)
    else:
        parts[:, 0], changes = _expected_changes(ensemble)
        step = max(1, _CHUNK_CELLS // (len(changes) + values.shape[1]))
        for start in range(0, len(values), step):
            rows = slice(start, start + step)
            _add_sparse(ensemble, changes, values[rows], parts[rows, 1:])
    if ensemble.logits:
        parts -= parts.mean(axis=2, keepdims=True)
    return parts


def _expected_changes(ensemble: SparseEnsemble) -> tuple[Floats, Floats]:
    """The base, and how a step to each node changes the expected scores, (nodes, classes)."""
    expected, votes = np.zeros((len(ensemble.shares), ensemble.n_classes)), ensemble.votes
    expected[votes["node"], votes["label"]] = votes["value"]
    for split, parent in reversed(list(enumerate(ensemble.splits["parent"]))):
        children = slice(2 * split + 1, 2 * split + 3)
        mean = np.average(expected[children], axis=0, weights=ensemble.shares[children] + 1e-300)
        expected[parent] += mean
        expected[children] -= mean
    return expected[0], expected


def _add_sparse(ensemble: SparseEnsemble, changes: Floats, values: Floats, parts: Floats) -> None:
    filled, reached = trace_rows(ensemble.packed, values)
    splits = ensemble.splits
    for column in np.unique(splits["column"][splits["named"] > 0]):
        fails = 2 * np.flatnonzero((splits["named"] > 0) & (splits["column"] == column)) + 1
        nodes = np.concatenate([fails, fails + 1])
        parts[:, column] += reached[nodes].T @ changes[nodes]
    for feature in range(ensemble.n_features):
        terms = ensemble.terms[ensemble.terms["feature"] == feature]
        columns, kinds = terms["column"], terms["category"]
        cells = np.where(kinds == NUMBER, filled[:, columns], filled[:, columns] == kinds)
        cells = np.where(kinds == GAP, np.isnan(values[:, columns]), cells)
        pushes = terms["weight"] * (cells - terms["mean"])
        fails = 2 * np.flatnonzero((splits["named"] == 0) & (splits["feature"] == feature)) + 1
        for side, nodes in ((-1, fails), (1, fails + 1)):
            change = reached[nodes].T @ changes[nodes]
            rows = np.flatnonzero(change.any(axis=1))
            for column, share in zip(columns, _term_shares(side * pushes[rows]).T, strict=True):
                parts[rows, column] += share[:, None] * change[rows]


def _term_shares(pushes: Floats) -> Floats:
    """Divide a split's change among its feature's terms, (rows, terms), so that each row sums to 1.

    A push is how far a term is from its mean, towards the side that the row took. A term that
    pushed the other way gets a negative share. Dividing the pushes by their sum would do that too,
    but gives huge shares where they cancel.
    """
    sizes = np.abs(pushes)
    total = sizes.sum(axis=1, keepdims=True)
    scale = np.where(total > 0, total, 1)
    net = pushes.sum(axis=1, keepdims=True) / scale
    return np.where(total > 0, (pushes + (1 - net) * sizes) / scale, 1 / pushes.shape[1])


def _add_member(member: Member, values: Floats, parts: Floats) -> None:
    """Send all rows down a C4.5 tree. A row with a gap takes every branch, in shares."""
    nodes, features = member.tree.nodes, member.space.project(values)
    expected = member.votes.copy()
    for index in np.flatnonzero(nodes["column"] != LEAF)[::-1]:
        children = np.arange(
            nodes["first"][index], nodes["first"][index] + nodes["children"][index]
        )
        expected[index] = np.average(expected[children], axis=0, weights=nodes["weight"][children])
    parts[:, 0] += expected[0]
    stack = [(0, np.arange(len(values)), np.ones(len(values)))]
    while stack:
        index, rows, shares = stack.pop()
        node = nodes[index]
        if node["column"] == LEAF or len(rows) == 0:
            continue
        cells = features[rows, node["column"]]
        gaps = np.isnan(cells)
        codes = (
            cells if np.isnan(node["threshold"]) else np.where(gaps, -1, cells > node["threshold"])
        )
        children = np.arange(node["first"], node["first"] + node["children"])
        # A category that has no branch stops at the split, and takes its votes.
        after = np.where(gaps[:, None], expected[index], member.votes[index])
        for child in children:
            taken = codes == nodes["code"][child]
            after[taken] = expected[child]
            fraction = np.where(gaps, nodes["weight"][child] / nodes["weight"][children].sum(), 1)
            stack.append((child, rows[taken | gaps], (shares * fraction)[taken | gaps]))
        change = shares[:, None] * (after - expected[index])
        columns, pushes = _pushes(member, node["column"], values, rows)
        for column, share in zip(
            columns, _term_shares(np.where(codes == 0, -1, 1)[:, None] * pushes).T, strict=True
        ):
            parts[rows, 1 + column] += share[:, None] * change


def _pushes(member: Member, feature: int, values: Floats, rows: Rows) -> tuple[Rows, Floats]:
    """The columns of a feature's terms, and each term's value for each of the rows."""
    space = member.space
    terms = slice(space.starts[feature], space.starts[feature + 1])
    columns, kinds = space.columns[terms], space.categories[terms]
    cells = values[np.ix_(rows, columns)]
    known = np.where((kinds == SPACE_NUMBER) | (kinds == COPY), cells, cells == kinds)
    pushes = space.coefficients[terms] * (known - space.centres[terms])
    return columns, np.where(np.isnan(cells), 0, pushes)
