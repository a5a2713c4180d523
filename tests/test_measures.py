"""Each measure against scikit-learn's, wherever it is used."""

import numpy as np
import pytest
from helpers import make_data, splits_of
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from fastda import DLDA, SelectGenes, Tuned, compare, evaluate
from fastda.assessment.permutations import generate_permutations
from fastda.extend import Measure

MODEL = make_pipeline(SelectGenes(3), DLDA(loss=[3, 1]))
FOLDS = StratifiedKFold(4)
NAMES = ["error", "balanced_error", "expected_loss", "auc", "brier", "log_loss"]


def uneven():
    X, y = make_data(n=48, effect=0.5)
    return X, (y > 0) * 1


def expected(name, model, X, y):
    fits = [(clone(model).fit(X[a], y[a]), b) for a, b in FOLDS.split(X, y)]
    truth = np.concatenate([y[b] for _, b in fits])
    calls = np.concatenate([fit.predict(X[b]) for fit, b in fits])
    chances = [fit.predict_proba(X[b])[:, 1] for fit, b in fits]
    return {
        "error": metrics.zero_one_loss(truth, calls),
        "balanced_error": 1 - metrics.balanced_accuracy_score(truth, calls),
        "expected_loss": np.mean((calls != truth) * np.where(truth, 1, 3)),
        "auc": np.mean(
            list(map(metrics.roc_auc_score, (y[b] for _, b in fits), chances, strict=True))
        ),
        "brier": metrics.brier_score_loss(truth, np.concatenate(chances)),
        "log_loss": metrics.log_loss(truth, np.concatenate(chances)),
    }[name]


@pytest.mark.parametrize("name", NAMES)
def test_the_chosen_measure_is_the_one_permuted(name):
    X, y = uneven()
    result = evaluate(MODEL, X, y, cv=FOLDS, measure=name, permutations=5)
    (orders,) = generate_permutations(y, None, 5, 0, 5)
    null = np.array([expected(name, MODEL, X, y[order]) for order in orders])
    assert_allclose([result.estimate, getattr(result, name)], expected(name, MODEL, X, y))
    assert_allclose(result.null_estimates, null)
    sign = -1 if name == "auc" else 1
    assert result.p_value == (1 + np.sum(sign * null <= sign * result.estimate + 1e-12)) / 6


@pytest.mark.parametrize("name", NAMES)
def test_the_chosen_measure_is_the_one_tuned_and_compared(name):
    X, y = uneven()
    models = {k: clone(MODEL).set_params(selectgenes__k=k) for k in (1, 4, 30)}
    values = np.array([expected(name, model, X, y) for model in models.values()])
    losses = 1 - values if name == "auc" else values
    tuned = Tuned(MODEL, {"selectgenes__k": list(models)}, FOLDS, measure=name).fit(X, y)
    assert_allclose(tuned.inner_losses_, losses)
    assert tuned.best_params_["selectgenes__k"] == list(models)[losses.argmin()]
    table = compare(models, X, y, cv=FOLDS, measure=name)
    assert_allclose(table[name], values)
    assert_allclose(table["difference"], values - values[0], atol=1e-12)
    assert (table["difference_low"] <= table["difference"]).all()


@pytest.mark.parametrize("name", NAMES)
def test_a_nested_search_equals_refitting(name):
    (X, y), tuned = uneven(), Tuned(MODEL, measure=name, cv=3)
    result = evaluate(tuned, X, y, cv=3)
    chances = [clone(tuned).fit(X[a], y[a]).predict_proba(X[b]) for a, b in splits_of(result, 48)]
    assert_allclose(result.predictions.filter(regex="^p_"), np.vstack(chances))


def test_the_auc_of_leave_one_out_holds_out_pairs():
    X, y = make_data(n=12, classes=2, effect=0.5)
    right = []
    for pair in np.transpose(np.nonzero(y[:, None] < y)):
        fitted = clone(MODEL).fit(np.delete(X, pair, 0), np.delete(y, pair))
        right.append(np.diff(fitted.decision_function(X[pair])) > 0)
    assert_allclose(evaluate(MODEL, X, y, cv="loo", measure="auc").estimate, np.mean(right))
    tuned = Tuned(MODEL, {"selectgenes__k": [3]}, "loo", measure="auc").fit(X, y)
    assert_allclose(tuned.inner_losses_, 1 - np.mean(right))


def test_a_measure_of_ones_own_is_computed_and_printed():
    class Missed(Measure):
        name = "missed"

        def each(self, predictions, truth):
            return (truth == 1) & (predictions.calls == 0)

    X, y = uneven()
    result = evaluate(MODEL, X, y, cv=FOLDS, measure=Missed())
    assert result.estimate == result.confusion.loc[1, 0] / 48 > 0
    assert "missed" in str(result)


@pytest.mark.parametrize(
    ("model", "measure", "message"),
    [
        (DLDA(), "accuracy", "balanced_error"),
        (DLDA(), "rmse", "for regressors"),
        (Ridge(), "auc", "for classifiers"),
        (SVC(), "brier", "Calibrated"),
    ],
)
def test_a_measure_that_does_not_fit_is_refused(model, measure, message):
    with pytest.raises(ValueError, match=message):
        evaluate(model, *uneven(), measure=measure)
