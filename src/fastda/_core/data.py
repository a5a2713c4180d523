"""What a model learns from: a table of values, a target, and annotations by sample."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .arrays import (
    Array,
    MemoizeMixin,
    as_float,
    check_finite,
    is_native_float,
    is_sparse,
    take_indices,
)
from .cells import FoldMatrixView
from .moments import Moments, compute_class_moments, compute_layer_moments
from .pairs import sum_powers
from .values import Values

CONTINUOUS = (
    'Unknown label type: the outcome is continuous. Select genes with statistic="correlation", '
    "and use a regressor"
)
_QUICK_CHECK_CELLS = 50_000  # above this, `is_finite` is worth a call to the kernels
_MOMENT_CELLS = 500_000  # class means held at once, over all the versions


class Table(MemoizeMixin):
    """Samples by genes. What it remembers needs no labels, so every fold and permutation shares it.

    `source` is an array, a sparse matrix or a DataFrame. `read` turns it into a matrix, and runs
    only if one of fastda's steps needs that. `origins` gives each column's position in the user's
    data, or -1; it is None until a step has chosen genes.
    """

    def __init__(
        self, source: Any, read: Callable[[Any], Any] = np.asarray, origins: Array | None = None
    ) -> None:
        self.source, self.read, self.origins = source, read, origins

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.source, self.read, self.origins)  # a worker derives the rest anew

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    @cached_property
    def matrix(self) -> Any:
        return self.read(self.source)

    @cached_property
    def floats(self) -> Any:
        """The matrix as the kernels read it."""
        return self.matrix if is_sparse(self.matrix) else as_float(self.matrix)

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self.source) and is_sparse(self.matrix)

    def like(self, matrix: Array, columns: Array | None = None) -> Table:
        """A table of other values, under the names of all the columns or of these."""
        source, origins = matrix, self.origins if columns is None else self.origins_of(columns)
        if hasattr(self.source, "columns"):
            names = self.source.columns if columns is None else self.source.columns[columns]
            source = sys.modules["pandas"].DataFrame(matrix, self.source.index, names, copy=False)
        return Table(source, self.read, origins)

    def origins_of(self, columns: Array) -> Array:
        return columns if self.origins is None else self.origins[columns]

    def narrow(self, columns: Array) -> Table:
        if is_sparse(self.source):
            source = self.remember("by column", self.source.tocsc)[:, columns].tocsr()
        else:
            source = take_indices(self.source, columns, 1)
        return Table(source, self.read, self.origins_of(columns))

    def check_finite(self, allow_nan: bool = False) -> None:
        key = ("finite", allow_nan)
        self.remember(key, lambda: check_table(self.matrix, self.source, allow_nan))


def is_finite(stack: Array) -> bool:
    """One pass, on all threads. A sum that overflows gives a false alarm."""
    along_memory = stack if stack.strides[2] <= stack.strides[1] else stack.transpose(0, 2, 1)
    return bool(sum_powers(along_memory, 1).max() < np.inf)


def check_table(X: Any, source: Any, allow_nan: bool = False) -> None:
    """`check_finite` on the matrix of `source`, with its sample and gene names if it has them."""
    large = isinstance(X, np.ndarray) and is_native_float(X) and X.size > _QUICK_CHECK_CELLS
    if large and is_finite(X[None]):
        return
    names = (source.index, source.columns) if hasattr(source, "columns") else ()
    check_finite(X, "X", *names, allow_nan=allow_nan)


class Classes(NamedTuple):
    """A target whose labels are positions among these sorted names."""

    names: Array

    def decode(self, labels: Array) -> Array:
        return self.names[labels]


class Numbers:
    """A continuous target, whose labels are its values."""

    @property
    def names(self) -> NoReturn:
        raise ValueError(CONTINUOUS)

    def decode(self, labels: Array) -> Array:
        return labels


@dataclass(eq=False)
class Data(MemoizeMixin):
    """The samples in one or more versions: permutations, or the folds of a preprocessing step.

    A step finds them in `folds.data`.

    Attributes
    ----------
    classes : the names of the classes, sorted
    labels : (version, sample) positions in `classes`, or numbers if `is_continuous`
    weights, groups, batch : by sample; the last two may be None
    n_samples, n_genes : int

    Examples
    --------
    >>> from fastda import DLDA
    >>> class Curious(DLDA):
    ...     def learn(self, folds):
    ...         print(folds.data.classes, folds.data.labels, folds.data.n_genes)
    ...         return super().learn(folds)
    >>> X, y = [[0, 7], [1, 9], [2, 8], [6, 9], [7, 7], [8, 8]], list("aaabbb")
    >>> model = Curious().fit(X, y)
    ['a' 'b'] [[0 0 0 1 1 1]] 2
    """

    table: Table
    target: Classes | Numbers
    labels: Array  # (version, sample)
    weights: Array
    groups: Array | None = None
    covariates: tuple[Table, ...] = ()  # kept separate while the genes are preprocessed
    per_fold_values: Values | None = (
        None  # a layer for each version. The table then only gives the names
    )
    columns: Array | None = (
        None  # (version, gene) of the table, if `per_fold_values` has but some of them
    )
    batch: Array | None = None  # permutations stay within these
    groups_are_replicates: bool = False  # they were found, not given
    is_usable: Array | None = None  # a mask over the caller's rows, if failed samples were dropped

    @classmethod
    def unlabelled(cls, table: Table) -> Data:
        """All the samples in one class."""
        n = table.shape[0]
        return cls(table, Classes(np.zeros(1)), np.zeros((1, n), np.intp), np.ones(n))

    @property
    def classes(self) -> Array:
        return self.target.names

    @property
    def is_continuous(self) -> bool:
        return isinstance(self.target, Numbers)

    @property
    def n_samples(self) -> int:
        return len(self.weights)

    @property
    def n_genes(self) -> int:
        return (
            self.table.shape[1]
            if self.per_fold_values is None
            else self.per_fold_values.base.shape[2]
        )

    @cached_property
    def values(self) -> Values:
        return self.per_fold_values or Values(self.table.floats[None])

    @property
    def most_versions(self) -> int:
        """How many to work on at once, since each holds class moments of its own."""
        n_classes = 1 if self.is_continuous else len(self.classes)
        return max(_MOMENT_CELLS // (n_classes * max(self.n_genes, 1)), 1)

    @cached_property
    def moments(self) -> Moments:
        labelling = self.labels, self.weights, len(self.classes)
        if self.per_fold_values is None:
            moments = compute_class_moments(self.table.matrix, *labelling)
        else:
            moments = compute_layer_moments(self.per_fold_values, *labelling)
        if not moments.is_finite():
            self.check_finite()
            raise ValueError("X holds values so large that their squares overflow; rescale it")
        return moments

    def check_finite(self, allow_nan: bool = False) -> None:
        if self.per_fold_values is None:
            self.table.check_finite(allow_nan)
        elif not allow_nan and not self.remember("finite", lambda: is_finite(self.values.base)):
            for version in range(len(self.labels)):  # a fold may have dropped the gene
                self.written_out(version).check_finite()

    def written_out(self, version: int, genes: Array | None = None) -> Table:
        """One version's own values as a table, on all their genes or on these."""
        layer, columns = np.array([version]), genes
        matrix = FoldMatrixView(
            self.values, None, None if genes is None else genes[None], layer
        ).gather()[0]
        if self.columns is not None:
            columns = self.columns[version] if genes is None else self.columns[version, genes]
        return self.table.like(matrix, columns)

    def take(self, versions: Array | slice) -> Data:
        fold_values = None if self.per_fold_values is None else self.per_fold_values.take(versions)
        columns = None if self.columns is None else self.columns[versions]
        return replace(
            self, labels=self.labels[versions], per_fold_values=fold_values, columns=columns
        )

    def on(self, table: Table, version: int) -> Data:
        """One version's labels beside another table."""
        return replace(
            self, table=table, labels=self.labels[version, None], per_fold_values=None, columns=None
        )

    def of_rows(self, rows: Array, table: Table) -> Data:
        """The target and annotations of these rows, beside a table that holds just them."""
        labels, groups = self.labels.take(rows, axis=1), self.groups
        groups = None if groups is None else groups[rows]
        covariates = (
            Table(take_indices(t.source, rows, 0), t.read, t.origins) for t in self.covariates
        )
        subset = Data(table, self.target, labels, self.weights[rows], groups, tuple(covariates))
        subset.groups_are_replicates = self.groups_are_replicates
        return subset
