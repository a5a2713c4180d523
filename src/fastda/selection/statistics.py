"""Gene statistics by (fold, gene). Higher is better, and a constant gene scores `CONSTANT`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import digamma, polygamma

from .. import _kernels
from .._base.inputs import as_outcome
from .._core.arrays import Array, compute_reciprocal, split_blocks
from .._core.data import Data
from .._core.folds import Folds
from .._core.moments import Moments
from .._core.pairs import Pairs, Side
from .._core.ranking import CONSTANT, MOMENT_STATISTICS, compute_positive_median, score_moments
from .._core.scatter import Scatter
from .._core.whitening import PooledCorrelation
from .._kernels.threads import thread_map


def compute_moderated_statistic(moments: Moments) -> Array:
    """limma's moderated t (Smyth, 2004); beyond two classes, its moderated F."""
    _, between, variances = moments.pooled
    varies, variances = variances > 0, variances * moments.has_spread
    # limma keeps variances off zero by this share of their median.
    median = compute_positive_median(np.where(varies, variances.clip(1e-300), 0))
    median = np.where(median > 1e-300, median, compute_positive_median(variances))
    floored = np.maximum(variances, 1e-5 * median[:, None]) * varies
    spread = floored > 0
    freedom = np.maximum(moments.freedom.sum(axis=1, keepdims=True), 1e-9)
    # The prior is a scaled inverse chi-square, matched to the moments of the log-variances.
    genes = spread.sum(axis=1, keepdims=True)
    logs = np.log(floored + ~spread)
    mean = logs.sum(axis=1, keepdims=True) / np.maximum(genes, 1)
    scatter = (np.square(logs - mean) * spread).sum(axis=1, keepdims=True)
    excess = scatter / np.maximum(genes - 1, 1) - polygamma(1, freedom / 2)
    half = _invert_trigamma(np.maximum(excess, 1e-12))
    log_prior = mean - _compute_log_bias(freedom / 2) + _compute_log_bias(half)
    average = floored.sum(axis=1, keepdims=True) / np.maximum(genes, 1)
    prior = np.where(excess > 0, np.exp(np.minimum(log_prior, 700)), average)
    share = np.where(genes > 1, 2 * half / (2 * half + freedom), 0)
    contrasts = np.maximum((moments.counts > 0).sum(axis=1, keepdims=True) - 1, 1)
    F = between / contrasts * compute_reciprocal(share * prior + (1 - share) * variances)
    scores = np.where(contrasts == 1, np.sqrt(F), F)
    return np.where(varies, np.where(F > 0, scores, np.where(between > 0, np.inf, 0)), CONSTANT)


def _compute_log_bias(half_freedom: Array) -> Array:
    return digamma(half_freedom) - np.log(half_freedom)


def _invert_trigamma(x: Array) -> Array:
    """Newton's method on the reciprocal of the trigamma function, which is nearly linear."""
    y = 0.5 + 1 / x
    for _ in range(50):
        value = polygamma(1, y)
        step = value * (1 - value / x) / polygamma(2, y)
        y += step
        if (np.abs(step) < 1e-13 * y).all():
            break
    return y


def compute_kruskal_wallis(folds: Folds) -> Array:
    """The Kruskal-Wallis H, corrected for ties: for two classes, the squared rank-sum z."""
    folds.data.check_finite()
    X, labels = folds.data.table.floats, folds.labels
    out, weights, counts = np.empty((len(folds), X.shape[1])), folds.row_weights, folds.counts

    def score(genes: slice) -> None:
        values = np.ascontiguousarray(X[:, genes].T, dtype=np.float64)
        order = values.argsort(axis=1)
        _kernels.ranks.kruskal_wallis(values, order, labels, weights, counts, out[:, genes])

    thread_map(score, split_blocks(X.shape[1], len(X), 100_000))
    return out if folds.genes is None else np.take_along_axis(out, folds.genes, axis=1)


def compute_cat_scores(folds: Folds) -> Array:
    """Correlation-adjusted t-scores (Zuber and Strimmer, 2009), summed over classes as in sda."""
    moments = folds.moments
    correlation = PooledCorrelation(Scatter.of(folds, keep_rows=True))
    whitening, _ = correlation.whitening(correlation.intensity("auto"), symmetric=True)
    adjusted = whitening.apply(moments.means - moments.pooled.centre[:, None])
    scores = np.einsum("fk,fkp,fkp->fp", moments.counts, adjusted, adjusted)
    return np.where(moments.pooled.variance > 0, scores, CONSTANT)


def compute_correlations(folds: Folds) -> Array:
    """The absolute Pearson correlation with a continuous outcome."""
    data, weights, outcome = folds.data, folds.row_weights, folds.labels
    if not data.is_continuous:
        class_values = np.array([0.0, 1.0]) if len(data.classes) == 2 else as_outcome(data.classes)
        outcome = class_values[outcome]
    X = data.table.floats
    moments = folds.with_data(replace(Data.unlabelled(data.table), weights=data.weights)).moments
    # Taking off one training value first leaves a constant outcome at exactly zero.
    outcome = outcome - np.take_along_axis(outcome, weights.argmax(axis=1)[:, None], axis=1)
    outcome -= (weights * outcome).sum(axis=1, keepdims=True) / moments.counts
    products = _multiply_contrasts(X, weights * outcome, moments)
    products *= compute_reciprocal(np.sqrt((weights * outcome**2).sum(axis=1, keepdims=True)))
    scores = np.abs(products, out=products) * compute_reciprocal(np.sqrt(moments.scatter[:, 0]))
    scores[moments.scatter[:, 0] == 0] = CONSTANT
    return scores if folds.genes is None else np.take_along_axis(scores, folds.genes, axis=1)


def _multiply_contrasts(X: Array, contrasts: Array, moments: Moments) -> Array:
    """contrasts @ X, for contrasts that sum to zero, at any offset of X."""
    centre, scatter = moments.means[:1, 0], moments.scatter[:, 0]
    far_from_zero = (centre**2 * len(X) > 1e6 * scatter) & (scatter > 0)
    if X.dtype == np.float64 and X.flags.forc and not far_from_zero.any():
        return contrasts @ X
    return Pairs(Side(contrasts[None]), Side(X.T[None], centre)).matrix()[0]


def _map_tables(statistic: Callable[[Folds], Array], folds: Folds) -> Array:
    """For a statistic that reads one table, on folds that may have values of their own."""
    data = folds.data
    if data.per_fold_values is None:
        return statistic(folds)
    scores = np.empty((len(folds), folds.n_genes))
    for version in np.unique(folds.version):
        which = np.flatnonzero(folds.version == version)
        part = folds.take(which)
        plain = part.with_data(data.on(data.written_out(version), version))
        scores[which] = statistic(replace(plain, genes=part.genes))
    return scores


FROM_MOMENTS: dict[str, Callable[[Moments], Array]] = {
    **{name: partial(score_moments, statistic=name) for name in MOMENT_STATISTICS},
    "moderated": compute_moderated_statistic,
}
FROM_ROWS: dict[str, Callable[[Folds], Array]] = {
    "wilcoxon": partial(_map_tables, compute_kruskal_wallis),
    "cat": compute_cat_scores,
    "correlation": partial(_map_tables, compute_correlations),
}
