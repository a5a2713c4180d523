"""Cell Ranger's matrices, with their features and barcodes: in a directory, or in an HDF5 file."""

import csv
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from .._base.named import make_table, select_columns
from .._core.arrays import Array, format_names
from .._optional import import_optional
from ._notes import emit_note
from ._stored import COUNTS, Stored


def is_matrix(path: Path) -> bool:
    return path.name.removesuffix(".gz").endswith("matrix.mtx")


def read_values(matrices: list[Path], encoding: str) -> Stored:
    from scipy.io import mmread  # slow to load, and no other format needs it

    if len({str(path).removesuffix(".gz") for path in matrices}) > 1:
        raise ValueError(
            f"found several matrices, {format_names(list(map(str, matrices)))}; give one of them"
        )
    path = matrices[0]
    features = _read_companion_file(
        path, ("features", "genes"), encoding
    )  # the second before version 3
    barcodes = _read_companion_file(path, ("barcodes",), encoding)[0]
    try:
        counts = scipy.sparse.coo_array(mmread(path, spmatrix=False))
    except (ValueError, EOFError, RuntimeError) as error:
        raise ValueError(f"{path} is not a readable Matrix Market file: {error}") from None
    if counts.shape != (len(features), len(barcodes)):
        raise ValueError(
            f"{path} has {counts.shape[0]:,} features and {counts.shape[1]:,} barcodes, but the "
            f"files beside it name {len(features):,} and {len(barcodes):,}"
        )
    values = _convert_counts(counts.data)
    by_cell = scipy.sparse.csr_array((values, (counts.col, counts.row)), counts.shape[::-1])
    return _name_matrix(path, by_cell, counts.dtype.kind in "iu", barcodes.to_numpy(), features)


def is_hdf5_matrix(path: Path) -> bool:
    return re.search(r"(feature|gene)_bc_matri(x|ces).*\.h5$", path.name) is not None


def read_hdf5(path: Path, genome: str | None) -> Stored:
    """Read the group `matrix`; before Cell Ranger 3, there is one for each genome."""
    h5py = import_optional("h5py", "reading HDF5 files")
    path.stat()
    try:
        with h5py.File(path, "r") as file:
            groups = [name for name in file if f"{name}/barcodes" in file]
            if not groups:
                raise ValueError(
                    f"{path} holds {format_names(list(file))}, and no 10x matrix. Of kallisto's "
                    "files, give abundance.tsv; an AnnData file needs the suffix .h5ad"
                )
            if (genome is None and len(groups) > 1) or genome not in (None, *groups):
                raise ValueError(f"{path} needs layer= to be one of {format_names(groups)}")
            group = file[genome or groups[0]]
            keys = ["features/id", "features/name", "features/feature_type"]
            keys = keys if "features" in group else ["genes", "gene_names"]
            names = {j: _read_strings(group[key]) for j, key in enumerate(keys) if key in group}
            features, barcodes = pd.DataFrame(names), _read_strings(group["barcodes"])
            counts, indices, pointers = (group[key][()] for key in ("data", "indices", "indptr"))
            shape = len(barcodes), len(features[0])
    except (OSError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is not a readable 10x HDF5 file: {error}") from None
    try:
        by_cell = scipy.sparse.csr_array((_convert_counts(counts), indices, pointers), shape)
        by_cell.check_format()  # the kernels trust the indices
    except ValueError as error:
        raise ValueError(f"{path} holds a damaged matrix: {error}") from None
    return _name_matrix(path, by_cell, counts.dtype.kind in "iu", barcodes, features)


def _read_strings(dataset: Any) -> Array:
    return np.array([name.decode() for name in dataset[()].tolist()], object)


def _convert_counts(counts: Array) -> Array:
    is_exact = counts.dtype.kind in "iu" and counts.max(initial=0) < 2**24
    return counts.astype(np.float32 if is_exact else np.float64)


def _name_matrix(
    path: Path,
    by_cell: scipy.sparse.csr_array,
    is_integer: bool,
    barcodes: Array,
    features: pd.DataFrame,
) -> Stored:
    """`features` has the ids, and may have the symbols and types, in its columns 0, 1 and 2."""
    attrs = COUNTS if is_integer else None  # normalised values use these layouts too
    table = make_table(by_cell, barcodes, features[0].to_numpy(), attrs)
    if 2 in features and (is_gene := features[2] == "Gene Expression").any() and not is_gene.all():
        kinds = features[2][~is_gene]
        emit_note(
            path, f"ignored {len(kinds):,} feature(s) of the kind {format_names(kinds.unique())}"
        )
        table = select_columns(table, is_gene.to_numpy())
    return Stored(table, symbols=lambda: features.drop_duplicates(0).set_index(0).get(1))


def _read_companion_file(matrix: Path, kinds: tuple[str, ...], encoding: str) -> pd.DataFrame:
    prefix = matrix.name.rpartition("matrix.mtx")[0]  # GEO puts the accession first
    names = [f"{prefix}{kind}.tsv{ending}" for kind in kinds for ending in (".gz", "")]
    path = next(
        (candidate for candidate in map(matrix.with_name, names) if candidate.exists()), None
    )
    if path is None:
        raise ValueError(f"{matrix} needs one of {format_names(names)} beside it")
    options = {"dtype": object, "na_filter": False, "quoting": csv.QUOTE_NONE, "encoding": encoding}
    return pd.read_csv(path, sep="\t", header=None, **options)
