"""Weighting of AutoDA's members by their out-of-fold log loss, and calibration of their sum."""

from typing import NamedTuple

import numpy as np

from .._base.bayes import compute_log
from .._core.arrays import Array, compute_reciprocal
from .._core.inner import N_PARTS, Centred, find_learnable_classes
from .._core.ridge import RidgeFits
from .._core.slopes import compute_platt_targets, fit_slopes
from ._ridge_grid import PENALTIES

TEMPERATURE = 3  # of the softmax over losses; above 1 because out-of-fold losses are noisy
NULL_CHI_SQUARE = 4  # about the between-class chi-square of the blended scores on noise
MIN_RELATIVE_WEIGHT = 1e-3  # of the family's largest weight; members below it are dropped
_COVARIANCE_RIDGE = 1e-3  # times the mean variance. Scores sum to 0: their covariance is singular
_MIN_VARIANCE = 1e-9  # for constant scores


class Blend(NamedTuple):
    """A weighted mean of members."""

    slopes: Array  # (fold, class, gene)
    offsets: Array  # (fold, class)
    scores: Array  # (fold, class, row): out of fold, with the offsets
    log_total_weight: Array  # by fold: of the members' weights before normalisation


class Blender:
    """Combines the members of a batch of folds. Scores are by (fold, ..., class, row).

    `class_counts` are by (fold, class). `is_distinct` masks the members, by (fold, gene count).
    """

    def __init__(self, rows: Centred, class_counts: Array, is_distinct: Array) -> None:
        self.member_costs = np.where(is_distinct, 0, np.inf).repeat(len(PENALTIES), axis=1)
        class_weights = rows.indicators * rows.weights[:, None]
        # A class that lies in one inner fold has no informative out-of-fold scores.
        class_weights *= find_learnable_classes(rows, class_weights.shape[2] // N_PARTS)[..., None]
        self.row_weights, self.indicators = class_weights.sum(axis=1), rows.indicators
        self.class_counts = class_counts
        self.targets = compute_platt_targets(class_weights, class_counts)
        self.class_mean_weights = class_weights * compute_reciprocal(class_counts)[..., None]

    def compute_member_weights(self, scores: Array, costs: Array) -> tuple[Array, Array]:
        """Return slope times weight by (fold, member), and the log of the weights' normaliser.

        `costs` are added to the members' log losses.
        """
        slopes, losses = fit_slopes(scores, self.targets, compute_log(self.class_counts))
        weights, log_total_weight = _normalize_log_weights(-(losses + costs) / TEMPERATURE)
        is_used = weights > MIN_RELATIVE_WEIGHT * weights.max(axis=1, keepdims=True)
        return slopes * weights * is_used, log_total_weight

    def blend_members(self, fits: list[RidgeFits]) -> Blend:
        """Return the weighted mean of one family's `fits`."""
        scores = np.concatenate([fit.scores for fit in fits]).swapaxes(0, 1)
        scores = scores.reshape(len(scores), -1, *scores.shape[3:])
        # LDA subtracts half a class's mean score. Training means are inflated, so these are out of
        # fold; they are noisy, so they are shrunk by half.
        offsets = np.einsum("fmkn,fkn->fmk", scores, self.class_mean_weights) / -4
        scores = scores + offsets[..., None]
        weights, log_total_weight = self.compute_member_weights(scores, self.member_costs)
        remaining, slopes = weights.reshape(len(weights), -1, len(PENALTIES)), np.zeros(1)
        for fit in fits:
            fit_weights, remaining = np.split(remaining, [len(fit.scores)], axis=1)
            coefficients = np.einsum("fcl,cflkm->cfkm", fit_weights, fit.coefficients[:, :, -1])
            slopes = slopes + fit.compute_slopes(coefficients)
        offsets, scores = (np.einsum("fm,fmk...->fk...", weights, a) for a in (offsets, scores))
        return Blend(slopes, offsets, scores, log_total_weight)

    def calibrate_scores(self, scores: Array) -> tuple[Array, Array]:
        """Return a (fold, class, class) matrix and shifts that map `scores` to log-likelihoods.

        The map averages the identity and LDA on `scores`. LDA's loss is raised by its parameter
        count, as in Akaike's criterion, so its weight grows with the sample size.
        """
        counts = self.class_counts
        present = 1.0 * (counts > 0)
        n_classes, identity = present.sum(axis=1)[:, None, None], np.eye(present.shape[1])
        contrast = present[..., None] * (identity - 1 / n_classes) * present[:, None]
        scores = contrast @ scores
        means = self.class_mean_weights @ scores.mT
        residuals = scores - means.mT @ self.indicators
        within = (residuals * self.row_weights[:, None]) @ residuals.mT
        within /= np.maximum(counts.sum(axis=1)[:, None, None] - n_classes, 1)
        trace = np.einsum("fkk->f", within)
        ridge = _COVARIANCE_RIDGE * trace[:, None, None] / n_classes + _MIN_VARIANCE
        lda_slopes = np.linalg.solve(within + ridge * identity, means.mT).mT
        shifts = np.einsum("fkj,fkj->fk", lda_slopes, means) / -2
        candidates = np.stack([scores, lda_slopes @ scores + shifts[..., None]], axis=1)
        parameter_counts = (n_classes * (n_classes - 1) - 1)[:, 0] * [0, 1]
        weights, _ = self.compute_member_weights(candidates, parameter_counts)
        # The member weights were fitted to these scores, which biases a small chi-square upwards.
        between = np.einsum("fk,fkj,fkj->f", counts, means, means)
        chi_square = between / (trace / (n_classes[:, 0, 0] - 1).clip(1) + _MIN_VARIANCE)
        shrinkage = chi_square / (chi_square + NULL_CHI_SQUARE)
        identity_weight, lda_weight = (weights.T * shrinkage)[..., None, None]
        matrix = (identity_weight * identity + lda_weight * lda_slopes) @ contrast
        return matrix, lda_weight[:, 0] * shifts


def merge_blends(blends: list[Blend]) -> Blend:
    """Return the weighted mean of the members of all `blends`."""
    *fields, log_weights = (np.stack(arrays, axis=1) for arrays in zip(*blends, strict=True))
    weights, log_total_weight = _normalize_log_weights(log_weights)
    slopes, offsets, scores = (np.einsum("fb,fb...->f...", weights, field) for field in fields)
    return Blend(slopes, offsets, scores, log_total_weight)


def _normalize_log_weights(log_weights: Array) -> tuple[Array, Array]:
    """Return the softmax and the log-sum-exp of each row of `log_weights`."""
    log_totals = np.logaddexp.reduce(log_weights, axis=1)
    return np.exp(log_weights - log_totals[:, None]), log_totals
