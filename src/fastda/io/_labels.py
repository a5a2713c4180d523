"""Rows of an expression table that annotate its samples, such as `status,case,control`."""

import re
from collections.abc import Iterable, Sequence

from . import _vocabulary as words
from ._missing import MissingValues
from ._names import is_annotation_name
from ._text import TextFile, is_value, split_cells

_QUALIFIED_NUMBER = re.compile(r"[<>~\u2264\u2265]=? ?[-\d.,]+|[-\d.,]+ ?[%*]")


def is_label_row(name: str, cells: Sequence[str], missing: MissingValues) -> bool:
    """Return whether `cells`, in the row called `name`, are annotations and no measurements."""
    entries = set(cells).difference(words.MISSING)
    if not entries:  # pandas gives the name of the index a line, below several header rows
        return not any(cells) and words.CORNER.fullmatch(words.normalize_header(name)) is not None
    labels = [
        cell
        for cell in entries
        if not (is_value(cell) or missing.matches(cell) or words.FORMULA_ERROR.fullmatch(cell))
    ]
    if not labels:
        return False
    if is_annotation_name(name):
        return True
    if any(is_value(cell) or _QUALIFIED_NUMBER.fullmatch(cell) for cell in entries):
        return False
    # One word throughout a gene's row is more likely an unknown word for a missing value.
    return len(labels) > 1 or not name or words.NAMES_ROWS.search(name) is not None


def get_row_name(cells: Sequence[str], id_column: int | None, first_column: int) -> str:
    """Return the cell in `id_column`, or else the last filled one before the values."""
    name = "" if id_column is None else cells[id_column]
    return name or next(filter(None, reversed(cells[:first_column])), "")


def find_label_rows(
    file: TextFile, rows: Iterable[int], id_column: int | None, columns: Sequence[int]
) -> list[int]:
    """Return those of `rows` that hold labels in `columns`."""
    found, first = [], columns[0]
    for row in rows:
        start = split_cells(file.lines[row], file.separator, first + 1)
        if len(start) <= first:
            continue
        name = get_row_name(start, id_column if (id_column or 0) < first else None, first)
        is_number = start[first] not in words.MISSING and is_value(start[first])
        if is_number and (name[-1:].isdigit() or not is_annotation_name(name)):
            continue
        cells = split_cells(file.lines[row], file.separator)
        if len(cells) > max(columns[-1], id_column or 0):
            name = get_row_name(cells, id_column, first)
            if is_label_row(name, [cells[j] for j in columns], file.missing):
                found.append(row)
    return found
