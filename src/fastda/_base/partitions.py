"""Fitting a Dask array: each partition is summarised where it lies, and the summaries merged."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from .._core.arrays import Array, split_blocks
from .._core.data import Classes, Data, Table
from .._core.folds import Folds, FullDataFolds
from .inputs import read_data, to_matrix

_MERGED = 4  # summaries in one task


def summarise_partitions(
    X: Any,
    y: Any,
    sample_weight: Any,
    summarise: Callable[[Folds], Any],
    merge: Callable[[Any, Any], Any],
) -> tuple[Array, Any]:
    """The classes, and the merged summary. Only labels, weights and summaries reach the client."""
    import dask

    if X.ndim != 2:
        raise ValueError(f"X must be a 2-dimensional array of samples by genes; got {X.shape}")
    X = (X.compute_chunk_sizes() if np.isnan(X.shape).any() else X).rechunk({1: -1})
    outline = read_data(np.broadcast_to(0.0, X.shape), y, sample_weight)
    ends = np.cumsum(X.chunks[0])
    parts = [
        dask.delayed(_summarise_block)(
            summarise, block, outline.labels[:, a:b], outline.classes, outline.weights[a:b], a
        )
        for block, a, b in zip(X.to_delayed().ravel(), [0, *ends], ends, strict=False)
        if b > a
    ]
    while len(parts) > 1:
        parts = [
            dask.delayed(reduce)(merge, parts[some])
            for some in split_blocks(len(parts), 1, _MERGED)
        ]
    return outline.classes, parts[0].compute()


def _summarise_block(
    summarise: Callable[[Folds], Any],
    block: Any,
    labels: Array,
    classes: Array,
    weights: Array,
    first_row: int,
) -> Any:
    try:
        return summarise(
            FullDataFolds(Data(Table(block, to_matrix), Classes(classes), labels, weights))
        )
    except ValueError as error:
        raise ValueError(f"in the partition that starts at row {first_row}: {error}") from None
