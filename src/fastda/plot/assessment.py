"""Pictures of tuning and of what `evaluate` and `compare` found."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter
from scipy.integrate import trapezoid

from ..assessment import Result
from ..assessment.measures import TITLES
from ..assessment.summaries import format_measure_name
from ._style import (
    GUIDE,
    add_legend,
    disable_mathtext,
    get_axes,
    get_colour,
    get_marker,
    name_ticks,
)

_CURVE = "curve"  # marks the lines that belong in a legend
_DASHES = ("-", "--", "-.", ":")
_MAX_BANDS = 4  # more would hide each other
_MAX_NUMBERED_CLASSES = 15  # in a confusion table


@disable_mathtext
def tuning(tuned: Any, parameters: Any = None, *, ax: Any = None) -> Any:
    """A fitted `Tuned`'s inner loss: a curve over one parameter, or a surface over two.

    `parameters` names one or two; by default the first two that vary. Others take their best.

    Examples
    --------
    >>> from fastda import RDA, Tuned, datasets
    >>> X, y = datasets.load_khan(return_X_y=True)
    >>> ax = tuning(Tuned(RDA()).fit(X.iloc[:, :50], y))
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('pooling', 'shrinkage')
    """
    surface = tuned.surface_.replace(np.inf, np.nan)
    losses = surface.pop("inner_loss")
    surface = surface.map(_format_tick)
    varied = [name for name in surface if surface[name].nunique() > 1] or list(surface)
    names = varied[:2] if parameters is None else np.atleast_1d(parameters).tolist()
    if not 0 < len(names) < 3 or not set(names) <= set(surface):
        raise ValueError(f"parameters must be one or two of {list(surface)}; got {names}")
    levels = [_order_ticks([c.get(name) for c in tuned.candidates_]) for name in names]
    best = [
        level.index(_format_tick(tuned.best_params_.get(name)))
        for name, level in zip(names, levels, strict=True)
    ]
    min_losses, ax = losses.groupby([surface[name] for name in names]).min(), get_axes(ax)
    titles = [name.rpartition("__")[2] for name in names]
    label = "inner loss (not an error estimate)"
    star: dict[str, Any] = {
        "marker": "*",
        "s": 220,
        "color": get_colour(1),
        "edgecolors": "black",
        "zorder": 3,
    }
    if len(names) == 1:
        ax.plot(min_losses[levels[0]].to_numpy(), marker="o", color=get_colour(0))
        add_legend(ax, [ax.scatter(best, min_losses[levels[0]].iloc[best], **star)], ["chosen"])
        ax.set_ylabel(label)
    else:
        table = min_losses.unstack(0).reindex(index=levels[1], columns=levels[0])
        image = ax.imshow(table, origin="lower", aspect="auto", cmap="cividis")
        ax.scatter(*best, **star)
        ax.figure.colorbar(image, ax=ax, label=label)
        name_ticks(ax.yaxis, levels[1])
        ax.set_ylabel(titles[1])
    is_crowded = sum(map(len, levels[0])) > 40
    name_ticks(ax.xaxis, levels[0], rotation=90 if is_crowded else 0)
    ax.set_xlabel(titles[0])
    return ax


def _format_tick(value: Any) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "-"
    return f"{value:g}" if isinstance(value, Real) else str(value)


def _order_ticks(values: list[Any]) -> list[str]:
    numbers = all(isinstance(value, Real) for value in values)
    return list(dict.fromkeys(map(_format_tick, sorted(values) if numbers else values)))


@disable_mathtext
def comparison(table: Any, *, ax: Any = None) -> Any:
    """Box plots of each model's chosen measure over the splits, from `compare`. Diamonds are means.

    Examples
    --------
    >>> from fastda import DLDA, KNN, compare, datasets
    >>> X, y = datasets.load_khan(return_X_y=True)
    >>> ax = comparison(compare({"DLDA": DLDA(), "3-NN": KNN(3)}, X, y, cv=5))
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['DLDA', '3-NN']
    """
    results = list(table.results.values())
    ax = get_axes(ax, size=(max(5.6, 0.5 * len(results) + 1.5), 4.4))
    ax.boxplot(
        [values[~np.isnan(values)] for values in (result.split_estimates for result in results)],
        positions=range(len(results)),
        patch_artist=True,
        showmeans=True,
        boxprops={"facecolor": get_colour(4)},
        medianprops={"color": "black"},
        meanprops={"marker": "D", "markerfacecolor": get_colour(1), "markeredgecolor": "black"},
    )
    name_ticks(ax.xaxis, list(table.results), rotation=40, ha="right")
    add_legend(ax, [ax.axhline(results[0].measure_baseline, **GUIDE)], ["baseline"])
    _format_measure_axis(ax.yaxis, results[0])
    ax.set_ylabel(f"{format_measure_name(results[0].measure)} in each split")
    return ax


def _format_measure_axis(axis: Any, result: Any) -> None:
    if "%" in result._measure.value_format:
        axis.set_major_formatter(PercentFormatter(1))


@disable_mathtext
def confusion(result: Result, *, ax: Any = None) -> Any:
    """The confusion table by sample, shaded by each cell's share of its true class.

    Examples
    --------
    >>> from fastda import DLDA, datasets, evaluate
    >>> X, y = datasets.load_khan(return_X_y=True)
    >>> ax = confusion(evaluate(DLDA(), X, y, cv="loo"))
    >>> [cell.get_text() for cell in ax.texts[:4]]  # the calls for the 11 BL samples
    ['11', '0', '0', '0']
    """
    counts, ax = result.sample_confusion.to_numpy(), get_axes(ax, size=(4.8, 4.2))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(counts) <= _MAX_NUMBERED_CLASSES:
        for (row, column), count in np.ndenumerate(counts):
            text = f"{count:,.1f}".removesuffix(".0")
            ink = "white" if shares[row, column] > 0.55 else "black"
            ax.text(column, row, text, ha="center", va="center", color=ink, fontsize="small")
    name_ticks(ax.xaxis, result.classes, rotation=90 if len(counts) > 4 else 0)
    name_ticks(ax.yaxis, result.classes)
    ax.set(xlabel="predicted", ylabel="true")
    return ax


def _select_shown_classes(result: Result) -> dict[int, Any]:
    """By position: the class of interest, or else each one that was tested."""
    classes = dict(enumerate(result.classes.tolist()))
    if result.positive is not None or len(classes) == 2:
        k = 1 if result.positive is None else result.classes.tolist().index(result.positive)
        return {k: classes[k]}
    return {k: name for k, name in classes.items() if pd.notna(result.class_errors.iloc[k])}


def _format_unit_square(ax: Any, **labels: str) -> Any:
    """With a legend of every curve on the axes, including those drawn earlier."""
    curves = [line for line in ax.lines if line.get_gid() == _CURVE]
    if len(curves) == len(ax.lines):
        ax.plot([0, 1], [0, 1], **GUIDE)
    add_legend(ax, curves, [line.get_label() for line in curves], loc="lower right")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal", **labels)
    return ax


def _get_next_style(ax: Any) -> dict[str, Any]:
    count = sum(line.get_gid() == _CURVE for line in ax.lines)
    return {"color": get_colour(count), "linestyle": _DASHES[count % len(_DASHES)], "gid": _CURVE}


@disable_mathtext
def roc(result: Any, *, label: str | None = None, ax: Any = None) -> Any:
    """ROC curves with their areas, which are those behind `result.auc`, and 95% bands.

    `result` may also be `{name: result}`, or a table from `compare`. Curves that are added to one
    `ax` get colours of their own, and `label` names them.

    Examples
    --------
    >>> from fastda import DLDA, datasets, evaluate
    >>> X, y = datasets.load_khan(return_X_y=True)
    >>> ax = roc(evaluate(DLDA(), X, y, cv=5, positive="EWS"))
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['EWS (AUC 0.987)']
    """
    results = getattr(result, "results", result)
    results = results if isinstance(results, dict) else {label: results}
    curves = []
    for name, model_result in results.items():
        shown = _select_shown_classes(model_result)
        for positive in shown.values():
            curve = model_result.roc(positive)
            if curve["sensitivity"].iloc[-1] == 0:  # the class was never compared with another
                continue
            if len(shown) == 1:
                title = positive if name is None else name
                area = model_result.auc
            else:
                title = positive if name is None else f"{name}: {positive}"
                area = trapezoid(curve["sensitivity"], curve["false_positives"])
            curves.append((f"{title} (AUC {area:.3f})", curve))
    if not curves:
        raise ValueError("a ROC curve needs held-out samples of two classes")
    ax = get_axes(ax, size=(4.6, 4.4))
    for title, curve in curves:
        x, y, style = curve["false_positives"], curve["sensitivity"], _get_next_style(ax)
        ax.plot(x, y, label=title, **style)
        if len(curves) <= _MAX_BANDS:
            above = curve[["false_positives_low", "sensitivity_high"]].to_numpy()
            below = curve[["false_positives_high", "sensitivity_low"]].to_numpy()
            outline = np.vstack([[0, 0], above, [1, 1], below[::-1]])
            ax.fill(*outline.T, color=style["color"], alpha=0.15, linewidth=0)
    return _format_unit_square(ax, xlabel="1 - specificity", ylabel="sensitivity")


@disable_mathtext
def calibration(result: Result, bins: int = 5, *, ax: Any = None) -> Any:
    """How often a class was the truth, against its held-out posterior. Area shows a bin's size.

    Examples
    --------
    >>> from fastda import DLDA, Calibrated, datasets, evaluate
    >>> X, y = datasets.load_khan(return_X_y=True)
    >>> ax = calibration(evaluate(Calibrated(DLDA()), X, y, cv=5))
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['BL', 'EWS', 'NB', 'RMS']
    """
    if result.brier is None:
        raise ValueError("the model gives no probabilities; wrap it in Calibrated")
    table, ax = result.predictions, get_axes(ax, size=(4.6, 4.4))
    for k, name in _select_shown_classes(result).items():
        pairs = pd.DataFrame({"posterior": table[f"p_{name}"], "is_true": table["true"] == name})
        binned = pairs.groupby(np.minimum(np.floor(pairs["posterior"] * bins), bins - 1))
        posterior, frequency = binned.mean().to_numpy().T
        style = _get_next_style(ax)
        ax.plot(posterior, frequency, marker=get_marker(k), markersize=3, label=f"{name}", **style)
        sizes = 10 + 300 * binned.size() / len(table)
        ax.scatter(posterior, frequency, sizes, style["color"], marker=get_marker(k), clip_on=False)
    return _format_unit_square(ax, xlabel="posterior probability", ylabel="observed frequency")


@disable_mathtext
def learning_curve(curve: Any, *, ax: Any = None) -> Any:
    """A table from `fastda.learning_curve`: the error and its interval, by training size.

    Examples
    --------
    >>> import fastda
    >>> X, y = fastda.datasets.load_khan(return_X_y=True)
    >>> ax = learning_curve(fastda.learning_curve(fastda.DLDA(), X, y, shares=[0.5, 1]))
    >>> ax.lines[0].get_xdata().tolist()  # the sizes of the training sets
    [38, 75]
    """
    ax = get_axes(ax)
    (line,) = ax.plot(curve["n_train"], curve["error"], marker="o", color=get_colour(0))
    band = ax.fill_between(
        curve["n_train"], curve["low"], curve["high"], color=get_colour(0), alpha=0.15, linewidth=0
    )
    baseline = ax.axhline(curve.baseline, **GUIDE)
    add_legend(ax, [line, band, baseline], ["held out", "95% interval", "baseline"])
    _format_measure_axis(ax.yaxis, curve.results[0])
    ax.set_ylabel(format_measure_name(curve.results[0].measure))
    ax.set(xlabel="training samples", ylim=(0, None))
    ax.locator_params(axis="x", integer=True)
    return ax


@disable_mathtext
def permutation_null(result: Any, *, ax: Any = None) -> Any:
    """The result's measure under shuffled labels, and as observed.

    Examples
    --------
    >>> from fastda import DLDA, datasets, evaluate
    >>> X, y = datasets.load_khan(return_X_y=True)
    >>> ax = permutation_null(evaluate(DLDA(), X, y, cv=5, permutations=99))
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['observed (p = 0.01)']
    """
    if result.null_errors is None:
        raise ValueError("the result has no permutations; pass permutations= to evaluate")
    ax, values = get_axes(ax), np.unique(result.null_estimates.round(12))
    step = np.diff(values).min(initial=1.0 if len(values) > 1 else 0.01)
    # Errors come in steps, and bins that hold unequal numbers of steps would look ragged.
    width = step * np.ceil((np.ptp(values) + step) / step / 25)
    ax.hist(
        result.null_estimates,
        np.arange(values[0] - step / 2, values[-1] + width, width),
        color=get_colour(4),
        edgecolor="white",
    )
    line = ax.axvline(result.estimate, color=get_colour(5), linewidth=2)
    add_legend(ax, [line], [f"observed (p = {result.p_value:.3g})"])
    _format_measure_axis(ax.xaxis, result)
    ax.set_xlabel(f"{TITLES.get(result.measure, result.measure)} under shuffled labels")
    ax.locator_params(axis="x", nbins=5)
    ax.locator_params(axis="y", integer=True)
    ax.set_ylabel("permutations")
    return ax
