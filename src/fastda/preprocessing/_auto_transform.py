"""What `AutoPreprocess` learns from one training set, and how that is applied."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array, compute_reciprocal
from .._core.cells import materialize_values
from .._core.scales import (
    SampleSummary,
    Scale,
    choose_placeholder,
    choose_scale,
    find_missing,
    is_plainly_logged,
    space_evenly,
    summarize_samples,
)
from .._core.values import Formula, Values

_PRIOR_COUNT = 2  # edgeR's
_MIN_DETECTIONS = 3  # the mean and variance of fewer values would give those values away
_MIN_NORMALIZED_GENES = 100  # of intensities; in a smaller panel most genes may be markers
_MAX_REFERENCE_GENES, _MIN_REFERENCE_GENES = 1000, 20
_REFERENCE_RATE = 0.95  # of the training samples, in which a reference gene is detected
_FAILED_SHARE = 0.05  # of the genes that a sample is expected to have
_CENSORED_SHIFT = 3  # standard deviations below a gene's mean, for a value that was not detected
_SAMPLED_ROWS = 31


class Parameters(NamedTuple):
    """Arrays are by gene, unless they are about the reference genes."""

    scale: int
    zero_is_missing: bool
    is_exempt: Array  # passed on as given
    is_kept: Array  # the others become 0
    detection_rates: Array
    offset: float = 0
    typical_upper: float = 0  # the 99th percentile of a training sample
    is_whole: bool = False
    reference_genes: Array = np.empty(0, np.intp)
    reference_levels: Array = np.empty(0)
    uses_median: bool = False  # of the ratios to the reference levels; otherwise a ratio of sums
    fill_values: Array = np.empty(0)  # on the output's scale
    missing_rates: Array = np.empty(0)
    is_censored: Array = np.empty(0, bool)  # its missing values were below detection
    floor: float = -np.inf  # the detection limit that the training samples have in common
    placeholder: float = np.nan


class Samples:
    """A (sample, gene) matrix, and what follows from it whichever rows are trained on."""

    def __init__(
        self,
        X: Array,
        is_exempt: Array,
        is_present: Array | None = None,
        placeholder: float | None = None,
    ) -> None:
        self.X, self.is_exempt, self.is_present = X, is_exempt, is_present
        self.placeholder = np.nan if placeholder is None else placeholder
        rows = space_evenly(len(X), _SAMPLED_ROWS // 2)
        is_training = placeholder is None
        if is_training and self.coded_missing is None and is_plainly_logged(self.genes[rows]):
            self.needs_no_change = True
        elif is_training:
            self.placeholder = choose_placeholder(self.sampled_summary)
            if not np.isnan(self.placeholder):
                del self.coded_missing, self.sampled_summary
        self._cleaned: dict[tuple[bool, bool], tuple[Array, Array | None]] = {}

    @cached_property
    def genes(self) -> Array:
        return self.X[:, ~self.is_exempt] if self.is_exempt.any() else self.X

    @cached_property
    def coded_missing(self) -> Array | None:
        """NaN, -inf, codes such as -999, and the genes that are absent."""
        missing = find_missing(self.genes) if self.genes.size else None
        if not np.isnan(self.placeholder):
            missing = (self.genes == self.placeholder) | (False if missing is None else missing)
        if self.is_exempt.any():
            by_gene, missing = missing, np.isnan(self.X)
            if by_gene is not None:
                missing[:, ~self.is_exempt] = by_gene
        if self.is_present is not None:
            missing = np.broadcast_to(~self.is_present, self.X.shape) | (
                False if missing is None else missing
            )
        return missing if missing is not None and missing.any() else None

    def summarize(self, rows: slice) -> SampleSummary:
        X = self.genes[rows]
        if self.coded_missing is not None:
            X = np.where(self.coded_missing[rows][:, ~self.is_exempt], np.nan, X)
        return summarize_samples(X if X.size else np.zeros((len(X), 1)))

    @cached_property
    def summary(self) -> SampleSummary:
        return self.summarize(slice(None))

    @cached_property
    def sampled_summary(self) -> SampleSummary:
        return self.summarize(space_evenly(len(self.X), _SAMPLED_ROWS))

    @cached_property
    def needs_no_change(self) -> bool:
        """Whether nothing is missing, and evenly spaced rows are all on a log scale."""
        if self.coded_missing is not None:
            return False
        summary = self.sampled_summary
        return not summary.scale.any() and not summary.zero_is_missing.any()

    def clean(self, scale: int, zero_is_missing: bool) -> tuple[Array, Array | None]:
        """Return X with 0 for missing values and for negative intensities, and the missing mask."""
        key = scale == Scale.LOG, zero_is_missing
        if key not in self._cleaned:
            X, missing = self.X, self.coded_missing
            if zero_is_missing and (zeros := (X == 0) & ~self.is_exempt).any():
                missing = zeros if missing is None else missing | zeros
            if missing is not None:
                X = np.where(missing, 0, X)
            if scale != Scale.LOG and X.min() < 0:
                X = X.clip(0)
            self._cleaned[key] = X, missing
        return self._cleaned[key]

    def mark_detected(self, scale: int, zero_is_missing: bool) -> Array:
        X, missing = self.clean(scale, zero_is_missing)
        if scale != Scale.LOG:
            return X > 0
        return np.ones(X.shape, bool) if missing is None else ~missing


class Transformed(NamedTuple):
    values: Values
    sizes: Array | None = None  # by sample, if they were normalised
    failed: Array | None = None  # by sample
    imputed: Array | None = None  # by (sample, gene)


def _sum_rows(weights: Array, X: Array) -> Array:
    return np.einsum("i,ij->j", weights, X)


def _find_weighted_quantile(values: Array, weights: Array, share: float) -> float:
    order = np.argsort(values)
    return float(values[order][np.searchsorted(weights[order].cumsum(), share * weights.sum())])


def learn_scale(samples: Samples, weights: Array, scale: Scale | None) -> Parameters:
    """Learn all but the normalisation and the fill values."""
    summary, total = samples.summary, weights.sum()
    scale = choose_scale(summary, weights) if scale is None else scale
    zero_is_missing = scale != Scale.COUNTS and 2 * (weights @ summary.zero_is_missing) > total
    detections = _sum_rows(weights, samples.mark_detected(scale, bool(zero_is_missing)))
    is_exempt = samples.is_exempt
    if scale == Scale.COUNTS and samples.X.min() < 0:  # such a column is a covariate
        missing = False if samples.coded_missing is None else samples.coded_missing
        is_exempt = is_exempt | (_sum_rows(weights, (samples.X < 0) & ~np.asarray(missing)) > 0)
    is_kept = is_exempt | (detections >= min(_MIN_DETECTIONS, total / 2))
    rates = detections / total * ~is_exempt
    parameters = Parameters(int(scale), bool(zero_is_missing), is_exempt, is_kept, rates)
    parameters = parameters._replace(placeholder=samples.placeholder)
    if scale == Scale.LOG:
        return parameters
    # To two digits, so that neither is a sample's own value.
    noise, upper = (
        float(f"{_find_weighted_quantile(values, weights, 0.5):.2g}")
        for values in (summary.noise, summary.upper)
    )
    return parameters._replace(
        offset=_PRIOR_COUNT if scale == Scale.COUNTS else noise if noise > 0 else 1,
        typical_upper=upper,
        is_whole=bool(2 * (weights @ summary.is_whole) > total),
    )


def mark_failed(samples: Samples, parameters: Parameters) -> Array:
    """Mark the samples that lack nearly all the genes that training samples have."""
    rates = parameters.detection_rates
    expected = rates.sum() if samples.is_present is None else rates[samples.is_present].sum()
    detected = samples.mark_detected(parameters.scale, parameters.zero_is_missing)
    if parameters.is_exempt.any():
        detected = detected[:, ~parameters.is_exempt]
    counts = np.count_nonzero(detected, axis=1)
    if parameters.scale == Scale.LOG:
        return counts < _FAILED_SHARE * expected
    return mark_few_detected(counts, expected)


def mark_few_detected(counts: Array, expected: float | None = None) -> Array:
    """From each sample's number of nonzero values. In a small panel all can truly be zero."""
    expected = counts.mean() if expected is None else expected
    return counts < (_FAILED_SHARE * expected if expected >= _MIN_REFERENCE_GENES else 0)


def learn_normalization(samples: Samples, weights: Array, parameters: Parameters) -> Parameters:
    """Choose reference genes for a median of ratios (Anders and Huber, 2010), or library sizes."""
    genes = np.flatnonzero(parameters.is_kept & ~parameters.is_exempt)
    is_small_panel = parameters.scale == Scale.INTENSITIES and len(genes) < _MIN_NORMALIZED_GENES
    if parameters.scale == Scale.LOG or is_small_panel or len(genes) < 2:
        return parameters
    X, missing = samples.clean(parameters.scale, parameters.zero_is_missing)
    rates = parameters.detection_rates[genes]
    # Missing values are skipped, but the zeros of a rare gene would pull the median down.
    common = genes[rates >= (_REFERENCE_RATE if missing is None else 0.5) * rates.max() - 1e-9]
    if len(common) < _MIN_REFERENCE_GENES:
        levels = _sum_rows(weights, X)[genes] / weights.sum()
        return parameters._replace(reference_genes=genes, reference_levels=levels)
    common = common[space_evenly(len(common), _MAX_REFERENCE_GENES)]
    values = X.take(common, axis=1).astype(np.float64, copy=False)
    logs = np.log(values, out=np.zeros_like(values), where=values > 0)
    levels = np.exp(_sum_rows(weights, logs) * compute_reciprocal(_sum_rows(weights, values > 0)))
    return parameters._replace(reference_genes=common, reference_levels=levels, uses_median=True)


def _estimate_sizes(X: Array, missing: Array | None, parameters: Parameters) -> Array:
    genes, levels = parameters.reference_genes, parameters.reference_levels
    if not len(genes):
        return np.ones(len(X))
    values = X.take(genes, axis=1)
    observed = None if missing is None else ~missing.take(genes, axis=1)
    expected = np.full(len(X), levels.sum())
    if observed is not None:
        expected = np.einsum("ij,j->i", observed, levels)
    library_sizes = values.sum(axis=1, dtype=np.float64) * compute_reciprocal(expected)
    if not parameters.uses_median:
        return library_sizes
    ratios = values * compute_reciprocal(levels)
    counts = np.full(len(X), len(genes))
    if observed is not None:
        ratios[~observed], counts = np.nan, observed.sum(axis=1)
    ratios.sort(axis=1)
    middle = np.take_along_axis(ratios, (counts[:, None] - [0, 1]).clip(0) // 2, axis=1).mean(
        axis=1
    )
    return np.where(middle > 0, middle, library_sizes)  # a shallow library is mostly zeros


def rescale_samples(samples: Samples, parameters: Parameters, failed: Array) -> Transformed:
    """Put the values on the output's scale. Those under `imputed` are still to be filled."""
    X, imputed = samples.clean(parameters.scale, parameters.zero_is_missing)
    kept = None if parameters.is_kept.all() else 1.0 * parameters.is_kept[None]
    values, sizes = Values(X[None], kept=kept), None
    if parameters.scale != Scale.LOG:
        sizes = _estimate_sizes(X, imputed, parameters)
        failed = failed | (sizes == 0)
        offset = np.full((1, 1), float(parameters.offset))
        values = Values(X[None], Formula.LOGARITHM, compute_reciprocal(sizes)[None], offset, kept)
        if (is_exempt := parameters.is_exempt).any():
            matrix = materialize_values(values)
            matrix[:, is_exempt] = np.nan_to_num(samples.X[:, is_exempt], posinf=np.inf)
            values = Values(matrix[None])
    if failed.any():
        lost = failed[:, None] & ~parameters.is_exempt
        imputed = lost if imputed is None else imputed | lost
    return Transformed(values, sizes, failed, imputed)


def learn_fill_values(rescaled: Transformed, weights: Array, parameters: Parameters) -> Parameters:
    """A gene's mean; or a low value, if it is missing too often for chance: it was undetected."""
    matrix, gene_count = materialize_values(rescaled.values), len(parameters.is_kept)
    weights = weights if rescaled.failed is None else weights * ~rescaled.failed
    total = weights.sum() or 1
    if rescaled.imputed is None:
        means = _sum_rows(weights, matrix) / total
        rates = np.zeros(gene_count, np.float32)
        return parameters._replace(fill_values=means, missing_rates=rates, is_censored=rates > 0)
    observed = ~rescaled.imputed
    counts, absences = _sum_rows(weights, observed), _sum_rows(weights, rescaled.imputed)
    means = _sum_rows(weights, matrix * observed) * compute_reciprocal(counts)
    genes = ~parameters.is_exempt & parameters.is_kept
    rate = np.median(absences[genes]) / total if genes.any() else 0
    # The share is bounded below, since the median is 0 where few values are missing at random.
    rate = max(rate, absences[genes].sum() / total / max(genes.sum(), 1) / 2, 1 / total)
    is_censored = genes & (absences > total * rate + 2 * np.sqrt(total * rate * (1 - rate)))
    # Log ratios and z-scores have no detection limit, unless a gene is lost in whole classes.
    if parameters.scale == Scale.LOG and genes.any() and np.mean(means[genes] < 0) > 0.25:
        is_censored &= absences > 0.3 * total
    squares = np.square(matrix - means) * observed
    deviations = np.sqrt(_sum_rows(weights, squares) / np.maximum(counts - 1, 1))
    floor = -np.inf
    if len(parameters.reference_genes) and is_censored.any():
        # A sample with less material loses more values. Above a common floor, none is lost.
        limits = matrix[weights > 0].min(
            axis=1, initial=np.inf, where=(observed & genes)[weights > 0]
        )
        floor = np.ceil(10 * _find_weighted_quantile(limits, weights[weights > 0], 0.9)) / 10
        is_censored |= genes & (absences > 0) & (means - _CENSORED_SHIFT * deviations < floor)
    return parameters._replace(
        fill_values=(means - is_censored * _CENSORED_SHIFT * deviations) * parameters.is_kept,
        missing_rates=(absences / total).astype(np.float32),
        is_censored=is_censored,
        floor=float(floor),
    )


def impute_values(rescaled: Transformed, parameters: Parameters) -> Values:
    if rescaled.imputed is None and parameters.floor == -np.inf:
        return rescaled.values
    matrix = materialize_values(rescaled.values)
    if rescaled.imputed is not None:
        matrix = np.where(rescaled.imputed, parameters.fill_values.astype(matrix.dtype), matrix)
    if parameters.floor > -np.inf:
        is_gene = parameters.is_kept & ~parameters.is_exempt
        matrix = np.where(is_gene, matrix.clip(parameters.floor), matrix)
    return Values(matrix[None])


def impute_as_given(X: Array, rescaled: Transformed, parameters: Parameters) -> Values:
    """Fill the missing values of X on its own scale."""
    if rescaled.imputed is None:
        return Values(X[None])
    fill_values = parameters.fill_values
    if rescaled.sizes is not None:
        sizes = np.where(np.asarray(rescaled.failed), 1, rescaled.sizes)[:, None]
        levels = (np.exp2(fill_values * ~parameters.is_exempt) - parameters.offset).clip(0)
        fill_values = np.where(parameters.is_exempt, fill_values, sizes * levels)
    return Values(np.where(rescaled.imputed, fill_values.astype(X.dtype), X)[None])
