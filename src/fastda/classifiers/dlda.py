"""Diagonal linear discriminant analysis."""

from dataclasses import replace
from typing import Any

from .._base.classifier import State
from .._base.moment_rule import LinearRule, MomentRule
from .._core.arrays import Array, compute_reciprocal
from .._core.moments import Moments


class DLDA(LinearRule, MomentRule):
    """Gaussian classes with independent genes and a pooled variance for each gene.

    Parameters
    ----------
    priors : "empirical", "equal", a sequence in the order of `classes_`, or a dict by class
        Numbers must sum to 1. "equal" gives the maximum-likelihood rule.
    loss : optional
        A matrix L[true, predicted], one cost per true class, or a dict
        `{(true, predicted): cost}` whose other errors cost 1.

    Attributes
    ----------
    means_, scatter_ : (class, gene) means, and sums of squares about them
    variances_ : (gene,); zero for a constant gene, which is ignored
    coef_, intercept_ : the linear rule
    slopes_, centre_, offsets_ : the same without the priors
        The log-likelihoods are `slopes_ @ (x - centre_) + offsets_`.

    Examples
    --------
    >>> model = DLDA().fit([[0], [1], [2], [4], [5], [6]], ["a", "a", "a", "b", "b", "b"])
    >>> model.predict_proba([[3.5]]).round(4)
    array([[0.1192, 0.8808]])
    """

    traits = replace(MomentRule.traits, flexibility=2)

    def __init__(self, *, priors: Any = "empirical", loss: Any = None) -> None:
        self.priors = priors
        self.loss = loss

    def _derive(self, summary: Moments, classes: Array) -> State:
        centre, _, variances = summary.pooled
        shifts = summary.means - centre[:, None]
        slopes = shifts * compute_reciprocal(variances)[:, None]
        return {"variances_": variances} | self._build_linear_state(centre, shifts, slopes)
