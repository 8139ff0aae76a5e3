"""C4.5 trees as text, in the user's column names, categories and units."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ateam.ensembles.wording import cut, derived_name, indent, votes_text
from ateam.published.spaces.space import COPY, NUMBER, Space
from ateam.published.trees.arrays import LEAF
from ateam.published.voting.member import Member
from ateam.tables.columns import Column
from ateam.text import counted


def member_lines(
    members: Mapping[int, Member], columns: Sequence[Column], classes: np.ndarray, logits: bool
) -> Iterator[str]:
    """`members` go by their places in the ensemble."""
    if logits:
        yield (
            "A leaf gives its votes. Each class's are summed over the trees, and the probabilities "
            "are the softmax of the sums."
        )
    else:
        yield "A leaf gives the class it favours (the tree's rows there/those of another class)."
    for place, member in members.items():
        yield ""
        yield f"Tree {place + 1} ({counted(len(member.tree.nodes), 'node')})"
        yield from _tree_lines(member, columns, classes, logits)


def _tree_lines(
    member: Member, columns: Sequence[Column], classes: np.ndarray, logits: bool
) -> Iterator[str]:
    space = member.space
    names, derived = [], 0
    for feature, term in enumerate(space.starts[:-1]):
        name = columns[space.columns[term]].name
        if space.categories[term] != COPY:
            derived += 1
            name = derived_name(derived, columns)
            yield f"{name} = {_formula(space, feature, columns)}"
        names.append(name)
    nodes = member.tree.nodes
    stack = [(0, -1, "all rows")]
    while stack:
        index, depth, test = stack.pop()
        node = nodes[index]
        if node["column"] == LEAF:
            yield f"{indent(depth)}{test}: {_verdict(member, index, classes, logits)}"
            continue
        if index > 0:
            yield indent(depth) + test
        name, term = names[node["column"]], space.starts[node["column"]]
        for child in reversed(range(node["first"], node["first"] + node["children"])):
            code = nodes[child]["code"]
            if np.isnan(node["threshold"]):
                test = f"{name} = {columns[space.columns[term]].categories[code]}"
            else:
                column = columns[space.columns[term]] if space.categories[term] == COPY else None
                test = f"{name} {'>' if code else '<='} {cut(node['threshold'], column)}"
            stack.append((child, depth + 1, test))


def _formula(space: Space, feature: int, columns: Sequence[Column]) -> str:
    """Terms such as `0.11 * (age - 54.4)`, or `1.4 * ([sex = f] - 0.3)` for an indicator."""
    text = ""
    for term in range(space.starts[feature], space.starts[feature + 1]):
        column, category = columns[space.columns[term]], space.categories[term]
        centre, coefficient = float(space.centres[term]), float(space.coefficients[term])
        if coefficient == 0:
            continue
        cell = column.name
        if category != NUMBER:
            cell = f"[{column.name} = {column.categories[category]}]"
        # A centre far from 0, as of a timestamp, needs more digits to place the feature.
        digits = 6 + int(np.log10(min(max(abs(centre * coefficient), 1), 1e11)))
        sign = ("+ " if text else "") if coefficient > 0 else ("- " if text else "-")
        shift = f"{'-' if centre >= 0 else '+'} {abs(centre):.{digits}g}"
        text += f"{sign}{abs(coefficient):.6g} * ({cell} {shift}) "
    return text.strip() or "0"


def _verdict(member: Member, index: int, classes: np.ndarray, logits: bool) -> str:
    if logits:
        return votes_text(classes, member.votes[index]) or "no vote"
    best, counts = member.votes[index].argmax(), member.tree.counts[index]
    rows, wrong = (f"{round(x, 1):.12g}" for x in (counts.sum(), counts.sum() - counts[best]))
    return f"{classes[best]} ({rows})" if wrong == "0" else f"{classes[best]} ({rows}/{wrong})"
