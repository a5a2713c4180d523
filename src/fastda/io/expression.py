"""`read_expression`."""

import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from .._base.annotations import find_annotation_columns
from .._base.named import (
    as_frame,
    get_values,
    make_table,
    merge_columns,
    select_columns,
    transpose_table,
)
from .._core.arrays import check_choice, format_names
from . import _frame, _h5ad, _long, _parquet, _per_sample, _r, _r_objects, _rcc, _tenx
from ._body import read_body
from ._columns import select_samples
from ._formats import LAYOUTS, detect_format
from ._gene_lists import read_symbols
from ._missing import NaValues, mask_numbers
from ._names import ROW_NUMBER, is_running_number
from ._notes import emit_note
from ._stored import COUNTS, Patterns, Reading, Stored
from ._table import read_table
from ._text import TextFile, is_workbook
from ._vocabulary import DATE, NOT_A_GENE

_MAX_FILES, _MAX_DEPTH = 200_000, 3  # of a directory
_HDF5_SUFFIXES = (".h5", ".hdf5")


def read_expression(
    path: str | os.PathLike[str],
    *,
    genes_in: str = "rows",
    columns: Patterns = None,
    layer: str | None = None,
    duplicates: str = "refuse",
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    na_values: NaValues = None,
    long: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read expression as a samples-by-genes DataFrame. Names stay text; missing values are NaN.

    A warning names the rows and columns that are ignored as being no genes or samples. Labels and
    clinical variables are among them; `read_samples` returns those.

    Parameters
    ----------
    path : a file or a directory
        GCT 1.2 or 1.3, RES, PCL, a GEO series matrix, CSV or TSV (each also .gz, and recognised by
        its content); xlsx, Parquet, h5ad, .rds or .RData; 10x output; or the files of salmon,
        kallisto, RSEM, STAR, htseq-count, featureCounts or NanoString, one for each sample.
    genes_in : {"rows", "columns"}
        For plain tables; the other formats fix it.
    columns : str or a list of them, optional
        The columns to read, such as `"LFQ intensity *"`. `*` is any text, and `?` any letter. Of
        files that hold one sample each, the column of values, such as "TPM".
    layer : str, optional
        Of an h5ad file, a layer or "raw"; of a workbook, a sheet; of an R file, an object, an assay
        or "object$assay".
    duplicates : {"refuse", "mean", "number"}
        What to do with a gene name that repeats. "number" keeps the rows apart as TP53, TP53#2.
        In a long table, this applies to repeated wells.
    decimal : {".", ","}, optional
        Needed only where a value such as 1,234 could be read either way.
    encoding : str
    na_values : str, number or a list of them, optional
        More words or numbers that mean a missing value. Empty cells, `NA`, `Filtered`,
        `Undetermined`, `No Ct`, `N/D`, `<LOD` and their like always do.
    long : (str, str, str), optional
        Of a table with a row for each measurement, the columns of the sample, gene and value.

    Returns
    -------
    DataFrame
        `attrs["scale"]` is "counts" if the format says that the values are counts.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as directory:
    ...     _ = Path(directory, "x.csv").write_text("gene;s1;s2\\n0012;1,5;2\\n")
    ...     read_expression(Path(directory, "x.csv")).to_dict()
    {'0012': {'s1': 1.5, 's2': 2.0}}
    """
    check_choice("genes_in", genes_in, ("rows", "columns"))
    how = Reading(columns, layer, decimal, encoding, na_values, long)
    table, plain, _ = read_as_stored(Path(path), how)
    table = transpose_table(table) if plain and genes_in == "columns" else table
    table = clean_table(table, Path(path), duplicates)
    if (is_annotation := find_annotation_columns(table.columns)).any():
        names = format_names(table.columns[is_annotation])
        emit_note(Path(path), f"ignored {is_annotation.sum():,} annotation(s), not genes: {names}")
        table = select_columns(table, ~is_annotation)
    return as_frame(table)


def is_text_table(path: Path) -> bool:
    """Return whether `path` is delimited text or a workbook, as far as its name shows."""
    is_binary = path.suffix.lower() in (".h5ad", *_HDF5_SUFFIXES, *_r_objects.SUFFIXES)
    return not (is_binary or path.is_dir() or _parquet.is_parquet(path) or _rcc.is_rcc(path))


def read_as_stored(path: Path, how: Reading) -> Stored:
    check_choice("decimal", how.decimal, (None, ".", ","))
    _long.check_long(how.long)
    stored = _read_source(path, how)
    if how.long is not None:
        stored = select_samples(stored, how.columns, path)
    return stored._replace(table=mask_numbers(stored.table, how.missing.numbers, path))


def _read_source(path: Path, how: Reading) -> Stored:
    suffix = path.suffix.lower()
    if suffix in _r_objects.SUFFIXES:
        return _r.read_values(path, how)
    if how.layer is not None and not (is_workbook(path) or suffix in (".h5ad", *_HDF5_SUFFIXES)):
        raise ValueError(f"layer= is for h5ad, HDF5 and R files and workbooks, and not for {path}")
    if _parquet.is_parquet(path):
        return _frame.read_values(_parquet.read_frame(path), path, how)
    if is_text_table(path) and not _tenx.is_matrix(path):
        return _read_text(TextFile(path, how.encoding, how.layer, how.missing), how)
    if how.long is not None:
        raise ValueError(f"long= is for CSV, TSV, xlsx, Parquet and R files, and not for {path}")
    if suffix == ".h5ad":
        return select_samples(_h5ad.read_values(path, how.layer), how.columns, path)
    if suffix in _HDF5_SUFFIXES:
        return select_samples(_tenx.read_hdf5(path, how.layer), how.columns, path)
    files = _walk_directory(path) if path.is_dir() else [path]
    if matrices := list(filter(_tenx.is_matrix, files)):
        return select_samples(_tenx.read_values(matrices, how.encoding), how.columns, path)
    if matrices := list(filter(_tenx.is_hdf5_matrix, files)):
        if len(matrices) > 1:
            raise ValueError(
                f"found several matrices, {format_names(list(map(str, matrices)))}; give one"
            )
        return _read_source(matrices[0], how)
    if lanes := list(filter(_rcc.is_rcc, files)):
        _per_sample.note_unread_files(path, files, lanes)
        return select_samples(_rcc.read_values(path, lanes, how.encoding), how.columns, path)
    kinds = _per_sample.find_files(path, files, how.encoding)
    return _per_sample.read_values(path, kinds, how)


def _read_text(file: TextFile, how: Reading) -> Stored:
    path = file.path
    if how.long is not None:
        return Stored(_long.pivot_table(_long.load_text(file, how), path, how))
    if (
        path.is_file()
        and not is_workbook(path)
        and (tool := _per_sample.detect_single_file_kind(file))
    ):
        return _per_sample.read_values(path, {path: tool}, how)
    if (kind := detect_format(file)) != "table":
        layout = LAYOUTS[kind](file)
        table = read_body(file, layout, how.decimal)
        if kind == "olink":
            return select_samples(Stored(table.T), how.columns, path)
        symbols = partial(read_symbols, file, layout, kind == "gct")
        return select_samples(Stored(table, False, symbols), how.columns, path)
    _long.refuse_long_text(file)
    table, layout = read_table(file, how.columns, how.decimal)
    if len(table) == 1 or is_running_number(table.columns[:3]) or not table.columns.is_unique:
        _long.refuse_long_layout(file, layout)
    headings = [cell.lower() for cell in file.cells(layout.header)[:6]]
    if headings == ["geneid", "chr", "start", "end", "strand", "length"]:  # featureCounts
        table.attrs.update(COUNTS)
    return Stored(table, True, partial(read_symbols, file, layout, False))


def find_sample_files(directory: Path, encoding: str) -> pd.Series:
    """Return the path within `directory` of each sample's file, indexed by sample name."""
    files = _walk_directory(directory)
    paths = list(filter(_rcc.is_rcc, files))
    paths = paths or list(_per_sample.find_files(directory, files, encoding))
    relative = [str(path.relative_to(directory)) for path in paths]
    return pd.Series(relative, _per_sample.name_samples(paths))


def _walk_directory(directory: Path) -> list[Path]:
    files: list[Path] = []
    for parent, subdirectories, names in os.walk(directory, followlinks=True):
        deep = len(Path(parent).relative_to(directory).parts) >= _MAX_DEPTH
        subdirectories[:] = (
            [] if deep else [name for name in subdirectories if not name.startswith(".")]
        )
        files += [Path(parent, name) for name in names if not name.startswith(".")]
        if len(files) > _MAX_FILES:
            raise ValueError(
                f"{directory} holds over {_MAX_FILES:,} files; give the one with the counts"
            )
    return sorted(files)


def _find_odd_names(names: list[str]) -> tuple[list[str], list[str]]:
    """Return the `names` that are no genes, and those that are dates.

    Simpler patterns, which are faster, first find the names that could be either.
    """
    text = "\n".join(["", *names, ""])
    suspects = re.findall(r"\n([A-Za-z_]++)(?=\n)", text)
    if any(mark in text for mark in "-./"):
        suspects += re.findall(r"\n(\d++[-./].*)", text)
    if re.search(r"-\d\d\n", text):
        suspects += re.findall(r"\n([A-Za-z]{3,4}-\d\d)(?=\n)", text)
    if "__" in text:
        suspects += [name for name in names if "__" in name]
    unique = dict.fromkeys(suspects)
    return list(filter(NOT_A_GENE.fullmatch, unique)), list(filter(DATE.fullmatch, unique))


def clean_table(table: Any, path: Path, duplicates: str) -> Any:
    """With genes alone, and one name for each sample and gene."""
    check_choice("duplicates", duplicates, ("refuse", "mean", "number"))
    if table.columns.name == ROW_NUMBER:
        raise ValueError(
            f"{path} has no gene names: its first column holds values, or it has no index. If a "
            "column holds the names, call it 'gene'; if the genes are the columns, set "
            'genes_in="columns"'
        )
    if table.index.name == ROW_NUMBER:
        emit_note(path, "the samples have no names, so they are numbered from 1")
        table = make_table(get_values(table), table.index.rename(None), table.columns, table.attrs)
    samples, genes = table.index, table.columns
    if not samples.is_unique:
        raise ValueError(
            f"{path} has sample {format_names(samples[samples.duplicated()].unique())} twice"
        )
    others, dates = _find_odd_names(genes.tolist())
    if dates:
        emit_note(
            path,
            f"{len(dates):,} gene name(s) are dates, which a spreadsheet makes of symbols such as "
            f"SEPT2: {format_names(dates)}. Restore them, or they will not match other files",
        )
    if others:
        emit_note(path, f"ignored {len(others):,} row(s) that are no genes: {format_names(others)}")
        table = select_columns(table, ~genes.isin(others))
        genes = table.columns
    if genes.is_unique:
        return table
    repeated = genes[genes.duplicated()].unique()
    if duplicates == "refuse":
        raise ValueError(
            f"{path} has gene {format_names(repeated)} more than once; set duplicates to 'mean' to "
            "average such rows, or to 'number' to keep them apart"
        )
    if duplicates == "mean":
        return merge_columns(table, genes)
    copies = genes.to_series().groupby(level=0).cumcount()
    numbered = [f"{gene}#{n + 1}" if n else gene for gene, n in copies.items()]
    return make_table(get_values(table), samples, numbered, table.attrs)
