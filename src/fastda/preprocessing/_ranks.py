"""Sorting and ranking within each array, on all threads."""

import numpy as np

from .. import _kernels
from .._core.arrays import Array, split_blocks
from .._kernels.threads import thread_map


def sort_rows(X: Array) -> Array:
    out = np.array(X, order="C")
    rows = out.reshape(-1, X.shape[2])
    thread_map(lambda part: rows[part].sort(axis=1), _split_row_blocks(rows))
    return out


def compute_doubled_ranks(X: Array) -> Array:
    """Twice each value's mid-rank, from 0: whole numbers, in the type of X."""
    if X.dtype == np.float32 and X.shape[2] > 2**23:
        raise ValueError(f"float32 cannot hold the ranks of {X.shape[2]:,} genes; use float64")
    rows = X.reshape(-1, X.shape[2])
    out = np.empty(rows.shape, X.dtype)

    def rank(part: slice) -> None:
        out[part] = rows[part]
        values = out[part].astype(np.float64, copy=False)
        _kernels.ranks.double_ranks(values, values.argsort(axis=1))
        out[part] = values

    thread_map(rank, _split_row_blocks(rows))
    return out.reshape(X.shape)


def _split_row_blocks(rows: Array) -> list[slice]:
    n, p = rows.shape
    return split_blocks(n, p, max(min(16 * p, rows.size // 2), 50_000))
