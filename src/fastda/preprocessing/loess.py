"""Loess normalisation against a reference array."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import _kernels
from .._base.classifier import State
from .._core.arrays import check_number
from .._core.folds import Folds
from .._core.moments import WIDEST_VECTOR
from .._core.values import Values
from .._kernels.threads import run_ranges, thread_map
from ._arrays import Arrays
from ._step import ArrayStep


def _estimate_memory(folds: Folds) -> float:
    return folds.data.n_samples * folds.n_genes


class LoessNormalize(ArrayStep):
    """Removes each array's intensity-dependent difference from the mean training array.

    The MA curve is Cleveland's robust lowess of M = array - reference on A = reference, as in one
    iteration of limma's `normalizeCyclicLoess(method="fast")`. Give it log-scale values.

    Parameters
    ----------
    span : float
        The share of the genes in each local line.

    Attributes
    ----------
    reference_ : the mean training array

    Examples
    --------
    >>> genes = np.linspace(4, 14, 50)
    >>> np.allclose(LoessNormalize().fit([genes]).transform([1.1 * genes + 2]), genes)
    True
    """

    traits = replace(ArrayStep.traits, memory=_estimate_memory)

    def __init__(self, span: float = 0.7) -> None:
        self.span = span

    def check_parameters(self) -> None:
        check_number("span", self.span, 1e-6, 1)

    def _learn(self, arrays: Arrays) -> State:
        return {"reference_": arrays.compute_gene_moments(arrays.X).means[:, 0]}

    def _apply(self, state: Any, arrays: Arrays) -> Values:
        X = np.ascontiguousarray(arrays.X, dtype=np.float64)
        out = np.empty((len(state.reference_), *X.shape[1:]))

        def normalise(fold: int) -> None:
            reference = state.reference_[fold]
            order = reference.argsort()
            run_ranges(
                _kernels.lowess.normalize,
                *(X[fold % len(X)], reference[order], order, self.span, out[fold]),
                size=X.shape[1],
                work=50 * X[0].size,
                align=WIDEST_VECTOR,
            )

        thread_map(normalise, list(range(len(out))))
        return Values(out.astype(arrays.X.dtype, copy=False))
