"""The result for a classifier."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._base.inputs import find_class_indices
from .._base.predictions import Needs
from .._core.arrays import Array, check_number
from .._engine.splits import MAX_PAIRS
from . import summaries
from .auc import compute_roc_curve, holds_out_pairs, rank_pairs
from .intervals import Interval, compute_effective_size, compute_wilson_bound
from .measures import (
    AUC,
    BalancedError,
    Brier,
    Error,
    ExpectedLoss,
    Focus,
    LogLoss,
    Measure,
    Sensitivity,
    Specificity,
)
from .results import BaseResult
from .study import CrossValidationOutput


class Result(BaseResult):
    """The assessment of a classifier.

    Attributes
    ----------
    error : the share of held-out predictions that are wrong
    method, n_splits : what was run
    measure, estimate : the name of the chosen measure, and its value
    p_value, null_estimates, null_errors : None without `permutations`
    optimistic : True for resubstitution
    most_pairs : 2,000 unless it is set
        How many pairs the AUC may hold out after leave-one-out. Set it before asking for `auc`.
    notes : sentences on whatever limits the figures
    replicates : the names of the samples in each group of replicates that was found
    batch : None without `batch=`
        `n_batches`; `error_from_batch`, of predicting from batch alone; `held_out_error` and, by
        batch, `held_out_errors`, of the model on a batch that it has not seen; `is_confounded`.
    unfamiliar : from `validate`, the number of unfamiliar samples; None if the model cannot tell

    Examples
    --------
    >>> from fastda import DLDA, datasets, evaluate
    >>> result = evaluate(DLDA(), *datasets.load_khan(return_X_y=True), cv="loo", positive="EWS")
    >>> round(result.sensitivity, 2), round(result.specificity, 2)
    (0.76, 1.0)
    >>> result.confusion.loc["EWS"].to_dict()
    {'BL': 1, 'EWS': 22, 'NB': 2, 'RMS': 4}
    """

    def __init__(
        self,
        *shared: Any,
        loss: Array | None,
        focus: Focus,
        apparent: CrossValidationOutput | None = None,
        pairs: Callable[[int], CrossValidationOutput] | None = None,
    ) -> None:
        super().__init__(*shared)
        self.classes, self._loss, self._focus = self._data.classes, loss, focus
        self.positive = None if focus.positive is None else self.classes.tolist()[focus.positive]
        self._apparent, self._leave_pairs_out = apparent, pairs
        self.most_pairs = MAX_PAIRS

    @cached_property
    def balanced_interval(self) -> Interval:
        """A 95% interval for the balanced error."""
        measure = BalancedError(self._focus)
        return self._compute_interval(measure, self._findings, self.balanced_error)

    @cached_property
    def intervals(self) -> pd.DataFrame:
        """The `estimate`, `low` and `high` of each figure, and of the chosen measure.

        The figures are the error, balanced error, sensitivity, specificity and AUC. Of several
        classes, none of them `positive`, each has rows such as "sensitivity (EWS)".
        """
        rows = {
            "error": (self.error, *self.interval),
            "balanced_error": (self.balanced_error, *self.balanced_interval),
        }
        for rate in (Sensitivity, Specificity):
            if self._of_interest is None:
                for k, name in enumerate(self.classes):
                    rows[f"{rate.name} ({name})"] = self._compute_class_figure(rate(k))
            else:
                rows[rate.name] = self._compute_class_figure(rate(self._of_interest))
        if self.auc is not None:
            rows["auc"] = (self.auc, *self._compute_auc_interval(self.auc))
        return self._build_intervals_table(rows)

    @property
    def balanced_baseline(self) -> float:
        """The balanced error of guessing, or of always calling any one class."""
        return BalancedError(self._focus).compute_baseline(self._findings)

    @property
    def largest_class(self) -> Any:
        """The call behind `baseline`."""
        return self.classes[np.bincount(self._data.labels[0]).argmax()]

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """Counts of predictions, with true classes in rows."""
        return self._cross_tabulate(None)

    @cached_property
    def sample_confusion(self) -> pd.DataFrame:
        """`confusion` by sample: one that was tested several times is shared among its calls."""
        times = np.bincount(self._rows)[self._rows]
        return self._cross_tabulate(None if times.max() == 1 else 1 / times)

    def _cross_tabulate(self, weights: Array | None) -> pd.DataFrame:
        size = len(self.classes)
        counts = np.bincount(self._truth * size + self._calls, weights, size**2)
        axes = (pd.Index(self.classes, name=name) for name in ("true", "predicted"))
        return pd.DataFrame(counts.reshape(size, size), *axes)

    @cached_property
    def class_errors(self) -> pd.Series:
        """The error within each true class."""
        truth = self._data.labels[0, self._findings.test]
        return pd.Series(self._group_errors(truth, len(self.classes)), self.classes, name="error")

    @cached_property
    def balanced_error(self) -> float:
        """The mean of the class errors."""
        return self._findings.value(BalancedError(self._focus))

    @property
    def sensitivity(self) -> Any:
        """For `positive`, or the second of two classes; otherwise a Series, by class."""
        return self._compute_class_rates(Sensitivity)

    @property
    def specificity(self) -> Any:
        """For the same class as `sensitivity`, or by class."""
        return self._compute_class_rates(Specificity)

    def predictive_values(
        self, prevalence: float | None = None, positive: Any = None
    ) -> tuple[float, float]:
        """The positive and negative predictive values, by default at the data's own prevalence.

        `positive` names the class; it defaults to that of `sensitivity`.
        """
        k = self._find_class_index(positive)
        share = float(np.mean(self._truth == k)) if prevalence is None else prevalence
        check_number("prevalence", share, 0, 1)
        sensitivity, specificity = (
            rate(k).compute_value(self._findings) for rate in (Sensitivity, Specificity)
        )
        right = np.array([sensitivity * share, specificity * (1 - share)])
        wrong = np.array([(1 - specificity) * (1 - share), (1 - sensitivity) * share])
        with np.errstate(invalid="ignore"):
            positive_value, negative_value = right / (right + wrong)
        return float(positive_value), float(negative_value)

    def confident(self, min_probability: float) -> tuple[float, float]:
        """The share of calls that have at least this posterior, and the error among those."""
        posteriors = self._findings.predictions.posteriors()[self._real]
        made = posteriors[np.arange(len(posteriors)), self._calls] >= min_probability
        wrong = (self._calls != self._truth)[made]
        return float(made.mean()), float(wrong.mean()) if made.any() else np.nan

    @cached_property
    def expected_loss(self) -> float:
        """The mean cost under the model's `loss`; without one, the error."""
        return self._findings.value(Error() if self._loss is None else ExpectedLoss(self._loss))

    @cached_property
    def brier(self) -> float | None:
        """The squared error of the posteriors: of one class if there are two, else their sum.

        None if the model gives no probabilities.
        """
        return self._value(Brier())

    @cached_property
    def log_loss(self) -> float | None:
        """Minus the mean log-posterior of the true class. None without probabilities."""
        return self._value(LogLoss())

    @cached_property
    def auc(self) -> float | None:
        """From samples held out together. After leave-one-out, asking runs leave-pair-out.

        None if the model gives no scores.
        """
        if not self._findings.predictions.has(Needs.SCORES):
            return None
        return self._paired.value(AUC(self._focus))

    def roc(self, positive: Any = None) -> pd.DataFrame:
        """One class's ROC curve, from the comparisons that `auc` counts, so with the same area.

        The columns are `false_positives` and `sensitivity`, and those again with `_low` and
        `_high`, which bound an approximate 95% band. Of several classes, each other one counts
        equally. `positive` is as for `predictive_values`.
        """
        k, found = self._find_class_index(positive), self._paired
        real, pairs = found.test >= 0, self._focus._replace(positive=k).pairs
        scores, labels = found.predictions.class_scores(), self._data.labels[0, found.test]
        is_positive = found.truth == k
        rates = compute_roc_curve(
            rank_pairs(scores, labels, real, pairs), is_positive, found.test[real]
        )
        # Both rates move at once, so each takes half of the variance.
        sizes = (
            2
            * compute_effective_size(found.tested_units[among])
            / found.design.compute_design_effect()
            for among in (~is_positive, is_positive)
        )
        columns: dict[str, Array] = {}
        for name, rate, size in zip(("false_positives", "sensitivity"), rates, sizes, strict=True):
            ends = {
                f"{name}_low": compute_wilson_bound(rate, size, -1),
                f"{name}_high": compute_wilson_bound(rate, size, 1),
            }
            columns |= {name: rate} | ends
        return pd.DataFrame(columns)

    @cached_property
    def bootstrap(self) -> dict[str, float] | None:
        """Under `Bootstrap`: Efron and Tibshirani's "oob", ".632" and ".632+" estimates."""
        if self._apparent is None:
            return None
        labels, calls = self._data.labels[0], self._apparent.predictions.calls[0]
        size = len(self.classes)
        apparent, out_of_bag = float(np.mean(labels != calls)), float(self.sample_errors.mean())
        agreement = np.bincount(labels, minlength=size) @ np.bincount(calls, minlength=size)
        chance = 1 - float(agreement) / len(labels) ** 2
        capped = min(out_of_bag, chance)
        overfit = (capped - apparent) / (chance - apparent) if capped > apparent else 0
        plain = 0.368 * apparent + 0.632 * out_of_bag
        extra = (capped - apparent) * 0.368 * 0.632 * overfit / (1 - 0.368 * overfit)
        return {"oob": out_of_bag, ".632": plain, ".632+": plain + extra}

    @property
    def _of_interest(self) -> int | None:
        if self._focus.positive is not None:
            return self._focus.positive
        return 1 if len(self.classes) == 2 else None

    def _find_class_index(self, positive: Any) -> int:
        if positive is not None:
            return find_class_indices(self.classes, np.array([positive], object))[0]
        if self._of_interest is None:
            raise ValueError("with more than two classes, name the positive one")
        return self._of_interest

    def _value(self, measure: Measure) -> float | None:
        found = self._findings
        return found.value(measure) if found.predictions.has(measure.needs) else None

    @cached_property
    def _paired(self) -> CrossValidationOutput:
        """Predictions in which samples of different classes were held out together."""
        self._findings.predictions.class_scores()  # raises if the model gives none
        if self._measure.compares_samples:
            return self._measured
        if self._leave_pairs_out is None or self._has_pairs():
            return self._findings
        return self._leave_pairs_out(self.most_pairs)

    def _compute_auc_interval(self, auc: float) -> Interval:
        return self._compute_interval(AUC(self._focus), self._paired, auc)

    def _compute_class_figure(self, rate: Sensitivity | Specificity) -> tuple[float, float, float]:
        estimate = rate.compute_value(self._findings)
        return estimate, *self._compute_interval(rate, self._findings, estimate)

    def _has_pairs(self) -> bool:
        test = self._findings.test
        return holds_out_pairs([(test, self._data.labels[0, test])])

    def _compute_class_rates(self, rate: type[Sensitivity | Specificity]) -> float | pd.Series:
        if self._of_interest is not None:
            return rate(self._of_interest).compute_value(self._findings)
        values = [rate(k).compute_value(self._findings) for k in range(len(self.classes))]
        return pd.Series(values, self.classes)

    def _build_columns(self) -> dict[str, Array]:
        columns = super()._build_columns()
        if self._findings.predictions.has(Needs.PROBABILITIES):
            posteriors = self._findings.predictions.posteriors()[self._real].T
            columns |= {f"p_{name}": p for name, p in zip(self.classes, posteriors, strict=True)}
        return columns

    def _format_figures(self) -> dict[str, str]:
        def format_rate(rate: Sensitivity | Specificity) -> str:
            estimate, low, high = self._compute_class_figure(rate)
            return self._format_figure(rate, estimate, (low, high))

        balanced = BalancedError(self._focus), self.balanced_error, self.balanced_interval
        figures = {
            "Error": self._format_figure(self._error_measure, self.error, self.interval),
            "Baseline": f"{self.baseline:.1%} (always calling {self.largest_class})",
            "Balanced error": self._format_figure(*balanced),
        }
        if self.bootstrap:
            figures["Bootstrap"] = ", ".join(f"{n} {v:.1%}" for n, v in self.bootstrap.items())
        if (k := self._focus.positive) is not None:
            figures["Sensitivity"] = f"{format_rate(Sensitivity(k))} for {self.positive}"
            figures["Specificity"] = format_rate(Specificity(k))
        elif len(self.classes) == 2:
            for k, name in enumerate(self.classes):
                figures[f"Right in {name}"] = format_rate(Sensitivity(k))
        if self._loss is not None:
            figures["Expected loss"] = f"{self.expected_loss:.3g}"
        # Printing never starts a leave-pair-out study, nor ranks a great many pairs of classes.
        has_few_classes = len(self.classes) <= summaries.MAX_CLASSES
        if has_few_classes and self.brier is not None:
            figures["Brier score"] = f"{self.brier:.3f}"
        is_available = "_paired" in vars(self) or self._measure.compares_samples
        if (is_available or (has_few_classes and self._has_pairs())) and self.auc is not None:
            interval = self._compute_auc_interval(self.auc)
            figures["AUC"] = self._format_figure(AUC(self._focus), self.auc, interval)
        return figures

    def _build_tables(self) -> dict[str, pd.DataFrame]:
        return summaries.build_confusion_table(self)
