"""What scale each sample's values are on, and which of them are missing. No label is read."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .._kernels.threads import thread_map
from .arrays import BLOCK_CELLS, Array, split_blocks

MISSING_CODES = (-99999, -9999, -999, -666, 999, 9999, 99999)
MIN_GENES = 10  # fewer give no evidence of a scale
MAX_LOGARITHM = 100
_MIN_COUNTED_GENES = 20  # fewer whole numbers are as likely to be clinical measurements
_MIN_TAIL_GENES = 100  # positive values that a ratio of upper quantiles needs
_SUMMARIZED_GENES = 512
_CACHED_CELLS = 60_000


class Scale(IntEnum):
    LOG = 0  # or any other scale that needs no transform: proportions, genotypes, z-scores
    INTENSITIES = 1
    COUNTS = 2


class SampleSummary(NamedTuple):
    """Arrays by sample, from evenly spaced genes."""

    scale: Array
    upper: Array  # the 99th percentile of the positive values
    noise: Array  # their 5th percentile, or the size of that of all values if it is negative
    is_whole: Array
    placeholder: Array  # a number that stands for missing values, or NaN
    zero_is_missing: Array  # the positive values start far above zero


def space_evenly(count: int, max_count: int) -> slice:
    return slice(None, None, -(-count // max_count) or 1)


def find_missing(X: Array) -> Array | None:
    """Return a mask of NaN, -inf and codes such as -999, or None if X has none."""
    along_memory, limit = X.T if X.flags.f_contiguous else X, min(map(abs, MISSING_CODES))

    def is_small(block: slice) -> bool:  # the second pass reads the cache
        return bool(-limit < along_memory[block].min() and along_memory[block].max() < limit)

    parts = split_blocks(len(along_memory), along_memory.shape[1], _CACHED_CELLS)
    if all(thread_map(is_small, parts) if X.size > BLOCK_CELLS else map(is_small, parts)):
        return None
    low, high, missing = X.min(axis=1), X.max(axis=1), None
    if not (low > -np.inf).all():
        missing = ~(-np.inf < X)
        low, high = X.min(1, initial=0, where=~missing), X.max(1, initial=0, where=~missing)
    for row in np.flatnonzero(np.isin(low, MISSING_CODES) | np.isin(high, MISSING_CODES)):
        if (codes := _find_codes(X[row])).any():
            missing = np.zeros(X.shape, bool) if missing is None else missing
            missing[row] |= codes
    return missing


def _find_codes(values: Array) -> Array:
    """A code is twice as far from zero as any other value on its side, and is no count."""
    is_code = np.isin(values, MISSING_CODES)
    others = values[~is_code & np.isfinite(values)]
    is_high = (values > 2 * others.max(initial=0)) & (others % 1).any()
    return is_code & (is_high | (values < 2 * others.min(initial=0)))


def is_plainly_logged(X: Array) -> bool:
    """Whether these few rows rule out a transform and a placeholder, far sooner than a summary.

    They are small fractions, with no long tail, no start far above zero and no wide gap.
    """
    ordered = np.sort(X[:, space_evenly(X.shape[1], _SUMMARIZED_GENES // 2)], axis=1)
    if ordered.shape[1] < MIN_GENES:
        return False
    low, quartile, high = ordered[:, [0, 3 * ordered.shape[1] // 4, -1]].T
    return bool(
        high.max() <= MAX_LOGARITHM
        and -MAX_LOGARITHM <= low.min() <= low.max() <= 10
        and ((low < 0) | (high <= 3 * quartile)).all()
        and 2 * np.count_nonzero(ordered[0] % 1) > ordered.shape[1]
        and (2 * np.diff(ordered).max(axis=1) <= high - low).all()
    )


def summarize_samples(X: Array) -> SampleSummary:
    """`X` has NaN for its missing values."""
    gene_count = X.shape[1]
    ordered = np.sort(X[:, space_evenly(gene_count, _SUMMARIZED_GENES)], axis=1)
    observed = ordered.shape[1] - np.count_nonzero(np.isnan(ordered), axis=1)
    positive, negative = (np.count_nonzero(mask, axis=1) for mask in (ordered > 0, ordered < 0))
    first_positive, rows = observed - positive, np.arange(len(X))

    def get_quantiles(start: Array | int, count: Array, shares: list[float]) -> Array:
        indices = start + np.rint(np.multiply.outer(shares, count - 1)).astype(np.intp)
        return ordered[rows, indices.clip(0, ordered.shape[1] - 1)].astype(np.float64)

    lowest, low, median = get_quantiles(0, observed, [0.01, 0.05, 0.5])
    smallest, noise, shoulder, upper = get_quantiles(first_positive, positive, [0, 0.05, 0.9, 0.99])
    # A covariate or two among the genes must not decide.
    largest, third = ordered[rows, (observed - [[1], [3]]).clip(0)]
    upper = np.minimum(upper, third)
    whole = np.count_nonzero((ordered == np.rint(ordered)) & (ordered > 0), axis=1)
    is_tied = ordered[rows, (first_positive + 1).clip(max=ordered.shape[1] - 1)] == smallest
    # Estimated counts are whole for many genes. Intensities with a floor are tied far above 1.
    is_counted = (3 * whole > positive) & (low >= 0) & ~(is_tied & (smallest >= 10))
    is_counted &= gene_count >= _MIN_COUNTED_GENES
    # Unlogged values have a long tail on the right alone. Percentages crowd their upper limit.
    is_large = (upper > MAX_LOGARITHM) & (is_counted | (upper > 2 * median) & (shoulder > 40))
    is_shallow = (whole == positive) & (low == 0) & (median == 0) & (largest > 2)
    is_shallow &= gene_count >= _MIN_TAIL_GENES
    is_small_count = is_counted & (upper > np.maximum(10, 2 * median)) & (upper > 1.25 * shoulder)
    has_long_tail = (low >= 0) & (positive >= _MIN_TAIL_GENES) & (upper > 3 * shoulder)
    is_linear = (is_large | is_small_count | is_shallow | has_long_tail) & (upper > -3 * lowest)
    is_linear &= gene_count >= MIN_GENES
    zero_is_missing = (smallest > np.where(is_linear, 100, 10)) & (negative == 0) & ~is_tied
    zero_is_missing &= gene_count >= MIN_GENES
    # An extreme value that repeats, further from the others than they span, is a placeholder.
    low_ties, high_ties = (
        np.count_nonzero(ordered == end[:, None], axis=1) for end in (ordered[:, 0], largest)
    )
    above, below = (
        get_quantiles(low_ties, observed, [0])[0],
        get_quantiles(observed - 1 - high_ties, observed, [0])[0],
    )
    is_low = (above - ordered[:, 0] > largest - above) & (low_ties > 1) & (2 * low_ties < observed)
    is_high = (
        (largest - below > below - ordered[:, 0]) & (high_ties > 1) & (2 * high_ties < observed)
    )
    placeholder = np.where(
        is_low, ordered[:, 0], np.where(is_high & (below < MAX_LOGARITHM), largest, np.nan)
    )
    is_continuous = (2 * whole < positive + negative) & (observed >= 2 * MIN_GENES)
    return SampleSummary(
        placeholder=np.where(is_continuous, placeholder, np.nan),
        scale=is_linear * np.where(is_counted & ~zero_is_missing, Scale.COUNTS, Scale.INTENSITIES),
        upper=upper,
        noise=np.fmax(noise, -low),
        is_whole=whole == positive,
        zero_is_missing=zero_is_missing,
    )


def choose_placeholder(summary: SampleSummary) -> float:
    """Return the placeholder that a third of the samples share, or NaN."""
    values = summary.placeholder[~np.isnan(summary.placeholder)]
    if 3 * len(values) < len(summary.placeholder) or len(values) < 2:
        return np.nan
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()]) if counts.max() >= 0.9 * len(values) else np.nan


def choose_scale(summary: SampleSummary, weights: Array) -> Scale:
    """By the weighted majority of the samples."""
    votes = np.bincount(summary.scale, weights, len(Scale))
    if 2 * votes[Scale.LOG] >= votes.sum():
        return Scale.LOG
    return Scale.COUNTS if votes[Scale.COUNTS] > votes[Scale.INTENSITIES] else Scale.INTENSITIES
