"""Checks on the predictor's own genes, which a summary of whole arrays can miss."""

import warnings
from typing import Any

import numpy as np
from scipy.optimize import nnls

from .._base.inputs import to_dense
from .._base.predictions import Predictions
from .._core.arrays import Array, compute_reciprocal, format_names, take_indices
from .parts import UnwrappedModel
from .rule import compute_gene_weights, extract_linear_rule, get_training_summary

_CERTAIN = 20  # log-odds
_MIN_GENES, _MIN_SAMPLES = 10, 20  # that can show a shift
_WILD, _STRAYING, _MAX_SHIFT = 10, 2.2, 0.3  # standard deviations
_HEAVIEST = 200  # genes


def flag_outlier_driven_predictions(
    parts: UnwrappedModel, values: Any, predictions: Predictions
) -> Array:
    """Which calls are certain for one value far outside training, such as a missing-value code."""
    wild, scores = np.zeros(predictions.calls.shape[1], bool), predictions.scores
    if scores is None or scores.max() - scores.min() < _CERTAIN:
        return wild
    rule, summary = extract_linear_rule(parts), get_training_summary(parts)
    if rule is None or summary is None:
        return wild
    genes = np.argsort(-compute_gene_weights(rule, summary), kind="stable")[:_HEAVIEST]
    distances = np.abs(take_indices(to_dense(values), genes, 1) - summary.centre[genes])
    pulls = distances * rule.gain * np.ptp(rule.slopes[:, genes], axis=0)
    decisive = pulls > np.maximum(np.ptp(scores[0], axis=1), _CERTAIN)[:, None] / 2
    found = decisive & (distances > _WILD * summary.deviations[genes])
    if found.any():
        names = parts.inputs()[-1][genes[found.any(axis=0)]]
        warnings.warn(f"gene {format_names(names)} has a value far outside training", stacklevel=1)
    return np.asarray(found.any(axis=1))


def mark_unverified(parts: UnwrappedModel, values: Any, present: Array) -> Array:
    """For a file of little but the signature, in which no sample can be judged as a whole.

    Another laboratory's shift is then lost in a sample's own variation, and shows only in the mean
    of a cohort. So the file must show that it has no shift, and fewer genes are never trusted more.
    """
    summary, X = (
        get_training_summary(parts),
        take_indices(to_dense(values), np.flatnonzero(present), 1),
    )
    cause = f"with {X.shape[1]:,} of the training genes"
    if summary is None or len(X) < _MIN_SAMPLES or X.shape[1] < _MIN_GENES:
        warnings.warn(
            f"{cause}, another laboratory or platform cannot be ruled out: that takes "
            f"{_MIN_GENES} genes and {_MIN_SAMPLES} samples. Give all the genes, or fit a model on "
            "just these",
            stacklevel=1,
        )
        return np.ones(len(X), bool)
    within = np.square(summary.within[present])
    scales = compute_reciprocal(np.sqrt((within + np.median(within) / 4) * len(within)))
    means = (summary.means if len(summary.means) else summary.centre[None])[:, present]
    distances = np.min([np.linalg.norm((X - mean) * scales, axis=1) for mean in means], axis=0)
    is_far = distances > _STRAYING + 2 / len(within)
    if 2 * is_far.sum() > len(X):
        return np.ones(len(X), bool)
    # The cohort's mean must be a mixture of the class means. The last row makes shares sum to 1.
    offsets = np.vstack([((means - X[~is_far].mean(axis=0)) * scales).T, np.full(len(means), 1e3)])
    shift = nnls(offsets, np.append(np.zeros(len(scales)), 1e3))[1]
    if shift <= max(_MAX_SHIFT, 1.8 / np.sqrt(len(X))):
        return is_far
    warnings.warn(
        f"{cause}, the samples' mean is {shift:.1f} standard deviations from any mixture of the "
        "training classes",
        stacklevel=1,
    )
    return np.ones(len(X), bool)
