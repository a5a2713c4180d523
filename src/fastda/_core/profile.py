"""A summary of the training arrays, and how far new arrays are from it.

Two questions are asked of an array. Are its level and spread across genes those of a training
array? And how much of it is left once the main ways in which training arrays vary are removed?
"""

from typing import Any, NamedTuple

import numpy as np

from .arrays import Array, compute_reciprocal, is_sparse, split_blocks
from .cells import FoldMatrixView
from .moments import WIDEST_VECTOR
from .pairs import multiply_layers
from .scoring import compute_sums_and_squares
from .sketches import choose_sketch_genes, mark_matches, sketch_rows, sketch_training_rows

# What is learned.
_MAX_ROWS = 150  # training arrays that are read
_MIN_ROWS = 3  # with fewer, no gene is watched
_WATCHED_SHARE, _MIN_WATCHED, _MAX_WATCHED = 0.25, 256, 1024  # of the genes
_RUNS = 16  # of neighbouring genes, which are read faster than scattered ones
_COMPONENTS = 8  # at most, of the main ways in which training arrays vary
_PER_COMPONENT = 4  # arrays, and genes, that each of those needs
_PARTS = 5  # of the training arrays, each held out in turn
_ITERATIONS = 2  # of subspace iteration
_ROUNDING = 1e-9  # a smaller share of a sum of squares counts as none
_MIN_SHRINKAGE = 0.05  # of a gene's variance, when the array that dominates it is left out

# The limit, over the 95th percentile of held-out training arrays. Few genes give a wide statistic,
# and few arrays an unsure percentile, so the last two are added, each over its count.
_MARGIN, _GENE_MARGIN, _ARRAY_MARGIN = 1.15, 2, 0.5

# How new arrays are judged.
_ENOUGH_WATCHED = 128  # genes, however many more there are
_MIN_SCALE_GENES = 20  # have no level and spread to speak of
_FAR, _VERY_FAR = 2.5, 3  # root mean square z-scores, where only those can be had
_WIDEST_LOGS = 10  # values that spread more than this are not logarithms
_MIN_RATIO = 1.28  # of spreads on a log scale. ln for log2 gives 1.44
_MIN_ALLOWANCE = 0.5  # times the training arrays' range, however many samples agree
_LONE_ALLOWANCE = 2  # is added for one sample, and falls as the root of their number


class Percentiles(NamedTuple):
    """The 5th, 50th and 95th."""

    low: float
    median: float
    high: float

    @classmethod
    def of(cls, values: Array) -> Percentiles:
        """In a tenth of np.quantile's time."""
        shares = np.arange(len(values)) / (len(values) - 1)
        return cls(*np.interp([0.05, 0.5, 0.95], shares, np.sort(values)))


class OutlierScores(NamedTuple):
    """By sample. In `distances` 1 is the limit; `levels` is None if too few genes are at hand."""

    distances: Array
    levels: Array | None = None
    spreads: Array | None = None


class Profile(NamedTuple):
    """Plain arrays, from which no training array can be recovered."""

    size: float
    means: Array  # by column
    variances: Array
    is_gene: Array  # False for a covariate
    watched: Array  # the columns that arrays are judged on
    floor: float  # added to each variance, so that no quiet gene decides
    directions: Array  # (component, watched gene), orthonormal
    limit: float
    levels: Array  # the training arrays' `Percentiles`, as arrays so that they can be saved
    spreads: Array
    sketch_genes: Array = np.empty(0, np.intp)
    sketches: Array = np.empty((0, 0))  # of the training arrays

    @property
    def usual_level(self) -> Percentiles:
        return Percentiles(*self.levels)

    @property
    def usual_spread(self) -> Percentiles:
        return Percentiles(*self.spreads)

    @property
    def is_logged(self) -> bool:
        return bool(self.usual_spread.median <= _WIDEST_LOGS)

    def has_enough(self, present: Array | None) -> bool:
        """Whether an array with these columns can be judged as a whole."""
        required = min(len(self.watched) / 2, _ENOUGH_WATCHED)
        return present is None or bool(present[self.watched].sum() >= required)

    def mark_training_samples(self, X: Array, present: Array | None) -> Array:
        """Mark the rows that are training samples, or their replicates."""
        if not self.sketches.size:
            return np.zeros(X.shape[0], bool)
        sketches = sketch_rows(X, self.sketch_genes, self.means, self.variances, present)
        return mark_matches(sketches, self.sketches)

    # An array that overflows is unfamiliar, or is refused later.
    @np.errstate(over="ignore", invalid="ignore")
    def departures(self, X: Array, present: Array | None = None) -> OutlierScores:
        """`present` masks the columns that were measured. A NaN counts as the training mean."""
        genes, directions = self.watched, self.directions
        if present is not None and not (seen := present[genes]).all():
            if not self.has_enough(present):
                return self._from_z_scores(X, np.flatnonzero(present & self.is_gene))
            genes, directions = genes[seen], np.linalg.qr(directions[:, seen].T)[0].T
        if not len(genes):
            return OutlierScores(np.zeros(X.shape[0]))
        means, precisions = (
            self.means[genes],
            compute_reciprocal(self.variances[genes] + self.floor),
        )
        shape, ones = means - means.mean(), np.ones(len(genes))
        slopes = np.vstack([ones, shape, directions * np.sqrt(precisions)])
        sums, squares = _sum_deviations(X, genes, means, slopes, np.vstack([ones, precisions]))
        totals, along_shape, components = sums[:, 0], sums[:, 1], sums[:, 2:]
        plain_squares, scaled_squares = squares.T
        left = scaled_squares - np.einsum("ik,ik->i", components, components)
        distances = np.sqrt(left.clip(0) / len(genes)) / self.limit
        if len(genes) < _MIN_SCALE_GENES:
            return OutlierScores(distances)
        shifts = totals / len(genes)
        variances = (plain_squares + 2 * along_shape + shape @ shape) / len(genes) - shifts**2
        if len(genes) < len(self.watched):
            variances *= self._compute_variance_across(
                self.watched
            ) / self._compute_variance_across(genes)
        levels = self.means[self.watched].mean() + shifts
        return OutlierScores(distances, levels, np.sqrt(variances.clip(0)))

    def _compute_variance_across(self, genes: Array) -> float:
        return self.means[genes].var() + self.variances[genes].mean() + np.finfo(float).tiny

    def _from_z_scores(self, X: Array, genes: Array) -> OutlierScores:
        """For a few genes, perhaps the model's own, whose joint variation was not learned."""
        if not len(genes):
            return OutlierScores(np.zeros(X.shape[0]))
        weights = compute_reciprocal(self.variances[genes] + self.floor)[None] / len(genes)
        _, squares = _sum_deviations(X, genes, self.means[genes], weights, weights)
        return OutlierScores(np.sqrt(squares[:, 0]) / _FAR)

    def find_off_scale(self, seen: OutlierScores, factor: float, together: int = 1) -> Array:
        """Which samples are on another scale. Unlogged values may be `factor` times as large.

        The more samples agree, the less of the training arrays' own range is allowed on top.
        """
        level, spread, doubt = self.usual_level, self.usual_spread, _LONE_ALLOWANCE / together**0.5
        if seen.levels is None or seen.spreads is None or spread.low <= 0:
            return seen.distances * _FAR > _VERY_FAR + doubt
        allowance, levels, least_ratio = _MIN_ALLOWANCE + doubt, seen.levels, _MIN_RATIO
        if not self.is_logged:
            levels, least_ratio = levels * spread.median * compute_reciprocal(seen.spreads), factor
        ratio = max(least_ratio, (spread.high / spread.low) ** allowance)
        margin = max(spread.median, allowance * (level.high - level.low))
        shifted = (levels < level.low - margin) | (levels > level.high + margin)
        return shifted | (seen.spreads < spread.low / ratio) | (seen.spreads > spread.high * ratio)

    def find_other_scale_kind(self, seen: OutlierScores) -> Array:
        """Which samples are logged where the training arrays were not, or the reverse."""
        if seen.spreads is None:
            return seen.distances * self.is_logged > 2 * _WIDEST_LOGS
        if self.is_logged:
            return seen.spreads > _WIDEST_LOGS * max(self.usual_spread.median, 1)
        return seen.spreads < min(self.usual_spread.median / _WIDEST_LOGS, _WIDEST_LOGS)


def _sum_deviations(
    X: Any, genes: Array, means: Array, slopes: Array, weights: Array
) -> tuple[Array, Array]:
    if is_sparse(X):
        X, every = X[:, genes].tocsr(), np.arange(len(genes))
        parts = (X[rows].toarray() for rows in split_blocks(*X.shape))
        each = zip(
            *(_sum_deviations(block, every, means, slopes, weights) for block in parts), strict=True
        )
        sums, squares = map(np.concatenate, each)
        return sums, squares
    sums, squares = compute_sums_and_squares(X, genes, means, slopes, weights)
    if (incomplete := np.flatnonzero(~np.isfinite(squares[:, 0]))).size:
        rows = X[np.ix_(incomplete, genes)]
        deviations = np.where(np.isfinite(rows), rows - means, 0)
        sums[incomplete], squares[incomplete] = deviations @ slopes.T, deviations**2 @ weights.T
    return sums, squares


def learn_profile(
    X: Array, weights: Array, means: Array, variances: Array, others: Array
) -> Profile:
    """`means` and `variances` are the columns' own. The columns in `others` are no genes."""
    is_gene, rng = np.ones(len(means), bool), np.random.default_rng(0)
    is_gene[others] = False
    watched, rows = (
        _select_monitored_genes(np.flatnonzero(is_gene)),
        rng.permutation(np.flatnonzero(weights)),
    )
    watched_variances, spread = variances[watched], variances[watched][variances[watched] > 0]
    unwatched = Profile(
        size=float(weights.sum()),
        means=means,
        variances=variances,
        is_gene=is_gene,
        watched=watched[:0],
        floor=0.0,
        directions=np.empty((0, 0)),
        limit=1.0,
        levels=np.zeros(len(Percentiles._fields)),
        spreads=np.zeros(len(Percentiles._fields)),
    )
    if not spread.size or len(rows) < _MIN_ROWS:
        return unwatched
    floor = float(np.partition(spread, len(spread) // 2)[len(spread) // 2])
    cells = FoldMatrixView(X, np.sort(rows[:_MAX_ROWS])[None], watched[None])
    values = cells.select_fold(0).toarray().astype(float) if is_sparse(X) else cells.copy(1)[0]
    np.copyto(values, means[watched], where=np.isnan(values))
    levels = values.mean(axis=1)
    values -= means[watched]
    shape, shifts = means[watched] - means[watched].mean(), levels - means[watched].mean()
    squares = (
        np.einsum("ij,ij->i", values, values)
        + 2 * np.einsum("ij,j->i", values, shape)
        + shape @ shape
    )
    spreads = np.sqrt((squares / len(watched) - shifts**2).clip(0))
    if (middle := Percentiles.of(spreads).median) > _WIDEST_LOGS:
        levels *= middle * compute_reciprocal(spreads)  # so that a library's depth is no part of it
    values *= 1 / np.sqrt(watched_variances + floor)
    directions, left = _find_principal_directions(values, rng)
    left *= _compute_self_influence(values, unwatched.size)
    margin = _MARGIN + _GENE_MARGIN / len(watched) + _ARRAY_MARGIN / len(values)
    sketch_genes = choose_sketch_genes(variances, is_gene)
    return unwatched._replace(
        sketch_genes=sketch_genes,
        sketches=sketch_training_rows(X, rows, sketch_genes, means, variances),
        watched=watched,
        floor=floor,
        directions=directions,
        limit=margin * Percentiles.of(np.sqrt(left / len(watched))).high,
        levels=np.array(Percentiles.of(levels)),
        spreads=np.array(Percentiles.of(spreads)),
    )


def _select_monitored_genes(genes: Array) -> Array:
    """Those to watch, in evenly spaced runs."""
    length = int(np.clip(len(genes) * _WATCHED_SHARE, _MIN_WATCHED, _MAX_WATCHED)) // _RUNS
    length += -length % WIDEST_VECTOR
    if len(genes) <= _RUNS * length:
        return genes
    starts = np.arange(_RUNS) * (len(genes) - length) // (_RUNS - 1)
    return genes[(starts[:, None] + np.arange(length)).ravel()]


def _find_principal_directions(Z: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Nearly the first principal directions, and what they leave of each row when it is held out.

    All the fits share one Gram matrix, and take a few steps of subspace iteration (Halko,
    Martinsson and Tropp, 2011).
    """
    (n, p), layer = Z.shape, Z[None]
    gram = multiply_layers(layer, layer)[0]
    count, part = min(_COMPONENTS, min(n, p) // _PER_COMPONENT), rng.permutation(n) % _PARTS
    trains = 1.0 * (part != np.arange(_PARTS + 1)[:, None])[..., None]  # the last fit has every row
    averaging = (trains / trains.sum(axis=1, keepdims=True)).transpose(0, 2, 1)

    def centred(columns: Array) -> Array:
        return columns - averaging @ columns

    scores = trains * centred(rng.normal(size=(n, count)))
    for _ in range(_ITERATIONS):
        scores = trains * centred(gram @ scores)
    scores = trains * centred(np.linalg.qr(scores)[0])
    products = centred(gram @ scores)
    sizes, rotations = np.linalg.eigh(scores.transpose(0, 2, 1) @ products)
    sizes[sizes < _ROUNDING * gram.trace()] = 0
    rotations *= compute_reciprocal(np.sqrt(sizes))[:, None]
    towards_mean = (averaging @ gram)[:, 0]
    lengths = gram.diagonal() - 2 * towards_mean + (averaging @ towards_mean[..., None])[:, 0]
    left = lengths - np.square(products @ rotations).sum(axis=2)
    directions = np.einsum("ik,ij->kj", scores[-1] @ rotations[-1][:, sizes[-1] > 0], Z)
    return directions, left[part, np.arange(n)].clip(_ROUNDING * p)


def _compute_self_influence(Z: Array, n: float) -> Array:
    """How much longer each row would be, squared, had it no part in the genes' variances."""
    squares = np.square(Z, dtype=np.float32)
    shrinkage = (1 - squares * np.float32(n / (n - 1) ** 2)).clip(_MIN_SHRINKAGE) if n > 2 else 1
    return (squares / shrinkage).sum(axis=1) * compute_reciprocal(squares.sum(axis=1))
