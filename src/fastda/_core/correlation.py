"""One minus Pearson's correlation between samples."""

import numpy as np

from .. import _kernels
from .._kernels.threads import run_ranges
from .arrays import Array, allocate_array, split_blocks
from .pairs import Side, multiply_layers

_BLOCK_CELLS = 600_000  # of one side's values, of which several copies are held
_MIN_ROW_CELLS = 2000  # that a row counts for, which also bounds the pairs of two blocks
_NO_SPREAD = 1e-13  # of a sum of squares: a scatter below this is rounding
_NO_DISTANCE = 1e-14  # and so is a distance below this


def compute_row_moments(X: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """The weighted mean and scatter of each row of a (layer, sample, gene) array."""
    layers = max(len(X), 1 if weights is None else len(weights))
    means, scatter = np.empty((2, layers, X.shape[1]))
    run_ranges(
        _kernels.moments.of_rows, X, weights, means, scatter, size=X.shape[1], work=2 * X.size
    )
    return means, scatter


def normalize_rows(X: Array, weights: Array | None) -> Side:
    """Rows centred and of length 1, whose squared distance is twice 1 - correlation.

    That form is exactly zero between copies and keeps its digits for near-duplicates.
    """
    means, scatter = compute_row_moments(X, weights)
    scatter[scatter == 0] = np.nan
    return Side(X, means, 1 / np.sqrt(scatter))


class PairwiseCorrelations:
    """The same on the genes that both samples have. It stands in for a `Pairs`."""

    def __init__(self, A: Array, B: Array, weights: Array | None, single: bool) -> None:
        self.A, self.B, self.finite = A, B, True
        self.roots = 1.0 if weights is None else np.sqrt(weights)[:, None]
        self.dtype = np.float32 if single else np.float64
        self.shape = (max(len(A), len(B), len(np.atleast_1d(self.roots))), A.shape[1], B.shape[1])

    def matrix(self) -> Array:
        out = allocate_array(self.shape, self.dtype)
        for rows in self._split_blocks(self.shape[1]):
            out[:, rows] = self._correlate_rows(rows)
        return out

    def condensed(self) -> Array:
        n = self.shape[1]
        out, done = allocate_array((n * (n - 1) // 2,), self.dtype), 0
        for rows in self._split_blocks(n):
            block = self._correlate_rows(rows, rows.start)[0]
            upper = block[np.triu(np.ones(block.shape, bool), 1)]
            out[done : done + len(upper)] = upper
            done += len(upper)
        return out

    def nearest(self, k: int) -> tuple[Array, Array]:
        distances, indices = np.empty((*self.shape[:2], k)), np.empty((*self.shape[:2], k), np.intp)
        for rows in self._split_blocks(self.shape[1]):
            block = np.nan_to_num(self._correlate_rows(rows), nan=np.inf)
            indices[:, rows] = block.argsort(axis=2, kind="stable")[..., :k]
            distances[:, rows] = np.take_along_axis(block, indices[:, rows], axis=2)
        return distances, indices

    def _split_blocks(self, count: int) -> list[slice]:
        return split_blocks(count, max(self.A.shape[2], _MIN_ROW_CELLS), _BLOCK_CELLS)

    def _split_observed(self, X: Array) -> tuple[Array, Array, Array]:
        """Which genes are seen, the centred values and their squares, each times root weights."""
        seen = ~np.isnan(X)
        values = np.subtract(X, np.fmax.reduce(X, axis=2, keepdims=True), dtype=np.float64)
        values[~seen] = 0
        # In C order a row's sum does not depend on the rows around it.
        totals = np.ascontiguousarray(values).sum(axis=2, keepdims=True)
        values -= totals / np.maximum(seen.sum(axis=2, keepdims=True), 1)
        marks = seen * self.roots
        return marks, values * marks, values * values * marks

    def _correlate_rows(self, rows: slice, first: int = 0) -> Array:
        seen_a, a, squares_a = self._split_observed(self.A[:, rows])
        B = self.B[:, first:]
        out = np.empty((self.shape[0], a.shape[1], B.shape[1]))
        for columns in self._split_blocks(B.shape[1]):
            seen_b, b, squares_b = self._split_observed(B[:, columns])
            with np.errstate(invalid="ignore", divide="ignore"):
                total, sum_a, sum_b = (
                    multiply_layers(seen_a, seen_b),
                    multiply_layers(a, seen_b),
                    multiply_layers(seen_a, b),
                )
                spread = np.ones_like(total)
                for squares, sums in (
                    (multiply_layers(squares_a, seen_b), sum_a),
                    (multiply_layers(seen_a, squares_b), sum_b),
                ):
                    scatter = squares - sums * sums / total
                    spread = spread * np.where(scatter > _NO_SPREAD * squares, scatter, np.nan)
                distances = 1 - (multiply_layers(a, b) - sum_a * sum_b / total) / np.sqrt(spread)
            out[..., columns] = np.where(distances < _NO_DISTANCE, 0, np.minimum(distances, 2))
        self.finite &= not np.isnan(out).any()
        return out
