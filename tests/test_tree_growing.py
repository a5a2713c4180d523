"""Growing and pruning CART's trees, against scikit-learn and a search of every choice."""

import signal
import time

import numpy as np
import pandas as pd
import pytest
from helpers import make_data
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare
from sklearn.tree import DecisionTreeClassifier

from fastda import CART
from fastda._kernels import threads
from fastda.classifiers.cart import _find_leaves, _Grower

FITTED = ("children_", "split_genes_", "split_values_", "node_counts_", "penalty_", "support_")
VALUES = {
    "continuous": lambda X: X,
    "rounded": np.round,
    "binary": lambda X: 1.0 * (X > 0),
    "mostly zero": lambda X: np.round(X) * (np.abs(X) > 1.2),
}
any_values = pytest.mark.parametrize("kind", VALUES)


def problem(seed, kind):
    """A grower on small random data, with weights, a loss matrix and a least leaf; and its X."""
    rng = np.random.default_rng(seed)
    n, p, classes = rng.integers(8, 60), rng.integers(1, 6), rng.integers(2, 5)
    y = rng.integers(classes, size=n)
    X = VALUES[kind](rng.normal(size=(n, p)) + 0.3 * y[:, None])
    weights, loss = np.ones(n), 1 - np.eye(classes)
    if seed % 2:
        weights, loss = rng.uniform(0.2, 3, n), loss * rng.uniform(1, 4, loss.shape)
    return _Grower(X, y, weights, loss / weights.sum(), 1 + seed % 3, seed=0), X


def members(tree, X, rows):
    """A mask of the rows in each node."""
    inside = {0: rows}
    for node in np.flatnonzero(tree.genes >= 0):
        low, high = tree.children[node]
        is_low = X[:, tree.genes[node]] <= tree.values[node]
        inside[low], inside[high] = inside[node] & is_low, inside[node] & ~is_low
    return inside


def gini(y, weights):
    totals = np.bincount(y, weights)
    return totals.sum() * (1 - ((totals / totals.sum()) ** 2).sum())


def best_branch(tree, risks, penalty, node=0):
    """The cost and the leaves of the smallest branch with the least risk + penalty * leaves."""
    as_leaf = risks[node] + penalty
    if tree.genes[node] < 0:
        return as_leaf, [node]
    low, high = (best_branch(tree, risks, penalty, child) for child in tree.children[node])
    if as_leaf <= low[0] + high[0] + 1e-11:
        return as_leaf, [node]
    return low[0] + high[0], low[1] + high[1]


@any_values
@pytest.mark.parametrize("seed", range(12))
def test_every_node_takes_the_best_split_there_is(seed, kind):
    grower, X = problem(seed, kind)
    y, rows = grower.labels, np.arange(len(X)) % 5 > 0
    importance = grower.weights * grower.costs.sum(axis=1)[y]
    tree = grower.grow(grower.weights * rows)
    nodes = members(tree, X, rows)
    assert len(nodes) == len(tree.genes)

    def impurity(sides):
        return sum(gini(y[side], importance[side]) for side in sides)

    for node, inside in nodes.items():
        counts = np.bincount(y[inside], grower.weights[inside], len(grower.costs))
        assert_allclose(tree.counts[node], counts)
        cuts = [(inside & (x <= cut), inside & (x > cut)) for x in X.T for cut in set(x[inside])]
        allowed = [sides for sides in cuts if min(map(np.sum, sides)) >= grower.min_leaf]
        if len(set(y[inside])) == 1 or not allowed:
            assert tree.children[node].tolist() == [-1, -1]
            continue
        low, high = (nodes[child] for child in tree.children[node])
        assert min(low.sum(), high.sum()) >= grower.min_leaf
        assert_allclose(impurity([low, high]), min(map(impurity, allowed)), atol=1e-12)
        x = X[:, tree.genes[node]]
        assert_allclose(tree.values[node], (x[low].max() + x[high].min()) / 2)


@pytest.mark.parametrize("seed", range(5))
def test_the_full_tree_is_scikit_learns(seed):
    # Random weights and large leaves leave no two splits equally good.
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(400, 4)).astype(np.float32), rng.integers(3, size=400)
    weights = rng.uniform(0.5, 2, 400)
    tree = _Grower(X, y, weights, 1 - np.eye(3), 12, seed=0).grow(weights)
    learner = DecisionTreeClassifier(min_samples_leaf=12, random_state=0).fit(X, y, weights)
    expected, splits = learner.tree_, tree.genes >= 0
    assert_array_equal(tree.children, np.c_[expected.children_left, expected.children_right])
    assert_array_equal(tree.genes[splits], expected.feature[splits])
    assert_allclose(tree.values[splits], expected.threshold[splits])
    assert_allclose(tree.counts.sum(axis=1), expected.weighted_n_node_samples)
    assert_array_equal(_find_leaves(X, tree.children, tree.genes, tree.values), learner.apply(X))


@any_values
@pytest.mark.parametrize("seed", range(6))
def test_pruning_keeps_the_smallest_tree_of_least_cost(seed, kind):
    grower, _ = problem(seed, kind)
    tree = grower.grow(grower.weights)
    risks = (tree.counts @ grower.costs).min(axis=1)
    steps = np.unique(tree.cut_at)
    for penalty in [*steps, *(steps[1:] - 1e-8)]:
        pruned = tree.pruned(penalty)
        leaves = best_branch(tree, risks, penalty)[1]
        assert_allclose(pruned["node_counts_"][pruned["split_genes_"] < 0], tree.counts[leaves])


@any_values
@pytest.mark.parametrize("seed", range(6))
def test_held_out_loss_is_that_of_each_pruned_tree(seed, kind):
    grower, X = problem(seed, kind)
    y, weights, costs = grower.labels, grower.weights, grower.costs
    parts, penalties = np.arange(len(X)) % 3, np.array([0, 0.0071, 0.0213, 0.0577, 0.131, np.inf])
    expected = np.zeros(len(penalties))
    for part in range(3):
        test = parts == part
        tree = grower.grow(weights * ~test, 1 + part)
        risks, nodes = tree.counts @ costs, members(tree, X, test)
        as_shares = risks.min(axis=1) * weights.sum() / weights[~test].sum()
        for slot, penalty in enumerate(penalties):
            for leaf in best_branch(tree, as_shares, penalty)[1]:
                expected[slot] += weights[nodes[leaf]] @ costs[y[nodes[leaf]], risks[leaf].argmin()]
    assert_allclose(grower.cross_validate(parts, penalties), expected, atol=1e-12)


def test_a_tree_as_deep_as_its_samples_are_many():
    X, y, weights = np.arange(3000.0)[:, None], np.arange(3000) % 2, np.ones(3000)
    tree = _Grower(X, y, weights, 1 - np.eye(2), 1, seed=0).grow(weights)
    assert_array_equal(np.sort(tree.values[tree.genes >= 0]), np.arange(2999) + 0.5)


@pytest.mark.parametrize(
    "pair", [(1, np.nextafter(1, 2)), (np.nextafter(1, 0), 1), (0, 5e-324), (-1.7e308, 1.7e308)]
)
def test_any_two_floats_are_told_apart(pair):
    X, y = np.repeat(pair, 4)[:, None], np.repeat([0, 1], 4)
    assert_array_equal(CART().fit(np.c_[X, np.tile(range(4), 2)], y).predict(np.c_[X, y]), y)


def test_a_split_that_gains_nothing_leads_to_ones_that_do():
    X, y, weights = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0]), np.ones(4)
    tree = _Grower(X, y, weights, (1 - np.eye(2)) / 4, 1, seed=0).grow(weights)
    assert tree.genes.tolist() in ([0, 1, -1, -1, 1, -1, -1], [1, 0, -1, -1, 0, -1, -1])
    assert_allclose(tree.cut_at[tree.genes >= 0], 0.5 / 3)


@pytest.mark.parametrize("seed", range(5))
def test_a_tie_goes_to_the_widest_margin_in_ranks(seed):
    # Gene 0 sets class 0 apart. The others tell 1 from 2, and class 0 lies between them in gene 2.
    y, weights = np.repeat([0, 1, 2], [4, 2, 2]), np.ones(8)
    X = np.c_[y > 0, [0, 1, 90, 91, -1, 2, 80, 92], [2, 3, 4, 5, 0, 1, 6, 7]]
    tree = _Grower(X, y, weights, 1 - np.eye(3), 1, seed).grow(weights)
    assert_array_equal(tree.genes, [0, -1, 2, -1, -1])


def test_random_state_chooses_among_equal_genes():
    y = np.repeat([0, 1], 10)
    X = np.arange(20.0)[:, None] * [1, -1, 3]
    roots = [[CART(random_state=s).fit(X, y).split_genes_[0] for s in range(20)] for _ in range(2)]
    assert roots[0] == roots[1]
    assert set(roots[0]) == {0, 1, 2}


def test_each_node_chooses_evenly_among_equal_genes():
    X, y, weights = np.tile(np.arange(901.0)[:, None], 3), np.arange(901) % 2, np.ones(901)
    tree = _Grower(X, y, weights, 1 - np.eye(2), 1, seed=0).grow(weights)
    assert chisquare(np.bincount(tree.genes[tree.genes >= 0], minlength=3)).pvalue > 0.001


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_weights_of_any_size_grow_the_same_tree(scale):
    grower, _ = problem(3, "continuous")
    expected, scaled = grower.grow(grower.weights), grower.grow(grower.weights * scale)
    assert_array_equal(scaled.genes, expected.genes)
    assert_array_equal(scaled.values, expected.values)


def test_rows_that_rounding_loses_do_not_hide_a_split(rng):
    X = rng.normal(size=(80, 5))
    y, weights = 1 * (X[:, 3] > 0), np.where(np.arange(80) < 40, 1, 1e-18)
    y[40:] = rng.integers(2, size=40)
    model = CART().fit(X, y, weights * 1e3)
    assert_array_equal(model.split_genes_, [3, -1, -1])


def test_nothing_to_split_leaves_the_root():
    X, y = make_data()
    for model in (CART(min_leaf=10**30).fit(X, y), CART().fit(np.ones_like(X), y)):
        assert_array_equal(model.node_counts_, [np.bincount(y)])
        assert not model.support_.any()


def test_precision_tables_and_threads_change_nothing(monkeypatch):
    X, y = make_data(n=90, p=400)
    X = X.astype(np.float32)
    monkeypatch.setattr(threads, "thread_count", lambda: 1)
    expected = CART().fit(X.astype(np.float64), y)
    assert expected.n_leaves_ > 1
    for count, form in ((1, X), (3, X), (2, pd.DataFrame(X))):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        model = CART().fit(form, y)
        for name in FITTED:
            assert_array_equal(getattr(model, name), getattr(expected, name))


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer's signal")
def test_ctrl_c_is_seen_inside_one_tree():
    n = 200_000  # a chain of so many nodes would take minutes
    grower = _Grower(np.arange(n)[:, None], np.arange(n) % 2, np.ones(n), 1 - np.eye(2), 1, seed=0)
    before, start = signal.signal(signal.SIGVTALRM, signal.default_int_handler), time.process_time()
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            grower.grow(grower.weights)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert time.process_time() - start < 10
