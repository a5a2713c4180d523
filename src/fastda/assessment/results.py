"""What `evaluate` and `validate` return. Figures come from the predictions, on first use."""

import html
import textwrap
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._base.inputs import sample_names
from .._core.arrays import Array
from .._core.text import escape_control_characters
from .._engine.splits import Resubstitution
from . import summaries
from .intervals import Interval
from .measures import TITLES, Measure, choose_measure
from .study import CrossValidationOutput

_TIE = 1e-12  # a permutation that is relatively so near to the true labels does as well


class BaseResult:
    """What results for classes and for continuous outcomes share.

    `measured` is `findings` itself, unless the measure needed splits of its own.
    """

    def __init__(
        self, findings: CrossValidationOutput, measured: CrossValidationOutput, measure: Measure
    ) -> None:
        self._findings, self._measured, self._measure = findings, measured, measure
        self._data, self._real = findings.data, findings.test >= 0
        self._rows, self._calls = findings.test[self._real], findings.predictions.calls[self._real]
        self._truth = findings.truth
        self.method = str(findings.plan)
        if self._data.groups is not None:
            self.method += ", by group"
        self.notes: list[str] = []
        self.replicates: list[list[Any]] = []
        self.unfamiliar: int | None = None
        self.batch: Any = None
        self.optimistic = isinstance(findings.plan, Resubstitution)
        self.is_continuous = self._data.is_continuous
        self.n_splits = len(findings.test)
        self._error_measure = choose_measure(None, None, self._data)
        # A study measures the error first, and the chosen measure last.
        errors, values = findings.values[0], measured.values[-1]
        self.error, self.measure, self.estimate = float(errors[0]), measure.name, float(values[0])
        self.null_errors = self.null_estimates = self.p_value = None
        if len(values) > 1:
            losses = measure.as_loss(values)
            worse = np.count_nonzero(losses > losses[0] + _TIE * abs(losses[0]))
            self.null_errors, self.null_estimates = errors[1:], values[1:]
            self.p_value = (len(values) - int(worse)) / len(values)

    @cached_property
    def interval(self) -> Interval:
        """A 95% interval for `error`. Resubstitution gets no upper limit."""
        return self._compute_interval(self._error_measure, self._findings, self.error)

    @cached_property
    def baseline(self) -> float:
        """The `error` of always calling the largest class, or of always predicting the mean."""
        return self._error_measure.compute_baseline(self._findings)

    @cached_property
    def measure_interval(self) -> Interval:
        """A 95% interval for `estimate`, the value of the chosen measure."""
        return self._compute_interval(self._measure, self._measured, self.estimate)

    @cached_property
    def measure_baseline(self) -> float:
        """The chosen measure's chance level: its value for the best constant prediction."""
        return self._measure.compute_baseline(self._measured)

    @property
    def verdict(self) -> str:
        """The result in a few plain sentences, which judge the chosen measure first."""
        return " ".join(summaries.build_verdict(self))

    def difference_from(self, other: BaseResult) -> tuple[float, float, float]:
        """The measure less that of a model on the same splits, and a 95% interval for that."""
        measure, findings = self._measure, self._measured
        if not np.array_equal(findings.test, other._measured.test):
            raise ValueError("a paired difference needs the same splits; use compare")
        difference = self.estimate - other.estimate
        influences = findings.influences(measure) - other._measured.influences(other._measure)
        # Two models whose calls agreed on every sample here may yet differ on the next.
        step = 0 if other is self else measure.get_resolution(findings)
        low, high = findings.design.compute_student_interval(
            findings.summarize_influences(difference, influences, step),
            max(self._relative_loss, other._relative_loss),
        )
        shift = other._resampling_bias - self._resampling_bias
        return difference, low + min(shift, 0), high + max(shift, 0)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each held-out prediction.

        The columns are `split`, `sample`, `true`, `predicted` and, if there are posteriors,
        `p_<class>`.
        """
        keys = {"split": np.nonzero(self._real)[0], "sample": self._names[self._rows]}
        return pd.DataFrame(keys | self._build_columns())

    @cached_property
    def genes(self) -> pd.Series | None:
        """The share of folds that chose each gene, or None if no step chooses genes."""
        if self._findings.gene_counts is None:
            return None
        shares = self._findings.gene_counts / self.n_splits
        return pd.Series(shares, getattr(self._data.table.source, "columns", None), name="chosen")

    @cached_property
    def split_errors(self) -> Array:
        """The error in each split."""
        return self._group_errors(np.arange(self.n_splits)[:, None], self.n_splits)

    @cached_property
    def split_estimates(self) -> Array:
        """The chosen measure in each of its splits; NaN where it is undefined."""
        measure, split_count = self._measure, len(self._measured.test)
        keys = np.arange(split_count)[:, None]
        return measure.value(self._measured.tally(measure, keys, split_count))

    @cached_property
    def sample_errors(self) -> pd.Series:
        """Each sample's error over the splits that held it out; NaN if none did."""
        errors = self._group_errors(self._findings.test, len(self._names))
        return pd.Series(errors, self._names, name="error")

    @property
    def _names(self) -> pd.Index:
        return sample_names(self._data.table.source)

    @property
    def _measures_error(self) -> bool:
        return type(self._measure) is type(self._error_measure)

    @cached_property
    def _relative_loss(self) -> float:
        return self._measure.compute_relative_loss(self._measured, self.estimate)

    @cached_property
    def _resampling_bias(self) -> float:
        """How far `estimate` is worse than guessing, in the measure's own direction."""
        measure = self._measure
        loss = measure.compute_debiased_loss(self._measured, self.estimate)
        return (
            0.0 if loss == measure.as_loss(self.estimate) else self.estimate - measure.as_loss(loss)
        )

    def _compute_interval(
        self, measure: Measure, findings: CrossValidationOutput, estimate: float
    ) -> Interval:
        low, high = measure.compute_interval(findings, estimate)
        if not self.optimistic:
            return low, high
        lowest, highest = measure.value_range
        return (float(lowest), high) if measure.higher_is_better else (low, float(highest))

    def _format_figure(self, measure: Measure, estimate: float, interval: Interval) -> str:
        if np.isnan(estimate):
            return "not measured"
        if self.optimistic:
            return measure.value_format.format(estimate)
        return summaries.format_interval(estimate, *interval, measure.value_format)

    def _build_intervals_table(self, rows: dict[str, tuple[float, float, float]]) -> pd.DataFrame:
        """Tabulate `rows`, and the chosen measure if they lack it."""
        if self.measure not in rows:
            rows = rows | {self.measure: (self.estimate, *self.measure_interval)}
        names = pd.Index(list(rows), name="measure")
        return pd.DataFrame(list(rows.values()), names, ["estimate", "low", "high"], dtype=float)

    def _group_errors(self, keys: Array, size: int) -> Array:
        return self._error_measure.value(self._findings.tally(self._error_measure, keys, size))

    def _build_columns(self) -> dict[str, Array]:
        decode = self._data.target.decode
        return {"true": decode(self._truth), "predicted": decode(self._calls)}

    def _format_figures(self) -> dict[str, str]:
        raise NotImplementedError

    def _build_tables(self) -> dict[str, pd.DataFrame]:
        return {}

    def summary(self) -> dict[str, str]:
        """The printed figures, by name."""
        lines = {"Method": self.method, "Samples": f"{len(self._names):,}"} | self._format_figures()
        if (batch := self.batch) is not None:
            form = "RMSE {:.4g}" if self.is_continuous else "{:.1%} error"
            batches = "1 batch" if batch.n_batches == 1 else f"{batch.n_batches} batches"
            lines["Batch alone"] = f"{form.format(batch.error_from_batch)}, from {batches}"
            if batch.held_out_error is not None:
                lines["Batch held out"] = (
                    f"{form.format(batch.held_out_error)}, on each batch in turn"
                )
        if self.unfamiliar is not None:
            lines["Unfamiliar"] = f"{self.unfamiliar:,} of the samples"
        title = TITLES.get(self.measure, self.measure)
        if not self._measures_error:
            lines[title] = self._format_figure(self._measure, self.estimate, self.measure_interval)
        if self.null_errors is not None:
            test = f"{len(self.null_errors):,} permutations"
            if self._data.batch is not None:
                test += " within batches"
            if title not in ("Error", "RMSE"):
                test += f"; {title}"
            lines["p-value"] = f"{self.p_value:.3g} ({test})"
        return lines

    def __repr__(self) -> str:
        figures = self.summary()
        width = max(15, *(len(name) + 1 for name in figures))
        lines = [f"{name + ':':{width}} {value}" for name, value in figures.items()]
        notes = ["\n" + textwrap.fill(note, 100, break_on_hyphens=False) for note in self.notes]
        tables = [f"\n{name}\n{table.to_string()}" for name, table in self._build_tables().items()]
        return escape_control_characters("\n".join(lines + tables + notes))

    def _repr_html_(self) -> str:
        figures = pd.Series(self.summary()).to_frame().to_html(header=False)
        tables = [
            f"<p>{html.escape(n)}</p>{table.to_html()}" for n, table in self._build_tables().items()
        ]
        return "".join([figures, *tables, *(f"<p>{html.escape(note)}</p>" for note in self.notes)])


class RegressionResult(BaseResult):
    """The assessment of a regressor. Every error is a root mean square.

    Attributes
    ----------
    error, rmse : of the held-out predictions
    r_squared : `1 - (rmse / baseline) ** 2`; below 0 is worse than the mean
    method, n_splits, measure, estimate, p_value, null_estimates, null_errors : as for `Result`
    optimistic, notes, replicates, batch, unfamiliar : as for `Result`

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from fastda import evaluate
    >>> result = evaluate(LinearRegression(), [[1], [2], [3], [4]], [1.0, 2.5, 2.5, 4.0], cv="loo")
    >>> round(result.rmse, 2), round(result.baseline, 2)
    (0.58, 1.06)
    """

    def __init__(self, *shared: Any) -> None:
        super().__init__(*shared)
        self.rmse = self.error
        self.r_squared = 1 - (self.rmse / self.baseline) ** 2 if self.baseline else np.nan

    @property
    def intervals(self) -> pd.DataFrame:
        """The `estimate`, `low` and `high` of the RMSE and of the chosen measure."""
        return self._build_intervals_table({"rmse": (self.rmse, *self.interval)})

    def _format_figures(self) -> dict[str, str]:
        return {
            "RMSE": self._format_figure(self._error_measure, self.rmse, self.interval),
            "Baseline": f"{self.baseline:.4g} (always predicting the mean)",
            "R-squared": f"{self.r_squared:.3f}",
        }
