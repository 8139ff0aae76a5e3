"""The default ensemble as text: its derived features, its trees' votes and its rule for gaps."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ateam.dataset import Records
from ateam.models.model import Model
from ateam.models.wording import cut, derived_name, indent, votes_text
from ateam.stack.model.ensemble import SparseEnsemble
from ateam.stack.model.predicting import GAP, NUMBER
from ateam.tables.schema import Column
from ateam.text import counted

_OTHER = "(missing or unseen)"  # the category of its own that a gap may become


def sparse_lines(ensemble: SparseEnsemble, model: Model, trees: Sequence[int]) -> Iterator[str]:
    """The given trees, with only the derived features and the gaps that concern them."""
    text, owners = _Text(ensemble, model), ensemble.tree_of_splits
    yield "A row gets the votes of every line that it meets. In brackets: its share of training."
    yield "Each class's votes are summed, and the probabilities are the softmax of the sums."
    yield ""
    yield f"all rows: {text.votes(0) or 'no vote'}"
    splits = ensemble.splits[np.isin(owners, trees)]
    features = np.unique(splits["feature"][splits["named"] == 0]).tolist()
    if derived := [feature for feature in features if feature in text.derived]:
        yield ""
        yield "Derived features, where [...] is 1 if it holds and else 0"
        yield from (f"{text.derived[feature]} = {text.formula(feature)}" for feature in derived)
        if any(column.temporal for column in model.schema.features):
            yield "A date counts as days since 1970, and a time of day as seconds since midnight."
    for tree in trees:
        own = np.flatnonzero(owners == tree)
        yield ""
        yield f"Tree {tree + 1} ({counted(2 * len(own) + 1, 'node')})"
        yield from text.tree(own.tolist())
    terms = ensemble.terms[np.isin(ensemble.terms["feature"], features)]
    tested = np.union1d(
        terms["column"][terms["category"] != GAP], splits["column"][splits["named"] > 0]
    )
    if len(tested):
        yield ""
        yield "A missing value, or a category that training never saw, counts as"
        yield from map(text.fill, tested)


class _Text:
    def __init__(self, ensemble: SparseEnsemble, model: Model) -> None:
        self.ensemble, self.classes, self.columns = ensemble, model.classes, model.schema.features
        terms = ensemble.terms
        self.terms = np.split(terms, np.flatnonzero(np.diff(terms["feature"])) + 1)
        self.named = np.split(ensemble.categories, np.cumsum(ensemble.splits["named"]))
        self.first_votes = np.searchsorted(ensemble.votes["node"], range(len(ensemble.shares) + 1))
        sums = [at for at, own in enumerate(self.terms) if own["weight"].tolist() != [1]]
        self.derived = {at: derived_name(number, self.columns) for number, at in enumerate(sums, 1)}

    def tree(self, splits: list[int]) -> Iterator[str]:
        below = {int(self.ensemble.splits["parent"][split]): split for split in splits}
        stack = [(2 * splits[0] + 2, 0), (2 * splits[0] + 1, 0)]
        while stack:
            node, depth = stack.pop()
            split, holds = divmod(node - 1, 2)
            line = f"{self.test(split, bool(holds))} ({100 * self.ensemble.shares[node]:.3g}%)"
            votes = self.votes(node)
            yield indent(depth) + (f"{line}: {votes}" if votes else line)
            if node in below:
                stack += [(2 * below[node] + side, depth + 1) for side in (2, 1)]

    def votes(self, node: int) -> str:
        own = self.ensemble.votes[self.first_votes[node] : self.first_votes[node + 1]]
        return votes_text(self.classes[own["label"]], own["value"])

    def test(self, split: int, holds: bool) -> str:
        _, feature, column, named, threshold = self.ensemble.splits[split].tolist()
        if named:
            return _membership(self.columns[column], self.named[split], holds)
        sign, (term, *_) = ">" if holds else "<=", self.terms[feature]
        threshold = _rounded(threshold, self.terms[feature])
        if feature in self.derived:
            return f"{self.derived[feature]} {sign} {threshold:.15g}"
        tested = self.columns[term["column"]]
        if tested.temporal == "date" and term["category"] == NUMBER:  # to the whole second
            return f"{tested.name} {sign} {tested.spell(threshold).partition('.')[0]}"
        if term["category"] == NUMBER or not 0 <= threshold < 1:
            return f"{self.cell(term)} {sign} {cut(threshold, tested)}"
        if term["category"] == GAP:
            return f"{tested.name} is {'' if holds else 'not '}missing"
        return _membership(tested, [term["category"]], holds)

    def cell(self, term: np.void) -> str:
        column, category = self.columns[term["column"]], term["category"]
        if category == NUMBER:
            return column.name
        if category == GAP:
            return f"[{column.name} is missing]"
        return f"[{_membership(column, [category], True)}]"

    def formula(self, feature: int) -> str:
        terms = (_signed(term["weight"], self.cell(term)) for term in self.terms[feature])
        return " ".join(terms).removeprefix("+ ")

    def fill(self, place: int) -> str:
        column, (constants, terms) = self.columns[place], self.ensemble.fills
        if column.categories:
            return f"{column.name} = {_category(column, int(constants[place]))}"
        constant = column.spell(constants[place]) if column.temporal else f"{constants[place]:.7g}"
        parts = [f"{column.name} = {constant}"]
        for _, source, weight in terms[terms["column"] == place]:
            shift = f"{'-' if constants[source] >= 0 else '+'} {abs(constants[source]):.7g}"
            parts.append(_signed(weight, f"({self.columns[source].name} {shift})"))
        return " ".join(parts)


def _rounded(threshold: float, terms: Records) -> float:
    """To 5 digits of its distance from the feature's mean, so a timestamp keeps more digits."""
    distance = abs(threshold - float(terms["weight"] @ terms["mean"]))
    return round(threshold, 4 - math.floor(math.log10(distance))) if distance else threshold


def _membership(column: Column, codes: Iterable[int], holds: bool) -> str:
    names = [_category(column, code) for code in codes]
    if len(names) == 1:
        return f"{column.name} {'=' if holds else '!='} {names[0]}"
    return f"{column.name} {'in' if holds else 'not in'} {{{', '.join(names)}}}"


def _category(column: Column, code: int) -> str:
    return column.categories[code] if code < len(column.categories) else _OTHER


def _signed(weight: np.float32, factor: str) -> str:
    """`+ 0.5 * age`. The weight has all its digits, which matters beside a large factor."""
    scale = "" if abs(weight) == 1 else f"{abs(weight)!s} * "
    return f"{'+' if weight >= 0 else '-'} {scale}{factor}"
