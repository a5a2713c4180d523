"""A new batch in the training genes' order, with stand-ins for the few that it may lack."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from .._base.genes import arrange_genes, locate_genes, require_genes, strip_versions
from .._base.inputs import to_dense
from .._base.matching import find_needed_genes, scales_each_gene
from .._base.named import as_frame, make_table
from .._base.scale import get_profile
from .._base.step import Step, get_traits
from .._core.arrays import Array, allocate_array, format_names, is_sparse, take_indices
from ..preprocessing import AutoPreprocess, CheckScale, Covariates, ImputeGenes, LogCPM
from .parts import UnwrappedModel, get_input_names
from .rule import compute_gene_weights, extract_linear_rule, get_training_summary

MAX_WEIGHT = 0.05
# Of the genes that a normalisation reads, if their training means are known, and if not.
_MAX_ESTIMATED, _MAX_GUESSED = 0.2, 0.02
_ADVICE = "If they go by other names, rename them; or fit a model on the genes that both have"


class Completed(NamedTuple):
    table: Any
    absent: pd.Index  # the training genes that the batch lacked
    centre: Array | None = None  # the predictor's training means, if it weighs any of those


class Imputed(NamedTuple):
    """The values of new samples that were filled in, and how often each gene's are in training."""

    mask: Array  # (sample, gene)
    genes: pd.Index
    training_rates: Array

    def select_genes(self, genes: pd.Index) -> Imputed:
        """A gene that a later step has made is never missing."""
        if self.genes.equals(genes):
            return self
        unique = np.flatnonzero(~self.genes.duplicated())
        indices = self.genes[unique].get_indexer(genes)
        columns, is_known = unique[indices], indices >= 0
        return Imputed(
            self.mask[:, columns] & is_known, genes, self.training_rates[columns] * is_known
        )


def complete_genes(parts: UnwrappedModel, table: Any) -> Completed:
    first = parts.first
    positions = locate_genes(first, table) if hasattr(first, "n_features_in_") else None
    if positions is None or ((positions >= 0).all() and not is_sparse(table)):
        return Completed(arrange_genes(first, table, positions, None), pd.Index([]))
    inputs, absent = parts.inputs(), positions < 0
    names, genes = pd.Index(first.feature_names_in_, dtype=object), inputs[-1]
    chain = Pipeline([(str(j), step) for j, step in enumerate([*parts.steps, parts.predictor])])
    needed = np.broadcast_to(find_needed_genes(chain), len(names))
    lost = np.flatnonzero(absent & needed)
    if is_sparse(table) and not lost.size:  # any column can stand in for one that is not needed
        values = take_indices(table, positions.clip(0), 1)
        return Completed(make_table(values, table.index, names), names[absent])
    table = as_frame(table)
    if strip_versions(names[lost]).isin(strip_versions(table.columns.astype(str))).any():
        require_genes(first, table, lost)  # it is there twice
    if lost.size and (len(lost) == needed.sum() or not _can_do_without(parts, names[lost])):
        raise _make_missing_genes_error(names[lost])
    weighed = genes.isin(names[absent]) & find_needed_genes(parts.predictor)
    centre, share = _get_centre_and_share(parts, genes, weighed) if weighed.any() else (None, 0.0)
    present = take_indices(table, positions[~absent], 1)
    stand_ins: Any = 1.0  # valid for every step, and never reaches a score
    if lost.size:
        if any(map(_is_normalisation, parts.leaves[:-1])):
            stand_ins = _estimate_absent_values(parts, inputs, present, absent, needed)
        warnings.warn(
            f"{len(lost):,} gene(s) are missing, with {share:.1%} of the model's weight, and were "
            f"taken at their training means: {format_names(names[lost], 20)}",
            stacklevel=4,
        )
    return Completed(_join_imputed(present, stand_ins, absent, names), names[absent], centre)


def fill_missing_values(parts: UnwrappedModel, table: Any) -> tuple[Any, Imputed] | None:
    """Return the completed `table` with stand-ins for its NaN, and a mask of those.

    None if it has none, or if the model could not take such a value at its training mean.
    """
    if (
        is_sparse(table)
        or extract_linear_rule(parts) is None
        or get_training_summary(parts) is None
    ):
        return None
    inputs, frame = parts.inputs(), pd.DataFrame(table)
    missing = frame.isna().set_axis(get_input_names(parts.first), axis=1)
    if not missing.any(axis=None) or not _can_do_without(parts, missing.columns[missing.any()]):
        return None
    stand_ins = pd.Series(1.0, missing.columns)
    if any(map(_is_normalisation, parts.leaves[:-1])):
        known = _get_training_means(parts, inputs)[0].reindex(missing.columns)
        stand_ins = known.fillna(np.nanmedian(frame.select_dtypes("number")))
    filled = frame.fillna(stand_ins.set_axis(frame.columns))
    imputed = Imputed(missing.to_numpy(), missing.columns, np.zeros(missing.shape[1]))
    return filled if isinstance(table, pd.DataFrame) else filled.to_numpy(), imputed


def mark_overly_imputed(parts: UnwrappedModel, imputed: Imputed) -> Array:
    """Mark the samples whose imputed values carry too much more weight than in training."""
    genes, rule = parts.inputs()[-1], extract_linear_rule(parts)
    weights = np.full(len(genes), 1 / len(genes))
    if rule is not None:
        weights = compute_gene_weights(rule, get_training_summary(parts))
    mask, _, rates = imputed.select_genes(genes)
    shares, affected = np.einsum("ij,j->i", mask, weights), np.flatnonzero(mask.any(axis=0))
    limit = MAX_WEIGHT + weights @ rates + 3 * np.sqrt(weights**2 @ (rates * (1 - rates)))
    heaviest = genes[affected[np.argsort(-weights[affected], kind="stable")]]
    warnings.warn(
        f"{imputed.mask.sum():,} missing value(s) were imputed"
        + (f", in gene {format_names(heaviest)}" if len(heaviest) else "")
        + f". A sample gets no call if they carry {limit:.0%} of the model's weight; the largest "
        f"share is {shares.max():.1%}",
        stacklevel=1,
    )
    return shares >= limit


def _join_imputed(
    present: pd.DataFrame, stand_ins: Any, absent: Array, names: pd.Index
) -> pd.DataFrame:
    present_indices, numbers = np.flatnonzero(~absent), _are_numbers(present)
    matrix = allocate_array((len(names), len(present)), np.float64).T
    matrix[:, absent] = stand_ins
    matrix[:, present_indices[numbers]] = present.loc[:, numbers].to_numpy(float, na_value=np.nan)
    whole = make_table(matrix, present.index, names)
    for j in np.flatnonzero(~numbers):  # covariates
        whole.isetitem(int(present_indices[j]), present.iloc[:, j].array)
    return whole


def _are_numbers(table: pd.DataFrame) -> Array:
    return np.array([kind.kind in "fiu" for kind in table.dtypes], bool)


def _make_missing_genes_error(genes: pd.Index) -> ValueError:
    return ValueError(
        f"X is missing {len(genes):,} of the genes that the model needs: {format_names(genes)}. "
        + _ADVICE
    )


def _can_do_without(parts: UnwrappedModel, lost: pd.Index) -> bool:
    """Not without a covariate, or a gene that an unknown step reads."""
    steps = parts.leaves[:-1]
    covariates = [
        n
        for candidate in steps
        if isinstance(candidate, Covariates)
        for n in np.ravel(candidate.columns)
    ]
    known = all(isinstance(candidate, Step) or _is_gene_wise(candidate) for candidate in steps)
    return known and not lost.isin(covariates).any()


def _is_gene_wise(step: Any) -> bool:
    return get_traits(step).any_genes or hasattr(step, "get_support") or scales_each_gene(step)


def _is_normalisation(step: Any) -> bool:
    return not (_is_gene_wise(step) or isinstance(step, Covariates | AutoPreprocess))


def _get_centre_and_share(
    parts: UnwrappedModel, genes: pd.Index, lost: Array
) -> tuple[Array, float]:
    rule, summary = extract_linear_rule(parts), get_training_summary(parts)
    if rule is None or summary is None:
        raise _make_missing_genes_error(genes[lost])
    weights = compute_gene_weights(rule, summary)[lost]
    if weights.sum() >= MAX_WEIGHT:
        raise ValueError(
            f"X is missing {lost.sum():,} gene(s) that carry {weights.sum():.0%} of the model's "
            f"weight, and it can do without less than {MAX_WEIGHT:.0%}: "
            f"{format_names(genes[lost][np.argsort(-weights, kind='stable')], 20)}. {_ADVICE}"
        )
    return summary.centre, weights.sum()


def _estimate_absent_values(
    parts: UnwrappedModel,
    inputs: list[pd.Index],
    present: pd.DataFrame,
    absent: Array,
    needed: Array,
) -> Array:
    """By (sample, absent gene): values that leave an array's normalisation nearly as it was."""
    names = pd.Index(parts.first.feature_names_in_, dtype=object)
    known, scaled = _get_training_means(parts, inputs)
    means = known.reindex(names).to_numpy() if len(known) else np.where(needed, 0, np.nan)
    max_fraction = _MAX_ESTIMATED if len(known) else _MAX_GUESSED
    lost = absent & needed
    if lost.sum() > max_fraction * needed.sum():
        raise ValueError(
            f"X is missing {lost.sum():,} of the {needed.sum():,} genes that each array is "
            f"normalised on, which is over {max_fraction:.0%}: {format_names(names[lost])}. Give "
            "all the genes, or fit a model on those that both have"
        )
    read = ~np.isnan(means[~absent]) & _are_numbers(present)
    values = to_dense(take_indices(present, np.flatnonzero(read), 1))
    if not len(known):
        return np.nanmedian(values, axis=1)[:, None].repeat(absent.sum(), axis=1)
    usual = means[~absent][read]
    depths = np.nanmean(values, axis=1) / usual.mean() if scaled else np.ones(len(values))
    return depths[:, None] * np.nan_to_num(means[absent], nan=1)


def _keeps_values(step: Any) -> bool:
    if isinstance(step, AutoPreprocess):
        return not step.changes_scale()
    return isinstance(step, CheckScale | ImputeGenes)


def _get_training_means(parts: UnwrappedModel, inputs: list[pd.Index]) -> tuple[pd.Series, bool]:
    """Of the values as they come in, and whether those grow with a library's depth."""
    for step, names in zip(parts.leaves, inputs, strict=True):
        if not names.is_unique:
            break
        if isinstance(step, LogCPM) and step.means_ is not None:
            return pd.Series(step.means_, names), True
        if (profile := get_profile(step)) is not None:
            counts = any(isinstance(later, LogCPM) for later in parts.leaves)
            return pd.Series(profile.means, names), counts or not profile.is_logged
        if not (hasattr(step, "get_support") or _keeps_values(step)):
            break
    return pd.Series([], dtype=float), False
