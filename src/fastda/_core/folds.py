"""A batch of training and test sets drawn from one data set. A plain fit is the batch of one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .. import _kernels
from .._kernels.threads import run_ranges
from .arrays import Array, MemoizeMixin, as_float
from .cells import FoldMatrixView, narrow_genes
from .data import Data, Table
from .moments import (
    Moments,
    TrainingSets,
    compute_sparse_fold_moments,
    concatenate_moments,
    count_classes,
)
from .values import Values

PADDING = -1  # fills the end of a fold that has fewer rows than the longest
_GATHER_COST = 4  # of reading each fold's own genes, relative to reading whole rows


@dataclass(eq=False)
class Folds(MemoizeMixin):
    """Every array has a leading axis of folds.

    Attributes
    ----------
    data : the samples; `data.classes` names the classes
    train, test : (fold, position) rows of the data, padded on the right with -1
    training, queries : those rows' values; `.gather()` gives a (fold, position, gene) array
    train_labels, train_weights : (fold, position) class positions, and weights, 0 for padding
    every_row : (fold, row of the data, gene) values, or one layer that all the folds share
    counts : (fold, class) training samples
    moments : `.means` and `.scatter` by (fold, class, gene), and `.pooled.variance` by (fold, gene)

    Examples
    --------
    >>> from fastda import DLDA, evaluate
    >>> class Curious(DLDA):
    ...     def learn(self, folds):
    ...         print(folds.training.gather().shape, folds.counts.tolist())
    ...         return super().learn(folds)
    >>> X, y = [[0, 7], [1, 9], [2, 8], [6, 9], [7, 7], [8, 8]], list("aaabbb")
    >>> result = evaluate(Curious(), X, y, cv=3)
    (3, 4, 2) [[2.0, 2.0], [2.0, 2.0], [2.0, 2.0]]
    """

    data: Data
    version: Array  # of the data, for each fold
    train: Array
    test: Array
    genes: Array | None = None  # (fold, position) ascending columns, once a step has chosen some

    is_whole = False

    def __len__(self) -> int:
        return len(self.version)

    def on(self, data: Data) -> Folds:
        return replace(self, data=data)

    def take(self, which: Array | slice) -> Folds:
        if isinstance(which, slice) and which == slice(0, len(self)):
            return self
        genes = None if self.genes is None else self.genes[which]
        return Folds(self.data, self.version[which], self.train[which], self.test[which], genes)

    def narrow(self, positions: Array) -> Folds:
        """Keep these (fold, position) of the present genes, in ascending order."""
        if positions.ndim != 2 or len(positions) != len(self) or positions.dtype != np.intp:
            raise ValueError("narrow needs an array of integer positions, with a row for each fold")
        genes = narrow_genes(self.genes, positions)
        return Folds(self.data, self.version, self.train, self.test, genes)

    def with_data(self, data: Data) -> Folds:
        """The same rows of other data, which have one version."""
        if self.is_whole:
            return FullDataFolds(data)
        return Folds(data, np.zeros(len(self), np.intp), self.train, self.test)

    def on_table(self, table: Table) -> Folds:
        """With other values that all the folds share. Genes that a filter dropped stay so."""
        fold_values = self.data.per_fold_values
        fold_values = None if fold_values is None else fold_values._replace(base=table.floats[None])
        return self.on(replace(self.data, table=table, per_fold_values=fold_values))

    def with_values(self, values: Values, columns: Array | None) -> Folds:
        """With a layer of `values` for each fold, whose genes are these `columns` of the table."""
        data = replace(self.data, labels=self.labels, per_fold_values=values, columns=columns)
        folds = Folds(data, np.arange(len(self)), self.train, self.test)
        return folds.alone() if len(self) == 1 else folds

    def transformed(self, matrices: Array) -> Folds:
        """With these (fold, row of the data, column) values in place of `every_row`.

        As many columns as before are taken to be the same genes.
        """
        expected = (len(self), self.data.n_samples)
        if matrices.ndim != 3 or matrices.shape[:2] != expected:
            raise ValueError(f"expected a shape of {expected} + (columns,); got {matrices.shape}")
        values = Values(as_float(matrices))
        if matrices.shape[2] == self.n_genes:
            return self.with_values(values, self.columns)
        table = Table(values.base[0], self.data.table.read, np.full(matrices.shape[2], -1))
        return self.on(replace(self.data, table=table)).with_values(values, None)

    def alone(self) -> Folds:
        """The first fold, on an ordinary table that holds just its genes."""
        data, version, first = self.data, self.version[0], self.take(slice(0, 1))
        genes = first.genes if first.present is None else first.without_dropped().genes
        if data.per_fold_values is not None:
            table = data.written_out(version, None if genes is None else genes[0])
        else:
            table = data.table if genes is None else data.table.narrow(genes[0])
        return first.with_data(data.on(table, version))

    @cached_property
    def present(self) -> Array | None:
        """By (fold, position), if a filter has dropped some of the genes that the folds hold."""
        if self.data.per_fold_values is None or self.data.per_fold_values.kept is None:
            return None
        kept = self.data.remember("kept", lambda: np.asarray(self.data.values.kept, bool))
        present = kept[self.version]
        if self.genes is not None:
            present = np.take_along_axis(present, self.genes, axis=1)
        return None if present.all() else present

    def without_dropped(self) -> Folds:
        """For folds that have as many genes present as each other."""
        return self.narrow(np.nonzero(np.asarray(self.present))[1].reshape(len(self), -1))

    @property
    def reads_table(self) -> bool:
        """Whether every fold has the table's own values, on all its genes."""
        return self.genes is None and self.data.per_fold_values is None

    @property
    def columns(self) -> Array | None:
        """By (fold, position): the table's columns, unless every fold has them all."""
        columns = self.data.columns
        if columns is None:
            return self.genes
        if self.genes is None:
            return columns[self.version]
        return columns[self.version[:, None], self.genes]

    @property
    def genes_differ(self) -> bool:
        return self.genes is not None or self.data.columns is not None

    @property
    def gene_labels(self) -> Any:
        """The first fold's column labels, if the data have any."""
        labels, columns = getattr(self.data.table.source, "columns", None), self.columns
        return labels if labels is None or columns is None else labels[columns[0]]

    def origins(self, used: Array | None = None) -> list[Array] | None:
        """For each fold, where its genes, or the `used` of them, stand in the user's data.

        None if no step has chosen genes.
        """
        table, columns = self.data.table, self.columns
        if self.present is not None:
            used = self.present if used is None else used & self.present
        if used is None and columns is None:
            origins = table.origins
            return None if origins is None else [origins[origins >= 0]] * len(self)
        genes = table.origins_of(np.arange(self.n_genes) if columns is None else columns)
        if used is not None and columns is None and (used == used[0]).all():
            return [genes[used[0] & (genes >= 0)]] * len(self)
        if used is None and genes.min() >= 0:
            return list(genes)
        genes, keep = np.broadcast_arrays(genes, (genes >= 0) & (True if used is None else used))
        return [row[mask] for row, mask in zip(genes, keep, strict=True)]

    @property
    def n_genes(self) -> int:
        return self.data.n_genes if self.genes is None else self.genes.shape[1]

    @property
    def n_train(self) -> int:
        return self.train.shape[1]

    @property
    def training_rows(self) -> Array:
        """`train`, with a real row in place of the padding."""
        return _replace_padding(self.train)

    @property
    def training(self) -> FoldMatrixView:
        return self._view_rows(self.training_rows)

    @cached_property
    def query_rows(self) -> Array:
        """`test`, with a real row in place of the padding."""
        return _replace_padding(self.test)

    @cached_property
    def queries(self) -> FoldMatrixView:
        cells = self._view_rows(self.query_rows)
        if self.data.per_fold_values is None:
            return cells
        return FoldMatrixView.from_stack(cells.gather())  # the scoring kernels read stored values

    @cached_property
    def every_row(self) -> Array:
        """All rows, training or not, on each fold's genes."""
        return self._view_rows(None).gather()

    def _view_rows(self, rows: Array | None) -> FoldMatrixView:
        if self.data.per_fold_values is None:
            return FoldMatrixView(self.data.table.floats, rows, self.genes)
        return FoldMatrixView(self.data.per_fold_values, rows, self.genes, self.version)

    @property
    def labels(self) -> Array:
        """By row of the data."""
        return self.data.labels[self.version]

    def labels_of(self, rows: Array) -> Array:
        return self.data.labels[self.version[:, None], rows]

    @cached_property
    def train_labels(self) -> Array:
        return self.labels_of(self.train)

    @cached_property
    def train_weights(self) -> Array:
        return self.data.weights[self.train] * (self.train >= 0)

    @cached_property
    def row_weights(self) -> Array:
        """By row of the data: zero if held out, and larger if drawn twice."""
        return count_classes(np.maximum(self.train, 0), self.train_weights, self.data.n_samples)

    @cached_property
    def counts(self) -> Array:
        if "moments" in vars(self):
            return self.moments.counts
        return count_classes(self.train_labels, self.train_weights, len(self.data.classes))

    @cached_property
    def moments(self) -> Moments:
        if self.data.table.is_sparse:
            return concatenate_moments(
                [self._compute_sparse_moments(fold) for fold in range(len(self))]
            )
        counts = np.empty((len(self), len(self.data.classes)))
        means, scatter = np.empty((2, *counts.shape, self.n_genes))
        run_ranges(
            _kernels.moments.of_folds,
            *(self.for_kernels(), self.genes, counts, means, scatter),
            size=len(self),
            work=self.update_work() * (1 if self.genes is None else _GATHER_COST),
        )
        return Moments(counts, means, scatter)

    @property
    def _by_removal(self) -> bool:
        """Whether to take rows out of the data's moments. That pays if folds share a version."""
        data = self.data
        return (
            data.per_fold_values is None or "moments" in vars(data) or len(self) > len(data.labels)
        )

    def for_kernels(self) -> TrainingSets:
        data, whole = self.data, self.data.moments.stack if self._by_removal else None
        if whole is None:
            data.check_finite()
        return TrainingSets(data.values, data.labels, data.weights, whole, self.version, self.train)

    def update_work(self) -> float:
        """About what the class moments of all the folds cost, in the thread pool's unit."""
        n = self.data.n_samples
        changed = (min(n - self.n_train, self.n_train) or n) if self._by_removal else n
        return len(self) * (self.n_genes * (changed + 4 * len(self.data.classes)) + 10 * n)

    def _compute_sparse_moments(self, fold: int) -> Moments:
        data, version = self.data, self.version[fold]
        X, whole = data.table.matrix, data.moments.select_fold(version)
        return compute_sparse_fold_moments(
            X,
            lambda: data.table.remember("matrix by column", X.tocsc),
            data.labels[version, None],
            (data.weights, self.row_weights[fold]),
            whole,
        )


class FullDataFolds(Folds):
    """One fold for each version of the data, which trains and tests on all the samples."""

    is_whole = True

    def __init__(self, data: Data) -> None:
        self.data, self.version = data, np.arange(len(data.labels))

    def on(self, data: Data) -> FullDataFolds:
        return FullDataFolds(data)

    # These say what the base class would, without listing every row.
    @cached_property
    def train(self) -> Array:  # type: ignore[override]
        return np.tile(np.arange(self.n_train), (len(self), 1))

    @cached_property
    def test(self) -> Array:  # type: ignore[override]
        return self.train

    @property
    def n_train(self) -> int:
        return self.data.n_samples

    @property
    def training(self) -> FoldMatrixView:
        return self._view_rows(None)

    @cached_property
    def train_labels(self) -> Array:
        return self.data.labels

    @cached_property
    def train_weights(self) -> Array:
        return self.data.weights[None]

    @cached_property
    def row_weights(self) -> Array:
        return self.train_weights

    @cached_property
    def moments(self) -> Moments:
        return self.data.moments


def _replace_padding(rows: Array) -> Array:
    return rows if rows[:, -1].min() >= 0 else np.where(rows < 0, rows[:, :1], rows)


def stack_padded(parts: list[Array], fill: Any = PADDING) -> Array:
    """Concatenate arrays whose second axes differ in length."""
    width = max(part.shape[1] for part in parts)
    if all(part.shape[1] == width for part in parts):
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
    out = np.full((sum(map(len, parts)), width, *parts[0].shape[2:]), fill, parts[0].dtype)
    for part, end in zip(parts, np.cumsum([len(part) for part in parts]), strict=True):
        out[end - len(part) : end, : part.shape[1]] = part
    return out
