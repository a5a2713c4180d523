"""Distances between samples, with SciPy's names and answers. Loads NumPy only."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._core.arrays import (
    Array,
    as_float,
    as_matrix,
    check_finite,
    check_number,
    format_names,
)
from ._core.data import Data, Table
from ._core.folds import FullDataFolds
from ._core.metrics import Metric, compute_small_distances

__all__ = ["cdist", "nearest", "pdist"]


def cdist(
    XA: ArrayLike,
    XB: ArrayLike,
    metric: str = "euclidean",
    *,
    p: float | None = None,
    w: ArrayLike | None = None,
    VI: ArrayLike | None = None,
    scale: str | None = None,
    missing: str = "raise",
) -> Array:
    """The distance from each row of `XA` to each row of `XB`.

    Parameters
    ----------
    XA, XB : arrays of samples by genes
        `XB` is the reference set, from which spreads and covariances are estimated.
    metric : str
        "euclidean", "manhattan" ("cityblock"), "minkowski", "canberra", "pearson"
        ("correlation") or "mahalanobis".
    p : float, default 2
        The Minkowski order: any positive number, or infinity.
    w : array, optional
        A non-negative weight on each gene's term.
    VI : array, optional
        The inverse covariance for "mahalanobis". By default it is estimated as `LDA` would.
    scale : {"sd", "range"}, optional
        Divide each gene by this spread, and ignore genes that have none.
    missing : {"raise", "pairwise"}
        "pairwise" uses the genes that both samples have, and rescales sums to all genes.

    Returns
    -------
    array of shape (len(XA), len(XB))
        float32 if both inputs are, else float64.

    Examples
    --------
    >>> cdist([[0, 0]], [[3, 4], [6, 8]])
    array([[ 5., 10.]])
    """
    is_plain = p is None and w is None and VI is None and scale is None and missing == "raise"
    if is_plain and (distances := compute_small_distances(XA, XB, metric)) is not None:
        return distances
    job = _Job(Metric(metric, p, w, VI, scale, missing), ("XA", XA), ("XB", XB))
    return job.checked(job.pairs.matrix()[0])


def pdist(
    X: ArrayLike,
    metric: str = "euclidean",
    *,
    p: float | None = None,
    w: ArrayLike | None = None,
    VI: ArrayLike | None = None,
    scale: str | None = None,
    missing: str = "raise",
) -> Array:
    """The distances between rows i < j of `X`, in SciPy's condensed order. See `cdist`.

    Examples
    --------
    >>> pdist([[0], [1], [4]], "manhattan")
    array([1., 4., 3.])
    """
    job = _Job(Metric(metric, p, w, VI, scale, missing), ("X", X), ("X", X))
    return job.checked(job.pairs.condensed())


def nearest(
    X: ArrayLike,
    queries: ArrayLike,
    k: int = 1,
    metric: str = "euclidean",
    *,
    p: float | None = None,
    w: ArrayLike | None = None,
    VI: ArrayLike | None = None,
    scale: str | None = None,
    missing: str = "raise",
) -> tuple[Array, Array]:
    """The k rows of `X` nearest to each query, without holding all distances. See `cdist`.

    Returns
    -------
    distances, indices : arrays of shape (len(queries), k)
        Nearest first. Of rows at the same distance, the earlier comes first.

    Examples
    --------
    >>> nearest([[0], [5], [9]], [[6]], k=2)
    (array([[1., 3.]]), array([[1, 2]]))
    """
    job = _Job(Metric(metric, p, w, VI, scale, missing), ("queries", queries), ("X", X))
    check_number("k", k, 1, job.pairs.shape[2], whole=True)
    distances, indices = job.checked(job.pairs.nearest(k))
    if not job.pairs.finite and np.isinf(distances).any():
        raise ValueError(
            f"query {np.isinf(distances[0, :, -1]).argmax()} has a distance to fewer than {k} rows "
            "of X: a constant sample has no correlation, and samples may share no observed gene"
        )
    return distances[0].astype(job.pairs.dtype, copy=False), indices[0]


class _Job:
    """Two named inputs, checked and set up for the tile loop."""

    def __init__(self, metric: Metric, first: tuple[str, Any], second: tuple[str, Any]) -> None:
        metric.refuse_unused()
        B = as_float(as_matrix(second[1], second[0]))
        A = B if first[1] is second[1] else as_float(as_matrix(first[1], first[0]))
        if A.shape[1] != B.shape[1] or not A.shape[1]:
            raise ValueError(
                f"{first[0]} and {second[0]} need the same, non-zero number of columns (genes); "
                f"got {A.shape[1]} and {B.shape[1]}"
            )
        if A is not B and hasattr(first[1], "columns") and hasattr(second[1], "columns"):
            A = _align_columns(A, first[1].columns, second[1].columns)
        metric = metric.align_to_genes(getattr(second[1], "columns", None))
        self.inputs, self.skips_nan = {first[0]: A, second[0]: B}, metric.skips_nan
        learned = SimpleNamespace()
        if metric.skips_nan or metric.scale or metric.name == "mahalanobis":
            self._check()
        if metric.scale or metric.name == "mahalanobis":
            if not len(B):
                raise ValueError(f"{second[0]} has no rows to estimate spreads from")
            learned = SimpleNamespace(**metric.learn(FullDataFolds(Data.unlabelled(Table(B)))))
        b = metric.embed(B[None], learned)
        a = b if A is B else metric.embed(A[None], learned)
        self.pairs = metric.pairs(a, b, learned, A.dtype == B.dtype == np.float32)

    def checked(self, result: Any) -> Any:
        # NaN and infinity reach the result, so sound input is never read a second time.
        if not self.pairs.finite:
            self._check()
        return result

    def _check(self) -> None:
        for name, values in self.inputs.items():
            check_finite(values, name, allow_nan=self.skips_nan)


def _align_columns(values: Array, columns: Any, expected: Any) -> Array:
    """Two DataFrames with the same genes in another order are matched by name."""
    columns, expected = list(columns), list(expected)
    where = {name: position for position, name in enumerate(columns)}
    if columns == expected or len(where) < len(columns) or len(set(expected)) < len(expected):
        return values
    absent = [name for name in expected if name not in where]
    if len(absent) == len(expected):  # no name in common, so they go by position
        return values
    if absent:
        raise ValueError(f"only one of the DataFrames has gene {format_names(absent)}")
    return values[:, [where[name] for name in expected]]
