"""`validate`: a fitted model's figures on labelled samples that it has not seen."""

from typing import Any

import numpy as np

from .._base.bayes import resolve_loss
from .._base.inputs import (
    as_outcome,
    as_table,
    encode_classes,
    encode_labels,
    has_names,
    read_sample_values,
    refuse_two_spellings,
    to_matrix,
)
from .._base.named import make_table, select_rows
from .._base.pipelines import get_loss
from .._base.predictions import Predictions
from .._base.replicates import group_replicates
from .._core.arrays import Array, format_names, is_sparse
from .._core.data import Classes, Data, Numbers, Table
from .._engine.splits import SplitStrategy
from ..assessment import RegressionResult, Result
from ..assessment.measures import Focus, choose_measure
from ..assessment.replicates import report_replicates
from ..assessment.study import CrossValidationOutput
from .parts import UnwrappedModel
from .rule import get_training_summary
from .screening import ASSUMPTION, Screened, advise_on_unfamiliar, screen_samples

_ROUNDING = 1e-4  # of a gene's mean, in standard deviations


class _Cohort(SplitStrategy):
    def __str__(self) -> str:
        return "validation of a fitted model, with no refit"


def validate(
    model: Any, X: Any, y: Any, *, groups: Any = None, positive: Any = None, adjust: bool = False
) -> Any:
    """Score a fitted model on another cohort, as it is.

    X is read as by `classify`. Training samples are left out, and named in `result.notes`. Every
    other sample is scored, and `result.unfamiliar` counts those that `classify` would not call.
    A sample of a class that the model lacks counts as an error.

    Parameters
    ----------
    model : any fitted classifier, pipeline or wrapper
    X, y : as for `evaluate`
    groups : optional
        Samples of one group, such as a patient, count as one in the intervals. By default, the
        sets that `find_replicates` gives.
    positive : optional
        The class that sensitivity and specificity are for.
    adjust : as for `classify`

    Returns
    -------
    `Result`, or `RegressionResult` for a regressor

    Examples
    --------
    >>> from fastda import AutoDA, datasets
    >>> model = AutoDA().fit(*datasets.load_khan("train", return_X_y=True))
    >>> validate(model, *datasets.load_khan("test", return_X_y=True)).error < 0.1
    True
    """
    parts, table = UnwrappedModel.of(model), as_table(X)
    known = getattr(parts.predictor, "classes_", None)
    data = _read_labelled_data(table, y, groups, known)
    Focus.of(data, positive)  # checks the argument before any work
    screened = screen_samples(parts, table, adjust)
    was_trained_on = _mark_training_samples(parts, screened, data)
    if was_trained_on.all():
        raise ValueError(
            "every sample in X is one that the model was trained on: "
            f"{format_names(screened.samples)}. "
            "Their error says nothing of new samples. Validate on other samples, or cross-validate "
            "the method with evaluate"
        )
    names = screened.samples[was_trained_on]
    if len(names):
        rows = np.flatnonzero(~was_trained_on)
        y = data.target.decode(data.labels[0, rows])
        groups = None if data.groups is None else data.groups[rows]
        data = _read_labelled_data(_select_rows(table, rows), y, groups, known)
        screened = screened.select_rows(rows)
    data = group_replicates(data, certain_only=False)
    result = _score_cohort(parts, screened, data, Focus.of(data, positive), adjust)
    report_replicates(result, data, "count as one in the intervals")
    if screened.mark_training_samples is None and not len(names):
        result.notes.append(
            "The model keeps no summary of its training samples, so any among these went unnoticed."
        )
    if len(names):
        result.notes.append(
            f"{len(names):,} sample(s) are training samples, or replicates of them, and were left "
            f"out: {format_names(names, 20)}."
        )
    return result


def _select_rows(table: Any, rows: Array) -> Any:
    """A table without names gets the rows' numbers, so that results refer to the caller's rows."""
    if has_names(table):
        return select_rows(table, rows) if is_sparse(table) else table.iloc[rows]
    return make_table(to_matrix(table)[rows], rows, range(table.shape[1]))


def _mark_training_samples(parts: UnwrappedModel, screened: Screened, data: Data) -> Array:
    """By their sketches. A model without those still knows its whole training set, by its means."""
    if (
        screened.mark_training_samples is not None
        and (found := screened.mark_training_samples()).any()
    ):
        return found
    counts, summary = getattr(parts.predictor, "class_counts_", None), get_training_summary(parts)
    is_same = summary is not None and counts is not None and counts.sum() == data.n_samples
    if summary is not None and is_same:
        means = np.ravel(to_matrix(screened.values).mean(axis=0))
        is_same = (np.abs(means - summary.centre) <= _ROUNDING * summary.deviations).all()
    return np.full(data.n_samples, is_same)


def _read_labelled_data(table: Any, y: Any, groups: Any, known: Array | None) -> Data:
    """The model's classes come first, and then any others."""
    y = read_sample_values(y, table, "y")
    groups = (
        None
        if groups is None
        else encode_labels(read_sample_values(groups, table, "groups"), "groups")[1]
    )
    if known is None:
        return Data(Table(table), Numbers(), as_outcome(y)[None], np.ones(len(y)), groups)
    cohort_classes, labels = encode_classes(y)
    others = [name for name in cohort_classes.tolist() if name not in known.tolist()]
    names = [*known.tolist(), *others]
    refuse_two_spellings([name for name in names if isinstance(name, str)], "y, beside the model,")
    if len(others) == len(cohort_classes):
        raise ValueError(
            f"y has {format_names(cohort_classes)}, and none is a class of the model: "
            f"{format_names(known)}"
        )
    classes = np.array(names, object) if others else known
    labels = np.array([names.index(name) for name in cohort_classes.tolist()])[labels]
    return Data(Table(table), Classes(classes), labels[None], np.ones(len(y)), groups)


def _score_cohort(
    parts: UnwrappedModel, batch: Screened, data: Data, focus: Focus, adjusted: bool
) -> Any:
    predictions, error = batch.predictions, choose_measure(None, None, data)
    known = getattr(parts.predictor, "classes_", np.empty(0))
    if not data.is_continuous:
        predictions = _pad_predictions(predictions, len(data.classes))
    findings = CrossValidationOutput(
        data, _Cohort(), np.arange(data.n_samples)[None], predictions, None, []
    )
    findings.values = [np.array([findings.value(error)])]
    result: Any
    if data.is_continuous:
        result = RegressionResult(findings, findings, error)
    else:
        loss = _pad_loss(parts, known, len(data.classes))
        focus = focus._replace(ranked=np.arange(len(data.classes)) < len(known))
        result = Result(findings, findings, error, loss=loss, focus=focus)
        result.notes += _describe_classes(data, known)
    if adjusted:
        result.notes.append(ASSUMPTION)
    if batch.unfamiliar is not None:
        result.unfamiliar = int(batch.unfamiliar.sum())
        result.predictions["unfamiliar"] = batch.unfamiliar
        if result.unfamiliar:
            advice = advise_on_unfamiliar(batch.samples[batch.unfamiliar], data.n_samples, adjusted)
            result.notes.append(f"{advice} They are scored here, but would get no call.")
    return result


def _pad_predictions(predictions: Predictions, n_classes: int) -> Predictions:
    if predictions.scores is None:
        return predictions
    extra = ((0, 0), (0, 0), (0, n_classes - predictions.scores.shape[2]))
    return predictions._replace(scores=np.pad(predictions.scores, extra, constant_values=-np.inf))


def _pad_loss(parts: UnwrappedModel, known: Array, n_classes: int) -> Array | None:
    loss = resolve_loss(get_loss(parts.decider), known)
    return None if loss is None else np.pad(loss, (0, n_classes - len(known)), constant_values=1)


def _describe_classes(data: Data, known: Array) -> list[str]:
    counts, notes = np.bincount(data.labels[0], minlength=len(data.classes)), []
    if unknown := counts[len(known) :].sum():
        notes.append(
            f"The model lacks the class {format_names(data.classes[len(known) :])}. Its "
            f"{unknown:,} sample(s) count as errors, and are left out of the AUC."
        )
    if not counts.all():
        notes.append(
            f"The cohort lacks the class {format_names(data.classes[counts == 0])}, so nothing "
            "here says how well the model finds it."
        )
    return notes
