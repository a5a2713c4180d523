"""AutoDA's members: two families of ridge discriminants, each over gene counts and penalties.

The scaled family standardises the genes, so it finds a marker of any variance, and ranks them by
their coefficients in its model on all genes. The unscaled family favours genes of high variance,
which are often measured best, and ranks each by its standardised between-class sum of squares.
"""

from collections.abc import Callable

import numpy as np

from .._core.arrays import Array, compute_reciprocal
from .._core.gram import MAX_CACHED_ROWS
from .._core.inner import Centred
from .._core.pairs import sum_powers
from .._core.ranking import compute_positive_median, select_nested_top, select_top
from .._core.ridge import N_SPLITS, RidgeFits, RidgeSolver
from .._kernels.threads import thread_map

GENE_COUNTS = (1, 3, 10, 30, 100, 300, 1000)
PENALTIES = (0.01, 2.0)  # in units of the mean eigenvalue
_MIN_RANKING_PENALTY = 0.3  # likewise, of the model whose coefficients rank the scaled family
_CAPPED_RANKING_PENALTY = 10  # divided by max_genes, where that is larger
_SCALED, _UNSCALED = _FAMILIES = [0, 1]
_MIN_VARYING_ROWS = 3  # 1 / variance has no finite mean with fewer degrees of freedom
_MAX_NORMAL_TAIL_RATIO = 2  # exceeded by under 0.1% of normal samples of any size
_ROUNDING_VARIANCE = 1e-9  # times the median variance; a gene below it may be rounding error
_MIN_THREADED_SIZE = 20_000  # values in the training rows


class RidgeEnsembleGrid:
    """The members for a batch of folds.

    Every member includes the columns in `kept`, standardised, and at most `max_genes` others.
    `is_distinct` masks, by (fold, gene count), the members that add a non-constant gene.
    """

    def __init__(self, rows: Centred, kept: Array, max_genes: int | None) -> None:
        self.solver, self.variances, self.kept = RidgeSolver(rows), rows.variances, kept
        variances, n_genes = rows.variances, rows.variances.shape[1]
        median = compute_positive_median(np.delete(variances, kept, axis=1))[:, None]
        self.scales = [
            (variances > 0) * compute_reciprocal(np.sqrt(divisor))
            for divisor in (_compute_scaling_variances(rows, median), median)
        ]
        for scales in self.scales:
            scales[:, kept] = compute_reciprocal(np.sqrt(variances[:, kept]))
        max_count = min((max_genes or n_genes) + len(kept), n_genes)
        counts = np.add(GENE_COUNTS, len(kept))
        self.gene_counts = np.append(counts[counts < max_count], max_count)
        self.is_capped, self.n_varying = max_count < n_genes, np.count_nonzero(variances, axis=1)
        # A small penalty favours genes that cancel others' noise, and are useless in a short list.
        # Constant or masked genes do not count, so that a fold equals a refit without them.
        self.is_binding = (self.n_varying > max_count)[:, None]
        capped_penalty = _CAPPED_RANKING_PENALTY / max(max_count - len(kept), 1)
        self.ranking_penalty = np.maximum(capped_penalty * self.is_binding, _MIN_RANKING_PENALTY)
        previous_counts = np.append(0, self.gene_counts[:-1])
        self.is_distinct = previous_counts < np.maximum(self.n_varying, 1)[:, None]

    def fit_families[Result](self, reduce: Callable[[list[RidgeFits]], Result]) -> list[Result]:
        """Return `reduce(fits)` for each family, with `fits` in ascending order of gene count."""

        def fit_family(family: int) -> Result:
            fits, effects = self._fit_all_genes(family)
            return reduce(self._fit_gene_subsets(family, effects) + fits)

        if not self.is_capped:
            return self._map_families(fit_family)
        full_fits, effects = zip(*self._map_families(self._fit_all_genes), strict=True)
        # Both families must use the same genes.
        excluded = np.ones(effects[0].shape, bool)
        selected = select_top(np.add(*effects), self.gene_counts[-1])
        np.put_along_axis(excluded, selected, False, axis=1)
        effects = tuple(np.where(excluded, -1.0, shares) for shares in effects)
        return self._map_families(
            lambda family: reduce(
                self._fit_gene_subsets(family, effects[family]) + full_fits[family]
            )
        )

    def _map_families[Result](self, function: Callable[[int], Result]) -> list[Result]:
        """Call `function(family)`, on one thread each if the kernels would not use the pool."""
        if self.solver.n_rows <= MAX_CACHED_ROWS and self.solver.X.size > _MIN_THREADED_SIZE:
            return thread_map(function, _FAMILIES)
        return [function(family) for family in _FAMILIES]

    def _fit_all_genes(self, family: int) -> tuple[list[RidgeFits], Array]:
        """Return the members on all genes, and the effect shares by (fold and split, gene)."""
        solver, scales = self.solver, self.scales[family]
        traces = (self.variances * scales**2).sum(axis=1)[None, :, None]
        eigenvalues = self._compute_mean_eigenvalues(traces, np.array([solver.n_genes]))
        penalties = () if self.is_capped else PENALTIES
        if family == _SCALED:
            multiples = eigenvalues * penalties, eigenvalues * self.ranking_penalty[..., None]
            fit = solver.fit_all_genes(scales, np.concatenate(multiples, axis=3))
            effects = solver.compute_joint_effects(fit.coefficients[0, :, :, -1], scales)
            fits = [fit.drop_last_penalty()] if penalties else []
        else:
            fits = [solver.fit_all_genes(scales, eigenvalues * penalties)] if penalties else []
            effects = solver.compute_marginal_effects()
            factors = self.scales[_SCALED] ** 2
            if self.is_capped:  # prefer genes of high variance, by a factor of at most 2
                factors *= 1 - 0.5 * self.is_binding / (1 + self.variances * scales**2)
            effects *= factors[:, None]
        effects = effects.reshape(-1, solver.n_genes)
        effects *= compute_reciprocal(effects.sum(axis=1, keepdims=True))
        effects[:, self.kept] = np.inf
        return fits, effects

    def _fit_gene_subsets(self, family: int, effects: Array) -> list[RidgeFits]:
        """Return the members on the genes with the largest `effects`."""
        scales = self.scales[family]
        gene_counts = self.gene_counts if self.is_capped else self.gene_counts[:-1]
        if not gene_counts.size:
            return []
        ranking = select_nested_top(effects, gene_counts).reshape(len(scales), N_SPLITS, -1)
        variances = np.take_along_axis((self.variances * scales**2)[:, None], ranking, axis=2)
        traces = np.add.reduceat(variances, np.append(0, gene_counts[:-1]), axis=2).cumsum(axis=2)
        eigenvalues = self._compute_mean_eigenvalues(np.moveaxis(traces, 2, 0), gene_counts)
        return self.solver.fit_top_genes(scales, ranking, gene_counts, eigenvalues * PENALTIES)

    def _compute_mean_eigenvalues(self, traces: Array, gene_counts: Array) -> Array:
        """By (count, fold, split, 1), from `traces`, the total variances of the scaled genes."""
        n_rows = self.solver.total_weights
        ranks = np.minimum(np.minimum(gene_counts[:, None], self.n_varying)[..., None], n_rows - 1)
        eigenvalues = traces * n_rows / np.maximum(ranks, 1)
        return np.where(eigenvalues > 0, eigenvalues, 1)[..., None]


def _compute_scaling_variances(rows: Centred, median: Array) -> Array:
    """Return the variances by which the scaled family standardises, by (fold, gene).

    Each is multiplied by its tail ratio, if that exceeds 1: the variance over its estimate from the
    mean absolute deviation (Geary, 1935). That is 1 for a normal gene, and about n / 2πm for one
    that is constant in all but m of n rows. `median` is the median variance, by (fold, 1).
    """
    n_rows = rows.weights.sum(axis=1, keepdims=True)
    deviations = sum_powers(rows.values.mT, 1, rows.weights / n_rows).astype(float, copy=False)
    tail_ratios = rows.variances * compute_reciprocal(np.pi / 2 * deviations**2)
    # A variance from so few rows can be far too small. Inner folds share it, so they cannot tell.
    limits = np.maximum(n_rows / (2 * np.pi * _MIN_VARYING_ROWS), _MAX_NORMAL_TAIL_RATIO)
    offsets = median * np.where(tail_ratios > limits, 1, _ROUNDING_VARIANCE)
    return rows.variances * np.maximum(tail_ratios, 1) + offsets
