"""Training rows for a method that runs inner folds of its own."""

from typing import NamedTuple

import numpy as np

from .. import _kernels
from .._kernels.threads import run_ranges
from .arrays import BLOCK_CELLS, Array, Unfittable, compute_reciprocal
from .folds import Folds
from .moments import WIDEST_VECTOR, count_classes, pad_gene_count
from .ranking import select_top

N_PARTS = 5  # of a training set, each held out in turn
_HASHED_GENE_COUNT = 64  # that tell rows apart
_KEY_DECIMALS = 8  # of a row's fingerprint, so that rounding cannot order rows that tie
_MIN_KEY_STEP = 1e-9  # below the last of those decimals
_MAX_FLOAT64_CELLS = 8 * BLOCK_CELLS  # cells of a fold. Beyond that, float32 values stay float32


class Centred(NamedTuple):
    """Each fold's training rows less their mean. Padding has no weight."""

    columns: Array  # (fold, gene, row), with zeros to fill whole vectors
    weights: Array  # (fold, row)
    indicators: Array  # (fold, class, row)
    centre: Array  # (fold, gene)
    variances: Array

    @classmethod
    def of(cls, folds: Folds, positions: Array | None = None) -> Centred:
        """`positions` picks from each training set; -1 is padding."""
        rows, labels = folds.training_rows, folds.train_labels
        weights = np.broadcast_to(folds.train_weights, rows.shape)
        if positions is not None:
            rows, labels, weights = (
                np.take_along_axis(a, positions, 1) for a in (rows, labels, weights)
            )
            weights = weights * (positions >= 0)
        centre, data = folds.moments.pooled.centre, folds.data
        columns = gather_by_gene(folds, rows, centre)
        indicators = 1.0 * (labels[:, None] == np.arange(len(data.classes))[:, None])
        return cls(columns, weights, indicators, centre, get_total_variances(folds))

    @property
    def values(self) -> Array:
        """By (fold, row, gene)."""
        return self.columns[..., : self.weights.shape[1]].transpose(0, 2, 1)

    def compute_inner_weights(self, part_size: int) -> Array:
        """By (fold, split, row), in the layout of `assign_inner_folds`. The last split has all."""
        part = np.arange(self.weights.shape[1]) // part_size
        return self.weights[:, None] * (part != np.arange(N_PARTS + 1)[:, None])


def gather_by_gene(folds: Folds, rows: Array, centre: Array) -> Array:
    """These rows less `centre`, by (fold, gene, row), with zeros to fill whole vectors."""
    data, n = folds.data, rows.shape[1]
    large = n * folds.n_genes > _MAX_FLOAT64_CELLS
    dtype = data.values.base.dtype if large else np.float64
    columns = np.empty((len(rows), folds.n_genes, pad_gene_count(n)), dtype)
    run_ranges(
        _kernels.columns.centre,
        *(data.values, None if data.per_fold_values is None else folds.version, rows, folds.genes),
        *(centre, columns),
        size=folds.n_genes,
        work=5 * columns.size,
        align=WIDEST_VECTOR,
    )
    return columns


def combine_rows(
    columns: Array, mixtures: Array, genes: Array | None = None, squared: bool = False
) -> Array:
    """By (fold, mixture, gene), from the weights of the rows by (fold, mixture, row).

    With `squared`, those are by (fold, mixture, term, row), and the terms' squares are summed.
    """
    turned = (mixtures if squared else mixtures[:, :, None]).transpose(0, 2, 3, 1)
    filled = np.zeros((*turned.shape[:3], pad_gene_count(turned.shape[3])))
    filled[..., : turned.shape[3]] = turned
    out = np.empty((*mixtures.shape[:2], (columns if genes is None else genes).shape[1]))
    run_ranges(
        _kernels.columns.combine,
        *(columns, genes, filled, squared, out),
        size=out.shape[2],
        work=out.shape[2] * filled.size / 8,
        align=WIDEST_VECTOR,
    )
    return out


def get_total_variances(folds: Folds) -> Array:
    return folds.remember("variances", folds.moments.total_variance)


def assign_inner_folds(folds: Folds, seed: int) -> Array:
    """Stratified parts of each training set, as (fold, part, slot) positions padded with -1.

    Groups stay whole, and so do copies of a row. Rows are taken in an order that their values give,
    so neither their own order nor writing a weight out as copies changes the parts.
    """
    weights = np.broadcast_to(folds.train_weights, folds.train.shape)
    keys = np.where(weights > 0, _hash_rows(folds), np.finfo(float).max)
    order, indices = np.lexsort((folds.train_labels, keys)), np.arange(folds.n_train)
    fold = np.arange(len(folds))[:, None]
    keys, labels, weights = keys[fold, order], folds.train_labels[fold, order], weights[fold, order]
    if folds.data.groups is None:
        leader = _find_first_copies(keys, labels, weights)
    else:
        groups = folds.data.groups[folds.train[fold, order]]
        first = np.full((len(folds), groups.max() + 1), folds.n_train)
        np.minimum.at(first, (fold, groups), indices)
        leader = first[fold, groups]
    leads = (leader == indices) & (weights > 0)
    lots = np.random.default_rng(seed).random(folds.n_train)[leads.cumsum(axis=1) - 1]
    turns = np.where(leads, labels + lots, np.inf).argsort(axis=1).argsort(axis=1)
    parts = (turns[fold, leader] % N_PARTS)[:, None] == np.arange(N_PARTS)[:, None]
    parts &= weights[:, None] > 0
    slots = parts.cumsum(axis=2)
    positions = np.full((len(folds), N_PARTS, slots.max()), -1)
    owner, part, row = np.nonzero(parts)
    positions[owner, part, slots[parts] - 1] = order[owner, row]
    return positions


def find_learnable_classes(rows: Centred, part_size: int) -> Array:
    """By (fold, class): whether inner folds can learn a class that they hold out."""
    members = (rows.indicators * rows.weights[:, None])[..., : N_PARTS * part_size]
    by_part = members.reshape(*members.shape[:2], N_PARTS, -1).sum(axis=3)
    learnable = np.count_nonzero(by_part, axis=2) > 1
    if not (found := learnable.any(axis=1)).all():
        raise Unfittable(
            "too few samples to tune this model: a training set has no class with two different "
            "samples, from two groups if there are any. DLDA needs no tuning",
            ~found,
        )
    return learnable


def _hash_rows(folds: Folds) -> Array:
    """A number for each training row, equal for copies, whatever the order of the genes."""
    variances = get_total_variances(folds)
    genes = select_top(variances, min(_HASHED_GENE_COUNT, folds.n_genes))
    centre, variances = (
        np.take_along_axis(a, genes, 1)[:, None] for a in (folds.moments.pooled.centre, variances)
    )
    cells = folds.training._replace(rows=folds.training_rows).narrow(genes)
    z = (cells.gather() - centre) * compute_reciprocal(np.sqrt(variances))
    # The irrational term keeps rows with simple values from agreeing by chance.
    return (z * (z + np.e)).sum(axis=2).round(_KEY_DECIMALS)


def _find_first_copies(keys: Array, labels: Array, weights: Array) -> Array:
    """For rows in the order of their keys: where the first of the same values stands."""
    indices = np.arange(keys.shape[1])
    is_new = np.diff(keys, prepend=keys[:, :1] - 1) > _MIN_KEY_STEP
    leader = np.maximum.accumulate(indices * is_new, axis=1)
    # On a few discrete features rows agree by chance: very many of them, or across classes.
    crowded = count_classes(leader, weights, len(indices)).max(axis=1) * N_PARTS > weights.sum(
        axis=1
    )
    mixed = ((labels != np.take_along_axis(labels, leader, 1)) & (weights > 0)).any(axis=1)
    return np.where((crowded | mixed)[:, None], indices, leader)
