"""Maps that turn a covariance into the identity, for LDA, QDA, RDA and Mahalanobis distance."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .arrays import Array, compute_reciprocal
from .pairs import multiply_layers, sum_powers
from .scatter import Scatter

SINGULAR = 1e-8  # an eigenvalue of a correlation matrix below this counts as zero, as in MASS
_LARGEST_IN_KERNEL = 128  # rows of a triangle to invert. Larger ones are halved, to use BLAS
_ROUNDING = 1e-12  # for each gene, in the sum of the squared correlations


def get_diagonals(matrices: Array) -> Array:
    """A writeable view of the diagonals."""
    return np.einsum("...ii->...i", matrices)


def invert_lower(lower: Array) -> Array:
    size = lower.shape[1]
    inverse = np.zeros(lower.shape)
    if size <= _LARGEST_IN_KERNEL:
        _kernels.scoring.invert_lower(lower, inverse)
        return inverse
    half = size // 2
    first = inverse[:, :half, :half] = invert_lower(lower[:, :half, :half])
    last = inverse[:, half:, half:] = invert_lower(lower[:, half:, half:])
    inverse[:, half:, :half] = -last @ (lower[:, half:, :half] @ first)
    return inverse


def factor_cholesky(matrices: Array) -> tuple[Array, Array]:
    """Lower factors, and which matrices have none. Those get the identity."""
    try:
        return np.linalg.cholesky(matrices), np.zeros(len(matrices), bool)
    except np.linalg.LinAlgError:
        if len(matrices) == 1:
            return np.eye(matrices.shape[1])[None], np.ones(1, bool)
    lower, failed = zip(*map(factor_cholesky, np.array_split(matrices, 2)), strict=True)
    return np.concatenate(lower), np.concatenate(failed)


def compute_inverse_roots(matrices: Array) -> tuple[Array, Array]:
    """Lower triangular roots with root @ matrix @ root.T = I, and which matrices are singular."""
    lower, failed = factor_cholesky(matrices)
    roots = invert_lower(lower)
    # The trace of the inverse correlation matrix, which its least eigenvalue dominates.
    inflation = np.einsum("fij,fij->fj", roots, roots) * get_diagonals(matrices)
    return roots, failed | ~(inflation.sum(axis=1) < 1 / SINGULAR)


def _compose_symmetric(vectors: Array, values: Array) -> Array:
    return (vectors * values[:, None]) @ vectors.transpose(0, 2, 1)


def _multiply_with_blas(A: Array, B: Array) -> Array:
    return A @ B.transpose(0, 2, 1)


class Whitening(NamedTuple):
    """For each fold, z = matrix @ u with u = scale * x.

    When genes outnumber samples, z = outside * u + R.T @ matrix @ R @ u instead, where R holds
    the `residuals` times `scale`.
    """

    scale: Array
    matrix: Array
    residuals: Array | None = None
    outside: Array | None = None

    def apply(self, centred: Array) -> Array:
        """Whiten a (fold, row, gene) array. Copies of a row stay copies, bit for bit."""
        return self._multiply(centred * self.scale[:, None], self.matrix, multiply_layers)

    def solve(self, centred: Array) -> Array:
        """Multiply by the inverse covariance."""
        scale, transposed = self.scale[:, None], self.matrix.transpose(0, 2, 1)
        whitened = self._multiply(centred * scale, self.matrix, _multiply_with_blas)
        return self._multiply(whitened, transposed, _multiply_with_blas) * scale

    def _multiply(self, u: Array, matrix: Array, times: Callable[[Array, Array], Array]) -> Array:
        if self.residuals is None or self.outside is None:
            return times(u, matrix)
        mixture = times(times(u * self.scale[:, None], self.residuals), matrix)
        z = times(mixture, self.residuals.transpose(0, 2, 1))
        z *= self.scale[:, None]
        z += u * self.outside[:, None]
        return z


class PooledCorrelation:
    """The pooled within-class correlation matrix R, to be shrunk to (1 - a) R + a I."""

    def __init__(self, scatter: Scatter) -> None:
        self.scatter, moments = scatter, scatter.moments
        self.scale = compute_reciprocal(np.sqrt(moments.pooled.variance))
        if scatter.is_wide:
            # The samples' Gram matrix has the same non-zero eigenvalues as R.
            self.row_scale = np.sqrt(scatter.compute_row_shares(scatter.pooling_shares))
            residuals = scatter.rows.residuals
            self.product = _rescale_matrices(
                multiply_layers(residuals, residuals, self.scale**2), self.row_scale
            )
        else:
            self.product = _rescale_matrices(scatter.pooled_covariance, self.scale)

    def intensity(self, shrinkage: Any, rows_per_gene: int = 1) -> Array:
        """Resolve a number, "auto", or None: 0 with `rows_per_gene` to spare, and else "auto"."""
        moments = self.scatter.moments
        if shrinkage is None:
            too_many = rows_per_gene * (self.scale > 0).sum(axis=1) > moments.freedom.sum(axis=1)
            return (
                too_many * self._estimate_intensity() if too_many.any() else np.zeros(len(too_many))
            )
        if shrinkage == "auto":
            return self._estimate_intensity()
        return np.full(len(moments.counts), float(shrinkage))

    def _estimate_intensity(self) -> Array:
        """Schafer and Strimmer's intensity: the correlations' sampling variance over their size."""
        scatter = self.scatter
        if scatter.is_wide:
            squares = get_diagonals(self.product) * compute_reciprocal(self.row_scale**2)
        else:
            squares = sum_powers(scatter.rows.residuals, 2, self.scale)
        cross = squares**2 - sum_powers(scatter.rows.residuals, 4, self.scale)
        n = scatter.moments.counts.sum(axis=1)
        shares = scatter.compute_row_shares(scatter.pooling_shares)
        second = n * scatter.pooling_shares.max(axis=1) * (shares * cross).sum(axis=1)
        genes = scatter.moments.has_spread.sum(axis=1)
        size = np.einsum("fij,fij->f", self.product, self.product) - genes
        correlated = (size > _ROUNDING * genes) & (n > 1)
        intensity = (second - size) / np.where(correlated, size * (n - 1), 1)
        return np.where(correlated, np.clip(intensity, 0, 1), 1.0)

    def whitening(self, intensity: Array, symmetric: bool = False) -> tuple[Whitening, Array]:
        """The map, and which folds needed the pseudo-inverse."""
        shrunk = self.product * (1 - intensity)[:, None, None]
        if self.scatter.is_wide:
            return self._whiten_in_span(shrunk, intensity, symmetric)
        get_diagonals(shrunk)[:] = 1
        roots, singular = compute_inverse_roots(shrunk)
        spectral = singular | symmetric
        if spectral.any():
            values, vectors = np.linalg.eigh(shrunk[spectral])
            kept = np.where(values > SINGULAR, values, 0)
            roots[spectral] = _compose_symmetric(vectors, compute_reciprocal(np.sqrt(kept)))
            singular[spectral] = (kept == 0).any(axis=1)
        return Whitening(self.scale, roots), singular

    def _whiten_in_span(
        self, gram: Array, intensity: Array, symmetric: bool
    ) -> tuple[Whitening, Array]:
        singular = intensity < SINGULAR
        floor = np.sqrt(np.where(singular, 1, intensity))[:, None]
        # A gene with no spread inside the classes is uncorrelated with the rest.
        outside = np.where(self.scatter.moments.has_spread, ~singular[:, None] / floor, 1.0)
        matrix = np.empty_like(gram)
        spectral = singular | symmetric
        if not spectral.all():
            # Andrews' square root of the Woodbury identity.
            lower, _ = factor_cholesky(gram + floor[..., None] ** 2 * np.eye(gram.shape[1]))
            inverse = invert_lower(lower)
            get_diagonals(lower)[:] += floor
            matrix = invert_lower(lower).transpose(0, 2, 1) @ inverse / -floor[..., None]
        if spectral.any():
            values, vectors = np.linalg.eigh(gram[spectral])
            low = floor[spectral]
            high = np.sqrt(np.maximum(values, 0) + low**2)
            pseudo = compute_reciprocal(np.where(values > SINGULAR, values, 0) ** 1.5)
            factors = np.where(singular[spectral, None], pseudo, -1 / (high * low * (high + low)))
            matrix[spectral] = _compose_symmetric(vectors, factors)
        matrix = _rescale_matrices(matrix, self.row_scale * np.sqrt(1 - intensity)[:, None])
        return Whitening(self.scale, matrix, self.scatter.rows.residuals, outside), singular


def _rescale_matrices(matrices: Array, factors: Array) -> Array:
    scaled = matrices * factors[:, :, None]
    scaled *= factors[:, None, :]
    return scaled


def compute_whitening(VI: Any, n_genes: int) -> Whitening:
    """The map whose Euclidean distances are the Mahalanobis distances under `VI`."""
    matrix = np.asarray(VI, dtype=np.float64)
    if matrix.shape != (n_genes, n_genes):
        raise ValueError(f"VI must have shape ({n_genes}, {n_genes}); got {matrix.shape}")
    if not np.isfinite(matrix).all():
        raise ValueError("VI contains NaN or infinity")
    scale = np.sqrt(np.abs(matrix.diagonal()))[None]
    scale[scale == 0] = 1
    unit = _rescale_matrices((matrix + matrix.T)[None] / 2, 1 / scale)
    lower, failed = factor_cholesky(unit)
    if failed[0]:
        values, vectors = np.linalg.eigh(unit)
        if values.min() < -SINGULAR:
            raise ValueError("VI is not positive semi-definite, so it is no inverse covariance")
        lower = vectors * np.sqrt(np.maximum(values, 0))[:, None]
    return Whitening(scale, lower.transpose(0, 2, 1))
