"""Short signed sums of each training sample's genes, by which a model knows that sample again.

Each sum mixes at least 8 genes, or all of fewer, so no value can be recovered from a sketch.
"""

from typing import Any

import numpy as np

from .arrays import Array, compute_reciprocal, is_sparse, split_blocks, take_indices
from .metrics import Metric
from .scales import space_evenly
from .specimens import CERTAIN_RATIO, can_rows_agree_by_chance, limit_ratio

_GENES_PER_SUM, _MIN_GENES, _MAX_SUMS = 8, 3, 64
_MAX_ROWS = 20_000
_ROUNDING = 1e-20  # of a squared distance


def choose_sketch_genes(variances: Array, is_gene: Array) -> Array:
    genes = np.flatnonzero(is_gene & (variances > 0))
    sum_count = min(len(genes) // _GENES_PER_SUM, _MAX_SUMS)
    if sum_count < 2:
        return genes if len(genes) >= _MIN_GENES else genes[:0]
    size = sum_count * _GENES_PER_SUM
    return genes[np.arange(size) * len(genes) // size]


def sketch_rows(X: Any, genes: Array, means: Array, variances: Array, present: Any = None) -> Array:
    """Return (row, sum). A missing value, or a gene outside `present`, counts as its mean."""
    # The signs come from a fixed formula, since a random generator's stream may change.
    signs = 1 - 2 * (np.arange(len(genes)) ** 2 * 40_503 // 1024 % 2)
    measured = np.ones(len(genes)) if present is None else 1.0 * present[genes]
    weights = signs * compute_reciprocal(np.sqrt(variances[genes])) * measured
    measured = measured if measured.any() else np.ones(len(genes))
    sketches = np.empty((X.shape[0], max(len(genes) // _GENES_PER_SUM, 1)))
    for rows in split_blocks(X.shape[0], len(genes)):
        values = take_indices(X[rows], genes, 1)
        scores = (values.toarray() if is_sparse(X) else values) - means[genes]
        if not np.isfinite(scores.sum()):
            scores[~np.isfinite(scores)] = 0
        scores -= np.einsum("ij,j->i", scores, measured / measured.sum())[:, None]  # its level
        scores *= weights
        sketches[rows] = scores.reshape(len(scores), -1, sketches.shape[1]).sum(axis=1)
    return sketches


def sketch_training_rows(
    X: Any, rows: Array, genes: Array, means: Array, variances: Array
) -> Array:
    """The sketches are sorted, so that their order links none to a label or to a sheet's row."""
    if not len(genes) or len(rows) > _MAX_ROWS:
        return np.empty((0, 0))
    if not is_sparse(X) and can_rows_agree_by_chance(X[space_evenly(len(X), 1000)], len(rows)):
        return np.empty((0, 0))
    sketches = sketch_rows(X, genes, means, variances)[rows]
    return sketches[sketches[:, 0].argsort()]


def mark_matches(sketches: Array, training: Array) -> Array:
    """Mark the sketches that are much nearer to a training sample than other specimens are."""
    training = np.unique(training, axis=0)
    if len(training) < 3:
        return np.zeros(len(sketches), bool)

    def find_nearest(queries: Array, count: int) -> tuple[Array, Array]:
        pairs = Metric("euclidean").pairs(queries[None], training[None], None, False)
        distances, indices = pairs.nearest(count)
        return distances[0, :, -1] ** 2, indices[0, :, -1]

    distances, nearest = find_nearest(sketches, 1)
    nearest_distances = find_nearest(training, 2)[0]
    # A sample that is alone in its class is far from all the others, as is any new one of it.
    nearest_distances = np.minimum(nearest_distances, np.median(nearest_distances))[nearest]
    ratio = limit_ratio(CERTAIN_RATIO, len(training) * len(sketches), training.shape[1])
    return distances <= np.maximum(
        ratio * nearest_distances, _ROUNDING * np.square(sketches).sum(axis=1)
    )
