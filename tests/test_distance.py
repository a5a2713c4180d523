"""`cdist` and `pdist` against SciPy, on every instruction set."""

import numpy as np
import pandas as pd
import pytest
from helpers import METRICS, every_metric, pairwise_complete, seeds, two_tables
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance as scipy

from fastda.distance import cdist, pdist

pytestmark = pytest.mark.usefixtures("isa")


@every_metric
@given(two_tables())
def test_distances_equal_scipys(metric, options, tables):
    A, B, weighting = tables
    options = options | weighting
    expected = scipy.cdist(A.astype(float), B.astype(float), metric, **options)
    assert_allclose(cdist(A, B, metric, **options), expected, rtol=1e-10, atol=1e-15)
    condensed = scipy.pdist(B.astype(float), metric, **options)
    assert_allclose(pdist(B, metric, **options), condensed, rtol=1e-10, atol=1e-15)


@every_metric
def test_float32_gives_float32(metric, options, rng):
    A, B = (rng.normal(size=(n, 1301)).astype(np.float32) for n in (19, 37))
    result = cdist(A, B, metric, **options)
    assert result.dtype == pdist(A, metric, **options).dtype == np.float32
    assert_allclose(result, scipy.cdist(A, B, metric, **options), rtol=3e-6)


def test_sizes_that_span_blocks_and_threads_equal_scipy(rng):
    X = rng.normal(size=(1100, 37))
    expected = scipy.cdist(X, X)
    assert_allclose(cdist(X, X), expected, rtol=1e-12)
    assert_allclose(cdist(X[:300], X), expected[:300], rtol=1e-12)
    assert_allclose(pdist(X), scipy.pdist(X), rtol=1e-12)


@given(seeds, st.sampled_from([1, 3, 17]))
def test_mahalanobis_matches_scipy(seed, p):
    A, B = np.random.default_rng(seed).normal(size=(2, 40, p)) * np.logspace(-3, 3, p)
    VI = np.linalg.inv(np.atleast_2d(np.cov(B.T)))
    expected = scipy.cdist(A, B, "mahalanobis", VI=VI)
    assert_allclose(cdist(A, B, "mahalanobis", VI=VI), expected, rtol=1e-10)
    assert_allclose(cdist(A, B, "mahalanobis"), expected, rtol=1e-9)


def test_mahalanobis_shrinks_when_genes_outnumber_samples(rng):
    X = rng.normal(size=(12, 30)) + rng.normal(size=(12, 1))
    Z = (X - X.mean(0)) / X.std(0, ddof=1)
    products, off = Z[:, :, None] * Z[:, None], ~np.eye(30, dtype=bool)
    a = products.var(axis=0)[off].sum() / 11 / (products.mean(axis=0)[off] ** 2).sum()
    VI = np.linalg.inv((1 - a) * np.cov(X.T) + a * np.diag(X.var(0, ddof=1)))
    queries = rng.normal(size=(4, 30))
    assert_allclose(cdist(queries, X, "mahalanobis"), scipy.cdist(queries, X, "mahalanobis", VI=VI))


@every_metric
@pytest.mark.parametrize("scale", ["sd", "range"])
def test_scales_come_from_the_reference_set(metric, options, scale, rng):
    A, B = rng.normal(size=(2, 9, 6)) * [1, 10, 100, 1, 2, 3]
    spread = B.std(axis=0, ddof=1) if scale == "sd" else np.ptp(B, axis=0)
    expected = scipy.cdist(A / spread, B / spread, metric, **options)
    flat = np.c_[A, np.arange(9)], np.c_[B, np.full(9, 0.1)]  # a constant gene is ignored
    assert_allclose(cdist(*flat, metric, scale=scale, **options), expected, rtol=1e-10)


@every_metric
def test_gaps_are_skipped_and_the_rest_scaled_up(metric, options, rng):
    X, w = rng.normal(size=(11, 70)), rng.random(70)
    X[rng.random(X.shape) < 0.2] = np.nan
    expected = pairwise_complete(X, metric, w, **options)
    options = options | {"w": w, "missing": "pairwise"}
    assert_allclose(cdist(X, X, metric, **options), expected, rtol=1e-10, atol=1e-14)
    assert_allclose(pdist(X, metric, **options), expected[np.triu_indices(11, 1)], rtol=1e-10)


def test_samples_that_share_no_gene_have_no_distance():
    X = [[1, np.nan], [np.nan, 2]]
    assert_array_equal(cdist(X, X, missing="pairwise"), [[0, np.nan], [np.nan, 0]])


@pytest.mark.parametrize(("metric", "options"), [*METRICS, ("mahalanobis", {})], ids=str)
@pytest.mark.parametrize("gaps", [False, True])
def test_copies_are_exactly_zero_and_symmetric(metric, options, gaps, rng):
    X = rng.uniform(100, 16000, size=(41, 301))
    if gaps and metric != "mahalanobis":
        X[rng.random(X.shape) < 0.1], options = np.nan, options | {"missing": "pairwise"}
    for copy in (X, X.copy(), np.asfortranarray(X)):
        result = cdist(X, copy, metric, **options)
        assert not result.diagonal().any()
        assert_array_equal(result, result.T)
    assert cdist(X[7:8], X, metric, **options)[0, 7] == 0


def test_a_large_offset_loses_no_precision():
    X = np.full((2, 20), 1e8)
    X[:, 0] += [3, 1]
    assert_array_equal(cdist(np.full((1, 20), 1e8), X), [[3, 1]])


def test_no_overflow_or_underflow():
    assert_allclose(
        cdist([[0, 0]], [[16000, 8000], [1e-3, 0]], "minkowski", p=100), [[16000, 1e-3]]
    )
    for unit in (1e200, 1e-200, np.float32(1e25), np.float32(1e-25)):
        points = np.array([[0, 0], [3, 4]], type(unit)) * unit
        assert_allclose(pdist(points), 5 * unit, rtol=1e-6)


def test_tiny_tables_give_their_known_distances():
    X = np.array([[100, 200], [103, 204]], np.uint16)
    assert (pdist(X).item(), pdist(X, "manhattan").item()) == (5, 7)
    assert pdist([[0, 1, -1], [0, 3, 1]], "canberra").item() == 1.5
    assert np.isnan(pdist([[0.1, 0.1, 0.1], [1, 2, 4]], "pearson")).all()
    assert cdist(np.empty((0, 2)), X).shape == (0, 2)
    assert pdist(X[:1]).shape == (0,)


def test_mahalanobis_ignores_other_queries_and_redundant_genes(rng):
    for queries in ([[6]], [[6], [100]]):
        assert_allclose(cdist(queries, [[0], [2], [4]], "mahalanobis")[0, 2], 1)
    X = rng.normal(size=(20, 2))
    assert_allclose(pdist(np.c_[X, X @ [0.3, 2]], "mahalanobis"), pdist(X, "mahalanobis"))


def test_dataframes_are_matched_by_gene(rng):
    X = pd.DataFrame(rng.normal(size=(4, 3)), columns=list("abc"))
    assert_array_equal(cdist(X[list("cab")], X), cdist(X, X))


def test_an_output_too_large_for_memory_is_refused_with_its_size():
    X = np.zeros((2_000_000, 1))
    with pytest.raises(MemoryError, match=r"2,000,000 x 2,000,000 values needs [\d,.]+ GiB"):
        cdist(X, X)


@every_metric
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_non_finite_values_are_refused_with_their_position(metric, options, value, name, rng):
    A, B = rng.normal(size=(2, 5, 9))
    B[3, 7] = value
    with pytest.raises(ValueError, match=f"XB contains {name} at row 3, column 7"):
        cdist(A, B, metric, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"XB": np.eye(2)}, "got 3 and 2"),
        ({"XB": np.ones(3)}, "2-dimensional"),
        ({"XB": [["a", "b", "c"]]}, "real numbers"),
        ({"metric": "cosmic"}, "unknown metric 'cosmic'"),
        ({"w": [1, -1, 1]}, "non-negative"),
        ({"w": [1, 1]}, "one weight per gene"),
        ({"metric": "minkowski", "p": 0}, "greater than 0"),
        ({"p": 3}, "only to the minkowski"),
        ({"metric": "mahalanobis", "VI": -np.eye(3)}, "positive semi-definite"),
        ({"scale": "mad"}, "scale must be one of"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        cdist(**{"XA": np.eye(3), "XB": np.eye(3)} | options)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "canberra", "pearson"])
def test_a_gene_without_weight_counts_for_nothing_among_gaps(metric, rng):
    X, w = rng.normal(size=(6, 9)), np.arange(9.0)
    X[0, 0] = X[1, 3] = np.nan
    expected = cdist(X[:, 1:], X[:, 1:], metric, w=w[1:], missing="pairwise")
    assert_allclose(cdist(X, X, metric, w=w, missing="pairwise"), expected, atol=1e-12)


@pytest.mark.parametrize("p", [*range(4, 12), 15, 16, 17, 32, 45])
def test_whole_orders_equal_scipys(p, rng):
    A, B, w = rng.normal(size=(13, 21)), rng.normal(size=(19, 21)), rng.random(21)
    for options in ({"p": p}, {"p": p, "w": w}):
        expected = scipy.cdist(A, B, "minkowski", **options)
        assert_allclose(cdist(A, B, "minkowski", **options), expected, rtol=1e-12)


@pytest.mark.parametrize("n_genes", [1, 6, 259])
@pytest.mark.parametrize("size", [1, 1e-125, 1e125, 1e-145, 1e-200, 1e200])
def test_canberra_between_many_rows_holds_for_zeros_and_any_size(n_genes, size, rng):
    A, B = (rng.normal(size=(n, n_genes)) * (rng.random((n, n_genes)) < 0.6) for n in (131, 141))
    expected = scipy.cdist(A, B, "canberra")
    assert_allclose(cdist(A * size, B * size, "canberra"), expected, rtol=1e-11)
    assert not cdist(A * size, A * size, "canberra").diagonal().any()
