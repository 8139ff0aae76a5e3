"""The default ensemble's kernels against plain numpy."""

import itertools

import numpy as np
import pytest
from ateam.stack.fitting.cuts import (
    Offers,
    Scratch,
    cut_by_errors,
    cut_by_wishes,
    refine_cut,
    regroup,
    turn_to_new_rows,
)
from ateam.stack.fitting.directions import Aim, Fit, fit_directions
from ateam.stack.fitting.errors import LANES, PRIOR
from ateam.stack.fitting.tree import NODE, Tree, route
from ateam.stack.fitting.votes import settle_votes
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

from ateam.errors import ProtocolError
from ateam.stack.fitting.axes import Cells

ROWS = np.arange(30, dtype=np.int32)


def example(seed):
    rng = np.random.default_rng(seed)
    cells = Cells(rng.normal(size=(4, 30)).astype("f4"), rng.integers(5, size=(1, 30), dtype="i4"))
    errors = np.zeros((30, 1, 2, LANES), np.float32)
    errors[ROWS, 0, rng.integers(2, size=30), 3] = 5 * rng.random(30)
    offers = Tree.blank(2, 5)  # on axis 0, and on the categories
    offers.nodes["terms"][0], offers.nodes["weights"], offers.nodes["cost"] = 1, 1, 2
    return cells, errors, offers


@njit
def best_cuts(offers, cells, rows, errors, work):
    turn_to_new_rows(work)
    cut_by_errors(offers, 2, cells, rows, errors, 1e-6, work)


@njit
def best_cut_for(wishes, offers, cells, rows, work):
    turn_to_new_rows(work)
    picks = cut_by_wishes(offers, 1, cells, rows, wishes, work)
    return refine_cut(offers.splits.nodes[0], cells, rows, wishes, picks, work)


@njit
def regrouped(members, codes, rows, wishes, work):
    return regroup(members, codes, rows, wishes, 1.0, work)


@njit
def directions(axes, used, aim, fit, splits):
    return fit_directions(axes, used, aim, len(aim.rows), fit, splits)


def least(errors):
    excess, lack = errors[:, 0, :, 3].sum(axis=0)
    return np.sqrt((excess + PRIOR) * (lack + PRIOR)) - PRIOR


def gain(errors, above):
    return least(errors) - least(errors[above]) - least(errors[~above])


@pytest.mark.parametrize("seed", range(5))
def test_the_best_cut_and_the_best_set_are_found(seed):
    (cells, errors, offers), gains = example(seed), np.empty(2)
    best_cuts(Offers(offers, ROWS[:2], gains), cells, ROWS, errors, Scratch.sized(4, 30, 1, 5))
    x, codes = cells.axes[0], cells.codes[0]
    best = max(gain(errors, x > cut) for cut in x)
    assert_allclose([gains[0], gain(errors, x >= offers.nodes["threshold"][0])], best, atol=1e-3)
    sets = [s for size in (1, 2) for s in itertools.combinations(range(5), size)]
    best = max(gain(errors, np.isin(codes, named)) for named in sets)
    assert gain(errors, offers.sets[1][codes] == 1) == pytest.approx(best, rel=0.05)
    assert offers.nodes["cost"][1] == 1 + offers.sets[1].sum() <= 3


@pytest.mark.parametrize("seed", range(5))
def test_a_cut_grants_the_most_wishes(seed):
    (cells, _, offers), gains = example(seed), np.empty(1)
    wishes, x = np.random.default_rng(seed).normal(size=30).astype("f4"), cells.axes[0]
    work = Scratch.sized(4, 30, 1, 5)
    gains[0] = best_cut_for(wishes, Offers(offers, ROWS[:1], gains), cells, ROWS, work)
    best = max(wishes[x >= cut].sum() for cut in x)
    assert_allclose([gains[0], wishes[x >= offers.nodes["threshold"][0]].sum()], best, atol=1e-4)


def test_a_category_joins_a_set_if_it_pays_and_leaves_if_it_loses():
    members, codes = np.array([0, 0, 1, 1, 1], np.uint8), np.array([0, 0, 1, 2, 3], np.int32)
    wishes, work = np.array([0.6, 0.6, 0.9, -0.1, 0.1], "f4"), Scratch.sized(4, 30, 1, 5)
    assert regrouped(members, codes, ROWS[:5], wishes, work) == 3
    assert members.tolist() == [1, 0, 0, 1, 1]


def test_a_direction_is_that_of_weighted_least_squares():
    rng = np.random.default_rng(0)
    axes, rows = rng.normal(size=(5, 500)).astype("f4"), np.arange(500, dtype=np.int32)
    aim = Aim(rows, 2 * axes[3] - axes[1] + 1, rng.random(500).astype("f4"))
    splits = np.zeros(4, NODE)
    assert directions(axes, rows[:5], aim, Fit.sized(5, 500), splits) >= 2
    assert splits["axes"][1, :2].tolist() == [3, 1]
    assert_allclose(splits["weights"][1, :2], [2, -1], atol=0.03)


@pytest.mark.parametrize(("price", "votes"), [(0.01, 1), (50.0, 0)])
def test_only_the_leaf_that_differs_votes_and_only_if_it_pays(price, votes):
    nodes, errors = np.zeros(5, NODE), np.zeros((5, 1, 2, LANES), np.float32)
    nodes["first"][[0, 2]], nodes["cost"] = [1, 3], 2
    errors[[1, 3, 4], 0, :, 0] = [[50, 50], [50, 50], [2, 40]]
    found = settle_votes(nodes, errors, price)
    assert found.cast.sum() == found.cast[4, 0, 0] == votes == (found.gains[0] > 0)
    assert found.odds[4, 0, 0, 0] == pytest.approx(np.sqrt(40.5 / 2.5 if votes else 140.5 / 102.5))


def test_damaged_genes_are_refused_or_safe():
    (cells, _, offers), rng, opened = example(0), np.random.default_rng(0), 0
    tree = offers.head(5)
    tree.nodes["first"][:2], tree.sets[1, 2] = [1, 3], 1
    genes = tree.to_genes(3)
    assert_array_equal(Tree.from_genes(genes, 3, cells, 5).sets, tree.sets)
    for _ in range(1000):
        damaged = genes.copy()
        damaged[rng.integers(len(genes))] = rng.choice([-1, 0, 1, 3, 5, 7, 2**31 - 1])
        try:
            found = Tree.from_genes(damaged, 3, cells, 5)
        except ProtocolError:
            continue
        assert (found.nodes["first"][route(found, cells, ROWS)] == 0).all()
        opened += 1
    assert 0 < opened < 1000
