"""Pictures of a fitted model's genes."""

from typing import Any

import numpy as np
import pandas as pd

from .. import fitted
from .._base.inputs import as_table
from .._core.arrays import check_number, format_names
from ..fitted.explanation import build_explanation as explained
from ..fitted.explanation import require_linear_rule
from ..fitted.parts import UnwrappedModel
from ..fitted.screening import screen_samples
from ._style import add_patch_legend, disable_mathtext, get_axes, get_colour, name_ticks


def _format_labels(genes: pd.DataFrame) -> list[str]:
    symbols = genes.get("symbol", [None] * len(genes))
    pairs = zip(genes.index, symbols, strict=True)
    return [f"{gene}" if pd.isna(symbol) else f"{symbol} ({gene})" for gene, symbol in pairs]


def _draw_bars(ax: Any, lengths: Any, colours: list[str], names: list[str]) -> Any:
    ax = get_axes(ax, size=(6, 1.6 + 0.22 * len(names)))
    ax.barh(range(len(names)), lengths, color=colours)
    ax.axvline(0, color="0.2", linewidth=0.8)
    ax.set_ylim(len(names) - 0.4, -0.6)
    name_ticks(ax.yaxis, names)
    return ax


@disable_mathtext
def signature(model: Any, top: int = 20, *, ax: Any = None) -> Any:
    """The weights of a linear model's `top` genes, coloured by the class that each speaks for.

    `model` may also be a table from `fastda.signature`.

    Examples
    --------
    >>> from fastda import DLDA
    >>> X = pd.DataFrame({"ACTB": [5, 7, 6, 8], "ESR1": [1, 3, 7, 9]})
    >>> model = DLDA().fit(X, ["neg", "neg", "pos", "pos"])
    >>> [label.get_text() for label in signature(model).get_yticklabels()]
    ['ESR1', 'ACTB']
    """
    check_number("top", top, 1, whole=True)
    if isinstance(model, pd.DataFrame):
        genes = model
    else:
        require_linear_rule(UnwrappedModel.of(model))  # refuses a model that is not linear
        genes = fitted.signature(model)
    classes, shown = sorted(genes["direction"].dropna().unique()), genes.nlargest(top, "weight")
    colours = [get_colour(classes.index(name)) for name in shown["direction"]]
    ax = _draw_bars(
        ax, 100 * shown["weight"] * np.sign(shown["coefficient"]), colours, _format_labels(shown)
    )
    ax.xaxis.set_major_formatter(lambda value, _: f"{abs(value):g}%")
    add_patch_legend(ax, [f"speaks for {name}" for name in classes])
    ax.set_xlabel(f"weight; these carry {shown['weight'].sum():.0%} of the rule")
    return ax


@disable_mathtext
def explanation(
    model: Any, X: Any, sample: Any = None, top: int = 15, *, adjust: bool = False, ax: Any = None
) -> Any:
    """The genes that weigh most in one call. The bars sum to its log-odds.

    `sample` is a name or a position in X; by default the first.

    Examples
    --------
    >>> from fastda import DLDA
    >>> X = pd.DataFrame({"ACTB": [5, 7, 6, 8], "ESR1": [1, 3, 7, 9]})
    >>> model = DLDA().fit(X, ["neg", "neg", "pos", "pos"])
    >>> patient = pd.DataFrame({"ACTB": [6], "ESR1": [8]}, index=["P7"])
    >>> print(explanation(model, patient).get_xlabel())
    log-odds of pos against neg, +8.75 in all
    sample P7
    """
    check_number("top", top, 1, whole=True)
    parts = UnwrappedModel.of(model)
    rule, table = (
        require_linear_rule(parts),
        as_table(X.to_frame().T if isinstance(X, pd.Series) else X),
    )
    batch = screen_samples(parts, table, adjust)
    row = _find_sample_index(batch.samples, sample)
    every, favoured, other = explained(parts, rule, batch)
    genes, intercept = every.iloc[row, :-1], every.iloc[row, -1]
    shown = genes.iloc[np.argsort(-genes.abs().to_numpy(), kind="stable")[:top]]
    symbols = getattr(model, "gene_symbols_", pd.Series(dtype=object)).reindex(shown.index)
    bars = dict(zip(_format_labels(symbols.to_frame("symbol")), shown, strict=True))
    if len(genes) > top:
        bars[f"{len(genes) - top:,} other genes"] = genes.sum() - shown.sum()
    bars["intercept"] = intercept
    ax = _draw_bars(
        ax, list(bars.values()), [get_colour(int(v > 0)) for v in bars.values()], list(bars)
    )
    add_patch_legend(ax, [f"for {other[row]}", f"for {favoured[row]}"])
    odds = f"log-odds of {favoured[row]} against {other[row]}"
    label = f"{odds}, {every.iloc[row].sum():+.2f} in all\nsample {batch.samples[row]}"
    if batch.unfamiliar is not None and batch.unfamiliar[row]:
        label += " (unfamiliar: no call)"
    ax.set_xlabel(label)
    return ax


def _find_sample_index(samples: pd.Index, sample: Any) -> int:
    if sample in samples:
        return samples.tolist().index(sample)
    if sample is None:
        return 0
    if isinstance(sample, int | np.integer) and 0 <= sample < len(samples):
        return int(sample)
    raise ValueError(f"X has no sample {sample!r}; it has {format_names(samples)}")
