"""The trimmed mean of M-values (Robinson and Oshlack, 2010), with edgeR's settings."""

from typing import NamedTuple

import numpy as np

from .. import _kernels
from .._core.arrays import Array, split_blocks
from .._kernels.threads import thread_map

_RATIO_TRIM, _LEVEL_TRIM = 0.3, 0.05  # from each end
_CACHED_CELLS = 50_000


def choose_reference(counts: Array) -> Array:
    """The row whose upper quartile, as a share of its library, is nearest to the mean of those."""
    counted = counts.compress(counts.any(axis=0), axis=1)
    quartiles = _compute_upper_quartiles(counted) / counted.sum(axis=1)
    if np.median(quartiles) == 0:
        return counts[np.sqrt(counted).sum(axis=1).argmax()]
    distances = np.abs(quartiles - quartiles.mean())
    return counts[(distances <= distances.min() * (1 + 1e-9)).argmax()]


def _compute_upper_quartiles(rows: Array) -> Array:
    """As `np.quantile` gives, which selects two places at once and so cannot use vectors."""
    below, share = divmod(0.75 * (rows.shape[1] - 1), 1)
    parted = np.partition(rows, int(below), axis=1)
    low = parted[:, int(below)]
    return low + share * (parted[:, int(below) + 1 :].min(axis=1) - low) if share else low


def compute_tmm_factors(counts: Array, sizes: Array, reference: Array) -> Array:
    """Each row's factor against the reference counts. `sizes` are the library sizes."""
    genes = np.flatnonzero(reference)
    parts = thread_map(
        lambda rows: _compute_block_factors(
            counts[rows].take(genes, axis=1), sizes[rows], reference[genes]
        ),
        split_blocks(len(counts), len(genes), _CACHED_CELLS),
    )
    return np.concatenate(parts)


class _Genes(NamedTuple):
    """By (sample, gene). A gene that a sample has no count of has ratio and level -inf."""

    counts: Array
    ratios: Array
    levels: Array
    sizes: Array  # by sample
    reference_variances: Array  # by gene


def _compute_block_factors(counts: Array, sizes: Array, reference: Array) -> Array:
    counts, expected = counts.astype(np.float64, copy=False), reference / reference.sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = counts / sizes[:, None]
        ratios, levels = np.log2(shares / expected), np.log2(shares) + np.log2(expected)
    genes = _Genes(counts, ratios, levels, np.array(sizes, float), (1 - expected) / reference)
    means = np.empty(len(counts))
    _kernels.tmm.trimmed_means(genes, _RATIO_TRIM, _LEVEL_TRIM, means)
    return 2**means
