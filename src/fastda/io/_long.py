"""Long tables, which have a row for each pair of a sample and a gene."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._core.arrays import Array, allocate_array, format_names
from . import _vocabulary as words
from ._body import Layout, check_line_widths, parse_csv
from ._notes import emit_note
from ._numbers import parse_cells
from ._stored import Reading
from ._text import TextFile, is_value, split_cells, trim_cells

_MAX_PREAMBLE_LINES = 200  # qPCR software writes dozens
_MAX_COLUMNS = 200  # no long table is wider
_MAX_UNRECOGNISED_COLUMNS = 5  # of a long table whose headings are not in the vocabulary
_MAX_WELLS = 4  # for one pair, in such a table
_SAMPLED_ROWS = 20
_SECTION = re.compile(r"\[[A-Za-z][\w ]*\][\s,;]*")  # such as QuantStudio's [Results]


class LongTable(NamedTuple):
    frame: pd.DataFrame
    locate: Callable[[int], str]  # from a row's index to its line, for messages


def check_long(long: Sequence[str] | None) -> None:
    if long is not None and (isinstance(long, str) or len(long) != 3 or len(set(long)) != 3):
        raise ValueError(f"long= must name three columns: sample, gene and value; got {long!r}")


def _index_headings(headings: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return the index of each of `names`, or -1. Case and punctuation may differ."""
    plain = list(map(words.normalize_header, headings))
    return [
        headings.index(name)
        if name in headings
        else plain.index(words.normalize_header(name))
        if words.normalize_header(name) in plain
        else -1
        for name in names
    ]


def find_columns(path: Path, headings: Sequence[str], long: Sequence[str]) -> list[int]:
    indices = _index_headings(headings, long)
    if absent := [name for name, index in zip(long, indices, strict=True) if index < 0]:
        raise ValueError(
            f"long= names {format_names(absent)}, but {path} has the columns "
            f"{format_names(headings, 30)}"
        )
    return indices


def load_text(file: TextFile, how: Reading, *, all_columns: bool = False) -> LongTable:
    """Return the three columns that `how.long` names, in that order, and on request the others."""
    long = how.long or ()

    def rank_header(row: int) -> tuple[int, int]:
        cells = trim_cells(file.cells(row))
        return sum(index >= 0 for index in _index_headings(cells, long)), len(cells)

    header = next((row for row in _iter_header_rows(file) if rank_header(row)[0] == len(long)), -1)
    if header < 0:
        header = max(_iter_header_rows(file), key=rank_header)  # the error lists its cells
    headings = _align_headings(file, header)
    columns = find_columns(file.path, headings, long)
    if all_columns:
        columns += [j for j, name in enumerate(headings) if name and j not in columns]
    return _load_columns(file, header, headings, columns, None if all_columns else how)


def _find_sections(file: TextFile) -> list[int]:
    """Return the rows that open a section. A file with sections has one in its preamble."""
    if not any(map(_SECTION.fullmatch, file.lines[:_MAX_PREAMBLE_LINES])):
        return []
    return [row for row, line in enumerate(file.lines) if _SECTION.fullmatch(line)]


def _iter_header_rows(file: TextFile) -> Iterator[int]:
    """Yield the rows that may be a header: those near the top, and the first of each section."""
    yield from range(min(len(file.lines), _MAX_PREAMBLE_LINES))
    yield from (row + 1 for row in _find_sections(file) if row + 1 < len(file.lines))


def _align_headings(file: TextFile, header: int) -> list[str]:
    """R omits the heading of its row names, which are unique."""
    cells = file.cells(header)
    rows = [file.cells(row) for row in range(header + 1, len(file.lines))[:_SAMPLED_ROWS]]
    row_names = {row[0] for row in rows if len(trim_cells(row)) == len(cells) + 1}
    return [""] * (2 * len(row_names) > len(rows)) + cells


def _load_columns(
    file: TextFile, header: int, headings: list[str], columns: list[int], how: Reading | None
) -> LongTable:
    """All are text, except that `how` asks for the third as numbers if pandas can parse it."""
    end = _find_footer(file, header)
    rows: Sequence[int] = range(header + 1, end)
    lines = file.lines[header + 1 : end]
    if file.lines[header] in lines:  # the exports of several plates, concatenated
        rows = [row for row in rows if file.lines[row] != file.lines[header]]
        lines = [file.lines[row] for row in rows]
    origins = rows
    text = "\n".join(lines)
    if file.separator == " " or text.count(file.separator) != len(lines) * (len(headings) - 1):
        layout = Layout(rows, None, sorted(columns), [], header, len(headings))
        lines, origins = check_line_widths(file, layout)
        text = "\n".join(lines)
    values = columns[2] if how is not None and how.decimal != "," else None
    types = {j: object for j in columns if j != values}
    frame = parse_csv(
        text, file.separator, usecols=columns, dtype=types, na_values={values: words.MISSING}
    )
    if len(frame) != len(lines):
        raise file.error(header, "quotes below this line do not pair up")
    if how is not None and file.sheet_rows is not None:
        frame[columns[2]] = file.get_sheet_cells(origins, [columns[2]])[:, 0]
    frame = frame[columns].set_axis([headings[j] for j in columns], axis=1)
    return LongTable(frame, lambda row: f"line {file.numbers[origins[row]]}")


def _find_footer(file: TextFile, header: int) -> int:
    """Return where the table ends: at the next section, or at settings after an empty line."""
    start = end = next((row for row in _find_sections(file) if row > header), len(file.lines))
    while (
        start > header + 1
        and len(trim_cells(split_cells(file.lines[start - 1], file.separator))) <= 2
    ):
        start -= 1
        if file.numbers[start] > file.numbers[start - 1] + 1:
            end = start
    if end < len(file.lines):
        emit_note(file.path, f"ignored the footer, from line {file.numbers[end]}")
    return end


def encode_names(column: pd.Series) -> tuple[Array, pd.Index]:
    """Return each row's code, or -1 if it has no name, and the names in order of appearance."""
    codes, distinct = pd.factorize(column)
    names = [
        f"{n:.0f}" if isinstance(n, float) and n % 1 == 0 else str(n).strip() for n in distinct
    ]
    merged, distinct = pd.factorize(np.array([name or None for name in names], object))
    return np.append(merged, -1)[codes], pd.Index(distinct)


def pivot_table(table: LongTable, path: Path, how: Reading) -> pd.DataFrame:
    """Return samples by genes. A gene has as many columns as any one sample has values for it."""
    frame = table.frame
    (samples, sample_names), (genes, gene_names) = (encode_names(frame.iloc[:, j]) for j in (0, 1))
    column = frame.iloc[:, 2]
    if column.dtype.kind in "iuf":
        values = column.to_numpy(np.float64, na_value=np.nan)
    else:
        cells = column.to_numpy(object)[:, None]
        values = parse_cells(
            cells, path, lambda row, _: (table.locate(row), column.name), how.decimal, how.missing
        )[:, 0]
    if not (is_named := (samples >= 0) & (genes >= 0)).all():
        has_value = ~np.isnan(values)
        is_incomplete = has_value & ((samples < 0) != (genes < 0))
        if is_incomplete.sum() >= max((has_value & is_named).sum(), 1):
            row = int(is_incomplete.argmax())
            raise ValueError(
                f"{path}, {table.locate(row)}: {frame.columns[int(samples[row] >= 0)]!r} is empty "
                f"in {is_incomplete.sum():,} of the {has_value.sum():,} rows with a value. If its "
                "cells are merged, repeat the name in every row; otherwise delete those rows"
            )
        first = table.locate(int(is_named.argmin()))
        emit_note(
            path, f"ignored {(~is_named).sum():,} row(s) with no sample or gene, from {first}"
        )
        samples, genes, values = samples[is_named], genes[is_named], values[is_named]
    if np.isnan(values).all():
        raise ValueError(f"{path} has no values in the column {column.name!r}")
    pairs = samples * len(gene_names) + genes
    if np.bincount(pairs).max() > 1:
        genes, gene_names = _separate_repeats(pairs, genes, gene_names, values)
    matrix = allocate_array((len(sample_names), len(gene_names)), np.float64)
    matrix.fill(np.nan)
    matrix[samples, genes] = values
    return pd.DataFrame(matrix, sample_names, gene_names, copy=False)


def _separate_repeats(
    pairs: Array, genes: Array, names: pd.Index, values: Array
) -> tuple[Array, pd.Index]:
    """Give each repeated well its own column, unless all only repeat one value."""
    groups = pd.Series(values).groupby(pairs, sort=False)
    if groups.nunique(dropna=False).max() == 1:  # a protein's quantity, on each peptide's row
        return genes, names
    wells = groups.cumcount().to_numpy()
    well_counts = np.ones(len(names), np.intp)
    np.maximum.at(well_counts, genes, wells + 1)
    return (well_counts.cumsum() - well_counts)[genes] + wells, names.repeat(well_counts)


def _find_key_headings(headings: Sequence[str]) -> list[int] | None:
    """Return the columns of samples, genes and values, if `headings` are a long table's."""
    if len(headings) > _MAX_COLUMNS:
        return None
    plain = {words.normalize_header(name): j for j, name in reversed(list(enumerate(headings)))}
    known = (words.LONG_SAMPLES, words.LONG_GENES, words.LONG_VALUES)
    indices = [next((plain[name] for name in names if name in plain), -1) for names in known]
    return None if -1 in indices else indices


def _build_refusal(path: Path, headings: Sequence[str]) -> ValueError:
    return ValueError(
        f"{path} is a long table, with a row for each pair of a sample and a gene. Name its "
        f"columns of samples, genes and values, as by long={tuple(headings)!r}"
    )


def refuse_long_text(file: TextFile) -> None:
    """Raise if a line near the top has the headings of a long table, and its samples repeat."""
    has_sections = bool(_find_sections(file))
    for row in _iter_header_rows(file):
        cells = trim_cells(file.cells(row))
        if row + 1 < len(file.lines) and (columns := _find_key_headings(cells)):
            offset = len(_align_headings(file, row)) - len(file.cells(row))
            index = columns[0] + offset
            samples = [
                split_cells(line, file.separator, index + 1)[-1]
                for line in file.lines[row + 1 :][:50_000]
            ]
            if 2 * len(set(samples)) <= len(samples):
                raise _build_refusal(file.path, [cells[j] for j in columns])
        if not has_sections and (
            len(cells) > _MAX_COLUMNS or 2 * sum(map(is_value, cells)) > max(len(cells), 2)
        ):
            return


def refuse_long_frame(frame: pd.DataFrame, path: Path) -> None:
    """Raise if `frame` is long by its headings, or has two columns that form a grid."""
    headings = list(frame.columns[: _MAX_COLUMNS + 1])
    columns = _find_key_headings(headings)
    if columns and 2 * frame.iloc[:, columns[0]].nunique() <= len(frame):
        raise _build_refusal(path, [headings[j] for j in columns])
    if not 2 < len(headings) <= _MAX_UNRECOGNISED_COLUMNS:
        return
    heads = (frame.iloc[:100, j].astype(str).fillna("") for j in range(len(headings)))
    is_number = [2 * sum(map(is_value, cells)) > len(cells) for cells in heads]
    texts = [j for j in range(len(headings)) if not is_number[j]]
    if len(texts) < 2 or not any(is_number):
        return
    counts = {j: frame.iloc[:, j].nunique() for j in texts}
    if 2 * max(counts.values()) > len(frame):  # that column names the rows of a wide table
        return
    for pair in combinations(texts, 2):
        pair_count = len(frame.iloc[:, list(pair)].drop_duplicates())
        is_grid = pair_count >= 2 * max(counts[j] for j in pair) * 0.75
        if is_grid and _MAX_WELLS * pair_count >= len(frame):
            if words.normalize_header(headings[pair[0]]) in words.LONG_GENES:
                pair = pair[::-1]
            value = len(is_number) - 1 - is_number[::-1].index(True)
            raise _build_refusal(path, [headings[j] for j in (*pair, value)])


def refuse_long_layout(file: TextFile, layout: Layout) -> None:
    """`refuse_long_frame` for a narrow text table, without its column of R's row names."""
    if 2 < layout.width <= _MAX_UNRECOGNISED_COLUMNS:
        headings = trim_cells(_align_headings(file, layout.header))
        rows = [
            split_cells(file.lines[row], file.separator)[: len(headings)] for row in layout.rows
        ]
        if all(len(cells) == len(headings) for cells in rows):
            frame = pd.DataFrame(rows, columns=headings)
            refuse_long_frame(frame.loc[:, frame.columns != ""], file.path)
