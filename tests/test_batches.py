"""Labels that batch could explain are noticed, and batches are held out in turn."""

import numpy as np
import pytest
from helpers import make_data
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from fastda import DLDA, AutoDA, evaluate


def batch_effect(seed, agreement=0.9, n=40):
    """Genes that know the batch, and nothing more of the labels."""
    rng, batch = np.random.default_rng(seed), np.arange(n) % 2
    y = batch ^ (np.arange(n) // 2 >= agreement * n / 2)
    return rng.normal(size=(n, 30)) + np.outer(batch, rng.normal(size=30)), y, batch


@pytest.mark.parametrize("agreement", [0.9, 1])
@pytest.mark.parametrize("model", [DLDA(), AutoDA()], ids=repr)
def test_labels_that_batch_alone_made_are_not_significant(model, agreement):
    X, y, batch = batch_effect(0, agreement)
    assert evaluate(model, X, y, cv=4, permutations=19).p_value == 0.05
    result = evaluate(model, X, y, cv=4, permutations=19, batch=batch)
    assert result.p_value > 0.2 and result.batch.is_confounded
    assert result.batch.error_from_batch == pytest.approx(1 - agreement)
    assert "cannot be told apart" in " ".join(str(result).split())
    assert result.verdict.startswith("Batch explains the labels")


def test_each_batch_is_held_out_in_turn():
    (X, y), batch = make_data(n=45, effect=0.6), np.array(list("abc")).repeat(15)
    found = evaluate(DLDA(), X, y, batch=batch).batch
    wrong = cross_val_predict(DLDA(), X, y, groups=batch, cv=LeaveOneGroupOut()) != y
    assert_allclose(found.held_out_errors[list("abc")], wrong.reshape(3, 15).mean(axis=1))
    assert found.held_out_error == pytest.approx(wrong.mean()) and not found.is_confounded
    outcome = X[:, 0] + 9 * (batch == "a")
    assert evaluate(Ridge(), X[:, 1:], outcome, batch=batch, cv=3).batch.is_confounded


def test_a_patient_in_two_batches_does_not_train_their_own_test(rng):
    X, y = rng.normal(size=(30, 200)).repeat(2, axis=0), np.arange(60) // 2 % 2
    batch = np.arange(1, 61) // 2 % 5
    assert evaluate(DLDA(), X, y, batch=batch, cv=3).batch.held_out_error > 0.25


@pytest.mark.parametrize("with_batch", [False, True])
@pytest.mark.parametrize(
    "measure", ["error", "balanced_error", "expected_loss", "auc", "brier", "log_loss", "rmse"]
)
def test_p_values_are_valid_on_noise(measure, with_batch):
    model, p_values = Ridge() if measure == "rmse" else DLDA(loss=[1, 2]), []
    for seed in range(12 if measure == "rmse" else 100):
        X, y, batch = batch_effect(seed, 0.75 if with_batch else 0.5, 24)
        options = {"batch": batch} if with_batch else {}
        y = y if with_batch else np.random.default_rng(seed).permutation(y)
        result = evaluate(
            model, X, y, cv=3, measure=measure, permutations=9, random_state=seed, **options
        )
        p_values.append(result.p_value)
    for level in (0.1, 0.5):  # within three standard errors
        limit = level + 3 * np.sqrt(level * (1 - level) / len(p_values))
        assert np.mean(np.array(p_values) <= level) <= limit


def test_confounding_is_found_when_partial_or_within_groups(rng):
    batch, noise = np.arange(60) // 30, rng.normal(size=(60, 100))
    X = noise + 2 * batch[:, None]
    found = evaluate(DLDA(), X, np.arange(60) // 15, batch=batch).batch
    assert found.error_from_batch == 0.5 and found.is_confounded
    assert evaluate(DLDA(), X, batch ^ (np.arange(60) % 4 == 0), batch=batch).batch.is_confounded
    runs = np.arange(60) // 15
    assert evaluate(DLDA(), X, batch, batch=runs, groups=runs).batch.is_confounded
    # Many batches of one class each do show that the model travels.
    assert not evaluate(DLDA(), X, batch, batch=np.arange(60) // 3).batch.is_confounded
    assert evaluate(DLDA(), X, batch, batch=np.arange(60) % 2).batch.error_from_batch == 0.5


@pytest.mark.parametrize("priors", ["empirical", "equal"])
def test_a_rare_class_that_lies_in_one_batch_is_confounded_with_it(priors, rng):
    batch, is_case = np.repeat([0, 1], [55, 45]), np.arange(100) >= 80
    X = rng.normal(size=(100, 200)) + rng.normal(size=(2, 200))[batch]
    result = evaluate(DLDA(priors=priors), X, is_case, batch=batch)
    assert result.batch.error_from_batch == pytest.approx(result.baseline)
    assert result.batch.is_confounded
    assert f"a balanced error of {25 / 80 / 2:.0%}" in result.notes[0]
    # Genes that know the class within its batch show that the model has learned more.
    X[is_case] += 2
    assert not evaluate(DLDA(priors=priors), X, is_case, batch=batch).batch.is_confounded


def test_batches_that_were_drawn_at_random_are_seldom_confounded(rng):
    X, is_case = rng.normal(size=(80, 5)), np.arange(80) < 12
    results = (
        evaluate(DLDA(), X, is_case, cv=3, batch=rng.integers(count, size=80))
        for count in [2, 4, 10] * 20
    )
    assert sum(result.batch.is_confounded for result in results) <= 3
