"""What the full-covariance classifiers share: their summary, and their covariances on request."""

from typing import Any

import numpy as np

from .._base.classifier import BatchOfOne, BayesClassifier, State
from .._base.genes import check_fitted, find_gene_indices
from .._base.moment_rule import MomentRule
from .._core.arrays import Array, allocate_array
from .._core.folds import Folds
from .._core.scatter import Rows, RowScatter, Scatter

_ROW_NAMES = ("residuals_", "row_classes_", "row_weights_")  # the fields of `Rows`, once fitted


class CovarianceRule(MomentRule):
    traits = BayesClassifier.traits

    def class_covariances(self, genes: Any = None, *, regularized: bool = False) -> Array:
        """A (class, gene, gene) array for `genes`, given by name or position; by default all.

        Raw covariances are NaN for a class of one sample. `regularized` gives those that the
        model scores with.
        """
        scatter, positions = self._compute_scatter(genes)
        if regularized:
            return self._regularize_covariance(scatter, positions)
        covariances = scatter.class_covariances()[0]
        covariances[scatter.moments.freedom[0] == 0] = np.nan
        return covariances

    def pooled_covariance(self, genes: Any = None, *, regularized: bool = False) -> Array:
        """The within-class covariance of `genes`. See `class_covariances`."""
        scatter, positions = self._compute_scatter(genes)
        if not regularized:
            return scatter.pooled_covariance[0]
        freedom = scatter.moments.freedom[0]
        weights = freedom if freedom.any() else None
        return np.average(self._regularize_covariance(scatter, positions), axis=0, weights=weights)

    def _regularize_covariance(self, scatter: Scatter, genes: Array) -> Array:
        raise NotImplementedError

    def _needs_rows(self) -> bool:
        return False

    def _compute_scatter(self, genes: Any) -> tuple[Scatter, Array]:
        check_fitted(self)
        count, names = self.n_features_in_, getattr(self, "feature_names_in_", None)
        positions = (
            np.arange(count) if genes is None else find_gene_indices(genes, names, count, "genes")
        )
        # Raises if the result, and a copy to work on, cannot fit in memory.
        allocate_array((2 * len(self.classes_), len(positions), len(positions)), np.float64)
        return self._restore_summary(BatchOfOne(self)).narrow(positions), positions

    def _summarise_block(self, folds: Folds) -> Scatter:
        return Scatter.of(folds, self._needs_rows())

    def _merge(self, first: Scatter, second: Scatter) -> Scatter:
        return first.merge(second, self._needs_rows())

    def _build_summary_state(self, summary: Scatter) -> State:
        state = super()._build_summary_state(summary.moments)
        if not isinstance(summary, RowScatter):
            return state | {"scatter_matrices_": summary.class_matrices}
        return state | dict(zip(_ROW_NAMES, summary.rows, strict=True))

    def _restore_summary(self, state: Any) -> Scatter:
        moments = super()._restore_summary(state)
        if hasattr(state, "scatter_matrices_"):
            return Scatter(moments, state.scatter_matrices_)
        return RowScatter(moments, Rows(*(getattr(state, name) for name in _ROW_NAMES)))
