"""Cutting folds into the batches that a step's traits allow."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._base.step import Step, Traits
from .._core.arrays import Array, split_blocks
from .._core.data import Table
from .._core.folds import Folds

Batch = tuple[Array, Folds]  # with the positions of its folds
Batches = Iterator[Batch]


def iterate_batches(folds: Folds, traits: list[Traits]) -> Batches:
    """Batches that suit every one of some variants of a step."""
    if not any(variant.uses_labels for variant in traits) and _differ_only_in_labels(folds):
        yield np.arange(len(folds)), folds
        return
    cut = _split_by_versions
    if folds.genes is not None and folds.data.table.is_sparse:
        cut = _split_sparse_folds
    elif not all(variant.takes_masks for variant in traits) and folds.present is not None:
        cut = _split_by_gene_count
    for which, part in cut(folds):
        for block in split_blocks(len(part), max(variant.memory(part) for variant in traits)):
            yield which[block], part.take(block)


def transform_once(step: Step, folds: Folds) -> Folds:
    """`step.transform_folds(folds)`, by one fit if that serves all the folds."""
    if step.traits.uses_labels or not _differ_only_in_labels(folds):
        return step.transform_folds(folds)
    one = step.transform_folds(folds.alone()).alone()
    labels = np.zeros((len(folds), one.data.n_samples), one.data.labels.dtype)
    for old, new in ((folds.train[0], one.train[0]), (folds.test[0], one.test[0])):
        labels[:, new[new >= 0]] = folds.labels[:, old[old >= 0]]
    train, test = (np.repeat(rows, len(folds), axis=0) for rows in (one.train, one.test))
    return Folds(replace(one.data, labels=labels), np.arange(len(folds)), train, test)


def _differ_only_in_labels(folds: Folds) -> bool:
    if len(folds.data.labels) == 1 or not folds.reads_table:
        return False
    return all((rows == rows[0]).all() for rows in (folds.test, folds.train))


def _split_by_versions(folds: Folds) -> Batches:
    """Parts that each have few enough versions of the data."""
    data = folds.data
    if len(data.labels) <= data.most_versions:
        yield np.arange(len(folds)), folds
        return
    for block in split_blocks(len(data.labels), 1, data.most_versions):
        which = np.flatnonzero((folds.version >= block.start) & (folds.version < block.stop))
        if which.size:
            part = folds.take(which)
            yield which, replace(part, data=data.take(block), version=part.version - block.start)


def _split_by_gene_count(folds: Folds) -> Batches:
    counts = np.sum(np.asarray(folds.present), axis=1)
    for count in np.unique(counts):
        which = np.flatnonzero(counts == count)
        part = folds.take(which)
        yield which, part if part.present is None else part.without_dropped()


def _split_sparse_folds(folds: Folds) -> Batches:
    """Kernels cannot gather each fold's genes from a sparse matrix."""
    table, genes = folds.data.table, np.asarray(folds.genes)
    union = np.unique(genes)  # one pass over the data serves all the folds
    narrow = Table(table.matrix[:, union], table.read, table.origins_of(union))
    folds = replace(folds, data=replace(folds.data, table=narrow), genes=union.searchsorted(genes))
    for which in np.arange(len(folds))[:, None]:
        yield which, folds.take(which).alone()
