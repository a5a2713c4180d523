"""Quantile normalisation (Bolstad, Irizarry, Astrand and Speed, 2003)."""

from typing import Any

import numpy as np

from .._base.classifier import State
from .._core.values import Formula, Values
from ._arrays import Arrays
from ._ranks import compute_doubled_ranks, sort_rows
from ._step import ArrayStep


class QuantileNormalize(ArrayStep):
    """Gives every array the training arrays' mean distribution, as limma's `normalizeQuantiles`.

    Tied values get the quantile at their mean rank.

    Attributes
    ----------
    reference_ : the mean of the sorted training arrays

    Examples
    --------
    >>> QuantileNormalize().fit([[1, 2, 3], [7, 5, 3]]).transform([[90, 10, 20]])
    array([[5. , 2. , 3.5]])
    """

    traits = ArrayStep.traits

    def _learn(self, arrays: Arrays) -> State:
        moments = arrays.compute_gene_moments(arrays.remember("sorted", sort_rows))
        return {"reference_": moments.means[:, 0]}

    def _apply(self, state: Any, arrays: Arrays) -> Values:
        reference = state.reference_
        by_half_ranks = np.empty((len(reference), 2 * reference.shape[1] - 1))
        by_half_ranks[:, ::2] = reference
        by_half_ranks[:, 1::2] = (reference[:, :-1] + reference[:, 1:]) / 2
        return Values(
            arrays.remember("ranks", compute_doubled_ranks), Formula.LOOKUP, by_half_ranks
        )
