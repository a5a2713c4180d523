"""Growing and pruning a classification tree."""

import numpy as np
import pytest
from helpers import assert_equals_refit, make_data
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeClassifier

from fastda import CART, evaluate
from fastda.classifiers.cart import _compute_pruning_penalties


def test_pruning_sequence_matches_scikit_learn():
    X, y = make_data(n=200, p=5)
    tree = DecisionTreeClassifier(random_state=0)
    expected, grown = tree.cost_complexity_pruning_path(X, y).ccp_alphas, tree.fit(X, y).tree_
    children = np.c_[grown.children_left, grown.children_right]
    cut_at = _compute_pruning_penalties(children, grown.impurity * grown.n_node_samples / 200)
    assert_allclose(np.unique(cut_at.round(10)), np.unique(expected.round(10)), atol=1e-9)


def test_cart_prunes_to_the_true_tree(rng):
    X = rng.uniform(size=(600, 6))
    y = ((X[:, 1] > 0.3) & (X[:, 4] > 0.4)) ^ (rng.random(600) < 0.08)
    model = CART().fit(X, y)
    assert (model.n_leaves_, set(model.split_genes_)) == (3, {-1, 1, 4})


@pytest.mark.parametrize("n_genes", [1, 2, 4])
@pytest.mark.parametrize("min_leaf", [1, 12])
@pytest.mark.parametrize("groups", [None, np.arange(400) // 2], ids=["alone", "grouped"])
def test_a_class_that_has_one_pattern_of_discrete_features_is_learned(
    n_genes, min_leaf, groups, rng
):
    X = rng.integers(2, size=(400, n_genes))
    y = X.all(axis=1)
    model = CART(min_leaf=min_leaf).fit(X, y, groups=groups)
    assert model.n_leaves_ == n_genes + 1
    assert_array_equal(model.predict(X), y)


def test_discrete_noise_is_pruned_and_folds_equal_refits(rng):
    X = rng.integers(3, size=(600, 3))
    y = (X[:, 1] == 2) ^ (rng.random(600) < 0.1)
    model = CART().fit(X, y)
    assert (model.n_leaves_, model.split_genes_[0]) == (2, 1)
    assert_equals_refit(evaluate(CART(), X, y, cv=3), CART(), X, y)
    rows, copies = np.unique(np.c_[X, y], axis=0, return_counts=True)
    weighted = CART().fit(rows[:, :3], rows[:, 3] == 1, sample_weight=copies)
    assert_allclose(weighted.predict_proba(X), model.predict_proba(X))


def test_copies_of_continuous_samples_do_not_vouch_for_each_other(rng):
    X, y = rng.normal(size=(80, 3)), np.arange(80) < 15
    leaves = CART().fit(X, y).n_leaves_
    assert CART().fit(X.repeat(9, axis=0), y.repeat(9)).n_leaves_ == leaves < 4
