"""How priors and a loss turn any classifier's likelihoods into posteriors and calls."""

import numpy as np
import pytest
from helpers import every_classifier, make_data
from numpy.testing import assert_allclose
from sklearn.base import clone

import fastda
from fastda import DLDA, DQDA, KNN, LDA, QDA, RDA, ShrunkenCentroids


@pytest.mark.parametrize(
    "model", [DLDA(), DQDA(), QDA(), RDA(), KNN(7, weights="distance")], ids=repr
)
def test_priors_reweight_the_posterior(model, rng):
    (X, y), queries = make_data(n=40, p=3), rng.normal(size=(20, 3))
    plain = clone(model).fit(X, y)
    for priors, values in (("equal", 1), ([0.7, 0.2, 0.1], np.array([7, 2, 1]))):
        odds = plain.predict_proba(queries) / plain.priors_ * values
        own = clone(model).set_params(priors=priors).fit(X, y).predict_proba(queries)
        assert_allclose(own, odds / odds.sum(axis=1, keepdims=True), atol=1e-8)


@every_classifier
@pytest.mark.parametrize(
    ("loss", "matrix"),
    [
        ([[0.5, 1, 3], [2, 0, 9], [1, 4, 0]],) * 2,
        ([1, 6.5, 2], [[0, 1, 1], [6.5, 0, 6.5], [2, 2, 0]]),
        ({("c", "a"): 7.3}, [[0, 1, 1], [1, 0, 1], [7.3, 1, 0]]),
    ],
)
def test_calls_minimise_the_expected_loss(model, loss, matrix, rng):
    (X, y), queries = make_data(p=3), rng.normal(size=(60, 3))
    model = clone(model).set_params(loss=loss).fit(X, np.array(list("abc"))[y])
    risks, calls = (
        model.predict_proba(queries) @ matrix,
        model.classes_.searchsorted(model.predict(queries)),
    )
    assert_allclose(risks[np.arange(60), calls], risks.min(axis=1))
    assert_allclose(
        risks[np.arange(60), model.decision_function(queries).argmax(axis=1)], risks.min(axis=1)
    )


@pytest.mark.parametrize(
    "model", [DLDA(), LDA(), ShrunkenCentroids(), fastda.NearestMean()], ids=repr
)
@pytest.mark.parametrize("classes", [2, 3])
def test_linear_rules_expose_their_coefficients(model, classes):
    X, y = make_data(classes=classes)
    model = clone(model).fit(X, y)
    assert_allclose((X @ model.coef_.T + model.intercept_).squeeze(), model.decision_function(X))
