"""The chosen measure's interval, chance level and verdict, alone and in a comparison."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from fastda import DLDA, SelectGenes, compare, evaluate
from fastda.extend import Measure, sum_by

MODEL = DLDA(loss=[1, 3])


class Accuracy(Measure):
    name, higher_is_better = "accuracy", True

    def each(self, predictions, truth):
        return predictions.calls == truth


class Matthews(Measure):
    """No mean, and undefined for a constant call."""

    name, higher_is_better = "matthews", True

    def tally(self, predictions, truth, keys, size):
        cells = 2 * truth + predictions.calls
        return np.stack([sum_by(keys, cells == cell, size) for cell in range(4)], axis=1)

    def value(self, tallies):
        tn, fp, fn, tp = tallies.T
        return (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))


class AbsoluteError(Measure):
    name, for_numbers = "mae", True

    def each(self, predictions, truth):
        return abs(predictions.calls - truth)


def make_classes(shift, count=200, seed=0):
    y = 1 * (np.arange(count) % 5 == 0)
    return np.random.default_rng(seed).normal(size=(count, 3)) + shift * y[:, None], y


_, Y = make_classes(0)
CASES = [
    ("balanced_error", "balanced error", 0.5),
    ("auc", "AUC", 0.5),
    ("expected_loss", "expected loss", 3 * 0.2),
    ("brier", "Brier score", metrics.brier_score_loss(Y, np.full(200, 0.2))),
    ("log_loss", "log loss", metrics.log_loss(Y, np.full(200, 0.2))),
    (Accuracy(), "accuracy", 0.8),
    (Matthews(), "matthews", 0),
]


@pytest.mark.parametrize(("measure", "title", "baseline"), CASES)
def test_every_measure_has_an_interval_a_baseline_and_a_verdict(measure, title, baseline):
    result = evaluate(MODEL, *make_classes(1.8), measure=measure)
    low, high = result.measure_interval
    assert result.measure_baseline == pytest.approx(baseline)
    assert low < result.estimate < high and not low <= baseline <= high
    assert_allclose(result.intervals.loc[result.measure], [result.estimate, low, high])
    assert result.verdict.startswith(f"The model is better than the baseline in its {title}.")
    printed = {name.lower(): text for name, text in result.summary().items()}
    assert "95% interval" in printed[title.lower()]


@pytest.mark.parametrize("cv", [None, "loo"])
@pytest.mark.parametrize(("measure", "title", "baseline"), CASES)
def test_no_measure_credits_noise(measure, title, baseline, cv):
    result = evaluate(MODEL, *make_classes(0, 60), measure=measure, cv=cv)
    assert not result.verdict.startswith("The model is better")
    assert title in result.verdict.partition(".")[0]


def test_a_significant_auc_is_credited_though_the_calls_miss_a_class():
    result = evaluate(DLDA(), *make_classes(0.6, 100), measure="auc", permutations=99, cv=5)
    assert result.p_value <= 0.02 and result.class_errors[1] > 0.5
    assert result.verdict.startswith("The model is better than the baseline in its AUC. On")
    assert "It miscalls" in result.verdict


@pytest.mark.parametrize("cv", [None, "loo", "resubstitution"])
def test_a_custom_proportion_gets_the_interval_of_the_error(cv):
    result = evaluate(MODEL, *make_classes(0.5), measure=Accuracy(), cv=cv)
    assert_allclose(np.clip(result.measure_interval, 0, 1), 1 - np.array(result.interval[::-1]))


@pytest.mark.parametrize(("measure", "title"), [(None, "RMSE"), (AbsoluteError(), "mae")])
def test_a_regressor_gets_a_verdict(measure, title, rng):
    X, noise = rng.normal(size=(150, 2)), rng.normal(size=150)
    y = 2 * X[:, 0] + noise
    result = evaluate(LinearRegression(), X, y, measure=measure, cv=5)
    expected, baseline = (1, y.std()) if measure is None else (0.798, abs(y - y.mean()).mean())
    assert result.measure_interval[0] < expected < result.measure_interval[1]
    assert result.measure_baseline == pytest.approx(baseline)
    assert result.verdict.startswith(f"The model is better than the baseline in its {title}.")
    unrelated = evaluate(LinearRegression(), X, noise, measure=measure, cv=5)
    assert unrelated.verdict.startswith(("The model is no better", "The model is not clearly"))
    assert "optimistic" in evaluate(LinearRegression(), X, y, cv="resubstitution").verdict


@pytest.mark.parametrize("measure", [case[0] for case in CASES])
def test_a_comparison_row_describes_one_measure(measure):
    models = {"all": MODEL, "one": make_pipeline(SelectGenes(1), MODEL)}
    table = compare(models, *make_classes(1), measure=measure, cv=5)
    for name, result in table.results.items():
        row = table.loc[name]
        assert_allclose(row[[result.measure, "low", "high"]], result.intervals.loc[result.measure])
        assert row["baseline"] == result.measure_baseline and row["error"] == result.error
        assert row["difference"] == pytest.approx(result.estimate - table[result.measure].iloc[0])


def test_the_comparison_plot_shows_the_chosen_measure():
    plot = pytest.importorskip("fastda.plot")
    table = compare({"a": MODEL}, *make_classes(1), measure="auc", cv=KFold(4))
    splits = table.results["a"].predictions.groupby("split")
    areas = [metrics.roc_auc_score(part["true"], part["p_1"]) for _, part in splits]
    assert_allclose(table.results["a"].split_estimates, areas)
    ax = plot.comparison(table)
    (diamond,) = (line for line in ax.lines if line.get_marker() == "D")
    assert_allclose(diamond.get_ydata(), np.mean(areas))
    assert ax.get_ylabel() == "AUC in each split" and ax.lines[-1].get_ydata()[0] == 0.5
