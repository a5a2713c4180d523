"""AnnData files. Only the parts that are asked for are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._base.named import make_table
from .._core.arrays import as_float, format_names, is_sparse
from .._optional import import_optional
from ._gene_lists import extract_symbols
from ._notes import emit_note
from ._stored import Stored


@contextmanager
def _open_file(path: Path) -> Iterator[tuple[Any, Any]]:
    """The file, and the function that reads a part of it."""
    read = import_optional("anndata.io", "reading h5ad files").read_elem
    path.stat()
    try:
        with import_optional("h5py", "reading h5ad files").File(path, "r") as file:
            yield file, read
    except (OSError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is not a readable h5ad file: {error}") from None


def read_values(path: Path, layer: str | None = None) -> Stored:
    with _open_file(path) as (file, read):
        groups = {name: f"layers/{name}" for name in file.get("layers", ())}
        groups = {
            name: at for name, at in {"X": "X", "raw": "raw/X", **groups}.items() if at in file
        }
        if (group := groups.get(layer or "X")) is None:
            raise ValueError(
                f"{path} has no values in {layer or 'X'!r}; layer= can be "
                f"{format_names(list(groups))}"
            )
        if layer is None and len(groups) > 1:
            emit_note(path, f"read X; layer= can choose {format_names(list(groups)[1:])}")
        values, samples = read(file[group]), _read_frame(path, file, read, "obs").index
        genes = _read_frame(path, file, read, "raw/var" if group == "raw/X" else "var")
    if is_sparse(values):
        values = values if values.dtype.kind == "f" else values.astype(np.float64)
    else:
        values = as_float(np.asarray(values))
    return Stored(make_table(values, samples, genes.index), symbols=lambda: extract_symbols(genes))


def _read_frame(path: Path, file: Any, read: Any, group: str) -> pd.DataFrame:
    if "encoding-type" in file[group].attrs:
        return read(file[group])
    # From before anndata 0.7, which only the reader of whole files knows.
    data = import_optional("anndata", "reading h5ad files").read_h5ad(path)
    return data.raw.var if group == "raw/var" else getattr(data, group)


def read_annotations(path: Path) -> pd.DataFrame:
    with _open_file(path) as (file, read):
        return _read_frame(path, file, read, "obs")
