"""Discriminant scores by (fold, row, class)."""

from typing import Any

import numpy as np

from .. import _kernels
from .._kernels.threads import run_ranges
from .arrays import Array, as_float, is_native_float, is_sparse, split_blocks
from .cells import FoldMatrixView

_LARGEST_AT_ZERO = 1e4  # for a sparse gene's term, whose cancelling then costs four digits


def compute_linear_scores(queries: FoldMatrixView, centre: Array, slopes: Array) -> Array:
    """The sum over genes of slopes[k] * (x - centre)."""
    return _score_diagonal(queries, slopes, centre[:, None], quadratic=False)


def sum_weighted_squares(queries: FoldMatrixView, means: Array, weights: Array) -> Array:
    """The sum over genes of weights[k] * (x - means[k]) ** 2."""
    return _score_diagonal(queries, weights, means, quadratic=True)


def compute_sums_and_squares(
    X: Array, genes: Array, centre: Array, slopes: Array, weights: Array
) -> tuple[Array, Array]:
    """With d = X[:, genes] - centre: d @ slopes.T and d ** 2 @ weights.T."""
    sums, squares = np.zeros((len(X), len(slopes))), np.zeros((len(X), len(weights)))
    run_ranges(
        _kernels.scoring.sums_and_squares,
        *(as_float(X), *map(np.ascontiguousarray, (genes, centre, slopes, weights)), sums, squares),
        size=len(X),
        work=len(X) * len(genes) * (2 + len(slopes) / 6),
    )
    return sums, squares


def sum_whitened_squares(queries: FoldMatrixView, means: Array, roots: Array) -> Array:
    """|roots[k] @ (x - means[k])| ** 2, for lower triangular roots."""
    n_folds, n_classes, p = means.shape
    out = np.empty((n_folds, queries.n_rows, n_classes))
    run_ranges(
        _kernels.scoring.whitened_norms,
        *(as_float(queries.X), queries.rows, queries.genes),
        *(np.ascontiguousarray(means), np.ascontiguousarray(roots), out),
        size=n_folds * queries.n_rows,
        work=out.size * p * (1 + p / 20),
    )
    return out


def _score_diagonal(
    queries: FoldMatrixView, weights: Array, means: Array, quadratic: bool
) -> Array:
    X, (n_folds, n_classes, p) = queries.X, weights.shape
    if is_sparse(X):
        parts = (
            _score_sparse(queries.select_fold(f), weights[f], means[f], quadratic)
            for f in range(n_folds)
        )
        return np.stack(list(parts))
    if not is_native_float(X):
        chunks = (queries._replace(X=as_float(X[rows])) for rows in split_blocks(*X.shape))
        return np.concatenate(
            [_score_diagonal(c, weights, means, quadratic) for c in chunks], axis=1
        )
    out = np.zeros((n_folds, queries.n_rows, n_classes))
    run_ranges(
        _kernels.scoring.diagonal,
        *(X, queries.rows, queries.genes),
        *(np.ascontiguousarray(weights), np.ascontiguousarray(means), quadratic, out),
        size=n_folds * queries.n_rows,
        work=n_folds * queries.n_rows * p * (1 + n_classes / 6),
    )
    return out


def _score_sparse(X: Any, weights: Array, means: Array, quadratic: bool) -> Array:
    # Multiplying out the centring cancels for a gene whose mean dwarfs its spread. Such a gene is
    # hardly ever zero, so making it dense costs little.
    at_zero = weights * (means**2 if quadratic else -means)
    dense = np.abs(at_zero).max(axis=0) > _LARGEST_AT_ZERO
    out = np.tile(at_zero @ ~dense, (X.shape[0], 1))
    kept = weights * ~dense
    by_row = X.format == "csr"
    run_ranges(
        _kernels.sparse.score,
        *(X.data, X.indices, X.indptr, by_row),
        np.ascontiguousarray((-2 * kept * means if quadratic else kept).T),
        np.ascontiguousarray(kept.T) if quadratic else None,
        out,
        size=len(X.indptr) - 1,
        # Columns all write to every row of `out`, so they stay in one piece.
        work=X.nnz * (4 + len(weights)) if by_row else 0,
    )
    if dense.any():
        columns, rule = X[:, dense].tocsr(), (weights[None, :, dense], means[None, :, dense])
        for rows in split_blocks(*columns.shape):
            out[rows] += _score_diagonal(FoldMatrixView(columns[rows].toarray()), *rule, quadratic)[
                0
            ]
    return out
