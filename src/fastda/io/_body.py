"""The block of numbers in an expression file, parsed by pandas."""

import io
import re
import warnings
from collections.abc import Sequence
from itertools import repeat
from operator import contains
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._core.arrays import Array, format_names
from ._columns import note_flagged
from ._missing import note_missing
from ._names import number_rows
from ._notes import emit_note
from ._numbers import parse_cells
from ._text import TextFile, split_cells, trim_cells
from ._vocabulary import MISSING


class Layout(NamedTuple):
    """Where a file keeps its values. Rows count the non-empty lines."""

    rows: Sequence[int]
    id_column: int | None  # None if the rows have no names
    columns: list[int]
    names: list[str]
    header: int
    width: int = 0  # of a row, if it goes on past the last value
    spare_id: int | None = None  # the column that names a row whose own name is empty
    flag_columns: tuple[int, ...] = ()  # a + in one of these excludes the row
    missing_words: tuple[str, ...] = ()  # those seen so far, which pandas skips fastest


def read_body(file: TextFile, layout: Layout, decimal: str | None) -> pd.DataFrame:
    """The table with the file's columns as its rows."""
    if not layout.rows or not layout.columns:
        raise file.error(layout.header, "the table holds no values")
    if not all(layout.names):
        column = layout.columns[layout.names.index("")] + 1
        raise file.error(layout.header, f"column {column} has no name")
    lines, origins = check_line_widths(file, layout)
    if layout.flag_columns:
        lines, origins = _drop_flagged_rows(file, layout, lines, origins)
    if file.sheet_rows is None:
        ids, values = _parse_lines(file, layout, lines, origins, decimal)
    else:
        ids = np.full(len(lines), None, object)
        cells = file.get_sheet_cells(origins, layout.columns)
        values = _parse_cells(file, cells, origins, layout.names, decimal)
    if layout.id_column is None:
        return pd.DataFrame(values.T, layout.names, number_rows(len(lines)), copy=False)
    for row in np.flatnonzero(pd.isna(ids)):  # pandas reads a gene called NA as missing
        ids[row] = split_cells(lines[row], file.separator, layout.id_column + 1)[-1]
    if layout.spare_id is not None and (rows := np.flatnonzero(ids == "")).size:
        spares = [split_cells(lines[row], file.separator)[layout.spare_id] for row in rows]
        ids[rows] = ["" if name in MISSING else name for name in spares]
        emit_note(
            file.path,
            f"{len(rows):,} row(s) have no name, and go by their other id: {format_names(spares)}",
        )
    if (nameless := ids == "").any():
        raise file.error(origins[int(nameless.argmax())], "this row has values but no name")
    return pd.DataFrame(values.T, layout.names, ids, copy=False)


def _drop_flagged_rows(
    file: TextFile, layout: Layout, lines: list[str], origins: Sequence[int]
) -> tuple[list[str], Sequence[int]]:
    flagged = {}
    for row, line in enumerate(lines):
        if "+" in line:
            cells = (
                line.split(file.separator) if '"' not in line else split_cells(line, file.separator)
            )
            if any(cell.strip() == "+" for j in layout.flag_columns for cell in cells[j : j + 1]):
                flagged[row] = cells[layout.id_column or 0]
    note_flagged(file.path, list(flagged.values()))
    kept = [row for row in range(len(lines)) if row not in flagged]
    if not kept:
        raise file.error(layout.header, "every row is marked as a decoy or a contaminant")
    return [lines[row] for row in kept], [origins[row] for row in kept]


def _parse_lines(
    file: TextFile, layout: Layout, lines: list[str], origins: Sequence[int], decimal: str | None
) -> tuple[Array, Array]:
    """Return the names of the rows, and their values."""
    separator, text = file.separator, "\n".join(lines)
    if separator == ";" and any(re.search(r";-?\d+,\d", line) for line in file.sample()):
        decimal = decimal or ","
    id_columns = [] if layout.id_column is None else [layout.id_column]
    table = parse_csv(
        text,
        separator,
        usecols=id_columns + layout.columns,
        converters=dict.fromkeys(id_columns, str.strip),
        na_values=MISSING + layout.missing_words,
        decimal="." if separator == "," else decimal or ".",
    )
    if len(table) != len(lines):
        raise file.error(layout.header, "quotes below this line do not pair up")
    ids = np.array(table.pop(layout.id_column) if id_columns else (), dtype=object)
    if unparsed := [column for column, dtype in table.dtypes.items() if dtype.kind not in "iuf"]:
        headings = dict(zip(layout.columns, layout.names, strict=True))
        names = [headings[column] for column in unparsed]
        cells = table[unparsed].to_numpy(object)
        table[unparsed] = _parse_cells(file, cells, origins, names, decimal)
    note_missing(
        file.path, {word: _count_cells(text, word, separator) for word in layout.missing_words}
    )
    return ids, table.to_numpy(np.float64)


def parse_csv(text: str, separator: str, **options: object) -> pd.DataFrame:
    """Parse `text`, which has no header, by `pandas.read_csv` with `options`."""
    is_padded = " " in text and f"{separator} " in text  # allowing for that halves the speed
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(
            io.BytesIO(text.encode()),
            sep=separator,
            header=None,
            keep_default_na=False,
            skipinitialspace=is_padded or text.startswith(" "),
            **options,
        )


def _count_cells(text: str, word: str, separator: str) -> int:
    """Return how many cells of `text` are `word`. A pattern that starts with it is fastest."""
    word, edge = re.escape(word), f'[^{re.escape(separator)}" \n]'
    return len(re.findall(f"{word}(?<!{edge}{word})(?!{edge})", text))


def _parse_cells(
    file: TextFile, cells: Array, origins: Sequence[int], names: list[str], decimal: str | None
) -> Array:
    def locate(row: int, column: int) -> tuple[str, str]:
        return f"line {file.numbers[origins[row]]}", names[column]

    return parse_cells(cells, file.path, locate, decimal, file.missing)


def check_line_widths(file: TextFile, layout: Layout) -> tuple[list[str], Sequence[int]]:
    """The body's lines, each checked to have a cell for every column, and where each began."""
    separator, needed = file.separator, max(layout.columns[-1], layout.id_column or 0) + 1
    origins = layout.rows
    if isinstance(origins, range):
        lines = file.lines[origins.start : origins.stop]
    else:
        lines = [file.lines[row] for row in origins]
    if separator == " ":
        lines = [line.strip().replace("\t", " ") for line in lines]
    width = max(needed, layout.width)
    counts = set(map(str.count, lines, repeat(separator)))
    if counts == {width - 1} and not any(map(contains, lines, repeat('"'))):  # as is usual
        return lines, origins
    odd = [
        row
        for row, line in enumerate(lines)
        if (line.count(separator) != width - 1 or ('"' in line and line.count('"') % 2))
        and not _has_width(line, separator, width)
    ]
    stop = 0  # lines before this one have been mended, or joined to an earlier one
    for row in odd:
        if row < stop:
            continue
        cells, stop = file.cells(origins[row]), row + 1
        while (
            len(cells) < needed and lines[row].count('"') % 2 and stop < min(len(lines), row + 20)
        ):
            # A quoted cell runs over a line break.
            lines[row], lines[stop], stop = f"{lines[row]} {lines[stop]}", "", stop + 1
            cells = split_cells(lines[row], separator)
        if len(cells) < needed and lines[row].startswith("#"):
            lines[row] = ""
        elif len(cells) < needed or len(trim_cells(cells)) > width:
            problem = f"found {len(cells)} cells where {width} belong"
            if row == len(lines) - 1 and len(cells) < needed:
                problem += "; is the file truncated?"
            raise file.error(origins[row], problem)
        else:
            quoted = (
                '"' + cell.replace('"', '""') + '"' for cell in (cells + [""] * width)[:width]
            )
            lines[row] = separator.join(quoted)
    if not odd:
        return lines, origins
    kept = [row for row, line in enumerate(lines) if line]
    return [lines[row] for row in kept], [origins[row] for row in kept]


def _has_width(line: str, separator: str, width: int) -> bool:
    """Whether the line has `width` cells once quoted ones are allowed for, or one more, empty."""
    parts = line.split('"')
    count = "".join(parts[::2]).count(separator) + 1
    return len(parts) % 2 == 1 and (
        count == width or (count == width + 1 and line[-1] == separator)
    )
