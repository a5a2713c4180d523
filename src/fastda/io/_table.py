"""Finding the header, the names and the values in a plain table, as people and programs save it."""

import re
from collections import Counter

import pandas as pd

from .._base.annotations import find_annotation_columns
from .._core.arrays import format_names
from . import _vocabulary as words
from ._body import Layout, read_body
from ._columns import (
    find_descriptions,
    is_flag_column,
    is_text_column,
    mask_digits,
    sample_columns,
)
from ._header import count_filled_cells, find_header, note_lines_above
from ._labels import find_label_rows, get_row_name, is_label_row
from ._names import find_name_column, is_annotation_name
from ._notes import emit_note
from ._per_sample import list_extra_attributes
from ._stored import Patterns
from ._text import TextFile, is_value, is_workbook, split_cells, trim_cells

_MAX_HEADER_ROWS = 50
_SAMPLED_CHARACTERS, _SAMPLED_ROWS = 100_000, 25


def read_table(
    file: TextFile, patterns: Patterns, decimal: str | None
) -> tuple[pd.DataFrame, Layout]:
    """Return the values of a plain table, with the file's columns as rows, and their layout."""
    table = _Table(file)
    layout = table.build_layout(patterns)
    try:
        values = read_body(file, layout, decimal)
    except ValueError:  # searching every line first would slow the tables that have no labels
        labels = layout.columns and find_label_rows(file, layout.rows, table.ids, layout.columns)
        if not labels or 2 * len(labels) > len(layout.rows):
            raise
        table.label_rows += labels
        layout = layout._replace(rows=sorted(set(layout.rows).difference(labels)))
        values = read_body(file, layout, decimal)
    if table.label_rows:
        names = format_names([table.get_row_name(row) for row in table.label_rows])
        emit_note(file.path, f"{len(table.label_rows)} row(s) are annotations, not values: {names}")
    return values, layout


def read_label_rows(file: TextFile) -> pd.DataFrame | None:
    """Return the annotations of an expression table's columns as text, or None for a sheet."""
    try:
        table = _Table(file)
    except ValueError:
        return None
    headings = {j: name for j, name in table.headings.items() if name and j not in table.texts}
    columns = sorted(set(headings) - find_descriptions(headings))
    if table.ids is None or len(columns) < 2:
        return None
    if any(is_annotation_name(table.names[j]) for j in (*table.texts, *columns[:_SAMPLED_ROWS])):
        return None
    starts = [split_cells(file.lines[row], file.separator, table.ids + 1) for row in table.rows]
    is_numeric_label = find_annotation_columns(pd.Index([cells[-1] for cells in starts]))
    rows = {*table.label_rows, *find_label_rows(file, table.rows, table.ids, columns)}
    rows.update(table.rows[index] for index in is_numeric_label.nonzero()[0])
    labels: dict[str, list[str]] = {}
    for row in sorted(rows):
        cells, name = table.get_cells(row), table.get_row_name(row)
        name = f"{name} (line {file.numbers[row]})" if name in labels else name
        labels[name] = [cells[j] for j in columns]
    if not any(_holds_groups(name, cells) for name, cells in labels.items()):
        return None
    return pd.DataFrame(labels, [headings[j] for j in columns], dtype=object)


def _holds_groups(name: str, cells: list[str]) -> bool:
    """Return whether the row is more than a sheet's second header, or a sample with no answers."""
    if is_annotation_name(name) and name.lower() != "type":
        return True
    answers = {cell for cell in cells if not (is_value(cell) or words.NO_ANSWER.fullmatch(cell))}
    return 1 < len(answers) <= len(cells) / 2 and not words.UNITS.fullmatch(name)


def _require_names(file: TextFile, header: int, corner: str, names: list[str]) -> None:
    """Whole numbers may name samples, but they may also be the first gene's counts."""
    if not corner or 2 * sum(map(is_value, names[:200])) <= len(names[:200]):
        return
    if all(name.isdecimal() for name in names) and len(set(names)) == len(names):
        numbers = sorted(map(int, names))
        counted = len(names) > 3 and numbers[-1] - numbers[0] < len(names)
        if counted or words.NAMES_ROWS.search(corner) or any(re.match(r"0\d", n) for n in names):
            return
    raise file.error(
        header,
        f"expected a header that names every column above these values: "
        f"{format_names([corner, *names], 4)}. If this line is one, call its first column 'gene'",
    )


class _Table:
    """The structure of a plain table, as a sample of its lines shows it."""

    def __init__(self, file: TextFile) -> None:
        self.file = file
        self._sample_columns()
        self.header, body_start = self._find_header_rows()
        self.rows = range(body_start, len(file.lines))
        self.names = self._align_header()
        cells = self._sample_cells()
        self.ids = find_name_column(self.names, cells)
        start = self.filled[0]
        if self.ids != start and words.ROW_NUMBER.fullmatch(self.names[start]):
            start += self.ids is not None and not self.names[start][-1:].isdigit()
        self.headings = {j: self.names[j] for j in range(start, len(self.names)) if j != self.ids}
        self.label_rows = [row for row in range(self.header) if self._is_label_above(row)]
        self.label_rows += range(self.header + 1, body_start)

    def _sample_columns(self) -> None:
        file, lines = self.file, self.file.sample()
        self.step = min(sum(map(len, lines)) // _SAMPLED_CHARACTERS + 1, len(lines) // 4 + 1)
        sample = [split_cells(line, file.separator) for line in lines[:: self.step]]
        self.width = Counter(map(len, reversed(sample))).most_common(1)[0][0]
        full = [cells for cells in sample if len(cells) == self.width]
        # A title may stand in the margin.
        full = [cells for cells in full if count_filled_cells(cells) > 1] or full
        self.filled = [j for j, column in enumerate(zip(*full, strict=True)) if any(column)] or [0]
        self.columns = list(zip(*(full[1:] or full), strict=True))
        self.texts = {j for j in self.filled if is_text_column(self.columns[j], file.missing)}
        if "__alignment_not_unique" in file.lines[-1]:  # htseq-count's has no chromosome number
            self.texts.update(
                j
                for j, cell in enumerate(file.cells(len(file.lines) - 1))
                if not cell and j in self.filled
            )
        values = [j for j in self.filled if j not in self.texts]
        self.first = next(
            (j for j in values if j > self.filled[0]), values[0] if values else self.width
        )

    def _sample_cells(self) -> dict[int, list[str]]:
        """Return some cells of each column that may name the rows."""
        stride = max(len(self.rows) // _SAMPLED_ROWS, 1) * self.step
        candidates = {*self.filled[:4], self.filled[-1], *self.texts}
        if self.names[self.filled[-1]][-1:].isdigit() and self.filled[-1] not in self.texts:
            candidates = {*self.filled[:4], *self.texts}  # spares splitting whole lines
        width, separator = max(candidates) + 1, self.file.separator
        rows = range(self.header + 1, self.rows.stop)
        lines = (self.file.lines[row] for row in (*rows[:3], *rows[3::stride]))
        sample = [split_cells(line, separator, width) for line in lines if not line.startswith("#")]
        return {j: [cells[j] for cells in sample if len(cells) == width] for j in candidates}

    def build_layout(self, patterns: Patterns) -> Layout:
        file, names, ids, rows = self.file, self.names, self.ids, self.rows
        flags = [
            j
            for j, name in self.headings.items()
            if not name[-1:].isdigit() and is_flag_column(name, self._get_column(j))
        ]
        attributes = list_extra_attributes(file.lines[0])
        texts = self.texts.union(flags, (names.index(name) for name in attributes if name in names))
        headings = {j: name for j, name in self.headings.items() if name or j in self.filled}
        columns = sample_columns(headings, texts, patterns, file.path)
        headers = [names[j] for j in columns]
        _require_names(file, self.header, names[self.filled[0] if ids is None else ids], headers)
        titles = (row for row in range(self.header) if row not in self.label_rows)
        note_lines_above(file.path, {file.numbers[row]: file.cells(row) for row in titles})
        if rows and any(map(words.TOTAL.fullmatch, file.cells(rows[-1])[: (ids or 0) + 1])):
            emit_note(file.path, f"ignored line {file.numbers[rows[-1]]}, which is a total")
            rows = rows[:-1]
        before_values = (j for j in range(min(columns, default=0)) if j in headings)
        spare = next((j for j in before_values if words.NAMES_ROWS.search(names[j])), None)
        pairs = zip(self.columns[self.first :], range(self.first, self.width), strict=True)
        cells = {cell for column, j in pairs if j not in texts for cell in column if cell > "9~"}
        missing = tuple(filter(file.missing.matches, sorted(cells.difference(words.MISSING))))
        return Layout(
            rows, ids, columns, headers, self.header, len(names), spare, tuple(flags), missing
        )

    def _get_column(self, index: int) -> tuple[str, ...]:
        return self.columns[index][1:] if index < self.width else ()

    def get_cells(self, row: int) -> list[str]:
        return self.file.cells(row) + [""] * len(self.names)

    def get_row_name(self, row: int) -> str:
        name = get_row_name(self.get_cells(row), self.ids, self.first)
        return name or f"line {self.file.numbers[row]}"

    def _align_header(self) -> list[str]:
        """Return a heading for each column. R omits the first, and a delimiter may end each row."""
        file, cells, last = self.file, self.file.cells(self.header), self.filled[-1]
        names, margin = trim_cells(cells), self.filled[0]
        if len(names) <= last and self._is_marked(self.header) and len(names) == 1:
            raise file.error(self.header + 1, "expected a header; call its first column 'gene'")
        if len(names) <= last:
            is_corner = words.CORNER.fullmatch(words.normalize_header(names[margin]))
            if is_corner and margin in self.texts and margin + 1 not in self.texts:
                return names + [""] * (last + 1 - len(names))  # it is the last that has no name
            return [""] * (last + 1 - len(names)) + names
        if len(cells) >= self.width:
            return names
        if not all(file.lines[row].rstrip('" ').endswith(file.separator) for row in self.rows):
            return [""] * (self.width - len(cells)) + names  # its last column is nearly empty
        shapes = set(map(mask_digits, names[:2]))
        if len(shapes) == 1 and margin in self.texts and names[0]:
            raise file.error(
                self.header,
                f"every row ends in an empty cell, so {names[0]!r} could head the names or the "
                "first values. Start the header with 'gene' above the names",
            )
        return names

    def _get_entries(self, index: int) -> list[str]:
        """Return the line's cells in the first columns of values."""
        cells = self.file.cells(index)[: self.first + 200] if index < len(self.file.lines) else []
        return [cell for j, cell in enumerate(cells) if j >= self.first and j not in self.texts]

    def _is_marked(self, index: int) -> bool:
        return self.file.lines[index].lstrip('" ').startswith("#")

    def _is_all_words(self, index: int) -> bool:
        cells = list(filter(None, self._get_entries(index)))
        return bool(cells) and not any(map(is_value, cells))

    def _get_corner(self, index: int) -> str:
        return get_row_name(self.file.cells(index), None, self.filled[0] + 1)

    def _is_label_above(self, index: int) -> bool:
        entries = self._get_entries(index)
        is_full = 2 * count_filled_cells(entries) > len(self._get_entries(self.header))
        return is_full and len(set(entries) - {""}) > 1 and not self._is_marked(index)

    def _find_header_rows(self) -> tuple[int, int]:
        """Return the row that names the columns, and the first one below it that holds values."""
        start = self._find_first_header_row()
        entries = list(filter(None, self._get_entries(start)))
        corner = self._get_corner(start)
        is_labels = len(set(entries)) < len(entries) or is_annotation_name(corner)
        if start and is_labels and not self._is_marked(start - 1):
            # R's short header above them has passed for a title.
            start -= (
                count_filled_cells(self.file.cells(start - 1))
                == count_filled_cells(self.file.cells(start)) - 1
            )
        stop, limit = start + 1, min(start + _MAX_HEADER_ROWS, len(self.file.lines))
        while stop < limit and self._continues_header(stop):
            stop += 1

        def rank_header(index: int) -> tuple[bool, bool]:
            entries, corner = self._get_entries(index), self._get_corner(index)
            is_unique = len(set(entries) - {""}) == count_filled_cells(entries) > len(entries) / 2
            is_unnamed = not corner and index == start and self._is_all_words(index)
            return is_unique, is_unique and bool(is_unnamed or words.NAMES_ROWS.search(corner))

        return max(range(start, stop), key=rank_header), stop

    def _continues_header(self, index: int) -> bool:
        entries, corner = self._get_entries(index), self._get_corner(index)
        # Above samples that are named by numbers, a row of groups would pass for the header.
        is_corner = words.CORNER.fullmatch(words.normalize_header(corner))
        if is_corner and entries[:1] and entries[0].isdecimal():
            return True
        return bool(entries) and is_label_row(corner, entries, self.file.missing)

    def _find_first_header_row(self) -> int:
        file, columns = self.file, range(self.filled[0], self.filled[-1] + 1)
        min_count = sum(j >= self.first and j not in self.texts for j in self.filled)
        top = range(min(len(file.lines), 500))
        # A line that starts with # is the header only if no other comes after it.
        start = next((i for i in top if not self._is_marked(i) and any(self._get_entries(i))), 0)
        if not (self._is_all_words(start) and any(map(self._is_marked, range(start)))):
            start = 0
        rows = ((index, file.cells(index)) for index in top[start:])
        wide = (row for row in rows if len(trim_cells(row[1])) >= self.filled[-1])
        at = find_header(wide, min_count, columns) if min_count else None
        if at is None:
            hint = "; layer= can choose another sheet" if is_workbook(file.path) else ""
            raise file.error(0, f"found no table of names and numbers{hint}")
        return at
