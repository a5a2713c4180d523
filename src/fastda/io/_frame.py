"""Data frames from Parquet and R files, as plain tables."""

from pathlib import Path

import numpy as np
import pandas as pd

from .._core.arrays import as_float
from . import _long
from . import _vocabulary as words
from ._columns import is_flag_column, is_text_column, note_flagged, sample_columns
from ._gene_lists import extract_symbols
from ._names import find_name_column, is_running_number, number_rows
from ._notes import emit_note
from ._numbers import parse_cells
from ._stored import Reading, Stored

_SAMPLED_ROWS = 50


def _has_row_numbers(frame: pd.DataFrame) -> bool:
    return frame.index.names == [None] and frame.index.dtype.kind in "iu"


def move_index_to_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with its index as the first columns, unless that holds row numbers."""
    if _has_row_numbers(frame):
        return frame.reset_index(drop=True)
    return frame.reset_index(allow_duplicates=True)


def _sample_cells(column: pd.Series | pd.Index) -> list[str]:
    rows = np.r_[: min(3, len(column)), 3 : len(column) : len(column) // _SAMPLED_ROWS + 1]
    return ["" if pd.isna(cell) else str(cell) for cell in column.array.take(rows)]


def read_values(frame: pd.DataFrame, path: Path, how: Reading) -> Stored:
    """Return the values of `frame`, with its columns as rows."""
    if how.long is not None:
        frame = move_index_to_columns(frame)
        columns = _long.find_columns(path, list(frame.columns), how.long)
        table = _long.LongTable(frame.iloc[:, columns], lambda row: f"row {row + 1}")
        return Stored(_long.pivot_table(table, path, how))
    if frame.empty:
        raise ValueError(f"{path} holds no values")
    is_indexed = frame.index.names == [None]
    _long.refuse_long_frame(frame if is_indexed else move_index_to_columns(frame), path)

    headings = dict(enumerate(frame.columns))
    others = [j for j, dtype in enumerate(frame.dtypes) if dtype.kind not in "fiu"]
    cells = {j: _sample_cells(frame.iloc[:, j]) for j in others}
    flags = [j for j in others if is_flag_column(headings[j], cells[j])]
    texts = {j for j in others if j in flags or is_text_column(cells[j], how.missing)}
    names = _take_names(frame, headings, cells)
    if flags:
        is_flagged = (frame.iloc[:, flags] == "+").any(axis=1).to_numpy()
        note_flagged(path, names[is_flagged])
        frame, names = frame[~is_flagged], names[~is_flagged]
    if names.hasnans:
        raise ValueError(
            f"{path}, row {names.isna().argmax() + 1}: this row has values but no name"
        )
    if len(names) and words.TOTAL.fullmatch(str(names[-1])):
        emit_note(path, "ignored the last row, which is a total")
        frame, names = frame.iloc[:-1], names[:-1]
    columns = sample_columns(headings, texts, how.columns, path)
    if not columns:
        raise ValueError(f"{path} holds no column of values")
    chosen = frame if len(columns) == frame.shape[1] else frame.iloc[:, columns]
    if not set(others).isdisjoint(columns):
        values = parse_cells(
            chosen.to_numpy(object),
            path,
            lambda row, column: (f"row {row + 1}", chosen.columns[column]),
            how.decimal,
            how.missing,
        )
    elif (values := chosen.to_numpy()).dtype == object:  # pandas' nullable types
        values = chosen.to_numpy(np.float64, na_value=np.nan)
    genes = names if names.dtype == "str" else names.astype(str)
    table = pd.DataFrame(as_float(values).T, chosen.columns.rename(None), genes, copy=False)
    return Stored(table, True, lambda: extract_symbols(frame.iloc[:, others].set_axis(genes)))


def _take_names(
    frame: pd.DataFrame, headings: dict[int, str], cells: dict[int, list[str]]
) -> pd.Index:
    """Return the names of the rows. Their column, and any row numbers, leave `headings`."""
    index = frame.index.get_level_values(0)
    if not _has_row_numbers(frame):
        return index.rename(None)
    ends = {
        j: _sample_cells(frame.iloc[:, j])
        for j in {0, 1, 2, 3, len(headings) - 1} & headings.keys()
    }
    column = find_name_column(list(headings.values()), ends | cells)
    if column is None:
        is_counter = is_running_number(index[:3]) or len(index) == 1
        return number_rows(len(index)) if is_counter or not index.is_unique else index
    if column and words.ROW_NUMBER.fullmatch(headings[0]) and is_running_number(ends[0][:3]):
        del headings[0]
    del headings[column]
    names = frame.iloc[:, column]
    if names.dtype.kind == "f" and (names % 1 == 0).all():  # R stores ids as doubles
        names = names.astype(np.int64)
    return pd.Index(names).rename(None)
