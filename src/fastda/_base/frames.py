"""The labelled frames and arrays of other libraries, as pandas objects with the same labels."""

import re
from typing import Any

import narwhals
import numpy as np
import pandas as pd

_STORED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def restore_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with the unnamed index that Arrow or Dask stored under a reserved name."""
    ends = [*frame.columns[:4], *frame.columns[4:][-4:]]  # where their writers put it
    if stored := [name for name in ends if _STORED_INDEX.fullmatch(str(name))]:
        frame = frame.set_index(stored)
    names = [None if _STORED_INDEX.fullmatch(str(name)) else name for name in frame.index.names]
    return frame if names == frame.index.names else frame.rename_axis(names)


def convert_labelled(X: object) -> pd.DataFrame | pd.Series | None:
    """Return `X` as a pandas object if it has labels, and otherwise None."""
    source: Any = X
    library = type(X).__module__.partition(".")[0]
    if library == "xarray":
        return _convert_xarray(source)
    if library == "dask" and hasattr(X, "index"):
        return source.compute()
    if library == "pyarrow" and hasattr(X, "schema"):  # its metadata may name the index
        return restore_index(
            source.read_pandas() if hasattr(X, "read_pandas") else source.to_pandas()
        )
    if isinstance(X, list | tuple) and X and isinstance(X[0], pd.Series):
        return pd.DataFrame(X)
    frame = narwhals.from_native(source, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, narwhals.DataFrame):
        return restore_index(_convert_narwhals(frame))
    if hasattr(X, "columns") and hasattr(X, "__array__"):
        return pd.DataFrame(np.asarray(X), columns=list(source.columns))
    return None


def _convert_narwhals(frame: narwhals.DataFrame[Any]) -> pd.DataFrame:
    """Without pyarrow, which `to_pandas` would need."""
    index = narwhals.maybe_get_index(frame)
    if all(dtype.is_numeric() for dtype in set(frame.schema.dtypes())):
        return pd.DataFrame(frame.to_numpy(), index, frame.columns, copy=False)
    return pd.DataFrame({column.name: column.to_numpy() for column in frame.iter_columns()}, index)


def _convert_xarray(X: Any) -> pd.DataFrame | pd.Series | None:
    if not hasattr(X, "coords") or len(X.dims) not in (1, 2):
        return None
    for dimension in set(X.dims) - set(X.indexes):  # its labels may have another name
        labels = [name for name, values in X.coords.items() if values.dims == (dimension,)]
        if len(labels) > 1:
            raise ValueError(
                f"X has several coordinates along {dimension!r}, {labels}, and no index; "
                "choose the names by X.swap_dims"
            )
        X = X.swap_dims({dimension: labels[0]}) if labels else X
    if not X.indexes and hasattr(X, "dtype"):  # a DataArray without labels
        return None
    return X.reset_coords(drop=True).to_pandas()
