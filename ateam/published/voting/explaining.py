"""Each column's part of a C4.5 tree's votes."""

import numpy as np

from ateam.dataset import Floats, Rows
from ateam.ensembles.explaining import term_shares
from ateam.published.spaces.space import COPY, NUMBER
from ateam.published.trees.arrays import LEAF
from ateam.published.voting.member import Member


def add_parts(member: Member, values: Floats, parts: Floats) -> None:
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
        towards = np.where(codes == 0, -1, 1)[:, None] * pushes
        for column, share in zip(columns, term_shares(towards).T, strict=True):
            parts[rows, 1 + column] += share[:, None] * change


def _pushes(member: Member, feature: int, values: Floats, rows: Rows) -> tuple[Rows, Floats]:
    """The columns of a feature's terms, and each term's value for each of the rows."""
    space = member.space
    terms = slice(space.starts[feature], space.starts[feature + 1])
    columns, kinds = space.columns[terms], space.categories[terms]
    cells = values[np.ix_(rows, columns)]
    known = np.where((kinds == NUMBER) | (kinds == COPY), cells, cells == kinds)
    pushes = space.coefficients[terms] * (known - space.centres[terms])
    return columns, np.where(np.isnan(cells), 0, pushes)
