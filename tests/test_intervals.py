"""Confidence intervals, after resampling and on a second cohort."""

from itertools import product

import numpy as np
import pytest
from helpers import make_arrays
from numpy.testing import assert_allclose
from scipy.stats import binomtest, norm
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline

from fastda import DLDA, Bootstrap, MonteCarlo, SelectGenes, compare, datasets, evaluate, validate

CORE = make_pipeline(SelectGenes(10), DLDA())


def test_one_error_in_83_is_known_to_be_small():
    y = np.arange(83) % 2
    X = np.c_[y + np.linspace(0, 0.1, 83)]
    X[0] = 1
    result = evaluate(DLDA(), X, y)
    assert result.error == pytest.approx(1 / 83) and 0.04 < result.interval[1] < 0.075


@pytest.mark.parametrize("cv", [None, "loo", MonteCarlo(30), Bootstrap(30)], ids=str)
@pytest.mark.parametrize("shift", [0, 0.6, 1.2])
def test_intervals_hold_the_true_figures(shift, cv):
    """A linear rule's true figures on Gaussian classes have a closed form."""
    held, y, means = [], np.arange(30) % 2, shift * (np.arange(100) < 10)
    other = make_pipeline(SelectGenes(60), DLDA())

    def truth(model, X):
        selector, rule = model.fit(X, y)
        slopes, length = rule.coef_[0], np.linalg.norm(rule.coef_)
        distance, cut = (
            slopes @ means[selector.get_support()] / length,
            -rule.intercept_[0] / length,
        )
        sensitivity, specificity = norm.cdf(distance - cut), norm.cdf(cut)
        error = 1 - (sensitivity + specificity) / 2
        return np.array([error, error, sensitivity, specificity, norm.cdf(distance / 2**0.5)])

    for seed in range(60):
        X = np.random.default_rng(seed).normal(size=(30, 100)) + np.outer(y, means)
        own, rival = compare({1: CORE, 2: other}, X, y, cv=cv).results.values()
        true = np.append(truth(CORE, X), truth(CORE, X)[0] - truth(other, X)[0])
        _, low, high = np.vstack([own.intervals, own.difference_from(rival)]).T
        held.append((low <= true) & (true <= high))
    assert list(own.intervals.index) == [
        "error",
        "balanced_error",
        "sensitivity",
        "specificity",
        "auc",
    ]
    assert np.mean(held, axis=0).min() >= 0.88 and np.mean(held) >= 0.94


def test_the_default_interval_is_not_much_wider_than_that_of_a_test_set(rng):
    ratios = []
    for n, shift in product([30, 60, 150], [0, 0.5, 1, 1.5]):
        y = np.arange(n) % 2
        result = evaluate(DLDA(), rng.normal(size=(n, 4)) + shift * y[:, None], y)
        independent = binomtest(round(result.error * n), n).proportion_ci(method="wilson")
        ratios.append(np.ptp(result.interval) / np.ptp(independent))
    assert 1 < np.mean(ratios) < 1.3


def test_intervals_equal_proc_and_prop_test(r):
    stored = r["cohorts"]
    model = DLDA().fit([[-0.95], [1.05], [0.05], [2.05]], [0, 0, 1, 1])  # the boundary is 0.55
    intervals = validate(model, np.c_[stored["marker"]], stored["ill"]).intervals
    assert_allclose(intervals.loc["auc", ["low", "estimate", "high"]], stored["auc"])
    for name in ("error", "sensitivity", "specificity"):
        assert_allclose(intervals.loc[name, ["low", "high"]], stored[name])


def test_copies_in_a_group_count_once():
    model, (X, y) = DLDA().fit(*make_arrays(0, effect=0.3)), make_arrays(1, effect=0.3)
    rows = np.arange(40).repeat(3)
    thrice = validate(model, X.iloc[rows], y.iloc[rows], groups=rows)
    assert_allclose(thrice.intervals, validate(model, X, y).intervals)


def test_a_perfect_ranking_is_no_certainty():
    result = validate(DLDA().fit(*make_arrays(0, effect=3)), *make_arrays(1, effect=3))
    assert result.auc == 1 and 0.7 < result.intervals.loc["auc", "low"] < 0.95


def test_a_rival_that_only_looks_worse_than_guessing_is_not_called_worse(rng):
    """Leaving a sample out makes its class the smaller, so calling the larger is always wrong."""
    X, y = rng.normal(size=(60, 3)), np.arange(60) % 2
    models = {
        "constant": DummyClassifier(strategy="constant", constant=0),
        "prior": DummyClassifier(),
    }
    row = compare(models, X, y, cv="loo").loc["prior"]
    assert row["difference"] == 0.5 and -0.5 < row["difference_low"] < 0 < row["difference_high"]


def test_many_classes_do_not_carry_the_lower_end_to_zero():
    result = evaluate(DLDA(), *datasets.load_nci60(return_X_y=True))
    assert (
        0.05
        < result.interval[0]
        < evaluate(DLDA(), *datasets.load_nci60(return_X_y=True), cv="loo").error
    )


def test_a_class_that_is_never_called_is_not_said_to_be_perhaps_always_found(rng):
    result = evaluate(
        DummyClassifier(), rng.normal(size=(80, 3)), np.arange(80) < 20, positive=True
    )
    estimate, low, high = result.intervals.loc["sensitivity"]
    assert estimate == low == 0 and high < 0.4
