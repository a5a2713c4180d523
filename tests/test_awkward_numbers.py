"""Classifiers on large offsets, odd units, constant genes and tiny classes."""

import numpy as np
import pytest
from helpers import CLASSIFIERS, TOY_POSTERIOR, TOY_X, TOY_Y, every_classifier, make_data
from numpy.testing import assert_allclose
from sklearn.base import clone

import fastda
from fastda import DLDA, DQDA, KNN, LDA, QDA, RDA, ShrunkenCentroids

GAUSSIAN = [DLDA(), DQDA(), LDA(), fastda.FisherLDA(), QDA(), RDA(), fastda.TreeBayes()]
gaussian = pytest.mark.parametrize("model", GAUSSIAN, ids=repr)


def posterior(model, X, query, y=TOY_Y):
    return clone(model).fit(X, y).predict_proba(np.array([query], X.dtype))[0, 1]


@gaussian
@pytest.mark.parametrize(
    "change", [np.array, lambda x: x + 1e9, lambda x: x * 1e-8, lambda x: np.float32(x) + 16000]
)
def test_offsets_and_units_change_no_posterior(model, change):
    assert_allclose(
        posterior(model, change(TOY_X), change(np.array([3.5]))), TOY_POSTERIOR, atol=1e-7
    )


@gaussian
def test_far_queries_keep_their_log_posterior(model):
    assert_allclose(clone(model).fit(TOY_X, TOY_Y).predict_log_proba([[200]])[0, 0], -788)


@pytest.mark.parametrize("model", [m for m in GAUSSIAN if type(m) is not QDA], ids=repr)
def test_many_copies_of_a_gene_in_float32_leave_the_midpoint_even(model):
    X = np.tile(TOY_X, 5000).astype(np.float32)
    assert_allclose(posterior(model, X, [3] * 5000), 0.5, atol=1e-6)


@pytest.mark.parametrize("model", [m for m in CLASSIFIERS if type(m) is not KNN], ids=repr)
def test_a_constant_gene_is_ignored(model):
    X = np.c_[TOY_X, np.full(6, 0.1)]
    assert_allclose(
        posterior(model, X, [3.5, 0.2]),
        posterior(model, TOY_X, [3.5]),
        atol=0.01 * isinstance(model, fastda.LVQ),
    )


@pytest.mark.parametrize("model", [m for m in GAUSSIAN if type(m) is not RDA], ids=repr)
def test_a_gene_a_million_times_larger_changes_no_posterior(model):
    X, query = np.c_[TOY_X, [1, -1, 0.5, -1, 0.5, 1]], np.array([3.5, 0.3])
    assert_allclose(posterior(model, X * [1, 1e6], query * [1, 1e6]), posterior(model, X, query))


@pytest.mark.parametrize(
    "model", [DLDA(), DQDA(), LDA(), QDA(), RDA(), ShrunkenCentroids()], ids=repr
)
@pytest.mark.parametrize("noise", [0, 1, 30])
def test_a_gene_that_separates_perfectly_gives_no_errors(model, noise, rng):
    X = np.c_[[2, 2, 2, 7, 7, 7], rng.normal(size=(6, noise))]
    if type(model) is QDA and noise == 30:
        X = X[:, :2]
    assert clone(model).fit(X, TOY_Y).score(X, TOY_Y) == 1


def test_one_flat_gene_does_not_overrule_fifty():
    X = np.c_[np.tile(TOY_X, 50), [1, 1, 1, 0, 1, 2]]
    assert DQDA().fit(X, TOY_Y).predict([[1] * 50 + [1.5]]) == 0


def test_flat_genes_do_not_drag_s0_to_zero():
    X, y = make_data(p=8)
    plain, padded = (ShrunkenCentroids().fit(Z, y) for Z in (X, np.c_[X, np.full((30, 50), 0.1)]))
    assert_allclose(padded.centroids_[:, :8], plain.centroids_)
    assert_allclose(padded.centroids_[:, 8:], 0.1)


@every_classifier
def test_a_class_of_one_sample_is_fitted_by_all_but_qda(model):
    X, y = np.r_[TOY_X, [[20]]], ["a"] * 3 + ["b"] * 3 + ["lone"]
    if type(model) is QDA:
        with pytest.raises(ValueError, match="'lone' is too small"):
            clone(model).fit(X, y)
        return
    fitted = clone(model).fit(X, y)
    assert_allclose(fitted.predict_proba(X).sum(axis=1), 1)
    assert isinstance(model, KNN | fastda.CART) or fitted.predict([[19]]) == "lone"


def test_collinear_class_means_keep_both_variates():
    X = np.concatenate([np.array([[0, 1], [1, 0], [-1, -1]]) + 3 * k for k in range(3)])
    model = LDA().fit(X, np.repeat([0, 1, 2], 3))
    assert model.transform(X).shape[1] == len(model.get_feature_names_out()) == 2
    assert_allclose(model.explained_variance_ratio_, [1, 0])
