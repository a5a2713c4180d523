"""`covariance` and `ClassMoments` against NumPy, on every instruction set."""

import numpy as np
import pytest
from helpers import (
    class_statistics,
    gene_counts,
    layouts,
    make_data,
    precisions,
    sample_counts,
    seeds,
)
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from fastda.covariance import ClassMoments, covariance

pytestmark = pytest.mark.usefixtures("isa")


@given(seeds, sample_counts, gene_counts, layouts, precisions)
def test_total_and_pooled_covariance_equal_numpys(seed, n, p, layout, dtype):
    X, y = make_data(seed, n, p)
    X = layout(X.astype(dtype))
    assert_allclose(covariance(X), np.atleast_2d(np.cov(X.T.astype(float))), atol=1e-12)
    pooled = covariance(X, y)
    assert_allclose(pooled, class_statistics(X.astype(float), y)[2], atol=1e-12)
    assert_array_equal(pooled, pooled.T)


def test_tall_data_lose_no_precision_at_a_large_offset(rng):
    X = rng.integers(-50, 50, size=(20_003, 11)) / 8
    assert_allclose(covariance(X + 1e9), np.cov(X.T), atol=1e-10)


def test_weights_rows_and_genes_act_as_indexing(rng):
    (X, y), weights = make_data(n=50), rng.integers(0, 4, 50)
    rows, columns = np.arange(50) % 5 > 0, [7, 2, 30]
    repeated = np.repeat(np.flatnonzero(rows), weights[rows])
    expected = class_statistics(X[repeated][:, columns], y[repeated])[2]
    assert_allclose(covariance(X, y, sample_weight=weights, rows=rows, genes=columns), expected)


def test_class_moments_merge_in_any_chunks():
    X, y = make_data(n=50, p=6)
    X, y = X[y.argsort()], np.array(list("abc"))[np.sort(y)]
    moments = ClassMoments().update(X[40:], y[40:]).update(X[:1], y[:1])
    moments.merge(ClassMoments().update(X[1:40], y[1:40])).merge(ClassMoments())
    means, own, pooled, priors = class_statistics(X, y)
    assert list(moments.classes) == ["a", "b", "c"]
    assert_allclose(moments.counts, np.multiply(priors, 50))
    assert_allclose(moments.means, means)
    assert_allclose(moments.class_covariances, own)
    assert_allclose(moments.pooled_covariance, pooled)
    assert_allclose(moments.within_scatter + moments.between_scatter, 49 * np.cov(X.T))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [[1, 2], [3, np.nan]]}, "NaN at row 1, column 1"),
        ({"X": [[1, 2]]}, "more samples than classes"),
        ({"X": np.eye(3), "y": [0, 1]}, "one label per row"),
        ({"X": np.eye(3), "genes": [5]}, "genes must be positions"),
        ({"X": np.eye(3), "sample_weight": [1, -1, 1]}, "non-negative"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        covariance(**arguments)


@pytest.mark.parametrize("p", [5, 30, 131, 256])
@pytest.mark.parametrize("order", "CF")
def test_tall_data_that_drift_equal_numpys_in_any_number_of_parts(p, order, rng):
    n = 900_000 // p
    X = rng.integers(-50, 50, size=(n, p)) / 8 + np.arange(n)[:, None] // 100
    X[:, 1] = 0.1
    y, weights = rng.integers(3, size=n), rng.integers(4, size=n)
    shifted = np.asarray(X + 1e9 * (np.arange(p) != 1), order=order)
    total = covariance(shifted)
    assert_allclose(total, np.cov(X.T), rtol=1e-11, atol=1e-9)
    assert not total[1].any()
    pooled = class_statistics(X.repeat(weights, 0), y.repeat(weights))[2]
    assert_allclose(covariance(shifted, y, sample_weight=weights), pooled, rtol=1e-10, atol=1e-9)


@pytest.mark.parametrize("n", [10, 100_000])
@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "NaN at row 7"), (np.inf, "infinity at"), (1e200, "overflow")]
)
def test_a_bad_value_is_named_however_tall_the_data(n, value, message, rng):
    X = rng.normal(size=(n, 9))
    X[7, 3] = value
    with pytest.raises(ValueError, match=message):
        covariance(X)


def test_weights_that_fade_to_nothing_equal_numpys(rng):
    position = np.linspace(0, 60, 5000)
    X, weights = np.c_[position, rng.normal(size=5000)], 100 * np.exp(-(position**2) / 2)
    expected = np.cov(X.T, aweights=weights, ddof=0) * weights.sum() / (weights.sum() - 1)
    assert_allclose(covariance(X, sample_weight=weights), expected, rtol=1e-10)
