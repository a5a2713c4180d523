"""The part of a matrix that each fold of a batch reads."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .. import _kernels
from .._kernels.threads import run_ranges
from .arrays import Array, as_float
from .values import Values


class FoldMatrixView(NamedTuple):
    """For each fold, some rows and genes of a matrix. None stands for all of them.

    With `layers`, X is a `Values`, and each fold reads its own layer of that.
    """

    X: Any
    rows: Array | None = None
    genes: Array | None = None
    layers: Array | None = None

    @classmethod
    def from_stack(cls, values: Array) -> FoldMatrixView:
        """From a (fold, row, gene) array."""
        n_folds, n_rows, n_genes = values.shape
        return cls(values.reshape(-1, n_genes), np.arange(n_folds * n_rows).reshape(n_folds, -1))

    @property
    def n_rows(self) -> int:
        return self.X.shape[0] if self.rows is None else self.rows.shape[1]

    def gather(self) -> Array:
        """A (fold, row, gene) array, which is a read-only view of X if nothing is left out."""
        X, rows, genes, layers = self
        if layers is not None:
            return self.copy(len(layers), X.base.dtype)
        X = as_float(X)
        if genes is None and rows is None:
            view = X[None]
            view.flags.writeable = False
            return view
        if genes is None:
            return X[rows]
        if rows is None:
            return X.T[genes].transpose(0, 2, 1)
        return self.copy(len(rows))

    def less(self, labels: Array, means: Array) -> Array:
        """The same as a new array, with each row's class mean subtracted."""
        return self.copy(len(means), np.float64, labels, np.ascontiguousarray(means))

    def copy(
        self,
        n_folds: int,
        dtype: DTypeLike = np.float64,
        labels: Array | None = None,
        means: Array | None = None,
    ) -> Array:
        values = Values(as_float(self.X)[None]) if self.layers is None else self.X
        _, n_rows, n_genes = values.base.shape
        n_rows = n_rows if self.rows is None else self.rows.shape[1]
        n_genes = n_genes if self.genes is None else self.genes.shape[1]
        out = np.empty((n_folds, n_rows, n_genes), dtype)
        run_ranges(
            _kernels.moments.gather,
            *(values, self.layers, self.rows, self.genes, labels, means, out),
            size=n_folds * n_rows,
            work=out.size * (3 if self.genes is None else 5),
        )
        return out

    def select_fold(self, fold: int) -> Any:
        X = self.X if self.rows is None else self.X[self.rows[fold]]
        return X if self.genes is None else X[:, self.genes[fold]]

    def narrow(self, positions: Array) -> FoldMatrixView:
        """Keep these (fold, position) of the present genes."""
        return self._replace(genes=narrow_genes(self.genes, positions))


def narrow_genes(genes: Array | None, positions: Array) -> Array:
    if genes is not None:
        positions = np.take_along_axis(genes, positions, axis=1)
    return np.ascontiguousarray(positions)


def materialize_values(values: Values) -> Array:
    """The matrix of the first layer."""
    if values.is_stored and values.kept is None:
        return values.base[0]
    return FoldMatrixView(values, layers=np.zeros(1, np.intp)).gather()[0]
