"""Turning a `cv` argument into a plan."""

import copy
from collections.abc import Iterable, Iterator
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection

from .._base.inputs import as_seed
from .._core.arrays import Array, check_number, take_indices
from .._core.folds import Folds, stack_padded
from .._core.moments import count_classes
from .splits import (
    Division,
    KFold,
    LeaveOneOut,
    Resubstitution,
    SplitStrategy,
    Units,
    make_inner_folds,
)

_IGNORE_LABELS = (
    *(model_selection.KFold, model_selection.RepeatedKFold, model_selection.GroupKFold),
    *(model_selection.ShuffleSplit, model_selection.GroupShuffleSplit, model_selection.LeavePOut),
    *(model_selection.LeaveOneGroupOut, model_selection.LeavePGroupsOut),
    model_selection.TimeSeriesSplit,
)
_STRATIFIED = (
    *(model_selection.StratifiedKFold, model_selection.RepeatedStratifiedKFold),
    *(model_selection.StratifiedShuffleSplit, model_selection.StratifiedGroupKFold),
)
_DEFAULT_FOLDS = _DEFAULT_REPEATS = 10
_LISTED_CELLS = 1_000_000  # row positions in one block of a user's splits


def make_plan(cv: Any, seed: int) -> SplitStrategy:
    cv = "loo" if type(cv) is model_selection.LeaveOneOut else cv
    if isinstance(cv, str) and cv in ("loo", "resubstitution"):
        return LeaveOneOut() if cv == "loo" else Resubstitution()
    if isinstance(cv, Integral):
        check_number("cv", cv, 2, whole=True)
        return KFold(int(cv), 1, seed)
    if isinstance(cv, model_selection.PredefinedSplit):
        return Listed(cv.split())
    if not isinstance(cv, str) and (isinstance(cv, SplitStrategy) or hasattr(cv, "split")):
        if hasattr(cv, "random_state"):
            cv = copy.copy(cv)
            cv.random_state = seed if cv.random_state is None else as_seed(cv.random_state)
        return cv if isinstance(cv, SplitStrategy) else Splitter(cv)
    if isinstance(cv, Iterable) and not isinstance(cv, str):
        return Listed(cv)
    raise ValueError(
        'cv must be "loo", "resubstitution", a number of folds, a splitter, or a list of '
        f"(train, test) pairs; got {cv!r}"
    )


def make_default_plan(folds: Folds, seed: int) -> SplitStrategy:
    """Ten folds, or as many as the smallest class allows, ten times."""
    units = Units.of(folds)
    sizes = np.bincount(units.strata[units.valid])
    n_folds = sizes[sizes > 1].min(initial=_DEFAULT_FOLDS) if (sizes > 1).any() else 2
    return KFold(int(n_folds), _DEFAULT_REPEATS, seed)


def _as_positions(rows: Any, size: int) -> Array:
    rows = np.asarray(rows)
    if rows.dtype == bool and rows.shape == (size,):
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or not rows.size or rows.dtype.kind not in "iu":
        raise ValueError("each split needs non-empty lists of training and test row positions")
    return rows.astype(np.intp, copy=False)


def _check_splits(pairs: Iterable[Any], owner: int, folds: Folds) -> Iterator[tuple[Array, Folds]]:
    """Blocks of folds from (train, test) positions within one training set."""
    rows, groups = folds.train[owner][folds.train[owner] >= 0], folds.data.groups
    size, remaining = len(rows), iter(pairs)
    units = np.arange(size) if groups is None else groups[rows]
    units = np.append(units, units.max() + 1)  # where the padding points
    while block := list(islice(remaining, 1 + _LISTED_CELLS // size)):
        trains, tests = (
            [_as_positions(part, size) for part in side] for side in zip(*block, strict=True)
        )
        every = np.concatenate(trains + tests)
        if every.min() < 0 or every.max() >= size:
            raise ValueError(f"a split has row positions outside 0 to {size - 1}")
        train, test = (stack_padded([part[None] for part in side]) for side in (trains, tests))
        seen = count_classes(units[train], train >= 0, int(units[-1]) + 1)
        if np.take_along_axis(seen, units[test], axis=1).any():
            raise ValueError(
                f"a split has the same {'sample' if groups is None else 'group'} in its "
                'training and its test set. For the training error, use cv="resubstitution"'
            )
        owners = np.full(len(block), owner)
        yield owners, make_inner_folds(folds, owners, train, test, repeats=seen.max() > 1)


class Listed(SplitStrategy):
    """Splits written out by the user."""

    def __init__(self, splits: Any) -> None:
        self.splits = list(splits)

    def __str__(self) -> str:
        return "1 given split" if len(self.splits) == 1 else f"{len(self.splits)} given splits"

    def draw(self, folds: Folds) -> Iterator[tuple[Array, Folds]]:
        if not folds.is_whole:
            raise ValueError("a list of splits cannot be nested in other folds; use a splitter")
        if (is_usable := folds.data.is_usable) is None:
            return _check_splits(self.splits, 0, folds)
        return _check_splits(_renumber_rows(self.splits, is_usable), 0, folds)


def _renumber_rows(splits: Iterable[Any], is_usable: Array) -> Iterator[list[Array]]:
    """The splits without the dropped rows, as indices among the others."""
    indices = is_usable.cumsum() - 1
    for split in splits:
        sides = [_as_positions(side, len(is_usable)) for side in split]
        if not all(0 <= side.min() <= side.max() < len(is_usable) for side in sides):
            raise ValueError(f"a split has row positions outside 0 to {len(is_usable) - 1}")
        if all(is_usable[side].any() for side in sides):
            yield [indices[side[is_usable[side]]] for side in sides]


def _join_groups(splits: Iterable[Any], groups: Array) -> Iterator[Any]:
    """Move every group that a split divides to the side that has its first row."""
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    for split in splits:
        train, test = (_as_positions(side, len(groups)) for side in split)
        is_divided = np.isin(groups, np.intersect1d(groups[train], groups[test]))
        to_test = is_divided & np.isin(first[inverse], test)
        train, test = (
            np.append(side[~is_divided[side]], np.flatnonzero(moved))
            for side, moved in ((train, is_divided & ~to_test), (test, to_test))
        )
        if len(train) and len(test):
            yield train, test


class Splitter(SplitStrategy):
    """Any scikit-learn splitter. One that knows nothing of groups splits the groups themselves."""

    def __init__(self, splitter: Any) -> None:
        self.splitter, kind = splitter, type(splitter)
        self.uses_labels = kind not in _IGNORE_LABELS
        self.is_known = kind in _IGNORE_LABELS + _STRATIFIED  # so it never reads X or class names
        self.takes_groups = not self.is_known or "Group" in kind.__name__

    def __str__(self) -> str:
        return " ".join(repr(self.splitter).split())

    def draw(self, folds: Folds) -> Iterator[tuple[Array, Folds]]:
        if folds.data.groups is not None and not self.takes_groups:
            yield from super().draw(folds)
            return
        for owner in range(len(folds)):
            X, y, groups = self._build_arguments(folds, owner)
            splits = self.splitter.split(X, y, groups)
            if groups is not None and folds.data.groups_are_replicates:
                splits = _join_groups(splits, groups)  # the splitter may ignore groups
            yield from _check_splits(splits, owner, folds)

    def _build_arguments(self, folds: Folds, owner: int) -> tuple[Any, Array, Array | None]:
        data, rows = folds.data, folds.train[owner][folds.train[owner] >= 0]
        labels = data.labels[folds.version[owner], rows]
        groups = None if data.groups is None else data.groups[rows]
        if self.is_known:
            return np.zeros((len(rows), 1)), labels, groups
        source = folds.take(np.array([owner])).alone().data.table.source
        X = source if folds.is_whole else take_indices(source, rows, 0)
        return X, data.target.decode(labels), groups

    def _divide(self, units: Units, folds: Folds) -> Iterator[Division]:
        every = np.arange(units.valid.shape[1])
        for owner, rows in enumerate(folds.train):
            # In order of appearance, which a splitter for time series relies on.
            present = pd.unique(np.asarray(folds.data.groups)[rows[rows >= 0]])
            for pair in self.splitter.split(present, units.strata[owner, present]):
                train, test = (np.isin(every, present[side]) for side in pair)
                yield np.array([owner]), train[None], test[None]
