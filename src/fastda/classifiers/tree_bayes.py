"""Tree-augmented naive Bayes for Gaussian genes."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import _kernels
from .._base.classifier import BayesClassifier, State
from .._base.moment_rule import LinearRule
from .._core.arrays import Array, compute_reciprocal
from .._core.folds import Folds
from .._core.moments import count_classes
from .._core.scatter import RowScatter
from .._kernels.threads import run_ranges


class TreeBayes(LinearRule, BayesClassifier):
    """A Gaussian belief network: each gene depends on the class and on one other gene.

    The links form the Chow-Liu tree, the spanning tree of the largest absolute pooled
    within-class correlations.

    Parameters
    ----------
    priors, loss : as for `DLDA`

    Attributes
    ----------
    parents_ : each gene's parent in the tree; the root is its own
    correlations_ : each gene's correlation with its parent
    means_, variances_, coef_, intercept_, slopes_, centre_, offsets_ : as for `DLDA`

    Examples
    --------
    >>> X = [[0, 0.1], [1, 0.8], [2, 2.1], [0, 1.1], [1, 1.9], [2, 3.0]]
    >>> TreeBayes().fit(X, [0, 0, 0, 1, 1, 1]).predict([[3, 3], [0, 1]])
    array([0, 1])
    """

    traits = replace(BayesClassifier.traits, flexibility=2.5)

    def __init__(self, *, priors: Any = "empirical", loss: Any = None) -> None:
        self.priors = priors
        self.loss = loss

    def learn(self, folds: Folds) -> State:
        scatter, moments = RowScatter.of_folds(folds), folds.moments
        centre, _, variances = moments.pooled
        scale = compute_reciprocal(np.sqrt(variances))
        units = scatter.rows.residuals * scale[:, None]
        units *= np.sqrt(scatter.compute_row_shares(scatter.pooling_shares))[..., None]
        parents, correlations = np.empty(scale.shape, np.intp), np.empty(scale.shape)
        run_ranges(
            _kernels.sequential.spanning_tree,
            *(units, parents, correlations),
            size=len(units),
            work=units.size * units.shape[2] / 4,
        )
        shifts = moments.means - centre[:, None]
        slopes = _solve_tree(shifts * scale[:, None], parents, correlations) * scale[:, None]
        return self._build_linear_state(centre, shifts, slopes) | {
            "means_": moments.means,
            "variances_": variances,
            "parents_": parents,
            "correlations_": correlations,
        }


def _solve_tree(z: Array, parents: Array, correlations: Array) -> Array:
    """Multiply (fold, class, gene) by the inverse of the tree's correlation matrix."""
    r, parents = correlations[:, None], np.broadcast_to(parents[:, None], z.shape)
    # A gene that copies its parent adds nothing.
    unexplained = np.where(r**2 < 1 - 1e-9, 1 - r**2, 0)
    innovations = (z - r * np.take_along_axis(z, parents, axis=2)) * compute_reciprocal(unexplained)
    return innovations - count_classes(parents, r * innovations, z.shape[2])
