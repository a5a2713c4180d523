"""`explain`: each gene's part in each call."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._base.inputs import to_dense
from .._core.arrays import HUGE, Array, allocate_array, split_blocks
from .parts import UnwrappedModel
from .rule import (
    Rule,
    compute_gene_weights,
    describe_nonlinearity,
    extract_linear_rule,
    get_training_summary,
)
from .screening import Screened, screen_samples

INTERCEPT = "(intercept)"


class Explanation(NamedTuple):
    """Each row of `table` sums to the log-odds of its `favoured` class against its `other`."""

    table: pd.DataFrame
    favoured: Array
    other: Array


def explain(model: Any, X: Any, *, adjust: bool = False) -> pd.DataFrame:
    """Each gene's contribution to each sample's call, under a fitted linear classifier.

    A contribution is the gene's coefficient times its distance from the training mean. X is read
    as by `classify`, which has the word on whether a sample should be called at all.

    Returns
    -------
    DataFrame
        Of samples by genes, best first, and a last column `(intercept)`. Each row sums to the
        log-odds: of the second class against the first or, with more classes, of the call against
        the likeliest other class.

    Examples
    --------
    >>> from fastda import DLDA
    >>> X = pd.DataFrame({"ACTB": [5, 7, 6, 8], "ESR1": [1, 3, 7, 9]})
    >>> explain(DLDA().fit(X, ["neg", "neg", "pos", "pos"]), X[3:]).iloc[0].to_dict()
    {'ESR1': 12.0, 'ACTB': 0.75, '(intercept)': 0.0}
    """
    parts = UnwrappedModel.of(model)
    rule = require_linear_rule(parts)
    return build_explanation(parts, rule, screen_samples(parts, X, adjust)).table


def require_linear_rule(parts: UnwrappedModel) -> Rule:
    rule = extract_linear_rule(parts)
    if rule is None:
        raise ValueError(describe_nonlinearity(parts))
    return rule


def build_explanation(parts: UnwrappedModel, rule: Rule, batch: Screened) -> Explanation:
    classes, count = parts.predictor.classes_, len(batch.samples)
    favoured, other = np.ones(count, np.intp), np.zeros(count, np.intp)
    if len(classes) > 2:
        favoured, scores = batch.predictions.calls[0], batch.predictions.class_scores()[0].copy()
        scores[np.arange(count), favoured] = np.nan
        other = np.nanargmax(scores.clip(-HUGE), axis=1)
    order = np.argsort(-compute_gene_weights(rule, get_training_summary(parts)), kind="stable")
    genes = order[rule.slopes[:, order].any(axis=0)]
    values, slopes = to_dense(batch.values), rule.gain * rule.slopes[:, genes]
    out = allocate_array((count, len(genes) + 1), np.float64)
    for rows in split_blocks(count, len(genes), 100_000):
        distances = values[rows].take(genes, axis=1) - rule.centre[genes]
        out[rows, :-1] = distances * (slopes[favoured[rows]] - slopes[other[rows]])
    out[:, -1] = rule.offsets[favoured] - rule.offsets[other]
    names = pd.Index([*parts.inputs()[-1][genes], INTERCEPT], dtype=object, name="gene")
    table = pd.DataFrame(out, batch.samples, names, copy=False)
    return Explanation(table, classes[favoured], classes[other])
