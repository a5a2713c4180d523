"""Each array as its ranks."""

from dataclasses import replace
from typing import Any

from .._core.values import Values
from ._arrays import Arrays
from ._ranks import compute_doubled_ranks
from ._step import ArrayStep


class RankArrays(ArrayStep):
    """Replaces each value by its mid-rank within its array, over the number of genes.

    Any increasing transform of an array, such as a change of log base, gives the same result.

    Examples
    --------
    >>> RankArrays().fit_transform([[70, 5, 5, 900]])
    array([[0.75 , 0.375, 0.375, 1.   ]])
    """

    traits = replace(ArrayStep.traits, learns=False)

    def _apply(self, state: Any, arrays: Arrays) -> Values:
        ranks = compute_doubled_ranks(arrays.X)
        ranks += 2
        ranks /= 2 * ranks.shape[2]
        return Values(ranks)
