"""One self-contained HTML page."""

import base64
import io
import math
import warnings
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from .. import plot
from .._base.pipelines import list_steps
from .._config import get_library_versions
from .._core.arrays import Unfittable
from ..assessment import learning_curve
from ..assessment.measures import TITLES
from ..assessment.summaries import build_verdict
from ..fitted.parts import UnwrappedModel
from ..fitted.screening import ASSUMPTION, prepare_values
from .inputs import Dataset
from .recipes import describe_preprocessing

_STATISTICS = {
    "bw": "the ratio of between- to within-class sums of squares",
    "t": "the t-statistic",
    "welch": "Welch's t-statistic",
    "snr": "the signal-to-noise ratio",
    "wilcoxon": "the rank-sum statistic",
    "moderated": "the moderated t- or F-statistic",
    "cat": "correlation-adjusted t-scores",
}
_HEADINGS = {
    "symbol": "Symbol",
    "direction": "Speaks for",
    "coefficient": "Coefficient",
    "weight": "Weight",
    "chosen": "Share of splits",
}
_RULES = {
    "AutoDA": "AutoDA, a blend of ridge discriminants over a ladder of gene counts, weighted and "
    "calibrated in 5 inner folds",
    "Logistic": "elastic-net logistic regression, with its penalty chosen in 5 inner folds",
}


def _render_png(
    draw: Callable[..., Any], *arguments: Any, size: tuple[float, float] = (5, 4)
) -> str:
    figure, buffer = Figure(size, layout="constrained"), io.BytesIO()
    draw(*arguments, ax=figure.subplots())
    figure.savefig(buffer, format="png", dpi=120, metadata={"Software": None})
    return base64.b64encode(buffer.getvalue()).decode()


def _describe_classifier(options: Namespace, parts: UnwrappedModel) -> list[str]:
    rules, counts = [parts.predictor], []
    if parts.tuned is not None:
        grids = [
            {key.removeprefix("model__"): point[key] for key in point} for point in parts.tuned.grid
        ]
        rules = [grid["classifier"][0] for grid in grids]
        counts = max((grid.get("genes__k", []) for grid in grids), key=len)
    names = [type(list_steps(rule)[-1]).__name__ for rule in rules]
    sentences = [f"The classifier was {' or '.join(_RULES.get(name, name) for name in names)}."]
    if counts:
        ranking, listed = _STATISTICS[options.statistic or "bw"], " or ".join(map(str, counts))
        sentences.insert(0, f"Genes were ranked by {ranking}, and the best {listed} were kept.")
    if parts.tuned is not None and len(parts.tuned.candidates_) > 1:
        sentences.append("Every such choice and setting was made by inner 5-fold cross-validation.")
    return sentences


def describe_methods(options: Namespace, data: Dataset, result: Any, parts: UnwrappedModel) -> str:
    sentences = [
        f"We classified {_describe_samples(data.y.value_counts().sort_index())} from "
        f"{data.X.shape[1] - len(data.covariates):,} genes "
        f"with fastda {get_library_versions()['fastda']}."
    ]
    add = sentences.append
    if options.only_genes:
        add(
            f"Only the genes listed in {options.only_genes.name} were used. That list was not "
            "chosen again in each split, so the error holds only if it came from other samples."
        )
    add(describe_preprocessing(options.recipe, parts))
    if data.covariates:
        add(f"The covariates {', '.join(data.covariates)} stood beside the genes.")
    sentences += _describe_classifier(options, parts)
    if options.measure:
        add(f"The measure that was tuned and tested was {TITLES[result.measure]}.")
    if parts.wrappers:
        add("Posteriors were calibrated on out-of-fold scores.")
    if options.priors != "empirical":
        add(f"Priors were {options.priors}.")
    if options.loss:
        add(f"Calls minimised the expected loss, with the costs {options.loss}.")
    return " ".join(sentences + _describe_estimate(options, data, result))


def _describe_estimate(options: Namespace, data: Dataset, result: Any) -> list[str]:
    sentences = [f"The error was estimated by {result.method} (seed {options.seed})."]
    if not result.optimistic:
        steps = "Every later step" if options.only_genes else "Every step"
        sentences.append(f"{steps} was learned anew from the training samples of each split.")
    if data.groups is not None:
        sentences.append(f"Samples with the same {data.groups.name} were kept together.")
    if result.replicates:
        sentences.append("Replicates, found by their names and values, were kept together.")
    if options.permutations:
        sentences.append(
            f"The p-value comes from rerunning the whole procedure on {options.permutations:,} "
            f"permutations of the labels{' within batches' if options.batch else ''}."
        )
    return sentences


def _describe_samples(counts: pd.Series) -> str:
    sizes = ", ".join(f"{count} {name}" for name, count in counts.items())
    return f"{counts.sum()} samples ({sizes})"


def render_evaluation_page(
    options: Namespace,
    data: Dataset,
    table: Any,
    model: Any,
    final: UnwrappedModel,
    genes: pd.DataFrame,
) -> bytes:
    """`table` is the comparison whose first row is reported; `final` is fitted on all samples."""
    result = next(iter(table.results.values()))
    held_out = _plot_predictions(result)
    if len(table) > 1:
        held_out["The classifiers on the same splits."] = _render_png(plot.comparison, table)
    if not result.optimistic:
        settings = {"group_replicates": options.group_replicates, "random_state": options.seed}
        try:
            curve = learning_curve(model, data.X, data.y, groups=data.groups, repeats=3, **settings)
            held_out[f"Would more samples help? {curve.verdict}"] = _render_png(
                plot.learning_curve, curve
            )
        except Unfittable as reason:
            warnings.warn(f"the report has no learning curve: {reason}", stacklevel=1)
    caption = "The best genes. Being chosen to fit, they show a pattern even in noise."
    figures = _plot_genes(prepare_values(final, data.X), data, genes, caption)
    if final.tuned is not None and len(final.tuned.candidates_) > 1:
        figures["The choice of settings. The lowest point is optimistic."] = _render_png(
            plot.tuning, final.tuned
        )
    sections = {"Predictions": held_out, "The model fitted on all samples": figures}
    methods = describe_methods(options, data, result, final)
    return _render_page(
        f"Predicting {data.y.name}", options, data, result, genes, sections, methods
    )


def render_validation_page(
    options: Namespace, data: Dataset, result: Any, parts: UnwrappedModel, genes: pd.DataFrame
) -> bytes:
    caption = "The model's best genes, in this cohort."
    figures = _plot_genes(prepare_values(parts, data.X, options.adjust), data, genes, caption)
    sentences = [
        f"We applied the model in {options.model.name}, unchanged, to "
        f"{_describe_samples(data.y.value_counts())} with fastda "
        f"{get_library_versions()['fastda']}."
    ]
    if options.adjust:
        sentences.append(ASSUMPTION)
    sentences.append("Intervals are Wilson's for proportions and DeLong's for the AUC.")
    if data.groups is not None:
        sentences.append(f"Samples with the same {data.groups.name} counted as one.")
    sections = {"Predictions": _plot_predictions(result), "The model": figures}
    title, methods = f"Validating {options.model.name} on {data.y.name}", " ".join(sentences)
    return _render_page(title, options, data, result, genes, sections, methods)


def _plot_predictions(result: Any) -> dict[str, str]:
    figures = {"Calls against the true classes, by sample.": _render_png(plot.confusion, result)}
    if result.auc is not None and not math.isnan(result.auc):
        figures["ROC curve of the scores, with its area and a 95% band."] = _render_png(
            plot.roc, result
        )
    if result.brier is not None:
        figures["Points on the diagonal are posteriors that can be trusted."] = _render_png(
            plot.calibration, result
        )
    if result.null_errors is not None:
        figures["The same procedure under shuffled labels."] = _render_png(
            plot.permutation_null, result
        )
    return figures


def _plot_genes(
    values: pd.DataFrame, data: Dataset, genes: pd.DataFrame, caption: str
) -> dict[str, str]:
    figures, used = {}, genes[genes.index.isin(values.columns)]
    if "weight" in used:
        used = used.dropna(subset="weight").sort_values("weight", ascending=False)
        if len(used):
            figures["The genes with the most weight."] = _render_png(
                plot.signature, used, size=(5, 5)
            )
    if (shown := used.index[:40]).size and data.y.nunique() > 1:
        names = used["symbol"][:40].fillna(shown.to_series()) if "symbol" in used else shown
        table, draw = values[shown].set_axis(names, axis=1), partial(plot.heatmap, batch=data.batch)
        size = (5, 2.8 + len(shown) / 12)
        figures[caption] = _render_png(
            draw, table, data.y.astype(str), range(len(shown)), size=size
        )
    return figures


def _render_page(
    title: str,
    options: Namespace,
    data: Dataset,
    result: Any,
    genes: pd.DataFrame,
    sections: dict[str, dict[str, str]],
    methods: str,
) -> bytes:
    template = (files(__package__) / "report.html").read_text(encoding="utf-8")
    headline, rest = build_verdict(result)
    best = genes.sort_values("weight", ascending=False) if "weight" in genes else genes
    shown = [name for name in _HEADINGS if name in genes]
    if len(result.classes) <= 4:
        shown += list(genes.filter(regex="^mean_"))
    confident = None
    if options.min_probability:
        confident = (options.min_probability, *result.confident(options.min_probability))
    page = (
        jinja2.Environment(autoescape=True)
        .from_string(template)
        .render(
            title=f"{title} from {options.expression.name}",
            result=result,
            headline=headline,
            verdict=rest,
            confident=confident,
            sections=sections,
            genes=best.head(15),
            columns={
                name: _HEADINGS.get(name, name.replace("mean_", "Mean in ", 1)) for name in shown
            },
            hardest=result.sample_errors[result.sample_errors > 0].nlargest(15),
            truth=data.y,
            methods=methods,
            versions=get_library_versions(),
        )
    )
    return page.encode()
