"""Gene names: learning them in `fit`, and matching new data to them."""

import re
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from .._core.arrays import Array, Unfittable, format_names, take_indices
from .._core.folds import Folds
from .inputs import as_table, has_names
from .spelling import describe_matches, fold_case, index_names, keep_spelling, match_spellings
from .step import make_cache_key

_ENSEMBL_VERSION = re.compile(r"^(ENS[A-Z]*\d{11})\.\d+")
_COMPOUND_NAME = re.compile(r"([^|]+)\|([^|]+)|(\S+) \((\S+)\)")  # TP53|7157, or TP53 (7157)


def get_gene_names(X: Any) -> Array | None:
    return as_gene_names(X.columns) if has_names(X) else None


def as_gene_names(columns: pd.Index | None) -> Array | None:
    """Column labels as text. The default 0, 1, 2, ... are not names."""
    if columns is None:
        return None
    if columns.inferred_type == "string":
        return np.asarray(columns, dtype=object)
    if columns.equals(pd.RangeIndex(len(columns))):
        return None
    return np.array([str(label) for label in columns], dtype=object)


def learn_genes(estimator: Any, table: Any) -> None:
    estimator.n_features_in_ = table.shape[1]
    names = get_gene_names(table)
    if names is None:
        vars(estimator).pop("feature_names_in_", None)
    else:
        estimator.feature_names_in_ = names


def forget_fit(estimator: Any) -> None:
    for name in [name for name in vars(estimator) if name.endswith("_")]:
        delattr(estimator, name)


def check_fitted(estimator: Any) -> None:
    if not hasattr(estimator, "n_features_in_"):
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet; call fit first")


def locate_genes(estimator: Any, table: Any) -> Array | None:
    """Each training gene's column in `table`, or -1. None if they stand as in training."""
    check_fitted(estimator)
    known, names = getattr(estimator, "feature_names_in_", None), get_gene_names(table)
    count = estimator.n_features_in_
    numbered = known is None and names is not None and table.columns.dtype.kind in "iu"
    if numbered and table.columns.is_unique and table.columns.isin(range(count)).sum() == count:
        return table.columns.get_indexer(range(count))
    if known is None or names is None:
        _check_width(estimator, table)
        return None
    if len(names) == count and (names == known).all():
        return None
    names, known = pd.Index(names, dtype=object), pd.Index(known, dtype=object)
    positions = _match_ids(known, names)
    if (positions >= 0).sum() == min(len(known), len(names)):
        return positions
    loose = match_spellings(strip_versions(known), strip_versions(names), positions)
    if _COMPOUND_NAME.fullmatch(names[len(names) // 2]) or _COMPOUND_NAME.fullmatch(
        known[count // 2]
    ):
        parts = [partial(_take_parts, index=index) for index in (0, 1)]
        loose = match_spellings(known, names, loose, product(parts, parts))
    if (changed := np.flatnonzero(loose != positions)).size:
        warnings.warn(
            f"matched {len(changed):,} gene name(s) that are written differently from those in "
            f"training, such as {describe_matches(names[loose[changed]], known[changed])}",
            stacklevel=1,
        )
    return loose


def _match_ids(known: pd.Index, names: pd.Index) -> Array:
    """Return the index in `names` of each of `known`, or -1. Ensembl's versions may differ."""
    indices = index_names(known, names)
    if any(str(name).startswith("ENS") for name in known[indices < 0]):
        unversioned = index_names(strip_versions(known), strip_versions(names))
        indices = np.where(indices < 0, unversioned, indices)
    return indices


def _take_parts(names: pd.Index, index: int) -> pd.Index:
    parts = (
        list(filter(None, found.groups()))[index]
        if (found := _COMPOUND_NAME.fullmatch(name))
        else name
        for name in names
    )
    return strip_versions(pd.Index(list(parts), dtype=object))


def translate_genes(
    names: pd.Index, known: pd.Index, symbols: pd.Series | None, known_symbols: pd.Series | None
) -> pd.Index:
    """Return `names`, each replaced by the one of `known` that is the same gene by its symbol.

    `symbols` are indexed by `names`, and `known_symbols` by `known`. A symbol that several genes
    share matches none. Two ids never match through their symbol, as they may be different probes.
    """
    if symbols is None and known_symbols is None:
        return names
    indices = _match_ids(known, names)
    if 2 * (indices >= 0).sum() > min(len(known), len(names)):  # both use one kind of name
        return names

    def look_up(genes: pd.Index, table: pd.Series | None) -> pd.Index:
        found = pd.Index(genes if table is None else table.reindex(genes), dtype=object)
        return found.where(found.notna(), genes)

    found = indices
    for left, right in ((known, look_up(names, symbols)), (look_up(known, known_symbols), names)):
        found = match_spellings(left, right, found, [(keep_spelling,) * 2, (fold_case,) * 2])
    if not (changed := np.flatnonzero(found != indices)).size:
        return names
    warnings.warn(
        f"matched {len(changed):,} gene(s) to the model's by their symbols, such as "
        f"{describe_matches(names[found[changed]], known[changed])}",
        stacklevel=1,
    )
    translated = np.array(names, dtype=object)
    translated[found[changed]] = known[changed]
    return pd.Index(translated)


def strip_versions(names: pd.Index) -> pd.Index:
    """ENSG00000141510.18 is the same gene as ENSG00000141510."""
    unversioned = [
        _ENSEMBL_VERSION.sub(r"\1", name) if name.startswith("ENS") else name
        for name in names.tolist()
    ]
    return pd.Index(unversioned, dtype=object)


def apply_training_names(estimator: Any, table: Any, positions: Array | None) -> Any:
    """`table`, in its own order, with the genes that `locate_genes` found named as in training."""
    if positions is None or not hasattr(estimator, "feature_names_in_"):
        return table
    names = np.array(table.columns, dtype=object)
    names[positions[positions >= 0]] = estimator.feature_names_in_[positions >= 0]
    return table.set_axis(names, axis=1)


def _check_width(estimator: Any, table: Any) -> None:
    if table.shape[1] != estimator.n_features_in_:
        raise ValueError(
            f"X has {table.shape[1]} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input"
        )


def require_genes(estimator: Any, table: Any, missing: Array) -> None:
    """Raise if `missing`, a list of positions among the training genes, is not empty."""
    if not len(missing):
        return
    names = pd.Index(estimator.feature_names_in_[missing]).unique()
    repeated = names[strip_versions(names).isin(strip_versions(table.columns.astype(str)))]
    if len(repeated):
        message = (
            f"gene {format_names(repeated)} occurs more than once, so it cannot be matched by name"
        )
        if not repeated.isin(table.columns).all():
            message += " once Ensembl's versions are ignored"
        raise ValueError(message)
    raise ValueError(
        f"X is missing {len(names):,} of the genes that {type(estimator).__name__} needs: "
        f"{format_names(names)}"
    )


def match_genes(estimator: Any, X: Any, needed: Callable[[], Any] | None = None) -> Any:
    """X with the training genes in the training order.

    `needed()` may give a mask of the genes that matter. Ones stand in for any others that X lacks.
    """
    table = as_table(X)
    return arrange_genes(estimator, table, locate_genes(estimator, table), needed)


def arrange_genes(
    estimator: Any, table: Any, positions: Array | None, needed: Callable[[], Any] | None
) -> Any:
    if positions is None:
        return table
    absent = positions < 0
    if not absent.any():
        return as_in_training(estimator, take_indices(table, positions, 1), slice(None))
    require_genes(estimator, table, np.flatnonzero(absent & (needed() if needed else True)))
    present = take_indices(table, positions[~absent], 1).set_axis(np.flatnonzero(~absent), axis=1)
    complete = present.reindex(columns=range(len(positions)), fill_value=1.0)
    return complete.set_axis(estimator.feature_names_in_, axis=1)


def as_in_training(estimator: Any, subset: Any, genes: Any) -> Any:
    """A new DataFrame that holds these of the training genes, with their names spelt as then."""
    if hasattr(estimator, "feature_names_in_") and subset.columns.inferred_type == "string":
        subset.columns = estimator.feature_names_in_[genes]
    return subset


def find_gene_indices(genes: Any, names: Array | None, count: int, argument: str) -> Array:
    """The positions of genes given by name, by position or by a mask."""
    chosen = [genes] if isinstance(genes, str | int | np.integer) else list(genes)
    if len(chosen) == count and all(isinstance(gene, bool | np.bool_) for gene in chosen):
        return np.flatnonzero(np.array(chosen))
    text = [gene for gene in chosen if isinstance(gene, str)]
    if text and names is None:
        raise ValueError(f"{argument} names {format_names(text)}, but X has no column names")
    where = {name: j for j, name in enumerate(names)} if text and names is not None else {}
    positions = [where.get(gene, count) if isinstance(gene, str) else gene for gene in chosen]
    unknown = [
        gene
        for gene, j in zip(chosen, positions, strict=True)
        if not isinstance(j, int | np.integer) or not -count <= j < count
    ]
    if unknown:
        raise ValueError(
            f"{argument} holds {format_names(unknown)}, not among the {count} columns of X"
        )
    return np.array(positions, dtype=np.intp) % count


def find_kept_columns(keep: Any, folds: Folds) -> Array:
    """The positions that a `keep` argument gives. If `folds.genes_differ`, in the first fold."""
    if not np.size(keep):
        return np.empty(0, np.intp)

    def find() -> Array:
        return np.unique(
            find_gene_indices(keep, as_gene_names(folds.gene_labels), folds.n_genes, "keep")
        )

    key = ("keep", make_cache_key(list(np.ravel(np.asarray(keep, object)))))
    kept = find() if folds.genes_differ else folds.data.table.remember(key, find)
    if folds.present is not None and not folds.present[:, kept].all():
        lost = ~folds.present[:, kept].all(axis=1)
        raise Unfittable(f"a filter has dropped a gene of keep={keep!r}", lost)
    return kept


def keeps_by_name(keep: Any) -> bool:
    """A position counts the genes that a filter has left, so it cannot be read behind a mask."""
    return all(isinstance(gene, str) for gene in np.ravel(np.asarray(keep, object)))


def expand_mask(support: Array, needed: Any) -> Array:
    """A mask over the genes that a selector keeps, or True, as a mask over those that it gets."""
    mask = np.array(support)
    mask[support] = needed
    return mask
