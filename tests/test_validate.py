"""A fitted model on another cohort, with no refit."""

import numpy as np
import pytest
from helpers import make_arrays
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score

import fastda
from fastda import DLDA, AutoDA, evaluate, validate


def test_figures_are_the_fitted_models_own():
    model, (X, y) = AutoDA(3).fit(*make_arrays(0, effect=0.4)), make_arrays(1, effect=0.4)
    result, calls = validate(model, X, y[::-1], positive="ill"), model.predict(X)
    assert_array_equal(result.predictions["predicted"], calls)
    assert result.error == np.mean(calls != y) > 0 and result.unfamiliar == 0
    assert result.sensitivity == recall_score(y, calls, pos_label="ill")
    assert result.balanced_error == pytest.approx(1 - balanced_accuracy_score(y, calls))
    assert result.auc == pytest.approx(roc_auc_score(y, model.decision_function(X)))
    assert "no refit" in str(result) and "for ill" in str(result)


def test_classes_that_either_side_lacks_are_named_and_left_out_of_the_auc():
    (X, y), (new, truth) = make_arrays(0, 3), make_arrays(1, 3)
    model = DLDA(loss=[2, 1]).fit(X[y != "other"], y[y != "other"])
    result = validate(model, new, truth)
    assert result.error == np.mean(model.predict(new) != truth)
    assert result.class_errors["other"] == 1 and "model lacks the class 'other'" in str(result)
    assert result.auc == validate(model, new[truth != "other"], truth[truth != "other"]).auc
    alone = validate(model, new[truth == "ill"], truth[truth == "ill"])
    assert alone.verdict.startswith("Only one class was tested")
    assert "cohort lacks the class 'well'" in str(alone) and np.isnan(alone.auc)
    assert (
        alone.specificity == 1 - alone.error and np.isnan(alone.intervals.loc["sensitivity"]).all()
    )
    with pytest.raises(ValueError, match="none is a class"):
        validate(model, new, np.arange(40) % 2)
    with pytest.raises(ValueError, match="one spelling"):
        validate(model, new, truth.replace("ill", "Ill"))


def test_unfamiliar_samples_are_scored_and_counted(rng):
    model, (X, y) = AutoDA().fit(*make_arrays(0)), make_arrays(1)
    X.iloc[:3] = rng.permuted(X[:3], axis=1)
    result = validate(model, X, y)
    assert result.unfamiliar == 3 and len(result.predictions) == 40 and "'s2'" in result.notes[0]


def test_a_regressor_gets_its_rmse():
    X = make_arrays(0)[0]
    model = Ridge().fit(X.iloc[:20, 1:], X.iloc[:20, 0])
    errors = model.predict(X.iloc[20:, 1:]) - X.iloc[20:, 0]
    assert validate(model, X.iloc[20:, 1:], X.iloc[20:, 0]).rmse == pytest.approx(
        (errors**2).mean() ** 0.5
    )


def test_evaluate_refuses_a_loaded_model(tmp_path):
    X, y = make_arrays(0)
    fastda.save(model := DLDA().fit(X, y), tmp_path / "m")
    loaded = fastda.load(tmp_path / "m")
    with pytest.raises(ValueError, match=r"validate.*clone"):
        evaluate(loaded, X, y)
    assert evaluate(clone(loaded), X, y).error == evaluate(model, X, y).error
