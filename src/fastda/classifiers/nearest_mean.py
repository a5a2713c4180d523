"""The nearest class mean, under any metric."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from .._base.classifier import BayesClassifier, State
from .._base.moment_rule import LinearRule, MomentRule
from .._base.step import Traits
from .._core.arrays import Array, Unfittable, compute_reciprocal
from .._core.cells import FoldMatrixView
from .._core.folds import Folds
from .._core.moments import Moments
from ._distance_rule import DistanceRule

_LINEAR = replace(MomentRule.traits, flexibility=0)
_ANY_METRIC = replace(BayesClassifier.traits, flexibility=0)


class NearestMean(DistanceRule, LinearRule, MomentRule):
    """Calls the class whose mean is nearest, given equal priors.

    The log-likelihood is `-d**2 / 2`, which for the Euclidean metric is the Gaussian rule with
    identity covariance. For "pearson" it is that rule on standardised arrays: `-(genes - 1) * d`.

    Parameters
    ----------
    metric, p, w, VI, scale, missing : as for `fastda.distance.cdist`
        Spreads and the within-class covariance are learned in `fit`.
    priors, loss : as for `DLDA`

    Attributes
    ----------
    means_ : (class, gene)
    coef_, intercept_ : the linear rule, for the plain Euclidean metric
    scatter_, slopes_, centre_, offsets_ : for that metric too, as for `DLDA`
    gene_scales_ : with `scale`. That and the state of "mahalanobis" are as for `KNN`

    Examples
    --------
    >>> NearestMean("manhattan").fit([[0], [2], [8], [10]], list("aabb")).predict([[6]])
    array(['b'], dtype='<U1')
    """

    def __init__(
        self,
        metric: str = "euclidean",
        *,
        p: float | None = None,
        w: Any = None,
        VI: Any = None,
        scale: str | None = None,
        missing: str = "raise",
        priors: Any = "empirical",
        loss: Any = None,
    ) -> None:
        self.metric = metric
        self.p = p
        self.w = w
        self.VI = VI
        self.scale = scale
        self.missing = missing
        self.priors = priors
        self.loss = loss

    def _is_mergeable(self) -> bool:
        """True for the plain Euclidean metric, whose rule is linear."""
        plain = self.w is None and self.scale is None and self.missing == "raise"
        return plain and self.metric == "euclidean"

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return _LINEAR if self._is_mergeable() else self._fit_metric(_ANY_METRIC)

    partial_fit = available_if(_is_mergeable)(MomentRule.partial_fit)

    def check_parameters(self) -> None:
        self._metric()

    def _derive(self, summary: Moments, classes: Array) -> State:
        centre, _, variances = summary.pooled
        shifts = (summary.means - centre[:, None]) * (variances > 0)[:, None]
        return self._build_linear_state(centre, shifts, shifts)

    def learn(self, folds: Folds) -> State:
        if self._is_mergeable():
            return super().learn(folds)
        metric, learned = self._metric(), self._learn_metric(folds)
        if not metric.skips_nan:
            # Canberra jumps at zero, so a mean of zero must not be left as rounding noise.
            means, noise = folds.moments.means, 1e-26 * folds.moments.scatter
            return learned | {"means_": np.where(means**2 < noise, 0, means)}
        X, classes = folds.training.gather(), np.arange(len(folds.data.classes))
        members = folds.train_weights[:, None] * (folds.train_labels[:, None] == classes[:, None])
        seen = members @ ~np.isnan(X)
        means = np.where(seen > 0, members @ np.nan_to_num(X) * compute_reciprocal(seen), np.nan)
        unseen = (seen.sum(axis=2) == 0) & (folds.counts > 0)
        if unseen.any():
            raise Unfittable("a class has no observed value in any gene", unseen.any(axis=1))
        return learned | {"means_": means}

    def log_likelihood(self, state: Any, queries: FoldMatrixView) -> Array:
        if self._is_mergeable():
            return super().log_likelihood(state, queries)
        metric = self._metric()
        points, means = (metric.embed(X, state) for X in (queries.gather(), state.means_))
        distances = metric.pairs(points, means, state, single=False).matrix()
        if metric.skips_nan and np.isinf(points).any():
            distances[:] = np.nan
        if metric.name == "pearson":
            return distances * -(means.shape[2] - 1)
        return distances * (distances / -2)
