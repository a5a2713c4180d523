"""Labellings under the null hypothesis."""

from collections.abc import Iterator

import numpy as np

from .._core.arrays import Array, split_blocks


def generate_permutations(
    labels: Array,
    groups: Array | None,
    count: int,
    seed: int,
    size: int,
    batch: Array | None = None,
) -> Iterator[Array]:
    """`count` rows, `size` at a time, that say whose label each sample takes.

    The rows do not depend on `size`. No label leaves its batch. Groups of one class swap labels as
    wholes, with those in the same batches. A group of several classes is shuffled within itself.
    """
    rng, n = np.random.default_rng([seed, 1]), len(labels)
    batch = np.zeros(n, np.intp) if batch is None else batch
    if groups is None:
        for block in split_blocks(count, 1, size):
            yield _shuffle_within_strata(batch, rng.random((block.stop - block.start, n)))
        return
    first = np.unique(groups, return_index=True)[1]
    mixed = np.bincount(groups, labels != labels[first][groups]) > 0
    pure, cells = np.flatnonzero(~mixed), np.unique(groups * n + batch, return_inverse=True)[1]
    kinds = _encode_batch_sets(groups, batch)[pure]
    for block in split_blocks(count, 1, size):
        keys = rng.random((block.stop - block.start, n + len(pure)))
        donors = np.zeros((len(keys), len(first)), np.intp)
        donors[:, pure] = first[pure][_shuffle_within_strata(kinds, keys[:, n:])]
        yield np.where(mixed[groups], _shuffle_within_strata(cells, keys[:, :n]), donors[:, groups])


def _shuffle_within_strata(strata: Array, keys: Array) -> Array:
    if not strata.any():
        return keys.argsort(axis=1)
    orders = np.empty(keys.shape, np.intp)
    orders[:, strata.argsort(kind="stable")] = (strata + keys / 2).argsort(axis=1)
    return orders


def _encode_batch_sets(groups: Array, batch: Array) -> Array:
    """For each group, a number that is equal for groups in the same batches."""
    sets: list[set[int]] = [set() for _ in range(groups.max() + 1)]
    for group, batches in zip(groups.tolist(), batch.tolist(), strict=True):
        sets[group].add(batches)
    numbers: dict[frozenset[int], int] = {}
    return np.array([numbers.setdefault(frozenset(batches), len(numbers)) for batches in sets])
