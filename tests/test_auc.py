"""The ROC curve, and the area under it."""

import pickle
from itertools import combinations

import numpy as np
import pytest
from helpers import make_data
from numpy.testing import assert_allclose
from scipy.integrate import trapezoid
from sklearn.metrics import roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from fastda import DLDA, KNN, Bootstrap, SelectGenes, evaluate, validate

CORE = make_pipeline(SelectGenes(10), DLDA())

SELECTED = make_pipeline(SelectGenes(10), DLDA())


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("cv", [None, "loo", Bootstrap(9)], ids=str)
@pytest.mark.parametrize("model", [CORE, KNN(3), SVC()], ids=["posteriors", "ties", "scores"])
def test_the_area_under_the_curve_is_the_figure(model, cv, classes):
    result = evaluate(model, *make_data(n=18, classes=classes, effect=0.5), cv=cv)
    curves = [result.roc(name) for name in result.classes]
    areas = [trapezoid(own["sensitivity"], own["false_positives"]) for own in curves]
    assert np.mean(areas) == pytest.approx(result.auc)


def test_the_curve_of_one_split_is_scikit_learns():
    model, (X, y) = KNN(5).fit(*make_data(classes=2, effect=0.3)), make_data(1, classes=2)
    curve = validate(model, X, y).roc(1)
    false, true, _ = roc_curve(y, model.predict_proba(X)[:, 1])
    grid = np.linspace(0.013, 0.99, 17)
    assert_allclose(
        np.interp(grid, curve["false_positives"], curve["sensitivity"]),
        np.interp(grid, false, true),
    )


def test_matched_normals_give_an_auc_under_any_names(rng):
    patients, is_normal = np.r_[:30, :8], np.arange(38) >= 30
    X = rng.normal(size=(38, 20)) + 0.4 * is_normal[:, None]
    results = [
        evaluate(DLDA(), X, np.where(is_normal, "normal", name), groups=patients, cv="loo")
        for name in ("cancer", "tumour")
    ]
    assert 0.5 < results[0].auc == pytest.approx(results[1].auc)


def test_auc_after_leave_one_out_leaves_pairs_out():
    X, y = make_data(n=14, classes=2, effect=0.4)
    pairs = [[a, b] for a in np.flatnonzero(y == 0) for b in np.flatnonzero(y == 1)]
    odds = [
        SELECTED.fit(np.delete(X, p, 0), np.delete(y, p)).decision_function(X[p]) for p in pairs
    ]
    result = pickle.loads(pickle.dumps(evaluate(SELECTED, X, y, cv="loo")))
    assert_allclose(result.auc, np.mean(np.diff(odds) > 0))


def test_a_few_mixed_splits_do_not_decide_the_auc():
    X, y = make_data(n=40, p=5, classes=2)
    assert evaluate(DLDA(), X, y, cv=39).auc == evaluate(DLDA(), X, y, cv="loo").auc


def test_a_late_auc_notices_changed_data():
    X, y = make_data(classes=2)
    result = evaluate(DLDA(), X, y, cv="loo")
    X *= 2
    with pytest.raises(ValueError, match="X has changed"):
        _ = result.auc


@pytest.mark.parametrize(("classes", "n"), [(3, 30), (70, 700)])
def test_the_auc_of_many_classes_is_the_mean_over_pairs(classes, n):
    X, y = make_data(n=2 * n, p=8, classes=classes)
    model = DLDA().fit(X[:n], y[:n])
    X, y = X[n:], y[n:]
    logs = model.predict_log_proba(X)
    areas = [
        ((logs[y == b, b] - logs[y == b, a])[:, None] > logs[y == a, b] - logs[y == a, a]).mean()
        for a, b in combinations(np.unique(y), 2)
    ]
    assert validate(model, X, y).auc == pytest.approx(np.mean(areas))
