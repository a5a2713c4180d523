"""The base of the steps that return every gene they get."""

from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin

from .._base.classifier import BatchOfOne, State
from .._base.genes import check_fitted, get_gene_names, learn_genes, match_genes
from .._base.inputs import as_table, densify_folds
from .._base.scale import disable_scale_checks
from .._base.step import is_faithful, make_cache_key
from .._base.transformer import Transformer, copy_labels
from .._core.arrays import Array, split_blocks
from .._core.cells import materialize_values
from .._core.data import Table
from .._core.folds import Folds
from .._core.values import Values
from .._kernels.threads import thread_map
from ._arrays import Arrays, are_shared, estimate_parameter_memory


class ArrayStep(OneToOneFeatureMixin, Transformer):
    """Subclasses define `_apply`, and `_learn` if they learn. Both work on a batch of folds."""

    traits = replace(Transformer.traits, uses_labels=False, memory=estimate_parameter_memory)

    def _learn(self, arrays: Arrays) -> State:
        """Arrays with a leading axis of folds, under the names of the fitted attributes."""
        return {}

    def _apply(self, state: Any, arrays: Arrays) -> Values:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the training arrays. `y` is ignored."""
        self._fit(as_table(X))
        return self

    def transform(self, X: Any) -> Any:
        """Transform each array on its own."""
        check_fitted(self)
        table = as_table(X)
        named = hasattr(self, "feature_names_in_") and get_gene_names(table) is not None
        if not (named and self.traits.any_genes):
            table = match_genes(self, table)
        arrays = Arrays.of(table, self.traits.takes_nan)
        return copy_labels(table, materialize_values(self._apply(BatchOfOne(self), arrays)))

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, then transform the training arrays."""
        if not is_faithful(self, "transform_folds"):
            return self.fit(X, y).transform(X)
        table = as_table(X)  # one read serves both
        return copy_labels(
            table, materialize_values(self._apply(BatchOfOne(self), self._fit(table)))
        )

    def _fit(self, table: Any) -> Arrays:
        self.check_parameters()
        arrays = Arrays.of(table, self.traits.takes_nan)
        for name, values in self._learn(arrays).items():
            setattr(self, name, values[0])
        learn_genes(self, table)
        return arrays

    def transform_folds(self, folds: Folds) -> Folds:
        """Learn from each fold's training rows, and transform all its rows."""
        traits, table = self.traits, densify_folds(folds).data.table
        if not traits.learns and are_shared(folds) and (traits.any_genes or folds.present is None):
            return folds.on_table(table.remember(make_cache_key(self), lambda: self._once(table)))
        arrays = Arrays(folds, traits.takes_nan)
        values = self._apply(SimpleNamespace(**self._learn(arrays)), arrays)
        unchanged = values.is_stored and values.base is arrays.X
        return arrays.folds if unchanged else arrays.replace_values(values)

    def _once(self, table: Table) -> Table:
        arrays = Arrays.of(table, self.traits.takes_nan)
        with disable_scale_checks():
            return table.like(materialize_values(self._apply(None, arrays)))


def map_blocks(X: Array, function: Callable[[Array, Array], object]) -> Values:
    """A new array like X, filled by `function(values, out)` block by block, in threads."""
    out = np.empty_like(X)
    flat, target = X.ravel("K"), out.ravel("K")
    thread_map(lambda part: function(flat[part], target[part]), split_blocks(X.size, 1, 300_000))
    return Values(out)
