"""A model's trees as text, in the user's column names, categories and units."""

from collections.abc import Iterator, Sequence

import numpy as np

from ateam.ensembles.ensemble import Ensemble, Member
from ateam.models.model import Model
from ateam.spaces.space import COPY, NUMBER, Space
from ateam.tables.schema import Column
from ateam.text import printable
from ateam.trees.arrays import LEAF

_DEEPEST = 40  # Levels below this are numbered, since indenting them would fill the line.


def tree_lines(model: Model, trees: Sequence[int] | None = None) -> Iterator[str]:
    """Lines that are safe to print, for all trees or for those at the given places, from 0."""
    assert isinstance(model.ensemble, Ensemble)
    members = model.ensemble.members
    yield (
        f"{_count(len(members), 'tree')} with {_count(model.ensemble.n_nodes, 'node')}, "
        f"for {printable(model.target) or 'the class'}."
    )
    yield "A leaf gives the class it favours (the tree's rows there/those of another class)."
    for place in range(len(members)) if trees is None else trees:
        yield ""
        yield f"Tree {place + 1} ({_count(len(members[place].tree.nodes), 'node')})"
        yield from map(printable, _member_lines(members[place], model))


def _member_lines(member: Member, model: Model) -> Iterator[str]:
    space, columns = member.space, model.schema.features
    taken, names, derived = {column.name for column in columns}, [], 0
    for feature, term in enumerate(space.starts[:-1]):
        name = columns[space.columns[term]].name
        if space.categories[term] != COPY:
            derived += 1
            name = f"z{derived}"
            while name in taken:
                name += "'"
            yield f"{name} = {_formula(space, feature, columns)}"
        names.append(name)
    nodes = member.tree.nodes
    stack = [(0, -1, "all rows")]
    while stack:
        index, depth, test = stack.pop()
        node = nodes[index]
        indent = "|   " * min(depth, _DEEPEST) + (f"[{depth}] " if depth > _DEEPEST else "")
        if node["column"] == LEAF:
            yield f"{indent}{test}: {_verdict(member, index, model.classes)}"
            continue
        if index > 0:
            yield indent + test
        name, term = names[node["column"]], space.starts[node["column"]]
        for child in reversed(range(node["first"], node["first"] + node["children"])):
            code = nodes[child]["code"]
            if np.isnan(node["threshold"]):
                test = f"{name} = {columns[space.columns[term]].categories[code]}"
            else:
                cut = _cut(node["threshold"], exact=space.categories[term] == COPY)
                test = f"{name} {'>' if code else '<='} {cut}"
            stack.append((child, depth + 1, test))


def _cut(threshold: float, exact: bool) -> str:
    """A cut on a column keeps its digits, but not the nudge that settles a value right on it."""
    short = f"{threshold:.6g}"
    nudged = abs(float(short) - threshold) <= 1e-7 * min(1, abs(threshold))
    return short if nudged or not exact else f"{threshold:.15g}"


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


def _verdict(member: Member, index: int, classes: np.ndarray) -> str:
    best, counts = member.votes[index].argmax(), member.tree.counts[index]
    rows, wrong = (f"{round(x, 1):.12g}" for x in (counts.sum(), counts.sum() - counts[best]))
    return f"{classes[best]} ({rows})" if wrong == "0" else f"{classes[best]} ({rows}/{wrong})"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
