"""Within-class scatter matrices, held as matrices or as the residuals that generate them."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import _kernels
from .._kernels.threads import cut, piece_count, thread_map
from .arrays import (
    Array,
    MemoizeMixin,
    allocate_array,
    as_float,
    compute_reciprocal,
    is_native_float,
)
from .cells import FoldMatrixView
from .data import Data, Table
from .folds import Folds
from .moments import CANCELLED, Moments
from .pairs import Pairs, Side, multiply_layers

ROWS_PER_GENE = 4  # with fewer degrees of freedom LDA shrinks, for which it needs the rows
NARROW = 256  # up to this many genes, threads share out rows instead of pairs of genes
_PART_CELLS = 400_000  # of narrow data. It is fixed, so that results ignore the number of threads
_HELD_CELLS = 4_000_000  # of converted rows, or of the parts' matrices


def compute_total_scatter(X: Array) -> Array:
    """About the mean of all the rows of a narrow matrix that the kernels can read, in one pass."""
    n, p = X.shape
    if X.size <= _PART_CELLS:
        _kernels.scatter.of_rows(X, None, None, None, total := np.empty((p, p)), None)
        return total
    parts = cut(n, 2 * math.ceil(X.size / _PART_CELLS / 2))  # an even number, to share out
    offsets = np.empty((len(parts), p))

    def of_part(i: int, out: Array) -> None:
        _kernels.scatter.of_rows(
            X[parts[i].start : parts[i].stop], None, None, None, out, offsets[i]
        )

    within, between = np.zeros((p, p)), np.empty((p, p))
    _add_parts(of_part, [within] * len(parts), X.size)
    anchors = X[:: len(parts[0])].astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        means, sizes = (
            anchors - anchors[0] + offsets,
            np.array([len(part_rows) for part_rows in parts], float),
        )
        _kernels.scatter.of_rows(means, None, sizes, None, between, None)
        return within + between


def accumulate_scatter(
    X: Array,
    labels: Array,
    weights: Array,
    means: Array,
    pooled: bool = False,
    genes: Array | None = None,
) -> Array:
    """Each class's scatter about its mean, or their sum alone. Rows are centred while packed."""
    n_classes, p = means.shape
    out = allocate_array((1 if pooled else n_classes, p, p), np.float64)
    out.fill(0)
    weighted, means = (weights != 1).any(), np.ascontiguousarray(means)
    in_place = is_native_float(X) and genes is None
    if p <= NARROW:
        height = _PART_CELLS // p
    else:
        height = len(X) if in_place else max(_HELD_CELLS // p, NARROW)
    members = (np.flatnonzero((labels == k) & (weights > 0)) for k in range(n_classes))
    parts = [
        (k, r[i : i + height]) for k, r in enumerate(members) for i in range(0, len(r), height)
    ]
    parts.sort(key=lambda part: part[1][0])  # classes that interleave then share cached memory

    def of_part(i: int, total: Array) -> None:
        (k, rows), values, index = parts[i], X, None
        if not in_place:
            values = as_float(X[rows] if genes is None else X[np.ix_(rows, genes)])
        elif rows[-1] - rows[0] + 1 == len(rows):
            values = X[rows[0] : rows[-1] + 1]
        else:
            index = rows
        row_weights = weights[rows] if weighted else None
        if p <= NARROW:
            _kernels.scatter.of_rows(values, index, row_weights, means[k], total, None)
        else:
            side, row_weights = (
                Side(values.T[None], means[k, None]),
                None if row_weights is None else row_weights[None],
            )
            Pairs(side, side, weights=row_weights, genes=index).run("added", total)

    totals = [out[0 if pooled else k] for k, _ in parts]
    if p <= NARROW:
        _add_parts(of_part, totals, len(X) * p)
    else:
        for i, total in enumerate(totals):
            of_part(i, total)
    return out


def _add_parts(fill: Callable[[int, Array], None], totals: list[Array], cells: int) -> None:
    """Add to each of `totals`, in order, the matrix that `fill` writes for its position."""
    if not totals:
        return
    p = len(totals[0])
    wave = _HELD_CELLS // p**2 if piece_count(cells * (1 + p / 20)) > 1 else 1
    room = np.empty((min(wave, len(totals)), p, p))
    for start in range(0, len(totals), wave):
        some = list(range(start, min(start + wave, len(totals))))
        thread_map(lambda i: fill(i, room[i % wave]), some)
        with np.errstate(invalid="ignore", over="ignore"):
            for i in some:
                totals[i] += room[i % wave]


def merge_matrices(a: Moments, a_matrices: Array, b: Moments, b_matrices: Array) -> Array:
    """The class scatter matrices of two sets of rows together."""
    gap = a.means - b.means
    harmonic = a.counts * b.counts * compute_reciprocal(a.counts + b.counts)
    return a_matrices + b_matrices + harmonic[..., None, None] * _compute_outer_products(gap)


class Rows(NamedTuple):
    """Training rows less their class means, by (fold, row)."""

    residuals: Array
    labels: Array
    weights: Array

    @classmethod
    def of(cls, cells: FoldMatrixView, labels: Array, weights: Array, means: Array) -> Rows:
        return cls(cells.less(labels, means), labels, weights)

    def values(self, means: Array) -> Array:
        return self.residuals + means[np.arange(len(means))[:, None], self.labels]


class Scatter(MemoizeMixin):
    """All that a full-covariance rule needs from its training rows, as a matrix for each class."""

    def __init__(self, moments: Moments, class_matrices: Array) -> None:
        self.moments, self.class_matrices = moments, class_matrices

    @staticmethod
    def of(folds: Folds, keep_rows: bool) -> Scatter:
        """Whichever form is the smaller."""
        moments, data = folds.moments, folds.data
        if keep_rows or not folds.reads_table or not _is_tall(moments, folds.n_train):
            return RowScatter.of_folds(folds)
        if folds.is_whole:
            return Scatter(
                moments, _compute_row_scatter(data, 0, data.weights, moments.means[0])[None]
            )
        return folds.remember("matrices", lambda: Scatter(moments, _downdate_scatter(folds)))

    @property
    def rows(self) -> Rows:
        raise ValueError("automatic shrinkage needs the earlier rows; start again with fit")

    @property
    def is_wide(self) -> bool:
        """Whether genes outnumber rows, so that no genes-by-genes matrix may be formed."""
        return False

    def class_covariances(self) -> Array:
        """Zero for a class without degrees of freedom."""
        return self.class_matrices * compute_reciprocal(self.moments.freedom)[..., None, None]

    @cached_property
    def pooling_shares(self) -> Array:
        """By (fold, class): the factor on each class's scatter in the pooled covariance."""
        freedom = self.moments.freedom
        return (freedom > 0) * compute_reciprocal(freedom.sum(axis=1, keepdims=True))

    def compute_row_shares(self, class_shares: Array) -> Array:
        """Spread (fold, class) factors over the weighted rows."""
        return self.rows.weights * np.take_along_axis(class_shares, self.rows.labels, axis=1)

    @cached_property
    def pooled_covariance(self) -> Array:
        if "class_matrices" in vars(self):
            return np.einsum("fk,fkij->fij", self.pooling_shares, self.class_matrices)
        genes = self.rows.residuals.transpose(0, 2, 1)
        return multiply_layers(genes, genes, self.compute_row_shares(self.pooling_shares))

    def narrow(self, genes: Array) -> Scatter:
        """The same for a subset of genes."""
        return Scatter(self.moments.narrow(genes), self.class_matrices[..., genes[:, None], genes])

    def merge(self, other: Scatter, keep_rows: bool) -> Scatter:
        moments = self.moments.merge(other.moments)
        if keep_rows or (isinstance(self, RowScatter) and isinstance(other, RowScatter)):
            labels = np.concatenate([self.rows.labels, other.rows.labels], axis=1)
            if keep_rows or not _is_tall(moments, labels.shape[1]):
                values = [part.rows.values(part.moments.means) for part in (self, other)]
                weights = np.concatenate([self.rows.weights, other.rows.weights], axis=1)
                rows = Rows.of(FoldMatrixView(np.hstack(values)[0]), labels, weights, moments.means)
                return RowScatter(moments, rows)
        parts = (self.moments, self.class_matrices, other.moments, other.class_matrices)
        return Scatter(moments, merge_matrices(*parts))


class RowScatter(Scatter):
    """The same, as the residuals that generate those matrices."""

    def __init__(self, moments: Moments, rows: Rows) -> None:
        self.moments, self._rows = moments, rows

    @classmethod
    def of_folds(cls, folds: Folds) -> RowScatter:
        return folds.remember("rows", lambda: cls(folds.moments, get_training_residuals(folds)))

    @property
    def rows(self) -> Rows:
        return self._rows

    @property
    def is_wide(self) -> bool:
        return self.rows.residuals.shape[2] > self.rows.residuals.shape[1]

    @cached_property
    def class_matrices(self) -> Array:  # type: ignore[override]
        genes, (_, labels, weights) = self.rows.residuals.transpose(0, 2, 1), self.rows
        classes = range(self.moments.counts.shape[1])
        return np.stack(
            [multiply_layers(genes, genes, weights * (labels == k)) for k in classes], axis=1
        )

    def narrow(self, genes: Array) -> RowScatter:
        rows = self.rows._replace(residuals=self.rows.residuals[..., genes])
        return RowScatter(self.moments.narrow(genes), rows)


def get_training_residuals(folds: Folds) -> Rows:
    return Rows.of(folds.training, folds.train_labels, folds.train_weights, folds.moments.means)


def project_to_row_span(folds: Folds) -> Folds | None:
    """The same folds with every row in an orthonormal basis of all the rows.

    One Gram matrix then serves every fold of a rule that does not change under rotation. Returns
    None where an outlier or distant classes would cost that matrix too many digits.
    """
    table = folds.data.table

    def coordinates() -> Array:
        centred = (table.floats - table.floats.mean(axis=0, dtype=np.float64))[None]
        values, vectors = np.linalg.eigh(multiply_layers(centred, centred)[0])
        return vectors * np.sqrt(np.maximum(values, 0))

    if folds.is_whole or not folds.reads_table or folds.n_genes <= table.shape[0]:
        return None
    rotated = table.remember("span", coordinates)
    within = folds.moments.scatter.sum(axis=2)[folds.moments.freedom > 0]
    if within.min(initial=np.inf) < 1e-5 * np.square(rotated).sum():
        return None
    return folds.on(replace(folds.data, table=Table(rotated)))


def _is_tall(moments: Moments, n_rows: int) -> bool:
    _, n_classes, p = moments.anchor.shape
    return n_rows >= n_classes * p and moments.freedom.sum(axis=1).min() >= ROWS_PER_GENE * p


def _compute_outer_products(vectors: Array) -> Array:
    return vectors[..., :, None] * vectors[..., None, :]


def _compute_row_scatter(data: Data, version: int, weights: Array, means: Array) -> Array:
    return accumulate_scatter(data.table.matrix, data.labels[version], weights, means)


def _downdate_scatter(folds: Folds) -> Array:
    """Each fold's matrices as the whole data's, less a rank-one term for each row left out."""
    data, moments, every = folds.data, folds.moments, folds.data.moments
    versions, which = np.unique(folds.version, return_inverse=True)
    whole = np.stack(
        [_compute_row_scatter(data, i, data.weights, every.means[i]) for i in versions]
    )
    removed = data.weights - folds.row_weights
    changed = removed != 0
    rows = np.argsort(~changed, axis=1, kind="stable")[:, : max(changed.sum(axis=1).max(), 1)]
    labels, means = folds.labels_of(rows), every.means[folds.version]
    weights = np.take_along_axis(removed, rows, axis=1)
    gone = Rows.of(
        FoldMatrixView(data.table.floats, np.ascontiguousarray(rows)), labels, weights, means
    )
    matrices = whole[which] - RowScatter(moments, gone).class_matrices
    matrices -= moments.counts[..., None, None] * _compute_outer_products(moments.means - means)
    # As for single genes, recompute where most digits cancel. A mean far above the spread is
    # rounded too coarsely for the last term.
    scatter = every.scatter[folds.version]
    lost = (moments.scatter < CANCELLED * scatter) | ((scatter > 0) & (scatter < 1e-8 * means**2))
    for f in np.flatnonzero(lost.any(axis=(1, 2))):
        matrices[f] = _compute_row_scatter(
            data, folds.version[f], folds.row_weights[f], moments.means[f]
        )
    return matrices
