"""`Refit`: any estimator as a step, by fitting a clone on each fold."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn import decomposition, feature_selection, impute, preprocessing
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils import get_tags

from .._base.bayes import compute_log
from .._base.genes import get_gene_names
from .._base.inputs import as_table, find_class_indices
from .._base.pipelines import list_steps
from .._base.predictions import Needs, Predictions
from .._base.scale import disable_scale_checks
from .._base.step import Step, Traits, has_tags, require_single_fold
from .._core.arrays import Array, Unfittable, is_sparse, take_indices
from .._core.data import Data, Table
from .._core.folds import Folds
from .fitting import fit_clone

# Nothing that an estimator declares says whether it reads `y`. These are known not to.
_IGNORE_LABELS = (
    *(preprocessing.StandardScaler, preprocessing.MinMaxScaler, preprocessing.MaxAbsScaler),
    *(preprocessing.RobustScaler, preprocessing.Normalizer, preprocessing.FunctionTransformer),
    *(preprocessing.PowerTransformer, preprocessing.QuantileTransformer),
    *(decomposition.PCA, decomposition.KernelPCA, decomposition.TruncatedSVD, decomposition.NMF),
    *(impute.SimpleImputer, impute.KNNImputer, feature_selection.VarianceThreshold),
)


class Refit(Step):
    def __init__(self, estimator: Any, uses_labels: bool = True) -> None:
        self.estimator = estimator
        self.uses_labels = uses_labels and type(estimator) not in _IGNORE_LABELS
        self.traits = Traits(uses_labels=self.uses_labels, memory=require_single_fold)

    def predict_folds(self, folds: Folds, needs: Needs) -> Predictions:
        data, train, test = _get_single_fold(folds)
        labels = data.labels[0, train]
        if not data.is_continuous and (labels == labels[0]).all():
            # Most classifiers refuse one class, and the only possible rule is plain.
            calls = np.full((1, len(test)), labels[0])
            return Predictions(calls, compute_log(np.eye(len(data.classes)))[calls])
        training, queries = self._split_fold(data, train, test)
        with _convert_fit_errors(), disable_scale_checks():
            fitted, _ = fit_clone(self.estimator, training)
            calls = np.ravel(fitted.predict(queries))
        if data.is_continuous:
            return Predictions(calls[None])
        predictions = Predictions(find_class_indices(data.classes, calls)[None])
        if needs == Needs.CALLS:
            return predictions
        with disable_scale_checks():
            return add_scores(predictions, fitted, queries, data.classes)

    def transform_folds(self, folds: Folds) -> Folds:
        data, train, test = _get_single_fold(folds)
        training, queries = self._split_fold(data, train, test)
        with _convert_fit_errors(), disable_scale_checks():
            fitted, first = fit_clone(self.estimator, training, transform=True)
            source = _stack_rows(as_table(first), as_table(fitted.transform(queries)))
        table = Table(source, data.table.read, _trace_columns(fitted, data.table, source.shape[1]))
        rows = np.concatenate([train, test])
        halves = np.split(np.arange(len(rows))[None], [len(train)], axis=1)
        return Folds(data.of_rows(rows, table), np.zeros(1, np.intp), *halves)

    def _split_fold(self, data: Data, train: Array, test: Array) -> tuple[Data, Any]:
        training, queries = (take_indices(data.table.source, rows, 0) for rows in (train, test))
        if is_pairwise(self.estimator):
            training, queries = (take_indices(part, train, 1) for part in (training, queries))
        return data.of_rows(train, Table(training)), queries


def is_pairwise(model: Any) -> bool:
    """Whether the model takes a precomputed kernel or distances."""
    return has_tags(model) and get_tags(model).input_tags.pairwise


def add_scores(predictions: Predictions, model: Any, X: Any, classes: Array) -> Predictions:
    """Add a fitted classifier's scores for X, if it has any."""
    probabilistic = True
    with np.errstate(divide="ignore"):
        if _has_true_logs(model):
            model_scores = model.predict_log_proba(X)
        elif hasattr(model, "predict_proba"):
            model_scores = compute_log(model.predict_proba(X))
        elif hasattr(model, "decision_function"):
            model_scores, probabilistic = np.asarray(model.decision_function(X)), False
            model_scores = (
                np.stack([-model_scores / 2, model_scores / 2], axis=1)
                if model_scores.ndim == 1
                else model_scores
            )
        else:
            return predictions
    if model_scores.shape[1] != len(model.classes_):  # such as one score for each pair of classes
        return predictions
    scores = np.full((1, len(model_scores), len(classes)), -np.inf)
    scores[0][:, find_class_indices(classes, model.classes_)] = model_scores
    return predictions._replace(scores=scores, probabilistic=probabilistic)


def _has_true_logs(model: Any) -> bool:
    """A subclass that overrides `predict_proba` alone inherits logs of other probabilities."""
    for kind in type(list_steps(model)[-1]).__mro__:
        if "predict_log_proba" in vars(kind):
            return hasattr(model, "predict_log_proba")
        if "predict_proba" in vars(kind):
            break
    return False


def _get_single_fold(folds: Folds) -> tuple[Data, Array, Array]:
    one = folds.alone()
    return one.data, one.train[one.train >= 0], one.test[one.test >= 0]


@contextmanager
def _convert_fit_errors() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if isinstance(error, TypeError):  # scikit-learn's error for a bad parameter is both
            raise
        raise Unfittable(str(error)) from error


def _stack_rows(first: Any, second: Any) -> Any:
    if isinstance(first, pd.DataFrame):
        return pd.concat([first, second])
    if is_sparse(first):
        return scipy.sparse.vstack([first, second], "csr")
    return np.vstack([first, second])


def _trace_columns(step: Any, table: Table, width: int) -> Array | None:
    """Where each output column stands in the user's data; -1 for one that the step made up."""
    count = table.shape[1]
    known = table.origins_of(np.arange(count))
    if hasattr(step, "get_support"):
        return known[step.get_support()]
    if isinstance(step, OneToOneFeatureMixin) and width == count:
        return table.origins
    try:
        outputs = step.get_feature_names_out()
    except AttributeError, ValueError, TypeError:
        return table.origins if width == count else np.full(width, -1)
    names = get_gene_names(table.source)
    inputs = [f"x{j}" for j in range(count)] if names is None else names
    where = dict(zip(inputs, known, strict=True))
    # A ColumnTransformer puts "branch__" before each name.
    traced = np.array([where.get(name, where.get(name.partition("__")[2], -1)) for name in outputs])
    return table.origins if np.array_equal(traced, known) else traced
