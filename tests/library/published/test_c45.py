import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from ateam import C45Classifier
from ateam.dataset import Dataset
from ateam.published.spaces.space import plain_space
from ateam.published.trees.arrays import FULL_GROWN, LEAF, RANK_SHIFT, ROW_MASK
from ateam.published.trees.growing import grow_tree
from ateam.published.trees.presorting import presort
from ateam.published.voting.ensemble import Ensemble, Member
from benchmarks import weka
from benchmarks.suites import SUITES, Split, splits
from made_up import awkward, mixed

needs_weka = pytest.mark.skipif(not weka.AVAILABLE, reason="Weka or a JDK is not installed")


def agreement(split, *options, **settings):
    ours = C45Classifier(**settings).fit(split.X, split.y).predict(split.X_test)
    return np.mean(ours == weka.run_weka(split, "trees.J48", *options)[0])


@needs_weka
@pytest.mark.parametrize("name", SUITES["small"] + SUITES["medium"] + SUITES["mixed"])
def test_predictions_are_those_of_j48(data_folder, name):
    assert agreement(next(splits(data_folder, name))) >= 0.99


@needs_weka
@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ([], {}),
        (["-U"], {"unpruned": True}),
        (
            ["-S", "-C", "0.1", "-M", "5"],
            {"subtree_raising": False, "confidence": 0.1, "min_leaf": 5},
        ),
    ],
)
def test_the_settings_are_those_of_j48(options, settings):
    X, y = mixed(1500)
    X["colour"] = X["colour"].mask(X.index % 9 == 0).astype("category")
    y = y.mask(y.index % 7 == 0, "odd").to_numpy(str)
    assert agreement(Split(X[:800], X[800:], y[:800], y[800:]), *options, **settings) >= 0.99


def test_the_first_split_of_a_full_grown_tree_is_scikit_learns():
    for seed in range(10):
        X, y = make_classification(300, 6, n_informative=4, n_classes=3, random_state=seed)
        root = grow_tree(
            Dataset(X, y.astype(np.int32), np.zeros(6, np.int32), 3), FULL_GROWN
        ).nodes[0]
        theirs = DecisionTreeClassifier(criterion="entropy", max_depth=1).fit(X, y).tree_
        assert root["column"] == theirs.feature[0]
        assert root["threshold"] == pytest.approx(theirs.threshold[0], abs=1e-5)


@pytest.mark.parametrize("factor", [1e-12, 1e-3, 1e9])
def test_units_never_change_a_tree(factor):
    X, y = mixed()
    scaled = X.assign(x=X["x"] * factor, y=X["y"] * factor)
    plain, other = C45Classifier().fit(X[:400], y[:400]), C45Classifier().fit(scaled[:400], y[:400])
    assert plain.n_nodes_ == other.n_nodes_ > 5
    assert_allclose(plain.predict_proba(X), other.predict_proba(scaled))


@pytest.mark.parametrize("seed", range(12))
def test_a_weight_counts_as_so_many_rows(seed):
    data = awkward(seed)
    weights = np.random.default_rng(seed).integers(1, 4, len(data.labels))
    weighted = grow_tree(data, weights=weights)
    repeated = grow_tree(data.take(np.repeat(np.arange(len(weights)), weights)))
    assert_array_equal(weighted.nodes["column"], repeated.nodes["column"])
    assert_allclose(weighted.counts, repeated.counts, atol=1e-6)


def walk(tree, row, index=0):
    """C4.5's prediction, written plainly."""
    node = tree.nodes[index]
    if node["column"] != LEAF:
        value, children = (
            row[node["column"]],
            range(node["first"], node["first"] + node["children"]),
        )
        if np.isnan(value):
            parts = (tree.nodes[c]["weight"] * walk(tree, row, c) for c in children)
            return sum(parts) / node["weight"]
        code = value if np.isnan(node["threshold"]) else value > node["threshold"]
        for child in children:
            if tree.nodes[child]["code"] == code:
                return walk(tree, row, child)
    return tree.probabilities[index]


@pytest.mark.parametrize("seed", range(12))
def test_the_compiled_vote_is_the_plain_walk(seed):
    data = awkward(seed, 300)
    trees = [grow_tree(data.take(np.arange(at, at + 60)), FULL_GROWN) for at in (0, 60, 120)]
    space = plain_space(np.arange(len(data.arity)))
    ensemble = Ensemble([Member(space, tree, tree.probabilities) for tree in trees])
    expected = [np.mean([walk(tree, row) for tree in trees], axis=0) for row in data.values]
    assert_allclose(ensemble.predict_proba(data.values), expected, atol=1e-9)


def test_an_unseen_category_and_an_empty_row_get_a_prediction():
    X, y = mixed()
    new = pd.DataFrame({"colour": ["mauve", None], "x": [-1, None], "y": [-1, None], "noise": 0})
    shares = C45Classifier().fit(X, y).predict_proba(new)
    assert_allclose(shares.sum(axis=1), 1)
    assert_allclose(shares[1], y.value_counts(normalize=True).sort_index(), atol=0.02)


def test_presorting_tells_apart_values_that_differ_in_their_last_bits():
    rng = np.random.default_rng(0)
    close = 1e15 + rng.integers(40, size=500)
    values = np.column_stack([close, -close, rng.choice([-0.0, 0.0, 5e-324, -1, np.nan], 500)])
    labels = rng.integers(3, size=500).astype(np.int32)
    keys = presort(Dataset(values, labels, np.zeros(3, np.int32), 3)).keys
    for column, cells in enumerate(np.nan_to_num(values.T, nan=np.inf)):
        assert_array_equal(keys[column] & ROW_MASK, np.lexsort((labels, cells)))
        assert len(set(keys[column] >> RANK_SHIFT)) == len(set(cells))
