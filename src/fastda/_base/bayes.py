"""The Bayes rule: from log-likelihoods, priors and a loss matrix to posteriors and calls."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .. import _kernels
from .._core.arrays import HUGE, Array, Unfittable, format_names
from .predictions import Predictions

_ROUNDED_SUM = 0.011  # how far from 1 priors may sum, so that three of 0.33 pass


def resolve_priors(priors: Any, classes: Array, counts: Array) -> Array:
    """Priors by (fold, class). A class absent from a fold gets none."""
    if priors is None or (isinstance(priors, str) and priors == "empirical"):
        weights = counts
    elif isinstance(priors, str) and priors == "equal":
        weights = counts > 0
    else:
        weights = _parse_priors(priors, classes) * (counts > 0)
    total = weights.sum(axis=1, keepdims=True)
    if not total.all():
        raise Unfittable("priors are zero for every class in the training set")
    return weights / total


def _parse_priors(priors: Any, classes: Array) -> Array:
    try:
        values = np.array(_order_by_class(priors, classes), dtype=np.float64)
    except TypeError, ValueError:
        values = np.empty(0)
    is_valid = values.shape == classes.shape and (values >= 0).all()
    if not is_valid or abs(values.sum() - 1) > _ROUNDED_SUM:
        raise ValueError(
            'priors must be "empirical", "equal", or non-negative numbers that sum to 1, one for '
            f"each of the {len(classes)} classes ({format_names(classes)}); got {priors!r}"
        )
    return values


def _order_by_class(values: Any, classes: Array) -> Any:
    if not isinstance(values, Mapping | pd.Series):
        return values
    return [values[name] for name in classes] if set(values.keys()) == set(classes) else None


def resolve_loss(loss: Any, classes: Array) -> Array | None:
    """The matrix L[true, predicted], or None for plain errors."""
    if loss is None:
        return None
    matrix: Array
    names, errors = classes.tolist(), 1 - np.eye(len(classes))
    try:
        if isinstance(loss, Mapping) and all(isinstance(key, tuple) for key in loss):
            matrix = errors
            for (true, predicted), cost in loss.items():
                matrix[names.index(true), names.index(predicted)] = cost
        elif isinstance(loss, pd.DataFrame):
            matrix = loss.reindex(index=names, columns=names).to_numpy(np.float64)
        else:
            matrix = np.array(_order_by_class(loss, classes), dtype=np.float64)
            if matrix.shape == classes.shape:  # one cost per true class
                matrix = errors * matrix[:, None]
    except TypeError, ValueError, KeyError:
        matrix = np.empty(0)
    if (
        matrix.shape != errors.shape
        or not ((matrix >= 0) & (matrix < np.inf)).all()
        or not matrix.any()
    ):
        raise ValueError(
            f"loss must be a {len(names)} x {len(names)} matrix, one cost per true class, or a "
            "dict {(true, predicted): cost}, with finite, non-negative costs, not all 0, for the "
            f"classes {format_names(classes)}; got {loss!r}"
        )
    return matrix


def compute_log(values: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(values)


def add_log_priors(log_likelihood: Array, log_priors: Array) -> Predictions:
    """The most probable class, and log-posteriors relative to its. Overwrites `log_likelihood`."""
    scores = np.ascontiguousarray(log_likelihood, dtype=np.float64)
    calls = np.empty(scores.shape[:2], np.intp)
    if not _kernels.scoring.relative_to_best(scores, log_priors, calls):
        raise Unfittable("a sample has no posterior", np.isnan(scores).any(axis=(1, 2)))
    return Predictions(calls, scores)


def compute_negative_log_regret(scores: Array, loss: Array) -> Array:
    """For each call, minus the log of its expected regret: the highest has the least loss."""
    log_regret = compute_log(loss - loss.min(axis=1, keepdims=True))
    risks = [np.logaddexp.reduce(scores + column, axis=-1) for column in log_regret.T]
    return -np.stack(risks, axis=-1)


def minimize_expected_loss(
    predictions: Predictions, loss: Array | None, counts: Array
) -> Predictions:
    """Remake the calls to minimise the expected loss, among the classes seen in training."""
    if loss is None:
        return predictions
    finite = np.clip(compute_negative_log_regret(predictions.class_scores(), loss), -HUGE, HUGE)
    return predictions._replace(calls=add_log_priors(finite, compute_log(1.0 * (counts > 0))).calls)


def compute_posteriors(scores: Array) -> Array:
    """Posteriors from scores whose maximum in each row is at most zero."""
    odds = np.exp(scores)
    odds /= np.einsum("...k->...", odds)[..., None]
    return odds
