"""The default model as text: its derived features, its trees' votes and its rule for gaps."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ateam.dataset import Records
from ateam.ensembles.wording import cut, derived_name, indent, votes_text
from ateam.stack.model.ensemble import SparseEnsemble
from ateam.stack.model.records import GAP, NUMBER
from ateam.tables.columns import Column
from ateam.text import counted

_OTHER = "(missing or unseen)"  # the category of its own that a gap may become


def sparse_lines(
    ensemble: SparseEnsemble, columns: Sequence[Column], classes: np.ndarray, trees: Sequence[int]
) -> Iterator[str]:
    """The given trees, with only the derived features and the gaps that concern them.

    Where all splits are steps on single columns, each node that votes is one rule on one line.
    """
    text, shown = _Text(ensemble, columns, classes), ensemble.subset(trees)
    yield "A row gets the votes of every line that it meets. In brackets: its share of training."
    if shown.splits["width"].any():
        yield "`x > t ± h` is a ramp: met by 0 up to t - h, by 1 from t + h, and in proportion"
        yield "between. A vote counts times how far its line and the lines above it are met."
    if ends := ensemble.output_range:
        yield f"The prediction is the sum of the votes, kept from {ends[0]:.7g} to {ends[1]:.7g}."
    else:
        yield "Each class's votes are summed, and the probabilities are the softmax of the sums."
    read = [columns[place] for place in shown.columns_read]
    if scaled := [f"{column.name} ({column.scale})" for column in read if column.scale]:
        yield f"As numbers, the columns count: {'; '.join(scaled)}."
    yield ""
    yield f"all rows: {text.votes(0) or 'no vote'}"
    splits = ensemble.splits[np.isin(ensemble.tree_of_splits, trees)]
    features = np.unique(splits["feature"][splits["named"] == 0]).tolist()
    if derived := [feature for feature in features if feature in text.derived]:
        yield ""
        yield "Derived features, where [...] is 1 if it holds and else 0"
        yield from (f"{text.derived[feature]} = {text.formula(feature)}" for feature in derived)
    summed = np.unique(shown.terms["column"][shown.clipped])
    if bounded := [place for place in summed if np.isfinite(ensemble.bounds[place]).any()]:
        yield ""
        yield "In a derived feature, a value is first kept within"
        yield from map(text.bounds, bounded)
    for tree in trees:
        yield from text.rules(tree) if text.plain else text.tree(tree)
    tested = np.union1d(
        shown.terms["column"][shown.terms["category"] != GAP], splits["column"][splits["named"] > 0]
    )
    if unsaid := [place for place in tested if not text.gaps_in_line(place)]:
        yield ""
        yield "A missing value, or a category that training never saw, counts as"
        yield from map(text.fill, unsaid)


class _Text:
    def __init__(
        self, ensemble: SparseEnsemble, columns: Sequence[Column], classes: np.ndarray
    ) -> None:
        self.ensemble, self.classes, self.columns = ensemble, classes, columns
        splits, self.terms = ensemble.splits, np.split(ensemble.terms, ensemble.term_starts[1:-1])
        self.first_votes = np.searchsorted(ensemble.votes["node"], range(len(ensemble.shares) + 1))
        sums = [at for at, own in enumerate(self.terms) if own["weight"].tolist() not in ([], [1])]
        self.derived = {at: derived_name(number, self.columns) for number, at in enumerate(sums, 1)}
        self.plain = not (self.derived or splits["width"].any())
        self.roots = np.flatnonzero(splits["parent"] == 0).tolist()
        self.children = defaultdict[int, list[int]](list)
        for split, parent in enumerate(splits["parent"].tolist()):
            self.children[parent] += [2 * split + 1, 2 * split + 2]

    def paths(self, tree: int) -> Iterator[list[int]]:
        """The way to each node of a tree, depth first."""
        waiting = [[2 * self.roots[tree] + side] for side in (2, 1)]
        while waiting:
            yield (path := waiting.pop())
            waiting += [[*path, child] for child in reversed(self.children[path[-1]])]

    def tree(self, tree: int) -> Iterator[str]:
        paths = list(self.paths(tree))
        yield ""
        yield f"Tree {tree + 1} ({counted(len(paths) + 1, 'node')})"
        for *above, node in paths:
            if self.votes(node) or self.children[node]:
                yield indent(len(above)) + self.line([node])

    def rules(self, tree: int) -> Iterator[str]:
        voting = (path for path in self.paths(tree) if self.votes(path[-1]))
        return (f"Tree {tree + 1}: {self.line(self.tightest(path))}" for path in voting)

    def tightest(self, path: list[int]) -> list[int]:
        """Without the tests that a later one on the same feature implies."""
        splits = self.ensemble.splits[(np.array(path) - 1) // 2]
        sides = np.where(np.array(path) % 2, -1, 1)
        kinds, limits = sides * (splits["feature"] + 1), sides * splits["threshold"]
        implied = np.triu((kinds[:, None] == kinds) & (limits[:, None] <= limits), 1).any(axis=1)
        return np.array(path)[~implied | (splits["named"] > 0)].tolist()

    def line(self, nodes: list[int]) -> str:
        tests, votes = " and ".join(map(self.test, nodes)), self.votes(nodes[-1])
        return f"{tests} ({100 * self.ensemble.shares[nodes[-1]]:.3g}%)" + (votes and f": {votes}")

    def votes(self, node: int) -> str:
        own = self.ensemble.votes[self.first_votes[node] : self.first_votes[node + 1]]
        if self.ensemble.output_range:  # Node 0 may hold a large offset.
            return "".join(f"{value:+.{5 if node else 15}g}" for value in own["value"])
        return votes_text(self.classes[own["label"]], own["value"])

    def gaps_in_line(self, place: int) -> bool:
        """Whether each rule says where a gap in this column goes."""
        return self.plain and place not in self.ensemble.fills.terms["column"]

    def test(self, node: int) -> str:
        split, holds = (node - 1) // 2, node % 2 == 0
        _, feature, place, named, threshold, width = self.ensemble.splits[split].tolist()
        if named:
            return self.among(place, self.ensemble.named_categories[split].tolist(), holds)
        sign, (term, *_) = ">" if holds else "<=", self.terms[feature]
        place = term["column"]
        kind = term["category"]
        shown = _rounded(threshold, self.terms[feature])
        column, margin = self.columns[place], f" ± {width / 2:.4g}" if width else ""
        if feature in self.derived:
            return f"{self.derived[feature]} {sign} {shown:.15g}{margin}"
        if kind == NUMBER:
            margin += {"date": " days", "time": " s"}.get(column.temporal, "") if width else ""
            margin = f" ± {50 * width:.4g}%" if width and column.unit == "%" else margin
            test = f"{column.name} {sign} {cut(shown, column)}{margin}"
            met = (self.ensemble.fills.constants[place] > threshold) == holds
            return f"({test} or missing)" if met and self.gaps_in_line(place) else test
        if width or not 0 <= threshold < 1:
            return f"{self.cell(term)} {sign} {cut(shown, None)}{margin}"
        if kind == GAP:
            return f"{column.name} is {'' if holds else 'not '}missing"
        return self.among(place, [kind], holds)

    def among(self, place: int, codes: list[int], holds: bool) -> str:
        """In a rule, a gap is listed with the category that it counts as."""
        column, fill = self.columns[place], self.ensemble.fills.constants[place]
        if self.plain and fill in codes:
            codes = sorted({*codes, len(column.categories)})
        return _membership(column, codes, holds)

    def bounds(self, place: int) -> str:
        column = self.columns[place]
        low, high = (cut(end, column) for end in self.ensemble.bounds[place].tolist())
        return f"{low} <= {column.name} <= {high}"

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
        constant = cut(constants[place], column) if column.temporal else f"{constants[place]:.7g}"
        parts = [f"{column.name} = {constant}"]
        for _, source, weight in terms[terms["column"] == place]:
            shift = f"{'-' if constants[source] >= 0 else '+'} {abs(constants[source]):.7g}"
            parts.append(_signed(weight, f"({self.columns[source].name} {shift})"))
        return " ".join(parts)


def _rounded(threshold: float, terms: Records) -> float:
    """To 5 digits of its distance from the feature's mean, so a timestamp keeps more digits."""
    distance = abs(threshold - float(terms["weight"] @ terms["mean"]))
    if not 0 < distance < math.inf or float(f"{threshold:.8g}") == threshold:
        return threshold
    return round(threshold, 4 - math.floor(math.log10(distance)))


def _membership(column: Column, codes: Iterable[int], holds: bool) -> str:
    names = [_category(column, code) for code in codes]
    if len(names) == 1:
        return f"{column.name} {'=' if holds else '!='} {names[0]}"
    return f"{column.name} {'in' if holds else 'not in'} {{{', '.join(names)}}}"


def _category(column: Column, code: int) -> str:
    return column.categories[code] if code < len(column.categories) else _OTHER


def _signed(weight: float, factor: str) -> str:
    """`+ 0.5 * age`. The weight has float32's digits, which matters beside a large factor."""
    digits = np.float32(abs(weight)) if 1e-37 < abs(weight) < 1e38 else abs(weight)
    scale = "" if digits == 1 else f"{digits!s} * "
    return f"{'+' if weight >= 0 else '-'} {scale}{factor}"
