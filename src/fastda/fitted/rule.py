"""The linear rule behind a model's posteriors, and what training showed of its genes.

Both are over the columns that the predictor gets.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._base.bayes import compute_log
from .._base.matching import scales_each_gene
from .._base.moment_rule import LinearRule
from .._base.predictions import compute_log_posteriors
from .._base.scale import get_profile
from .._core.arrays import Array, compute_reciprocal
from ..assessment import Calibrated
from ..preprocessing import AutoPreprocess, CheckScale, Covariates, StandardizeGenes
from .parts import UnwrappedModel


class Rule(NamedTuple):
    """The log-posteriors are `gain * slopes @ (x - centre) + offsets`, up to a constant."""

    slopes: Array  # (class, gene), summing to 0 over the classes
    centre: Array
    offsets: Array
    gain: float = 1


class Summary(NamedTuple):
    means: Array  # (class, gene); of no class, if only the genes' totals are known
    centre: Array
    deviations: Array
    within: Array  # the deviations within classes


class Origin(NamedTuple):
    """The predictor gets `scale * x[columns] + shift`, for x at some point before it."""

    columns: Array
    scale: Array
    shift: Array


def describe_nonlinearity(parts: UnwrappedModel) -> str:
    return (
        f"{type(parts.predictor).__name__} is not a linear classifier, so no gene has a "
        "coefficient or a contribution of its own. AutoDA, Logistic, PLSDA, DLDA, LDA and "
        "ShrunkenCentroids are linear"
    )


def extract_linear_rule(parts: UnwrappedModel) -> Rule | None:
    rule = _extract_uncalibrated_rule(parts)
    if rule is None:
        return None
    calibrations = [wrapper for wrapper in parts.wrappers if isinstance(wrapper, Calibrated)]
    for wrapper in calibrations:
        shifts = wrapper.intercepts_ + compute_log(
            wrapper.priors_ * compute_reciprocal(wrapper.class_counts_)
        )
        offsets = wrapper.slope_ * np.nan_to_num(rule.offsets) + shifts
        rule = rule._replace(offsets=offsets, gain=rule.gain * wrapper.slope_)
    return rule._replace(slopes=rule.slopes - rule.slopes.mean(axis=0))


def _extract_uncalibrated_rule(parts: UnwrappedModel) -> Rule | None:
    model = parts.predictor
    if isinstance(model, LinearRule) and hasattr(model, "slopes_"):
        rule = Rule(model.slopes_, model.centre_, model.offsets_ + compute_log(model.priors_))
        if type(model).__module__.startswith("fastda."):
            return rule
    elif all(hasattr(model, name) for name in ("coef_", "intercept_", "classes_")):
        slopes = np.atleast_2d(
            model.coef_.toarray() if hasattr(model.coef_, "nnz") else model.coef_
        )
        offsets = np.broadcast_to(model.intercept_, len(slopes))
        if len(slopes) == 1:
            slopes, offsets = np.vstack([0 * slopes, slopes]), np.append(0, offsets)
        summary = get_training_summary(parts)
        centre = np.zeros(slopes.shape[1]) if summary is None else summary.centre
        rule = Rule(slopes, centre, offsets + slopes @ centre)
    else:
        return None
    return rule if _reproduces_scores(rule, model) else None


def _reproduces_scores(rule: Rule, model: Any) -> bool:
    """Another library's `coef_` need not be what its probabilities, or its votes, come from."""
    if len(rule.slopes) != len(model.classes_):
        return False
    steps = np.linalg.pinv(rule.slopes) @ (np.eye(len(rule.slopes)) - rule.offsets[:, None])
    probes = rule.centre + np.vstack([steps.T, steps.T.mean(axis=0)])
    names = getattr(model, "feature_names_in_", None)
    table = probes if names is None else pd.DataFrame(probes, columns=names)
    scores = UnwrappedModel([], model, [], None).predictions(table).scores
    expected = compute_log_posteriors((probes - rule.centre) @ rule.slopes.T + rule.offsets)
    return scores is not None and np.allclose(
        compute_log_posteriors(scores[0]), expected, atol=1e-4
    )


def trace_origins(parts: UnwrappedModel, width: int) -> Iterator[tuple[Any, Origin]]:
    """Back through the steps that only choose or rescale genes: each, with its output's place.

    The last comes with None, and is where that ends.
    """
    origin = Origin(np.arange(width), np.ones(width), np.zeros(width))
    for step in reversed(parts.steps):
        yield step, origin
        if hasattr(step, "get_support"):
            origin = origin._replace(columns=np.flatnonzero(step.get_support())[origin.columns])
        elif isinstance(step, Covariates):
            if step.scaler_ is not None:
                origin = _undo_scaler(step.scaler_, origin)  # the numbers come first
            break
        elif isinstance(step, StandardizeGenes) or scales_each_gene(step):
            origin = _undo_scaler(step, origin)
        elif isinstance(step, AutoPreprocess):
            if step.changes_scale():
                break
        elif not isinstance(step, CheckScale):
            break
    yield None, origin


def _undo_scaler(step: Any, origin: Origin) -> Origin:
    if isinstance(step, StandardizeGenes):
        scale = compute_reciprocal(step.scales_)
        shift = -step.means_ * scale
    elif hasattr(step, "inverse_transform") and hasattr(step, "n_features_in_"):
        ends = np.repeat([[0.0], [1.0]], step.n_features_in_, axis=1)
        low, high = np.asarray(step.inverse_transform(ends))
        scale = compute_reciprocal(high - low)
        shift = -low * scale
    else:
        return origin
    columns = np.minimum(origin.columns, len(scale))  # any further ones pass unchanged
    scale, shift = np.append(scale, 1)[columns], np.append(shift, 0)[columns]
    return Origin(origin.columns, origin.scale * scale, origin.shift + origin.scale * shift)


def get_training_summary(parts: UnwrappedModel) -> Summary | None:
    """From the predictor's class moments, or else a selector's, or a summary of the arrays."""
    if (step_summary := _get_step_summary(parts.predictor)) is not None:
        return step_summary
    for step, (columns, scale, shift) in trace_origins(parts, len(parts.inputs()[-1])):
        if (step_summary := _get_step_summary(step)) is not None:
            means, centre, deviations, within = (
                part[..., columns] * scale for part in step_summary
            )
            return Summary(means + shift, centre + shift, np.abs(deviations), np.abs(within))
    return None


def _get_step_summary(step: Any) -> Summary | None:
    counts, means, scatter, variances = (
        getattr(step, name, None) for name in ("class_counts_", "means_", "scatter_", "variances_")
    )
    if counts is None or means is None:
        if (profile := get_profile(step)) is None:
            return None
        deviations = np.sqrt(profile.variances)
        return Summary(np.empty((0, len(deviations))), profile.means, deviations, deviations)
    if scatter is not None:
        within = scatter.sum(axis=0)
    elif variances is not None:
        within = variances * (counts.sum() - len(counts))
    else:
        return None
    centre = counts @ means / counts.sum()
    total = within + counts @ np.square(means - centre)
    freedoms = max(counts.sum() - 1, 1), max(counts.sum() - len(counts), 1)
    return Summary(means, centre, np.sqrt(total / freedoms[0]), np.sqrt(within / freedoms[1]))


def compute_gene_weights(rule: Rule, summary: Summary | None) -> Array:
    """Each gene's share in how far a standard deviation of every gene moves the log-odds."""
    sizes = np.ptp(rule.slopes, axis=0) * (1 if summary is None else summary.deviations)
    return sizes / (sizes.sum() or 1)
