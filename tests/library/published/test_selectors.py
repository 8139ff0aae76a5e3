"""Each rule against a plain version of it on a whole distance matrix."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

import ateam.published.selectors
from ateam.errors import InputError
from ateam.neighbours.hvdm import embed, fit_hvdm, squared_distances
from ateam.published.selectors import SELECTORS, selective
from hvdm_oracle import mixed_table


class Oracle:
    def __init__(self, table, k):
        self.embedding = embed(fit_hvdm(table), table.values)
        self.matrix = squared_distances(self.embedding, self.embedding)
        self.order = self.matrix.argsort(axis=1, kind="stable")
        self.labels, self.k, self.rows = table.labels, k, np.arange(len(table.labels))

    def neighbours(self, row, kept):
        order = self.order[row]
        return order[kept[order] & (order != row)][: self.k]

    def right(self, row, kept):
        votes = Counter(self.labels[self.neighbours(row, kept)])
        return bool(votes) and votes.most_common(1)[0][0] == self.labels[row]

    def enemy(self, kept):
        return np.where((self.labels[:, None] != self.labels) & kept, self.matrix, np.inf).min(1)

    def enn(self):
        return np.array([self.right(row, self.rows >= 0) for row in self.rows])

    def ib2(self, kept=None):
        if kept is None:
            kept = np.array([self.labels[row] not in self.labels[:row] for row in self.rows])
        for row in self.rows:
            kept[row] |= not self.right(row, kept)
        return kept

    def cnn(self):
        self.k = 1
        kept = self.ib2()
        while kept.sum() < self.ib2(kept).sum():
            pass
        return kept

    def try_dropping(self, row, kept):
        without = kept & (self.rows != row)
        ranks = (kept & (self.rows != self.rows[:, None])) & (self.matrix < self.matrix[:, [row]])
        affected = self.rows[ranks.sum(axis=1) < self.k]
        if sum(int(self.right(a, without)) - int(self.right(a, kept)) for a in affected) >= 0:
            kept[row] = False

    def drop2(self, kept):
        enemy = self.enemy(kept)
        for row in sorted(self.rows[kept], key=lambda row: -enemy[row]):
            self.try_dropping(row, kept)
        return kept

    def drop3(self):
        return self.drop2(self.enn())

    def drop4(self):
        kept = self.rows >= 0
        for row in self.rows:
            if not self.right(row, kept):
                self.try_dropping(row, kept)
        return self.drop2(kept)

    def covered_by(self):
        return (self.matrix < self.enemy(self.rows >= 0)[:, None]) | np.eye(
            len(self.rows), dtype=bool
        )


TABLES = {
    "mixed": mixed_table(0),
    "ties": mixed_table(1, 90, (3, 4), gaps=0),
    "several leaves": mixed_table(2, 560, (0, 0), gaps=0),
    "tiny": mixed_table(3, 4),
}


@pytest.mark.parametrize("k", [1, 3, 4])
@pytest.mark.parametrize("name", ["cnn", "ib2", "enn", "drop3", "drop4"])
@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_rules_agree_with_brute_force(table, name, k):
    oracle = Oracle(table, k)
    kept = SELECTORS[name].rule(oracle.embedding, table.labels, k)
    assert np.array_equal(kept, getattr(oracle, name)())


@pytest.mark.parametrize("exact_rows", [0, 200])
@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_snn_covers_every_row_with_no_needless_one(table, exact_rows, monkeypatch):
    monkeypatch.setattr(selective, "EXACT_ROWS", exact_rows)
    covers = Oracle(table, 1).covered_by()[:, SELECTORS["snn"](table, 0)]
    assert covers.any(axis=1).all()
    assert covers[covers.sum(axis=1) == 1].any(axis=0).all()


@pytest.mark.parametrize("seed", range(5))
def test_snn_is_smallest_on_small_classes(seed):
    table = mixed_table(seed, 14, (0, 0, 0), n_classes=2, gaps=0)
    covered_by, size = Oracle(table, 1).covered_by(), len(SELECTORS["snn"](table, 0))
    assert not any(covered_by[:, rows].any(1).all() for rows in combinations(range(14), size - 1))


def test_enn_and_cnn_agree_with_scikit_learn():
    table = mixed_table(4, 2000, (0,) * 4, n_classes=2, gaps=0)
    X, y = table.values / table.values.std(axis=0), table.labels
    right = KNeighborsClassifier(3).fit(X, y).predict(None) == y
    assert np.array_equal(SELECTORS["enn"](table, 0), np.flatnonzero(right))
    kept = SELECTORS["cnn"](table, 0)
    assert len(kept) < 1000 and KNeighborsClassifier(1).fit(X[kept], y[kept]).score(X, y) == 1


@pytest.mark.parametrize("name", SELECTORS)
def test_every_class_survives_awkward_tables(name):
    lone, same, empty = mixed_table(5)._replace(n_classes=6), mixed_table(6), mixed_table(7, gaps=1)
    lone.labels[17], same.values[:] = 5, same.values[0]
    for table in (lone, same, empty, mixed_table(8, 1), mixed_table(9, n_classes=1)):
        kept = SELECTORS[name](table, 0)
        assert (np.diff(kept) > 0).all() and set(table.labels[kept]) == set(table.labels)
        assert np.array_equal(SELECTORS[name](table, 0), kept)


def test_limits_are_stated(monkeypatch):
    with pytest.raises(InputError, match="from 1 to 100"):
        SELECTORS["enn"](mixed_table(0), 0, k=0)
    monkeypatch.setattr(ateam.published.selectors, "MAX_WORK", 100 * 100 * 5)
    with pytest.raises(InputError, match=r"drop3 .* at most 100 rows"):
        SELECTORS["drop3"](mixed_table(0, arity=(0,) * 5), 0)
