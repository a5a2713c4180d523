"""`--gene-map` and `--only-genes`."""

import warnings
from argparse import Namespace
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import make_pipeline

from .._base.genes import strip_versions
from .._base.named import as_frame, merge_columns, select_columns
from .._base.spelling import describe_matches, index_names, match_spellings
from .._core.arrays import format_names
from ..assessment.selection_bias import has_same_class_means
from ..io._gene_lists import read_gene_lists, read_gene_map
from ..io._names import count_among
from ..io._signatures import read_class_means
from ..io.expression import Reading, is_text_table, read_as_stored
from ..preprocessing import AutoPreprocess
from .recipes import RECIPES

_HEADING = r"(gene|probe|symbol|name|id|ref|s|[ _.])*|[#!].*"


def load_gene_map(options: Namespace, probes: pd.Index) -> pd.Series | None:
    if options.gene_map is None:
        return None
    genes = read_gene_map(options.gene_map, probes, options.encoding)
    genes.index = strip_versions(genes.index)
    return genes[~genes.index.duplicated()]


def rename_probes(names: pd.Index, genes: pd.Series | None) -> pd.Index:
    """Each probe's gene, or NaN. A name that is one of the map's genes already stays."""
    if genes is None:
        return names
    mapped = pd.Index(genes.reindex(strip_versions(names)), dtype=object)
    return mapped.where(mapped.notna() | ~names.isin(genes), names)


def merge_probes(table: Any, genes: pd.Series | None, options: Namespace) -> Any:
    """With each gene as the mean of its probes."""
    if genes is None:
        return table
    names = rename_probes(table.columns, genes)
    if names.isna().all():
        raise ValueError(
            f"{options.gene_map} has none of the names in {options.expression}, such as "
            f"{format_names(table.columns, 3)}"
        )
    made, used = names.nunique(), names.notna().sum()
    note = f"--gene-map made {made:,} genes of {used:,} probes, by their means"
    if len(unmapped := table.columns[names.isna()]):
        note += (
            f", and left out {len(unmapped):,} with no gene or several: {format_names(unmapped)}"
        )
    warnings.warn(note, stacklevel=1)
    return merge_columns(table, names)


def _read_lists(path: Path, encoding: str) -> list[pd.Index]:
    if is_text_table(path):
        return read_gene_lists(path, encoding)
    table = read_as_stored(path, Reading(encoding=encoding)).table
    return [table.columns, table.index]


def refuse_list_from_same_samples(table: Any, labels: pd.Series, options: Namespace) -> None:
    """A signature lists its training samples' class means, which give those samples away."""
    if (path := options.only_genes) is None or not (path.is_file() and is_text_table(path)):
        return
    if (means := read_class_means(path, options.encoding)).empty:
        return
    table = as_frame(table)
    listed = table.loc[:, table.columns.isin(means.columns)]
    # The signature's model may have had another recipe, and only the listed genes.
    for recipe, genes in product(dict.fromkeys([options.recipe, *RECIPES]), (table, listed)):
        steps = [AutoPreprocess(impute_only=recipe != "auto"), *RECIPES[recipe].steps()]
        try:
            with warnings.catch_warnings(action="ignore"):
                values = make_pipeline(*steps).fit_transform(genes)
        except ValueError:  # a recipe for another kind of values
            continue
        if has_same_class_means(means, values, labels):
            raise ValueError(
                f"the genes in {path} were chosen on these same samples, whose class means it "
                "lists, so any error from them would be optimistic. Drop --only-genes, and let "
                "--genes choose that many in each fold; or validate the model on other samples"
            )


def _respell_genes(listed: pd.Index, genes: pd.Index, path: Path) -> pd.Index:
    """Return `listed`, spelt as in `genes` where only letter case or zero padding differs."""
    exact = index_names(listed, genes)
    indices = match_spellings(listed, genes, exact)
    if not (is_changed := indices != exact).any():
        return listed
    warnings.warn(
        f"matched {is_changed.sum():,} name(s) in {path} that are written differently, such as "
        f"{describe_matches(listed[is_changed], genes[indices[is_changed]])}",
        stacklevel=1,
    )
    return listed.where(~is_changed, genes[indices])


def select_listed_genes(table: Any, options: Namespace) -> Any:
    if (path := options.only_genes) is None:
        return table
    lists = _read_lists(path, options.encoding)
    if (genes := load_gene_map(options, lists[0].append(lists[1:]))) is not None:
        lists += [rename_probes(names, genes).dropna() for names in lists]
    listed = max(lists, key=lambda names: count_among(names, table.columns))
    listed = listed[~listed.str.fullmatch(_HEADING, case=False) | listed.isin(table.columns)]
    listed = _respell_genes(listed.unique(), table.columns, path)
    kept = strip_versions(table.columns).isin(strip_versions(listed))
    if not kept.any():
        raise ValueError(
            f"no gene of {path}, such as {format_names(listed, 3)}, is in {options.expression}, "
            f"which has {format_names(table.columns, 3)}. --gene-map can rename them"
        )
    note = f"--only-genes kept {kept.sum():,} of the {len(kept):,} genes"
    if len(others := listed[~strip_versions(listed).isin(strip_versions(table.columns))]):
        note += f"; the other names in {path} match none: {format_names(others)}"
    warnings.warn(note, stacklevel=1)
    return select_columns(table, kept)
