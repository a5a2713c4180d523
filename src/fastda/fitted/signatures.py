"""`signature`: the genes of a fitted model."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from .._base.genes import strip_versions
from .._base.matching import find_needed_genes
from .._core.arrays import compute_reciprocal
from .parts import UnwrappedModel
from .rule import (
    compute_gene_weights,
    describe_nonlinearity,
    extract_linear_rule,
    get_training_summary,
    trace_origins,
)


def signature(model: Any, symbols: Any = None) -> pd.DataFrame:
    """The genes that a fitted classifier uses, best first, through any pipelines and wrappers.

    Parameters
    ----------
    model : a fitted linear classifier
        One that is not linear gives the genes that were selected for it, with no coefficients.
    symbols : dict or Series, optional
        From gene names to symbols. `fastda fit` keeps those that its expression file has.

    Returns
    -------
    DataFrame
        Indexed by gene. Values are those after normalisation, but before any scaling by gene.

        - `coefficient`: what a unit of the gene adds to the log-odds of the second class. With more
          classes, `coefficient_<class>` gives each one's, which sum to 0, and this is the largest.
        - `direction`: the class that higher values speak for.
        - `weight`: the gene's share of the rule, by coefficient times standard deviation.
        - `mean_<class>` and `symbol`, where they are known.

    Examples
    --------
    >>> from fastda import DLDA
    >>> X = pd.DataFrame({"ACTB": [5, 7, 6, 8], "ESR1": [1, 3, 7, 9]})
    >>> signature(DLDA().fit(X, ["neg", "neg", "pos", "pos"]))["coefficient"].to_dict()
    {'ESR1': 3.0, 'ACTB': 0.5}
    """
    parts = UnwrappedModel.of(model)
    table = build_signature(
        parts, getattr(model, "gene_symbols_", None) if symbols is None else symbols
    )
    if "coefficient" not in table:
        chooses = any(hasattr(step, "get_support") for step in parts.steps)
        if not chooses:
            raise ValueError(describe_nonlinearity(parts))
        warnings.warn(
            f"{describe_nonlinearity(parts)}. These are the genes selected for it", stacklevel=2
        )
    return table


def build_signature(parts: UnwrappedModel, symbols: Any = None) -> pd.DataFrame:
    if not hasattr(parts.predictor, "classes_"):
        raise ValueError(f"a signature needs a classifier; got {type(parts.predictor).__name__}")
    genes, classes = parts.inputs()[-1], parts.predictor.classes_
    rule, summary = extract_linear_rule(parts), get_training_summary(parts)
    *_, (_, origin) = trace_origins(parts, len(genes))
    columns: dict[str, Any] = {}
    used = np.broadcast_to(find_needed_genes(parts.predictor), len(genes))
    importance = np.zeros(len(genes))
    if rule is not None:
        slopes, importance = rule.slopes * origin.scale, compute_gene_weights(rule, summary)
        used, coefficients = np.abs(slopes).max(axis=0) > 0, rule.gain * slopes
        largest = (
            coefficients[1] - coefficients[0] if len(classes) == 2 else coefficients.max(axis=0)
        )
        columns = {"coefficient": largest, "direction": classes[slopes.argmax(axis=0)]}
        columns["weight"] = importance
        if len(classes) > 2:
            columns |= {
                f"coefficient_{n}": column for n, column in zip(classes, coefficients, strict=True)
            }
    elif summary is not None and len(summary.means):
        importance = np.ptp(summary.means, axis=0) * compute_reciprocal(summary.deviations)
        columns["direction"] = classes[summary.means.argmax(axis=0)]
    if summary is not None and len(summary.means):
        means = (summary.means - origin.shift) * compute_reciprocal(origin.scale)
        columns |= {f"mean_{name}": column for name, column in zip(classes, means, strict=True)}
    order = np.argsort(-importance, kind="stable")
    table = pd.DataFrame(columns, genes.rename("gene")).iloc[order[used[order]]]
    if symbols is not None:
        table.insert(0, "symbol", _look_up_symbols(table.index, pd.Series(symbols, dtype=object)))
    return table


def _look_up_symbols(genes: pd.Index, symbols: pd.Series) -> Any:
    genes, known = (strip_versions(index.astype(str)) for index in (genes, symbols.index))
    return symbols.set_axis(known)[~known.duplicated()].reindex(genes).to_numpy()
