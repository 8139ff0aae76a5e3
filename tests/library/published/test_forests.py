import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import entropy
from sklearn.datasets import make_classification
from sklearn.metrics import cohen_kappa_score
from sklearn.tree import DecisionTreeClassifier

from ateam import (
    C45Classifier,
    ExtendedSpaceForestClassifier,
    FastRotationForestClassifier,
    RotationForestClassifier,
)
from ateam.dataset import Dataset
from ateam.ensembles.diversity import diversity
from ateam.ensembles.forward_search import forward_search
from ateam.published.forests.designs import DESIGNS
from ateam.published.forests.growing import grow_forest
from ateam.published.spaces.basis import fit_basis
from ateam.published.spaces.mixing import rotated_space
from ateam.published.spaces.space import plain_space
from ateam.published.trees.arrays import LEAF
from ateam.published.trees.sampled import grow_sampled_tree
from ateam.published.voting.ensemble import Ensemble, Member
from made_up import awkward, mixed

FORESTS = [RotationForestClassifier, FastRotationForestClassifier, ExtendedSpaceForestClassifier]
X, y = make_classification(3000, 12, n_informative=8, n_classes=3, flip_y=0.05, random_state=0)


@pytest.mark.parametrize("forest", FORESTS)
def test_threads_do_not_change_a_forest(forest):
    frame, labels = mixed()
    one, three = (forest(20, n_jobs=n, random_state=1).fit(frame, labels) for n in (1, 3))
    assert_array_equal(one.predict_proba(frame), three.predict_proba(frame))


@pytest.mark.parametrize("forest", FORESTS)
def test_a_forest_beats_one_tree_and_so_does_a_pruned_one(forest):
    tree = C45Classifier().fit(X[:1500], y[:1500]).score(X[1500:], y[1500:])
    whole, pruned = (
        forest(60, prune=p, random_state=0).fit(X[:1500], y[:1500]) for p in (False, True)
    )
    assert pruned.n_nodes_ < whole.n_nodes_
    assert min(model.score(X[1500:], y[1500:]) for model in (whole, pruned)) > tree + 0.05


@pytest.mark.parametrize("forest", FORESTS[1:])
def test_out_of_bag_figures_foretell_the_test_rows(forest):
    model = forest(random_state=0).fit(X[:1500], y[:1500])
    assert model.oob_score_ == pytest.approx(model.score(X[1500:], y[1500:]), abs=0.035)
    tested = model.diversity(X[1500:], y[1500:]).tree_accuracy
    assert model.oob_tree_accuracy_ == pytest.approx(tested, abs=0.05)


@pytest.mark.parametrize("prune", [False, True])
@pytest.mark.parametrize("forest", FORESTS)
def test_weights_count_and_a_weight_of_zero_leaves_a_row_out(forest, prune):
    def fitted(*given):
        return forest(20, prune=prune, random_state=0).fit(*given)

    twice, rival = np.vstack([X[:300]] * 2), np.concatenate([y[:300], (y[:300] + 1) % 3])
    heavy = fitted(twice, rival, np.repeat([1e-3, 2e-2], 300))
    assert heavy.score(X[:300], rival[300:]) > (0.5 if prune else 0.95)
    assert_array_equal(
        fitted(twice, rival, np.repeat([7, 0], 300)).predict_proba(X),
        fitted(X[:300], y[:300]).predict_proba(X),
    )


def test_a_sampled_tree_counts_the_rows_that_reach_each_leaf():
    values = X + 1e9
    data = Dataset(values, y.astype(np.int32), np.zeros(12, np.int32), 3)
    weights = np.random.default_rng(0).integers(1, 4, len(y)).astype(float)
    tree = grow_sampled_tree(data, weights, 3, 0)
    votes = np.eye(len(tree.nodes))
    reached = Ensemble([Member(plain_space(np.arange(12)), tree, votes)]).scores(values)
    leaves = tree.nodes["column"] == LEAF
    assert_allclose((reached.T @ (np.eye(3)[y] * weights[:, None]))[leaves], tree.counts[leaves])
    assert (tree.probabilities[leaves].max(axis=1) == 1).all()


@pytest.mark.parametrize("seed", range(5))
def test_on_few_rows_a_sampled_tree_starts_with_the_best_cut(seed):
    rows = slice(8 * seed, 8 * seed + 8)
    data = Dataset(X[rows], y[rows].astype(np.int32), np.zeros(12, np.int32), 3)
    children = grow_sampled_tree(data, np.ones(8), 12, seed).counts[1:3]
    peer = DecisionTreeClassifier(criterion="entropy", max_depth=1).fit(X[rows], y[rows]).tree_
    left = entropy(children, base=2, axis=1) @ children.sum(axis=1)
    assert left == pytest.approx(peer.impurity[1:] @ peer.n_node_samples[1:])


@pytest.mark.parametrize("rows", [2, 5, 200])
def test_a_rotation_keeps_distances_however_few_the_rows(rows):
    data, rng = (
        Dataset(X[:rows], y[:rows].astype(np.int32), np.zeros(12, np.int32), 3),
        np.random.default_rng(0),
    )
    basis = fit_basis(data, rng)
    turned, plain = rotated_space(basis, rng).project(X), basis.axes.project(X)
    assert_allclose(np.linalg.norm(turned, axis=1), np.linalg.norm(plain, axis=1))
    assert rows == 2 or not np.allclose(np.abs(turned).sum(axis=1), np.abs(plain).sum(axis=1))


def test_each_step_of_forward_search_takes_the_best_tree():
    data = awkward(2, 400)
    ensemble = grow_forest(
        data.take(np.arange(200)), DESIGNS["fast-random-forest"], 9, 0, 1
    ).ensemble
    rest = data.take(np.arange(200, 400))

    def error(trees):
        scores, true = (
            ensemble.subset(trees).scores(rest.values),
            np.eye(data.n_classes, dtype=bool)[rest.labels],
        )
        lead = (np.where(true, -1, scores).max(axis=1) - scores[true]).round(6)
        return np.mean((np.sign(lead) + 1) / 2)

    order, errors = forward_search(ensemble, rest)
    assert sorted(order) == list(range(9))
    for size in range(9):
        least = min(error([*order[:size], tree]) for tree in order[size:])
        assert errors[size] == pytest.approx(least, abs=0.006) == error(order[: size + 1])


def test_pruning_on_given_rows_leaves_the_original_alone():
    model = FastRotationForestClassifier(30, random_state=0).fit(X[:1000], y[:1000])
    small = model.pruned(X[1000:2000], y[1000:2000], n_trees=5)
    assert (len(small.ensemble_.members), len(model.ensemble_.members)) == (5, 30)
    assert hasattr(model, "oob_score_") and not hasattr(small, "oob_score_")


def test_kappa_is_cohens_against_the_vote_of_the_others():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=500)
    verdicts = np.where(rng.random((4, 500)) < 0.3, 1 - labels, labels)
    kappas = [cohen_kappa_score(said, verdicts.sum(axis=0) - said >= 2) for said in verdicts]
    assert diversity(verdicts, labels) == pytest.approx(
        (np.mean(kappas), np.mean(verdicts == labels))
    )
