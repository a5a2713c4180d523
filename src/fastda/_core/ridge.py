"""Ridge regressions of class indicators, for every inner split, gene count and penalty at once.

Up to each class's scale, these are linear discriminants with a shrunken covariance (Hastie, Buja
and Tibshirani, 1995). Each is solved in its dual (rows) or primal (genes) form, whichever is
smaller.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .arrays import Array, compute_reciprocal, split_blocks
from .gram import compute_grams, compute_nested_grams, solve_penalised
from .inner import N_PARTS, Centred, combine_rows
from .pairs import multiply_layers

N_SPLITS = N_PARTS + 1  # the last trains on all the rows


class RidgeFits(NamedTuple):
    """The regressions for consecutive gene counts.

    `compute_slopes` maps the last split's coefficients, summed over penalties to (count, fold,
    class, row or gene), to slopes by (fold, class, gene), summed over counts.
    """

    coefficients: Array  # dual or primal, by (count, fold, split, penalty, class, row or gene)
    scores: Array  # (count, fold, penalty, class, row): each from the split that held the row out
    compute_slopes: Callable[[Array], Array]

    def drop_last_penalty(self) -> RidgeFits:
        coefficients, scores = self.coefficients[:, :, :, :-1], self.scores[:, :, :-1]
        return RidgeFits(coefficients, scores, self.compute_slopes)


class _GeneMoments(NamedTuple):
    """By (fold, split), centred on each split's means."""

    scatter: Array  # (..., gene, gene)
    means: Array  # (..., gene)
    target_products: Array  # (..., class, gene)


class RidgeSolver:
    """Fits the regressions on `rows`, which are ordered by inner fold.

    In every method, `scales` multiply the genes and are by (fold, gene), `ranking` is by (fold,
    split, rank), and `penalties` are by (count, fold, split, penalty).
    """

    def __init__(self, rows: Centred) -> None:
        self.rows, self.X, self.columns = rows, rows.values, rows.columns
        self.n_folds, self.n_rows, self.n_genes = self.X.shape
        self.held_out_slices = split_blocks(self.n_rows, 1, self.n_rows // N_PARTS)
        self.weights = rows.compute_inner_weights(self.n_rows // N_PARTS)
        self.total_weights = self.weights.sum(axis=2)
        proportions = (
            self.weights @ rows.indicators.mT * compute_reciprocal(self.total_weights)[..., None]
        )
        self.targets = rows.indicators[:, None] - proportions[..., None]
        self.targets *= compute_reciprocal(np.sqrt(proportions))[..., None]
        self.is_tall = np.count_nonzero(rows.weights, axis=1).max() > self.n_genes

    def fit_all_genes(self, scales: Array, penalties: Array) -> RidgeFits:
        """Fit on all the genes. The count axis of `penalties` has length 1."""
        if self.is_tall:
            return self._fit_tall(scales[None, :, None], penalties)
        gram = compute_grams(self.rows, scales)[:, None]
        coefficients, scores = self._solve_dual(gram, penalties[0], self.weights, self.targets)
        return RidgeFits(
            coefficients[None],
            scores[None],
            lambda blended: combine_rows(self.columns, blended[0]) * scales[:, None] ** 2,
        )

    def fit_top_genes(
        self, scales: Array, ranking: Array, gene_counts: Array, penalties: Array
    ) -> list[RidgeFits]:
        """Fit on the first k genes of each split's `ranking`, for each k in `gene_counts`."""
        if self.is_tall:
            ranks = np.full((self.n_folds, N_SPLITS, self.n_genes), self.n_genes)
            np.put_along_axis(ranks, ranking, np.arange(ranking.shape[2]), axis=2)
            is_selected = ranks < gene_counts[:, None, None, None]
            return [self._fit_tall(scales[:, None] * is_selected, penalties)]
        scales = np.take_along_axis(scales[:, None], ranking, axis=2)
        is_primal, fits = 2 * gene_counts <= self.n_rows, []
        for fit, mask in ((self._fit_top_primal, is_primal), (self._fit_top_dual, ~is_primal)):
            if mask.any():
                used = np.s_[..., : gene_counts[mask][-1]]
                fits.append(fit(scales[used], ranking[used], gene_counts[mask], penalties[mask]))
        return fits

    def compute_marginal_effects(self) -> Array:
        """Return a multiple of the between-class sums of squares, by (fold, split, gene)."""
        if self.is_tall:
            return np.square(self._moments.target_products).sum(axis=2)
        return self._sum_squared_slopes(self._weighted_targets[:, :, :-1])

    def compute_joint_effects(self, coefficients: Array, scales: Array) -> Array:
        """Return a multiple of the scaled genes' squared slopes, by (fold, split, gene).

        `coefficients` are those of one penalty of `fit_all_genes`.
        """
        if self.is_tall:
            return np.square(coefficients).sum(axis=2) * compute_reciprocal(scales**2)[:, None]
        return self._sum_squared_slopes(coefficients) * scales[:, None] ** 2

    def _sum_squared_slopes(self, dual_coefficients: Array) -> Array:
        if dual_coefficients.shape[2] == 2:  # the slopes of two classes are proportional
            dual_coefficients = dual_coefficients[:, :, :1]
        return combine_rows(self.columns, dual_coefficients, squared=True)

    def _solve_dual(
        self, gram: Array, penalties: Array, weights: Array, targets: Array
    ) -> tuple[Array, Array]:
        """Solve weighted dual ridge regressions; return coefficients and out-of-fold scores.

        The arguments' first two axes are (fold, split) or (count, fold and split).
        """
        right_hand_sides = np.concatenate([targets, np.ones_like(targets[:, :, :1])], axis=2)
        solved, _ = solve_penalised(gram, np.sqrt(weights), penalties, right_hand_sides)
        # The intercept is unpenalised, so the coefficients must sum to zero.
        sums = solved.sum(axis=4, keepdims=True)
        intercepts = sums[..., :-1, :] * compute_reciprocal(sums[..., -1:, :])
        coefficients = solved[..., :-1, :] - intercepts * solved[..., -1:, :]
        gram = np.broadcast_to(gram, (*coefficients.shape[:2], self.n_rows, self.n_rows))
        gram, coefficients, intercepts = (
            array.reshape(-1, N_SPLITS, *array.shape[2:])
            for array in (gram, coefficients, intercepts)
        )
        scores = [
            coefficients[:, split] @ gram[:, split, None, :, held_out] + intercepts[:, split]
            for split, held_out in enumerate(self.held_out_slices)
        ]
        return coefficients, np.concatenate(scores, axis=3)

    def _fit_top_dual(
        self, ranked_scales: Array, ranking: Array, gene_counts: Array, penalties: Array
    ) -> RidgeFits:
        gram = compute_nested_grams(self.rows, ranking, ranked_scales, gene_counts)
        solved = self._solve_dual(
            gram,
            penalties.reshape(*gram.shape[:2], -1),
            *(_merge_split_axis(array)[None] for array in (self.weights, self.targets)),
        )

        def compute_slopes(blended: Array) -> Array:
            slopes = combine_rows(self.columns, np.hstack(list(blended)), ranking[:, -1].copy())
            slopes = slopes.reshape(self.n_folds, len(gene_counts), -1, gene_counts[-1])
            is_selected = np.arange(gene_counts[-1]) < gene_counts[:, None]
            slopes = np.einsum("fckp,cp->fkp", slopes, 1.0 * is_selected)
            return self._scatter_slopes(slopes * ranked_scales[:, -1:] ** 2, ranking)

        coefficients, scores = (a.reshape(-1, self.n_folds, *a.shape[1:]) for a in solved)
        return RidgeFits(coefficients, scores, compute_slopes)

    def _fit_top_primal(
        self, ranked_scales: Array, ranking: Array, gene_counts: Array, penalties: Array
    ) -> RidgeFits:
        columns = self.columns[np.arange(self.n_folds)[:, None, None], ranking, : self.n_rows]
        values, merged = columns.mT, _merge_split_axis(columns)
        products = multiply_layers(merged, merged, _merge_split_axis(self.weights)).reshape(
            *ranking.shape, -1
        )
        moments = self._centre_moments(products, self._weighted_targets @ values)
        scales = ranked_scales * (np.arange(gene_counts[-1]) < gene_counts[:, None, None, None])
        held_out = [values[:, split, rows] for split, rows in enumerate(self.held_out_slices)]
        coefficients, scores = self._solve_primal(moments, scales, penalties, held_out)
        return RidgeFits(
            coefficients, scores, lambda blended: self._scatter_slopes(blended.sum(axis=0), ranking)
        )

    def _fit_tall(self, scales: Array, penalties: Array) -> RidgeFits:
        """Fit from the scatter of all genes. `scales` are by (count, fold, split, gene)."""
        scales = np.broadcast_to(scales, (len(scales), self.n_folds, N_SPLITS, self.n_genes))
        held_out = [self.X[:, rows] for rows in self.held_out_slices]
        coefficients, scores = self._solve_primal(self._moments, scales, penalties, held_out)
        return RidgeFits(coefficients, scores, lambda blended: blended.sum(axis=0))

    def _solve_primal(
        self, moments: _GeneMoments, scales: Array, penalties: Array, held_out: list[Array]
    ) -> tuple[Array, Array]:
        """Solve primal ridge regressions; return coefficients and the scores of `held_out`.

        `scales` are by (count, fold, split, gene), and 0 excludes a gene. `held_out` has each
        split's values by (fold, row, gene).
        """
        solved, _ = solve_penalised(
            _merge_split_axis(moments.scatter)[None],
            scales.reshape(len(scales), -1, scales.shape[-1]),
            penalties.reshape(len(penalties), -1, penalties.shape[-1]),
            _merge_split_axis(moments.target_products)[None],
        )
        coefficients, scores = solved.reshape(*penalties.shape, *solved.shape[3:]), []
        for split, values in enumerate(held_out):
            slopes = coefficients[:, :, split].swapaxes(0, 1)
            centred = values - moments.means[:, split, None]
            products = multiply_layers(slopes.reshape(self.n_folds, -1, slopes.shape[4]), centred)
            scores.append(products.reshape(*slopes.shape[:4], -1).swapaxes(0, 1))
        return coefficients, np.concatenate(scores, axis=4)

    @cached_property
    def _weighted_targets(self) -> Array:
        """By (fold, split, class + 1, row). The extra class holds the weights themselves."""
        weights = self.weights[:, :, None]
        return np.concatenate([self.targets * weights, weights], axis=2)

    @cached_property
    def _moments(self) -> _GeneMoments:
        """Of all the genes. An inner fold's products are shared by the splits that train on it."""
        products = np.zeros((self.n_folds, N_SPLITS, self.n_genes, self.n_genes))
        for split, rows in enumerate(self.held_out_slices):
            columns = self.X[:, rows].mT
            block = multiply_layers(
                columns, columns, np.ascontiguousarray(self.weights[:, -1, rows])
            )
            products[:, :split] += block[:, None]
            products[:, split + 1 :] += block[:, None]
        targets = self._weighted_targets
        sums = combine_rows(self.columns, targets.reshape(self.n_folds, -1, self.n_rows))
        return self._centre_moments(products, sums.reshape(*targets.shape[:3], -1))

    def _centre_moments(self, products: Array, sums: Array) -> _GeneMoments:
        """Centre gene `products` in place. `sums` are the products with `_weighted_targets`."""
        target_products, totals = sums[:, :, :-1], sums[:, :, -1]
        means = totals * compute_reciprocal(self.total_weights)[..., None]
        for split in range(N_SPLITS):
            products[:, split] -= totals[:, split, :, None] * means[:, split, None]
        return _GeneMoments(products, means, target_products)

    def _scatter_slopes(self, ranked_slopes: Array, ranking: Array) -> Array:
        """Reindex `ranked_slopes` by gene, from their order in the last split's `ranking`."""
        slopes = np.zeros((*ranked_slopes.shape[:2], self.n_genes))
        np.put_along_axis(slopes, ranking[:, -1:], ranked_slopes, axis=2)
        return slopes


def _merge_split_axis(array: Array) -> Array:
    """Merge the leading (fold, split) axes of `array` into one."""
    return array.reshape(-1, *array.shape[2:])
