"""For methods that draw random numbers: a form of the training set that ignores row order."""

import numpy as np

from .._core.arrays import Array
from .._core.copies import MIN_GENES, merge_copies
from .._core.folds import Folds

_MAX_DISCRETE_LEVELS = 10  # of a feature that is discrete in data of any size

Rows = tuple[Array, Array, Array, Array]  # values, labels, weights and positions in the data


def find_distinct_rows(folds: Folds, by_group: bool = False) -> Rows:
    """One fold's rows, sorted and with copies merged. `by_group` merges only within groups."""
    folds.data.check_finite()
    X, labels, weights = folds.training.gather()[0], folds.train_labels[0], folds.train_weights[0]
    kinds, groups = labels, folds.data.groups
    if by_group and groups is not None:
        kinds = labels * (groups.max() + 1) + groups[folds.train[0]]
    kept, totals = merge_copies(X, kinds, weights)
    positions = kept if folds.is_whole else folds.train[0, kept]
    return X[kept].astype(np.float64), labels[kept], totals, positions


def find_distinct_samples(folds: Folds, most_copies: int) -> Rows:
    """The same, but rows that agree by chance stay apart, in at most so many equal parts."""
    rows = find_distinct_rows(folds)
    if not _can_agree_by_chance(rows[0]):
        return rows
    if folds.data.groups is not None:
        rows = find_distinct_rows(folds, by_group=True)
    X, labels, weights, positions = rows
    copies = weights.clip(1, most_copies).astype(np.intp)
    each = np.arange(len(X)).repeat(copies)
    return X[each], labels[each], (weights / copies)[each], positions[each]


def _can_agree_by_chance(distinct: Array) -> bool:
    """Whether these rows have a few discrete features, such as genotypes."""
    if distinct.shape[1] >= MIN_GENES:
        return False
    ordered = np.sort(distinct, axis=0)
    levels = 1 + np.count_nonzero(ordered[1:] != ordered[:-1], axis=0)
    return bool(levels.max() <= max(_MAX_DISCRETE_LEVELS, len(distinct) / 2))
