"""Class counts, means and per-gene scatter: all that a diagonal rule or a gene ranking needs."""

import math
from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .._kernels.threads import cut, piece_count, run_ranges, thread_count, thread_map
from .arrays import Array, MemoizeMixin, as_float, compute_reciprocal, is_native_float, is_sparse
from .values import Values

WIDEST_VECTOR = 8  # doubles, under AVX-512
ANCHOR, OFFSET, SCATTER, N_FIELDS = range(4)  # in the kernels' layout
CANCELLED = 1e-4  # a difference below this share of what it came from is computed again
BLOCK_ROWS = 12_800  # fixed, so that results do not depend on the number of threads
_MAX_CONVERTED_CELLS = 4_000_000  # cells of a block that must first be copied as floats
_MIN_BLOCK_ROWS = 32  # or merging the blocks would cost more than reading them
_MAX_UNMERGED_CELLS = 100_000  # (class, gene) cells of the blocks that wait to be merged

# Each part of a CSR matrix needs sums of its own, so parts are few, and fixed by the data.
_MAX_PARTS = 8
_STORED_PER_PART = 200_000  # values that repay a part,
_STORED_PER_CELL = 40  # and so many more for each (class, gene) of its sums


def pad_gene_count(genes: int) -> int:
    return -(-genes // WIDEST_VECTOR) * WIDEST_VECTOR


class Pooled(NamedTuple):
    """(fold, gene) arrays. `variance` is zero only for a gene that is constant in training."""

    centre: Array
    between: Array
    variance: Array


class TrainingSets(NamedTuple):
    """A batch of folds as the kernels read it."""

    values: Values
    labels: Array  # (version, sample)
    weights: Array  # by sample
    whole: Array | None  # a `stack` by version to remove rows from; None sums the training rows
    version: Array  # by fold
    rows: Array  # (fold, position), padded with -1


class _Sums(NamedTuple):
    """Of the stored values of each (class, gene), in the order of `Sums` in sparse.pyx."""

    number: Array
    weight: Array
    anchor: Array
    first: Array
    second: Array


class Moments(MemoizeMixin):
    """`counts` by (fold, class); the rest by (fold, class, gene).

    A mean is `anchor + offset`, kept apart where it is known to more digits than one float holds.
    """

    def __init__(
        self, counts: Array, anchor: Array, scatter: Array, offset: Array | None = None
    ) -> None:
        self.counts, self.anchor, self.scatter, self.offset = counts, anchor, scatter, offset

    @classmethod
    def from_stack(cls, counts: Array, stack: Array, genes: int) -> Moments:
        moments = cls(
            counts,
            stack[:, :, ANCHOR, :genes],
            stack[:, :, SCATTER, :genes],
            stack[:, :, OFFSET, :genes],
        )
        moments.__dict__["stack"] = stack
        return moments

    @cached_property
    def stack(self) -> Array:
        """The kernels' layout: (fold, class, field, padded gene)."""
        genes = self.anchor.shape[2]
        stack = np.zeros((*self.counts.shape, N_FIELDS, pad_gene_count(genes)))
        stack[:, :, ANCHOR, :genes], stack[:, :, SCATTER, :genes] = self.anchor, self.scatter
        if self.offset is not None:
            stack[:, :, OFFSET, :genes] = self.offset
        return stack

    @cached_property
    def means(self) -> Array:
        return self.anchor if self.offset is None else self.anchor + self.offset

    @cached_property
    def freedom(self) -> Array:
        """Degrees of freedom by class. A class whose weights total 1 or less has none."""
        return np.maximum(self.counts - 1, 0)

    @cached_property
    def pooled(self) -> Pooled:
        pooled = Pooled(*np.empty((3, len(self.counts), self.anchor.shape[2])))
        run_ranges(
            _kernels.moments.pool,
            *(self.counts, self.means, self.scatter, *pooled),
            size=len(self.counts),
            work=4 * self.anchor.size,
        )
        return pooled

    @cached_property
    def class_variances(self) -> Array:
        """Zero where a class has no spread or no degrees of freedom."""
        return self.scatter * compute_reciprocal(self.freedom)[..., None]

    @cached_property
    def has_spread(self) -> Array:
        """Which genes vary inside some class."""
        return np.matmul(self.freedom[:, None], self.scatter)[:, 0] > 0

    def total_variance(self) -> Array:
        freedom = self.counts.sum(axis=1, keepdims=True) - 1
        return (self.scatter.sum(axis=1) + self.pooled.between) / np.where(freedom > 0, freedom, 1)

    def is_finite(self) -> bool:
        return bool(self.scatter.max() < np.inf)

    def select_fold(self, fold: int) -> Moments:
        return Moments.from_stack(
            self.counts[fold, None], self.stack[fold, None], self.anchor.shape[2]
        )

    def narrow(self, genes: Array) -> Moments:
        return Moments(self.counts, self.means.take(genes, 2), self.scatter.take(genes, 2))

    def without(self, part: Moments, counts: Array) -> Moments:
        """The moments of the other rows, which number `counts`. This can cancel badly."""
        return self.merge(Moments(counts - self.counts, part.anchor, -part.scatter, part.offset))

    def merge(self, other: Moments) -> Moments:
        """The moments of both sets of rows together (Chan, Golub and LeVeque)."""
        counts = self.counts + other.counts
        self_offset, others = (0.0 if m.offset is None else m.offset for m in (self, other))
        anchor = np.where(self.counts[..., None] > 0, self.anchor, other.anchor)
        share = np.divide(other.counts, counts, out=np.zeros_like(counts), where=counts > 0)
        with np.errstate(invalid="ignore", over="ignore"):
            difference = (other.anchor - anchor) + (others - self_offset)
            step = difference * share[..., None]
            scatter = self.scatter + other.scatter + difference * step * self.counts[..., None]
            return Moments(counts, anchor, scatter, self_offset + step)


def count_classes(labels: Array, weights: Array, n_classes: int) -> Array:
    """The total weight of each class along the last axis of `labels`."""
    rows = labels.reshape(math.prod(labels.shape[:-1]), labels.shape[-1])
    cells = rows if len(rows) == 1 else rows + n_classes * np.arange(len(rows))[:, None]
    if weights.size != labels.size:
        weights = np.broadcast_to(weights, labels.shape)
    counts = np.bincount(cells.ravel(), weights.ravel(), len(rows) * n_classes)
    return counts.reshape(*labels.shape[:-1], n_classes)


def compute_class_moments(X: Any, labels: Array, weights: Array, n_classes: int) -> Moments:
    """The moments of X under each row of `labels`, in one pass and without a copy of X."""
    if is_sparse(X):
        parts = [_compute_sparse_moments(X, row, weights, n_classes) for row in labels]
        return concatenate_moments(parts)
    n, p = X.shape

    def of_rows(start: int) -> Moments:
        rows = slice(start, start + height)
        block, codes = as_float(X[rows]), np.ascontiguousarray(labels[:, rows])
        return compute_layer_moments(Values(block[None]), codes, weights[rows], n_classes)

    height = BLOCK_ROWS
    if not is_native_float(X):
        height = min(max(_MAX_CONVERTED_CELLS // p, _MIN_BLOCK_ROWS), BLOCK_ROWS)
    if n <= height:
        return of_rows(0)
    starts = list(range(0, n, height))
    wave = max(thread_count(), _MAX_UNMERGED_CELLS // (len(labels) * n_classes * p))
    waves = (thread_map(of_rows, starts[i : i + wave]) for i in range(0, len(starts), wave))
    return reduce(Moments.merge, (part for parts in waves for part in parts))


def compute_layer_moments(values: Values, labels: Array, weights: Array, n_classes: int) -> Moments:
    """The moments of each layer under its row of `labels`."""
    p = values.base.shape[2]
    stack = np.zeros((len(labels), n_classes, N_FIELDS, pad_gene_count(p)))
    counts = np.empty(stack.shape[:2])
    run_ranges(
        _kernels.moments.accumulate,
        *(values, labels, weights, stack, counts),
        size=p,
        work=p * labels.size,
        align=WIDEST_VECTOR,
    )
    return Moments.from_stack(counts, stack, p)


def concatenate_moments(parts: list[Moments]) -> Moments:
    counts = np.concatenate([part.counts for part in parts])
    stack = np.concatenate([part.stack for part in parts])
    return Moments.from_stack(counts, stack, parts[0].anchor.shape[2])


def compute_sparse_fold_moments(
    X: Any,
    by_column: Callable[[], Any],
    labels: Array,
    weights: tuple[Array, Array],
    whole: Moments,
) -> Moments:
    """A fold's moments from the `whole` data's. `weights` are the whole data's, then the fold's."""
    (every, fold_weights), n_classes = weights, whole.counts.shape[1]
    if 2 * np.count_nonzero(fold_weights) < len(fold_weights) or (fold_weights > every).any():
        return compute_class_moments(X, labels, fold_weights, n_classes)
    held_out = compute_class_moments(X, labels, every - fold_weights, n_classes)
    moments = whole.without(held_out, count_classes(labels, fold_weights, n_classes))
    lost = np.flatnonzero((moments.scatter < CANCELLED * whole.scatter).any(axis=(0, 1)))
    if lost.size:
        again = compute_class_moments(by_column()[:, lost], labels, fold_weights, n_classes)
        moments.stack[..., lost] = again.stack[..., : lost.size]
    return Moments.from_stack(moments.counts, moments.stack, X.shape[1])


def _compute_sparse_moments(X: Any, labels: Array, weights: Array, n_classes: int) -> Moments:
    by_row, shape = X.format == "csr", (n_classes, X.shape[1], len(_Sums._fields))
    counts = count_classes(labels[None], weights, n_classes)
    sizes = count_classes(labels[None], weights > 0, n_classes)

    def of_range(part: range, sums: Array) -> Array:
        _kernels.sparse.accumulate(
            X.data, X.indices, X.indptr, by_row, labels, weights, sums, part.start, part.stop
        )
        return sums

    if by_row:
        per_part = _STORED_PER_CELL * n_classes * X.shape[1] + _STORED_PER_PART
        parts = cut(X.shape[0], min(_MAX_PARTS, 1 + X.nnz // per_part))
        tables = thread_map(lambda part: of_range(part, np.zeros(shape)), parts)
    else:
        tables = [np.zeros(shape)]
        thread_map(lambda part: of_range(part, tables[0]), cut(X.shape[1], piece_count(8 * X.nnz)))

    # Stored values differ in number from gene to gene, so each (class, gene) merges as a "class".
    def per_cell(sums: _Sums) -> Moments:
        with np.errstate(invalid="ignore", over="ignore"):
            offset = sums.first * compute_reciprocal(sums.weight)
            scatter = np.maximum(sums.second - sums.first * offset, 0)
        return Moments(sums.weight, sums.anchor[..., None], scatter[..., None], offset[..., None])

    each = [_Sums(*table.reshape(1, -1, shape[-1]).transpose(2, 0, 1)) for table in tables]
    stored = reduce(Moments.merge, map(per_cell, each))
    has_zeros = np.sum([sums.number for sums in each], axis=0).reshape(n_classes, -1) < sizes.T
    zeros = np.where(has_zeros, counts.T - stored.counts.reshape(has_zeros.shape), 0)
    nothing = np.zeros_like(stored.scatter)
    cells = stored.merge(Moments(np.maximum(zeros, 0).reshape(1, -1), nothing, nothing))
    anchor, scatter, offset = (
        np.reshape(values, (1, n_classes, -1))  # type: ignore[arg-type]
        for values in (cells.anchor, cells.scatter, cells.offset)
    )
    return Moments(counts, anchor, scatter, offset)
