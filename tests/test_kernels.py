"""Moments, scores and rankings, on every instruction set and at ragged sizes."""

import numpy as np
import pytest
from helpers import LAYOUTS, gene_counts, layouts, make_data, precisions, sample_counts, seeds
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastda._base.inputs import read_data
from fastda._core import scoring
from fastda._core.cells import FoldMatrixView
from fastda._core.folds import Folds
from fastda._core.gram import solve_penalised
from fastda._core.moments import compute_class_moments
from fastda._core.ranking import score_and_select_top, score_moments, select_top
from fastda._core.scoring import compute_sums_and_squares
from fastda._core.whitening import invert_lower

pytestmark = pytest.mark.usefixtures("isa")


def plain_moments(X, y, weights, classes):
    X = X.astype(np.longdouble)
    members = [(y == k) * weights for k in range(classes)]
    means = np.array([w @ X / (w.sum() or 1) for w in members])
    scatter = np.array([w @ (X - m) ** 2 for w, m in zip(members, means, strict=True)])
    return means.astype(float), scatter.astype(float)


@given(seeds, sample_counts, gene_counts, layouts, precisions)
def test_class_moments_equal_the_plain_formula(seed, n, p, layout, dtype):
    X, y = make_data(seed, n, p)
    X, weights = (
        layout((X + 1000).astype(dtype)),
        np.random.default_rng(seed).integers(0, 4, n) * 0.7,
    )
    moments = compute_class_moments(X, y[None], weights, 3)
    means, scatter = plain_moments(X, y, weights, 3)
    assert_allclose(moments.means[0], means, rtol=1e-13)
    assert_allclose(moments.scatter[0], scatter, rtol=1e-11, atol=1e-20)


def test_moments_of_many_rows_are_merged_from_blocks(rng):
    X, y = rng.normal(1e9, size=(40_001, 3)), np.arange(40_001) // 15_000
    X[:, 2] = 0.1
    moments = compute_class_moments(X, y[None], np.ones(len(y)), 3)
    assert_allclose(moments.scatter[0, :, :2], plain_moments(X, y, 1.0, 3)[1][:, :2], rtol=1e-11)
    assert not moments.scatter[..., 2].any()


@given(
    seeds,
    gene_counts,
    precisions,
    st.sampled_from(["floored", "outliers", "offset"]),
    st.booleans(),
)
def test_removing_rows_equals_recomputing(seed, p, dtype, kind, subset):
    rng, (X, y) = np.random.default_rng(seed), make_data(seed, 21, p, kind=kind)
    X, train = X.astype(dtype), np.full((4, 21), -1)
    train[0, :20], train[1, :15] = rng.permutation(21)[:20], rng.permutation(21)[:15]
    train[2], train[3, :4] = rng.integers(21, size=21), rng.permutation(21)[:4]
    chosen = np.sort(rng.integers(p, size=(4, (p + 1) // 2))) if subset else None
    folds = Folds(read_data(X, y), np.zeros(4, np.intp), train, train, chosen)
    for f, rows in enumerate(train):
        values = X if chosen is None else X[:, chosen[f]]
        means, scatter = plain_moments(values, y, np.bincount(rows[rows >= 0], minlength=21), 3)
        assert_allclose(folds.moments.means[f], means, rtol=1e-10, atol=1e-12)
        assert_allclose(folds.moments.scatter[f], scatter, rtol=1e-9, atol=1e-20)
        assert_array_equal(folds.moments.scatter[f] == 0, scatter < 1e-20)


@given(seeds, sample_counts, gene_counts, layouts, precisions, st.integers(1, 7))
def test_diagonal_scores_equal_the_plain_formula(seed, n, p, layout, dtype, classes):
    rng = np.random.default_rng(seed)
    X, (means, weights) = (
        layout(rng.normal(size=(n, p)).astype(dtype)),
        rng.random((2, 1, classes, p)),
    )
    linear = scoring.compute_linear_scores(FoldMatrixView(X), means[:, 0], weights)
    assert_allclose(linear[0], (X - means[0, 0]) @ weights[0].T, atol=1e-11)
    squares = ((X[:, None] - means) ** 2 * weights).sum(axis=2)
    assert_allclose(
        scoring.sum_weighted_squares(FoldMatrixView(X), means, weights)[0], squares, rtol=1e-12
    )


@given(seeds, sample_counts, st.sampled_from([1, 3, 8, 17, 35, 131]), layouts, precisions)
def test_triangular_inverses_and_quadratic_forms_equal_numpys(seed, n, p, layout, dtype):
    rng = np.random.default_rng(seed)
    X, means = layout(rng.normal(size=(n, p)).astype(dtype)), rng.normal(size=(1, 3, p))
    lower = np.tril(rng.normal(size=(3, p, p))) / p + 2 * np.eye(p) * (1 + 2 * (p < 9))
    roots = invert_lower(lower)
    assert_allclose(roots, np.linalg.inv(lower), atol=1e-12)
    expected = np.square(np.einsum("kij,nkj->nki", roots, X[:, None] - means)).sum(axis=2)
    assert_allclose(
        scoring.sum_whitened_squares(FoldMatrixView(X), means, roots[None])[0], expected, rtol=1e-11
    )


@given(seeds, gene_counts, st.floats(0, 1), st.sampled_from([2, 10, 10**6]))
def test_top_breaks_ties_toward_the_earlier_gene(seed, p, share, levels):
    rng, k = np.random.default_rng(seed), max(int(share**3 * p), 1)
    scores = rng.integers(-1, levels, size=(3, p)).astype(float)
    scores[scores == 1] = np.inf
    expected = np.sort(np.argsort(-scores, axis=1, kind="stable")[:, :k], axis=1)
    assert_array_equal(select_top(scores * (1 + 1e-12 * rng.random((3, p))), k), expected)


@given(
    seeds, gene_counts, st.sampled_from(["bw", "t", "welch", "snr"]), st.integers(2, 4), st.data()
)
def test_fused_ranking_equals_ranking_each_training_set(seed, p, statistic, classes, data):
    kind = data.draw(st.sampled_from(["plain", "floored", "outliers", "counts"]))
    (X, y), k = make_data(seed, 24, p, classes, kind), min(p, 5)
    train = np.array([np.delete(np.arange(24), i) for i in range(24)])
    folds = Folds(read_data(X, y), np.zeros(24, np.intp), train, train)
    for best, rows in zip(score_and_select_top(folds, statistic, k)[0], train, strict=True):
        direct = compute_class_moments(X[rows], y[None, rows], np.ones(23), classes)
        assert_array_equal(best, select_top(score_moments(direct, statistic), k)[0])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sums_and_squares_equal_the_plain_formula(layout, dtype, rng, isa):
    values, genes = rng.normal(size=(37, 700)).astype(dtype), np.sort(rng.permutation(700)[:531])
    centre, slopes, weights = rng.normal(size=531), *np.split(rng.normal(size=(7, 531)), [5])
    sums, squares = compute_sums_and_squares(
        LAYOUTS[layout](values), genes, centre, slopes, weights
    )
    assert_allclose(sums, (values[:, genes] - centre) @ slopes.T, atol=1e-10)
    assert_allclose(squares, (values[:, genes] - centre) ** 2 @ weights.T, atol=1e-10)


@pytest.mark.parametrize("n", [5, 401])
def test_a_system_without_rows_has_a_determinant_of_one(n):
    arguments = (
        np.eye(n)[None, None],
        np.zeros((1, 2, n)),
        np.ones((1, 1, 1)),
        np.ones((1, 1, 1, n)),
    )
    np.full((1, 2, 1), 7.0)  # what a new array of that size is likely to start with
    solutions, log_determinants = solve_penalised(*arguments)
    assert not solutions.any() and not log_determinants.any()
