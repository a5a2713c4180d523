"""What `classify`, `validate` and `explain` share: a batch's predictions, and which to trust."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._base.inputs import as_table, sample_names, to_dense, to_matrix
from .._base.predictions import Predictions
from .._base.scale import disable_scale_checks
from .._base.transformer import copy_labels
from .._core.arrays import Array, format_names, take_indices
from .inspection import MIN_COHORT_SIZE, Inspection
from .missing import Completed, Imputed, complete_genes, fill_missing_values, mark_overly_imputed
from .outliers import flag_outlier_driven_predictions, mark_unverified
from .parts import UnwrappedModel
from .rule import get_training_summary

ASSUMPTION = (
    "The samples were adjusted to the training set by ComBat. That assumes they are one batch, of "
    "the same tissue, with a similar mix of classes; otherwise it makes the calls worse."
)


class Screened(NamedTuple):
    samples: pd.Index
    values: Any  # as the predictor got them
    predictions: Predictions
    unfamiliar: Array | None  # None if the model does not remember its training arrays
    mark_training_samples: Callable[[], Array] | None = None

    def select_rows(self, rows: Array) -> Screened:
        calls, scores, *_ = self.predictions
        predictions = self.predictions._replace(
            calls=calls[:, rows], scores=None if scores is None else scores[:, rows]
        )
        unfamiliar = None if self.unfamiliar is None else self.unfamiliar[rows]
        return Screened(
            self.samples[rows], take_indices(self.values, rows, 0), predictions, unfamiliar
        )


def screen_samples(parts: UnwrappedModel, X: Any, adjust: bool) -> Screened:
    table = as_table(X)
    if not table.shape[0]:
        to_matrix(table)  # has the error
    samples = sample_names(table)
    samples = samples.set_names("sample") if samples.names == [None] else samples
    completed = complete_genes(parts, table)
    try:
        return _screen_completed(parts, completed, samples, adjust, None)
    except ValueError:
        # NaN is looked for only now, since that takes as long as the prediction itself.
        if (filled := fill_missing_values(parts, completed.table)) is None:
            raise
    return _screen_completed(parts, completed._replace(table=filled[0]), samples, adjust, filled[1])


def _screen_completed(
    parts: UnwrappedModel,
    completed: Completed,
    samples: pd.Index,
    adjust: bool,
    filled: Imputed | None,
) -> Screened:
    table, absent, centre = completed
    inspection = Inspection(parts, table, absent, adjust, filled)
    hidden = parts.hidden if inspection.watcher is None else None
    is_judged = inspection.watcher is not None or hidden is not None
    with disable_scale_checks() if is_judged else nullcontext():
        values = inspection.run(parts.steps, table)
        if filled is not None and (summary := get_training_summary(parts)) is not None:
            stood_in = filled.select_genes(parts.inputs()[-1]).mask
            values = copy_labels(values, np.where(stood_in, summary.centre, to_dense(values)))
        values = inspection.inspect(parts.predictor, values)
        if centre is not None:
            stood_in = parts.inputs()[-1].isin(absent)
            values = copy_labels(values, np.where(stood_in, centre, to_dense(values)))
        predictions = parts.predictions(values)
    odd, mark_training_samples = inspection.odd, inspection.mark_training_samples
    if inspection.imputed is not None:
        odd |= mark_overly_imputed(parts, inspection.imputed)
    if not is_judged:
        return Screened(samples, values, predictions, odd if odd.any() else None)
    odd |= flag_outlier_driven_predictions(parts, values, predictions)
    if hidden is not None:
        inner = screen_samples(UnwrappedModel.of(hidden), values, False)
        odd |= np.asarray(inner.unfamiliar)
        mark_training_samples = inner.mark_training_samples
    if inspection.saw_few_genes:
        odd |= mark_unverified(parts, values, ~parts.inputs()[-1].isin(absent))
    return Screened(samples, values, predictions, odd, mark_training_samples)


def prepare_values(parts: UnwrappedModel, X: pd.DataFrame, adjust: bool = False) -> pd.DataFrame:
    """X as the predictor gets it, under the names of its genes."""
    with disable_scale_checks():
        return pd.DataFrame(
            to_dense(screen_samples(parts, X, adjust).values), X.index, parts.inputs()[-1]
        )


def advise_on_unfamiliar(unfamiliar: pd.Index, total: int, adjusted: bool) -> str:
    advice = (
        f"{len(unfamiliar):,} of {total:,} sample(s) are unfamiliar, being unlike the training "
        f"arrays: {format_names(unfamiliar)}. Check their tissue, quality and processing."
    )
    if not adjusted and total >= MIN_COHORT_SIZE and 4 * len(unfamiliar) > total:
        advice += " If they are a cohort from another laboratory or platform, try adjust=True."
    return advice
