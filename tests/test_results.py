"""The figures in a result, its class of interest and its verdict."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_arrays, make_data
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.metrics import recall_score
from sklearn.pipeline import make_pipeline

import fastda
from fastda import DLDA, KNN, Bootstrap, SelectGenes, evaluate

CORE = make_pipeline(SelectGenes(10), DLDA())


def test_sensitivity_is_of_the_positive_class_or_given_by_name():
    X, y = make_arrays(0, effect=0.3, n=41)
    plain, named = evaluate(CORE, X, y, cv=4), evaluate(CORE, X, y, cv=4, positive="ill")
    calls = named.predictions
    assert named.sensitivity == recall_score(calls["true"], calls["predicted"], pos_label="ill")
    assert (named.sensitivity, named.specificity) == pytest.approx(
        (plain.specificity, plain.sensitivity)
    )
    assert named.predictive_values() == pytest.approx(plain.predictive_values()[::-1])
    assert named.intervals.loc["sensitivity", "estimate"] == named.sensitivity != named.specificity
    assert "Sensitivity" not in str(plain) and {"Right in ill", "Right in well"} < set(
        plain.summary()
    )
    with pytest.raises(ValueError, match="positive is 'Ill', but the classes are 'ill', 'well'"):
        evaluate(CORE, X, y, positive="Ill")


def test_classes_too_small_to_learn_are_named_and_spoil_no_mean():
    X, y = make_arrays(0, effect=3)
    y.iloc[:2] = ["sick", "healthy"]
    result = evaluate(CORE, X, y)
    assert result.auc == 1 and list(result.class_errors[["healthy", "sick"]]) == [1, 1]
    assert result.balanced_error == pytest.approx(result.class_errors[["ill", "well"]].mean())
    assert (
        result.notes[0].startswith("Too small to learn") and "'healthy', 'sick'" in result.notes[0]
    )


def test_the_confusion_table_shares_a_sample_among_its_calls():
    X, y = make_data(effect=0.4)
    for cv in (None, Bootstrap(40)):
        result = evaluate(CORE, X, y, cv=cv)
        calls = result.predictions
        shares = pd.crosstab(calls["sample"], calls["predicted"], normalize="index")
        assert_allclose(result.sample_confusion, shares.groupby(y).sum())
        assert_allclose(result.sample_confusion.sum(axis=1), [10, 10, 10])


def test_the_verdict_hides_nothing(rng):
    y = np.array(["a", "b", "rare"]).repeat([40, 40, 5])
    X = rng.normal(size=(85, 5)) + 4 * (y == "a")[:, None]
    assert evaluate(DLDA(), X, y).verdict.startswith(
        "The model is better than the baseline, but it fails on rare."
    )
    assert evaluate(DummyClassifier(), X, y, cv=5).verdict.startswith("The model is no better")
    assert "optimistic" in evaluate(DLDA(), X, y, cv="resubstitution").verdict


def test_the_verdict_credits_a_model_that_finds_a_rare_class(rng):
    y = np.arange(400) < 40
    X = rng.normal(size=(400, 1)) + 2 * y[:, None]
    result = evaluate(DLDA(priors="equal"), X, y)
    assert result.verdict.startswith(
        "The model is no better than the baseline in its overall error, but it does tell"
    )
    assert f"{result.balanced_error:.0%} of the time, where guessing is wrong 50%" in result.verdict
    assert result.balanced_interval == tuple(result.intervals.loc["balanced_error"][1:])
    assert "apart" not in evaluate(DLDA(priors="equal"), rng.permutation(X), y).verdict


def test_a_roc_curve_is_of_the_positive_class_by_default():
    X, y = make_data()
    result = evaluate(DLDA(), X, y, positive=2)
    assert result.roc().equals(evaluate(DLDA(), X, y).roc(2))
    with pytest.raises(ValueError, match="name the positive one"):
        evaluate(DLDA(), X, y).roc()


def test_figures_match_scikit_learn():
    X, y = make_data(n=50, classes=2, effect=0.4)
    result = evaluate(DLDA(loss=[1, 3]), X[:, :8], y, cv=5)
    table = result.predictions
    true, called = table["true"], table["predicted"]
    assert list(table.columns) == ["split", "sample", "true", "predicted", "p_0", "p_1"]
    assert_array_equal(result.confusion, metrics.confusion_matrix(true, called))
    assert_allclose(result.error, metrics.zero_one_loss(true, called))
    assert_allclose(result.balanced_error, 1 - metrics.balanced_accuracy_score(true, called))
    recalls = metrics.recall_score(true, called, average=None)
    assert_allclose([result.specificity, result.sensitivity], recalls)
    assert_allclose(result.class_errors, 1 - recalls)
    assert_allclose(
        result.predictive_values()[::-1], metrics.precision_score(true, called, average=None)
    )
    hits = 0.01 * recalls[1]
    assert_allclose(result.predictive_values(0.01)[0], hits / (hits + 0.99 * (1 - recalls[0])))
    assert_allclose(result.brier, metrics.brier_score_loss(true, table["p_1"]))
    assert_allclose(result.expected_loss, np.mean((true != called) * (1 + 2 * true)))
    areas = [metrics.roc_auc_score(part["true"], part["p_1"]) for _, part in table.groupby("split")]
    assert_allclose(result.auc, np.mean(areas))
    assert_array_equal(result.sample_errors[table["sample"]], true != called)
    assert result.baseline == 0.5 and result.interval[0] < result.error < result.interval[1]


def test_a_priors_only_model_scores_chance_under_leave_one_out():
    X, y = np.zeros((20, 1)), np.repeat([0, 1], [12, 8])
    for model in (DummyClassifier(), DLDA()):
        result = evaluate(model, X, y, cv="loo")
        assert (result.auc, result.balanced_error, result.baseline) == (0.5, 0.5, 0.4)


def test_bootstrap_estimates_equal_efron_and_tibshiranis_formulas():
    X, y = make_data(n=40, classes=2, effect=0)
    result = evaluate(KNN(1), X, y, cv=fastda.Bootstrap(50))
    table = result.predictions
    oob = (table["true"] != table["predicted"]).groupby(table["sample"]).mean().mean()
    # 1-NN has no training error, and its no-information rate on equal classes is a half.
    capped = min(oob, 0.5)
    plus = 0.632 * oob + capped * 0.368 * 0.632 * 2 * capped / (1 - 0.368 * 2 * capped)
    assert result.bootstrap == pytest.approx({"oob": oob, ".632": 0.632 * oob, ".632+": plus})


def test_reports_are_labelled_and_escaped():
    X, y = make_data(classes=2)
    result = evaluate(DLDA(), X, np.array(["<b>x", "y"])[y], cv="resubstitution")
    assert all(word in str(result) for word in ("optimistic", "Baseline", "class error"))
    assert "<b>x" not in result._repr_html_() and "&lt;b&gt;x" in result._repr_html_()


def test_many_classes_print_the_worst_in_place_of_the_confusion_table(rng):
    y = np.arange(300) % 100
    X = np.c_[y + rng.normal(0, 0.01, 300)]
    X[y == 57, 0] = [10, 20, 30]
    lines = repr(evaluate(KNN(1), X + (y == 57)[:, None] / 4, y, cv=3)).splitlines()
    title = next(i for i, line in enumerate(lines) if "worst of 100 classes" in line)
    assert lines[title + 2].split() == ["57", "100.0%"] and len(lines) < 30
    assert not any("Brier" in line or "AUC" in line for line in lines)
