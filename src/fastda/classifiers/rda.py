"""Regularised discriminant analysis (Friedman, 1989), and QDA as its unregularised corner."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._base.classifier import BatchOfOne, State
from .._base.moment_rule import estimate_moment_memory
from .._core.arrays import (
    Array,
    Unfittable,
    allocate_array,
    check_number,
    compute_reciprocal,
    split_blocks,
)
from .._core.cells import FoldMatrixView
from .._core.folds import Folds
from .._core.gram import solve_penalised
from .._core.moments import Moments
from .._core.pairs import multiply_layers
from .._core.scatter import RowScatter, Scatter, get_training_residuals, project_to_row_span
from .._core.scoring import compute_linear_scores, sum_weighted_squares, sum_whitened_squares
from .._core.whitening import compute_inverse_roots, factor_cholesky, get_diagonals, invert_lower
from ._covariance_rule import CovarianceRule


def _estimate_class_matrix_memory(folds: Folds) -> float:
    rank = min(folds.n_train, folds.n_genes)
    rotates = (
        folds.reads_table and folds.n_genes > folds.data.n_samples
    )  # see `project_to_row_span`
    rows = estimate_moment_memory(folds) if rotates else CovarianceRule.traits.memory(folds)
    return rows + len(folds.data.classes) * rank**2


class RDA(CovarianceRule):
    """Gaussian classes whose covariances are drawn toward the pooled one and toward a sphere.

    With `A = (1 - pooling) S_k + pooling S`, class k has the covariance
    `(1 - shrinkage) A + shrinkage * trace(A) / genes * I`, as in R's klaR. When genes outnumber
    samples this is computed exactly, without a genes-by-genes matrix. A class without spread
    takes the pooled covariance.

    Parameters
    ----------
    pooling, shrinkage : numbers from 0 to 1
        Friedman's lambda and gamma. `Tuned(RDA())` finds both, on a grid of 5 x 5.
    priors, loss : as for `DLDA`

    Attributes
    ----------
    means_, scatter_, residuals_, row_classes_, row_weights_, scatter_matrices_ : as for `LDA`
    genes_ : the positions of the genes in use
    roots_, log_determinants_ : each class covariance's inverse Cholesky factor and log-determinant
    centre_, varies_, floors_, projected_means_ : in place of `genes_`, with more genes than samples

    Examples
    --------
    >>> X = [[0, 1, 0, 2, 1], [1, 0, 1, 1, 0], [5, 6, 4, 5, 7], [6, 4, 5, 7, 5]]
    >>> RDA().fit(X, ["a", "a", "b", "b"]).predict([[5, 5, 5, 5, 5]])
    array(['b'], dtype='<U1')
    """

    traits = replace(CovarianceRule.traits, flexibility=6, memory=_estimate_class_matrix_memory)

    def __init__(
        self,
        pooling: float = 0.2,
        shrinkage: float = 0.05,
        *,
        priors: Any = "empirical",
        loss: Any = None,
    ) -> None:
        self.pooling = pooling
        self.shrinkage = shrinkage
        self.priors = priors
        self.loss = loss

    def check_parameters(self) -> None:
        check_number("pooling", self.pooling, 0, 1)
        check_number("shrinkage", self.shrinkage, 0, 1)

    def default_grid(self) -> dict[str, list[Any]]:
        return {"pooling": [0.0, 0.25, 0.5, 0.75, 1.0], "shrinkage": [0.01, 0.1, 0.3, 0.6, 0.9]}

    def complexity(self) -> tuple[float, ...]:
        return self.traits.flexibility, -self.pooling - self.shrinkage, -self.pooling

    def _score_held_out_directly(self, folds: Folds) -> tuple[Array, None] | None:
        """With more genes than samples, all the variants need only the same few products."""
        if not self.shrinkage or folds.n_genes <= folds.n_train:
            return None
        scatter, gram, projections, lengths = folds.remember(
            "products", lambda: _compute_products(folds)
        )
        factors, floors, n_genes = self._factor_low_rank(scatter)
        solved, logs = solve_penalised(gram[:, None], factors, np.ones((1, 1, 1)), projections)
        self._refuse_singular(np.isnan(logs[..., 0]), folds.data.classes)
        squares = lengths - np.einsum("fkmn,fkmn->fmk", solved[:, :, 0], projections)
        log_determinants = n_genes * np.log(floors) + logs[..., 0]
        return (squares / floors[:, None] + log_determinants[:, None]) / -2, None

    def _derive(self, summary: Scatter, classes: Array) -> State:
        if summary.is_wide and self.shrinkage:
            return self._factor_woodbury(summary, classes)
        return self._factor_dense(summary, classes)

    def _compute_mixture(self, moments: Moments) -> tuple[Array, Array]:
        """By (fold, class): the pooled covariance's share in A, and the multiple of I."""
        traces, pooled, genes = _get_traces(moments)
        pooling = np.where(traces > 0, self.pooling, 1.0)
        floors = (
            self.shrinkage * ((1 - pooling) * traces + pooling * pooled) * compute_reciprocal(genes)
        )
        return pooling, floors

    def _compute_covariances(self, scatter: Scatter, pooling: Array, floors: Array) -> Array:
        covariances, pooling = scatter.class_covariances(), pooling[..., None, None]
        covariances *= (1 - pooling) * (1 - self.shrinkage)
        covariances += pooling * (1 - self.shrinkage) * scatter.pooled_covariance[:, None]
        variances, fallback = get_diagonals(covariances), scatter.moments.pooled.variance[:, None]
        variances += floors[..., None] * (fallback > 0)
        variances += (variances == 0) * fallback  # a gene that is constant in one class
        return covariances

    def _factor_dense(self, scatter: Scatter, classes: Array) -> State:
        """Factorise each class's genes-by-genes covariance."""
        moments = scatter.moments
        pooling, floors = self._compute_mixture(moments)
        varies = moments.pooled.variance > 0
        if not self.shrinkage:
            self._require_samples(moments, varies.sum(axis=1), classes)
        in_use = np.asarray(varies.any(axis=0))
        in_use[0] = True  # so that the matrices are never empty
        genes = np.flatnonzero(in_use)
        if len(genes) < varies.shape[1]:
            scatter, varies = scatter.narrow(genes), varies[:, genes]
        covariances = self._compute_covariances(scatter, pooling, floors)
        ignored = ~varies[:, None] | (moments.counts == 0)[..., None]
        covariances[moments.counts == 0] = 0
        get_diagonals(covariances)[ignored] = 1
        roots, singular = covariances, np.empty(floors.shape, bool)
        for part in split_blocks(len(classes), covariances[:, 0].size):  # in place, to save memory
            class_roots, failed = compute_inverse_roots(
                covariances[:, part].reshape(-1, len(genes), len(genes))
            )
            roots[:, part] = class_roots.reshape(len(roots), -1, len(genes), len(genes))
            singular[:, part] = failed.reshape(len(roots), -1)
        self._refuse_singular(singular, classes)
        log_determinants = -2 * np.log(get_diagonals(roots)).sum(axis=2)
        get_diagonals(roots)[ignored] = 0
        return {
            "genes_": np.tile(genes, (len(roots), 1)),
            "roots_": roots,
            "log_determinants_": log_determinants,
        }

    def _factor_low_rank(self, scatter: Scatter) -> tuple[Array, Array, Array]:
        """Each covariance is floor * (I + R.T C R) on the genes that vary, for the residuals R.

        Gives the roots of the diagonal C by (fold, class, row), the floors, and the genes' number.
        """
        moments, (_, labels, weights) = scatter.moments, scatter.rows
        pooling, floors = self._compute_mixture(moments)
        floors[floors == 0] = 1  # every gene is constant
        members = labels[:, None] == np.arange(floors.shape[1])[:, None]
        class_shares = (
            members
            * weights[:, None]
            * ((1 - pooling) * compute_reciprocal(moments.freedom))[..., None]
        )
        shares = (
            class_shares
            + pooling[..., None] * scatter.compute_row_shares(scatter.pooling_shares)[:, None]
        )
        factors = np.sqrt(shares * (1 - self.shrinkage) / floors[..., None])
        return factors, floors, _get_traces(moments).n_genes

    def _factor_woodbury(self, scatter: Scatter, classes: Array) -> State:
        """The same through a rows-by-rows matrix, by Woodbury's identity."""
        moments, residuals = scatter.moments, scatter.rows.residuals
        factors, floors, n_genes = self._factor_low_rank(scatter)
        centre = moments.pooled.centre
        gram, projected = (
            multiply_layers(residuals, residuals),
            multiply_layers(moments.means - centre[:, None], residuals),
        )
        roots, logs = (
            allocate_array((*factors.shape, gram.shape[1]), np.float64),
            np.empty(floors.shape),
        )
        singular = np.empty(floors.shape, bool)
        for part in split_blocks(len(classes), gram.size):
            class_factors = factors[:, part]
            inner = gram[:, None] * class_factors[..., None]
            inner *= class_factors[:, :, None]
            get_diagonals(inner)[:] += 1
            lower, failed = factor_cholesky(inner.reshape(-1, *gram.shape[1:]))
            inverse = invert_lower(lower).reshape(inner.shape)
            singular[:, part] = failed.reshape(len(gram), -1)
            logs[:, part] = np.log(get_diagonals(inverse)).sum(axis=2)
            np.multiply(inverse, class_factors[:, :, None], out=roots[:, part])
        self._refuse_singular(singular, classes)
        return {
            "centre_": centre,
            "varies_": moments.pooled.variance > 0,
            "floors_": floors,
            "projected_means_": projected,
            "roots_": roots,
            "log_determinants_": n_genes * np.log(floors) - 2 * logs,
        }

    def log_likelihood(self, state: Any, queries: FoldMatrixView) -> Array:
        if hasattr(state, "floors_"):
            squares = _compute_woodbury_squares(state, queries)
        elif state.genes_.shape[1] == state.means_.shape[2]:
            squares = sum_whitened_squares(queries, state.means_, state.roots_)
        else:
            means = state.means_[..., state.genes_[0]]
            squares = sum_whitened_squares(queries.narrow(state.genes_), means, state.roots_)
            # NaN in an ignored gene must show all the same.
            squares += compute_linear_scores(
                queries, state.means_[:, 0], np.zeros_like(state.means_[:, :1])
            )
        squares += state.log_determinants_[:, None]
        squares /= -2
        return squares

    def _require_samples(self, moments: Moments, genes: Array, classes: Array) -> None:
        if self.pooling:
            few = (moments.freedom.sum(axis=1) < genes)[:, None] & (moments.counts > 0)
            return self._refuse_singular(few, classes)
        few = (moments.freedom < genes[:, None]) & (moments.counts > 0)
        if few.any():
            fold, k = np.argwhere(few)[0]
            raise Unfittable(
                f"class {classes.tolist()[k]!r} is too small for a covariance of its own: it has "
                f"{moments.counts[fold, k]:g} samples for {genes[fold]} genes. "
                "Use RDA with shrinkage above 0, or fewer genes",
                few.any(axis=1),
            )

    def _refuse_singular(self, singular: Array, classes: Array) -> None:
        if singular.any():
            k = np.argwhere(singular)[0, 1]
            raise Unfittable(
                f"the covariance of class {classes.tolist()[k]!r} is singular: genes are "
                "collinear in it, or too many. Use RDA with more shrinkage, or fewer genes",
                singular.any(axis=1),
            )

    def _regularize_covariance(self, scatter: Scatter, genes: Array) -> Array:
        every = self._restore_summary(BatchOfOne(self)).moments
        return self._compute_covariances(scatter, *self._compute_mixture(every))[0]

    def needed_genes(self, outputs: Any = True) -> Array:
        return self._restore_summary(BatchOfOne(self)).moments.pooled.variance[0] > 0


class _Traces(NamedTuple):
    by_class: Array  # of each class covariance
    pooled: Array
    n_genes: Array  # that vary


def _get_traces(moments: Moments) -> _Traces:
    def compute() -> _Traces:
        freedom, variances = moments.freedom, moments.pooled.variance
        traces = moments.scatter.sum(axis=2) * compute_reciprocal(freedom)
        pooled = (traces * freedom).sum(axis=1) * compute_reciprocal(freedom.sum(axis=1))
        pooled = np.where(pooled > 0, pooled, variances.sum(axis=1))
        return _Traces(traces, pooled[:, None], np.count_nonzero(variances, axis=1)[:, None])

    return moments.remember("traces", compute)


def _compute_products(folds: Folds) -> tuple[Scatter, Array, Array, Array]:
    """The residuals' Gram matrix; and for each query less each class mean, its products with the
    residuals and its squared length.
    """
    moments, basis = folds.moments, project_to_row_span(folds) or folds
    scatter, centre = (
        RowScatter(moments, get_training_residuals(basis)),
        basis.moments.pooled.centre,
    )
    residuals = scatter.rows.residuals
    means = multiply_layers(basis.moments.means - centre[:, None], residuals)
    projections = (
        compute_linear_scores(basis.queries, centre, residuals)[:, None] - means[:, :, None]
    )
    varies = np.broadcast_to(1.0 * (moments.pooled.variance > 0)[:, None], moments.means.shape)
    lengths = sum_weighted_squares(folds.queries, moments.means, varies)
    return scatter, multiply_layers(residuals, residuals), projections, lengths


def _compute_woodbury_squares(state: Any, queries: FoldMatrixView) -> Array:
    weights = np.broadcast_to(state.varies_[:, None] * 1.0, state.means_.shape)
    lengths = sum_weighted_squares(queries, state.means_, weights)
    rows = FoldMatrixView.from_stack(
        compute_linear_scores(queries, state.centre_, state.residuals_)
    )
    with np.errstate(invalid="ignore"):
        lengths -= sum_whitened_squares(rows, state.projected_means_, state.roots_)
    return lengths / state.floors_[:, None]


class QDA(RDA):
    """Gaussian classes, each with its own covariance, as in R's MASS.

    A class needs more samples than there are genes. Otherwise, use `RDA`, whose attributes it has.

    Parameters
    ----------
    priors, loss : as for `DLDA`

    Examples
    --------
    >>> QDA().fit([[-1], [0], [1], [-9], [0], [9]], [0, 0, 0, 1, 1, 1]).predict([[0], [5]])
    array([0, 1])
    """

    traits = replace(RDA.traits, flexibility=7)
    pooling = shrinkage = 0.0

    def __init__(self, *, priors: Any = "empirical", loss: Any = None) -> None:
        self.priors = priors
        self.loss = loss

    def default_grid(self) -> dict[str, list[Any]]:
        return {}
