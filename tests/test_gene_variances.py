"""AutoDA finds markers of any variance, and does not take nearly constant genes for markers."""

import numpy as np
import pytest
from helpers import assert_equals_refit
from numpy.testing import assert_allclose

from fastda import DLDA, AutoDA, evaluate

TEST_COUNT = 600


def make_markers(n_train, n_genes, n_classes, variance_ratio, *, n_markers=6, shift=3, seed=0):
    """Return training and test sets whose first genes have `variance_ratio` times the median."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_train + TEST_COUNT) % n_classes
    X = rng.normal(size=(len(y), n_genes))
    X[:, :n_markers] += shift * (y[:, None] == np.arange(n_markers) % n_classes)
    X[:, :n_markers] *= np.sqrt(variance_ratio) / X[:, :n_markers].std(axis=0)
    X[:, n_markers:] *= rng.lognormal(0, 0.5, n_genes - n_markers)
    return (X[:n_train], y[:n_train]), (X[n_train:], y[n_train:])


@pytest.mark.parametrize("preprocess", [None, "auto"])
def test_markers_below_one_among_unlogged_intensities_are_found(preprocess, rng):
    y = np.arange(24) % 2
    X = rng.lognormal(rng.uniform(0, 6, 60), 0.4, (24, 60))
    X[:, :10] = rng.lognormal(np.log([0.12, 0.55])[y, None], 0.3, (24, 10))
    assert evaluate(AutoDA(preprocess=preprocess), X, y).error == 0


@pytest.mark.parametrize("variance_ratio", [1e-1, 1e-3, 1e-6])
@pytest.mark.parametrize("max_genes", [None, 6, 15])
@pytest.mark.parametrize(
    "shape", [(24, 60, 2), (40, 2000, 2), (60, 300, 3), (90, 100, 6), (400, 20, 3)], ids=str
)
def test_low_variance_markers_are_found_as_by_dlda(shape, max_genes, variance_ratio):
    train, test = make_markers(*shape, variance_ratio, shift=5)
    expected = DLDA().fit(*train).score(*test)
    assert AutoDA(max_genes, preprocess=None).fit(*train).score(*test) > expected - 0.02


@pytest.mark.parametrize("variance_ratio", [1e-2, 1e-6])
def test_many_weak_markers_of_low_variance_are_found_as_by_dlda(variance_ratio):
    train, test = make_markers(80, 200, 2, variance_ratio, n_markers=60, shift=0.6)
    assert AutoDA(preprocess=None).fit(*train).score(*test) > DLDA().fit(*train).score(*test) - 0.03


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("max_genes", [None, 10])
def test_genes_that_are_mostly_at_a_floor_do_not_hide_the_markers(seed, max_genes):
    (X, y), (X_test, y_test) = make_markers(40, 100, 2, 1, shift=2, seed=seed)
    floored = np.random.default_rng(seed).normal(-2, 1, (40 + TEST_COUNT, 3000)).clip(0)
    expected = AutoDA(max_genes, preprocess=None).fit(X, y).score(X_test, y_test)
    model = AutoDA(max_genes, preprocess=None).fit(np.c_[X, floored[:40]], y)
    assert model.score(np.c_[X_test, floored[40:]], y_test) > expected - 0.03


def test_rounding_error_in_a_constant_gene_is_not_a_marker(rng):
    (X, y), (X_test, y_test) = make_markers(40, 100, 2, 1, shift=0)
    for values, labels in ((X, y), (X_test, y_test)):
        values[:, 0] = 0.3 + np.spacing(0.3) * (8 * labels + rng.integers(4, size=len(labels)))
    assert AutoDA(preprocess=None).fit(X, y).score(X_test, y_test) < 0.6


@pytest.mark.parametrize("shape", [(30, 200, 3), (90, 12, 2)], ids=str)
def test_low_variance_markers_equal_refitting_in_any_units(shape):
    (X, y), (X_test, _) = make_markers(*shape, 1e-6, shift=1.5)
    model = AutoDA(preprocess=None)
    assert_equals_refit(evaluate(model, X, y, cv=3), model, X, y, atol=1e-6)
    expected = model.fit(X, y).predict_proba(X_test)
    for factor in (1e-6, 1e30):
        assert_allclose(
            model.fit(X * factor, y).predict_proba(X_test * factor), expected, atol=1e-6
        )
