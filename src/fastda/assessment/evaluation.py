"""`evaluate`: from a model and data to a result."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from .._base.bayes import resolve_loss
from .._base.inputs import (
    as_seed,
    as_table,
    encode_labels,
    read_data,
    read_sample_values,
    to_matrix,
)
from .._base.outcome_columns import refuse_outcome_columns
from .._base.pipelines import get_loss, list_steps
from .._base.step import Step, has_tags, is_faithful
from .._core.arrays import BLOCK_CELLS, Array, check_number, format_names, is_sparse, take_indices
from .._core.data import Data, Table
from .._core.folds import FullDataFolds
from .._engine.plans import make_default_plan, make_plan
from .._engine.replicates import group_for_plan
from .._engine.splits import Bootstrap, KFold, Resubstitution
from ..classifiers import AutoDA
from ..preprocessing.auto import AutoPreprocess, describe_failed_samples, find_failed_samples
from .batch_effects import add_batch_check, compute_held_out_errors, from_batch_alone
from .classification import Result
from .measures import Error, Focus, choose_measure
from .replicates import report_replicates
from .results import RegressionResult
from .study import CrossValidationOutput, CrossValidationRun

LOADED = "_was_loaded"  # an attribute of a model from a file, which `clone` drops
_MAX_COPIED_BYTES = 2**31  # bytes of column-major input
_SMALL_SPARSE = BLOCK_CELLS / 8  # cells of a sparse matrix that is simply made dense
_MAX_PERMUTATIONS = 10_000_000
_FINGERPRINT_COLUMNS, _FINGERPRINT_ENTRIES = 50, 999  # of a dense matrix, and of a sparse one


class Options(NamedTuple):
    """The arguments of `evaluate`."""

    cv: Any = None
    groups: Any = None
    batch: Any = None
    positive: Any = None
    measure: Any = None
    permutations: int = 0
    group_replicates: bool = True
    random_state: Any = 0
    n_jobs: int | None = None


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    batch: Any = None,
    positive: Any = None,
    measure: Any = None,
    permutations: int = 0,
    group_replicates: bool = True,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Any:
    """Estimate a model's error, learning everything in it from each fold's training rows alone.

    The answers are those of refitting. fastda's own steps run on all folds at once.

    Parameters
    ----------
    model : any scikit-learn estimator or pipeline
        Put gene selection, preprocessing and `Tuned` inside it. It is not changed.
    X : samples by genes
    y : class labels, or numbers for a regressor
        A Series is matched to a DataFrame by name, as are `groups`.
    cv : optional
        "loo", "resubstitution", a number of stratified folds, `MonteCarlo`, `Bootstrap`, any
        scikit-learn splitter, or a list of (train, test) positions. The default is stratified
        10-fold, fewer if a class is smaller, repeated 10 times.
    groups : optional
        Samples of one group, such as a patient, stay together in all splits and permutations.
    batch : optional
        Each sample's run or site. Permutations stay within batches, and `result.batch` says how
        well batch alone predicts the labels, and how the model does on a batch it has not seen.
    positive : optional
        The class of interest, for sensitivity, specificity, the AUC and the plots.
    measure : optional
        What the p-value tests: "error", "balanced_error", "expected_loss", "auc", "brier",
        "log_loss", "rmse" or a `fastda.extend.Measure`. The default is the error, or RMSE.
    permutations : int
        Rerun the whole procedure on this many shuffles of the labels, for a p-value.
    group_replicates : bool
        Without `groups`, every split keeps together the sets that `find_replicates` gives, and
        `result.replicates` lists them. Listed splits that divide a set are refused.
    random_state : int or None
        Fixes the splits and permutations, for any number of threads or workers.
    n_jobs : int, optional
        Spread the work over joblib workers. Without it, fastda's steps use threads.

    Returns
    -------
    `Result`, or `RegressionResult` for a regressor

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from fastda import DLDA, SelectGenes, datasets
    >>> X, y = datasets.load_khan("train", return_X_y=True)
    >>> result = evaluate(make_pipeline(SelectGenes(50), DLDA()), X, y, cv="loo")
    >>> round(result.error, 2), round(result.baseline, 2)
    (0.0, 0.63)
    """
    options = Options(
        cv, groups, batch, positive, measure, permutations, group_replicates, random_state, n_jobs
    )
    return evaluate_together([model], X, y, options)[0]


def to_row_major(table: Any) -> Any:
    """`to_matrix`, laid out for reading whole rows again and again."""
    X = to_matrix(table)
    if is_sparse(X):
        return X.toarray() if X.shape[0] * X.shape[1] <= _SMALL_SPARSE else X.tocsr()
    if X.strides[1] == X.itemsize or X.nbytes > _MAX_COPIED_BYTES:
        return X
    return np.ascontiguousarray(X)


def read_for_resampling(models: Sequence[Any], X: Any, y: Any, groups: Any) -> Data:
    kinds = {_predicts_numbers(model) for model in models}
    if len(kinds) > 1:
        raise ValueError("classifiers and regressors cannot be compared with each other")
    is_continuous = kinds.pop()
    data = read_data(
        to_matrix(X) if is_sparse(X) else X, y, groups=groups, continuous=is_continuous
    )
    data = replace(data, table=Table(data.table.source, to_row_major))
    refuse_outcome_columns(data, models)
    if not any(map(_starts_with_auto_preprocess, models)):
        return data
    if not (failed := find_failed_samples(data.table)).any():
        return data
    warnings.warn(describe_failed_samples(data.table.source, failed), stacklevel=3)
    rows = np.flatnonzero(~failed)
    source, labels = (
        take_indices(data.table.source, rows, 0),
        data.target.decode(data.labels[0, rows]),
    )
    groups = None if data.groups is None else data.groups[rows]
    data = read_data(source, labels, groups=groups, continuous=is_continuous)
    return replace(data, table=Table(source, to_row_major), is_usable=~failed)


def _starts_with_auto_preprocess(model: Any) -> bool:
    first = next(iter(list_steps(model)), None)
    if isinstance(first, Step) and hasattr(first, "model"):  # Tuned or Calibrated
        return _starts_with_auto_preprocess(first.model)
    return isinstance(first, AutoPreprocess) or (
        isinstance(first, AutoDA) and bool(first.preprocess)
    )


def _predicts_numbers(model: Any) -> bool:
    steps = list_steps(model)
    return bool(steps) and has_tags(steps[-1]) and is_regressor(steps[-1])


def _refuse_two_pairings(models: Sequence[Any], X: Any, y: Any) -> None:
    """`evaluate` pairs samples with labels by name. It must not if the model's `fit` would not."""
    named = isinstance(X, pd.DataFrame) and isinstance(y, pd.Series | pd.DataFrame)
    if not named or len(y) != len(X) or y.index.equals(X.index):
        return
    for step in (step for model in models for step in list_steps(model)):
        method = "predict_folds" if hasattr(step, "predict") else "transform_folds"
        if not (is_faithful(step, method) and step.traits.by_name):
            raise ValueError(
                f"y is in another order than X, and {type(step).__name__} pairs them by position. "
                "Pass y.loc[X.index] to match samples by name, or y.to_numpy() to go by position"
            )


def evaluate_together(models: Sequence[Any], X: Any, y: Any, options: Options) -> list[Any]:
    study = build_study(models, X, y, options)
    data, table = study.data, study.data.table
    if options.batch is not None:
        batch = read_sample_values(options.batch, as_table(X), "batch")
        batch = batch if data.is_usable is None else batch[data.is_usable]
        batches, data.batch = encode_labels(batch, "batch")
    results = build_results(study, options)
    if data.batch is not None:
        alone, error = from_batch_alone(data), choose_measure(None, None, data)
        for result, held_out in zip(results, compute_held_out_errors(study, error), strict=True):
            add_batch_check(result, batches, alone, held_out)
    for result in results:
        report_replicates(result, data, "were kept together in every split")
        if data.is_usable is not None:
            result.notes.append(describe_failed_samples(as_table(X), ~data.is_usable))
    data.table = Table(table.source, to_row_major)  # results keep nothing derived from the data
    return results


def build_study(models: Sequence[Any], X: Any, y: Any, options: Options) -> CrossValidationRun:
    """The checked study. Without groups, any replicates become its groups."""
    check_number("permutations", options.permutations, 0, _MAX_PERMUTATIONS, whole=True)
    if any(LOADED in getattr(model, "__dict__", ()) for model in models):
        raise ValueError(
            "this model was loaded from a file, and evaluate would discard what it learned and "
            "refit it. To score it as it is, use validate(model, X, y). To cross-validate its "
            "method on these samples, pass sklearn.base.clone(model)"
        )
    models = copy.deepcopy(models)  # results refer to them after the caller has moved on
    data, seed = read_for_resampling(models, X, y, options.groups), as_seed(options.random_state)
    _refuse_two_pairings(models, X, y)
    plan = None if options.cv is None else make_plan(options.cv, seed)
    units = data.n_samples if data.groups is None else data.groups.max() + 1
    if isinstance(plan, KFold) and plan.n_folds > units:
        kind = "samples" if data.groups is None else "groups"
        raise ValueError(f"cannot make {plan.n_folds} folds from {units} {kind}")
    if options.group_replicates:
        data = group_for_plan(data, plan, certain_only=False)
    plan = plan or make_default_plan(FullDataFolds(data), seed)
    return CrossValidationRun(models, data, plan, options.permutations, seed, options.n_jobs)


def build_results(study: CrossValidationRun, options: Options) -> list[Any]:
    models, data, measure = study.models, study.data, options.measure
    focus, small = Focus.of(data, options.positive), _find_unlearnable_classes(study)
    if small.any() and (~small).sum() > 1 and (focus.positive is None or not small[focus.positive]):
        focus = focus._replace(averaged=~small, ranked=~small)
    error = choose_measure(None, None, data)
    chosen = [choose_measure(measure, model, data, focus) for model in models]
    measuring = study.to_pair_splits() if chosen[0].compares_samples else study
    together = measuring is study and measure is not None
    findings = study.run([[error, item] if together else [error] for item in chosen])
    measured = findings if measuring is study else measuring.run([[item] for item in chosen])
    shared = zip(findings, measured, chosen, strict=True)
    if data.is_continuous:
        return [RegressionResult(*item) for item in shared]
    apparent: Sequence[CrossValidationOutput | None] = [None] * len(models)
    if isinstance(study.plan, Bootstrap):
        apparent = CrossValidationRun(models, data, Resubstitution()).run([[error]] * len(models))
    fingerprint, results = _fingerprint_table(data.table.source), []
    for item, model, fitted in zip(shared, models, apparent, strict=True):
        loss = resolve_loss(get_loss(model), data.classes)
        pairs = partial(_run_pairs, study, fingerprint, model)
        results.append(Result(*item, loss=loss, focus=focus, apparent=fitted, pairs=pairs))
        if small.any():
            results[-1].notes.append(_describe_small_classes(data, small, focus))
    return results


def _describe_small_classes(data: Data, small: Array, focus: Focus) -> str:
    unit, names = "sample" if data.groups is None else "group", format_names(data.classes[small])
    note = f"Too small to learn, with one {unit}, and so always miscalled: class {names}."
    if not focus.averaged.all():
        note += " The balanced error and the AUC leave such classes out."
    return note


def _find_unlearnable_classes(study: CrossValidationRun) -> Array:
    """A mask of the classes that are never in training while they are tested."""
    data = study.data
    if data.is_continuous or isinstance(study.plan, Resubstitution):
        return np.zeros(0, bool)
    labels = data.labels[0]
    if data.groups is not None:
        labels = np.unique(data.groups * len(data.classes) + labels) % len(data.classes)
    return np.bincount(labels) == 1


def _run_pairs(
    study: CrossValidationRun, fingerprint: bytes, model: Any, max_pairs: int
) -> CrossValidationOutput:
    """The run that an AUC takes after leave-one-out. It costs too much to make unasked."""
    table = study.data.table
    if _fingerprint_table(table.source) != fingerprint:
        raise ValueError("X has changed since evaluate ran, and this AUC needs it again")
    data = replace(study.data, table=Table(table.source, table.read))
    alone = replace(study, models=[model], data=data, permutations=0)
    return alone.to_pair_splits(max_pairs).run([[Error()]])[0]


def _fingerprint_table(table: Any) -> bytes:
    """Some of the values: enough to notice that the caller has refilled or rescaled the array."""
    if is_sparse(table):
        return table.data[:_FINGERPRINT_ENTRIES].tobytes()
    sampled = np.s_[:: max(len(table) - 1, 1), :: table.shape[1] // _FINGERPRINT_COLUMNS + 1]
    values = np.asarray(getattr(table, "iloc", table)[sampled])
    return repr(values.tolist()).encode() if values.dtype == object else values.tobytes()
