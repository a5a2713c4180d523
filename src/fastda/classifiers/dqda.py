"""Diagonal quadratic discriminant analysis."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._base.classifier import State
from .._base.moment_rule import MomentRule
from .._core.arrays import Array, compute_reciprocal
from .._core.cells import FoldMatrixView
from .._core.moments import Moments
from .._core.scoring import sum_weighted_squares


class DQDA(MomentRule):
    """Gaussian naive Bayes: independent genes, with a variance for each class and gene.

    A class with no spread in a gene, or with one sample, takes the pooled variance.

    Parameters
    ----------
    priors, loss : as for `DLDA`

    Attributes
    ----------
    means_, scatter_ : as for `DLDA`
    variances_, precisions_ : (class, gene) variances, and their reciprocals
    log_determinants_ : (class,) sums of the log-variances

    Examples
    --------
    >>> DQDA().fit([[-1], [0], [1], [-9], [0], [9]], [0, 0, 0, 1, 1, 1]).predict([[0], [5]])
    array([0, 1])
    """

    traits = replace(MomentRule.traits, flexibility=5)
    precisions_: Array

    def __init__(self, *, priors: Any = "empirical", loss: Any = None) -> None:
        self.priors = priors
        self.loss = loss

    def _derive(self, summary: Moments, classes: Array) -> State:
        class_variances = summary.class_variances
        variances = np.where(class_variances > 0, class_variances, summary.pooled.variance[:, None])
        logs = np.log(variances + (variances == 0))  # a constant gene adds log(1)
        return {
            "variances_": variances,
            "precisions_": compute_reciprocal(variances),
            "log_determinants_": np.einsum("fkp->fk", logs),
        }

    def log_likelihood(self, state: Any, queries: FoldMatrixView) -> Array:
        squares = sum_weighted_squares(queries, state.means_, state.precisions_)
        return (squares + state.log_determinants_[:, None]) / -2

    def needed_genes(self, outputs: Any = True) -> Array:
        return self.precisions_[0] > 0
