"""The bases of fastda's transformers. A DataFrame that goes in comes out with its names."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.feature_selection import SelectorMixin

from .._core.arrays import Array, take_indices
from .._core.data import check_table
from .genes import as_in_training, check_fitted, expand_mask, locate_genes, require_genes
from .inputs import as_table, is_dask_array, to_matrix
from .step import Step, Traits


def copy_labels(table: Any, values: Array, columns: Any = None) -> Any:
    """`values` with the sample and gene names of `table`, if it has them."""
    if not isinstance(table, pd.DataFrame):
        return values
    columns = table.columns if columns is None else columns
    return pd.DataFrame(values, index=table.index, columns=columns, copy=False)


class Transformer(TransformerMixin, Step):
    traits = Traits(thread_safe=True, by_name=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.traits.takes_nan
        tags.target_tags.required = self.traits.uses_labels
        return tags


class GeneSubset(SelectorMixin, Transformer):
    """Keeps the genes in `support_`. New data need hold only those."""

    support_: Array

    def _get_support_mask(self) -> Array:
        check_fitted(self)
        return self.support_

    def needed_genes(self, outputs: Any = True) -> Array:
        return expand_mask(self.support_, outputs)

    def transform(self, X: Any) -> Any:
        """The kept genes, in their training order."""
        table = X if is_dask_array(X) else as_table(X)
        positions = locate_genes(self, table)
        columns = kept = np.flatnonzero(self.support_)
        if is_dask_array(X):
            return X[:, kept]
        if positions is not None:
            columns = positions[kept]
            require_genes(self, table, kept[columns < 0])
        if isinstance(table, pd.DataFrame):
            subset = take_indices(table, columns, 1)
            values = to_matrix(subset)
            check_table(values, subset, self.traits.takes_nan)
            return subset if positions is None else as_in_training(self, subset, kept)
        matrix = to_matrix(table)
        check_table(matrix, table, self.traits.takes_nan)
        return take_indices(matrix, columns, 1)
