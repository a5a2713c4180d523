"""Finding the header of a sample sheet, and the column that names its samples."""

import re
from collections import Counter
from itertools import takewhile
from pathlib import Path

import pandas as pd

from .._core.arrays import format_names
from . import _vocabulary as words
from ._header import (
    count_filled_cells,
    find_header,
    is_header_like,
    is_sample_heading,
    note_lines_above,
)
from ._names import find_name_column, number_rows
from ._notes import emit_note
from ._text import Rows, trim_cells

_CORNERS = (*words.SAMPLE_NAMES, "id")  # no sample is called that


def read_sheet(path: Path, rows: Rows) -> pd.DataFrame:
    """Return the sheet's cells as text, indexed by line number."""
    rows = _skip_column_types(
        path, {n: cells for n, cells in rows.items() if count_filled_cells(cells)}
    )
    sizes = Counter(map(count_filled_cells, rows.values()))
    usual = max(sizes, key=lambda size: (sizes[size], size), default=0)  # of a row's filled cells
    rows = _drop_marked_titles(path, _drop_comments(path, rows, usual), usual)
    width = max((len(trim_cells(cells)) for cells in rows.values()), default=0)
    wide = (
        cells for cells in rows.values() if count_filled_cells(cells) > 1
    )  # a title may be in the margin
    margin = min((next(j for j, c in enumerate(cells) if c) for cells in wide), default=0)
    # A header may lack its corner cell, as R writes it; a title has fewer cells still.
    min_width = max(min(usual, width - margin - 1), 1)
    beside_margin = ((n, cells) for n, cells in rows.items() if any(cells[margin:]))
    at = find_header(beside_margin, min_width, range(margin, width), _CORNERS)
    if at is None or at == max(rows) or width - margin < 2:
        raise ValueError(f"{path} needs a header, and for each sample a name and an annotation")
    note_lines_above(path, {n: cells for n, cells in rows.items() if n < at})
    header = trim_cells(rows[at])
    body = _select_sample_rows(path, {n: cells for n, cells in rows.items() if n > at}, margin)
    if len(header) < width and all(len(trim_cells(cells)) == width for cells in body.values()):
        header = ["", *header]
    for number, cells in body.items():
        if len(trim_cells(cells)) > len(header):
            raise ValueError(
                f"{path}, line {number}: found more cells than the header's {len(header)}"
            )
    names = pd.Index(header[margin:])
    if (is_repeated := names.duplicated() & (names != "")).any():
        raise ValueError(
            f"{path}, line {at}: column {format_names(names[is_repeated])} appears twice"
        )
    padded = [(cells + [""] * width)[margin : len(header)] for cells in body.values()]
    return pd.DataFrame(padded, list(body), names, dtype=object)


def _skip_column_types(path: Path, rows: Rows) -> Rows:
    """Without cBioPortal's opening lines, which end in the columns' types and ranks.

    Only the first column has their #, and it may have been moved or cut.
    """

    def holds_only(pattern: re.Pattern[str], number: int) -> bool:
        return count_filled_cells(rows[number]) > 1 and all(
            map(pattern.fullmatch, filter(None, rows[number]))
        )

    top = iter(list(rows)[:12])
    types = next((n for n in top if holds_only(words.COLUMN_TYPE, n)), None)
    ranks = list(takewhile(lambda n: holds_only(words.COLUMN_RANK, n), top))
    if types is None or not ranks:
        return rows
    emit_note(path, f"ignored the lines up to {ranks[-1]}, which describe the columns")
    return {n: cells for n, cells in rows.items() if n > ranks[-1]}


def _drop_comments(path: Path, rows: Rows, usual: int) -> Rows:
    """Those lines start with #, and are too short to be a sample whose name does."""
    short = {
        n
        for n, cells in rows.items()
        if cells[0].startswith("#") and count_filled_cells(cells) < max(usual, 2)
    }
    if like_samples := [rows[n][0] for n in sorted(short) if count_filled_cells(rows[n]) > 1]:
        emit_note(
            path, f"ignored {len(like_samples)} line(s) as comments: {format_names(like_samples)}"
        )
    return {n: cells for n, cells in rows.items() if n not in short}


def _drop_marked_titles(path: Path, rows: Rows, usual: int) -> Rows:
    """Of the full lines at the top that start with #, one may be the header, as in QIIME."""
    full = (n for n, cells in rows.items() if count_filled_cells(cells) >= max(usual - 1, 2))
    first = next((n for n in full if not rows[n][0].startswith("#")), 0)
    marked = [n for n in rows if n < first and rows[n][0].startswith("#")]
    rest = {n: cells for n, cells in rows.items() if n >= first}
    if not marked:
        return rows
    below = list(rest.values())
    headers = [n for n in marked if is_sample_heading(rows[n][0])]
    if not any(map(is_sample_heading, below[0])) and (headers or not is_header_like(below)):
        at = headers[0] if headers else marked[-1]
        rest = {at: [rows[at][0].lstrip("# "), *rows[at][1:]]} | rest
    if comments := [n for n in marked if n not in rest]:
        emit_note(path, f"ignored {len(comments)} line(s) that start with #")
    return rest


def _select_sample_rows(path: Path, body: Rows, margin: int) -> Rows:
    """Without further headers above them, or a total below."""
    numbers, others = list(body), []
    for count, number in enumerate(numbers[:2], 1):
        if any(cell.startswith("CDE_ID:") for cell in body[number]):  # ends TCGA's three headers
            others = numbers[:count]
    if len(numbers) > 1 and words.TOTAL.fullmatch(body[numbers[-1]][margin]):
        others.append(numbers[-1])
    if others:
        emit_note(
            path,
            f"ignored line {format_names(others)}: "
            f"{format_names([body[n][margin] for n in others])}",
        )
    return {number: cells for number, cells in body.items() if number not in others}


def index_by_sample(path: Path, table: pd.DataFrame) -> tuple[pd.DataFrame, list[int]]:
    """Return `table`, which holds text, indexed by its samples' names, and each row's line."""
    headings, lines = list(table.columns), list(table.index)
    cells = dict(enumerate(table.to_numpy(object).T.tolist()))
    key = find_name_column(headings, cells, is_sheet=True)
    others = [j for j in cells if j != key and (headings[j] or any(cells[j]))]
    annotations = table.iloc[:, others].set_axis(
        [headings[j] or f"column {j + 1}" for j in others], axis=1
    )
    if key is None:
        return annotations.set_axis(number_rows(len(table))), lines
    heading = headings[key] or f"column {key + 1}"
    if key != next((j for j, name in enumerate(headings) if is_sample_heading(name)), 0):
        emit_note(path, f"samples are named by the column {heading!r}, which identifies them best")
    if "" in cells[key]:
        raise ValueError(
            f"{path}, line {lines[cells[key].index('')]}: the sample has no name "
            f"(names are read from {heading!r})"
        )
    return annotations.set_axis(pd.Index(cells[key], name=heading)), lines


def merge_rows(path: Path, table: pd.DataFrame) -> pd.DataFrame | None:
    """Return one row for each sample of `table`, or None if repeated rows contradict each other.

    A sheet may have a row for each treatment or assay of most samples. What differs between those
    rows becomes missing. If only a few samples repeat, a difference is more likely a mistyped name.
    """
    groups = table.groupby(level=0, sort=False, observed=True)
    conflicts, is_repeated = groups.nunique() > 1, groups.size() > 1
    is_consistent = ~conflicts.any()
    if not is_consistent.all():
        is_systematic = is_repeated.sum() >= max(len(is_repeated) / 4, 2)
        agreed = groups.first().loc[is_repeated, is_consistent]
        if not (is_systematic and (agreed.nunique() > 1).any()):
            return None
    message = f"merged the rows of {is_repeated.sum():,} sample(s) that are listed more than once"
    if len(names := table.columns[~is_consistent]):
        message += f"; where they differ, in {format_names(names)}, the value is missing"
    emit_note(path, message)
    return groups.first().mask(conflicts)
