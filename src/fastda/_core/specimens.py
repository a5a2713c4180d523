"""Which rows measure one specimen, judged from their values. Distances are squared."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from .._kernels.threads import thread_map
from .arrays import Array, as_float, compute_reciprocal, is_sparse, split_blocks, take_indices
from .near_copies import find_candidate_pairs
from .pairs import Pairs, Side, multiply_layers
from .scales import (
    MAX_LOGARITHM,
    MIN_GENES,
    Scale,
    choose_scale,
    find_missing,
    is_plainly_logged,
    space_evenly,
    summarize_samples,
)

MAX_SET_SIZE = 8
MAX_RATIO = 0.8  # of a set's largest inner distance to its least outer one
CERTAIN_RATIO = 0.5  # distinct specimens are seldom this close
_COPY_RATIO, _ROUNDED_COPY_RATIO = 0.04, 4e-4  # of the typical distance within a class
_FALSE_SET_RATE = 1e-3  # in noise, per data set
_NOISE_GAP = 3.3  # standard errors of a correlation
_MAX_WIDTH, _MIN_WIDTH, _MAX_CELLS = 384, 128, 100_000  # that are read
_MAX_WINSORIZED_GENES = 64
# Standard deviations, before and after a row's level is removed, so that spikes make no set.
_MAX_RAW_SCORE, _MAX_SCORE = 10, 2
_BLOCK_CELLS = 50_000
_COPY_GENES = 32  # suffice to find candidate copies
_MAX_EXHAUSTIVE_ROWS = 1000  # with more, some rows decide whether all pairs are compared
_MAX_ROWS = 20_000  # with more, only copies are looked for
_PROBED_ROWS, _ESTIMATION_ROWS = 64, 500
_ROUNDING = 1e-12


class Links(NamedTuple):
    """Pairs of rows that belong to one specimen."""

    pairs: Array = np.empty((2, 0), np.intp)
    is_certain: Array = np.empty(0, bool)

    @classmethod
    def join(cls, *parts: Links) -> Links:
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))


def label_components(pairs: Array, row_count: int) -> Array:
    """Number the connected components in order of their first row."""
    # SciPy's version takes ten times as long on the few pairs that most data have.
    roots = np.arange(row_count)
    while (ends := roots[pairs]).size and (ends[0] != ends[1]).any():
        np.minimum.at(roots, ends.max(axis=0), ends.min(axis=0))
        while ((parents := roots[roots]) != roots).any():
            roots = parents
    return ((roots == np.arange(row_count)).cumsum() - 1)[roots]


def limit_ratio(ratio: float, trial_count: float, dimension: int) -> float:
    """Lower `ratio` until noise seldom reaches it, which happens at the rate r^(dimension / 2)."""
    return min(ratio, (_FALSE_SET_RATE / trial_count) ** (2 / dimension))


def can_rows_agree_by_chance(X: Array, row_count: int) -> bool:
    """Whether the columns are so few and discrete, like genotypes, that distinct rows are equal."""
    if X.shape[1] > _MAX_WINSORIZED_GENES:
        return False
    # Copies would make any column look discrete, so they are counted once.
    X = X[np.unique(np.einsum("ij,j->i", X, np.sqrt(np.arange(2, X.shape[1] + 2))), True)[1]]
    ordered, index = np.sort(X, axis=0), np.arange(len(X))[:, None]
    is_new = np.vstack([np.ones((1, X.shape[1]), bool), ordered[1:] != ordered[:-1]])
    tied_pairs = (index - np.maximum.accumulate(index * is_new)).sum(axis=0)
    tie_rates = (2 * tied_pairs + 1) / (len(X) * (len(X) - 1) + 1)
    return bool(tie_rates.prod() * row_count**2 / 2 > _FALSE_SET_RATE)


class Residuals:
    """Some of the genes of X on a log scale, less their class means, and standardised."""

    def __init__(self, X: Any, labels: Array) -> None:
        self.labels, self.class_sizes = labels, np.bincount(labels)
        self.sampled: Array | slice = slice(None)
        if len(labels) > _ESTIMATION_ROWS:
            self.sampled = np.random.default_rng(0).choice(len(labels), _ESTIMATION_ROWS, False)
        self._read = _make_reader(X)
        self.sample = self._read(self.sampled, slice(None))
        values, labels = _winsorize_values(self.sample), labels[self.sampled]
        # A row on another scale would set every gene's mean and variance.
        squares = np.einsum("ij,ij->i", values, values)
        self.is_typical = ~(squares > 9 * (np.sort(squares)[len(squares) // 2] or np.inf))
        members = 1.0 * (labels == np.arange(len(self.class_sizes))[:, None]) * self.is_typical
        sums, counts = _multiply_matrices(members, values.T), members.sum(axis=1, keepdims=True)
        if has_missing := not np.isfinite(sums.sum()):
            observed = np.isfinite(values)
            sums, counts = (
                _multiply_matrices(members, a.T) for a in (_zero_missing(values), 1.0 * observed)
            )
        centre = sums.sum(axis=0) * compute_reciprocal(counts.sum(axis=0))
        self._means = np.where(counts > 0, sums * compute_reciprocal(counts), centre)
        deviations = values - self._means[labels]
        deviations = _zero_missing(deviations) if has_missing else deviations
        typical = deviations if self.is_typical.all() else deviations[self.is_typical]
        spreads = np.sqrt(np.einsum("ij,ij->j", typical, typical) / len(typical))
        varies = spreads > _ROUNDING * np.abs(self._means).max(axis=0)
        self._scales, self.genes = compute_reciprocal(spreads * varies), np.flatnonzero(varies)
        self._centre = centre
        self.sampled_values = self._scale(deviations, slice(None), _MAX_RAW_SCORE)

    def _scale(self, deviations: Array, genes: Array | slice, limit: float = np.inf) -> Array:
        scales = self._scales[genes]
        Z = np.multiply(deviations, scales, dtype=np.float64).astype(np.float32)
        Z.clip(-limit, limit, out=Z)
        if np.count_nonzero(scales) >= MIN_GENES:
            # A brighter scan, or a deeper run of one library, moves a row in this direction.
            level = (scales / np.sqrt(scales @ scales)).astype(np.float32)
            Z -= np.einsum("ij,j->i", Z, level)[:, None] * level
        return Z

    def standardize(self, rows: Array | slice, genes: Array | slice = slice(None)) -> Array:
        """Return these rows with their class means left in."""
        is_whole = isinstance(self.sampled, slice)
        values = self.sample[rows][:, genes] if is_whole else self._read(rows, genes)
        return self._scale(_zero_missing(values - self._centre[genes]), genes)

    @cached_property
    def directions(self) -> Array:
        """Every row's residuals at unit length, so that half a distance is 1 - correlation."""
        Z = self.sampled_values
        if not isinstance(self.sampled, slice):
            deviations = self._read(slice(None), slice(None)) - self._means[self.labels]
            Z = self._scale(_zero_missing(deviations), slice(None), _MAX_RAW_SCORE)
        Z = Z.clip(-_MAX_SCORE, _MAX_SCORE)
        return Z * compute_reciprocal(np.sqrt(np.einsum("ij,ij->i", Z, Z)))[:, None]


def _zero_missing(values: Array) -> Array:
    return values if np.isfinite(values.sum()) else np.where(np.isfinite(values), values, 0)


def _find_nearest(queries: Array, rows: Array, count: int) -> tuple[Array, Array]:
    pairs = Pairs(Side(queries[None]), Side(rows[None]), "square", single=True)
    distances, indices = pairs.nearest(count)
    return distances[0], indices[0]


def _multiply_matrices(A: Array, B: Array) -> Array:
    """A @ B.T without BLAS, whose threads would go on spinning while the folds run."""
    layer = A[None]
    return multiply_layers(layer, layer if B is A else B[None])[0]


def _make_reader(X: Any) -> Callable[[Array | slice, Array | slice], Array]:
    """Read rows of evenly spaced genes, on a log scale. Of a sparse X, sums of all the genes."""
    row_count, gene_count = X.shape
    width = min(max(_MAX_CELLS // row_count, _MIN_WIDTH), _MAX_WIDTH)
    if is_sparse(X):
        X, rng = X.tocsr(), np.random.default_rng(0)
        if X.data.min(initial=0) >= 0 and X.data.max(initial=0) > MAX_LOGARITHM:
            X = X.log1p()
        buckets = np.arange(gene_count), rng.permutation(gene_count) % width
        mixing = scipy.sparse.csr_array((rng.choice([-1.0, 1], gene_count), buckets))
        return lambda rows, genes: (X[rows] @ mixing[:, genes]).toarray()
    columns, offset, zero_is_missing = np.arange(gene_count), None, False
    some = X[space_evenly(row_count, 7), space_evenly(gene_count, width)].astype(np.float64)
    if not is_plainly_logged(some):
        summary = summarize_samples(_mark_missing(some, False))
        zero_is_missing = 2 * summary.zero_is_missing.sum() > len(some)
        if choose_scale(summary, np.ones(len(some))) != Scale.LOG:
            offset = max(np.nanmedian(summary.noise), _ROUNDING)
            # Low values are mostly measurement noise, which replicates do not share.
            spaced = space_evenly(gene_count, 4 * width)
            levels = np.nansum(X[space_evenly(row_count, _ESTIMATION_ROWS), spaced], 0, np.float64)
            columns = np.sort(columns[spaced][np.argsort(-levels, kind="stable")[:width]])
    columns = columns[space_evenly(len(columns), width)]

    def read(rows: Array | slice, genes: Array | slice) -> Array:
        values = (
            take_indices(X[rows], columns[genes], 1)
            if isinstance(rows, slice)
            else X[rows[:, None], columns[genes]]
        )
        values = _mark_missing(np.ascontiguousarray(values), zero_is_missing)
        return values if offset is None else np.log(values.clip(0) + offset)

    return read


def _winsorize_values(values: Array) -> Array:
    """Among few genes, one wild value would remove a dimension that the limits count on."""
    if values.shape[1] > _MAX_WINSORIZED_GENES:
        return values
    low, high = np.sort(values, axis=0)[[len(values) // 4, -1 - len(values) // 4]]
    margin = np.where(high > low, 3 * (high - low), np.inf)
    return values.clip(np.fmax(low - margin, -np.inf), np.fmin(high + margin, np.inf))


def _mark_missing(X: Array, zero_is_missing: bool) -> Array:
    X = as_float(X)
    missing = find_missing(X) if X.size else None
    if zero_is_missing:
        missing = (X == 0) if missing is None else missing | (X == 0)
    return X if missing is None else np.where(missing, np.nan, X)


@np.errstate(all="ignore")  # values that overflow are refused by the model
def link_rows(X: Any, labels: Array) -> Links:
    """Link the copies in X, and then the sets of replicates among its distinct rows."""
    residuals = Residuals(X, labels)
    if not len(residuals.genes) or can_rows_agree_by_chance(residuals.sample, len(labels)):
        return Links()
    copies, is_exact = _link_copies(residuals)
    if not is_exact.any():
        return Links.join(copies, _link_sets(residuals))
    # So that a repeated row and a row of weight 2 give the same sets.
    components = label_components(copies.pairs[:, is_exact], len(labels))
    distinct = np.unique(components, return_index=True)[1]
    others = link_rows(X[distinct], labels[distinct])
    exact = Links(copies.pairs[:, is_exact], is_exact[is_exact])
    return Links.join(exact, others._replace(pairs=distinct[others.pairs]))


def _link_copies(residuals: Residuals) -> tuple[Links, Array]:
    """Rows of any classes that are nearly equal, and which of those pairs are exactly so."""
    labels, genes = residuals.labels, residuals.genes
    row_count, genes = len(labels), genes[space_evenly(len(genes), _COPY_GENES)]
    Z = residuals.sampled_values[residuals.is_typical]
    sampled_labels = labels[residuals.sampled][residuals.is_typical]
    sizes = np.bincount(sampled_labels, minlength=len(residuals.class_sizes))
    scatter = np.bincount(sampled_labels, np.einsum("ij,ij->i", Z, Z), len(sizes))
    pooled = 2 * scatter.sum() / (sizes - 1).clip(0).sum()
    typical = np.where(sizes > 3, np.minimum(2 * scatter / (sizes - 1), pooled), pooled)[labels]
    max_ratio = limit_ratio(_COPY_RATIO, row_count**2, len(residuals.genes)) + _ROUNDING
    limits = 3 * max_ratio * typical * len(genes) / len(residuals.genes)
    if row_count <= _MAX_EXHAUSTIVE_ROWS:
        few = residuals.standardize(slice(None), genes)
        suspects = np.flatnonzero(_find_nearest(few, few, 2)[0][:, 1] <= limits)
        if not suspects.size:
            return Links(), np.empty(0, bool)
        pairs = suspects[np.array(np.triu_indices(len(suspects), 1))]
    else:
        parts = split_blocks(row_count, len(genes), _BLOCK_CELLS)
        few = np.vstack(thread_map(lambda rows: residuals.standardize(rows, genes), parts))
        pairs = find_candidate_pairs(few)
    pairs = pairs[:, np.square(few[pairs[0]] - few[pairs[1]]).sum(axis=1) <= limits[pairs[0]]]
    ratios = np.empty(pairs.size // 2)
    for block in split_blocks(len(ratios), Z.shape[1]):
        first, second = (residuals.standardize(rows) for rows in pairs[:, block])
        ratios[block] = np.square(first - second).sum(axis=1)
    ratios /= typical[pairs].min(axis=0)
    pairs, ratios = pairs[:, ratios <= max_ratio], ratios[ratios <= max_ratio]
    if not pairs.size:
        return Links(), np.empty(0, bool)
    # Very many rows that are chained together are a subtype, or lie on a curve.
    components = label_components(pairs, row_count)
    set_sizes = np.bincount(components)[components[pairs[0]]]
    kept = set_sizes <= MAX_SET_SIZE
    if len(residuals.genes) >= MIN_GENES:  # among fewer, even equal rows may be a common value
        kept |= (set_sizes <= row_count / 10) | (ratios <= _ROUNDED_COPY_RATIO)
    return Links(pairs[:, kept], kept[kept]), ratios[kept] <= _ROUNDING**2


def _link_sets(residuals: Residuals) -> Links:
    """Sets of 2 to 8 rows, and at most half of a class, that stand apart from the rest of it."""
    row_count = len(residuals.labels)
    max_ratio = limit_ratio(MAX_RATIO, row_count, len(residuals.genes))
    if row_count > _MAX_ROWS or len(residuals.genes) < MIN_GENES:
        return Links()
    if row_count > _MAX_EXHAUSTIVE_ROWS:
        probed = np.asarray(residuals.sampled)[:_PROBED_ROWS]
        _, distances = _find_neighbours(residuals, probed)
        if (distances[:, :-1] < max_ratio * distances[:, 1:]).any(axis=1).mean() < 0.25:
            return Links()
    neighbours, distances = _find_neighbours(residuals, np.arange(row_count))
    sizes = np.arange(2, distances.shape[1] + 1)
    has_gap = distances[:, :-1] < max_ratio * distances[:, 1:]
    has_gap &= 2 * sizes <= residuals.class_sizes[residuals.labels, None]
    # A set of k rows shows its gap in all k of them.
    has_gap &= np.count_nonzero(has_gap, axis=0) >= sizes
    if not has_gap.any():
        return Links()
    pairs, set_ratios = [Links().pairs], [np.empty(0)]
    for column in np.flatnonzero(has_gap.any(axis=0)):
        rows = np.flatnonzero(has_gap[:, column])
        members = np.sort(np.column_stack([rows, neighbours[rows, : column + 1]]))
        ratios = distances[members, column].max(axis=1) / distances[members, column + 1].min(axis=1)
        is_closed = neighbours[members, : column + 1][..., None] == members[:, None, None]
        is_set = (ratios < max_ratio) & is_closed.any(axis=3).all(axis=(1, 2))
        pairs.append(np.stack([rows, members[:, 0]])[:, is_set])
        set_ratios.append(ratios[is_set])
    links, ratios = np.hstack(pairs), np.concatenate(set_ratios)
    # Noise makes a few loose sets, and so do similar specimens. Many sets are the study's design.
    if 2 * len(np.unique(links)) > row_count:
        return Links(links, np.ones(len(ratios), bool))
    noise_gap = _NOISE_GAP / np.sqrt(len(residuals.genes))
    is_clear = ratios < max(1 - noise_gap, _COPY_RATIO)
    is_certain = ratios < np.clip(1 - 1.5 * noise_gap, _COPY_RATIO, CERTAIN_RATIO)
    return Links(links[:, is_clear], is_certain[is_clear])


def _find_neighbours(residuals: Residuals, rows: Array) -> tuple[Array, Array]:
    """Return each row's nearest in its class, and their distances; NaN beyond the class."""
    # Unit vectors are at most 2 apart, so this column puts the other classes behind them all.
    Z = np.column_stack([residuals.directions, 3 * residuals.labels.astype(np.float32)])
    distances, indices = _find_nearest(Z[rows], Z, min(MAX_SET_SIZE + 1, len(Z)))
    distances = np.where(distances[:, 1:] < 9, distances[:, 1:].clip(_ROUNDING), np.nan)
    return indices[:, 1:].clip(max=len(Z) - 1), distances


@np.errstate(all="ignore")
def confirm_sets(X: Any, labels: Array, candidates: Array) -> Array:
    """Return a mask of the rows whose values support their number in `candidates`; -1 is none.

    All are accepted if the pairs within sets rank as near, by a rank-sum test at three standard
    errors. Otherwise a set needs its members to be each other's nearest.
    """
    residuals, rows = Residuals(X, labels), np.flatnonzero(candidates >= 0)
    shares, is_nearest = np.full((2, len(rows)), np.nan)
    for block in split_blocks(len(rows), len(labels)):
        correlations = _multiply_matrices(residuals.directions[rows[block]], residuals.directions)
        in_class = (labels[rows[block], None] == labels) & (
            rows[block, None] != np.arange(len(labels))
        )
        in_set = (candidates[rows[block], None] == candidates) & in_class
        others = in_class & ~in_set
        inner = correlations.sum(axis=1, where=in_set) / in_set.sum(axis=1)
        nearer = ((correlations >= inner[:, None]) & others).sum(axis=1)
        is_testable = in_set.any(axis=1) & others.any(axis=1)
        shares[block] = np.where(is_testable, (nearer + 0.5) / (others.sum(axis=1) + 1), np.nan)
        is_nearest[block] = is_testable & (nearer == 0)
    is_tested = ~np.isnan(shares)
    # A set's members share their distances, so each set counts once.
    set_count = len(np.unique(candidates[rows[is_tested]]))
    z_score = (0.5 - shares[is_tested].mean()) * np.sqrt(12 * set_count) if set_count else 0
    is_supported = np.bincount(candidates[rows], 1 - is_nearest) == 0
    confirmed = np.zeros(len(labels), bool)
    confirmed[rows] = (is_tested & (z_score > 3)) | is_supported[candidates[rows]]
    return confirmed
