"""`classify`: calls for new samples, withheld where they cannot be trusted."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from .._base.bayes import compute_posteriors
from .._base.predictions import Needs
from .._core.arrays import Array, check_number
from .parts import UnwrappedModel
from .screening import ASSUMPTION, Screened, advise_on_unfamiliar, screen_samples

NO_CALL = "no call"


def classify(
    model: Any,
    X: Any,
    *,
    adjust: bool = False,
    min_probability: float = 0,
    call_unfamiliar: bool = False,
) -> pd.DataFrame:
    """Call new samples with a fitted model, or say "no call".

    `AutoDA`, a pipeline with `CheckScale`, and any model from `fastda fit` remember their training
    arrays. They refuse a batch on another scale, and give an unfamiliar sample no call. Missing
    genes that carry under 5% of a linear rule's weight are taken at their training means.

    Parameters
    ----------
    model : any fitted classifier, pipeline or wrapper
    X : samples by genes
    adjust : bool
        First move the batch onto the training set, by ComBat. It needs 10 samples, and assumes
        that their mix of classes is like that in training.
    min_probability : float
        A call whose posterior is below this is withheld.
    call_unfamiliar : bool
        Call unfamiliar samples too. Their posteriors cannot be trusted.

    Returns
    -------
    DataFrame
        Indexed by sample, with the columns `predicted`, `p_<class>` and, if the model remembers
        its training arrays, `unfamiliar`.

    Examples
    --------
    >>> from fastda import AutoDA, datasets
    >>> model = AutoDA().fit(*datasets.load_khan("train", return_X_y=True))
    >>> list(classify(model, datasets.load_khan("test").data[:3])["predicted"])
    ['NB', 'EWS', 'RMS']
    """
    check_number("min_probability", min_probability, 0, 1)
    parts = UnwrappedModel.of(model)
    return build_call_table(
        parts, screen_samples(parts, X, adjust), adjust, min_probability, call_unfamiliar
    )


def build_call_table(
    parts: UnwrappedModel,
    batch: Screened,
    adjusted: bool,
    min_probability: float,
    call_unfamiliar: bool,
) -> pd.DataFrame:
    calls, classes = batch.predictions.calls[0], getattr(parts.predictor, "classes_", None)
    columns = {"predicted": calls if classes is None else classes[calls]}
    withheld = np.zeros(len(calls), bool)
    if adjusted:
        warnings.warn(ASSUMPTION, stacklevel=3)
    if classes is not None and batch.predictions.has(Needs.PROBABILITIES):
        posteriors = compute_posteriors(batch.predictions.class_scores()[0])
        columns |= {f"p_{name}": column for name, column in zip(classes, posteriors.T, strict=True)}
        if min_probability:
            withheld |= posteriors[np.arange(len(calls)), calls] < min_probability
    elif min_probability:
        raise ValueError("min_probability needs a model that gives probabilities")
    if batch.unfamiliar is not None:
        columns["unfamiliar"] = batch.unfamiliar
        if batch.unfamiliar.any():
            advice = advise_on_unfamiliar(batch.samples[batch.unfamiliar], len(calls), adjusted)
            outcome = "They get no call, unless you pass call_unfamiliar=True"
            if call_unfamiliar:
                outcome = "Their calls cannot be trusted"
            else:
                withheld |= batch.unfamiliar
            warnings.warn(f"{advice} {outcome}", stacklevel=3)
    columns["predicted"] = withhold_predictions(columns["predicted"], withheld)
    return pd.DataFrame(columns, batch.samples, copy=False)


def withhold_predictions(calls: Array, withheld: Array) -> Array:
    if not withheld.any():
        return calls
    calls = calls.astype(object)
    calls[withheld] = NO_CALL
    return calls
