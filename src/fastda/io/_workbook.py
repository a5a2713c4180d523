"""Excel's workbooks."""

import re
import zipfile
from pathlib import Path
from typing import Any

from .._core.arrays import format_names
from .._optional import import_optional
from ._notes import emit_note

# The end of a formula, or a shared one, that no stored value follows.
_UNCOMPUTED = re.compile(rb"(</(\w+:)?f>|<(\w+:)?f [^>]*/>)\s*(<(\w+:)?v ?/>|<(\w+:)?v></|</)")


def read_workbook_rows(path: Path, name: str | None) -> list[tuple[Any, ...]]:
    """The values in the named sheet, or else in the first visible one that holds a table."""
    if path.suffix.lower() == ".xls":
        raise ValueError(f"{path} is in Excel's old format; save it as xlsx or CSV")
    openpyxl = import_optional("openpyxl", "reading xlsx files")
    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)
    except (zipfile.BadZipFile, KeyError) as error:
        raise ValueError(f"{path} is not a readable workbook: {error}") from None
    try:
        if name is None:
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        else:
            sheets = [sheet for sheet in book.worksheets if sheet.title.lower() == name.lower()]
        if not sheets:
            raise ValueError(
                f"{path} has no sheet {name!r}; it has {format_names(book.sheetnames)}"
            )
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs declare the wrong ones
            rows = list(sheet.iter_rows(values_only=True))
            if sum(len(row) - row.count(None) > 1 for row in rows[:500]) > 1:
                break
        if name is None and len(book.sheetnames) > 1:
            emit_note(path, f"read the sheet {sheet.title!r}, of {format_names(book.sheetnames)}")
    finally:
        book.close()
    if any(None in row for row in rows) and _has_uncomputed_formulas(path):
        _report_uncomputed_formulas(path, sheet.title, rows)
    return rows


def _has_uncomputed_formulas(path: Path) -> bool:
    """Search the XML, which is far quicker than the second parse that locates such formulas."""
    with zipfile.ZipFile(path) as archive:
        sheets = (archive.read(name) for name in archive.namelist() if "/worksheets/" in name)
        return any(b"f>" in xml and _UNCOMPUTED.search(xml) for xml in sheets)


def _report_uncomputed_formulas(path: Path, title: str, rows: list[tuple[Any, ...]]) -> None:
    book = import_optional("openpyxl", "reading xlsx files").load_workbook(path, read_only=True)
    try:
        book[title].reset_dimensions()
        addresses = [
            cell.coordinate
            for cells, values in zip(book[title].iter_rows(), rows, strict=True)
            for cell, value in zip(cells, values, strict=True)
            if value is None and cell.data_type == "f"
        ]
    finally:
        book.close()
    message = (
        f"{len(addresses):,} formula(s) have no stored value, in {format_names(addresses)}. "
        "To compute them, open the workbook in a spreadsheet program and save it"
    )
    if len(addresses) > sum(len(row) - row.count(None) for row in rows):
        raise ValueError(f"{path}: {message}")
    if addresses:
        emit_note(path, f"{message}. They were read as missing")
