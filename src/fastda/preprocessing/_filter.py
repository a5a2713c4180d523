"""The base of the steps that drop genes without a look at the labels."""

from dataclasses import replace
from typing import Any, Self

from .._base.genes import learn_genes
from .._base.inputs import as_table
from .._base.transformer import GeneSubset
from .._core.arrays import Array, Unfittable
from .._core.folds import Folds
from .._core.values import Values
from ._arrays import Arrays, estimate_parameter_memory


class GeneFilter(GeneSubset):
    traits = replace(
        GeneSubset.traits, uses_labels=False, memory=estimate_parameter_memory, takes_masks=True
    )

    def _find_passing(self, arrays: Arrays) -> Array:
        """By (fold, gene): 1 or 0."""
        raise NotImplementedError

    def _explain_empty_result(self, n_samples: int) -> str:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the genes to keep. `y` is ignored."""
        self.check_parameters()
        table = as_table(X)
        self.support_ = self._kept(Arrays.of(table, self.traits.takes_nan))[0] > 0
        learn_genes(self, table)
        return self

    def transform_folds(self, folds: Folds) -> Folds:
        """Each fold keeps its own genes. The others stay in the batch, behind a mask."""
        arrays = Arrays(folds, self.traits.takes_nan)
        return arrays.replace_values(Values(arrays.X, kept=self._kept(arrays)))

    def _kept(self, arrays: Arrays) -> Array:
        kept = self._find_passing(arrays)
        kept = kept if arrays.kept is None else kept * arrays.kept
        if not (found := kept.max(axis=1) > 0).all():
            raise Unfittable(self._explain_empty_result(arrays.folds.n_train), ~found)
        return kept
