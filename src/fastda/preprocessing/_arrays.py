"""What a preprocessing step sees of a batch of folds. `fit` and `transform` see a batch of one."""

import warnings
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .._base.inputs import densify_folds, to_dense
from .._base.scale import is_tolerant
from .._core.arrays import Array, MemoizeMixin, Unfittable, format_position, sample_name
from .._core.cells import FoldMatrixView
from .._core.data import Data, Table
from .._core.folds import Folds, FullDataFolds
from .._core.moments import Moments
from .._core.values import Values


def are_shared(folds: Folds) -> bool:
    """Whether all the folds read the table itself, on all its genes or on those a filter keeps."""
    fold_values = folds.data.per_fold_values
    return folds.genes is None and (
        fold_values is None or (fold_values.is_stored and len(fold_values.base) == 1)
    )


def estimate_parameter_memory(folds: Folds) -> float:
    """For a step that passes on a formula: a few values by gene."""
    copies = 0 if are_shared(folds) else 3 * folds.data.n_samples
    return (2 + copies) * folds.n_genes


class Arrays:
    """The values of all the samples, whether a fold trains on them or not.

    Attributes
    ----------
    X : (layer, sample, gene); one layer if all the folds have the same values
    memo : for what `_learn` and `_apply` both need
    kept : (fold, gene) 1 or 0, if a filter has dropped genes that X still holds
    """

    def __init__(self, folds: Folds, allow_nan: bool) -> None:
        self.folds = folds = densify_folds(folds)
        self.is_shared, self.table, values = are_shared(folds), folds.data.table, folds.data.values
        folds.data.check_finite(allow_nan)
        self.kept = None if folds.present is None else folds.present.astype(float)
        self.X, self.memo = values.base, MemoizeMixin()
        if not self.is_shared:
            self.X = FoldMatrixView(
                values._replace(kept=None), None, folds.genes, folds.version
            ).gather()

    @classmethod
    def of(cls, table: Any, allow_nan: bool) -> Arrays:
        table = table if isinstance(table, Table) else Table(table, to_dense)
        return cls(FullDataFolds(Data.unlabelled(table)), allow_nan)

    def remember[Value](self, key: Hashable, compute: Callable[[Array], Value]) -> Value:
        """`compute(X)`, once for all the batches that share X."""
        if self.is_shared:
            return self.table.remember(key, lambda: compute(self.X))
        return compute(self.X)

    def compute_gene_moments(self, X: Array) -> Moments:
        """Of each fold's training rows, in one class, for an array that is laid out like `X`."""
        data = Data.unlabelled(Table(X[0]))
        if len(X) == 1:
            return self.folds.with_data(data).moments
        data = replace(data, labels=data.labels.repeat(len(X), axis=0), per_fold_values=Values(X))
        return Folds(data, np.arange(len(X)), self.folds.train, self.folds.test).moments

    def compute_training_median(self, values: Array) -> Array:
        """For each fold, from values by (layer, sample)."""
        train = self.folds.train
        values = np.take_along_axis(values, train, axis=1)
        ordered, sizes = np.sort(np.where(train < 0, np.inf, values)), (train >= 0).sum(axis=1)
        return np.take_along_axis(ordered, (sizes[:, None] - [0, 1]) // 2, axis=1).mean(axis=1)

    def replace_values(self, values: Values) -> Folds:
        """The folds with these values in place of X."""
        values = values if values.kept is not None else values._replace(kept=self.kept)
        return self.folds.with_values(values, self.folds.columns)

    @cached_property
    def in_use(self) -> Array:
        """By (fold, sample). An inner fold never sees the samples that an outer one holds out."""
        used = self.folds.row_weights > 0
        np.put_along_axis(used, self.folds.query_rows, True, axis=1)
        return used

    def refuse_samples(self, bad: Array, message: Callable[[int, int], str]) -> None:
        """Fail in the folds that use a `bad` (layer, sample). `message` takes a fold and a row."""
        if not bad.any():
            return
        bad = bad & self.in_use
        if bad.any():
            raise Unfittable(message(*np.argwhere(bad)[0]), bad.any(axis=1))

    def note_odd_samples(self, odd: Array, message: Callable[[int, int], str]) -> None:
        """`refuse_samples`, but a few end neither a cross-validation nor a screened batch."""
        if not odd.any():
            return
        if (self.folds.is_whole and not is_tolerant()) or odd.mean() > 0.5:
            self.refuse_samples(odd, message)
        elif (odd := odd & self.in_use).any():
            warnings.warn(message(*np.argwhere(odd)[0]), stacklevel=1)

    def refuse_values(self, bad: Array, message: str, among: Any = True) -> None:
        """The same for `bad` values, in the samples that `among` marks."""
        bad = bad if self.kept is None else bad & (self.kept[:, None] > 0)

        def explain(fold: int, row: int) -> str:
            column = int(bad[fold % len(bad), row].argmax())
            value, columns = self.X[fold % len(self.X), row, column], self.folds.columns
            source = self.table.source
            names = (source.index, source.columns) if hasattr(source, "columns") else ()
            where = format_position(
                row, column if columns is None else columns[fold, column], *names
            )
            return f"{message}; X holds {value:g} at {where}"

        self.refuse_samples(bad.any(axis=2) & among, explain)

    def name(self, row: int) -> str:
        return sample_name(self.table.source, row)
