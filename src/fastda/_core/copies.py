"""Rows that repeat."""

import numpy as np

from .arrays import Array

MIN_GENES = 20  # with fewer, rows can agree by chance
_SORTED_GENES = 64


def merge_copies(X: Array, labels: Array, weights: Array) -> tuple[Array, Array]:
    """The positions of each class's distinct rows, sorted by value, and their copies' weight."""
    order, is_first = _sort_copies(X, labels, np.flatnonzero(weights))
    starts = np.flatnonzero(is_first)
    return order[starts], np.add.reduceat(weights[order], starts)


def number_rows(X: Array) -> tuple[Array, Array]:
    """The positions of the distinct rows, and which of those each row equals."""
    order, is_first = _sort_copies(X, np.zeros(len(X), np.intp), np.arange(len(X)))
    numbers = np.empty(len(X), np.intp)
    numbers[order] = is_first.cumsum() - 1
    return order[is_first], numbers


def _sort_copies(X: Array, labels: Array, rows: Array) -> tuple[Array, Array]:
    """These rows in order of class and value, and which of them differ from the one before."""
    order = rows[np.lexsort((*X[rows, :_SORTED_GENES].T[::-1], labels[rows]))]
    X, labels = X[order], labels[order]
    return order, np.append(True, (X[1:] != X[:-1]).any(axis=1) | (np.diff(labels) != 0))
