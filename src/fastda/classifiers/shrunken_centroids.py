"""Nearest shrunken centroids (Tibshirani, Hastie, Narasimhan and Chu, 2002)."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._base.classifier import State
from .._base.moment_rule import ChoosesGenes, MomentRule
from .._core.arrays import Array, check_number, compute_reciprocal
from .._core.folds import Folds
from .._core.moments import Moments
from .._core.ranking import compute_positive_median


class ShrunkenCentroids(ChoosesGenes, MomentRule):
    """DLDA with each class mean soft-thresholded toward the overall mean, as in R's pamr.

    Parameters
    ----------
    threshold : float
        How far the standardised differences shrink. `Tuned` tries 0 to 30.
    priors, loss : as for `DLDA`

    Attributes
    ----------
    centroids_ : (class, gene) shrunken means
    variances_ : (gene,) the `(s + s0) ** 2` that scores use
    coef_, intercept_ : the linear rule. `get_support()` marks the genes that it uses
    means_, scatter_, slopes_, centre_, offsets_ : as for `DLDA`

    Examples
    --------
    >>> X = [[0, 1], [1, 0], [2, 1], [8, 0], [9, 1], [10, 0]]
    >>> ShrunkenCentroids(1.0).fit(X, [0, 0, 0, 1, 1, 1]).get_support()
    array([ True, False])
    """

    traits = replace(MomentRule.traits, flexibility=1)

    def __init__(
        self, threshold: float = 1.0, *, priors: Any = "empirical", loss: Any = None
    ) -> None:
        self.threshold = threshold
        self.priors = priors
        self.loss = loss

    @property
    def centroids_(self) -> Array:
        return self.centre_ + self.slopes_ * vars(self)["variances_"]

    def check_parameters(self) -> None:
        check_number("threshold", self.threshold, 0)

    def default_grid(self) -> dict[str, list[Any]]:
        return {"threshold": [*(step / 2 for step in range(13)), 7.0, 8.0, 10.0, 14.0, 20.0, 30.0]}

    def complexity(self) -> tuple[float, ...]:
        return self.traits.flexibility, -self.threshold

    def _derive(self, summary: Moments, classes: Array) -> State:
        return self._shrink_centroids(
            *summary.remember("centroids", lambda: _standardise_centroids(summary))
        )

    def _shrink_centroids(
        self, centre: Array, shifts: Array, errors: Array, variances: Array
    ) -> State:
        limit = self.threshold * errors
        shifts = shifts - np.minimum(np.maximum(shifts, -limit), limit)
        slopes = shifts * compute_reciprocal(variances)[:, None]
        return {"variances_": variances} | self._build_linear_state(centre, shifts, slopes)

    def _score_held_out_directly(self, folds: Folds) -> tuple[Array, Array] | None:
        """Most thresholds of a grid leave few genes, even over all the folds of a batch."""
        if folds.data.table.is_sparse:
            return None
        parts = folds.moments.remember("centroids", lambda: _standardise_centroids(folds.moments))
        _, shifts, errors, _ = parts
        # The threshold at which a gene drops out of the last class and fold.
        reach = folds.remember(
            "reach", lambda: (np.abs(shifts) * compute_reciprocal(errors)).max(axis=(0, 1))
        )
        genes = np.flatnonzero((reach >= self.threshold * 0.999) | (reach == reach.max()))
        if 2 * len(genes) > len(reach):
            return None
        state = SimpleNamespace(
            **self._shrink_centroids(*(part.take(genes, axis=-1) for part in parts))
        )
        used = np.zeros((len(folds), folds.n_genes), bool)
        used[:, genes] = self.genes_used(state)
        queries = folds.queries.narrow(np.tile(genes, (len(folds), 1)))
        return self.log_likelihood(state, queries), used


def _standardise_centroids(moments: Moments) -> tuple[Array, Array, Array, Array]:
    """What all thresholds share: the centre, the shifts from it, their errors and the variances."""
    centre, _, variances = moments.pooled
    spread, counts = np.sqrt(variances), moments.counts
    s0 = compute_positive_median(spread * moments.has_spread)
    spread += (spread > 0) * s0[:, None]
    factors = np.sqrt(
        np.maximum(compute_reciprocal(counts) - 1 / counts.sum(axis=1, keepdims=True), 0)
    )
    shifts = moments.means - centre[:, None]
    shifts[counts == 0] = 0
    return centre, shifts, factors[..., None] * spread[:, None], spread**2
