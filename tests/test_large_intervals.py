"""Intervals on large samples, under a loss or priors, and on noise."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import binomtest, norm
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline

from fastda import (
    DLDA,
    AutoDA,
    Bootstrap,
    Calibrated,
    MonteCarlo,
    SelectGenes,
    Tuned,
    compare,
    evaluate,
    validate,
)
from fastda.assessment.intervals import Design

SCHEMES = [None, 2, 5, MonteCarlo(10), Bootstrap(10)]
LOSS = {"relapse": 9, "free": 1}


def compute_wilson_width(rate, count):
    return np.ptp(binomtest(round(rate * count), count).proportion_ci(method="wilson"))


def make_gaussian_classes(seed, count, distance, prevalence=0.5):
    rng = np.random.default_rng(seed)
    y = np.arange(count) < prevalence * count
    return rng.normal(size=(count, 5)) + distance / 5**0.5 * y[:, None], y


@pytest.mark.parametrize("cv", [*SCHEMES, "loo"], ids=str)
def test_large_samples_get_at_most_twice_the_width_of_a_test_set(cv):
    count, distance = 3000 if cv == "loo" else 20_000, 1.72
    X, y = make_gaussian_classes(0, count, distance)
    models = {"all": DLDA(), "two": make_pipeline(SelectGenes(2), DLDA())}
    result, rival = compare(models, X, y, cv=cv, group_replicates=False).results.values()
    assert result.interval[0] < norm.cdf(-distance / 2) < result.interval[1]
    # The number of samples that each figure counts; an AUC counts disjoint pairs.
    counts = {"error": count, "balanced_error": count}
    for name, (estimate, low, high) in result.intervals.iterrows():
        assert low < estimate < high
        assert high - low < 2 * compute_wilson_width(estimate, counts.get(name, count // 2)), name
    wrong = [own.predictions["true"] != own.predictions["predicted"] for own in (result, rival)]
    paired_width = 2 * 1.96 * np.std(1.0 * wrong[0] - wrong[1]) / count**0.5
    assert np.ptp(rival.difference_from(result)[1:]) < 2 * paired_width


@pytest.mark.parametrize("cv", SCHEMES, ids=str)
def test_the_rmse_interval_is_narrow_on_large_samples(cv, rng):
    X = rng.normal(size=(20_000, 2))
    y = 3 * X[:, 0] + rng.normal(size=len(X))
    low, high = evaluate(LinearRegression(), X, y, cv=cv, group_replicates=False).interval
    assert low < 1 < high and high - low < 2 * 2 * 1.96 / (2 * len(X)) ** 0.5


def test_no_design_doubles_the_width_at_20000_samples():
    designs = [(1 / 20_000, 1), (0.01, 1), (0.1, 1), (0.1, 10), (0.37, 70), (0.5, 1), (0.9, 3)]
    for (test_fraction, repeats), error, chance in product(designs, (0.01, 0.2, 0.45), (0.5, 0.95)):
        design = Design(10, test_fraction, repeats, 20_000)
        low, high = design.compute_error_interval(error, 20_000, chance)
        assert low < error < high and high - low < 2 * compute_wilson_width(error, 20_000)


@pytest.mark.parametrize(
    "model",
    [
        AutoDA(loss=LOSS),
        DLDA(priors={"relapse": 0.8, "free": 0.2}),
        Calibrated(DLDA(), loss=LOSS),
        Calibrated(DLDA(), priors={"relapse": 0.8, "free": 0.2}),
        Tuned(make_pipeline(SelectGenes(), DLDA(loss=LOSS)), {"selectgenes__k": [2, 5]}),
        LogisticRegression(class_weight=LOSS),
    ],
    ids=["loss", "priors", "calibrated loss", "calibrated priors", "tuned", "class_weight"],
)
def test_the_interval_surrounds_an_error_above_guessing(model):
    (X, y), (X_new, y_new) = (make_gaussian_classes(1, n, 0.6, 0.3) for n in (200, 20_000))
    names = np.array(["free", "relapse"])
    result = evaluate(model, X, names[1 * y], cv=5)
    true_error = np.mean(model.fit(X, names[1 * y]).predict(X_new) != names[1 * y_new])
    low, high = result.interval
    assert result.error > 0.55 and low < true_error < high
    assert result.error - 0.15 < low < result.error - 0.04 and high > result.error + 0.04


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_leave_one_out_on_balanced_noise_is_reported_as_chance(seed, class_count):
    X, y = np.random.default_rng(seed).normal(size=(30, 200)), np.arange(30) % class_count
    result = evaluate(Calibrated(DLDA()), X, y, cv="loo")
    for low, high in (result.interval, result.balanced_interval):
        assert low < 1 - 1 / class_count < high
    if result.error > result.baseline + 0.05:
        assert result.verdict.startswith("The model is no better than the baseline: it performs at")
    assert not result.verdict.startswith("The model is better")


def test_constant_features_under_leave_one_out_are_at_chance():
    result = evaluate(DLDA(), np.zeros((400, 1)), np.arange(400) % 2, cv="loo")
    assert result.error == 1 and "it performs at chance" in result.verdict
    assert (result.intervals["low"] <= 0.5).all() and (result.intervals["high"] >= 0.5).all()


def test_a_fitted_model_can_be_worse_than_chance_on_another_cohort():
    X, y = make_gaussian_classes(0, 200, 3)
    result = validate(DLDA().fit(X, y), -X[::-1] * 1.01 + 3 / 5**0.5, y[::-1])
    assert result.interval[0] > 0.8 and "chance" not in result.verdict
