"""With more genes than samples, a linear model is a function of the Gram matrix."""

import numpy as np
import scipy.linalg

from .. import _kernels
from .._kernels.threads import run_ranges
from .arrays import Array, compute_reciprocal
from .folds import Folds
from .inner import Centred, gather_by_gene, get_total_variances
from .moments import WIDEST_VECTOR
from .pairs import multiply_layers

MAX_CACHED_ROWS = 256  # up to this many, a Gram matrix stays in the cache, and is one thread's work
_MAX_SIMD_SYSTEM_SIZE = 400  # rows. LAPACK is faster on larger systems


def compute_grams(rows: Centred, scales: Array) -> Array:
    """Return each fold's Gram matrix of `rows`, with the genes multiplied by `scales`."""
    n_rows = rows.weights.shape[1]
    if n_rows > MAX_CACHED_ROWS:
        values = rows.values
        return multiply_layers(values, values, scales**2)
    return _accumulate_grams(rows.columns, n_rows, np.arange(len(scales)), scales)[0]


def compute_standardised_grams(folds: Folds) -> Array:
    """Return Gram matrices of all rows, with genes standardised on each fold's training rows.

    Folds that read one table share a single copy of it.
    """
    n, moments = folds.data.n_samples, folds.moments
    scales, centres = compute_reciprocal(np.sqrt(get_total_variances(folds))), moments.pooled.centre
    if not folds.reads_table:
        columns = gather_by_gene(folds, np.tile(np.arange(n), (len(folds), 1)), centres)
        return _accumulate_grams(columns, n, np.arange(len(folds)), scales)[0]
    all_rows = np.arange(n)[None], np.zeros((1, folds.n_genes))
    columns = folds.data.table.remember("by gene", lambda: gather_by_gene(folds, *all_rows))
    return _accumulate_grams(columns, n, np.zeros(len(folds), np.intp), scales, centres=centres)[0]


def compute_nested_grams(rows: Centred, ranking: Array, scales: Array, gene_counts: Array) -> Array:
    """Return the Gram matrices of the first k genes of `ranking`, for each k in `gene_counts`.

    `ranking` and `scales` are by (fold, split, rank). The result is by (count, fold and split).
    """
    layers = np.arange(len(ranking)).repeat(ranking.shape[1])
    genes, scales = (np.ascontiguousarray(a).reshape(len(layers), -1) for a in (ranking, scales))
    return _accumulate_grams(
        rows.columns, rows.weights.shape[1], layers, scales, genes, gene_counts
    )


def _accumulate_grams(
    columns: Array,
    n_rows: int,
    layers: Array,
    scales: Array,
    genes: Array | None = None,
    gene_counts: Array | None = None,
    centres: Array | None = None,
) -> Array:
    genes = np.arange(columns.shape[1])[None] if genes is None else genes
    gene_counts = np.array([genes.shape[1]]) if gene_counts is None else gene_counts
    out = np.empty((len(gene_counts), len(layers), n_rows, n_rows))
    run_ranges(
        _kernels.gram.accumulate,
        *(columns, layers, genes, centres, np.ascontiguousarray(scales), gene_counts, out),
        size=len(layers),
        work=len(layers) * gene_counts[-1] * n_rows * (2 + n_rows / 20),
    )
    return out


def solve_penalised(
    matrices: Array, roots: Array, penalties: Array, right_hand_sides: Array
) -> tuple[Array, Array]:
    """Return R (R G R + penalty I)^-1 R b and log det(R G R / penalty + I), for R = diag(roots).

    G runs over `matrices` and b over `right_hand_sides`. Rows whose root is 0 are skipped. The
    first two axes of each argument are broadcast; after them come (row, row), (row,), (penalty,)
    and (b, row). Solutions are by (..., penalty, b, row).
    """
    arrays = matrices, roots, penalties, right_hand_sides
    batch_shape: tuple[int, ...] = np.broadcast_shapes(*(array.shape[:2] for array in arrays))
    matrices, roots, penalties, right_hand_sides = (
        a if a.shape[:2] == batch_shape else np.broadcast_to(a, batch_shape + a.shape[2:])
        for a in arrays
    )
    out = np.zeros((*penalties.shape, *right_hand_sides.shape[2:]))
    log_determinants = np.zeros(penalties.shape)
    n = roots.shape[2]
    if n <= _MAX_SIMD_SYSTEM_SIZE:
        # The systems in one SIMD vector all cost as much as the largest, so sort them by size.
        order = np.count_nonzero(roots, axis=2).argsort(axis=None, kind="stable")
        run_ranges(
            _kernels.gram.solve,
            *(matrices, roots, penalties, right_hand_sides, out, log_determinants, order),
            size=batch_shape[0] * batch_shape[1],
            work=log_determinants.size * n**2 * (n / 60 + 1 + right_hand_sides.shape[2] / 5),
            align=WIDEST_VECTOR,
        )
        return out, log_determinants
    for index in np.ndindex(batch_shape):
        rows = np.flatnonzero(roots[index])
        if not rows.size:
            continue
        row_roots = roots[index][rows]
        scaled = matrices[index][np.ix_(rows, rows)] * row_roots
        scaled *= row_roots[:, None]
        for penalty_index, penalty in enumerate(penalties[index]):
            solution, log_determinants[index][penalty_index] = _solve_with_lapack(
                scaled, penalty, right_hand_sides[index][:, rows] * row_roots
            )
            out[index][penalty_index][:, rows] = solution * row_roots
    return out, log_determinants


def _solve_with_lapack(
    matrix: Array, penalty: float, right_hand_sides: Array
) -> tuple[Array, float]:
    shifted = matrix.copy().T  # in LAPACK's order
    shifted[np.diag_indices(len(matrix))] += penalty
    factor, solution, failed = scipy.linalg.lapack.dposv(
        shifted, right_hand_sides.T, overwrite_a=True
    )
    if failed:
        return np.full(right_hand_sides.shape, np.nan), np.nan
    return solution.T, np.log(factor.diagonal() ** 2 / penalty).sum()
