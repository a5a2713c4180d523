"""What is tuned, compared and permuted. One definition of each measure serves them all."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import entr

from .._base.bayes import compute_log, resolve_loss
from .._base.pipelines import get_loss
from .._base.predictions import Needs, Predictions
from .._core.arrays import Array, check_choice, format_names
from .._core.data import Data
from .auc import compute_delong_variance, rank_pair_blocks, rank_pairs
from .intervals import Interval, Z, compute_effective_size, compute_relative_loss

if TYPE_CHECKING:
    from .study import CrossValidationOutput

_MIN_VARIANCE = 1e-20  # rounding leaves less than this of a perfect ranking's variance
_MIN_LOG_POSTERIOR = np.log(np.finfo(float).eps)  # a vote can rule the truth out


def sum_by(keys: Array, values: Any, size: int) -> Array:
    """The totals of `values` for the keys 0 to size - 1. A key of -1 counts nowhere.

    Examples
    --------
    >>> sum_by(np.array([0, 2, 0, -1]), np.array([1, 10, 100, 1000]), size=3)
    array([101.,   0.,  10.])
    """
    weights = None if values is None else values.ravel()
    return np.bincount(keys.ravel() + 1, weights, size + 1)[1:]


class Measure:
    """A figure that judges predictions. One that is a mean over them need only define `each`.

    Its interval and its chance level follow from `each`, or from `tally` and `value`.

    Attributes
    ----------
    name : as it is printed
    higher_is_better : bool
    needs : `Needs.CALLS`, `Needs.SCORES` or `Needs.PROBABILITIES`
    for_numbers : whether it judges a regressor instead of a classifier
    compares_samples : whether it pairs samples of different classes that were held out together

    Examples
    --------
    >>> from fastda import DLDA, evaluate
    >>> class Accuracy(Measure):
    ...     name, higher_is_better = "accuracy", True
    ...     def each(self, predictions, truth):
    ...         return predictions.calls == truth
    >>> X, y = [[0], [1], [2], [9], [6], [7], [8], [10]], list("aaaabbbb")
    >>> evaluate(DLDA(), X, y, cv="loo", measure=Accuracy()).estimate
    0.75
    """

    name = "measure"
    higher_is_better = False
    needs = Needs.CALLS
    for_numbers = False
    compares_samples = False
    value_range = (-np.inf, np.inf)
    value_format = "{:.3g}"

    def each(self, predictions: Predictions, truth: Array) -> Array:
        """A value for each (fold, position). `truth` holds class positions, or numbers."""
        raise NotImplementedError(f"{type(self).__name__} must define each, or tally and value")

    def tally(self, predictions: Predictions, truth: Array, keys: Array, size: int) -> Array:
        """A (key, ...) array of sums over the predictions that have each key. See `sum_by`."""
        each = np.asarray(self.each(predictions, truth))
        if each.shape != truth.shape or np.isnan(totals := sum_by(keys, each, size)).any():
            raise ValueError(f"{self.name} must be a number, not NaN, for each (fold, position)")
        return np.stack([totals, sum_by(keys, None, size)], axis=1)

    def value(self, tallies: Array) -> Array:
        """The measure for each key, from its tally. Tallies may have been added together."""
        with np.errstate(invalid="ignore"):
            return tallies[:, 0] / tallies[:, 1]

    def as_loss[Values: (float, Array)](self, values: Values) -> Values:
        return 1 - values if self.higher_is_better else values

    def compute_baseline(self, findings: CrossValidationOutput) -> float:
        """The chance level: the value for the best prediction that ignores the features.

        That is the mean of a continuous outcome. For classes it is one constant call, with the
        class frequencies as posteriors.
        """
        shape = findings.test.shape
        if self.for_numbers:
            constants = [Predictions(np.full(shape, findings.truth.mean()))]
        else:
            counts = findings.class_counts.true
            scores = np.broadcast_to(compute_log(counts), (*shape, len(counts)))
            constants = [
                Predictions(np.broadcast_to(k, shape), scores) for k in np.flatnonzero(counts)
            ]
        truth = findings.data.labels[0, findings.test]
        values = [
            self._compute_mixed_value(findings, constant, [(1, truth)]) for constant in constants
        ]
        # A correlation, for example, has no value for a constant prediction.
        defined = [value for value in values if not np.isnan(value)]
        return min(defined, key=self.as_loss) if defined else self.compute_no_information(findings)

    def compute_no_information(self, findings: CrossValidationOutput) -> float:
        """The value if the same predictions were independent of the class; NaN if unknown."""
        if self.for_numbers or self.compares_samples:
            return np.nan
        counts = findings.class_counts.true
        truths = [(counts[k], np.full_like(findings.test, k)) for k in np.flatnonzero(counts)]
        return self._compute_mixed_value(findings, findings.predictions, truths)

    def _compute_mixed_value(
        self,
        findings: CrossValidationOutput,
        predictions: Predictions,
        truths: list[tuple[int, Array]],
    ) -> float:
        """The value over a mixture of (weight, truth) pairs; NaN if the measure rejects them."""
        keys, weights = np.where(findings.test < 0, -1, 0), [weight for weight, _ in truths]
        with np.errstate(divide="ignore", invalid="ignore"), suppress(ValueError):
            tallies = [self.tally(predictions, truth, keys, 1) for _, truth in truths]
            return float(self.value(np.average(tallies, axis=0, weights=weights))[0])
        return np.nan

    def compute_interval(self, findings: CrossValidationOutput, estimate: float) -> Interval:
        """A 95% interval around `estimate`, for the model fitted on all the samples."""
        loss = self.as_loss(estimate)
        with np.errstate(divide="ignore", invalid="ignore"):
            ends = self._compute_loss_interval(findings, loss)
        low, high = np.sort([self.as_loss(end) for end in ends]).clip(*self.value_range)
        return float(min(low, estimate)), float(max(high, estimate))

    def compute_debiased_loss(self, findings: CrossValidationOutput, estimate: float) -> float:
        """`estimate` as a loss, without what resampling has added beyond guessing."""
        chance = self.as_loss(self.compute_no_information(findings))
        return findings.design.limit_to_chance(self.as_loss(estimate), chance)

    def compute_relative_loss(self, findings: CrossValidationOutput, estimate: float) -> float:
        """0 for a perfect `estimate`, and 1 for one no better than the baseline."""
        baseline = self.compute_baseline(findings)
        return compute_relative_loss(self.as_loss(estimate), self.as_loss(baseline))

    def _compute_loss_interval(self, findings: CrossValidationOutput, loss: float) -> Interval:
        """Wilson's interval for a proportion, and otherwise Student's from the jackknife."""
        design, estimate = findings.design, self.as_loss(loss)
        is_mean = type(self).tally is Measure.tally and type(self).value is Measure.value
        if is_mean and not self.for_numbers:
            losses = self._compute_class_losses(findings)
            if np.isin(losses, (0, 1)).all():
                shares = findings.class_counts.true / len(losses)
                by_prediction, by_class = losses @ shares, losses.mean(axis=0)
                chance = by_prediction.mean()
                variance = by_prediction.var() + shares @ np.square(by_class - chance)
                size = findings.effective_size
                return design.compute_error_interval(loss, size, chance, variance)
        centre = self.compute_debiased_loss(findings, estimate)
        step = self.get_resolution(findings)
        summary = findings.summarize_influences(centre, findings.influences(self), step)
        relative_loss = self.compute_relative_loss(findings, estimate)
        return design.compute_student_interval(summary, relative_loss)

    def get_resolution(self, findings: CrossValidationOutput) -> float:
        """How far one more unit could move a measure that counts calls or ranks."""
        is_counted = self.needs < Needs.PROBABILITIES and not self.for_numbers
        return 1 / findings.n_units if is_counted else 0

    def _compute_class_losses(self, findings: CrossValidationOutput) -> Array:
        """By (prediction, class): the loss of `each` if that class were the true one."""
        test, classes = findings.test, range(len(findings.data.classes))
        values = [self.each(findings.predictions, np.full_like(test, k)) for k in classes]
        return self.as_loss(np.stack(values, axis=2, dtype=float)[test >= 0])

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class _Rate(Measure):
    value_range, value_format = (0, 1), "{:.1%}"


class Error(_Rate):
    name = "error"

    def each(self, predictions: Predictions, truth: Array) -> Array:
        return predictions.calls != truth

    def compute_baseline(self, findings: CrossValidationOutput) -> float:
        return float(np.mean(findings.truth != np.bincount(findings.data.labels[0]).argmax()))

    def compute_no_information(self, findings: CrossValidationOutput) -> float:
        true, called, _ = findings.class_counts
        return float(1 - true / true.sum() @ called / called.sum())

    def _compute_loss_interval(self, findings: CrossValidationOutput, loss: float) -> Interval:
        true, called, _ = np.divide(findings.class_counts, len(findings.truth))
        agreement = true @ called
        variance = true @ np.square(called - agreement) + called @ np.square(true - agreement)
        size = findings.effective_size
        return findings.design.compute_error_interval(loss, size, 1 - agreement, variance)


class _ClassRate(_Rate):
    """The share of correct decisions on whether a sample is of the class at `class_index`."""

    higher_is_better = True
    of_members: bool  # whether it counts the samples of that class, or those of all the others

    def __init__(self, class_index: int) -> None:
        self.class_index = class_index

    def compute_value(self, findings: CrossValidationOutput) -> float:
        true, called, correct = (counts[self.class_index] for counts in findings.class_counts)
        with np.errstate(invalid="ignore"):
            if self.of_members:
                return float(correct / true)
            return float(1 - (called - correct) / (len(findings.truth) - true))

    def compute_no_information(self, findings: CrossValidationOutput) -> float:
        called = findings.class_counts.called[self.class_index] / len(findings.truth)
        return float(called if self.of_members else 1 - called)

    def _compute_loss_interval(self, findings: CrossValidationOutput, loss: float) -> Interval:
        k = self.class_index
        if self.of_members:
            size = findings.class_sizes[k]
        else:
            size = compute_effective_size(findings.tested_units[findings.truth != k])
        # The sum of both error rates is 1 for any calls that ignore the class.
        total = 2 - sum(rate(k).compute_value(findings) for rate in (Sensitivity, Specificity))
        chance = 1 - self.compute_no_information(findings)
        relative_loss = compute_relative_loss(total, 1)
        return findings.design.compute_class_interval(loss, size, chance, relative_loss)


class Sensitivity(_ClassRate):
    name, of_members = "sensitivity", True


class Specificity(_ClassRate):
    name, of_members = "specificity", False


class _MeanLoss(Measure):
    """The mean of non-negative losses. Subclasses compute those for all classes in one pass."""

    value_range = (0, np.inf)

    def compute_no_information(self, findings: CrossValidationOutput) -> float:
        counts = findings.class_counts.true
        return float(self._compute_class_losses(findings).mean(axis=0) @ counts / counts.sum())

    def _compute_loss_interval(self, findings: CrossValidationOutput, loss: float) -> Interval:
        centre = self.compute_debiased_loss(findings, loss)
        summary = findings.summarize_influences(centre, findings.influences(self))
        max_loss = self._compute_class_losses(findings).max()
        baseline = self.compute_baseline(findings)
        # Overconfidence and shifted calls lessen with more samples, even in a model without skill.
        return findings.design.compute_loss_interval(summary, baseline, max_loss, excess=1)


class ExpectedLoss(_MeanLoss):
    name = "expected_loss"

    def __init__(self, loss: Array) -> None:
        self.loss = loss

    def each(self, predictions: Predictions, truth: Array) -> Array:
        return self.loss[truth, predictions.calls]

    def compute_baseline(self, findings: CrossValidationOutput) -> float:
        return float(np.min(findings.class_counts.true @ self.loss) / len(findings.truth))

    def _compute_class_losses(self, findings: CrossValidationOutput) -> Array:
        return self.loss.T[findings.predictions.calls[findings.test >= 0]]


class Brier(_MeanLoss):
    """The squared error of the posteriors: of one class if there are two, else their sum."""

    name, needs, value_format = "brier", Needs.PROBABILITIES, "{:.3f}"

    def each(self, predictions: Predictions, truth: Array) -> Array:
        errors = predictions.posteriors()
        errors -= truth[..., None] == np.arange(errors.shape[2])
        return np.square(errors).sum(axis=2) / (2 if errors.shape[2] == 2 else 1)

    def compute_baseline(self, findings: CrossValidationOutput) -> float:
        shares = findings.class_counts.true / len(findings.truth)
        return float(1 - shares @ shares) / (2 if len(shares) == 2 else 1)

    def _compute_class_losses(self, findings: CrossValidationOutput) -> Array:
        posteriors = findings.predictions.posteriors()[findings.test >= 0]
        losses = np.square(posteriors).sum(axis=1, keepdims=True) - 2 * posteriors + 1
        return losses / (2 if losses.shape[1] == 2 else 1)

    def _compute_loss_interval(self, findings: CrossValidationOutput, loss: float) -> Interval:
        low, high = super()._compute_loss_interval(findings, loss)
        return low, min(high, 1 if len(findings.data.classes) == 2 else 2)


class LogLoss(_MeanLoss):
    name, needs = "log_loss", Needs.PROBABILITIES

    def each(self, predictions: Predictions, truth: Array) -> Array:
        logs = np.take_along_axis(predictions.log_posteriors(), truth[..., None], axis=2)[..., 0]
        return -np.maximum(logs, _MIN_LOG_POSTERIOR)

    def compute_baseline(self, findings: CrossValidationOutput) -> float:
        return float(entr(findings.class_counts.true / len(findings.truth)).sum())

    def _compute_class_losses(self, findings: CrossValidationOutput) -> Array:
        logs = findings.predictions.log_posteriors()[findings.test >= 0]
        return -np.maximum(logs, _MIN_LOG_POSTERIOR)


class RMSE(Measure):
    name, for_numbers = "rmse", True
    value_range, value_format = (0, np.inf), "{:.4g}"

    def each(self, predictions: Predictions, truth: Array) -> Array:
        return np.square(predictions.calls - truth)

    def value(self, tallies: Array) -> Array:
        return np.sqrt(np.maximum(super().value(tallies), 0))

    def compute_baseline(self, findings: CrossValidationOutput) -> float:
        return float(findings.truth.std())

    def _compute_loss_interval(self, findings: CrossValidationOutput, loss: float) -> Interval:
        squares = findings.summarize_influences(loss**2, 2 * loss * findings.influences(self))
        low, high = findings.design.compute_loss_interval(squares, findings.truth.var())
        return low**0.5, high**0.5


class _MeanOfRates(_Rate):
    """Tallies are by (key, (hits, trials), stratum). Strata without trials are left out."""

    def __init__(self, focus: Focus) -> None:
        self.focus = focus

    def value(self, tallies: Array) -> Array:
        hits, trials = tallies[:, 0], tallies[:, 1]
        with np.errstate(invalid="ignore"):
            return np.nansum(hits / trials, axis=1) / (trials > 0).sum(axis=1)

    def compute_no_information(self, findings: CrossValidationOutput) -> float:
        return self.compute_baseline(findings)


def _compute_balanced_size(findings: CrossValidationOutput, classes: Array) -> float:
    """The effective sample size of a mean, over `classes`, of rates within each class."""
    sizes = findings.class_sizes[classes]
    sizes = sizes[sizes > 0]
    return min(len(sizes) ** 2 / (1 / sizes).sum(), findings.effective_size) if len(sizes) else 0


class BalancedError(_MeanOfRates):
    name = "balanced_error"

    def tally(self, predictions: Predictions, truth: Array, keys: Array, size: int) -> Array:
        count = len(self.focus.averaged)
        cells = np.where((keys < 0) | ~self.focus.averaged[truth], -1, keys * count + truth)
        sums = (sum_by(cells, v, size * count) for v in (predictions.calls != truth, None))
        return np.stack([part.reshape(size, -1) for part in sums], axis=1)

    def compute_baseline(self, findings: CrossValidationOutput) -> float:
        return float(1 - 1 / self.focus.averaged.sum())

    def _compute_loss_interval(self, findings: CrossValidationOutput, loss: float) -> Interval:
        size = _compute_balanced_size(findings, self.focus.averaged)
        return findings.design.compute_error_interval(loss, size, self.compute_baseline(findings))


class AUC(_MeanOfRates):
    """The mean over pairs of classes (Hand and Till, 2001), each ranked by its log-odds."""

    name, needs, value_format = "auc", Needs.SCORES, "{:.3f}"
    higher_is_better = compares_samples = True

    def tally(self, predictions: Predictions, truth: Array, keys: Array, size: int) -> Array:
        real, pairs = keys >= 0, self.focus.pairs
        tallies, keys = np.zeros((size, 2, len(pairs))), keys[real]
        for pair, block in rank_pair_blocks(predictions.class_scores(), truth, real, pairs):
            first, count = pair[0], pair[-1] - pair[0] + 1
            cells = keys[block.rows] * count + pair - first
            sums = [sum_by(cells, part, size * count) for part in (block.right, block.others)]
            tallies[..., first : first + count] = np.reshape(sums, (2, size, count)).swapaxes(0, 1)
        return tallies

    def compute_baseline(self, findings: CrossValidationOutput) -> float:
        return 0.5

    def _compute_loss_interval(self, findings: CrossValidationOutput, loss: float) -> Interval:
        """DeLong's interval for one split, and otherwise Wilson's on the disjoint pairs."""
        pairs, test = self.focus.pairs, findings.test
        if not findings.design.is_resampled and not np.isnan(loss):
            scores, labels = findings.predictions.class_scores(), findings.data.labels[0, test]
            ranked = rank_pairs(scores, labels, test >= 0, pairs)
            variance = compute_delong_variance(ranked, findings.truth, findings.tested_units)
            if _MIN_VARIANCE < variance < np.inf:  # a perfect ranking has none, but is no certainty
                return loss - Z * variance**0.5, loss + Z * variance**0.5
        pair_count = _compute_balanced_size(findings, np.unique(pairs)) / 2
        return findings.design.compute_error_interval(loss, pair_count, 0.5)


class Focus(NamedTuple):
    """The classes that the figures are about."""

    averaged: Array  # a mask of those in the balanced error
    ranked: Array  # and of those in the AUC
    positive: int | None = None

    @classmethod
    def of(cls, data: Data, positive: Any = None) -> Focus:
        if data.is_continuous and positive is not None:
            raise ValueError("positive names a class, and a regressor has none")
        names = [] if data.is_continuous else data.classes.tolist()
        if positive is not None and positive not in names:
            raise ValueError(f"positive is {positive!r}, but the classes are {format_names(names)}")
        every = np.ones(len(names), bool)
        return cls(every, every, None if positive is None else names.index(positive))

    @property
    def pairs(self) -> Array:
        classes = np.flatnonzero(self.ranked)
        pairs = classes[np.transpose(np.triu_indices(len(classes), 1))]
        return pairs if self.positive is None else pairs[(pairs == self.positive).any(axis=1)]


TITLES = {
    "error": "Error",
    "balanced_error": "Balanced error",
    "expected_loss": "Expected loss",
    "auc": "AUC",
    "brier": "Brier score",
    "log_loss": "Log loss",
    "rmse": "RMSE",
}


def choose_measure(measure: Any, model: Any, data: Data, focus: Focus | None = None) -> Measure:
    """Resolve a `measure` argument. None is the error, or a regressor's RMSE."""
    if measure is None:
        return RMSE() if data.is_continuous else Error()
    if not isinstance(measure, Measure):
        measure = _get_measure_by_name(measure, model, data, focus or Focus.of(data))
    if measure.for_numbers != data.is_continuous:
        kind = "regressors" if measure.for_numbers else "classifiers"
        raise ValueError(f"the measure {measure.name!r} is for {kind}")
    return measure


def _get_measure_by_name(name: Any, model: Any, data: Data, focus: Focus) -> Measure:
    if isinstance(name, str):
        name = name.lower().replace(" ", "_").replace("-", "_")
    check_choice("measure, unless an instance of fastda.extend.Measure,", name, TITLES)
    classes = np.empty(0) if data.is_continuous else data.classes
    if name == "expected_loss":
        loss = resolve_loss(get_loss(model), classes)
        return ExpectedLoss(1 - np.eye(len(classes)) if loss is None else loss)
    measures = (Error(), BalancedError(focus), AUC(focus), Brier(), LogLoss(), RMSE())
    return next(measure for measure in measures if measure.name == name)
