"""The search for nearest neighbours, and the classifiers that go by distance."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_equals_refit,
    class_statistics,
    every_metric,
    fitted_posteriors,
    make_data,
    pairwise_complete,
    two_tables,
)
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from fastda import KNN, Bootstrap, NearestMean, SelectGenes, evaluate
from fastda.assessment.permutations import generate_permutations
from fastda.distance import nearest


@every_metric
@given(tables=two_tables())
def test_the_search_equals_sorting_scipys_distances(metric, options, isa, tables):
    queries, X, weighting = tables
    options = options | weighting
    expected = cdist(queries.astype(float), X.astype(float), metric, **options)
    distances, indices = nearest(X, queries, min(len(X), 3), metric, **options)
    assert_array_equal(indices, expected.argsort(axis=1)[:, :3])
    assert_allclose(distances, np.sort(expected)[:, :3], rtol=1e-10, atol=1e-15)


def test_the_search_spans_blocks_and_threads_and_gives_copies_in_order(rng, isa):
    X = rng.normal(size=(1100, 37))
    assert_array_equal(nearest(X, X, 600)[1], cdist(X, X).argsort(axis=1)[:, :600])
    many = np.tile(X, (40, 1))
    assert_array_equal(nearest(many, X[5:6], 30)[1][0], 5 + 1100 * np.arange(30))


def test_the_search_is_exact_at_a_large_offset(isa):
    X = np.full((2, 20), 1e8)
    X[:, 0] += [3, 1]
    assert nearest(X, np.full((1, 20), 1e8))[1].item() == 1


@every_metric
def test_the_search_uses_the_genes_that_both_samples_have(metric, options, rng, isa):
    X, w = rng.normal(size=(11, 70)), rng.random(70)
    X[rng.random(X.shape) < 0.2] = np.nan
    _, indices = nearest(X, X, 3, metric, w=w, missing="pairwise", **options)
    assert_array_equal(indices, pairwise_complete(X, metric, w, **options).argsort()[:, :3])


def test_the_search_refuses_samples_that_share_no_gene(isa):
    X = [[1, np.nan], [np.nan, 2]]
    with pytest.raises(ValueError, match="share no observed gene"):
        nearest(X, X, 2, missing="pairwise")


@every_metric
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_the_search_names_a_value_that_is_not_finite(metric, options, value, name, rng, isa):
    queries, X = rng.normal(size=(2, 5, 9))
    X[3, 7] = value
    with pytest.raises(ValueError, match=f"X contains {name} at row 3, column 7"):
        nearest(X, queries, 1, metric, **options)


def test_knn_equals_knn_in_r(r):
    for k, expected in zip((1, 3, 5), r["knn"], strict=True):
        model = KNN(k)
        assert_allclose(fitted_posteriors(model, r["pair"]).max(axis=1), expected["share"])
        assert list(model.predict(r["pair"]["queries"])) == expected["calls"]


@pytest.mark.parametrize(
    "metric", ["euclidean", "cityblock", "canberra", "correlation", "minkowski", "mahalanobis"]
)
def test_classifiers_agree_with_scipys_distances_under_every_metric(metric, rng):
    (X, y), queries = make_data(n=45, p=6), rng.normal(size=(40, 6))
    means, _, pooled, _ = class_statistics(X, y)
    ours = {"p": 2.5} if metric == "minkowski" else {}
    theirs = {"VI": np.linalg.inv(pooled)} if metric == "mahalanobis" else ours
    closest = cdist(queries, means, metric, **theirs).argmin(axis=1)
    assert_array_equal(NearestMean(metric, **ours).fit(X, y).predict(queries), closest)
    for weights in ("uniform", "distance"):
        peer = KNeighborsClassifier(4, metric="precomputed", weights=weights)
        peer.fit(cdist(X, X, metric, **theirs), y)
        expected = peer.predict_proba(cdist(queries, X, metric, **theirs))
        own = KNN(4, metric, weights, **ours).fit(X, y).predict_proba(queries)
        assert_allclose(own, expected, atol=1e-8)


@pytest.mark.parametrize("model", [KNN, NearestMean])
def test_scales_are_learned_in_fit(model, rng):
    (X, y), queries = make_data(p=5), rng.normal(size=(20, 5))
    sd = X.std(axis=0, ddof=1)
    expected = model().fit(X / sd, y).predict_proba(queries / sd)
    assert_allclose(
        model(scale="sd").fit(X * 1e3, y).predict_proba(queries * 1e3), expected, atol=1e-9
    )


@pytest.mark.parametrize("model", [KNN(3, missing="pairwise"), NearestMean(missing="pairwise")])
def test_samples_with_gaps_are_classified_and_empty_ones_refused(model, rng):
    X, y = make_data(effect=4)
    X[rng.random(X.shape) < 0.2] = np.nan
    assert model.fit(X[:20], y[:20]).score(X[20:], y[20:]) == 1
    with pytest.raises(ValueError, match="too few observed genes"):
        model.predict(np.full((1, 40), np.nan))


def test_all_ties_with_the_kth_neighbour_vote(rng):
    X, y = rng.integers(0, 3, size=(300, 2)), rng.integers(0, 3, 300)
    queries = rng.integers(0, 5, size=(30, 2)) / 2
    distances = cdist(queries, X)
    votes = (distances <= np.sort(distances)[:, 1:2]) * 1.0 @ np.eye(3)[y]
    assert_allclose(
        KNN(2).fit(X, y).predict_proba(queries), votes / votes.sum(1)[:, None], atol=1e-8
    )


def tied_data(kind, rng, n=400):
    """Copies of a few rows; copies of one among others; and distinct rows at equal distances."""
    if kind == "copies":
        return rng.integers(2, size=(n, 2)) * 1.0
    if kind == "one common row":
        return rng.normal(size=(n, 3)) * (rng.random((n, 1)) < 0.5)
    return np.eye(n)


TIES = ["copies", "one common row", "shells"]


@pytest.mark.parametrize("kind", TIES)
@pytest.mark.parametrize("k", [1, 5, 150])
def test_long_ties_all_vote_with_their_weights(kind, k, rng):
    X, y, weights = tied_data(kind, rng), rng.integers(3, size=400), rng.integers(3, size=400)
    distances = cdist(X, X.repeat(weights, 0))
    voters = distances <= np.sort(distances)[:, k - 1, None] * (1 + 1e-9)
    votes = voters * 1.0 @ np.eye(3)[y.repeat(weights)]
    own = KNN(k).fit(X, y, sample_weight=weights).predict_proba(X)
    assert_allclose(own, votes / votes.sum(axis=1, keepdims=True), atol=1e-8)


@pytest.mark.parametrize("kind", TIES)
@pytest.mark.parametrize("cv", [3, 10, "loo"])
@pytest.mark.parametrize("steps", [[], [SelectGenes(2)]], ids=str)
def test_folds_of_tied_data_equal_refits(kind, cv, steps, rng):
    X, y, model = tied_data(kind, rng), rng.integers(3, size=400), make_pipeline(*steps, KNN())
    assert_equals_refit(evaluate(model, X, y, cv=cv, group_replicates=False), model, X, y)


@pytest.mark.parametrize("kind", TIES)
def test_bootstrap_samples_of_tied_data_equal_refits(kind, rng):
    X, y, cv = tied_data(kind, rng), rng.integers(3, size=400), Bootstrap(5, random_state=0)
    result = evaluate(KNN(), X, y, cv=cv, group_replicates=False)
    assert_equals_refit(result, KNN(), X, y, list(cv.split(X, y)))


@pytest.mark.parametrize("kind", ["copies", "one common row"])
@pytest.mark.parametrize("cv", [3, "loo", "resubstitution"])
def test_each_permutation_of_tied_data_equals_a_fresh_run(kind, cv, rng):
    X, y = tied_data(kind, rng), rng.integers(3, size=400)
    result = evaluate(KNN(), X, y, cv=cv, permutations=3)
    (orders,) = generate_permutations(y, None, 3, 0, 3)
    assert list(result.null_errors) == [evaluate(KNN(), X, y[o], cv=cv).error for o in orders]


def test_a_tied_vote_goes_to_the_nearer_class():
    for names in (["a", "b"], ["b", "a"]):
        for step in (1, -1):
            model = KNN(2).fit([[0], [3]][::step], names[::step])
            assert list(model.predict([[1], [2]])) == names


def test_pearson_refuses_two_genes_and_constant_samples():
    X, y = make_data(p=5)
    with pytest.raises(ValueError, match="at least 3 genes"):
        KNN(metric="pearson").fit(X[:, :2], y)
    table = pd.DataFrame(X, index=[f"s{i}" for i in range(30)])
    model = KNN(metric="pearson").fit(table, y)
    table.iloc[4] = 0.1
    for call in (model.predict, lambda X: NearestMean("pearson").fit(X, y)):
        with pytest.raises(ValueError, match=r"'s4'.* is constant"):
            call(table)


def test_gene_weights_in_another_order_are_refused():
    table = pd.DataFrame(make_data(p=3)[0], columns=list("abc"))
    with pytest.raises(ValueError, match="w is not indexed as the data"):
        KNN(w=pd.Series([0, 0, 1], list("cba"))).fit(table, np.arange(30) % 2)
