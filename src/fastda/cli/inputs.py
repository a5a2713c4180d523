"""The samples, labels and covariates that a command works on."""

import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._base.annotations import find_annotation_columns, find_sheet_columns
from .._base.genes import translate_genes
from .._base.inputs import read_data, refuse_two_spellings, to_matrix
from .._base.named import (
    as_frame,
    get_values,
    make_table,
    select_columns,
    select_rows,
    transpose_table,
)
from .._base.outcome_columns import find_outcome_columns
from .._base.pipelines import list_steps
from .._base.replicates import find_replicates, find_subject_column
from .._core.arrays import Array, format_names, is_sparse
from .._core.data import Table
from ..fitted.parts import UnwrappedModel
from ..io import read_samples
from ..io._names import count_among
from ..io.expression import Reading, clean_table, read_as_stored
from ..preprocessing import CheckScale, Covariates
from ..preprocessing.auto import describe_failed_samples, find_failed_samples, infer_scale
from ..selection import SelectGenes
from .genes import (
    load_gene_map,
    merge_probes,
    refuse_list_from_same_samples,
    rename_probes,
    select_listed_genes,
)
from .joining import as_text, count_matches, join_sheet, match_names
from .recipes import check_recipe


class Dataset(NamedTuple):
    X: Any  # genes, then covariates; a DataFrame, or a named sparse matrix
    y: pd.Series
    groups: pd.Series | None
    covariates: list[str]
    symbols: pd.Series | None = None
    batch: pd.Series | None = None
    scale: str = "log"  # of all the genes in the file
    notes: tuple[str, ...] = ()  # what was decided about the samples

    def select_samples(self, names: pd.Index) -> Dataset:
        rows = self.y.index.get_indexer(names)
        X = select_rows(self.X, rows) if is_sparse(self.X) else self.X.iloc[rows]
        groups = None if self.groups is None else self.groups.iloc[rows]
        return self._replace(X=X, y=self.y.iloc[rows], groups=groups)


def find_class(name: str, classes: list[Any], option: str) -> Any:
    (position,) = match_names([name], classes)
    if position < 0:
        raise ValueError(f"{option} names {name!r}, but the classes are {format_names(classes)}")
    return classes[position]


def _read_table(
    options: Namespace, fit_of: Any, model: object = None
) -> tuple[Any, pd.Series | None, pd.Series | None]:
    """The expression table, any `--gene-map` for it, and any symbols of its genes.

    A plain table is turned whichever way `fit_of(samples, genes)` likes better. Genes get the
    names that a saved `model` has for them.
    """
    how = Reading(*(vars(options)[field] for field in Reading._fields))
    table, plain, symbols = read_as_stored(options.expression, how)
    genes = load_gene_map(options, table.columns.append(table.index))
    turned = plain and options.genes_in == "columns"
    if plain and options.genes_in is None:
        as_rows, as_columns = (
            fit_of(samples, rename_probes(names, genes).dropna())
            for samples, names in ((table.index, table.columns), (table.columns, table.index))
        )
        if as_rows == as_columns > 0:
            raise ValueError(
                f"the names in {options.expression} fit either way round; pass --genes-in"
            )
        turned = as_columns > as_rows
    table = transpose_table(table) if turned else table
    table = clean_table(table, options.expression, options.duplicates)
    gene_symbols = symbols() if genes is None and not turned else None
    if model is not None and genes is None:
        known = pd.Index(getattr(model, "feature_names_in_", ()), dtype=object)
        known_symbols = getattr(model, "gene_symbols_", None)
        names = translate_genes(table.columns, known, gene_symbols, known_symbols)
        if names is not table.columns:
            table = make_table(get_values(table), table.index, names, table.attrs)
    return table, genes, gene_symbols


def _read_sheet(options: Namespace) -> pd.DataFrame:
    """Read `--samples`, or else the annotations in the expression file."""
    if options.samples and options.samples != options.expression:
        return read_samples(options.samples, encoding=options.encoding)
    return read_samples(
        options.expression, encoding=options.encoding, layer=options.layer, long=options.long
    )


def get_column(sheet: pd.DataFrame, name: str) -> pd.Series:
    (position,) = match_names([name], sheet.columns)
    if position < 0:
        raise ValueError(
            f"the sample sheet has no column {name!r}; it has {format_names(sheet.columns, 30)}"
        )
    return sheet.iloc[:, position]


def get_complete_column(sheet: pd.DataFrame, name: str) -> pd.Series:
    column = get_column(sheet, name)
    if column.isna().any():
        raise ValueError(
            f"column {name!r} is empty for sample {format_names(column.index[column.isna()])}"
        )
    return column if column.dtype.kind in "iuf" else _check_spelling(as_text(column))


def _is_numeric(sheet: pd.DataFrame, name: str) -> bool:
    """Mostly numbers, of many values: a stray word among them is a slip, not a category."""
    if isinstance(get_column(sheet, name).dtype, pd.CategoricalDtype):
        return False
    column = get_complete_column(sheet, name)
    numbers = pd.to_numeric(column, errors="coerce").notna()
    return bool(numbers.all() or (numbers.mean() > 0.5 and column.nunique() > 8))


def _read_covariate(sheet: pd.DataFrame, name: str, numeric: bool) -> pd.Series:
    column = get_complete_column(sheet, name)
    values = pd.to_numeric(column, errors="coerce") if numeric else as_text(column)
    if values.isna().any():
        sample, text = next(iter(column[values.isna()].items()))
        raise ValueError(f"column {name!r} needs numbers, but sample {sample!r} has {text!r}")
    return values


def _check_spelling(column: pd.Series) -> pd.Series:
    refuse_two_spellings(list(column.unique()), f"column {column.name!r}", case_counts_up_to=0)
    return column


def add_covariates(table: Any, sheet: pd.DataFrame, names: dict[str, bool]) -> Any:
    """`names` says whether each is a number."""
    if clashes := [name for name in names if name in table.columns]:
        raise ValueError(f"covariate {format_names(clashes)} is also the name of a gene")
    if not names:
        return table
    covariates = {name: _read_covariate(sheet, name, numeric) for name, numeric in names.items()}
    return pd.concat([as_frame(table), pd.DataFrame(covariates)], axis=1)


def _get_covariates(model: Any) -> dict[str, bool]:
    """The covariates that a model was fitted with, and whether each is a number."""
    first = list_steps(model)[0]
    if not isinstance(first, Covariates):
        return {}
    return {name: name not in first.levels_ for name in np.ravel(first.columns).tolist()}


def as_needed(model: Any, table: Any, adjust: bool = False) -> Any:
    """A sparse table stays so if the model first selects its genes."""
    first = next(
        step for step in UnwrappedModel.of(model).leaves if not isinstance(step, CheckScale)
    )
    return table if isinstance(first, SelectGenes) and not adjust else as_frame(table)


def read_new_samples(options: Namespace, model: Any) -> Any:
    known = pd.Index(model.feature_names_in_)
    table, genes, _ = _read_table(options, lambda samples, genes: count_among(genes, known), model)
    covariates = _get_covariates(model)
    sheet = pd.DataFrame(index=table.index)
    if covariates and options.samples:
        sheet = join_sheet(table.index, _read_sheet(options), options)
    elif (match_names(list(covariates), table.columns) < 0).any():
        with suppress(ValueError):  # the error below names the covariates
            sheet = join_sheet(table.index, _read_sheet(options), options)
    table = select_rows(table, table.index.get_indexer(sheet.index))
    table, sheet = _move_annotations(table, sheet, options, list(covariates), model)
    table = as_needed(model, merge_probes(table, genes, options), options.adjust)
    if not options.samples and (match_names(list(covariates), sheet.columns) < 0).any():
        raise ValueError(
            f"the model uses the covariates {format_names(list(covariates))}; pass --samples"
        )
    return add_covariates(table, sheet, covariates)


def read_cohort(options: Namespace, model: Any) -> Dataset:
    """Labelled samples for a saved model, with its own spelling of the classes."""
    covariates = _get_covariates(model)
    table, sheet, labels, _ = _read_labelled_samples(options, list(covariates), model)
    names = labels.unique()
    positions = match_names(names, model.classes_)
    spelt = {
        name: model.classes_[k] if k >= 0 else name
        for name, k in zip(names, positions, strict=True)
    }
    X = add_covariates(as_needed(model, table, options.adjust), sheet, covariates)
    labels = labels.map(spelt)
    groups, notes = _choose_groups(table, sheet, labels, options)
    return Dataset(X, labels, groups, list(covariates), notes=notes)


def read_training_set(options: Namespace) -> Dataset:
    table, sheet, labels, symbols = _read_labelled_samples(options, options.covariates)
    table = _drop_outcome_columns(table, labels, options)
    scale, notes = infer_scale(table), tuple[str, ...]()
    if (failed := find_failed_samples(Table(table, to_matrix))).any():
        notes = (describe_failed_samples(table, failed),)
        table, sheet, labels = (
            select_rows(table, np.flatnonzero(~failed)),
            sheet[~failed],
            labels[~failed],
        )
    sizes = labels.map(labels.value_counts())
    if (alone := sizes == 1).any() and labels[~alone].nunique() > 1:
        classes = [f"{label} ({sample})" for sample, label in labels[alone].items()]
        warnings.warn(
            f"left out {len(classes)} class(es) of one sample, which are too small to learn: "
            f"{format_names(classes, 20)}. Is that a label typed another way?",
            stacklevel=1,
        )
        table, sheet, labels = (
            select_rows(table, np.flatnonzero(~alone)),
            sheet[~alone],
            labels[~alone],
        )
    covariates = list(dict.fromkeys(get_column(sheet, name).name for name in options.covariates))
    if labels.name in covariates:
        raise ValueError(f"{labels.name!r} is the label, and cannot be a covariate too")
    check_recipe(options.recipe, table)
    groups, about_groups = _choose_groups(table, sheet, labels, options)
    if options.command == "evaluate":
        refuse_list_from_same_samples(table, labels, options)
    table = select_listed_genes(table, options)
    if not options.impute:
        _refuse_missing(table)
    X = add_covariates(table, sheet, {name: _is_numeric(sheet, name) for name in covariates})
    batch = _get_annotation(sheet, vars(options).get("batch"))
    return Dataset(X, labels, groups, covariates, symbols, batch, scale, notes + about_groups)


def _choose_groups(
    table: Any, sheet: pd.DataFrame, labels: pd.Series, options: Namespace
) -> tuple[pd.Series | None, tuple[str, ...]]:
    """Return the groups that `--groups` or a column of subjects gives, and a note on the latter."""
    if options.groups or not vars(options).get("group_replicates", True):
        return _get_annotation(sheet, options.groups), ()
    sheet = sheet.drop(columns=labels.name)
    if (name := find_subject_column(sheet)) is None:
        return None, ()
    groups = pd.Series(find_replicates(table, labels, sheet=sheet), sheet.index, name=name)
    note = (
        f"The sheet's column {name!r} repeats, so it was used as the groups: {len(groups):,} "
        f"samples form {groups.nunique():,}."
    )
    return groups, (
        note + (" --no-group-replicates declines that." if "recipe" in options else ""),
    )


def _get_annotation(sheet: pd.DataFrame, name: str | None) -> pd.Series | None:
    return None if name is None else get_complete_column(sheet, name)


def _read_labelled_samples(
    options: Namespace, covariates: list[str], model: object = None
) -> tuple[Any, pd.DataFrame, pd.Series, pd.Series | None]:
    """The table, sheet and labels of the samples that have all they need, and any symbols."""
    try:
        sheet = _read_sheet(options)
    except ValueError as error:
        if options.samples:
            raise
        raise ValueError(f"{error}; pass --samples") from None
    if options.label is None and sheet.shape[1] > 1:
        raise ValueError(f"pass --label, with one of {format_names(sheet.columns, 30)}")
    table, genes, symbols = _read_table(
        options, lambda samples, _: count_matches(samples, sheet), model
    )
    sheet = join_sheet(table.index, sheet, options)
    table = select_rows(table, table.index.get_indexer(sheet.index))
    label = options.label or sheet.columns[0]
    table, sheet = _move_annotations(table, sheet, options, covariates, model, label)
    table, label = merge_probes(table, genes, options), get_column(sheet, label).name
    required = {name: repr(name) for name in covariates} | {label: "label"}
    for name, what in required.items():
        if (lacking := get_column(sheet, name).isna()).all():
            raise ValueError(f"column {name!r} is empty for every sample")
        if lacking.any():
            warnings.warn(
                f"left out {lacking.sum()} sample(s) with no {what}: "
                f"{format_names(sheet.index[lacking], 20)}",
                stacklevel=1,
            )
            sheet = sheet[~lacking]
    labels = sheet[label]
    if labels.nunique() > max(len(labels) / 2, 2) and options.command != "validate":
        raise ValueError(
            f"column {label!r} has {labels.nunique()} different values in {len(labels)} "
            "samples; the command line needs classes"
        )
    table = select_rows(table, table.index.get_indexer(sheet.index))
    return table, sheet, _check_spelling(as_text(labels)), symbols


def _move_annotations(
    table: Any,
    sheet: pd.DataFrame,
    options: Namespace,
    covariates: Sequence[str],
    model: object = None,
    label: str | None = None,
) -> tuple[Any, pd.DataFrame]:
    """Move the annotations in `table` to `sheet`, which has the same rows.

    A column that a saved `model` uses as a gene stays one.
    """
    names = table.columns
    requested = [*covariates, *map(vars(options).get, ("groups", "batch")), label]
    requested_names = [str(name) for name in requested if name]
    is_annotation = find_annotation_columns(names)
    is_annotation |= find_sheet_columns(table, sheet, requested_names)
    if absent := [name for name in requested_names if match_names([name], sheet.columns)[0] < 0]:
        indices = match_names(absent, names)
        is_annotation[indices[indices >= 0]] = True
    is_annotation |= names == label
    if model is not None:
        model_genes = pd.Index(getattr(model, "feature_names_in_", ())).difference(list(covariates))
        is_annotation &= ~names.isin(model_genes)
    if not is_annotation.any():
        return table, sheet
    annotations = as_frame(select_columns(table, is_annotation))
    table = _drop_columns(table, is_annotation, options, "are annotations")
    is_new = match_names(annotations.columns, sheet.columns) < 0
    return table, pd.concat([sheet, annotations.loc[:, is_new]], axis=1)


def _drop_outcome_columns(table: Any, labels: pd.Series, options: Namespace) -> Any:
    is_outcome = np.zeros(table.shape[1], bool)
    is_outcome[find_outcome_columns(read_data(table, labels.to_numpy()))] = True
    if not is_outcome.any():
        return table
    return _drop_columns(table, is_outcome, options, f"recode the label {labels.name!r}")


def _drop_columns(table: Any, mask: Array, options: Namespace, reason: str) -> Any:
    names = format_names(table.columns[mask], 20)
    if mask.all():
        raise ValueError(f"{options.expression} has no genes: {names} {reason}")
    note = f"{options.expression}: {mask.sum():,} variable(s) {reason}, and are not genes: {names}"
    if "covariates" in options:
        note += ". --covariates can use one that is known before the outcome"
    warnings.warn(note, stacklevel=1)
    return select_columns(table, ~mask)


def _refuse_missing(table: Any) -> None:
    if is_sparse(table) and not np.isnan(table.data).any():
        return
    missing = np.isnan(get_values(as_frame(table)))
    if missing.any():
        row, column = np.argwhere(missing)[0]
        raise ValueError(
            f"{missing.sum():,} value(s) are missing, the first for gene {table.columns[column]!r} "
            f"in sample {table.index[row]!r}; --no-impute refuses those"
        )
