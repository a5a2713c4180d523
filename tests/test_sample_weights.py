"""A weight counts copies of a sample."""

import numpy as np
import pytest
from helpers import CLASSIFIERS, every_classifier, make_data
from numpy.testing import assert_allclose
from sklearn.base import clone

import fastda
from fastda import DLDA, QDA


@every_classifier
def test_weights_act_as_repeated_rows(model, rng):
    (X, y), weights = make_data(n=45, p=4), rng.integers(0, 4, 45)
    repeated = clone(model).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(
        clone(model).fit(X, y, weights).predict_proba(X), repeated.predict_proba(X), atol=1e-8
    )


@pytest.mark.parametrize("model", [m for m in CLASSIFIERS if type(m) is not QDA], ids=repr)
def test_a_row_without_weight_has_no_effect(model):
    X, y = make_data()
    expected = clone(model).fit(X[1:], y[1:]).predict_proba(X[1:])
    X[0] = 1e9
    weighted = clone(model).fit(X, y, np.arange(30) > 0)
    assert_allclose(weighted.predict_proba(X[1:]), expected, atol=1e-7)


@pytest.mark.parametrize("total", [1, 3])
def test_weights_that_are_shares_are_refused(total):
    X, y = make_data()
    for fit in (DLDA().fit, fastda.covariance.covariance):
        with pytest.raises(ValueError, match="average 1"):
            fit(X, y, sample_weight=np.full(30, total / 30))
