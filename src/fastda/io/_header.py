"""Finding the header of an expression table or a sample sheet, below any titles."""

from collections.abc import Collection, Iterable
from itertools import chain, islice
from pathlib import Path

from ._notes import emit_note
from ._text import Rows, is_value
from ._vocabulary import SAMPLE_NAMES, normalize_header

Row = tuple[int, list[str]]  # a line's number, and its cells
_CELLS_AHEAD, _MAX_WIDE_TITLES = 2000, 5


def count_filled_cells(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def is_sample_heading(heading: str) -> bool:
    return "".join(filter(str.isalpha, heading.lower())) in SAMPLE_NAMES


def find_header(
    rows: Iterable[Row], min_count: int, columns: range, corners: Collection[str] = ()
) -> int | None:
    """The number of the first row that fills at least `min_count` cells and is no title.

    `columns` are those that the table occupies. A title that fills them all passes for the header,
    unless a row soon below it begins with one of `corners`.
    """
    candidates = (
        (number, cells) for number, cells in rows if count_filled_cells(cells) >= min_count
    )
    ahead = list(islice(candidates, 1))
    while ahead and ahead[0][1][columns.start] and count_filled_cells(ahead[0][1]) < len(columns):
        ahead += islice(candidates, max(_CELLS_AHEAD // len(columns), 3) - len(ahead))
        if len(ahead) < 2 or not _is_title([cells for _, cells in ahead], columns.start):
            break
        del ahead[0]
    if not ahead:
        return None
    header, headings = ahead[0]
    if not corners or any(normalize_header(cell) in SAMPLE_NAMES for cell in headings):
        return header
    as_wide = (
        row
        for row in chain(ahead, candidates)
        if count_filled_cells(row[1]) >= count_filled_cells(headings)
    )
    for number, cells in islice(as_wide, _MAX_WIDE_TITLES + 1):
        if normalize_header(cells[columns.start]) in corners:
            return number
    return header


def _is_title(rows: list[list[str]], margin: int) -> bool:
    """Whether a short first row is a title, and not a header without its corner, as R writes it."""
    first, second = rows[:2]
    if count_filled_cells(first) >= max(map(count_filled_cells, rows[1:])):
        return False
    if (
        is_sample_heading(second[margin])
        or not first[-1]
        or count_filled_cells(second) <= count_filled_cells(first) == 1
    ):
        return True
    return is_header_like(rows[1:], margin)


def is_header_like(rows: list[list[str]], margin: int = 0) -> bool:
    """Whether the first row has no number, and no cell that comes again below."""
    seen = {cell for cells in rows[1:] for cell in cells[margin + 1 :]}
    entries = filter(None, rows[0][margin + 1 :])
    return not any(cell in seen or cell[0].isdecimal() or is_value(cell) for cell in entries)


def note_lines_above(path: Path, rows: Rows) -> None:
    if titles := [" ".join(filter(None, cells)) for cells in rows.values() if cells[0][:1] != "#"]:
        emit_note(path, f"ignored {len(titles)} line(s) above the header, from {titles[0][:60]!r}")
