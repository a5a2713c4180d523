"""What the classifiers that compare samples by a metric share."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._base.step import Traits
from .._core.arrays import Array, Unfittable, as_float, sample_name
from .._core.correlation import compute_row_moments
from .._core.data import check_table
from .._core.folds import Folds
from .._core.metrics import Metric


class DistanceRule:
    metric: str
    p: float | None
    w: Any
    VI: Any
    scale: str | None
    missing: str

    def _metric(self) -> Metric:
        return Metric(self.metric, self.p, self.w, self.VI, self.scale, self.missing)

    def _is_labelled(self) -> bool:
        """Then folds go one at a time if their genes differ, to be matched by name."""
        return hasattr(self.w, "iloc") or hasattr(self.VI, "iloc")

    def _fit_metric(self, traits: Traits) -> Traits:
        def memory(folds: Folds) -> float:
            return np.inf if self._is_labelled() and folds.genes_differ else traits.memory(folds)

        return replace(traits, memory=memory, takes_nan=self.missing == "pairwise")

    def _learn_metric(self, folds: Folds) -> dict[str, Array]:
        metric = self._metric()
        if self._is_labelled():
            metric = metric.align_to_genes(folds.gene_labels)
        folds.data.check_finite(allow_nan=metric.skips_nan)
        if metric.name == "pearson":
            if folds.n_genes < 3:
                raise Unfittable(
                    f"the pearson metric needs at least 3 genes; with n_features = {folds.n_genes} "
                    "every correlation is 1, -1 or undefined"
                )
            constant = find_constant_rows(folds.every_row) & (folds.row_weights > 0)
            if constant.any():
                row = np.argwhere(constant)[0, 1]
                raise Unfittable(
                    _describe_constant_row(folds.data.table.source, row), constant.any(axis=1)
                )
        return metric.learn(folds)

    def _explain_undefined_posterior(self, X: Any, source: Any) -> str:
        metric = self._metric()
        check_table(X, source, allow_nan=metric.skips_nan)
        if (
            metric.name == "pearson"
            and (constant := find_constant_rows(as_float(X)[None])[0]).any()
        ):
            return _describe_constant_row(source, constant.argmax())
        return (
            "a sample has no distance to any class with a positive prior: it shares too few "
            "observed genes with them, is constant on the genes in use, or overflows"
        )


def find_constant_rows(values: Array) -> Array:
    """Which (layer, sample) have no correlation with anything."""
    scatter = compute_row_moments(values)[1]
    if np.isnan(scatter).any():
        scatter = np.fmax.reduce(values, axis=2) - np.fmin.reduce(values, axis=2)
    return scatter == 0


def _describe_constant_row(source: Any, row: Any) -> str:
    return (
        f"sample {sample_name(source, row)} is constant, so the pearson metric is undefined for it"
    )
