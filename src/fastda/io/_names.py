"""Choosing the column that names the rows of a table, a sample sheet or a gene map."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

import pandas as pd

from .._base.annotations import classify_name
from .._base.genes import strip_versions
from .._base.spelling import strip_padding
from . import _vocabulary as words
from ._columns import mask_digits
from ._header import is_sample_heading
from ._text import is_value

ROW_NUMBER = "row number"  # the name of an axis that the file leaves unnamed
_FRACTION = re.compile(r"-?\d+[.,]\d+")
_MAX_SHEET_COLUMNS = 20  # in a wider table, a first column of integers may be a gene's counts
_MIN_ROWS_FOR_UNIQUENESS = 6  # in a shorter sheet, any column may be unique by chance


def is_annotation_name(name: str) -> bool:
    """Return whether `name` is that of a sample annotation, such as `status` or `age`."""
    return classify_name(name)[1]


def number_rows(row_count: int) -> pd.Index:
    return pd.Index([str(row + 1) for row in range(row_count)], name=ROW_NUMBER)


def is_running_number(names: Sequence[str] | pd.Index) -> bool:
    """Return whether `names` are 0, 1, 2, ... or 1, 2, 3, ..., in any order."""
    counting = ({str(start + row) for row in range(len(names))} for start in (0, 1))
    return len(names) > 1 and set(map(str, names)) in counting


def count_among(names: pd.Index, genes: pd.Index) -> int:
    """Return how many of `genes` are among `names`, in any spelling."""
    return int(
        strip_padding(strip_versions(genes)).isin(strip_padding(strip_versions(names))).sum()
    )


class _Column:
    def __init__(self, index: int, heading: str, cells: Sequence[str]) -> None:
        self.index, self.heading, self.cells = index, heading, cells

    @cached_property
    def distinct(self) -> set[str]:
        return set(self.cells) - {""}

    @cached_property
    def is_text(self) -> bool:
        cells = self.distinct.difference(words.MISSING)
        return 2 * sum(map(is_value, cells)) < len(cells)

    @property
    def is_unique(self) -> bool:
        return len(self.distinct) == len(self.cells)

    @property
    def is_varied(self) -> bool:
        return 2 * len(self.distinct) > len(self.cells)

    @property
    def is_counter(self) -> bool:
        # Dask starts again in each partition, and `cells` may skip rows after the first three.
        return is_running_number(self.cells[:3]) or is_running_number(self.cells)

    @property
    def has_fractions(self) -> bool:
        # A few fractions may be ids, such as 780.1.
        return 10 * sum(bool(_FRACTION.fullmatch(cell)) for cell in self.cells) > len(self.cells)

    @property
    def is_category(self) -> bool:
        """Whether it sorts the rows into a few kinds, as `status` and `chr` do."""
        heading = words.normalize_header(self.heading)
        if self.is_varied or words.CORNER.fullmatch(heading) or words.SUBJECT.search(heading):
            return False
        is_known = is_annotation_name(self.heading) or words.ANNOTATION.fullmatch(heading)
        return bool(is_known) or len(self.distinct) <= 2

    @property
    def has_name_heading(self) -> bool:
        heading = self.heading
        is_known = (
            words.NAMES_ROWS.search(heading) or words.normalize_header(heading) in words.OTHER_NAMES
        )
        return bool(is_known) and "description" not in heading.lower()


def find_name_column(
    headings: Sequence[str],
    cells: Mapping[int, Sequence[str]],
    *,
    is_sheet: bool = False,
    expected: pd.Index | None = None,
) -> int | None:
    """Return the index of the column that names the rows, or None if no column does.

    Parameters
    ----------
    headings
        Of every column.
    cells
        By column index, the first three cells and a sample of the others. It needs the first four
        columns, the last, and all that hold text.
    is_sheet
        In a sample sheet, a column called `sample` comes first, and names should be unique.
    expected
        Names that the column should hold. The column with most of them is chosen.
    """
    columns = [_Column(index, headings[index], cells[index]) for index in sorted(cells)]
    if expected is not None:
        return max(columns, key=lambda c: count_among(pd.Index(c.cells), expected)).index
    default = next((c for c in columns if is_sheet and is_sample_heading(c.heading)), columns[0])
    is_for_samples = is_sheet and is_sample_heading(default.heading)
    is_row_number = default.is_counter and bool(
        (is_for_samples or words.ROW_NUMBER.fullmatch(default.heading))
        and (len(headings) > 2 or not is_sheet)
    )
    is_row_number = is_row_number or (not is_sheet and _is_index_before_ids(columns))
    has_names = is_for_samples or _holds_names(default, columns, headings, is_sheet)
    if has_names and not is_row_number and (default.is_unique or not is_sheet):
        return default.index

    others = [c for c in columns if c is not default and _holds_words_or_ids(c)]
    if not (default.is_text or default.has_fractions):  # then the integers may be the ids
        others = [c for c in others if "description" not in c.heading.lower()]
    usable = [c for c in others if (c.is_unique if is_sheet else c.is_varied)]
    headed = [c for c in usable if c.has_name_heading or c is columns[0]]
    headed.sort(key=lambda c: not (is_sheet and is_sample_heading(c.heading)))
    is_short = is_sheet and len(default.cells) < _MIN_ROWS_FOR_UNIQUENESS
    if headed or (usable and not (is_short and (is_for_samples or default.is_unique))):
        return (headed or usable)[0].index

    # No column is fit, so the caller merges or refuses the repeated names of the likeliest one.
    if is_for_samples:
        return default.index
    likely = [c for c in others if c.has_name_heading and not c.is_category]
    if has_names or is_row_number or (default.is_text and not default.is_category):
        likely.insert(0, default)
    return max(likely, key=lambda c: len(c.distinct)).index if likely else None


def _is_index_before_ids(columns: list[_Column]) -> bool:
    """Return whether unnamed integers precede the ids, as in a filtered or sorted data frame.

    Before a column of symbols, such integers may be Entrez ids.
    """
    if len(columns) < 2 or columns[0].heading or not all(map(str.isdecimal, columns[0].cells)):
        return False
    heading = words.normalize_header(columns[1].heading)
    is_id = words.CORNER.fullmatch(heading) and not heading.endswith(("symbol", "name"))
    return bool(is_id) and columns[1].is_text and columns[1].is_unique


def _holds_words_or_ids(column: _Column) -> bool:
    is_id = words.CORNER.fullmatch(words.normalize_header(column.heading))
    return column.is_text or bool(is_id and not column.has_fractions and not column.is_counter)


def _holds_names(
    first: _Column, columns: list[_Column], headings: Sequence[str], is_sheet: bool
) -> bool:
    """Return whether the first column holds names, and no description, category or values."""
    if not first.heading:
        return True
    if first.is_text:
        return not first.is_category and "description" not in first.heading.lower()
    heading = words.normalize_header(first.heading)
    if words.CORNER.fullmatch(heading) or words.ID_HEADING.search(first.heading):
        return True
    if words.ANNOTATION.fullmatch(heading):  # such as Length or Score, but also LocusID
        return heading.endswith(("id", "ids", "gi", "index"))
    following = headings[first.index + 1 : first.index + 4]
    if first.has_fractions or mask_digits(first.heading) in map(mask_digits, following):
        return False
    if len(columns) == 1 or (is_sheet and len(headings) <= _MAX_SHEET_COLUMNS):
        return True
    # Integers are ids unless they could be the first of several columns of counts.
    second = columns[1]
    if any(cell.startswith("0") and cell[1:].isdecimal() for cell in first.cells):
        return True
    if second.is_text or any(column.has_fractions for column in columns[1:4]):
        return first.is_varied or first.has_name_heading
    if first.has_name_heading and not second.has_name_heading:
        return True
    numbers = pd.to_numeric(pd.Index(first.cells), errors="coerce")
    return (
        first.is_unique
        and len(numbers) >= _MIN_ROWS_FOR_UNIQUENESS
        and numbers.is_monotonic_increasing
    )
