"""Linear discriminant analysis and canonical variates."""

import warnings
from dataclasses import replace
from typing import Any
from weakref import proxy

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._base.bayes import resolve_priors
from .._base.classifier import State
from .._base.moment_rule import LinearRule
from .._base.transformer import copy_labels
from .._core.arrays import Array, Unfittable, check_number, compute_reciprocal
from .._core.data import check_table
from .._core.pairs import multiply_layers
from .._core.scatter import ROWS_PER_GENE, Scatter
from .._core.scoring import compute_linear_scores
from .._core.whitening import PooledCorrelation
from ._covariance_rule import CovarianceRule

_ROUNDING = 1e-13  # an eigenvalue that is a smaller share of the largest is zero


class LDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, LinearRule, CovarianceRule):
    """Gaussian classes with one pooled covariance, as in R's MASS, on any number of genes.

    Parameters
    ----------
    shrinkage : None, "auto" or a number from 0 to 1
        A number a shrinks the correlation matrix to (1 - a) R + a I, so 1 is `DLDA`. "auto" takes
        Schafer and Strimmer's intensity. 0 is the textbook rule, which on a singular covariance
        warns and uses the pseudo-inverse. None is 0 up to (n - K) / 4 genes, and then "auto".
        `Tuned` tries 0.01 to 1.
    n_components : int, optional
        Transform to, and classify in, the first few canonical variates.
    priors, loss : as for `DLDA`

    Attributes
    ----------
    shrinkage_ : the intensity used
    scalings_ : (gene, variate), scaled to unit within-class variance
    explained_variance_ratio_ : each variate's share of the trace
    coef_, intercept_ : the linear rule
    means_, scatter_, slopes_, centre_, offsets_ : as for `DLDA`
    residuals_, row_classes_, row_weights_ : the training samples, less their class means
    scatter_matrices_ : (class, gene, gene), in place of those where it is smaller

    Examples
    --------
    >>> model = LDA().fit([[0], [1], [2], [4], [5], [6]], [0, 0, 0, 1, 1, 1])
    >>> model.transform([[3], [5]])
    array([[0.],
           [2.]])
    """

    traits = replace(CovarianceRule.traits, flexibility=3)
    scalings_: Array
    shrinkage_: float

    def __init__(
        self,
        shrinkage: float | str | None = None,
        n_components: int | None = None,
        *,
        priors: Any = "empirical",
        loss: Any = None,
    ) -> None:
        self.shrinkage = shrinkage
        self.n_components = n_components
        self.priors = priors
        self.loss = loss

    def transform(self, X: Any) -> Any:
        """The canonical variates, centred on the prior-weighted mean of the classes."""
        state, queries = self._prepare_prediction(X)
        variates = compute_linear_scores(queries, state.centre_, self.scalings_.T[None])[0]
        if not np.isfinite(variates).all():
            check_table(queries.X, self._match_input(X))
        return copy_labels(X, variates, self.get_feature_names_out())

    @property
    def _n_features_out(self) -> int:
        return self.scalings_.shape[1]

    def needed_genes(self, outputs: Any = True) -> Any:
        return self.scalings_.any(axis=1) | super().needed_genes()

    def check_parameters(self) -> None:
        if self.shrinkage is not None and self.shrinkage != "auto":
            check_number('shrinkage, unless None or "auto",', self.shrinkage, 0, 1)
        if self.n_components is not None:
            check_number("n_components", self.n_components, 1, whole=True)

    def default_grid(self) -> dict[str, list[Any]]:
        return {"shrinkage": [0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0]}

    def complexity(self) -> tuple[float, ...]:
        fixed = self.shrinkage if isinstance(self.shrinkage, int | float) else 0
        return self.traits.flexibility, self.n_components or np.inf, -fixed

    def _needs_rows(self) -> bool:
        return self.shrinkage == "auto"

    def _derive(self, summary: Scatter, classes: Array) -> State:
        moments = summary.moments
        max_variates = min(len(classes) - 1, moments.means.shape[2])
        if (self.n_components or 0) > max_variates:
            raise Unfittable(
                f"n_components={self.n_components} is more than the {max_variates} variates that "
                f"{len(classes)} classes and {moments.means.shape[2]} genes have"
            )
        # A cycle of references would keep each batch's rows until the next garbage collection.
        correlation = summary.remember("correlation", lambda: PooledCorrelation(proxy(summary)))
        intensity = correlation.intensity(self.shrinkage, ROWS_PER_GENE)
        whitening, singular = correlation.whitening(intensity)
        if self.shrinkage == 0 and singular.any():
            warnings.warn(
                "the pooled covariance is singular (genes are collinear, or outnumber the "
                "samples), so its pseudo-inverse is used; shrinkage='auto' usually does better",
                stacklevel=2,
            )
        priors = resolve_priors(self.priors, classes, moments.counts)
        grand = moments.pooled.centre
        centre = grand + np.einsum("fk,fkp->fp", priors, moments.means - grand[:, None])
        shifts = (moments.means - centre[:, None]) * (moments.counts > 0)[..., None]
        slopes = whitening.solve(shifts)
        state = {"shrinkage_": intensity}
        if self.n_components or len(shifts) == 1:  # a batch needs variates only to classify in them
            scalings, shares = _compute_variates(
                shifts, slopes, priors, self.n_components or max_variates
            )
            state |= {"scalings_": scalings, "explained_variance_ratio_": shares}
            if self.n_components:
                slopes = shifts @ scalings @ scalings.transpose(0, 2, 1)
        return state | self._build_linear_state(centre, shifts, slopes)

    def _regularize_covariance(self, scatter: Scatter, genes: Array) -> Array:
        shrunk = scatter.pooled_covariance[0] * (1 - self.shrinkage_)
        np.fill_diagonal(shrunk, scatter.moments.pooled.variance[0])
        return np.repeat(shrunk[None], len(self.classes_), axis=0)


def _compute_variates(
    shifts: Array, slopes: Array, priors: Array, count: int
) -> tuple[Array, Array]:
    """The leading eigenvectors of inverse(W) B, found from a classes-by-classes matrix.

    Where the class means span fewer dimensions, the remaining variates are zero.
    """
    roots = np.sqrt(priors)
    values, vectors = np.linalg.eigh(
        multiply_layers(shifts, slopes) * roots[:, :, None] * roots[:, None]
    )
    values = np.where(values > _ROUNDING * values[:, -1:], values, 0)
    leading, vectors = values[:, ::-1][:, :count], vectors[..., ::-1][..., :count]
    # The last class gets a positive score, so that signs do not depend on LAPACK.
    factors = np.where(vectors[:, -1] < 0, -1, 1) * compute_reciprocal(np.sqrt(leading))
    mixtures = vectors * roots[..., None] * factors[:, None]
    scalings = multiply_layers(mixtures.transpose(0, 2, 1), slopes.transpose(0, 2, 1)).transpose(
        0, 2, 1
    )
    return scalings, leading * compute_reciprocal(values.sum(axis=1, keepdims=True))


class FisherLDA(LDA):
    """The nearest class mean in the canonical variates: `LDA` with equal priors.

    Its parameters, default grid and attributes are those of `LDA`.

    Examples
    --------
    >>> FisherLDA().fit([[0], [1], [2], [1], [5], [7]], [0, 0, 0, 0, 1, 1]).predict([[3.6]])
    array([1])
    """

    def __init__(
        self,
        shrinkage: float | str | None = None,
        n_components: int | None = None,
        *,
        priors: Any = "equal",
        loss: Any = None,
    ) -> None:
        super().__init__(shrinkage, n_components, priors=priors, loss=loss)
