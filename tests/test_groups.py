"""Samples of one group stay on one side of every split, inner ones too."""

import numpy as np
import pytest
from helpers import assert_equals_refit, make_data, splits_of
from numpy.testing import assert_allclose
from sklearn import model_selection
from sklearn.ensemble import VotingClassifier

import fastda
from fastda import DLDA, KNN, AutoDA, Calibrated, Tuned, evaluate


def replicates(effect, seed=0):
    rng, patients = np.random.default_rng(seed), np.repeat(np.arange(30), 3)
    y = rng.permutation(np.arange(30) % 2)
    X = rng.normal(size=(30, 50)) + effect * y[:, None]
    return X[patients] + rng.normal(size=(90, 50)) / 10, y[patients], patients


@pytest.mark.parametrize(
    "cv",
    [
        None,
        "loo",
        fastda.Bootstrap(20),
        fastda.MonteCarlo(20),
        model_selection.StratifiedKFold(5),
        model_selection.GroupKFold(5),
        model_selection.LeaveOneOut(),
    ],
    ids=str,
)
def test_replicates_do_not_leak_with_groups(cv):
    errors = []
    for seed in range(4):
        X, y, patients = replicates(0, seed)
        errors.append(evaluate(KNN(1), X, y, cv=cv, groups=patients).error)
    assert 0.38 < np.mean(errors) < 0.65
    assert evaluate(KNN(1), X, y, cv="loo", group_replicates=False).error == 0


def test_groups_hold_in_permutations_and_intervals():
    X, y, patients = replicates(1)
    result = evaluate(DLDA(), X, y, cv="loo", groups=patients, permutations=99)
    assert result.p_value == 0.01
    assert result.interval == pytest.approx(evaluate(DLDA(), X[::3], y[::3], cv="loo").interval)


def test_groups_hold_in_inner_splits():
    X, y, patients = replicates(0)
    assert Tuned(KNN()).fit(X, y, groups=patients).inner_losses_.min() > 0.25
    for model in (Tuned(KNN()), Calibrated(Tuned(KNN())), fastda.CART(), fastda.AutoDA()):
        result = evaluate(model, X, y, cv=3, groups=patients)
        splits = splits_of(result, 90)
        expected = [
            model.fit(X[a], y[a], groups=patients[a]).predict_proba(X[b]) for a, b in splits
        ]
        assert_allclose(result.predictions.filter(like="p_"), np.concatenate(expected), atol=1e-8)
    seen = []
    search = model_selection.GridSearchCV(
        KNN(), {"n_neighbors": [1]}, scoring=lambda m, X, y: seen.append(m.score(X, y)) or 0
    )
    evaluate(search, X, y, cv=3, groups=patients)
    assert np.mean(seen) < 0.75


def test_groups_reach_a_wrapper_inside_a_foreign_one():
    X, y, patients = replicates(0)
    model = VotingClassifier([("knn", Calibrated(KNN(1)))], voting="soft")
    assert evaluate(model, X, y, cv=5, groups=patients).brier < 0.3


@pytest.mark.parametrize("model", [AutoDA(), Calibrated(Tuned(DLDA()))], ids=["auto", "wrapped"])
def test_two_groups_are_each_held_out_in_turn(model):
    X, y = make_data(n=40, classes=2, effect=2)
    result = evaluate(model, X, y, groups=np.arange(40) // 20, cv="loo")
    expected = [
        *model.fit(X[20:], y[20:]).predict(X[:20]),
        *model.fit(X[:20], y[:20]).predict(X[20:]),
    ]
    assert result.n_splits == 2 and list(result.predictions["predicted"]) == expected


def test_a_time_series_of_groups_goes_in_order_of_appearance():
    (X, y), groups = make_data(n=40), [f"P{1 + row // 2}" for row in range(40)]
    splitter = model_selection.TimeSeriesSplit(4)
    result = evaluate(DLDA(), X, y, cv=splitter, groups=groups)
    assert_equals_refit(result, DLDA(), X, y, list(splitter.split(X)))
