"""The commands. Each is a function of its parsed options."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from .. import fitted
from .._base.inputs import read_data
from .._base.named import as_frame
from .._base.replicates import group_replicates
from .._base.scale import disable_scale_checks, get_profile
from .._core.text import escape_control_characters
from .._engine.fitting import fit_clone
from .._optional import import_optional
from ..assessment import Bootstrap, MonteCarlo, compare
from ..fitted.calls import NO_CALL, build_call_table
from ..fitted.explanation import build_explanation, require_linear_rule
from ..fitted.parts import UnwrappedModel
from ..fitted.screening import screen_samples
from ..fitted.signatures import build_signature
from . import outputs, translate_option_names
from .destinations import (
    check_output_directory,
    check_output_files,
    write_output_directory,
    write_tables,
)
from .genes import load_gene_map
from .inputs import Dataset, find_class, read_cohort, read_new_samples, read_training_set
from .models import build_model, takes_sparse
from .recipes import describe_preprocessing
from .tables import to_tsv
from .terminal import print_text

_TOP_GENES, _SCREENFUL = 5, 20
_PAIR_BUDGET = 50_000_000  # values, over all the fits of an AUC that nobody asked to wait for


def evaluate(options: Namespace) -> None:
    _check_result_outputs(options)
    names = _get_model_names(options)
    data = _load_training_set(options, names)
    positive = _get_positive_class(options, sorted(data.y.unique()))
    model = build_model(options, data, names)
    models = {" or ".join(names): model}
    if len(names) > 1:
        models |= {name: build_model(options, data, [name]) for name in names}
    with _add_to_errors(data.notes):
        with disable_scale_checks():
            final = UnwrappedModel.of(
                _fit_final_model(model, data, options)
            )  # first, so a failure costs no long run
        _check_probabilities(options, final)
        table = compare(
            models,
            data.X,
            data.y,
            cv={"monte-carlo": MonteCarlo(), "bootstrap": Bootstrap()}.get(options.cv, options.cv),
            groups=data.groups,
            batch=data.batch,
            positive=positive,
            measure=options.measure,
            permutations=options.permutations,
            group_replicates=options.group_replicates,
            random_state=options.seed,
        )
    result = next(iter(table.results.values()))
    result.most_pairs = min(max(_PAIR_BUDGET // data.X.size, 2 * len(data.y)), result.most_pairs)
    # Printed first, so that an interrupt or a failed write does not discard the evaluation.
    preprocessing = describe_preprocessing(options.recipe, final)
    result.notes += data.notes
    print_text(f"With the recipe {options.recipe}: {preprocessing}\n")
    print_text(outputs.format_result(options, result))
    if len(names) > 1:
        print_text(f"\n{table.round(3).to_string()}")
    genes = _add_selection_frequencies(
        build_signature(final, data.symbols), result.genes, data.symbols
    )
    files = outputs.build_output_files(options, data, result, genes, preprocessing)
    if len(names) > 1:
        files["comparison.tsv"] = to_tsv(table.reset_index())
    if options.report:
        from .report import render_evaluation_page

        files["report.html"] = render_evaluation_page(options, data, table, model, final, genes)
    write_output_directory(options, files)


def fit(options: Namespace) -> None:
    from ..io.models import save

    check_output_files(options, model=options.out)
    names = _get_model_names(options)
    data = _load_training_set(options, names)
    model = _fit_final_model(build_model(options, data, names), data, options)
    parts = UnwrappedModel.of(model)
    genes = build_signature(parts, data.symbols)
    if "symbol" in genes:
        model.gene_symbols_ = genes["symbol"].dropna().astype(str)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    save(model, options.out)
    print_text(
        f"Fitted {parts.predictor!r} on {len(data.y)} samples and {len(genes):,} features, "
        f"with the recipe {options.recipe}, and saved it to {options.out}. "
        f"{describe_preprocessing(options.recipe, parts)} For its error, run fastda evaluate."
    )
    for note in data.notes:
        warnings.warn(note, stacklevel=1)
    print_text(f"\n{_format_top_genes(genes, _TOP_GENES, parts)}")


def predict(options: Namespace) -> None:
    check_output_files(options, calls=options.out, explanation=options.explain)
    model, parts = _load_model(options)
    _check_probabilities(options, parts)
    rule = require_linear_rule(parts) if options.explain else None
    batch = screen_samples(parts, read_new_samples(options, model), options.adjust)
    calls = build_call_table(
        parts, batch, options.adjust, options.min_probability, options.call_unfamiliar
    )
    files = {options.out: to_tsv(calls.reset_index(names="sample"))}
    if rule is not None:
        table, favoured, other = build_explanation(parts, rule, batch)
        about = pd.DataFrame({"sample": table.index, "for": favoured, "against": other})
        files[options.explain] = to_tsv(pd.concat([about, table.reset_index(drop=True)], axis=1))
    write_tables(files)
    if hasattr(model, "classes_"):
        counts = calls["predicted"].value_counts().sort_index(key=lambda names: names == NO_CALL)
        listed = ", ".join(f"{count} {name}" for name, count in counts.items())
        print_text(f"{len(calls)} samples: {escape_control_characters(listed, keep='')}")


def validate(options: Namespace) -> None:
    _check_result_outputs(options)
    model, parts = _load_model(options)
    if not hasattr(model, "classes_"):
        raise ValueError(f"{options.model} is no classifier; validate it in Python")
    _check_probabilities(options, parts)
    data = read_cohort(options, model)
    positive = _get_positive_class(options, list(dict.fromkeys([*model.classes_, *data.y])))
    result = fitted.validate(
        model, data.X, data.y, groups=data.groups, positive=positive, adjust=options.adjust
    )
    result.notes = [translate_option_names(note) for note in (*result.notes, *data.notes)]
    print_text(outputs.format_result(options, result))
    data = data.select_samples(result.sample_errors.index)  # without any training samples
    genes = build_signature(parts, getattr(model, "gene_symbols_", None))
    files = outputs.build_output_files(options, data, result, genes)
    if options.report:
        from .report import render_validation_page

        files["report.html"] = render_validation_page(options, data, result, parts, genes)
    write_output_directory(options, files)


def signature(options: Namespace) -> None:
    from ..io.models import load

    check_output_files(options, signature=options.out)
    model = load(options.model)
    parts = UnwrappedModel.of(model)
    genes = fitted.signature(model, load_gene_map(options, parts.inputs()[-1].astype(str)))
    if options.out:
        write_tables({options.out: to_tsv(genes.reset_index())})
    if options.out or sys.stdout.isatty():
        print_text(_format_top_genes(genes, _SCREENFUL, parts))
    else:
        print_text(to_tsv(genes.reset_index()).decode().removesuffix("\n"))


@contextmanager
def _add_to_errors(notes: tuple[str, ...]) -> Iterator[None]:
    """An error such as too few groups makes no sense without what was decided on the samples."""
    try:
        yield
    except ValueError as error:
        if not notes:
            raise
        raise ValueError(f"{error}. {' '.join(notes)}") from error


def _check_result_outputs(options: Namespace) -> None:
    check_output_directory(options)
    if options.report:
        import_optional("matplotlib", "--report")
        import_optional("jinja2", "--report")


def _load_training_set(options: Namespace, names: list[str]) -> Dataset:
    data = read_training_set(options)
    if takes_sparse(options, data, names):
        return data
    return data._replace(X=as_frame(data.X))


def _load_model(options: Namespace) -> tuple[Any, UnwrappedModel]:
    from ..io.models import load

    model = load(options.model)
    if not hasattr(model, "feature_names_in_") or not hasattr(model, "predict"):
        raise ValueError(f"{options.model} is not a model with gene names; fit it on a DataFrame")
    parts = UnwrappedModel.of(model)
    if all(get_profile(step) is None for step in parts.leaves):
        warnings.warn(
            f"{options.model} keeps no summary of its training arrays, so unfamiliar samples go "
            "unnoticed. A model that fastda fit writes now has one",
            stacklevel=1,
        )
    return model, parts


def _get_positive_class(options: Namespace, classes: list[Any]) -> Any:
    return options.positive and find_class(options.positive, classes, "--positive")


def _check_probabilities(options: Namespace, parts: UnwrappedModel) -> None:
    if options.min_probability and not hasattr(parts.decider, "predict_proba"):
        raise ValueError("--min-probability needs probabilities; fit without --no-calibrate")


def _add_selection_frequencies(
    genes: pd.DataFrame, shares: pd.Series, symbols: pd.Series | None
) -> pd.DataFrame:
    """The genes that any split or the final model used: most often first, and then the best."""
    others = shares.index[(shares > 0) & ~shares.index.isin(genes.index)]
    table = genes.reindex(genes.index.append(others).rename("gene"))
    if symbols is not None:
        table["symbol"] = symbols.reindex(table.index)
    table.insert(0, "chosen", shares.reindex(table.index))
    return table.iloc[np.argsort(-table["chosen"].to_numpy(), kind="stable")]


def _format_top_genes(genes: pd.DataFrame, count: int, parts: UnwrappedModel) -> str:
    shown = genes.head(count).filter(regex="^(?!coefficient_)")
    title = f"The best {len(shown)} of its {len(genes):,} genes"
    if "coefficient" in genes and len(classes := parts.predictor.classes_) == 2:
        title += f". Coefficients are log-odds of {classes[1]}"
    if not shown.size:
        return f"{title}: {', '.join(map(str, shown.index))}"
    table = shown.reset_index().to_string(index=False, float_format="{:.3g}".format, na_rep="")
    return f"{title}:\n{table}"


def _get_model_names(options: Namespace) -> list[str]:
    return list(dict.fromkeys(options.models or ["auto"]))


def _fit_final_model(model: Any, data: Dataset, options: Namespace) -> Any:
    training = read_data(data.X, data.y, groups=data.groups)
    if options.group_replicates:
        training = group_replicates(training, certain_only=True)
    if training.groups is None:  # or each step with inner folds would search again
        training.groups = np.arange(training.n_samples)
    return fit_clone(model, training)[0]
