"""Calibrating out-of-fold scores: softmax(slope * scores + offsets), for a batch of folds."""

import numpy as np
from scipy.special import softmax

from .. import _kernels
from .._kernels.threads import run_ranges
from .arrays import HUGE, Array, compute_reciprocal
from .ranking import compute_positive_median

_NEVER = -HUGE  # stands for the logarithm of zero
_CLEAR_GAIN = 5  # in total log loss, for each intercept
_SLIGHT_GAIN = 1  # the same where calls may change, as in Akaike's criterion
_INTERCEPT_ROUNDS = 4  # of Newton's method
_LONGEST_STEP = 2  # in log-odds, for an intercept in one round
_MIN_CLASS_SIZE = 5  # samples of the smallest class
_WIDEST = 4  # times the median, for the spread of one row's scores
_MIN_LOG_ODDS = 1e-3  # log-odds that keep a call and claim nothing


def compute_platt_targets(members: Array, counts: Array) -> Array:
    """Targets that stop short of certainty, which keeps a slope finite on separable scores.

    `members` has, by (fold, class, row), each row's weight under its own class.
    """
    present, doubt = counts > 0, members / (counts + 2)[..., None]
    shares = present / np.maximum(present.sum(axis=1, keepdims=True) - 1, 1)
    return members - doubt + (doubt.sum(axis=1, keepdims=True) - doubt) * shares[..., None]


def fit_slopes(scores: Array, targets: Array, offsets: Array) -> tuple[Array, Array]:
    """By (fold, member): the slope, at least 0, with the least log loss, and that loss.

    `scores` are by (fold, member, class, row), and `offsets` by (fold, class).
    """
    slopes, losses = np.empty((2, *scores.shape[:2]))
    arrays = scores - scores[:, :, :1], targets, np.maximum(offsets, _NEVER)
    run_ranges(
        _kernels.slopes.fit,
        *(*map(np.ascontiguousarray, arrays), slopes, losses),
        size=slopes.size,
        work=40 * scores.size,
    )
    return slopes, losses


def fit_calibration(
    scores: Array, targets: Array, counts: Array, keep_calls: bool
) -> tuple[Array, Array]:
    """Slopes by fold and intercepts by (fold, class), for scores by (fold, class, row).

    A slope alone changes no call. Intercepts from few samples do, for the worse, so they are used
    only where they gain clearly, or where the scores show no skill. Without `keep_calls` they start
    from the class frequencies, which other priors can then replace.
    """
    scores = _winsorize_scores(scores, targets.sum(axis=1) > 0)
    present, target_totals = counts > 0, targets.sum(axis=2)
    with np.errstate(divide="ignore"):
        equal, frequencies = np.log(1.0 * present), np.log(counts)

    def fitted(scores: Array, intercepts: Array) -> list[Array]:
        return [part[:, 0] for part in fit_slopes(scores[:, None], targets, intercepts)]

    fixed, margin = (equal, _CLEAR_GAIN) if keep_calls else (frequencies, _SLIGHT_GAIN)
    plain_slope, plain_loss = fitted(scores, fixed)
    weights, n_free = targets.sum(axis=1, keepdims=True), present.sum(axis=1) - 1
    means = (scores * weights).sum(axis=2) * compute_reciprocal(weights.sum(axis=2))
    centred, intercepts = scores - means[..., None], frequencies
    slope, loss = fitted(centred, intercepts)
    for _ in range(_INTERCEPT_ROUNDS):  # Newton's method, as if the classes were apart
        shares = softmax(slope[:, None, None] * centred + intercepts[..., None], axis=1)
        mass = shares * weights
        step = (target_totals - mass.sum(axis=2)) * compute_reciprocal(
            (mass * (1 - shares)).sum(axis=2)
        )
        step *= (n_free / (n_free + 1))[:, None]
        intercepts = intercepts + step.clip(-_LONGEST_STEP, _LONGEST_STEP)
        slope, loss = fitted(centred, intercepts)
    gains = loss + margin * n_free < plain_loss
    # With a handful of samples, inner folds can miss a skill that the model has.
    unskilled = (plain_slope == 0) & (
        np.where(present, counts, np.inf).min(axis=1) >= _MIN_CLASS_SIZE
    )
    min_slope = _MIN_LOG_ODDS * compute_reciprocal(np.abs(scores).max(axis=(1, 2)))
    otherwise = np.where(unskilled[:, None], frequencies, fixed)
    intercepts = np.where(gains[:, None], intercepts - slope[:, None] * means, otherwise)
    slope = np.where(gains, slope, np.maximum(plain_slope, min_slope))
    return slope, np.where(present, intercepts, 0)


def _winsorize_scores(scores: Array, real: Array) -> Array:
    """So that one odd array cannot set the slope."""
    spreads = np.ptp(scores, axis=1) * real
    limits = _WIDEST * compute_positive_median(spreads)[:, None]
    return scores * np.where(spreads > limits, limits * compute_reciprocal(spreads), 1)[:, None]
