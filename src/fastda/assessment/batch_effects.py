"""Whether a result may be the work of batches, such as runs or sites, and not of the classes."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core.arrays import Array, Unfittable
from .._core.data import Data
from .._engine.plans import Listed
from .intervals import compute_wilson_bound
from .measures import Measure
from .study import CrossValidationRun
from .summaries import SIGNIFICANT

_LARGE_BATCH = 6  # samples, from which a batch's error is capped at that of guessing
_CLEAR_BALANCED = 3  # standard errors. At 2, a tenth of randomly drawn batches would pass


class BatchCheck(NamedTuple):
    """Errors are root mean squares for a regressor."""

    n_batches: int
    error_from_batch: float  # of predicting each sample from the others in its batch
    held_out_error: float | None  # of the model on batches that it has not seen
    held_out_errors: pd.Series | None  # by batch
    is_confounded: bool


class HeldOut(NamedTuple):
    """A model's errors on batches that it has not seen."""

    error: float
    by_batch: Array


class BatchOnlyScore(NamedTuple):
    """How well batch alone predicts the labels."""

    error: float
    balanced_error: float | None = None  # if it clearly beats guessing


def from_batch_alone(data: Data) -> BatchOnlyScore:
    """By leave-one-out, from the other groups in a sample's batch, or else the other samples."""
    batch, labels = np.asarray(data.batch), data.labels[0]
    whole, others = _tally_batches(data)
    if data.is_continuous:
        return BatchOnlyScore(
            float(np.sqrt(np.mean(np.square(others[:, 1] / others[:, 0] - labels))))
        )
    ties_to_largest = np.bincount(labels) / (len(labels) + 1)
    wrong = (others[:, 1:] + ties_to_largest).argmax(axis=1) != labels
    errors = (np.bincount(batch, wrong) / np.bincount(batch))[batch]
    # In a balanced batch, leaving a sample out turns every vote against it. Guessing does better.
    guessing = 1 - 1 / np.count_nonzero(whole[:, 1:], axis=1)
    is_large = whole[:, 0] >= _LARGE_BATCH
    error = float(np.where(is_large, np.minimum(errors, guessing), errors).mean())
    return BatchOnlyScore(error, _find_significant_balanced_error(others[:, 1:], labels))


def _find_significant_balanced_error(votes: Array, labels: Array) -> float | None:
    """A rare class can lie wholly in one batch and be outvoted there, which the error misses."""
    sizes = np.bincount(labels)
    wrong = (votes / sizes).argmax(axis=1) != labels
    error, guessing = np.mean(np.bincount(labels, wrong) / sizes), 1 - 1 / len(sizes)
    noise = np.sqrt(guessing * (1 - guessing) * np.sum(1 / sizes)) / len(sizes)
    return float(error) if error < guessing - _CLEAR_BALANCED * noise else None


def _tally_batches(data: Data) -> tuple[Array, Array]:
    """By sample: the totals of its whole batch, and of the others that may predict it.

    The first column counts samples. The rest sum the outcome, or count each class.
    """
    batch, labels = np.asarray(data.batch), data.labels[0]
    units = np.arange(len(batch)) if data.groups is None else data.groups
    if data.is_continuous:
        tallies = np.stack([np.ones(len(labels)), labels], axis=1)
    else:
        tallies = np.c_[np.ones(len(labels)), labels[:, None] == np.arange(len(data.classes))]

    def totals(keys: Array) -> Array:
        return pd.DataFrame(tallies).groupby(keys).transform("sum").to_numpy()

    whole = totals(batch)
    others = whole - totals(units * (batch.max() + 1) + batch)
    for wider in (whole - tallies, tallies.sum(axis=0) - tallies):
        others = np.where(others[:, :1] > 0, others, wider)
    return whole, others


def _describe_confounding(
    result: Any, alone: BatchOnlyScore, held_out: float, n_batches: int
) -> str | None:
    """How well batch alone predicts, if it clearly does and nothing shows the model knows more."""
    baseline, n = result.baseline, len(result.sample_errors)
    noise = baseline / n**0.5 if result.is_continuous else (baseline * (1 - baseline) / n) ** 0.5
    _, high = result.interval
    error, balanced = alone
    beats_batch = high < error or (result.p_value is not None and result.p_value <= SIGNIFICANT)
    travels = (
        not result.is_continuous and compute_wilson_bound(held_out, n_batches / 2, 1) < baseline
    )
    if beats_batch or travels:
        return None
    if error < baseline - 2 * noise:
        return f"an error of {_format_error(error, result)}"
    if balanced is not None and result.balanced_interval[1] >= balanced:
        return f"a balanced error of {balanced:.0%}"
    return None


def _format_error(error: float, result: Any) -> str:
    return f"{error:.3g}" if result.is_continuous else f"{error:.0%}"


def compute_held_out_errors(study: CrossValidationRun, error: Measure) -> list[HeldOut | str]:
    """For each model: its error, and that by batch; or why it cannot be fitted without a batch."""
    data, batch, splits = study.data, np.asarray(study.data.batch), []
    for held in (batch == batch_code for batch_code in range(batch.max() + 1)):
        # A patient who is in two batches must not train the model that tests them.
        related = held if data.groups is None else np.isin(data.groups, data.groups[held])
        splits.append((np.flatnonzero(~related), np.flatnonzero(held)))
    if not all(len(train) for train, _ in splits):
        return ["no other samples would be left to train on"] * len(study.models)
    errors: list[HeldOut | str] = []
    for model in study.models:
        alone = replace(study, models=[model], plan=Listed(splits), permutations=0)
        try:
            (found,) = alone.run([[error]])
            by_batch = error.value(found.tally(error, batch[found.test], batch.max() + 1))
            errors.append(HeldOut(found.value(error), by_batch))
        except Unfittable as reason:
            errors.append(str(reason))
    return errors


def add_batch_check(
    result: Any, names: Array, alone: BatchOnlyScore, held_out: HeldOut | str
) -> None:
    alone = alone._replace(error=min(alone.error, result.baseline))
    error = 1 if isinstance(held_out, str) else held_out.error
    evidence = _describe_confounding(result, alone, error, len(names))
    confounded = evidence is not None
    if confounded:
        result.notes.append(
            f"Batch explains the labels: batch alone predicts them with {evidence}. Batch and "
            "class cannot be told apart in these data, so the model may have learned only the "
            "batches."
        )
    if isinstance(held_out, str):
        result.notes.append(f"The batches could not be held out in turn: {held_out}.")
        result.batch = BatchCheck(len(names), alone.error, None, None, confounded)
        return
    _, high = result.interval
    if error > high and not confounded:
        result.notes.append(
            f"On a batch that it has not seen the model does worse, with an error of "
            f"{_format_error(error, result)}. Expect that of a new batch."
        )
    errors = pd.Series(held_out.by_batch, pd.Index(names, name="batch"), name="error")
    result.batch = BatchCheck(len(names), alone.error, error, errors, confounded)
