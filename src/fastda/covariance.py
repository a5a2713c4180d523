"""Covariance matrices, accumulated in blocks without a centred copy of X. Loads NumPy only."""

from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ._core.arrays import (
    Array,
    as_matrix,
    as_weights,
    check_copies,
    check_finite,
    check_order,
    is_native_float,
    split_blocks,
)
from ._core.moments import Moments, compute_class_moments
from ._core.scatter import NARROW, accumulate_scatter, compute_total_scatter, merge_matrices

__all__ = ["ClassMoments", "covariance"]


def covariance(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    rows: ArrayLike | None = None,
    genes: ArrayLike | None = None,
) -> Array:
    """The covariance of the genes, pooled within classes when `y` is given.

    Parameters
    ----------
    X : array of samples by genes
    y : array of class labels, optional
    sample_weight : array, optional
        Acts as repeated rows.
    rows, genes : positions or boolean masks, optional
        Use only these, without copying X. `y` and `sample_weight` cover all rows of X.

    Returns
    -------
    float64 matrix
        With the divisor n - 1, or n - K for K classes.

    Examples
    --------
    >>> covariance([[0], [1], [2], [4], [5], [6]], [0, 0, 0, 1, 1, 1])
    array([[1.]])
    """
    if y is None and sample_weight is None and rows is None and genes is None:
        X = as_matrix(X, "X")
        if len(X) > 1 and 0 < X.shape[1] <= NARROW and is_native_float(X):
            scatter = compute_total_scatter(X)
            if scatter.trace() < np.inf:  # otherwise, the long way finds the cause
                return scatter / (len(X) - 1)
    _, moments, (scatter,) = _summarise_classes(X, y, sample_weight, rows, genes, pooled=True)
    scatter /= _count_degrees_of_freedom(moments)
    return scatter


class ClassMoments:
    """Class counts, means and scatter matrices that can be built in pieces.

    Attributes
    ----------
    classes : the sorted labels seen so far
    counts : (class,) total weights
    means : (class, gene)
    scatter : (class, gene, gene) sums of products about the class means

    Examples
    --------
    >>> first = ClassMoments().update([[0], [1], [4]], ["a", "a", "b"])
    >>> second = ClassMoments().update([[2], [5], [6]], ["a", "b", "b"])
    >>> first.merge(second).pooled_covariance
    array([[1.]])
    """

    def __init__(self) -> None:
        self.classes: Array = np.empty(0)
        self.scatter: Array = np.empty((0, 0, 0))
        self._moments = Moments(np.empty((1, 0)), np.empty((1, 0, 0)), np.empty((1, 0, 0)))

    def update(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        rows: ArrayLike | None = None,
        genes: ArrayLike | None = None,
    ) -> Self:
        """Add rows, given as for `covariance`, and return this object."""
        part = ClassMoments()
        part.classes, part._moments, part.scatter = _summarise_classes(
            X, y, sample_weight, rows, genes
        )
        return self.merge(part)

    def merge(self, other: ClassMoments) -> Self:
        """Add the rows that `other` has seen, and return this object."""
        if not self.classes.size:
            self.classes, self._moments, self.scatter = other.classes, other._moments, other.scatter
        elif other.classes.size:
            if self.scatter.shape[1] != other.scatter.shape[1]:
                raise ValueError(
                    f"cannot add {other.scatter.shape[1]} genes to the moments of "
                    f"{self.scatter.shape[1]} genes"
                )
            if (self.classes.dtype.kind in "biuf") != (other.classes.dtype.kind in "biuf"):
                raise ValueError("cannot merge classes named by numbers with those named by text")
            classes = np.union1d(self.classes, other.classes)
            aligned, others = self._over(classes), other._over(classes)
            self.scatter = merge_matrices(*aligned, *others)[0]
            self.classes, self._moments = classes, aligned[0].merge(others[0])
        return self

    @property
    def counts(self) -> Array:
        return self._moments.counts[0]

    @property
    def means(self) -> Array:
        return self._moments.means[0]

    @property
    def class_covariances(self) -> Array:
        """Each class's scatter over n_k - 1; NaN for a class of one sample."""
        freedom = self._moments.freedom[0]
        return self.scatter / np.where(freedom > 0, freedom, np.nan)[:, None, None]

    @property
    def pooled_covariance(self) -> Array:
        """The within-class scatter over n - K."""
        return self.scatter[self.counts > 1].sum(axis=0) / _count_degrees_of_freedom(self._moments)

    @property
    def within_scatter(self) -> Array:
        """W, the sum of the classes' scatter."""
        return self.scatter.sum(axis=0)

    @property
    def between_scatter(self) -> Array:
        """B, the count-weighted scatter of the class means about the grand mean."""
        shifts = (self.means - self._moments.pooled.centre) * np.sqrt(self.counts)[:, None]
        return shifts.T @ shifts

    def _over(self, classes: Array) -> tuple[Moments, Array]:
        """These moments, with empty places for the other `classes`."""

        def spread(values: Array) -> Array:
            out = np.zeros((1, len(classes), *values.shape[2:]))
            out[:, np.searchsorted(classes, self.classes)] = values
            return out

        m = self._moments
        moments = Moments.from_stack(spread(m.counts), spread(m.stack), self.scatter.shape[1])
        return moments, spread(self.scatter[None])


def _count_degrees_of_freedom(moments: Moments) -> float:
    if not moments.freedom.any():
        raise ValueError("a covariance needs more samples than classes")
    return moments.freedom.sum()


def _check_indices(chosen: Any, size: int, name: str) -> Array:
    try:
        positions = np.arange(size)[chosen if isinstance(chosen, slice) else np.asarray(chosen)]
    except IndexError as error:
        raise ValueError(f"{name} must be positions or a mask within X: {error}") from None
    if positions.ndim != 1 or not positions.size:
        raise ValueError(f"{name} must choose at least one, as a flat list")
    return positions


def _summarise_classes(
    X: Any, y: Any, sample_weight: Any, rows: Any, genes: Any, pooled: bool = False
) -> tuple[Array, Moments, Array]:
    for name, values in (("y", y), ("sample_weight", sample_weight)):
        check_order(values, X.index if hasattr(X, "iloc") else None, name)
    X = as_matrix(X, "X")
    n = len(X)
    if not X.size:
        raise ValueError(f"X is empty: shape {X.shape}")
    classes, labels = np.zeros(1, int), np.zeros(n, np.intp)
    if y is not None:
        if np.shape(y) != (n,):
            raise ValueError(f"y needs one label per row of X ({n}); got shape {np.shape(y)}")
        if np.any(np.asarray(y) != np.asarray(y)):
            raise ValueError("y contains NaN")
        classes, labels = np.unique(y, return_inverse=True)
    weights = np.ones(n)
    if sample_weight is not None:
        weights = as_weights(sample_weight, n, "sample_weight", "sample")
    if rows is not None:
        weights *= np.bincount(_check_indices(rows, n, "rows"), minlength=n)
    if genes is None:
        moments = compute_class_moments(X, labels[None], weights, len(classes))
    else:
        genes = _check_indices(genes, X.shape[1], "genes")
        parts = (
            compute_class_moments(X[part, genes], labels[None, part], weights[part], len(classes))
            for part in split_blocks(n, len(genes))
        )
        moments = reduce(Moments.merge, parts)
    if not moments.is_finite():
        check_finite(X)
        raise ValueError("X holds values so large that their squares overflow; rescale it")
    if pooled and sample_weight is not None:
        check_copies(weights, moments.counts[0])
    if pooled and not moments.freedom.all():
        weights *= (moments.counts[0] > 1)[labels]
    return classes, moments, accumulate_scatter(X, labels, weights, moments.means[0], pooled, genes)
