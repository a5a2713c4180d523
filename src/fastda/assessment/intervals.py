"""95% intervals for the loss of a model fitted on all the samples.

Each is a textbook interval at an effective sample size: the number of tested units (samples, or
groups), divided by the design effect of the resampling. One split has a design effect of 1.
benchmarks/coverage.py measures the coverage, and the constants here were chosen with it.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, stdtrit

from .._core.arrays import Array

Z = 1.959963984540054
Interval = tuple[float, float]
_OVERLAP_EXPONENT = 5  # of the training fraction, in the design effect
_LEARNING_SLOPE = 1.2  # relative gain in skill for each relative gain in training size
_MAX_LEARNING_SIZE = 500  # units, beyond which that gain decays
_MAX_LOG_ODDS_GAIN = 1.6  # for a rate: the odds of an error fall at most fivefold
_CHANCE_MARGIN = 0.25  # times 1 / sqrt(size): half the standard error of a guess
_HEAVY_TAIL_SIZE = 20  # units at which the sample variance of an unbounded loss is doubled


def compute_wilson_bound[Rate: (float, Array)](rate: Rate, size: float, side: int) -> Rate:
    """Return the lower (`side` -1) or upper (`side` 1) end of Wilson's score interval."""
    spread = Z * np.sqrt(rate * (1 - rate) * size + Z**2 / 4)
    return np.clip((rate * size + Z**2 / 2 + side * spread) / (size + Z**2), 0, 1)


def compute_effective_size(units: Array) -> float:
    """Return Kish's effective sample size for predictions that belong to these `units`."""
    weights = np.bincount(units).astype(float)
    return float(weights.sum() ** 2 / np.square(weights).sum()) if len(units) else 0.0


def compute_relative_loss(loss: float, chance_loss: float) -> float:
    """Return `loss / chance_loss`, from 0 for a perfect model to 1 for one without skill."""
    return loss / chance_loss if 0 <= loss < chance_loss else 1.0


class Design(NamedTuple):
    """The properties of a set of splits that determine its intervals."""

    n_splits: int
    test_fraction: float  # of the samples, in one split
    repeats: float  # the mean number of tests of a sample that is tested at all
    unit_count: int  # in the data, tested or not

    @property
    def is_resampled(self) -> bool:
        return self.n_splits > 1

    @property
    def learning_gain(self) -> float:
        """The fraction by which the final model's skill may exceed that of the tested models."""
        if not self.is_resampled:
            return 0.0
        size_gain = self.test_fraction / max(1 - self.test_fraction, 0.1)
        return _LEARNING_SLOPE * size_gain * min(_MAX_LEARNING_SIZE / self.unit_count, 1) ** 2

    def compute_design_effect(self, relative_loss: float = 1) -> float:
        """Return the variance of an estimate over that of independent units, which is below 4.

        Each unit trains the models that test the others. That correlates the losses, most where
        the training sets overlap, the splits are not repeated and the model fits noise.
        """
        if not self.is_resampled:
            return 1.0
        overlap = (1 - self.test_fraction) ** _OVERLAP_EXPONENT
        return 1 + (1 + 2 / self.repeats) * overlap * relative_loss

    def limit_to_chance(self, loss: float, no_information_loss: float) -> float:
        """Return `loss`, at most `no_information_loss` if resampled, as in the .632+ estimate.

        Holding a sample out turns the model against its class, so noise looks worse than guessing.
        """
        return float(np.fmin(loss, no_information_loss)) if self.is_resampled else loss

    def compute_error_interval(
        self, error: float, size: float, chance: float, chance_variance: float = 0
    ) -> Interval:
        """Return Wilson's interval for an `error` whose no-information rate is `chance`.

        `chance_variance` is the variance of that rate for one unit.
        """
        if not self.is_resampled or np.isnan(error) or not size:
            return _compute_wilson_interval(error, size)
        centre, low_size = min(error, chance), size / self.compute_design_effect()
        high_size = size / self.compute_design_effect(compute_relative_loss(error, chance))
        # A fitted model is seldom truly worse than its own calls in random order.
        limit = chance + Z * (chance_variance / low_size) ** 0.5 + _CHANCE_MARGIN / size**0.5
        high = min(compute_wilson_bound(centre, high_size, 1), limit)
        return self._compute_lower_end(centre, low_size, chance), float(max(high, error))

    def compute_class_interval(
        self, error: float, size: float, chance: float, relative_loss: float
    ) -> Interval:
        """Return Wilson's interval for the `error` within one class, or within all the others.

        Fits without skill (`relative_loss` near 1) shift calls between classes, so this rate can be
        truly worse than `chance`, and its design effect is larger.
        """
        if not self.is_resampled or np.isnan(error) or not size:
            return _compute_wilson_interval(error, size)
        low_size, high_size = (
            size / (self.compute_design_effect(weight) + relative_loss)
            for weight in (1, relative_loss)
        )
        centre = min(error, chance)
        high = 1 - self._compute_lower_end(1 - centre, high_size, 0.5)
        return self._compute_lower_end(centre, low_size, 0.5), max(high, error)

    def _compute_lower_end(self, rate: float, size: float, chance: float) -> float:
        low = float(compute_wilson_bound(rate, size, -1))
        if 0 < low < chance < 1:
            gain = self.learning_gain * (logit(chance) - logit(low))
            low = expit(logit(low) - min(gain, _MAX_LOG_ODDS_GAIN))
        # An expected count that rounds to 0: the final model may make none of the observed errors.
        return 0.0 if low * size < 0.5 else float(low)

    def compute_loss_interval(
        self, losses: LossSummary, baseline: float, max_loss: float = 0, excess: float = 0
    ) -> Interval:
        """Return the score interval for a mean of non-negative losses.

        Their variance is taken as proportional to their mean. The estimate of that ratio includes
        one further loss of `max_loss`, which a small sample may not have met. Skill is
        log(`baseline` / loss), plus an `excess` that more samples remove from any model.
        """
        mean, variance, count = losses
        if count < 2 or not np.isfinite(variance):
            return 0.0, np.inf
        if not mean and not max_loss:
            return 0.0, 0.0
        dispersion = (variance * count**2 + max_loss**2) / (mean * count + max_loss)
        gain = self.learning_gain
        if self.is_resampled:
            weight = (1 + compute_relative_loss(mean, baseline)) / 2
            dispersion *= self.compute_design_effect(weight) * (1 + gain)
            dispersion *= 1 + _HEAVY_TAIL_SIZE / count
        shift = stdtrit(count - 1, 0.975) ** 2 * dispersion / count / 2
        spread = np.sqrt(2 * shift * mean + shift**2)
        low = max(mean + shift - spread, 0)
        low *= (compute_relative_loss(low, baseline) / np.exp(excess)) ** gain
        if self.is_resampled and low * count < dispersion / 2:  # as in `_compute_lower_end`
            low = 0
        return float(low), float(mean + shift + spread)

    def compute_student_interval(self, losses: LossSummary, relative_loss: float) -> Interval:
        """Return Student's interval, for a figure of any sign such as a paired difference."""
        mean, variance, count = losses
        if count < 2 or not np.isfinite(variance):
            return -np.inf, np.inf
        variance *= self.compute_design_effect((1 + relative_loss) / 2)
        half_width = stdtrit(count - 1, 0.975) * variance**0.5 * (1 + self.learning_gain)
        return float(mean - half_width), float(mean + half_width)


class LossSummary(NamedTuple):
    """An estimate, and its variance if the `unit_count` tested units were independent."""

    estimate: float
    variance: float
    unit_count: int


def _compute_wilson_interval(rate: float, size: float) -> Interval:
    if np.isnan(rate) or not size:
        return np.nan, np.nan
    return float(compute_wilson_bound(rate, size, -1)), float(compute_wilson_bound(rate, size, 1))
