"""Calls and scores for the held-out rows of a batch of folds."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array, Unfittable


class Needs(IntEnum):
    """How much of the predictions will be read. Each level includes those before it.

    The levels are `CALLS`, `SCORES`, `PROBABILITIES` and `GENES`, those that each fold used.

    Examples
    --------
    >>> from fastda.extend import Predictions
    >>> calls_alone = Predictions(calls=np.array([[0, 1]]))
    >>> calls_alone.has(Needs.CALLS), calls_alone.has(Needs.PROBABILITIES)
    (True, False)
    """

    CALLS = 0
    SCORES = 1
    PROBABILITIES = 2
    GENES = 3


class Predictions(NamedTuple):
    """Arrays by (fold, position in `folds.test`). Padding may hold any valid value.

    Attributes
    ----------
    calls : class positions, or the values of a regression
    scores : (fold, position, class), higher for a likelier class; optional
    probabilistic : the scores are log-posteriors, up to a constant for each row
    genes : for each fold, the columns of the user's data that it used; optional
    failure : why the model could not be fitted in the folds `failure.folds`, if in any

    Examples
    --------
    >>> scores = np.log([[[3, 1], [1, 4]]])  # one fold, two samples, two classes
    >>> Predictions(scores.argmax(axis=2), scores).posteriors()
    array([[[0.75, 0.25],
            [0.2 , 0.8 ]]])
    """

    calls: Array
    scores: Array | None = None
    probabilistic: bool = True
    genes: list[Array] | None = None
    failure: Unfittable | None = None

    def required(self) -> Predictions:
        """These predictions, unless a fold has failed."""
        if self.failure is not None:
            raise self.failure
        return self

    def has(self, needs: Needs) -> bool:
        if needs == Needs.CALLS:
            return True
        return self.scores is not None and (needs == Needs.SCORES or self.probabilistic)

    def class_scores(self) -> Array:
        if self.scores is None:
            raise ValueError(
                "the model gives no scores: it needs predict_proba or decision_function"
            )
        return self.scores

    def log_posteriors(self) -> Array:
        """By (fold, position, class)."""
        return compute_log_posteriors(self._compute_log_odds())

    def posteriors(self) -> Array:
        """By (fold, position, class)."""
        scores = self._compute_log_odds()
        odds = np.exp(scores - scores.max(axis=2, keepdims=True))
        return odds / odds.sum(axis=2, keepdims=True)

    def _compute_log_odds(self) -> Array:
        if not self.has(Needs.PROBABILITIES):
            raise ValueError(
                "the model gives no probabilities; wrap it in Calibrated. A measure that reads "
                "them must set needs = Needs.PROBABILITIES"
            )
        return self.class_scores()


def compute_log_posteriors(scores: Array) -> Array:
    return scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True)


def assemble_predictions(
    pieces: list[tuple[Array, Predictions]], shape: tuple[int, ...]
) -> Predictions:
    """Put together the predictions for subsets of the folds, each given with their positions."""
    parts = [part for _, part in pieces]
    if len(parts) == 1 and parts[0].calls.shape == shape:
        return parts[0]
    calls = np.zeros(shape, np.result_type(*{part.calls.dtype for part in parts}))
    fitted = [part for part in parts if part.failure is None or not part.failure.folds.all()]
    scored = [part.scores for part in fitted if part.scores is not None]
    scores = None
    if scored and len(scored) == len(fitted):
        scores = np.zeros((*shape, scored[0].shape[2]))
    genes, failed, reasons = [np.empty(0, np.intp)] * shape[0], np.zeros(shape[0], bool), []
    for which, part in pieces:
        calls[which, : part.calls.shape[1]] = part.calls
        if scores is not None and part.scores is not None:
            scores[which, : part.calls.shape[1]] = part.scores
        for fold, chosen in zip(which, part.genes or (), strict=False):
            genes[fold] = chosen
        if part.failure is not None:
            failed[which] = part.failure.folds
            reasons.append(part.failure)
    return Predictions(
        calls,
        scores,
        all(part.probabilistic for part in parts),
        genes if any(part.genes for part in parts) else None,
        reasons[0].of(failed) if reasons else None,
    )
