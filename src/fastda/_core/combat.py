"""ComBat (Johnson, Li and Rabinovic, 2007), with the training set as the reference batch."""

import numpy as np

from .arrays import Array, compute_reciprocal

_TOLERANCE = 1e-9  # for the relative change of a variance in one step
_MAX_ITERATIONS = 200
_ROUNDING = 1e-20  # of a gene's squared shift: a variance below this is no spread


def apply_combat(X: Array, typical: Array, means: Array, variances: Array) -> Array:
    """A batch moved onto the reference's gene means and variances, whose divisor is n.

    It is estimated from the `typical` rows. A gene without spread on either side is set to the
    reference's mean. NaN stays.
    """
    Z = X - means
    Z *= compute_reciprocal(np.sqrt(variances))
    seen = ~np.isnan(Z) & typical[:, None]
    n = seen.sum(axis=0)
    shifts = Z.sum(axis=0, where=seen) * compute_reciprocal(n)
    scatter = np.square(Z - shifts).sum(axis=0, where=seen)
    varies = scatter > _ROUNDING * n * shifts**2
    factors = np.zeros(len(means))
    shifts[varies], spreads = _shrink_parameters(shifts[varies], scatter[varies], n[varies])
    factors[varies] = np.sqrt(variances[varies] / spreads)
    Z -= shifts
    Z *= factors
    Z += means
    return Z


def _shrink_parameters(shifts: Array, scatter: Array, n: Array) -> tuple[Array, Array]:
    """Each gene's shift and variance, drawn towards a normal and an inverse gamma prior."""
    observed = scatter / (n - 1)
    if len(shifts) < 2 or not observed.var() or not shifts.var():  # no prior can be estimated
        return shifts, observed
    prior_mean, prior_variance = shifts.mean(), shifts.var(ddof=1)
    shape = 2 + observed.mean() ** 2 / observed.var(ddof=1)
    scale, variances = observed.mean() * (shape - 1), observed
    for _ in range(_MAX_ITERATIONS):
        drawn = (prior_variance * n * shifts + variances * prior_mean) / (
            prior_variance * n + variances
        )
        before = variances
        variances = ((scatter + n * (shifts - drawn) ** 2) / 2 + scale) / (n / 2 + shape - 1)
        if np.abs(variances / before - 1).max() < _TOLERANCE:
            break
    return drawn, variances
