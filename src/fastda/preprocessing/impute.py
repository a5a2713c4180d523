"""Nearest-gene imputation (Troyanskaya and others, 2001)."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._base.classifier import State
from .._base.step import require_single_fold
from .._core.arrays import Array, check_number, compute_reciprocal, split_blocks
from .._core.metrics import Metric
from .._core.values import Values
from ._arrays import Arrays
from ._step import ArrayStep


class ImputeGenes(ArrayStep):
    """Fills a missing value with that sample's mean of the nearest genes observed in it.

    Nearness is the Euclidean distance between genes over the training arrays that both have.
    A gene with no such neighbour gets the array's mean.

    Parameters
    ----------
    n_neighbors : int

    Attributes
    ----------
    arrays_ : the training arrays

    Examples
    --------
    >>> ImputeGenes(1).fit([[1, 1.1, 9], [2, 2.1, 7]]).transform([[np.nan, 5, 8]])
    array([[5., 5., 8.]])
    """

    traits = replace(ArrayStep.traits, memory=require_single_fold, takes_nan=True)

    def __init__(self, n_neighbors: int = 5) -> None:
        self.n_neighbors = n_neighbors

    def check_parameters(self) -> None:
        check_number("n_neighbors", self.n_neighbors, 1, whole=True)

    def _learn(self, arrays: Arrays) -> State:
        (train,) = arrays.folds.train
        return {"arrays_": arrays.X.take(train[train >= 0], axis=1)}

    def _apply(self, state: Any, arrays: Arrays) -> Values:
        missing = np.isnan(arrays.X)
        empty = np.asarray(missing.all(axis=2))
        arrays.refuse_samples(
            empty, lambda _, row: f"sample {arrays.name(row)} has no observed value"
        )
        X = np.where(~arrays.in_use[..., None] & missing, 0, arrays.X)[0]
        return Values(self._impute_rows(X, state.arrays_[0])[None])

    def _impute_rows(self, X: Array, training: Array) -> Array:
        out, k = X.copy(), self.n_neighbors
        genes, arrays = np.nonzero(np.isnan(X).T)
        count = k + 4 + k // 2  # the gene itself is among its nearest, and some others are missing
        while len(genes):
            count = min(count, X.shape[1])
            short = np.zeros(len(genes), bool)
            for part in split_blocks(len(genes), count):
                out[arrays[part], genes[part]], short[part] = self._fill(
                    X, training, arrays[part], genes[part], count
                )
            genes, arrays, count = genes[short], arrays[short], 4 * count
        for row in np.flatnonzero(np.isnan(out).any(axis=1)):
            out[row, np.isnan(out[row])] = np.nanmean(X[row])
        return out

    def _fill(
        self, X: Array, training: Array, arrays: Array, genes: Array, count: int
    ) -> tuple[Array, Array]:
        """Values for these missing cells from `count` neighbours each, and which need more."""
        profiles, (distinct_genes, which) = training.T[None], np.unique(genes, return_inverse=True)
        pairs = Metric("euclidean", missing="pairwise").pairs(
            profiles[:, distinct_genes], profiles, None, False
        )
        neighbours, p = pairs.nearest(count)[1][0, which], X.shape[1]
        values = X[arrays[:, None], np.minimum(neighbours, p - 1)]
        donors = ~np.isnan(values) & (neighbours < p)
        donors &= donors.cumsum(axis=1) <= self.n_neighbors
        found = donors.sum(axis=1)
        means = np.where(
            found > 0, values.sum(axis=1, where=donors) * compute_reciprocal(found), np.nan
        )
        return means, (found < self.n_neighbors) & (neighbours[:, -1] < p) & (count < p)
