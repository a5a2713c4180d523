"""Each classifier against R or the plain formula."""

import numpy as np
import pandas as pd
import pytest
from helpers import class_statistics, fitted_posteriors, gaussian_posteriors, make_data
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path

import fastda
from fastda import DLDA, DQDA, LDA, LVQ, QDA, RDA, NearestMean, ShrunkenCentroids


@pytest.mark.parametrize(
    ("model", "data", "key"),
    [
        (LDA(), "tall", "lda"),
        (LDA(priors=[0.5, 0.2, 0.3]), "tall", "lda_priors"),
        (LDA(priors={"c": 0.3, "b": 0.2, "a": 0.5}, n_components=1), "tall", "lda_one_variate"),
        (fastda.FisherLDA(), "tall", "lda_equal"),
        (QDA(), "tall", "qda"),
        (RDA(), "tall", "rda_tall"),
        (RDA(0.6, 0.3), "wide", "rda_wide"),
    ],
)
def test_posteriors_equal_mass_and_klar(model, data, key, r, isa):
    assert_allclose(fitted_posteriors(model, r[data]), r[key], atol=1e-8, rtol=0)


def test_singular_lda_warns_and_matches_mass(r):
    with pytest.warns(UserWarning, match="singular"):
        assert_allclose(
            fitted_posteriors(LDA(shrinkage=0), r["wide"]), r["lda_singular"], atol=1e-8
        )


def test_canonical_variates_equal_mass(r):
    model = LDA(priors=r["priors"]).fit(r["tall"]["X"], r["tall"]["y"])
    signs = np.sign(model.scalings_[0] * r["lda_scalings"][0])
    assert_allclose(model.scalings_ * signs, r["lda_scalings"], atol=1e-9)
    assert_allclose(model.explained_variance_ratio_, r["lda_shares"])
    assert_allclose(model.transform(r["tall"]["queries"]) * signs, r["lda_variates"], atol=1e-9)


@pytest.mark.parametrize(
    ("data", "shrinkage"), [("tall", "auto"), ("wide", None), ("pair", "auto")]
)
def test_shrunken_lda_equals_sda(data, shrinkage, r):
    model = LDA(shrinkage)
    assert_allclose(fitted_posteriors(model, r[data]), r["sda"][data]["posterior"], atol=1e-8)
    assert_allclose(model.shrinkage_, r["sda"][data]["intensity"])


def test_shrunken_centroids_equal_pamr(r):
    for threshold, expected in zip((0, 0.5, 1), r["pamr"], strict=True):
        assert_allclose(
            fitted_posteriors(ShrunkenCentroids(threshold), r["wide"]), expected, atol=1e-10
        )


def test_lvq_equals_olvq1_in_r(r, isa):
    X, y, stored = np.array(r["tall"]["X"]), np.array(r["tall"]["y"]), r["lvq"]
    model = LVQ(codebook=(X[stored["start"]], y[stored["start"]]), order=stored["order"]).fit(X, y)
    assert_allclose(model.prototypes_, stored["prototypes"], atol=1e-10)
    assert list(model.predict(r["tall"]["queries"])) == stored["calls"]


def shrunk(S, a):
    return (1 - a) * S + a * np.diag(S.diagonal())


def friedman(own, S, pooling, shrinkage):
    A = (1 - pooling) * own + pooling * S
    return (1 - shrinkage) * A + shrinkage * A.trace() / len(A) * np.eye(len(A))


@pytest.mark.parametrize("p", [7, 1000])
@pytest.mark.parametrize(
    ("model", "covariance"),
    [
        (DLDA(), lambda own, S: shrunk(S, 1)),
        (DQDA(), lambda own, S: shrunk(own, 1)),
        (NearestMean(), lambda own, S: np.eye(len(S))),
        (LDA(0.3), lambda own, S: shrunk(S, 0.3)),
        (RDA(0.4, 0.2), lambda own, S: friedman(own, S, 0.4, 0.2)),
    ],
)
def test_posteriors_equal_the_dense_gaussian_formulas(model, covariance, p):
    X, y = make_data(n=46, p=p, effect=0.2)
    X, y, queries = X[:40], y[:40], X[40:]
    means, own, pooled, priors = class_statistics(X, y)
    covariances = [covariance(S, pooled) for S in own]
    expected = gaussian_posteriors(queries, means, covariances, priors)
    assert_allclose(model.fit(X, y).predict_proba(queries), expected, atol=1e-9)
    assert_allclose(model.predict_log_proba(queries), np.log(expected), atol=1e-8)
    if isinstance(model, LDA | RDA):
        genes = [5, 1, 2]
        cells = np.ix_(range(3), genes, genes)
        assert_allclose(model.class_covariances(genes), np.array(own)[cells])
        assert_allclose(
            model.class_covariances(genes, regularized=True), np.array(covariances)[cells]
        )
        assert_allclose(model.pooled_covariance(genes), pooled[np.ix_(genes, genes)])
        assert max(np.size(value) for value in vars(model).values()) <= X.size


def test_covariances_can_be_asked_for_by_gene_name():
    X, y = make_data(p=4)
    model = QDA().fit(pd.DataFrame(X, columns=list("abcd")), y)
    assert_allclose(model.pooled_covariance(["d", "a"]), class_statistics(X[:, [3, 0]], y)[2])
    with pytest.raises(ValueError, match="'e'"):
        model.class_covariances(["e"])


def test_tree_bayes_is_the_gaussian_of_its_tree(rng, isa):
    X, y = make_data(n=50, p=45)
    X = X @ (np.eye(45) + rng.normal(size=(45, 45)) / 6)
    means, _, pooled, priors = class_statistics(X, y)
    sd = np.sqrt(pooled.diagonal())
    correlations = pooled / np.outer(sd, sd)
    tree = minimum_spanning_tree(-np.log(np.abs(correlations)) * (1 - np.eye(45)))
    signs = shortest_path((tree > 0).multiply(2 + (correlations < 0)), directed=False) % 2
    covariance = np.exp(-shortest_path(tree, directed=False)) * (1 - 2 * signs) * np.outer(sd, sd)
    queries = rng.normal(size=(9, 45))
    expected = gaussian_posteriors(queries, means, [covariance] * 3, priors)
    assert_allclose(fastda.TreeBayes().fit(X, y).predict_proba(queries), expected, atol=1e-9)


def test_projection_pursuit_finds_a_curved_boundary(rng):
    X = rng.normal(size=(900, 4))
    y = np.abs(X @ [1, -1, 0, 0] - 0.7) < 1
    assert fastda.ProjectionPursuit().fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.9
    assert LDA().fit(X[:400], y[:400]).score(X[400:], y[400:]) < 0.8


@pytest.mark.parametrize(("p", "same_as"), [(10, 0), (11, "auto")])
def test_lda_shrinks_beyond_a_quarter_of_the_degrees_of_freedom(p, same_as):
    X, y = make_data(n=42, p=p, classes=2)
    expected = LDA(same_as).fit(X, y).predict_proba(X)
    streamed = LDA().partial_fit(X[:30], y[:30], [0, 1]).partial_fit(X[30:], y[30:])
    for model in (LDA().fit(X, y), streamed):
        assert_allclose(model.predict_proba(X), expected, atol=1e-9)
