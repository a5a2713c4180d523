"""Parquet files, and the directories of them that Dask and Spark write."""

import re
from pathlib import Path

import pandas as pd

from .._base.frames import restore_index
from .._optional import import_optional

_SUFFIXES = (".parquet", ".pq")


def _list_parts(path: Path) -> list[Path]:
    """Return the files of a directory in numeric order, in which part.10 follows part.9."""
    entries = [entry for entry in path.iterdir() if not entry.name.startswith((".", "_"))]
    if not all(entry.suffix.lower() in _SUFFIXES for entry in entries):
        return []
    return sorted(entries, key=lambda entry: re.sub(r"\d+", lambda m: m[0].zfill(9), entry.name))


def is_parquet(path: Path) -> bool:
    if path.suffix.lower() in _SUFFIXES:
        return True
    parts = _list_parts(path) if path.is_dir() else []
    return bool(parts) and all(part.name.startswith("part") for part in parts)


def read_frame(path: Path) -> pd.DataFrame:
    arrow = import_optional("pyarrow", "reading Parquet files")
    path.stat()
    parts = list(map(str, _list_parts(path))) if path.is_dir() else []
    try:
        table = restore_index(pd.read_parquet(parts or path, engine="pyarrow"))
    except arrow.ArrowException as error:
        raise ValueError(f"{path} is not a readable Parquet file: {error}") from None
    table.columns = table.columns.map(str)
    return table
