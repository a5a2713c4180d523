"""`Calibrated`: Platt's fit, and what it does to calls and posteriors."""

import numpy as np
import pytest
from helpers import make_data
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit
from sklearn import model_selection
from sklearn.pipeline import make_pipeline

from fastda import DLDA, LDA, Calibrated, SelectGenes, Tuned, evaluate

SELECTED = make_pipeline(SelectGenes(10), DLDA())


@pytest.mark.parametrize(("priors", "has_intercept"), [("equal", False), ([0.999, 0.001], True)])
def test_calibration_is_platts_fit_with_an_intercept_only_if_that_pays(priors, has_intercept):
    (X, y), cv = make_data(n=200, classes=2, effect=0.3), model_selection.KFold(5)
    model = DLDA(priors=priors)
    odds = model_selection.cross_val_predict(model, X, y, cv=cv, method="decision_function")
    odds = odds.clip(*(4 * np.median(np.abs(odds)) * np.array([-1, 1])))
    targets = np.where(y, 101 / 102, 1 / 102)

    def cost(theta):
        logits = theta[0] * odds + theta[1] * has_intercept
        return np.sum(np.logaddexp(0, logits) - targets * logits)

    slope, intercept = minimize(cost, [0, 0], tol=1e-10).x
    expected = expit(slope * model.fit(X, y).decision_function(X) + intercept * has_intercept)
    assert_allclose(Calibrated(model, cv=cv).fit(X, y).predict_proba(X)[:, 1], expected, atol=1e-6)


@pytest.mark.parametrize("model", [LDA("auto"), Tuned(SELECTED)], ids=["LDA", "tuned"])
def test_calibration_keeps_the_calls(model):
    X, y = make_data(n=45, p=200, effect=0.6)
    results = [evaluate(own, X, y > 0, cv=5) for own in (model, Calibrated(model))]
    assert_array_equal(*(result.predictions["predicted"] for result in results))


def test_calibration_mends_overconfidence():
    X, y = make_data(n=60, p=2000, classes=2, effect=0)
    model = make_pipeline(SelectGenes(100), DLDA())
    assert evaluate(Calibrated(model), X, y, cv=5).brier < 0.28 < evaluate(model, X, y, cv=5).brier


def test_one_odd_value_does_not_flatten_the_posteriors():
    X, y = make_data(n=60, effect=1.5)
    spoilt = X.copy()
    spoilt[0, 1] = 9999
    clean, odd = (Calibrated(DLDA()).fit(Z, y).predict_proba(X).max(axis=1) for Z in (X, spoilt))
    assert odd.mean() > clean.mean() - 0.1


def test_equal_priors_do_not_hand_a_large_class_to_small_ones():
    X, y = make_data(n=60, p=400, classes=20, effect=0)
    y = np.maximum(y - 15, 0)
    X[:, :200] += 2 * np.random.default_rng(1).normal(size=(5, 200))[y]
    assert evaluate(Calibrated(DLDA(), priors="equal"), X, y, cv=3).error == 0


def test_a_model_without_skill_gets_the_class_frequencies():
    X, y = make_data(n=200, p=50, classes=10, effect=0)
    posteriors = Calibrated(DLDA(priors="equal")).fit(X, y > 0).predict_proba(make_data(1, p=50)[0])
    assert_allclose(posteriors[:, 1].mean(), 0.9, atol=0.03)
