"""What the selectors share: covariates that are always kept, and checks on the labels."""

import copy
from typing import Any, Self

import numpy as np
import pandas as pd

from .._base.inputs import read_data
from .._base.step import Variants
from .._base.transformer import GeneSubset
from .._core.arrays import Array
from .._core.data import CONTINUOUS, Data
from .._core.folds import Folds, FullDataFolds
from .._core.moments import Moments


class Selector(GeneSubset):
    k: Any
    keep: Any
    _max_gene_count: float = 0  # genes that any variant asks for

    def fit_transform(self, X: Any, y: Any = None, **parameters: Any) -> Any:
        """Fit, then keep the chosen genes."""
        named = isinstance(X, pd.DataFrame) and isinstance(y, pd.Series)
        if named and not y.index.equals(X.index):
            # A later step from another library would pair them by position.
            raise ValueError(
                "y has another index than X. Pass y.loc[X.index] to match samples by name, "
                "or y.to_numpy() to pair them by position"
            )
        return self.fit(X, y, **parameters).transform(X)

    def _read(self, X: Any, y: Any, sample_weight: Any, continuous: bool = False) -> Folds:
        self.check_parameters()
        data = read_data(X, y, sample_weight, continuous=continuous)
        if not continuous:
            refuse_continuous(data)
        return FullDataFolds(data)

    def _keep_moments(self, moments: Moments | None) -> None:
        """Of the chosen genes, for `signature`, since the classifier may keep none."""
        self.class_counts_ = self.means_ = self.scatter_ = None
        if moments is not None:
            selected = moments.narrow(np.flatnonzero(self.support_))
            self.class_counts_ = selected.counts[0]
            self.means_, self.scatter_ = selected.means[0], selected.scatter[0]

    @property
    def _wanted(self) -> float:
        return np.inf if self.k == "all" else self.k

    def complexity(self) -> tuple[float, ...]:
        return (self._wanted,)

    def prepare(self, variants: Variants) -> Self:
        """One ranking, as long as any variant wants, serves every k."""
        ready = copy.copy(self)
        ready._max_gene_count = variants.largest("_wanted")
        return ready

    def _estimate_memory(self, folds: Folds) -> float:
        if np.size(self.keep) and folds.genes_differ:
            return np.inf  # a kept name or position means something else in every fold
        return 2 * min(max(self._max_gene_count, self._wanted), folds.n_genes)


def refuse_continuous(data: Data) -> None:
    """Whole numbers that hardly ever repeat are ages or times, not classes."""
    n, classes = data.n_samples, data.classes
    if classes.dtype.kind in "iuf" and n >= 20 and len(classes) > n / 2:
        raise ValueError(CONTINUOUS)


def add_kept_genes(chosen: Array, kept: Array) -> Array:
    if not kept.size:
        return chosen
    return np.sort(np.hstack([chosen, np.broadcast_to(kept, (len(chosen), len(kept)))]), axis=1)
