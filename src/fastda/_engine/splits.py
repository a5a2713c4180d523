"""Splitting the training sets of a batch of folds into further folds.

A set's splits depend only on the seed and on its own labels and groups, in order. So a nested
batch draws the very splits that a refit on that training set would.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from .._base.inputs import encode_labels, has_fractions
from .._core.arrays import Array, check_number, split_blocks
from .._core.data import Classes, Data, Table
from .._core.folds import PADDING, Folds, FullDataFolds
from .._core.moments import count_classes

MAX_PAIRS = 2000
_DRAWN_CELLS = 500_000  # random numbers in one block
Division = tuple[Array, Array, Array | None]  # owners, training copies, and test masks or the rest


class Units(NamedTuple):
    """What a split keeps whole, by (fold, unit): the groups if there are any, else the samples."""

    strata: Array  # each unit's commonest class
    valid: Array  # whether it is in the training set
    mixed: Array  # whether it holds several classes

    @classmethod
    def of(cls, folds: Folds) -> Units:
        data, valid = folds.data, folds.train >= 0
        strata = np.zeros(valid.shape, np.intp) if data.is_continuous else folds.train_labels
        if data.groups is None:
            return cls(strata, valid, np.zeros_like(valid))
        n_groups, n_classes = data.groups.max() + 1, strata.max() + 1
        cells = data.groups[folds.train] * n_classes + strata
        counts = count_classes(cells, valid, n_groups * n_classes).reshape(-1, n_groups, n_classes)
        return cls(counts.argmax(axis=2), counts.sum(axis=2) > 0, (counts > 0).sum(axis=2) > 1)


def expand_copies(copies: Array) -> Array:
    """Each row's positions, as often as `copies` says, padded with -1."""
    sizes = copies.sum(axis=1)
    flat = np.flatnonzero(copies)
    if copies.dtype != bool:
        flat = flat.repeat(copies.ravel()[flat])
    starts = np.arange(len(copies)) * copies.shape[1]
    if sizes.min() == sizes.max():
        return flat.reshape(len(copies), -1) - starts[:, None]
    out = np.full((len(copies), sizes.max()), PADDING)
    out[np.arange(sizes.max()) < sizes[:, None]] = flat - np.repeat(starts, sizes)
    return out


def gather_rows(rows: Array, owner: Array, positions: Array) -> Array:
    return np.where(positions < 0, PADDING, rows[owner[:, None], positions])


def make_inner_folds(folds: Folds, owner: Array, train: Array, test: Array, repeats: bool) -> Folds:
    """Folds from positions within the training sets of their owners."""
    data = folds.data
    if not folds.is_whole:
        train, test = (gather_rows(folds.train, owner, positions) for positions in (train, test))
    if data.groups is not None and all(np.ptp(data.groups[rows[rows >= 0]]) == 0 for rows in train):
        data = replace(data, groups=None)  # any further split of one group can only go by sample
    if repeats and data.groups is None:  # any further split must keep a sample's copies together
        data = replace(data, groups=np.arange(data.n_samples))
    genes = None if folds.genes is None else folds.genes[owner]
    return Folds(data, folds.version[owner], train, test, genes)


class SplitStrategy(BaseEstimator):
    """A way to split. Subclasses divide units."""

    random_state: Any = None
    uses_labels = False

    def _divide(self, units: Units, folds: Folds) -> Iterator[Division]:
        raise NotImplementedError

    def draw(self, folds: Folds) -> Iterator[tuple[Array, Folds]]:
        """Blocks of folds within the training sets of `folds`, and the one that owns each."""
        units, groups = Units.of(folds), folds.data.groups
        for owner, train, test in self._divide(units, folds):
            test = units.valid[owner] & (train == 0) if test is None else test
            if groups is not None:
                units_of, real = groups[folds.train[owner]], folds.train[owner] >= 0
                train, test = (np.take_along_axis(a, units_of, 1) * real for a in (train, test))
            if not train.any(axis=1).all():
                raise ValueError("too few samples or groups: a training set would be empty")
            tested = test.any(axis=1)  # a bootstrap sample may hold every unit
            if tested.any():
                sides = expand_copies(train[tested]), expand_copies(test[tested])
                repeats = train.dtype != bool  # counts of copies, not a mask
                yield owner[tested], make_inner_folds(folds, owner[tested], *sides, repeats)

    def pairs(self, data: Data) -> Iterator[tuple[Array, Array]]:
        """The rows of each training and test set, as scikit-learn lists them."""
        for _, folds in self.draw(FullDataFolds(data)):
            for train, test in zip(folds.train, folds.test, strict=True):
                yield train[train >= 0], test[test >= 0]

    def _shuffle_units(self, units: Units, n_rounds: int) -> Iterator[tuple[Array, Array]]:
        """Blocks of owners, and each unit's rank when classes are shuffled and laid end to end."""
        n_sets, width = units.valid.shape
        seed = np.random.SeedSequence(self.random_state).generate_state(1, np.uint64)
        unit_indices = (units.valid.cumsum(axis=1) - 1).astype(np.uint64)
        strata = np.where(units.valid, units.strata, units.strata.max() + 1)
        for part in split_blocks(n_sets * n_rounds, width, _DRAWN_CELLS):
            owner, round_ = np.divmod(np.arange(part.start, part.stop), n_rounds)
            order = (strata[owner] + _draw_uniform(seed, round_, unit_indices[owner])).argsort(
                axis=1
            )
            ranks = np.empty_like(order)
            np.put_along_axis(ranks, order, np.arange(width), axis=1)
            yield owner, ranks


def _draw_uniform(seed: Array, rounds: Array, indices: Array) -> Array:
    """A number in [0, 1) for each (round, place), whatever else is drawn with it (SplitMix64)."""
    counter = (rounds.astype(np.uint64)[:, None] << np.uint64(32)) + indices
    bits = seed + counter * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits >> np.uint64(24)) * 2.0**-40


class Resubstitution(SplitStrategy):
    def __str__(self) -> str:
        return "resubstitution (optimistic: tested on the training samples)"

    def _divide(self, units: Units, folds: Folds) -> Iterator[Division]:
        yield np.arange(len(units.valid)), units.valid, units.valid


class LeaveOneOut(SplitStrategy):
    def __str__(self) -> str:
        return "leave-one-out"

    def _divide(self, units: Units, folds: Folds) -> Iterator[Division]:
        owners, left_out = np.nonzero(units.valid)
        width = units.valid.shape[1]
        for part in split_blocks(len(owners), width):
            owner = owners[part]
            yield owner, units.valid[owner] & (np.arange(width) != left_out[part, None]), None


class LeavePairOut(SplitStrategy):
    """Every pair of units that hold different classes, or about `most`, spread evenly."""

    uses_labels = True

    def __init__(self, random_state: int, max_pairs: int = MAX_PAIRS) -> None:
        self.random_state = random_state
        self.max_pairs = max_pairs

    def _pairs(self, strata: Array, valid: Array, mixed: Array) -> Array:
        rng, pure = np.random.default_rng(self.random_state), valid & ~mixed
        members = [np.flatnonzero(pure & (strata == k)) for k in np.unique(strata[pure])]
        sides = list(combinations([*members, np.flatnonzero(mixed)], 2))
        sides.append((np.flatnonzero(mixed)[::2], np.flatnonzero(mixed)[1::2]))
        total, pairs = max(sum(len(a) * len(b) for a, b in sides), 1), [np.empty((0, 2), np.intp)]
        for a, b in sides:
            if size := len(a) * len(b):
                turns = np.arange(min(size, -(-size * self.max_pairs // total)))
                partners = turns + turns // math.lcm(len(a), len(b))  # moves on before any repeat
                a, b = rng.permutation(a)[turns % len(a)], rng.permutation(b)[partners % len(b)]
                pairs.append(np.stack([a, b], axis=1))
        return np.concatenate(pairs)

    def _divide(self, units: Units, folds: Folds) -> Iterator[Division]:
        for owner, (strata, valid, mixed) in enumerate(zip(*units, strict=True)):
            pairs = self._pairs(strata, valid, mixed)
            for block in split_blocks(len(pairs), len(valid)):
                train = np.tile(valid, (block.stop - block.start, 1))
                np.put_along_axis(train, pairs[block], False, axis=1)
                yield np.full(len(train), owner), train, None


class KFold(SplitStrategy):
    """Shuffled and stratified."""

    uses_labels = True

    def __init__(self, n_folds: int, n_repeats: int = 1, random_state: Any = None) -> None:
        self.n_folds = n_folds
        self.n_repeats = n_repeats
        self.random_state = random_state

    def __str__(self) -> str:
        repeats = f", repeated {self.n_repeats} times" if self.n_repeats > 1 else ""
        return f"{self.n_folds}-fold cross-validation{repeats}"

    def _divide(self, units: Units, folds: Folds) -> Iterator[Division]:
        for owners, ranks in self._shuffle_units(units, self.n_repeats):
            dealt = ranks % self.n_folds
            for part in split_blocks(len(owners) * self.n_folds, ranks.shape[1]):
                round_, fold = np.divmod(np.arange(part.start, part.stop), self.n_folds)
                owner = owners[round_]
                yield owner, units.valid[owner] & (dealt[round_] != fold[:, None]), None


class _Splitter(SplitStrategy):
    """A plan that scikit-learn can use as a splitter too."""

    n_splits: int

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the row positions of each training and test set."""
        data = Data.unlabelled(Table(np.empty((np.shape(X)[0], 0))))
        if y is not None and not has_fractions(np.asarray(y)):
            classes, labels = encode_labels(np.asarray(y), "y")
            data = replace(data, target=Classes(classes), labels=labels[None])
        if groups is not None:
            data = replace(data, groups=encode_labels(np.asarray(groups), "groups")[1])
        return self.pairs(data)


class MonteCarlo(_Splitter):
    """Random stratified splits, 2:1 by default. With `groups`, whole groups are drawn.

    Parameters
    ----------
    n_splits : int
    test_size : float
        The share of each class that is held out.
    random_state : int, optional

    Examples
    --------
    >>> train, test = next(MonteCarlo(200).split(np.zeros((9, 1)), [0] * 6 + [1] * 3))
    >>> len(train), len(test)
    (6, 3)
    """

    uses_labels = True

    def __init__(
        self, n_splits: int = 200, test_size: float = 1 / 3, random_state: int | None = None
    ) -> None:
        self.n_splits = n_splits
        self.test_size = test_size
        self.random_state = random_state

    def _divide(self, units: Units, folds: Folds) -> Iterator[Division]:
        check_number("n_splits", self.n_splits, 1, whole=True)
        check_number("test_size", self.test_size, 0, 1)
        sizes = count_classes(units.strata, units.valid, units.strata.max() + 1)
        tested = np.minimum(np.floor(sizes * self.test_size + 0.5), np.maximum(sizes - 1, 0))
        if not tested.any(axis=1).all():
            raise ValueError(f"test_size={self.test_size:g} leaves no sample to test")
        first_kept = np.take_along_axis(sizes.cumsum(axis=1) - sizes + tested, units.strata, axis=1)
        for owner, ranks in self._shuffle_units(units, self.n_splits):
            yield owner, units.valid[owner] & (ranks >= first_kept[owner]), None


class Bootstrap(_Splitter):
    """Train on n samples, or groups, drawn with replacement, and test on those not drawn.

    With it, `evaluate` also gives the .632 and .632+ estimates, in `Result.bootstrap`.

    Parameters
    ----------
    n_splits : int
    random_state : int, optional

    Examples
    --------
    >>> train, test = next(Bootstrap(100, random_state=0).split(np.zeros((20, 1))))
    >>> len(train), set(train) & set(test)
    (20, set())
    """

    def __init__(self, n_splits: int = 200, random_state: int | None = None) -> None:
        self.n_splits = n_splits
        self.random_state = random_state

    def _divide(self, units: Units, folds: Folds) -> Iterator[Division]:
        check_number("n_splits", self.n_splits, 1, whole=True)
        seed = np.random.SeedSequence(self.random_state).generate_state(1, np.uint64)
        members, width = expand_copies(units.valid), units.valid.shape[1]
        member_indices = np.arange(members.shape[1], dtype=np.uint64)
        for part in split_blocks(len(members) * self.n_splits, width, _DRAWN_CELLS):
            owner, round_ = np.divmod(np.arange(part.start, part.stop), self.n_splits)
            real = members[owner] >= 0
            picks = _draw_uniform(seed, round_, member_indices) * real.sum(axis=1, keepdims=True)
            drawn = np.take_along_axis(members[owner], picks.astype(np.intp), axis=1)
            yield owner, count_classes(drawn, real, width).astype(np.intp), None
